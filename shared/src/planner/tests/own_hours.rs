//! A namespace in which some workloads have a schedule of their own.

use std::collections::BTreeMap;

use serde_json::json;

use crate::config::Config;
use crate::model::time::at;
use crate::model::{Command, CommandKind, Kind, Namespace, Workload};
use crate::planner::action::Verb;
use crate::planner::groups::Groups;
use crate::planner::input::sleep_settings::treat;
use crate::planner::{Outcome, PlanInput, SleepConditions, Workloads, plan_groups, settle};
use crate::record::{Pause, Record};

/// The namespace is awake from 08:00 to 20:00. `hours` are those of the workload `batch`.
fn config(hours: Option<&str>) -> Config {
    let own = hours.map(|hours| format!(", workloads: [{{match: {{names: [batch]}}, schedule: '{hours}'}}]"));
    let text = format!(
        "namespaces: [{{match: {{names: [shop]}}, schedule: '08:00-20:00 UTC'{}}}]",
        own.unwrap_or_default()
    );
    let config = Config::parse(&text, "clusternap.yaml".as_ref(), "acme");
    assert!(config.error.is_none(), "{:?}", config.error);
    config
}

/// A namespace in which every write lands, and every pod is ready at once.
struct Shop {
    config: Config,
    record: Record,
    /// The replicas and the generation of each Deployment.
    deployments: BTreeMap<String, (i64, i64)>,
}

impl Shop {
    fn new(hours: &str) -> Self {
        Self {
            config: config(Some(hours)),
            record: Record::new("shop", "u", "acme"),
            deployments: [("batch".into(), (3, 1)), ("web".into(), (2, 1))].into(),
        }
    }

    fn workloads(&self) -> Vec<Workload> {
        let parse = |(name, (replicas, generation)): (&String, &(i64, i64))| {
            let metadata =
                json!({"name": name, "uid": name, "generation": generation, "resourceVersion": generation.to_string()});
            let status = json!({"observedGeneration": generation, "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas});
            let object = json!({"metadata": metadata, "spec": {"replicas": replicas}, "status": status});
            Workload::parse(&Kind::named("Deployment").unwrap(), &object)
        };
        self.deployments.iter().map(parse).collect()
    }

    fn give(&mut self, command: CommandKind, time: &str) {
        let namespace = Namespace {
            name: "shop".into(),
            ..Namespace::default()
        };
        let policy = self.config.policy("dev", &namespace);
        let command = Command::new(command, "ops", at(time));
        self.record
            .apply_command(&command, policy.timetable(), at(time))
            .unwrap();
    }

    /// Plans until there is nothing to write. Returns the replicas of `batch` and of `web`.
    fn run(&mut self, time: &str) -> [i64; 2] {
        let namespace = Namespace {
            name: "shop".into(),
            ..Namespace::default()
        };
        let input = PlanInput {
            now: at(time),
            installation: "acme",
            policy: &self.config.policy("dev", &namespace),
            pause: &Pause::default(),
            gone: false,
            releasing: false,
            queued: false,
            last_look: None,
        };
        for _ in 0..4 {
            let mut seen = Workloads {
                workloads: self.workloads(),
                backends: Some(Ok(vec![])),
                ..Workloads::default()
            };
            treat(&mut seen.workloads, input.policy, &self.record);
            let plan = plan_groups(&Groups::of(&self.record, &input), &seen, &SleepConditions::default());
            for action in &plan.actions {
                let (replicas, generation) = self.deployments.get_mut(&action.workload.id.name).unwrap();
                *replicas = match &action.verb {
                    Verb::Restore(original) => original.as_i64().unwrap(),
                    _ => 0,
                };
                *generation += 1;
            }
            let results: Vec<_> = plan.actions.into_iter().map(|action| (action, Outcome::Done)).collect();
            self.record = plan.record;
            settle(&mut self.record, &results, input.now);
        }
        ["batch", "web"].map(|name| self.deployments[name].0)
    }
}

#[test]
fn each_workload_keeps_its_own_hours() {
    let mut shop = Shop::new("12:00-23:00 UTC");
    for (time, expected) in [
        ("2027-01-04T12:00", [3, 2]),
        ("2027-01-04T20:00", [3, 0]),
        ("2027-01-04T23:00", [0, 0]),
        ("2027-01-05T08:00", [0, 2]),
        ("2027-01-05T12:00", [3, 2]),
    ] {
        assert_eq!(shop.run(time), expected, "{time}");
    }
}

#[test]
fn a_hold_wakes_every_workload_until_it_ends() {
    let mut shop = Shop::new("12:00-23:00 UTC");
    assert_eq!(shop.run("2027-01-04T23:30"), [0, 0]);
    let wake = CommandKind::Wake {
        namespace: "shop".into(),
        until: at("2027-01-05T09:00"),
    };
    shop.give(wake, "2027-01-05T07:00");
    assert_eq!(shop.run("2027-01-05T07:00"), [3, 2]);
    assert_eq!(shop.run("2027-01-05T09:00"), [0, 2]);
}

#[test]
fn a_persons_sleep_spares_only_a_workload_that_is_always_awake() {
    for (hours, expected) in [("12:00-23:00 UTC", [0, 0]), ("always", [3, 0])] {
        let mut shop = Shop::new(hours);
        shop.give(
            CommandKind::Sleep {
                namespace: "shop".into(),
            },
            "2027-01-04T14:00",
        );
        assert_eq!(shop.run("2027-01-04T14:00"), expected, "{hours}");
    }
}

#[test]
fn a_workload_whose_rule_is_removed_during_its_sleep_gets_its_replicas_back() {
    let mut shop = Shop::new("12:00-23:00 UTC");
    assert_eq!(shop.run("2027-01-05T09:00"), [0, 2]);
    shop.config = config(None);
    assert_eq!(shop.run("2027-01-05T09:01"), [3, 2]);
    assert_eq!(shop.run("2027-01-05T20:00"), [0, 0]);
    assert_eq!(shop.run("2027-01-06T08:00"), [3, 2]);
}
