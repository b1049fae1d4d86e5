//! What a namespace requests by day, whether or not it sleeps just now.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::status::State;
use crate::model::{Ref, Resources, Workload};
use crate::planner::Workloads;
use crate::record::{Entry, Record, Stage};

/// Turns back on all that ClusterNap has off, with the pods that it had before. `listing` must have been measured.
pub(crate) fn as_by_day(record: &Record, listing: &mut Workloads) {
    let mut entries: HashMap<&Ref, &Entry> = HashMap::new();
    for sleep in record.sleeps() {
        // During a wake, a workload that has been restored may not have its pods yet.
        let is_starting = |entry: &Entry| sleep.phase == State::Waking && entry.stage == Stage::Restored;
        for entry in sleep.entries.iter().filter(|it| it.stage.is_owed() || is_starting(it)) {
            entries.extend(entry.ids().map(|id| (id, entry)));
        }
    }
    for workload in &mut listing.workloads {
        if let Some(entry) = entries.get(&workload.id) {
            restore(workload, entry);
        }
    }
}

fn restore(workload: &mut Workload, entry: &Entry) {
    let running = workload.replicas_on_nodes();
    if entry.stage.is_owed() && (workload.is_off() || workload.replicas < entry.replicas) {
        let value = if entry.id == workload.id {
            entry.original.clone()
        } else {
            Value::from(entry.replicas)
        };
        *workload = workload.with_switch_at(value);
        workload.replicas = entry.replicas;
        workload.settings.floor = 0;
    }
    if let Some(before) = entry.footprint() {
        workload.placed = Some(before.count.max(running));
        if running < before.count {
            workload.requests = before.requests;
        }
    }
}

/// What the namespace would request with no sleep: the forecast's cost, and what a report's rates are a part of.
/// `listing` must be as it is by day. The pods of runs and of DaemonSets are left out, since they go by themselves.
pub(crate) fn total(listing: &Workloads) -> Resources {
    let staying = listing.other_pods.iter().filter(|(pod, _)| !pod.goes_by_itself());
    let others: Resources = staying.map(|(_, requests)| *requests).sum();
    with_pods(&listing.workloads).map(Workload::usage).sum::<Resources>() + others
}

/// The same with those pods too. It is what the namespace takes of the nodes.
pub(crate) fn of_every_pod(listing: &Workloads) -> Resources {
    let passing = listing.other_pods.iter().filter(|(pod, _)| pod.goes_by_itself());
    total(listing) + passing.map(|(_, requests)| *requests).sum()
}

/// Each pod once. A scaler only speaks for its target's, and an operator's resource has those of its StatefulSets.
pub(crate) fn with_pods(workloads: &[Workload]) -> impl Iterator<Item = &Workload> {
    let with_sets = workloads.iter().filter(|it| it.kind.has_stateful_sets());
    let parents: HashSet<&Ref> = with_sets.map(|it| &it.id).collect();
    workloads.iter().filter(move |workload| {
        let is_borrowed =
            workload.kind.is_stateful_set() && workload.controller.as_ref().is_some_and(|it| parents.contains(it));
        workload.target.is_none() && !is_borrowed
    })
}
