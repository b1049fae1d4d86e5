//! Takes over workloads that another tool has asleep.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::pass::Environment;
use crate::config::workloads::own_schedules;
use crate::config::{Cluster, Config};
use crate::import::Sleeper;
use crate::kubernetes::{Api, ApiError};
use crate::model::event::Original;
use crate::model::kind::DEPLOYMENT;
use crate::model::namespace::PEER_ORIGINAL;
use crate::model::status::{Reason, State};
use crate::model::workload::link;
use crate::model::{Event, EventKind, Kind, Time, Workload};
use crate::planner::input::sleep_settings;
use crate::record::{Entry, Record, Sleep, Stage, Stored};

/// Takes over the workloads that another tool has asleep.
pub struct Adopter<'a> {
    env: Environment<'a>,
}

impl<'a> Adopter<'a> {
    pub(super) fn new(env: Environment<'a>) -> Self {
        Self { env }
    }

    pub async fn peer_objects(&self, cluster: &Cluster) -> Result<Vec<Value>, ApiError> {
        self.env.connector.api(cluster).peer_objects().await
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
        let policy = imported.policy("", &namespace);
        sleep_settings::apply(&mut workloads, &policy, &record);
        let pair = |sleeper: &&Sleeper| {
            let workload = workloads
                .iter()
                .find(|it| it.id == sleeper.id && is_still_asleep(it, sleeper))?;
            Some((Sleeper::clone(sleeper), workload))
        };
        let taken: Vec<(Sleeper, &Workload)> = sleepers.iter().filter_map(pair).collect();
        if taken.is_empty() {
            return Ok(vec![]);
        }
        let mut by_schedule: BTreeMap<Option<&str>, Vec<Entry>> = BTreeMap::new();
        for (sleeper, workload) in &taken {
            by_schedule
                .entry(workload.settings.schedule.as_deref())
                .or_default()
                .push(entry(sleeper, workload, now));
        }
        for (schedule, entries) in by_schedule {
            let timetable = schedule.map_or(policy.timetable(), |name| {
                own_schedules(&policy.workloads).get(name).copied()
            });
            let wake = timetable
                .filter(|it| !it.is_awake(now))
                .and_then(|it| it.next(now, State::Awake));
            // With no sleep to continue, it is due at once and the next tick wakes it.
            self.enrol(&mut record, schedule, entries, wake.unwrap_or(now), now);
        }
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

    fn enrol(&self, record: &mut Record, schedule: Option<&str>, entries: Vec<Entry>, wake: Time, now: Time) {
        let installation = &self.env.config.installation;
        let sleep = match schedule {
            Some(name) => record
                .own_hours
                .entry(name.into())
                .or_insert_with(|| Sleep::new(installation)),
            None => &mut record.sleep,
        };
        let workloads = entries
            .iter()
            .map(|it| Original {
                id: it.id.clone(),
                original: it.original.clone(),
            })
            .collect();
        sleep
            .entries
            .retain(|known| entries.iter().all(|entry| entry.id != known.id));
        sleep.entries.extend(entries);
        if sleep.phase != State::Asleep {
            sleep.enter(State::Asleep, now);
            sleep.wake_at = Some(wake);
            sleep.installation.clone_from(installation);
        }
        let until = sleep.wake_at;
        record.note_of_group(
            schedule,
            Event::new(
                now,
                EventKind::Slept {
                    why: Reason::Adopted,
                    until,
                    workloads,
                },
            ),
        );
    }
}

/// One that runs again has nothing to be woken to. The downscaler's annotation goes at its wake, so while that is
/// there any smaller count is its doing.
fn is_still_asleep(workload: &Workload, sleeper: &Sleeper) -> bool {
    let is_smaller = workload.kind.has_a_sleep_size() && Some(workload.replicas) < sleeper.original.as_i64();
    let is_at_its_size =
        workload.replicas == workload.settings.size || workload.annotations.contains_key(PEER_ORIGINAL);
    workload.value != sleeper.original && (workload.is_off() || (is_smaller && is_at_its_size))
}

fn entry(sleeper: &Sleeper, workload: &Workload, now: Time) -> Entry {
    let mut by_day = workload.clone();
    by_day.settings.size = if workload.kind.has_a_sleep_size() {
        workload.replicas
    } else {
        0
    };
    by_day.value = sleeper.original.clone();
    by_day.replicas = sleeper.original.as_i64().unwrap_or(workload.replicas);
    Entry::of(&by_day, Stage::Off, now)
}
