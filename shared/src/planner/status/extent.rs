//! How much of a sleeping namespace is off.

use std::collections::HashSet;

use crate::model::status::{Extent, State};
use crate::model::{Ref, Workload};
use crate::planner::input::index::WorkloadIndex;
use crate::planner::input::workloads::Workloads;
use crate::record::{Entry, Sleep, Stage};

/// Whether it is off and its pods have been seen to go.
pub(crate) fn is_asleep(entry: &Entry) -> bool {
    matches!(entry.stage, Stage::Off | Stage::Restoring) && (entry.meter.is_some() || entry.replicas == 0)
}

/// How much of a sleeping group is off. `listing` may predate the last writes, so a workload's entry counts first.
pub(crate) fn extent(sleep: &Sleep, listing: &Workloads, index: &WorkloadIndex<'_>) -> Option<Extent> {
    if sleep.phase != State::Asleep {
        return None;
    }
    if !sleep
        .entries
        .iter()
        .any(|entry| matches!(entry.stage, Stage::Off | Stage::Restoring))
    {
        return Some(Extent::Nothing);
    }
    let still_runs = |entry: &Entry| match entry.stage {
        Stage::Waiting | Stage::Stopping | Stage::LeftRunning => true,
        Stage::Off | Stage::Restoring => index
            .get(&entry.id)
            .is_some_and(|workload| !is_asleep(entry) || index.running_target(workload).is_some()),
        Stage::Restored | Stage::Lingering => false,
    };
    let recorded: HashSet<&Ref> = sleep
        .entries
        .iter()
        .filter(|entry| entry.stage != Stage::Restored)
        .flat_map(Entry::ids)
        .collect();
    // A scaler runs nothing itself. Its target counts.
    let was_left_out = |workload: &Workload| {
        let stands_in = index
            .scaler(workload)
            .or(workload.controller.as_ref().and_then(|owner| index.get(owner)));
        let is_at_its_size = (1..=workload.settings.size).contains(&workload.replicas);
        let is_meant_to_run = index.is_excluded(stands_in.unwrap_or(workload)) || is_at_its_size;
        !recorded.contains(&workload.id) && !workload.is_off() && workload.target.is_none() && !is_meant_to_run
    };
    let is_partial =
        !sleep.unread.is_empty() || sleep.entries.iter().any(still_runs) || listing.workloads.iter().any(was_left_out);
    Some(if is_partial { Extent::Partial } else { Extent::Whole })
}
