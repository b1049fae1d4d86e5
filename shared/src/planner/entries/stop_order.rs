//! A sleep stops the tiers in the reverse of the order in which they wake, so that no client loses its database.
//!
//! A workload stops once the pods of all higher tiers are gone, or after five minutes. A database also waits for the
//! Jobs and other runs that the rest of the sleep has stopped waiting for.

use std::collections::HashMap;

use crate::model::kind::{Runs, Traits};
use crate::model::observed::Observed;
use crate::model::status::State;
use crate::model::workload::pod::{REPLICA_SET, workload_name};
use crate::model::{Time, Workload};
use crate::planner::input::index::WorkloadIndex;
use crate::planner::input::reads::PodsLeft;
use crate::planner::input::workloads::Workloads;
use crate::planner::limits::TIER_TIMEOUT;
use crate::record::{Entry, Record, Sleep, Stage};

/// Why a workload's turn to stop has not come.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Wait {
    #[error("it stops once the pods of its clients are gone, or after five minutes")]
    Clients,
    #[error("it stops once the runs that the sleep waits for have ended")]
    Runs,
}

/// What still runs in a namespace that is falling asleep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StopOrder {
    /// The highest tier that may still have pods.
    pub highest_tier_up: Option<i32>,
    pub awaits_dependents: bool,
    pub awaits_runs: bool,
}

impl StopOrder {
    /// The order for one group of workloads.
    pub(crate) fn of(sleep: &Sleep, index: &WorkloadIndex<'_>, pods: &Observed<PodsLeft>, now: Time) -> Self {
        let dependents_have_none = matches!(pods, Observed::Known(pods) if !pods.in_dependents);
        Self {
            highest_tier_up: highest_tier_up(sleep, index, pods, now),
            awaits_dependents: !sleep.stops_after.is_empty() && !dependents_have_none,
            awaits_runs: sleep.deferral.is_some(),
        }
    }

    /// `None` when the workload may stop now.
    pub(crate) fn wait(&self, entry: &Entry, workload: &Workload, now: Time) -> Option<Wait> {
        if entry.stage != Stage::Waiting {
            return None;
        }
        if self.awaits_runs && workload.is_database() {
            return Some(Wait::Runs);
        }
        let has_clients = Some(entry.tier) < self.highest_tier_up || (self.awaits_dependents && workload.is_database());
        (has_clients && now - entry.since < TIER_TIMEOUT).then_some(Wait::Clients)
    }
}

/// The highest tier of a sleep in which something has yet to stop. If the pods were not read, they count as running.
pub(crate) fn highest_tier_up(
    sleep: &Sleep,
    index: &WorkloadIndex<'_>,
    pods: &Observed<PodsLeft>,
    now: Time,
) -> Option<i32> {
    let mut counts: HashMap<(&str, &str), i64> = HashMap::new();
    if let Observed::Known(pods) = pods {
        for owner in pods.own.iter().filter_map(|pod| pod.owner.as_ref()) {
            *counts.entry((&owner.kind, workload_name(owner))).or_default() += 1;
        }
    }
    let has_pods = |entry: &Entry| {
        let id = entry.target.as_ref().unwrap_or(&entry.id);
        let owner_kind = if Traits::of(&id.kind).runs == Runs::ReplicaSets {
            REPLICA_SET
        } else {
            &id.kind
        };
        let count = counts.get(&(owner_kind, id.name.as_str())).copied().unwrap_or_default();
        !matches!(pods, Observed::Known(_)) || count > entry.size
    };
    let is_up = |entry: &&Entry| {
        let Some(workload) = index.get(&entry.id).filter(|it| !it.kind.runs_jobs()) else {
            return false;
        };
        match entry.stage {
            Stage::Waiting | Stage::Stopping => !entry.refused,
            Stage::Off => now - entry.since < TIER_TIMEOUT && (!workload.has_stopped() || has_pods(entry)),
            Stage::LeftRunning | Stage::Restoring | Stage::Restored | Stage::Lingering => false,
        }
    };
    sleep.entries.iter().filter(is_up).map(|entry| entry.tier).max()
}

/// The highest tier that a sleep which begins now would stop.
pub(crate) fn highest_tier_to_stop(listing: &Workloads) -> Option<i32> {
    let index = WorkloadIndex::new(listing);
    let with_pods = listing
        .workloads
        .iter()
        .filter(|it| !it.kind.runs_jobs() && index.would_sleep(it));
    with_pods.map(Workload::tier).max()
}

/// Whether a list of the pods could let something stop sooner.
pub(crate) fn needs_pods(record: &Record, now: Time) -> bool {
    let is_recent = |entry: &&Entry| now - entry.since < TIER_TIMEOUT;
    let off = record.sleeps().flat_map(|sleep| sleep.entries_in(Stage::Off));
    let highest_off = off.map(|entry| entry.tier).max();
    record
        .sleeps()
        .filter(|sleep| sleep.phase == State::Asleep)
        .any(|sleep| {
            let mut waiting = sleep.entries_in(Stage::Waiting).filter(is_recent);
            waiting.any(|entry| Some(entry.tier) < highest_off || !sleep.stops_after.is_empty())
        })
}
