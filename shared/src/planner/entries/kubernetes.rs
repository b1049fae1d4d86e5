//! Sums up what a list showed of one entry's workload, in the terms that `transition` decides on.

use super::transition::{Aim, ObservedState, StopWrite};
use crate::model::Workload;
use crate::planner::input::index::WorkloadIndex;
use crate::planner::input::workloads::Workloads;
use crate::record::Entry;

pub(super) fn observed_state(entry: &Entry, listing: &Workloads, index: &WorkloadIndex<'_>, aim: Aim) -> ObservedState {
    // A scaler can be unpaused with no sight of its target.
    let is_unlisted = if aim == Aim::Wake {
        listing.unreadable.contains_key(&entry.id.kind)
    } else {
        listing.lacks(entry)
    };
    if is_unlisted {
        return ObservedState::Unlisted;
    }
    let Some(workload) = index.get(&entry.id) else {
        let target = entry.target.as_ref().and_then(|id| index.get(id));
        let is_stranded = entry.replicas > 0 && target.is_some_and(Workload::is_off);
        return if is_stranded {
            ObservedState::MissingWithTargetOff
        } else {
            ObservedState::Missing
        };
    };
    let is_excluded = index.is_excluded(workload);
    if !workload.is_off() {
        if is_excluded && !entry.write_can_still_land(workload) {
            return ObservedState::RunningAndExcluded;
        }
        return ObservedState::Running(stop_write(entry, workload));
    }
    // A self-heal can follow KEDA's zero so fast that no look sees it, so KEDA's word for it counts too.
    let was_stopped = entry.meter.is_some() || workload.operator.has_scaled_to_zero;
    if is_excluded {
        ObservedState::OffAndExcluded
    } else if was_stopped && index.running_target(workload).is_some() {
        ObservedState::OffWithTargetRunning
    } else {
        ObservedState::Off
    }
}

fn stop_write(entry: &Entry, workload: &Workload) -> StopWrite {
    let is_untouched = entry.sent_on.as_ref() == Some(&workload.resource_version);
    // A write that landed and was then undone moves the generation twice. An annotation does not move it at all, so
    // there only an untouched object proves anything.
    let moves_generation = workload.kind.switch.path().first() == Some(&"spec");
    let has_moved_once_at_most = entry.uid == workload.uid && workload.generation - entry.generation <= 1;
    let has_not_landed = is_untouched || (moves_generation && has_moved_once_at_most);
    match (entry.write_can_still_land(workload), has_not_landed) {
        (true, true) => StopWrite::Pending,
        (true, false) => StopWrite::Unclear,
        (false, true) => StopWrite::Overtaken,
        (false, false) => StopWrite::Over,
    }
}
