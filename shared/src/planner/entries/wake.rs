//! Waking, tier by tier, until everything that was off is back and ready.

use std::collections::{HashMap, HashSet};

use super::draft::Draft;
use super::steps::{self, Advanced};
use super::sync_overwrite::{self, Risk};
use super::transition::{Aim, Step};
use super::{broken_before, stuck};
use crate::model::status::{Reason, State};
use crate::model::text::some_of;
use crate::model::{EventKind, Ref, Workload};
use crate::planner::input::index::WorkloadIndex;
use crate::planner::limits::{LINGER, READY_TIMEOUT, TIER_TIMEOUT};
use crate::record::{Entry, Stage, WatchEvent};

/// Whether a wake goes tier by tier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pace {
    ByTiers,
    /// The record is about to go, so nothing waits for pods.
    AtOnce,
}

pub(crate) fn plan(draft: &mut Draft<'_>, why: &Reason, pace: Pace) {
    if draft.sleep.phase == State::Asleep {
        if draft.group.is_queued {
            draft.waiting = true;
            return;
        }
        draft.sleep.enter(State::Waking, draft.now);
        draft.sleep.unread.clear();
        draft.sleep.stops_after.clear();
        draft.sleep.backends.clear();
        draft.note(EventKind::Woke { why: why.clone() });
    }
    draft.waiting |= pace == Pace::ByTiers && draft.waits.awaited.iter().any(|it| it.failure.is_none());
    let entries = std::mem::take(&mut draft.sleep.entries);
    let reviewed: Vec<Advanced> = entries.into_iter().filter_map(|entry| review(draft, entry)).collect();
    let open_tier = open_tier(draft, &reviewed, pace);
    for Advanced { mut entry, step, .. } in reviewed {
        match (draft.index.get(&entry.id), step) {
            (Some(_), Step::Restore) if Some(entry.tier) > open_tier => draft.waiting = true,
            (Some(workload), Step::Restore) => steps::restore(draft, &mut entry, workload),
            (Some(workload), _) if still_owns_field(workload) => steps::disown(draft, &mut entry, workload),
            _ => {}
        }
        draft.sleep.entries.push(entry);
    }
    broken_before::forget_the_mended(draft);
    conclude(draft, pace);
    stuck::note(draft);
}

fn time_spent(draft: &Draft<'_>) -> chrono::TimeDelta {
    draft.now - draft.waits.free_since(draft.sleep.since).unwrap_or(draft.now)
}

/// Brings an entry up to date with what was seen. `None` when nothing is left to do for it.
fn review(draft: &mut Draft<'_>, mut entry: Entry) -> Option<Advanced> {
    sync_overwrite::resume_watch(&mut entry, draft.now);
    if entry.stage.is_owed() {
        sync_overwrite::watch_if_deployed(&mut entry, &draft.index);
    }
    let advanced = steps::advance(draft, entry, Aim::Wake)?;
    let entry = &advanced.entry;
    let has_lingered_enough = advanced.step == Step::Enter(Stage::Lingering)
        && draft.now - entry.since >= LINGER
        && !draft.listing.lacks(entry);
    let is_given_up = draft.index.get(&entry.id).is_some_and(|workload| {
        sync_overwrite::is_given_up(entry, workload, draft.listing) && !still_owns_field(workload)
    });
    if has_lingered_enough || is_given_up {
        None
    } else {
        Some(advanced)
    }
}

/// The last tier that may be restored now: the first that is not ready yet. The namespaces that it depends on come
/// before them all.
fn open_tier(draft: &Draft<'_>, reviewed: &[Advanced], pace: Pace) -> Option<i32> {
    if pace == Pace::AtOnce || draft.sleep.phase != State::Waking || time_spent(draft) >= TIER_TIMEOUT {
        return Some(i32::MAX);
    }
    if draft
        .waits
        .awaited
        .iter()
        .any(|it| !it.is_mutual && it.failure.is_none())
    {
        return None;
    }
    let own = first_tier_to_come(reviewed.iter().map(|advanced| &advanced.entry), &draft.index);
    Some(own.into_iter().chain(draft.earlier_tier).min().unwrap_or(i32::MAX))
}

pub(crate) fn first_tier_to_come<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    index: &WorkloadIndex<'_>,
) -> Option<i32> {
    entries
        .filter(|entry| holds_up_later_tiers(index, entry))
        .map(|entry| entry.tier)
        .min()
}

/// A workload that cannot be written, or that starts no pods, holds up nothing.
fn holds_up_later_tiers(index: &WorkloadIndex<'_>, entry: &Entry) -> bool {
    index.get(&entry.id).is_some_and(|workload| {
        let is_coming = if workload.is_off() {
            entry.stage.is_owed()
        } else {
            !entry.is_back(workload)
        };
        is_coming && entry.error.is_none() && !workload.kind.runs_jobs()
    })
}

/// What keeps a namespace in which nothing is off any more from being ready.
struct Remainder {
    starting: Vec<Ref>,
    /// Some workload could not be listed, so nothing is known of its pods.
    is_blind: bool,
    /// The pods are ready, but have been in a crash loop only seconds ago.
    is_on_trial: bool,
    risks: HashMap<Ref, Risk>,
}

