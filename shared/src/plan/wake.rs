//! Waking, tier by tier, until everything that was off is back and ready.

use std::collections::{HashMap, HashSet};

use super::draft::Draft;
use super::echo::{self, Risk};
use super::{LINGER, READY_PATIENCE, TIER_PATIENCE, Verb};
use crate::model::event::{Tally, some_of};
use crate::model::status::State;
use crate::model::{Happening, Ref, Workload};
use crate::record::{Entry, Stage};

pub fn plan(draft: &mut Draft<'_>, why: &str, at_once: bool) {
    if draft.record.phase == State::Asleep {
        if draft.situation.queued {
            draft.waiting = true;
            return;
        }
        draft.enter(State::Waking);
        draft.record.unread.clear();
        draft.record.backends.clear();
        draft.record.note(draft.now, Happening::Woke { why: why.into() });
    }
    let mut entries: Vec<Entry> = Vec::new();
    for entry in std::mem::take(&mut draft.record.entries) {
        entries.extend(review(draft, entry));
    }
    let waited = draft.now - draft.record.since.unwrap_or(draft.now);
    let is_patient = !at_once && draft.record.phase == State::Waking && waited < TIER_PATIENCE;
    let open_tier =
        entries.iter().filter(|entry| is_patient && holds_up_later_tiers(draft, entry)).map(|entry| entry.tier).min();
    for entry in &mut entries {
        let Some(workload) = draft.survey.get(&entry.id) else { continue };
        if !(entry.stage.is_owed() && workload.is_off()) {
            if is_untidy(workload) {
                disown(draft, entry, workload);
            }
        } else if open_tier.is_none_or(|open| entry.tier <= open) {
            restore(draft, entry, workload);
        } else {
            draft.waiting = true;
        }
    }
    draft.record.entries = entries;
    conclude(draft, waited >= READY_PATIENCE, at_once);
}

pub fn restore(draft: &mut Draft<'_>, entry: &mut Entry, workload: &Workload) {
    entry.enter(Stage::Restoring, draft.now);
    // The next look tells whether a sync is about to undo this.
    draft.waiting |= entry.echoes.is_some();
    draft.act(workload, Verb::Restore(entry.original.clone()));
}

fn disown(draft: &mut Draft<'_>, entry: &mut Entry, workload: &Workload) {
    // Giving up a count passes through zero, where a crash must not leave it.
    if workload.kind.switch.is_scale() && !workload.is_off() {
        entry.original = workload.value.clone();
        entry.enter(Stage::Restoring, draft.now);
    }
    draft.act(workload, Verb::Disown);
}

/// Brings an entry up to date with what was seen. `None` when nothing is left to do for it.
fn review(draft: &mut Draft<'_>, mut entry: Entry) -> Option<Entry> {
    let now = draft.now;
    if entry.meter.as_ref().is_some_and(|meter| meter.tally != Tally::Saved) {
        draft.meters.stop(&mut entry, now);
    }
    if entry.stage == Stage::Waiting {
        return None;
    }
    if draft.seen.unreadable.contains_key(&entry.id.kind) {
        return Some(entry);
    }
    let workload = draft.survey.get(&entry.id);
    if entry.stage.is_owed() {
        echo::watch_if_deployed(&mut entry, &draft.survey);
        if workload.is_some_and(Workload::is_off) {
            return Some(entry);
        }
    } else if workload.is_some_and(|workload| echo::is_given_up(&entry, workload, draft.seen) && !is_untidy(workload)) {
        return None;
    }
    let until = if entry.stage == Stage::Restoring { entry.since } else { draft.last_seen_off(&entry) };
    draft.meters.stop(&mut entry, until);
    if workload.is_none() && entry.stage.is_owed() && entry.replicas > 0 {
        // A ScaledObject that is deleted while paused leaves its target at zero, with nobody to scale it.
        if let Some(target) = entry.target.as_ref().and_then(|id| draft.survey.get(id)).filter(|target| target.is_off())
        {
            return Some(Entry {
                original: entry.replicas.into(),
                tier: entry.tier,
                ..Entry::of(target, Stage::Off, now)
            });
        }
    }
    let can_still_land = workload.is_some_and(|workload| entry.sent_on.as_ref() == Some(&workload.resource_version));
    match entry.stage {
        Stage::Restored if workload.is_none() => return None,
        Stage::Lingering if now - entry.since >= LINGER && !draft.is_unknown(&entry) => return None,
        // What is missing may be between the two halves of a `replace --force`.
        _ if workload.is_none() || can_still_land => entry.enter(Stage::Lingering, now),
        _ => entry.enter(Stage::Restored, now),
    }
    Some(entry)
}

