mod sync_overwrite;

mod own_hours;
mod transition;

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::json;

use super::input::plan_input::PlanInput;
use super::*;
use crate::config::{Policy, Scope};
use crate::gitops::GitOps;
use crate::model::observed::Observed;
use crate::model::status::State;
use crate::model::time::at;
use crate::model::{EventKind, Kind, Time, Workload};
use crate::record::{Entry, Pause, Record, Sleep, Stage};
use crate::schedule::{Schedule, Timetable};

const NIGHT: &str = "2027-01-04T22:00";
const MORNING: &str = "2027-01-05T08:00";

fn web(replicas: i64, generation: i64) -> Workload {
    let metadata =
        json!({"name": "web", "uid": "u", "generation": generation, "resourceVersion": generation.to_string()});
    Workload::parse(
        &Kind::named("Deployment").unwrap(),
        &json!({"metadata": metadata, "spec": {"replicas": replicas}}),
    )
}

fn office() -> Scope {
    Scope::Scheduled(Timetable::single(
        "office",
        Schedule::parse_inline("08:00-20:00 UTC").unwrap(),
    ))
}

/// A sleep in which `web` was recorded at 3 replicas and generation 1.
fn asleep(stage: Stage) -> Record {
    let since = at("2027-01-04T20:00");
    with(&Record::new("shop", "n", "acme"), |sleep| {
        sleep.enter(State::Asleep, since);
        sleep.wake_at = Some(at(MORNING));
        sleep.entries = vec![Entry::of(&web(3, 1), stage, since)];
    })
}

/// The record with a change to its sleep.
fn with(record: &Record, change: impl FnOnce(&mut Sleep)) -> Record {
    let mut record = record.clone();
    change(&mut record.sleep);
    record
}

fn decide(record: &Record, scope: Scope, pause: &Pause, now: Time, workloads: Vec<Workload>) -> Plan {
    decide_on(
        record,
        scope,
        pause,
        now,
        &Workloads {
            workloads,
            backends: Observed::Known(vec![]),
            ..Workloads::default()
        },
    )
}

fn decide_on(record: &Record, scope: Scope, pause: &Pause, now: Time, listing: &Workloads) -> Plan {
    let policy = Policy::of(scope);
    let input = PlanInput {
        now,
        installation: "acme",
        policy: &policy,
        pause,
        gone: false,
        releasing: false,
        queued: false,
        last_look: None,
        wake_timeout: chrono::TimeDelta::minutes(10),
    };
    sleeps::plan_groups(
        record.clone(),
        &groups::Groups::of(record, &input),
        listing,
        &Default::default(),
    )
}

#[test]
fn each_stage_meets_what_is_found() {
    use Stage::{LeftRunning, Lingering, Off, Restored, Restoring, Stopping, Waiting};
    let again = Some(Verb::TurnOff { retry: true });
    let restore = Some(Verb::Restore(json!(3)));
    for (now, stage, found, next, verb, blames) in [
        (
            NIGHT,
            Waiting,
            Some(web(4, 2)),
            Some(Stopping),
            Some(Verb::TurnOff { retry: false }),
            false,
        ),
        (NIGHT, Waiting, Some(web(0, 2)), None, None, false),
        (NIGHT, Stopping, Some(web(3, 1)), Some(Stopping), again.clone(), false),
        (NIGHT, Stopping, Some(web(5, 2)), Some(Stopping), again, false),
        (NIGHT, Stopping, Some(web(3, 3)), Some(LeftRunning), None, false),
        (NIGHT, Stopping, Some(web(0, 2)), Some(Off), None, false),
        (NIGHT, Off, Some(web(3, 3)), Some(LeftRunning), None, true),
        (NIGHT, Off, None, Some(Off), None, false),
        (NIGHT, LeftRunning, Some(web(3, 3)), Some(LeftRunning), None, false),
        (NIGHT, Restoring, Some(web(3, 3)), Some(LeftRunning), None, false),
        (MORNING, Off, Some(web(0, 2)), Some(Restoring), restore.clone(), false),
        (MORNING, LeftRunning, Some(web(0, 4)), Some(Restoring), restore, false),
        (MORNING, Off, Some(web(7, 3)), Some(Restored), None, false),
        (MORNING, Stopping, Some(web(3, 1)), Some(Lingering), None, false),
        (MORNING, Off, None, Some(Lingering), None, false),
        (MORNING, Waiting, Some(web(0, 2)), None, None, false),
    ] {
        let plan = decide(
            &asleep(stage),
            office(),
            &Pause::default(),
            at(now),
            Vec::from_iter(found.clone()),
        );
        let blamed = plan
            .record
            .events
            .iter()
            .any(|pending| matches!(pending.event.what, EventKind::ScaledBackUp { .. }));
        let outcome = (
            plan.record.sleep.entries.first().map(|entry| entry.stage),
            plan.actions.first().map(|action| action.verb.clone()),
            blamed,
        );
        assert_eq!(
            outcome,
            (next, verb, blames),
            "{stage:?} at {now}, found {:?}",
            found.map(|it| (it.replicas, it.generation))
        );
    }
}

