//! A namespace in which some workloads have a schedule of their own.

use std::collections::BTreeMap;

use serde_json::json;

use crate::config::Config;
use crate::model::observed::Observed;
use crate::model::time::at;
use crate::model::{Command, CommandKind, Kind, Namespace, Time, Workload};
use crate::planner::cluster::snapshot::Presence;
use crate::planner::{
    ClusterState, Context, Edit, Outcome, Purpose, Read, Reading, Reads, Snapshot, Verb, Workloads, plan, settle,
};
use crate::record::{Record, Stored};

/// The namespace is awake from 08:00 to 20:00. `hours` are those of the workload `batch`.
fn config(hours: Option<&str>) -> Config {
    let own = hours.map(|hours| format!(", workloads: [{{match: {{names: [batch]}}, schedule: '{hours}'}}]"));
    let text = format!(
        "clusters: [{{name: dev, kubeconfig: {{path: unused}}}}]\nnamespaces: [{{match: {{names: [shop]}}, schedule: '08:00-20:00 UTC'{}}}]",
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
    /// The reads that the last plan asked for.
    asked: Vec<Read>,
}

impl Shop {
    fn new(hours: &str) -> Self {
        Self {
            config: config(Some(hours)),
            record: Record::new("shop", "u", "acme"),
            deployments: [("batch".into(), (3, 1)), ("web".into(), (2, 1))].into(),
            asked: vec![],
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

    /// Plans once with the commands, makes the reads that the planner asks for, and carries the plan out.
    fn step(&mut self, commands: &[Command], now: Time) {
        let context = Context {
            config: &self.config,
            cluster: &self.config.clusters[0],
            purpose: Purpose::Tick,
            only_looks: false,
            is_preview: false,
            now,
            planned_time: now,
        };
        let namespace = Namespace {
            name: "shop".into(),
            uid: "u".into(),
            ..Namespace::default()
        };
        let stored = Stored::unwritten(self.record.clone());
        let snapshot = Snapshot::new(
            &context,
            "shop",
            Presence::Found(namespace),
            Some(stored),
            ClusterState::default(),
        );
        let mut reads = Reads::default();
        self.asked.clear();
        let plan = loop {
            let read = match plan(&snapshot, Edit::Commands(commands), &reads, now) {
                Ok(plan) => break plan,
                Err(read) => read,
            };
            assert!(!self.asked.contains(&read), "{read:?} twice");
            self.asked.push(read);
            match read {
                Read::Workloads(reading) => {
                    let listed = Workloads {
                        workloads: self.workloads(),
                        ..Workloads::default()
                    };
                    reads = Reads::of(snapshot.complete(listed, now), reading);
                }
                Read::Runs => reads.runs = Observed::Known(vec![]),
                Read::Backends => reads.listing.backends = Observed::Known(vec![]),
                Read::Usage => reads.listing.is_measured = true,
                Read::Verdicts => reads.listing.has_verdicts = true,
                Read::Delays => reads.listing.has_delays = true,
                other => panic!("{other:?}"),
            }
        };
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
        settle(&mut self.record, &results, now);
    }

    fn give(&mut self, command: CommandKind, time: &str) {
        self.step(&[Command::new(command, "ops", at(time))], at(time));
    }

    /// Plans until there is nothing to write. Returns the replicas of `batch` and of `web`.
    fn run(&mut self, time: &str) -> [i64; 2] {
        (0..4).for_each(|_| self.step(&[], at(time)));
        ["batch", "web"].map(|name| self.deployments[name].0)
    }
}

#[test]
fn a_plan_asks_only_for_the_reads_that_it_needs() {
    let mut shop = Shop::new("12:00-23:00 UTC");
    let everything = Read::Workloads(Reading::Everything);
    for (time, expected) in [
        ("2027-01-04T12:00", vec![]),
        (
            "2027-01-04T20:00",
            vec![everything, Read::Runs, Read::Backends, Read::Usage],
        ),
        ("2027-01-04T20:01", vec![everything]),
        ("2027-01-05T12:00", vec![Read::Workloads(Reading::Recorded)]),
    ] {
        shop.step(&[], at(time));
        assert_eq!(shop.asked, expected, "{time}");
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
