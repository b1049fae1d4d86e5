//! Workloads that were not ready before a sleep. A wake restores them and reports them, but does not wait for them.

use super::draft::Draft;
use crate::model::status::State;
use crate::model::{Ref, Skip};
use crate::record::{Sleep, Stage};

/// Marks such workloads among those that a sleep has just taken in. `before` is the sleep as it was until now.
pub(super) fn mark(draft: &mut Draft<'_>, before: &Sleep) {
    draft.sleep.broken_before.clear();
    // In both cases a workload may only be waiting: for its own start, or for a database that other hours have stopped.
    let was_starting = before.phase == State::Waking && !before.was_stuck;
    let mut workloads = draft.listing.workloads.iter();
    let is_partly_asleep = workloads.any(|it| it.is_off() && it.settings.exclusion == Some(Skip::OtherHours));
    for entry in draft.sleep.entries.iter_mut().filter(|it| it.stage == Stage::Waiting) {
        let Some(workload) = draft.index.get(&entry.id) else {
            continue;
        };
        let was_known = before
            .entries
            .iter()
            .any(|it| it.id == entry.id && it.ready_before.is_some());
        let is_in_doubt = (was_starting && !was_known) || is_partly_asleep;
        let has_pods = workload.provider.has_manifests() && !workload.kind.runs_jobs();
        let is_broken = has_pods && !workload.is_ready() && !workload.status_is_behind && !is_in_doubt;
        entry.ready_before = is_broken.then_some(workload.ready_replicas);
    }
}

/// As a wake ends, notes which of them are still not ready.
pub(super) fn note(draft: &mut Draft<'_>) {
    for entry in &draft.sleep.entries {
        let is_still_broken = draft
            .index
            .get(&entry.id)
            .is_some_and(|it| entry.is_back(it) && !it.is_ready());
        if is_still_broken && !draft.sleep.broken_before.contains(&entry.id) {
            draft.sleep.broken_before.push(entry.id.clone());
        }
    }
}

/// Forgets those that have become ready, or have been deleted or turned off.
pub(super) fn forget_the_mended(draft: &mut Draft<'_>) {
    let is_still_broken = |id: &Ref| match draft.index.get(id) {
        Some(workload) => !workload.is_ready() && !workload.is_off(),
        None => draft.listing.unreadable.contains_key(&id.kind),
    };
    draft.sleep.broken_before.retain(is_still_broken);
}
