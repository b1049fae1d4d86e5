//! A namespace's own hours, by annotation and by command, against its rule.

use crate::config::{Adjustments, Config, HoursSource, Policy};
use crate::model::Namespace;
use crate::model::time::at;

const FILE: &str = "
schedules:
  office: {timezone: UTC, awake: Mon-Fri 08:00-20:00, holidays: 2027-01-06, wakeEarly: auto}
  abroad: {timezone: UTC, awake: Mon-Fri 10:00-18:00, holidays: 2027-01-07, wakeEarly: 5m}
namespaces:
  - {match: {names: [free]}, schedule: office}
  - {match: {names: [capped]}, schedule: office, maxHoursPerWeek: 60}
  - {match: {names: [fixed]}, schedule: office, ownHours: false}
  - {match: {names: [spared]}, schedule: office, exclude: true}
";

fn policy(name: &str, annotation: Option<&str>, command: Option<&str>) -> Policy {
    let config = Config::parse(FILE, "file".as_ref(), "local");
    let mut namespace = Namespace {
        name: name.into(),
        ..Namespace::default()
    };
    namespace
        .annotations
        .extend(annotation.map(|text| ("clusternap/schedule".into(), text.into())));
    let adjustments = Adjustments {
        hours: command.map(Into::into),
        ..Adjustments::default()
    };
    config.policy("default", &namespace).adjusted(adjustments).into_owned()
}

#[test]
fn own_hours_keep_the_rules_holidays_and_early_wake_unless_they_have_their_own() {
    for (hours, time, is_awake) in [
        ("Mon-Fri 10:00-18:00 UTC", "2027-01-05T09:49", false),
        ("Mon-Fri 10:00-18:00 UTC", "2027-01-05T09:50", true),
        ("Mon-Fri 10:00-18:00 UTC", "2027-01-06T12:00", false),
        ("abroad", "2027-01-05T09:50", false),
        ("abroad", "2027-01-06T12:00", true),
        ("abroad", "2027-01-07T12:00", false),
        ("always", "2027-01-06T12:00", true),
    ] {
        for policy in [policy("free", Some(hours), None), policy("free", None, Some(hours))] {
            assert_eq!(
                policy.scope.is_awake(at(time)),
                is_awake,
                "{hours} {time} {:?}",
                policy.hours_source
            );
        }
    }
}

#[test]
fn a_rule_limits_an_annotation_and_a_command_alike() {
    for (name, hours, refusal) in [
        ("free", "always", None),
        ("capped", "Mon-Sat 08:00-18:00 UTC", None),
        ("capped", "Mon-Sat 08:00-18:30 UTC", Some("63.0 hours a week")),
        ("fixed", "abroad", Some("`ownHours: false`")),
    ] {
        let checked = policy(name, None, None)
            .check_hours(Some(hours))
            .err()
            .map(|it| it.to_string());
        let (annotated, commanded) = (policy(name, Some(hours), None), policy(name, None, Some(hours)));
        for said in [checked, annotated.warning, commanded.hours_warning] {
            assert_eq!(said.is_some(), refusal.is_some(), "{name} {hours} {said:?}");
            assert!(
                said.zip(refusal).is_none_or(|(said, cause)| said.contains(cause)),
                "{name} {hours}"
            );
        }
        for source in [annotated.hours_source, commanded.hours_source] {
            assert_eq!(
                matches!(source, HoursSource::Rule(_)),
                refusal.is_some(),
                "{name} {hours}"
            );
        }
    }
}

#[test]
fn a_command_outranks_the_annotation_and_never_an_exclusion() {
    let both = policy("free", Some("always"), Some("abroad"));
    assert_eq!(both.timetable().unwrap().name, "abroad");
    assert_eq!(
        both.adjusted(Adjustments::default()).timetable().unwrap().name,
        "always"
    );
    let spared = policy("spared", None, Some("abroad"));
    assert!(spared.timetable().is_none() && spared.check_hours(Some("abroad")).is_err());
}

#[test]
fn hours_whose_schedule_has_left_the_file_block_sleep_and_can_be_reset() {
    let orphan = policy("free", None, Some("gone"));
    assert!(!orphan.scope.may_sleep());
    assert_eq!(orphan.check_hours(None), Ok(()));
}