impl Remainder {
    fn of(draft: &Draft<'_>) -> Self {
        let entries = &draft.sleep.entries;
        let is_starting = |entry: &&Entry| {
            draft
                .index
                .get(&entry.id)
                .is_some_and(|it| !it.is_off() && !entry.is_back(it))
        };
        let risk = |entry: &Entry| {
            (
                entry.id.clone(),
                sync_overwrite::risk(entry, draft.listing, &draft.index, draft.now),
            )
        };
        Self {
            starting: entries
                .iter()
                .filter(is_starting)
                .map(|entry| entry.id.clone())
                .collect(),
            is_on_trial: false,
            is_blind: entries.iter().any(|entry| draft.listing.lacks(entry)),
            risks: entries.iter().map(risk).collect(),
        }
    }

    fn awaits_pods(&self) -> bool {
        self.is_blind || self.is_on_trial || !self.starting.is_empty()
    }

    fn awaits_sync(&self) -> bool {
        self.risks.values().any(Risk::holds_up_the_wake)
    }
}

/// Ends the wake once nothing is off, everything is ready and no sync can undo that, or once it has had its time.
fn conclude(draft: &mut Draft<'_>, pace: Pace) {
    let is_off = |entry: &Entry| match entry.stage {
        Stage::Lingering => draft.index.get(&entry.id).is_some_and(Workload::is_off),
        stage => stage.is_owed(),
    };
    if draft.sleep.entries.iter().any(is_off) {
        return;
    }
    let mut remainder = Remainder::of(draft);
    remainder.is_on_trial = stuck::is_on_trial(&mut draft.sleep, !remainder.awaits_pods(), draft.now);
    if draft.sleep.phase == State::Waking {
        let must_wait = remainder.awaits_sync() || (remainder.awaits_pods() && pace == Pace::ByTiers);
        if must_wait && time_spent(draft) < READY_TIMEOUT {
            draft.waiting |= remainder.awaits_sync();
            return;
        }
        draft.sleep.enter(State::Awake, draft.now);
        draft.sleep.wake_at = None;
        broken_before::note(draft);
        if !remainder.awaits_pods() || pace == Pace::ByTiers {
            report_the_end(draft, &remainder);
        }
    } else if !remainder.awaits_pods() && !remainder.awaits_sync() && draft.sleep.trouble.take().is_some() {
        draft.note(EventKind::Ready);
    }
    forget_what_is_done(draft, remainder, pace);
}

fn forget_what_is_done(draft: &mut Draft<'_>, remainder: Remainder, pace: Pace) {
    let is_patient = pace == Pace::ByTiers;
    // What never became ready is watched until it does, so that the namespace does not stay "not ready" all day.
    let watches_pods = is_patient && draft.sleep.trouble.is_some();
    let starting: HashSet<Ref> = remainder.starting.into_iter().collect();
    draft.sleep.entries.retain_mut(|entry| {
        let workload = draft.index.get(&entry.id);
        let lingers = entry.stage == Stage::Lingering && (workload.is_some() || is_patient);
        let risk = remainder.risks.get(&entry.id).unwrap_or(&Risk::None);
        entry.watch.note(if risk.is_open() {
            WatchEvent::WakeEnded
        } else {
            WatchEvent::SyncsEnded
        });
        lingers
            || entry.watch.outlasts_the_wake()
            || (is_patient && *risk == Risk::Possible)
            || (watches_pods && (remainder.is_on_trial || starting.contains(&entry.id)))
            || draft.listing.lacks(entry)
            || workload.is_some_and(still_owns_field)
    });
}

/// Says that the namespace is ready, or what keeps it from that.
fn report_the_end(draft: &mut Draft<'_>, remainder: &Remainder) {
    let cause = |entry: &Entry| {
        let cause = match remainder.risks.get(&entry.id) {
            Some(Risk::Syncing(deployer)) => sync_overwrite::describe_sync(deployer),
            _ if draft.listing.lacks(entry) => "it cannot be listed, so it is not known to be ready".into(),
            _ => why_it_never_started(draft.index.get(&entry.id).filter(|it| !entry.is_back(it))?)?,
        };
        Some(format!("{}: {cause}", entry.id))
    };
    let causes: Vec<String> = draft.sleep.entries.iter().filter_map(cause).collect();
    let cause = (!causes.is_empty()).then(|| some_of(causes.iter()));
    let end = match cause {
        cause if !remainder.starting.is_empty() => EventKind::NeverReady {
            workloads: remainder.starting.clone(),
            cause,
        },
        Some(message) => EventKind::trouble(message),
        None => return draft.note(EventKind::Ready),
    };
    draft.sleep.trouble = Some(end.to_string());
    // One wake raises one alarm.
    if !draft.sleep.was_stuck {
        draft.note(end);
    }
}

/// The cause, with its fix where one is known. Returns `None` for a workload that is ready, or that gives no cause.
fn why_it_never_started(workload: &Workload) -> Option<String> {
    let cause = workload.why_not_ready().filter(|_| !workload.is_ready())?;
    Some(
        match workload.delay.as_ref().and_then(|it| it.fix(&workload.namespace)) {
            Some(fix) => format!("{}. {fix}", cause.trim_end_matches('.')),
            None => cause,
        },
    )
}

/// Whether ClusterNap still owns the switch. A count that someone has since set to zero is theirs, and cannot be
/// given up without starting it.
fn still_owns_field(workload: &Workload) -> bool {
    workload.ownership.has_our_entry && !(workload.is_set_by_scale() && workload.is_off())
}
