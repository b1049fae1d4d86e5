use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::dependencies::{Knowledge, Member, link, note_links};
use super::{activity, cronjobs};
use crate::config::{Config, Policy};
use crate::model::status::State;
use crate::model::time::at;
use crate::model::{Kind, Namespace, Time, Workload};
use crate::planner::Workloads;
use crate::planner::input::plan_input::PlanInput;
use crate::record::{Pause, Record};

const NOW: &str = "2027-01-04T22:00";

fn policy(annotations: &[(&str, &str)]) -> Policy {
    let namespace = Namespace {
        annotations: annotations
            .iter()
            .map(|(key, value)| (format!("clusternap/{key}"), value.to_string()))
            .collect(),
        ..Namespace::default()
    };
    Config::default().policy("dev", &namespace)
}

fn input<'a>(policy: &'a Policy, pause: &'a Pause, now: Time) -> PlanInput<'a> {
    PlanInput {
        now,
        installation: "acme",
        policy,
        pause,
        gone: false,
        releasing: false,
        queued: false,
        last_look: None,
        wake_timeout: chrono::TimeDelta::minutes(10),
    }
}

fn listing(kind: &str, object: &Value) -> Workloads {
    Workloads {
        workloads: vec![Workload::parse(&Kind::named(kind).unwrap(), object)],
        ..Workloads::default()
    }
}

/// Created at 10:00. Its deployer last wrote to it at `written`, and its last rollout ended at `rolled_out`.
fn web(image: &str, written: &str, rolled_out: &str) -> Workloads {
    let today = |time: &str| at(&format!("2027-01-04T{time}"));
    let owner = json!({"manager": "flux", "time": today(written), "fieldsV1": {"f:spec": {"f:template": {}}}});
    let progress =
        json!({"type": "Progressing", "reason": "NewReplicaSetAvailable", "lastUpdateTime": today(rolled_out)});
    let metadata =
        json!({"name": "web", "generation": 5, "creationTimestamp": today("10:00"), "managedFields": [owner]});
    listing(
        "Deployment",
        &json!({"metadata": metadata, "spec": {"template": image}, "status": {"observedGeneration": 5, "conditions": [progress]}}),
    )
}

#[test]
fn a_deploy_counts_from_when_it_was_made_and_a_drift_correction_does_not_count() {
    let policy = policy(&[("idle-after", "2h")]);
    let pause = Pause::default();
    for (has_looked_before, phase, found, expected) in [
        (true, State::Awake, web("1", "21:00", "10:00"), "10:00"),
        (true, State::Awake, web("2", "21:00", "20:30"), "20:30"),
        // A field was removed from the template.
        (true, State::Awake, web("2", "10:00", "10:00"), "22:00"),
        (true, State::Asleep, web("1", "21:00", "21:00"), "10:00"),
        (true, State::Asleep, web("2", "13:00", "13:00"), "22:00"),
        (false, State::Awake, web("1", "21:00", "11:00"), "11:00"),
        (false, State::Asleep, web("1", "21:00", "21:00"), "10:00"),
    ] {
        let mut record = Record::default();
        if has_looked_before {
            activity::note_deploys(
                &mut record,
                &input(&policy, &pause, at("2027-01-04T12:00")),
                &web("1", "10:00", "10:00"),
            );
        }
        record.sleep.phase = phase;
        activity::note_deploys(&mut record, &input(&policy, &pause, at(NOW)), &found);
        assert_eq!(
            record.holds.automatic[0].at.format("%R").to_string(),
            expected,
            "{has_looked_before} {phase}"
        );
    }
}

#[test]
fn an_object_of_a_kind_that_is_added_during_a_sleep_counts_from_its_creation() {
    let policy = policy(&[("idle-after", "2h")]);
    let pause = Pause::default();
    let kind = std::sync::Arc::new(crate::model::kind::presets::preset("rabbitmq").unwrap().remove(0));
    for (created, is_woken) in [("2026-12-01T09:00", false), ("2027-01-04T21:59", true)] {
        let mut record = Record::default();
        let mut found = web("1", "10:00", "10:00");
        activity::note_deploys(&mut record, &input(&policy, &pause, at("2027-01-04T12:00")), &found);
        record.sleep.phase = State::Asleep;
        let object = json!({"metadata": {"name": "queue", "creationTimestamp": at(created)}, "spec": {"replicas": 1}});
        found.workloads.push(Workload::parse(&kind, &object));
        activity::note_deploys(&mut record, &input(&policy, &pause, at(NOW)), &found);
        assert_eq!(!record.holds.live(at(NOW)).is_empty(), is_woken, "{created}");
    }
}

#[test]
fn a_change_of_idle_after_applies_to_the_activity_that_is_known() {
    let pause = Pause::default();
    let mut record = Record::default();
    for (annotations, hours) in [
        (("idle-after", "2h"), Some(2)),
        (("idle-after", "30d"), Some(720)),
        (("idle-after", "soon"), Some(720)),
        (("schedule", "never"), None),
    ] {
        activity::note_what_is_known(
            &mut record,
            &input(&policy(&[annotations]), &pause, at(NOW)),
            Some(at(NOW)),
        );
        assert_eq!(
            record
                .holds
                .live(at(NOW))
                .first()
                .map(|hold| (hold.until - at(NOW)).num_hours()),
            hours
        );
    }
}