/// A workload that cannot be written, or that starts no pods, holds up nothing.
fn holds_up_later_tiers(draft: &Draft<'_>, entry: &Entry) -> bool {
    draft.survey.get(&entry.id).is_some_and(|workload| {
        let is_coming = if workload.is_off() { entry.stage.is_owed() } else { !workload.is_ready() };
        is_coming && entry.error.is_none() && !workload.kind.runs_jobs()
    })
}

/// Ends the wake once nothing is off, everything is ready and no sync can undo that, or once it has had its time.
fn conclude(draft: &mut Draft<'_>, out_of_time: bool, at_once: bool) {
    let survey = &draft.survey;
    let entries = &draft.record.entries;
    let is_off = |entry: &Entry| {
        entry.stage.is_owed()
            && (entry.stage != Stage::Lingering || survey.get(&entry.id).is_some_and(Workload::is_off))
    };
    if entries.iter().any(is_off) {
        return;
    }
    let is_starting =
        |entry: &&Entry| survey.get(&entry.id).is_some_and(|workload| !workload.is_off() && !workload.is_ready());
    let starting: Vec<Ref> = entries.iter().filter(is_starting).map(|entry| entry.id.clone()).collect();
    let is_blind = entries.iter().any(|entry| draft.is_unknown(entry));
    let risks: HashMap<Ref, Risk> =
        entries.iter().map(|entry| (entry.id.clone(), echo::risk(entry, draft.seen, survey, draft.now))).collect();
    let awaits_sync = risks.values().any(Risk::holds_up_the_wake);
    if draft.record.phase == State::Waking {
        let awaits_pods = (is_blind || !starting.is_empty()) && !at_once;
        if (awaits_pods || awaits_sync) && !out_of_time {
            draft.waiting |= awaits_sync;
            return;
        }
        draft.enter(State::Awake);
        draft.record.wake_at = None;
        if starting.is_empty() || !at_once {
            report_the_end(draft, &starting, &risks);
        }
    } else if starting.is_empty() && !is_blind && !awaits_sync && draft.record.trouble.take().is_some() {
        draft.record.note(draft.now, Happening::Ready);
    }
    // What never became ready is watched until it does, so that the namespace does not stay "not ready" all day.
    let watched: HashSet<Ref> = starting.into_iter().filter(|_| draft.record.trouble.is_some() && !at_once).collect();
    let (survey, unreadable) = (&draft.survey, &draft.seen.unreadable);
    draft.record.entries.retain(|entry| {
        let workload = survey.get(&entry.id);
        let lingers = entry.stage == Stage::Lingering && (workload.is_some() || !at_once);
        let may_echo = match risks.get(&entry.id) {
            Some(Risk::Possible) => !at_once,
            risk => risk.is_some_and(Risk::holds_up_the_wake),
        };
        lingers
            || may_echo
            || watched.contains(&entry.id)
            || unreadable.contains_key(&entry.id.kind)
            || workload.is_some_and(is_untidy)
    });
}

/// Says that the namespace is ready, or what keeps it from that.
fn report_the_end(draft: &mut Draft<'_>, starting: &[Ref], risks: &HashMap<Ref, Risk>) {
    let cause = |entry: &Entry| {
        let cause = match risks.get(&entry.id) {
            Some(Risk::Syncing(deployer)) => echo::describe_sync(deployer),
            _ => draft.survey.get(&entry.id).filter(|it| !it.is_ready())?.why_not_ready()?,
        };
        Some(format!("{}: {cause}", entry.id))
    };
    let causes: Vec<String> = draft.record.entries.iter().filter_map(cause).collect();
    let mut problems = Vec::new();
    if !starting.is_empty() {
        problems.push(Happening::NeverReady { workloads: starting.to_vec() });
    }
    if !causes.is_empty() {
        problems.push(Happening::Trouble { message: some_of(causes.iter()) });
    }
    if problems.is_empty() {
        return draft.record.note(draft.now, Happening::Ready);
    }
    draft.record.trouble = Some(problems.iter().map(ToString::to_string).collect::<Vec<_>>().join(". "));
    for problem in problems {
        draft.record.note(draft.now, problem);
    }
}

/// A count that someone has since set to zero is theirs, and cannot be given up without starting it.
fn is_untidy(workload: &Workload) -> bool {
    workload.ownership.has_our_entry && !(workload.kind.switch.is_scale() && workload.is_off())
}
