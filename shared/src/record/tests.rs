use chrono::TimeDelta;

use super::document::MOST_EVENTS;
use super::format::MOST_BYTES;
use super::*;
use crate::model::command::holder_name;
use crate::model::status::PlannedKind;
use crate::model::time::at;
use crate::model::{Command, CommandKind, EventKind, Time};
use crate::schedule::{Schedule, Timetable};

fn minute(n: i64) -> Time {
    at("2027-01-04T12:00") + TimeDelta::minutes(n)
}

fn after(commands: &[(&str, &str, i64)]) -> Record {
    let office = Timetable::single("", Schedule::parse_inline("Mon-Fri 08:00-20:00 UTC").unwrap());
    let mut record = Record::new("shop", "u", "acme");
    for (verb, by, issued) in commands {
        let namespace = "shop".into();
        let kind = match *verb {
            "wake" => CommandKind::Wake {
                namespace,
                until: minute(issued + 120),
            },
            "sleep" => CommandKind::Sleep { namespace },
            "plan" => CommandKind::Plan {
                namespace,
                planned: PlannedKind::Hold,
                from: minute(5),
                until: minute(issued + 120),
            },
            "holiday" => CommandKind::SleepUntil {
                namespace,
                until: minute(9000 - issued),
            },
            _ => CommandKind::Resume { namespace },
        };
        record
            .apply_command(&Command::new(kind, by, minute(*issued)), Some(&office), minute(10))
            .unwrap();
    }
    record
}

#[test]
fn commands_mean_the_same_in_any_order_and_twice() {
    for (commands, holders, sleeps) in [
        (
            vec![("wake", "a", 1), ("wake", "b", 2), ("resume", "a", 3)],
            vec!["b"],
            false,
        ),
        (vec![("wake", "a", 1), ("sleep", "b", 2)], vec![], true),
        (vec![("sleep", "b", 1), ("wake", "a", 2)], vec!["a"], true),
        (
            vec![("wake", "a", 1), ("sleep", "b", 2), ("resume", "b", 3)],
            vec![],
            false,
        ),
        (vec![("resume", "a", 1), ("sleep", "a", 2)], vec![], true),
        (vec![("plan", "a", 1), ("sleep", "b", 2)], vec!["a"], true),
        (vec![("plan", "a", 1), ("sleep", "b", 6)], vec![], true),
        (
            vec![("plan", "a", 1), ("plan", "a", 2), ("resume", "b", 6)],
            vec!["a"],
            false,
        ),
        (vec![("wake", "a", 1), ("holiday", "b", 2)], vec![], true),
        (
            vec![("holiday", "b", 1), ("wake", "a", 2), ("resume", "c", 3)],
            vec!["a"],
            false,
        ),
    ] {
        let reversed: Vec<_> = commands.iter().rev().copied().collect();
        for delivery in [
            commands.clone(),
            reversed.clone(),
            [commands.clone(), reversed].concat(),
        ] {
            let record = after(&delivery);
            let found: Vec<String> = record
                .holds
                .live(minute(10))
                .into_iter()
                .map(|hold| hold.by.to_string())
                .collect();
            assert_eq!(
                (found, record.holds.live_manual_sleep(minute(10)).is_some()),
                (holders.iter().map(ToString::to_string).collect(), sleeps),
                "{delivery:?}"
            );
        }
    }
}

#[test]
fn a_holiday_is_replaced_by_its_givers_next_and_outlasts_a_guest() {
    let ends = |commands: &[(&str, &str, i64)]| {
        Vec::from_iter(after(commands).holds.coming(minute(10)).iter().map(|it| it.until))
    };
    let (first, second, leave) = (("holiday", "a", 1), ("holiday", "a", 2), ("resume", "b", 4));
    assert_eq!(ends(&[first, second]), [minute(8998)]);
    assert_eq!(ends(&[second, first, second]), [minute(8998)]);
    assert_eq!(ends(&[first, ("wake", "b", 3), leave, leave]), [minute(8999)]);
    assert_eq!(ends(&[first, ("wake", "b", 3), leave, ("resume", "b", 5)]).len(), 0);

    let id = &after(&[first]).holds.planned[0].id;
    assert!(id.len() == 6 && id.bytes().all(|it| it.is_ascii_hexdigit()), "{id}");
}

#[test]
fn a_manual_sleep_ends_at_the_next_scheduled_wake() {
    assert_eq!(
        after(&[("sleep", "a", 0)]).holds.manual_sleep.unwrap().until,
        at("2027-01-05T08:00")
    );
    let always = Timetable::single("", Schedule::parse_inline("always").unwrap());
    let sleep = Command::new(
        CommandKind::Sleep {
            namespace: "shop".into(),
        },
        "a",
        minute(0),
    );
    assert!(
        Record::default()
            .apply_command(&sleep, Some(&always), minute(0))
            .unwrap_err()
            .to_string()
            .contains("always awake")
    );
}

