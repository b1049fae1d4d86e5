//! The problems that a record, its policy and what was seen show by themselves.

use std::collections::{BTreeMap, HashSet};

use crate::config::{Policy, Scope};
use crate::model::event::Original;
use crate::model::status::State;
use crate::model::status::problem::Problem;
use crate::model::{Event, EventKind, Ref};
use crate::planner::holds::cronjobs;
use crate::planner::input::workloads::Workloads;
use crate::record::{Entry, Record, Sleep, Stage, Waits};

pub(crate) fn problems(sleep: &Sleep, waits: &Waits, policy: &Policy, listing: &Workloads) -> Vec<Problem> {
    let mut problems = Vec::from_iter(sleep.trouble.clone().map(Problem::Trouble));
    let is_left_on = |entry: &Entry| matches!(entry.stage, Stage::Waiting | Stage::Stopping) && !entry.unpermitted;
    if sleep.phase == State::Asleep
        && let Some((workloads, cause)) = failed_writes(sleep, is_left_on)
    {
        problems.push(Problem::NotTurnedOff { workloads, cause });
    }
    // A refusal to wake is the record's trouble already.
    if let Some((workloads, cause)) = failed_writes(sleep, |entry| entry.stage == Stage::Restoring && !entry.refused) {
        problems.push(Problem::NotTurnedOn { workloads, cause });
    }
    for (kind, cause) in &listing.unreadable {
        problems.push(Problem::Unlisted {
            kind: kind.clone(),
            cause: cause.clone(),
        });
    }
    for awaited in &waits.awaited {
        if let Some(cause) = &awaited.failure
            && sleep.phase != State::Asleep
        {
            problems.push(Problem::DependencyFailed {
                namespace: awaited.namespace.clone(),
                cause: cause.clone(),
            });
        }
    }
    if !sleep.broken_before.is_empty() {
        problems.push(Problem::BrokenBefore(sleep.broken_before.clone()));
    }
    problems.extend(cronjobs::problems(listing));
    problems.extend(policy.hours_warning.clone().map(Problem::BadAnnotation));
    if let Scope::Broken(cause) = &policy.scope {
        problems.push(Problem::BrokenSchedule(cause.clone()));
    } else {
        problems.extend(policy.warning.clone().map(Problem::BadAnnotation));
    }
    problems
}

/// The chosen entries whose last write failed, and the first of their causes.
fn failed_writes(sleep: &Sleep, is_chosen: impl Fn(&Entry) -> bool) -> Option<(Vec<Ref>, String)> {
    let failed: Vec<&Entry> = sleep
        .entries
        .iter()
        .filter(|entry| entry.error.is_some() && is_chosen(entry))
        .collect();
    let cause = failed.first()?.error.clone()?;
    Some((failed.iter().map(|entry| entry.id.clone()).collect(), cause))
}

/// The workloads that are off, and that the record would not wake.
fn off_and_not_owed<'a>(record: &Record, listing: &'a Workloads) -> HashSet<&'a Ref> {
    let owed: HashSet<&Ref> = record
        .all_entries()
        .filter(|entry| entry.stage.is_owed())
        .map(|it| &it.id)
        .collect();
    listing
        .workloads
        .iter()
        .filter(|it| (it.is_off() || it.value == it.settings.size) && !owed.contains(&it.id))
        .map(|it| &it.id)
        .collect()
}

/// Whether the history is worth reading for `lost_counts`.
pub(crate) fn may_have_lost_counts(record: &Record, listing: &Workloads) -> bool {
    !off_and_not_owed(record, listing).is_empty()
}

/// Finds what a sleep turned off that no wake has followed and that the record no longer knows of. That is what is
/// left when a record is damaged or removed by force, or when a namespace is restored after its record has gone.
pub(crate) fn lost_counts(record: &Record, listing: &Workloads, history: &[Event]) -> Option<Problem> {
    let mut never_woken: BTreeMap<&Ref, &Original> = BTreeMap::new();
    let mut last_sleeps: BTreeMap<Option<&String>, &[Original]> = BTreeMap::new();
    for event in history.iter().chain(record.events.iter().map(|pending| &pending.event)) {
        let (group, slept) = match &event.what {
            EventKind::Slept { workloads, .. } => (None, Some(workloads)),
            EventKind::ShiftSlept {
                schedule, workloads, ..
            } => (Some(schedule), Some(workloads)),
            EventKind::Woke { .. } => (None, None),
            EventKind::ShiftWoke { schedule, .. } => (Some(schedule), None),
            _ => continue,
        };
        match slept {
            Some(workloads) => {
                never_woken.extend(workloads.iter().map(|workload| (&workload.id, workload)));
                last_sleeps.insert(group, workloads);
            }
            None => {
                for workload in last_sleeps.remove(&group).unwrap_or_default() {
                    never_woken.remove(&workload.id);
                }
            }
        }
    }
    let off = off_and_not_owed(record, listing);
    let lost: Vec<Original> = never_woken
        .into_values()
        .filter(|it| off.contains(&it.id))
        .cloned()
        .collect();
    if lost.is_empty() {
        None
    } else {
        Some(Problem::CountsLost(lost))
    }
}