#[test]
fn a_resume_that_leaves_the_namespace_asleep_does_not_make_another_installation_wake_it() {
    let mut resumed = asleep(Stage::Off);
    resumed.holds.manual_sleep = Some(crate::record::ManualSleep {
        by: "a".into(),
        issued: at("2027-01-04T20:00"),
        until: at(MORNING),
    });
    resumed.holds.resumed = Some(at(NIGHT));
    let tick = |record: &Record, scope| decide(record, scope, &Pause::default(), at(NIGHT), vec![web(0, 2)]);
    let by_its_owner = tick(&resumed, office());
    assert_eq!(by_its_owner.record.sleep.phase, State::Asleep);
    let foreign = with(&by_its_owner.record, |sleep| sleep.installation = "other".into());
    assert!(tick(&foreign, Scope::Unmanaged).actions.is_empty());
}

#[test]
fn what_ends_a_sleep_and_what_does_not() {
    let broken = || Scope::Broken("a typo".into());
    let none = Pause::default();
    let paused = |wake: bool| Pause {
        paused: true,
        wake,
        ..Pause::default()
    };
    let ours = asleep(Stage::Off);
    let endless = with(&ours, |sleep| sleep.wake_at = None);
    let foreign = with(&ours, |sleep| sleep.installation = "other".into());
    let foreign_on_other_annotations = with(&foreign, |sleep| sleep.annotations = Some("others".into()));
    let foreign_of_an_earlier_release = with(&foreign, |sleep| sleep.wake_at = None);
    let foreign_by_its_file = with(&foreign_of_an_earlier_release, |sleep| {
        sleep.annotations = Some(String::new())
    });
    let mut resumed = foreign.clone();
    resumed.holds.manual_sleep = Some(crate::record::ManualSleep {
        by: "a".into(),
        issued: at("2027-01-04T20:00"),
        until: at(MORNING),
    });
    resumed.holds.resumed = Some(at(NIGHT));
    for (record, scope, pause, now, wakes) in [
        (&resumed, Scope::Unmanaged, &none, NIGHT, true),
        (&ours, Scope::Unmanaged, &none, NIGHT, true),
        (&ours, broken(), &none, NIGHT, false),
        (&ours, broken(), &none, MORNING, true),
        (&endless, broken(), &none, NIGHT, true),
        (&foreign, Scope::Unmanaged, &none, NIGHT, false),
        (&foreign, Scope::Unmanaged, &none, MORNING, true),
        (&foreign_on_other_annotations, Scope::Unmanaged, &none, NIGHT, true),
        (&foreign_on_other_annotations, broken(), &none, NIGHT, false),
        (&foreign_by_its_file, Scope::Unmanaged, &none, MORNING, false),
        (&foreign_by_its_file, office(), &none, MORNING, true),
        (&foreign_of_an_earlier_release, Scope::Unmanaged, &none, NIGHT, true),
        (&ours, office(), &paused(false), NIGHT, false),
        (&ours, office(), &paused(false), MORNING, true),
        (&foreign, office(), &paused(true), NIGHT, true),
    ] {
        let plan = decide(record, scope.clone(), pause, at(now), vec![web(0, 2)]);
        assert_eq!(
            plan.actions.len(),
            usize::from(wakes),
            "{} {scope:?} {pause:?} {now}",
            record.sleep.installation
        );
    }
}