#[test]
fn the_first_format_opens_whole() {
    let text = include_str!("../../fixtures/record-v1.json");
    let mut record: Record = decode(text).unwrap();
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(json(&record.encode().unwrap()), json(text));
    assert!(record.must_restore());
    assert!(
        decode::<Pause>(include_str!("../../fixtures/pause-v1.json"))
            .unwrap()
            .paused
    );
}

#[test]
fn records_with_the_optional_fields_open_whole() {
    for text in [
        include_str!("../../fixtures/record-v1-echoes.json"),
        include_str!("../../fixtures/record-v1-deferral.json"),
    ] {
        let mut record: Record = decode(text).unwrap();
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(json(&record.encode().unwrap()), json(text));
        assert!(record.is_needed() && !record.must_restore());
    }
}

#[test]
fn the_holders_of_a_record_and_the_end_of_a_pause_open_whole() {
    let text = include_str!("../../fixtures/record-v1-holders.json");
    let record: Record = decode(text).unwrap();
    assert_eq!(serde_json::json!(record), text.parse::<serde_json::Value>().unwrap());
    let holds: Vec<String> = record
        .holds
        .live(minute(0))
        .iter()
        .map(|it| format!("{}{}", it.by, it.purpose()))
        .collect();
    assert_eq!(
        holds,
        ["a deploy of Deployment/web", "the namespace pr-1", "ci:7 (smoke tests)"]
    );
    let pause: Pause = decode(include_str!("../../fixtures/pause-v1-until.json")).unwrap();
    assert_eq!([539, 540].map(|n| pause.clone().at(minute(n)).wake), [true, false]);
}

#[test]
fn the_second_format_opens_whole_and_is_used_only_while_it_is_needed() {
    let text = include_str!("../../fixtures/record-v2.json");
    let mut record: Record = decode(text).unwrap();
    assert_eq!(
        record.encode().unwrap().parse::<serde_json::Value>().unwrap(),
        text.parse::<serde_json::Value>().unwrap()
    );
    let removals: [fn(&mut Record); 3] = [
        |it| it.own_hours.clear(),
        |it| it.events.clear(),
        |it| it.sleep.entries.clear(),
    ];
    let versions = removals.map(|remove| {
        remove(&mut record);
        record.encode().map(|_| record.version).unwrap()
    });
    assert_eq!(versions, [2, 2, 1]);
}

#[test]
fn the_third_format_opens_whole_and_is_used_only_while_it_is_needed() {
    let text = include_str!("../../fixtures/record-v3.json");
    let mut record: Record = decode(text).unwrap();
    let json = |text: &str| text.parse::<serde_json::Value>().unwrap();
    assert_eq!(json(&record.encode().unwrap()), json(text));
    let coming = Vec::from_iter(record.holds.coming(minute(0)).into_iter().map(|plan| plan.id));
    assert_eq!(coming, ["3fa9c1", "c41d09"]);

    record.holds.planned.clear();
    assert_eq!(json(&record.encode().unwrap())["version"], 3);
    record.chosen_hours = None;
    assert_eq!(json(&record.encode().unwrap())["version"], 1);
}

#[test]
fn a_button_on_a_stale_page_ends_no_hold_and_shortens_none() {
    let office = Timetable::single("", Schedule::parse_inline("Mon-Fri 08:00-20:00 UTC").unwrap());
    let namespace = || "shop".to_string();
    let wake = |minutes: i64| CommandKind::Wake {
        namespace: namespace(),
        until: minute(minutes),
    };
    let stamp = minute(1).timestamp_millis();
    for (kind, by, seen, is_refused, held_until) in [
        (
            CommandKind::Sleep { namespace: namespace() },
            "b",
            vec![],
            true,
            Some(121),
        ),
        (
            CommandKind::Sleep { namespace: namespace() },
            "b",
            vec![stamp],
            false,
            None,
        ),
        (
            CommandKind::EndHold { namespace: namespace() },
            "a",
            vec![],
            true,
            Some(121),
        ),
        (
            CommandKind::EndHold { namespace: namespace() },
            "a",
            vec![stamp],
            false,
            None,
        ),
        (wake(60), "a", vec![], false, Some(121)),
        (wake(480), "a", vec![], false, Some(480)),
    ] {
        let mut record = after(&[("wake", "a", 1)]);
        let command = Command::new(kind, by, minute(5)).having_seen(&seen, true);
        let outcome = record.apply_command(&command, Some(&office), minute(10));
        let until = record.holds.live(minute(10)).first().map(|hold| hold.until);
        assert_eq!(
            (outcome.is_err(), until),
            (is_refused, held_until.map(minute)),
            "{command:?}"
        );
    }
}