#[test]
fn the_run_to_wake_for_is_the_one_under_way_or_else_the_next() {
    let policy = policy(&[("schedule", "never")]);
    let pause = Pause::default();
    let begun = json!({"lastScheduleTime": at("2027-01-04T21:00"), "active": [{"name": "a"}]});
    for (spec, status, expected) in [
        (
            json!({"schedule": "0 21 * * *"}),
            begun.clone(),
            Some("2027-01-04T21:00"),
        ),
        // The controller is late.
        (json!({"schedule": "0 21 * * *"}), json!({}), Some("2027-01-04T21:00")),
        (
            json!({"schedule": "0 21 * * *"}),
            json!({"lastScheduleTime": at("2027-01-04T21:00")}),
            Some("2027-01-05T21:00"),
        ),
        (json!({"schedule": "30 20 * * *"}), json!({}), Some("2027-01-05T20:30")),
        (
            json!({"schedule": "@daily", "timeZone": "Europe/Berlin"}),
            json!({}),
            Some("2027-01-04T23:00"),
        ),
        (json!({"schedule": "0 21 * * *", "suspend": true}), begun, None),
        (json!({"schedule": "@every 1h"}), json!({}), None),
    ] {
        let metadata = json!({"name": "backup", "annotations": {"clusternap/wake-for": "90m"}});
        let found = listing(
            "CronJob",
            &json!({"metadata": metadata, "spec": spec, "status": status}),
        );
        let mut record = Record::default();
        cronjobs::note_runs(&mut record, &input(&policy, &pause, at(NOW)), &found);
        assert_eq!(
            record.holds.automatic.first().map(|hold| hold.at),
            expected.map(at),
            "{spec} {status}"
        );
        assert_eq!(
            cronjobs::problems(&found).count(),
            usize::from(spec["schedule"] == "@every 1h")
        );
    }
}

/// Every graph of three namespaces, with every choice of which want to be awake.
#[test]
fn whatever_the_graph_just_the_wanted_and_what_they_depend_on_stay_awake() {
    const NAMES: [&str; 3] = ["a", "b", "c"];
    let pause = Pause::default();
    for graph in 0..1_u32 << 9 {
        let needs = |from: usize, to: usize| graph & (1 << (from * 3 + to)) != 0;
        let mut records = NAMES.map(|name| Record::new(name, "u", "acme"));
        let mut now = at(NOW);
        for wanted in (0..8_u32).rev() {
            let policies = [0, 1, 2].map(|from| {
                let list: Vec<&str> = (0..3).filter(|to| needs(from, *to)).map(|to| NAMES[to]).collect();
                policy(&[
                    ("schedule", if wanted & (1 << from) == 0 { "never" } else { "always" }),
                    ("depends-on", &list.join(",")),
                ])
            });
            for _ in 0..4 {
                now += TimeDelta::minutes(1);
                let member = |n: usize| {
                    (
                        NAMES[n],
                        Member {
                            record: &records[n],
                            input: input(&policies[n], &pause, now),
                            depends_on: policies[n].depends_on.iter().collect(),
                            damage: None,
                            is_passed_over: false,
                        },
                    )
                };
                let links = link(&BTreeMap::from([0, 1, 2].map(member)), Knowledge::Whole, false);
                for (record, policy) in records.iter_mut().zip(&policies) {
                    let input = input(policy, &pause, now);
                    let own = links.get(&record.namespace).cloned().unwrap_or_default();
                    note_links(record, &input, &own, Knowledge::Whole);
                    record.sleep.phase = if crate::planner::intent(record, &input).wakes() {
                        State::Awake
                    } else {
                        State::Asleep
                    };
                }
            }
            let reaches = |from: usize, to: usize| {
                from == to || needs(from, to) || (0..3).any(|via| needs(from, via) && needs(via, to))
            };
            for (to, record) in records.iter().enumerate() {
                let is_needed = (0..3).any(|from| wanted & (1 << from) != 0 && reaches(from, to));
                assert_eq!(
                    record.sleep.phase == State::Awake,
                    is_needed,
                    "graph {graph:09b}, wanted {wanted:03b}"
                );
            }
        }
    }
}

#[test]
fn a_cron_job_wakes_its_namespace_only_if_every_run_falls_in_a_sleep_of_its_schedule() {
    let office = [("schedule", "Mon-Fri 08:00-20:00 UTC")];
    for (annotations, spec, expected) in [
        (office, json!({"schedule": "0 3 * * *"}), true),
        (office, json!({"schedule": "0 12 * * SUN"}), true),
        (office, json!({"schedule": "0 3 1 1 *"}), true),
        (
            office,
            json!({"schedule": "0 12 * * *", "timeZone": "Asia/Tokyo"}),
            true,
        ),
        (office, json!({"schedule": "*/5 * * * *"}), false),
        (office, json!({"schedule": "0 3,12 * * *"}), false),
        // The next of these falls on a Saturday, but not every one does.
        (office, json!({"schedule": "0 12 9 * *"}), false),
        (office, json!({"schedule": "0 3 * * *", "suspend": true}), false),
        (office, json!({"schedule": "@every 24h"}), false),
        ([("schedule", "never")], json!({"schedule": "0 3 * * *"}), false),
        ([("idle-after", "2h")], json!({"schedule": "0 3 * * *"}), false),
    ] {
        let mut listing = listing("CronJob", &json!({"spec": spec}));
        cronjobs::mark_runs_in_sleeps(&mut listing, &policy(&annotations), &Record::default(), at(NOW));
        assert_eq!(
            listing.workloads[0].wakes_its_namespace(),
            expected,
            "{annotations:?} {spec}"
        );
    }
}
