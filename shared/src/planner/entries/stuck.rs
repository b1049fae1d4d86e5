//! A wake that cannot succeed by waiting: a pod is refused, an image cannot be pulled, or a container keeps crashing.
//!
//! The message is made here and stored in the record. So the command line, CI, Slack, the dashboard and the events
//! all give the same cause and the same fix.

use super::draft::Draft;
use crate::model::status::State;
use crate::model::text::count;
use crate::model::workload::delay::DelayKind;
use crate::model::{EventKind, Time, Workload};
use crate::planner::input::index::WorkloadIndex;
use crate::planner::limits::{QUICK_START, STEADY};
use crate::record::{Sleep, Stage};

/// How many workloads a message gives the cause of.
const CAUSES_SHOWN: usize = 3;

/// Whether a wake is under way, or has ended with workloads that are not ready.
pub(crate) fn awaits_pods(sleep: &Sleep) -> bool {
    match sleep.phase {
        State::Waking => true,
        State::Awake => sleep.trouble.is_some(),
        State::Asleep => false,
    }
}

/// The workloads that a wake restored some seconds ago or more, and that are not ready.
pub(crate) fn slow_workloads<'a>(
    sleep: &'a Sleep,
    index: &'a WorkloadIndex<'_>,
    now: Time,
) -> impl Iterator<Item = &'a Workload> {
    sleep
        .entries
        .iter()
        .filter(move |it| matches!(it.stage, Stage::Restored | Stage::Lingering) && now - it.since >= QUICK_START)
        .filter_map(|entry| index.get(&entry.id).filter(|it| !it.is_off() && !entry.is_back(it)))
}

/// Says which workloads cannot start, why, and what to do. Returns `None` if waiting may yet be enough.
pub(crate) fn describe(sleep: &Sleep, index: &WorkloadIndex<'_>, now: Time) -> Option<String> {
    if !awaits_pods(sleep) {
        return None;
    }
    let explain = |workload: &Workload| {
        let delay = workload.delay.as_ref().filter(|delay| delay.is_lasting(now))?;
        let id = workload.target.as_ref().unwrap_or(&workload.id);
        let cause = delay.cause.trim_end_matches('.');
        Some(format!(
            "{id} cannot start: {cause}. {}",
            delay.fix(&workload.namespace)?
        ))
    };
    let mut causes: Vec<String> = slow_workloads(sleep, index, now).filter_map(explain).collect();
    if causes.len() > CAUSES_SHOWN {
        let others = causes.split_off(CAUSES_SHOWN);
        causes.push(format!("{} cannot start either", count(others.len(), "more workload")));
    }
    (!causes.is_empty()).then(|| causes.join(". "))
}

/// Brings the stored message up to date. Only the first of a wake is an event, however the causes change later.
pub(crate) fn note(draft: &mut Draft<'_>) {
    let slow: Vec<&Workload> = slow_workloads(&draft.sleep, &draft.index, draft.now).collect();
    if !awaits_pods(&draft.sleep) {
        draft.sleep.forget_stuck();
        return;
    }
    if !slow.is_empty() && !draft.listing.has_delays {
        return;
    }
    let is_crashing = |it: &&Workload| it.delay.as_ref().is_some_and(|it| it.kind == DelayKind::CrashLoop);
    draft.sleep.has_crashed |= slow.iter().any(is_crashing);
    draft.sleep.stuck = describe(&draft.sleep, &draft.index, draft.now);
    if let Some(message) = draft.sleep.stuck.clone()
        && !draft.sleep.was_stuck
    {
        draft.sleep.was_stuck = true;
        draft.note(EventKind::trouble(message));
    }
}

/// Whether pods that are all ready now have yet to show that they stay so. A container with no readiness probe is ready
/// for as long as it runs between two crashes.
pub(crate) fn is_on_trial(sleep: &mut Sleep, are_all_ready: bool, now: Time) -> bool {
    let is_due = sleep.has_crashed && are_all_ready;
    sleep.ready_since = is_due.then(|| sleep.ready_since.unwrap_or(now));
    sleep.ready_since.is_some_and(|since| now - since < STEADY)
}