#[test]
fn a_newer_or_damaged_record_is_refused() {
    assert_eq!(
        decode::<Record>(r#"{"version": 4, "entries": 7}"#),
        Err(FormatError::Newer(4))
    );
    assert!(matches!(
        decode::<Record>(r#"{"version": 1}"#),
        Err(FormatError::Damaged(_))
    ));
}

#[test]
fn events_are_capped_and_savings_go_last() {
    let mut record = Record::default();
    record.note(
        minute(0),
        EventKind::Metered {
            spans: vec![],
            no_requests: vec![],
        },
    );
    (1..200).for_each(|n| record.note(minute(n), EventKind::Ready));
    assert_eq!(record.events.len(), MOST_EVENTS);
    assert!(matches!(record.events[0].event.what, EventKind::Metered { .. }));
    record.note(minute(200), EventKind::trouble("x".repeat(MOST_BYTES)));
    assert!(record.encode().unwrap().len() <= MOST_BYTES);
}

#[test]
fn a_lease_from_a_wrong_clock_blocks_nobody() {
    let leased = |until: Time| Record {
        lease: Some(Lease {
            holder: "other".into(),
            until,
        }),
        ..Record::default()
    };
    assert!(leased(minute(0) + LEASE).is_leased_to_another("me", minute(0)));
    assert!(!leased(minute(0)).is_leased_to_another("me", minute(0)));
    assert!(!leased(minute(60)).is_leased_to_another("me", minute(0)));
}

#[test]
fn a_time_that_no_clock_shows_is_damage() {
    let mut record = after(&[("wake", "a", 0)]);
    assert_eq!(record.check_times(), Ok(()));
    record.holds.placed.get_mut("a").unwrap().until = "+262142-01-01T00:00:00Z".parse().unwrap();
    assert!(record.check_times().unwrap_err().to_string().contains("262142"));
}

#[test]
fn stamps_from_the_future_block_no_later_command() {
    let days = 24 * 60;
    let mut record = after(&[("sleep", "fast", 3 * days), ("wake", "fast", 3 * days + 1)]);
    record.correct_future_times(minute(10), minute(9));
    assert_eq!(record.holds.live(minute(10))[0].until, minute(9 + 120));
    record
        .apply_command(
            &Command::new(
                CommandKind::Resume {
                    namespace: "shop".into(),
                },
                "fast",
                minute(10),
            ),
            None,
            minute(10),
        )
        .unwrap();
    assert!(record.holds.live(minute(10)).is_empty() && record.holds.live_manual_sleep(minute(10)).is_none());
}

#[test]
fn records_with_optional_fields_open_whole() {
    for text in [
        include_str!("../../fixtures/record-v1-meters.json"),
        include_str!("../../fixtures/record-v1-asset.json"),
        include_str!("../../fixtures/record-v1-stuck.json"),
        include_str!("../../fixtures/record-v2-deploy.json"),
        include_str!("../../fixtures/record-v2-stop-order.json"),
        include_str!("../../fixtures/record-v2-dependencies.json"),
    ] {
        let record: Record = decode(text).unwrap();
        assert_eq!(serde_json::json!(record), text.parse::<serde_json::Value>().unwrap());
    }
}

#[test]
fn two_holders_whose_long_names_differ_only_at_the_end_each_have_a_hold() {
    let [first, second] = [1, 2].map(|job| format!("ci:{}/{job}", "é".repeat(120)));
    let record = after(&[("wake", &first, 0), ("wake", &second, 1), ("resume", &first, 2)]);
    let holders: Vec<String> = record
        .holds
        .live(minute(10))
        .into_iter()
        .map(|hold| hold.by.to_string())
        .collect();
    assert_eq!(holders, [holder_name(&second)]);
    // The webhook makes the name, and the command then makes it again.
    assert_eq!(
        (holder_name(&holders[0]), holders[0].chars().count()),
        (holders[0].clone(), 100)
    );
}

#[test]
fn a_resume_that_is_refused_at_the_limit_of_holds_does_not_end_the_sleep() {
    let holders: Vec<String> = (0..500).map(|number| format!("ci:{number}")).collect();
    let mut commands: Vec<_> = holders.iter().map(|by| ("wake", by.as_str(), 0)).collect();
    commands.push(("sleep", "ops", 1));
    let mut record = after(&commands);
    let before = record.clone();
    let resume = Command::new(
        CommandKind::Resume {
            namespace: "shop".into(),
        },
        "other",
        minute(2),
    );
    assert!(record.apply_command(&resume, None, minute(10)).is_err());
    assert_eq!(record, before);
}
