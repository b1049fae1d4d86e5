//! Takes over workloads that another tool has asleep.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::pass::Environment;
use crate::cluster::{Api, Stored};
use crate::config::{Cluster, Config};
use crate::import::Sleeper;
use crate::model::event::Original;
use crate::model::kind::DEPLOYMENT;
use crate::model::namespace::PEER_ORIGINAL;
use crate::model::status::State;
use crate::model::workload::link;
use crate::model::{Happening, Kind, Workload};
use crate::record::{Entry, Record, Stage};

pub struct Adopter<'a> {
    env: Environment<'a>,
}

impl<'a> Adopter<'a> {
    pub(super) fn new(env: Environment<'a>) -> Self {
        Self { env }
    }

    pub async fn peer_objects(&self, cluster: &Cluster) -> Result<Vec<Value>, String> {
        self.env
            .connector
            .api(cluster)
            .peer_objects()
            .await
            .map_err(|error| error.to_string())
    }

    /// `imported` supplies the wake times. Returns what was adopted, and what was not and why.
    pub async fn adopt(
        &self,
        cluster: &Cluster,
        sleepers: &[Sleeper],
        imported: &Config,
    ) -> (Vec<Sleeper>, Vec<String>) {
        let mut by_namespace: BTreeMap<&str, Vec<&Sleeper>> = BTreeMap::new();
        for sleeper in sleepers {
            by_namespace.entry(&sleeper.namespace).or_default().push(sleeper);
        }
        let api = self.env.connector.api(cluster);
        let mut adopted = Vec::new();
        let mut failures = Vec::new();
        for (name, sleepers) in by_namespace {
            match self.adopt_namespace(&api, name, &sleepers, imported).await {
                Ok(taken) => adopted.extend(taken),
                Err(cause) => failures.push(format!("{name}: {cause}")),
            }
        }
        (adopted, failures)
    }

    async fn adopt_namespace(
        &self,
        api: &Api,
        name: &str,
        sleepers: &[&Sleeper],
        imported: &Config,
    ) -> Result<Vec<Sleeper>, Box<dyn std::error::Error + Send + Sync>> {
        let namespace = api.namespace(name).await?.ok_or("there is no such namespace")?;
        let now = self.env.clock.now() + api.skew().0;
        let stored = api
            .record(name)
            .await?
            .unwrap_or_else(|| Stored::unwritten(Record::new(name, &namespace.uid, &self.env.config.installation)));
        let mut record = stored.value?;
        if record.is_leased_to_another("", now) || record.uid != namespace.uid {
            return Err("a run is working on it; try again in a minute".into());
        }
        let mut workloads = Vec::new();
        // A scaler's target is a Deployment unless it says otherwise.
        let kinds: BTreeSet<&str> = sleepers
            .iter()
            .map(|sleeper| sleeper.id.kind.as_str())
            .chain([DEPLOYMENT])
            .collect();
        for kind in kinds.into_iter().filter_map(Kind::named) {
            workloads.extend(api.workloads(&kind, &HashSet::from([name])).await?);
        }
        link(&mut workloads);
        // One that runs again has nothing to be woken to.
        let pair = |sleeper: &&Sleeper| {
            Some((
                Sleeper::clone(sleeper),
                workloads
                    .iter()
                    .find(|it| it.id == sleeper.id && it.is_off() && it.value != sleeper.original)?,
            ))
        };
        let taken: Vec<(Sleeper, &Workload)> = sleepers.iter().filter_map(pair).collect();
        if taken.is_empty() {
            return Ok(vec![]);
        }
        for (sleeper, workload) in &taken {
            let by_day = Workload {
                value: sleeper.original.clone(),
                replicas: sleeper.original.as_i64().unwrap_or(workload.replicas),
                ..Workload::clone(workload)
            };
            record.entries.retain(|entry| entry.id != sleeper.id);
            record.entries.push(Entry::of(&by_day, Stage::Off, now));
        }
        if record.phase != State::Asleep {
            // With no sleep to continue, it is due at once and the next tick wakes it.
            let policy = imported.policy("", &namespace);
            let wake = policy
                .timetable()
                .filter(|timetable| !timetable.is_awake(now))
                .and_then(|timetable| timetable.next(now, State::Awake));
            record.enter(State::Asleep, now);
            record.wake_at = wake.or(Some(now));
            record.installation.clone_from(&self.env.config.installation);
        }
        let originals = taken
            .iter()
            .map(|(sleeper, _)| Original {
                id: sleeper.id.clone(),
                original: sleeper.original.clone(),
            })
            .collect();
        record.note(
            now,
            Happening::Slept {
                why: "adopted from another tool".into(),
                until: record.wake_at,
                workloads: originals,
            },
        );
        let encoded = record.encode()?;
        api.write_record(&record, encoded, stored.version.as_deref()).await?;
        // Only now that the counts are safe in the record.
        for (_, workload) in taken
            .iter()
            .filter(|(_, workload)| workload.annotations.contains_key(PEER_ORIGINAL))
        {
            api.release_from_downscaler(workload).await?;
        }
        Ok(taken.into_iter().map(|(sleeper, _)| sleeper).collect())
    }
}