#[test]
fn a_wake_is_not_ready_on_the_status_of_before_the_sleep() {
    for (observed_generation, phase) in [(1, State::Waking), (3, State::Awake)] {
        let status = json!({"observedGeneration": observed_generation, "readyReplicas": 3});
        let object = json!({"metadata": {"name": "web", "generation": 3}, "spec": {"replicas": 3}, "status": status});
        let found = vec![Workload::parse(&Kind::named("Deployment").unwrap(), &object)];
        let plan = decide(
            &asleep(Stage::Restoring),
            office(),
            &Pause::default(),
            at(MORNING),
            found,
        );
        assert_eq!(plan.record.sleep.phase, phase);
    }
}

#[test]
fn a_wake_that_cannot_list_its_workloads_never_ends_as_ready() {
    let waking = with(&asleep(Stage::Restored), |sleep| sleep.phase = State::Waking);
    let unlisted = Workloads {
        unreadable: [("Deployment".into(), "503".into())].into(),
        ..Workloads::default()
    };
    let plan = decide_on(&waking, office(), &Pause::default(), at(MORNING), &unlisted);
    assert!(plan.record.sleep.trouble.unwrap().contains("not known to be ready"));
}

#[test]
fn what_could_not_be_listed_at_bedtime_sleeps_once_it_can() {
    let waking = with(&asleep(Stage::Restored), |sleep| sleep.phase = State::Waking);
    let unreadable = [("Deployment".into(), "503".into())].into();
    let unlisted = Workloads {
        unreadable,
        backends: Observed::Known(vec![]),
        ..Workloads::default()
    };
    let begun = decide_on(&waking, office(), &Pause::default(), at(NIGHT), &unlisted).record;
    let plan = decide(&begun, office(), &Pause::default(), at(NIGHT), vec![web(3, 3)]);
    assert_eq!(plan.actions[0].verb, Verb::TurnOff { retry: false });
}

#[test]
fn whatever_record_a_sleep_can_store_its_wake_can_store_too() {
    let named = |length: usize, replicas: i64| -> Vec<Workload> {
        let requests = crate::model::Resources {
            cpu: 0.123_456_789,
            gib: 0.123_456_789,
            gpu: 0.0,
        };
        let id = |n: usize| crate::model::Ref::new("Deployment", &format!("{n:0length$}"));
        (0..MOST_WORKLOADS)
            .map(|n| Workload {
                id: id(n),
                uid: "u".repeat(36),
                requests,
                ..web(replicas, 1)
            })
            .collect()
    };
    // Somewhere among these lengths the record only just fits.
    for length in (190..=253).step_by(7) {
        let record = Record::new("shop", "n", "acme");
        let mut night = decide(&record, office(), &Pause::default(), at(NIGHT), named(length, 3));
        let results: Vec<_> = night
            .actions
            .into_iter()
            .map(|action| (action, Outcome::Done))
            .collect();
        settle(&mut night.record, &results, at(NIGHT));
        night.record.encode().unwrap();
        let mut morning = decide(
            &night.record,
            office(),
            &Pause::default(),
            at(MORNING),
            named(length, 0),
        );
        assert!(morning.record.encode().unwrap().len() < 1 << 20, "{length}");
        assert_eq!(morning.actions.len(), MOST_WORKLOADS);
    }
}

#[test]
fn the_limit_on_workloads_is_named_and_the_limit_itself_fits_a_record() {
    let many = |count: usize| {
        (0..count)
            .map(|n| Workload {
                id: crate::model::Ref::new("Deployment", &format!("{n:063}")),
                uid: "u".repeat(36),
                ..web(3, 1)
            })
            .collect()
    };
    let begin = |count: usize| {
        decide(
            &Record::new("shop", "n", "acme"),
            office(),
            &Pause::default(),
            at(NIGHT),
            many(count),
        )
    };
    let refused = begin(MOST_WORKLOADS + 1);
    assert!(refused.actions.is_empty() && refused.blocked.unwrap().contains("limit of 1500"));
    let mut full = begin(MOST_WORKLOADS);
    let results: Vec<_> = full.actions.into_iter().map(|action| (action, Outcome::Done)).collect();
    settle(&mut full.record, &results, at(NIGHT));
    assert!(full.record.encode().is_ok());
    assert_eq!(
        (results.len(), full.record.evidence.len()),
        (MOST_WORKLOADS, MOST_WORKLOADS)
    );
}
