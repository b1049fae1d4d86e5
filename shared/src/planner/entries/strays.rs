//! Finds ClusterNap's own off value on a workload that no sleep has off.
//!
//! A DaemonSet's sleep is one of its revisions, so `kubectl rollout undo` by day brings the sleep's `nodeSelector`
//! back. Restoring a backup that was taken at night does the same.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::{Ref, Time, Workload};
use crate::planner::input::workloads::Workloads;
use crate::record::{Entry, Record, Stage};

fn is_stray(workload: &Workload) -> bool {
    // A deployer that has the value in its manifest would write it again, and ClusterNap never fights.
    let is_from_git = workload
        .ownership
        .author()
        .is_some_and(|author| author.applied || author.can_copy_live_values());
    workload.kind.has_our_own_off_value() && workload.is_off() && !workload.deleting && !is_from_git
}

/// Whether an entry is only waiting for its pods, after a wake that no sync can undo.
fn is_done(entry: &Entry) -> bool {
    entry.stage == Stage::Restored && !entry.watch.is_active()
}

/// Adds an entry for each such workload, so that a wake removes the value.
pub(crate) fn take_in(record: &mut Record, listing: &Workloads, now: Time) {
    let mut strays: Vec<&Workload> = listing.workloads.iter().filter(|workload| is_stray(workload)).collect();
    if !strays.is_empty() {
        let known: HashSet<&Ref> = record
            .all_entries()
            .filter(|entry| !is_done(entry))
            .map(|entry| &entry.id)
            .collect();
        strays.retain(|workload| !known.contains(&workload.id));
    }

    for workload in strays {
        record.sleep.entries.retain(|entry| entry.id != workload.id);
        record.sleep.entries.push(Entry {
            original: Value::Null,
            origin: None,
            ..Entry::of(workload, Stage::Off, now)
        });
        record.sleep.keep_kind(&workload.kind);
    }
}
