//! Beginning a sleep, and watching over one without ever fighting.

use std::collections::HashSet;

use chrono::TimeDelta;

use super::draft::{Draft, Meters};
use super::{MOST_WORKLOADS, Verb, wake};
use crate::gitops;
use crate::model::event::{Meter, Original, Revert, Tally, some_of};
use crate::model::kind::SCALED_OBJECT;
use crate::model::status::State;
use crate::model::text::count;
use crate::model::{Cause, Happening, Ref, Skip, Time, Workload};
use crate::record::{Entry, Stage};

/// A refusal will not pass by itself, so it is not asked again every minute.
const REFUSAL_REST: TimeDelta = TimeDelta::minutes(5);
/// How long an operator may take to act on a pause.
const PAUSE_PATIENCE: TimeDelta = TimeDelta::minutes(5);
/// Fixes are long, and a batch mostly shares one.
const FIXES_PER_EVENT: usize = 3;

/// Why nothing more may be turned off.
fn obstacle(draft: &Draft<'_>) -> Option<String> {
    let unread = |check: &str, cause: &str| Some(format!("nothing sleeps, because {check} cannot be read: {cause}"));
    match (&draft.seen.backends, draft.seen.unreadable.get(SCALED_OBJECT)) {
        _ if draft.seen.workloads.len() > MOST_WORKLOADS => Some(format!(
            "nothing sleeps: {} workloads is past the limit of {MOST_WORKLOADS}",
            draft.seen.workloads.len()
        )),
        (None, _) => unread("the safety checks", "they were not asked for"),
        (Some(Err(cause)), _) => unread("a safety check", cause),
        (_, Some(cause)) => unread("what KEDA scales", cause),
        _ => None,
    }
}

pub fn pretend(draft: &mut Draft<'_>) {
    if draft.record.projection.is_some() {
        return;
    }
    draft.blocked = obstacle(draft);
    if draft.blocked.is_none() {
        let sleepers = draft.seen.workloads.iter().filter(|workload| draft.survey.skip(workload).is_none());
        draft.record.installation = draft.situation.installation.into();
        draft.record.projection =
            Some(Meter { tally: Tally::Projected, since: draft.now, usage: sleepers.map(Workload::usage).sum() });
    }
}

pub fn begin(draft: &mut Draft<'_>, why: &str, until: Option<Time>) {
    if let Some(obstacle) = obstacle(draft) {
        // An unfinished wake still finishes.
        wake::plan(draft, why, false);
        draft.blocked = Some(obstacle);
        return;
    }
    draft.record.installation = draft.situation.installation.into();
    draft.enter(State::Asleep);
    carry_over(draft);
    draft.record.unread = draft.seen.unreadable.keys().cloned().collect();
    draft.record.backends = draft.seen.backends.clone().and_then(Result::ok).unwrap_or_default();
    enrol(draft, |_| true);
    let (seen, evidence) = (draft.seen, &mut draft.record.evidence);
    let present: HashSet<String> = seen.workloads.iter().map(|workload| workload.id.to_string()).collect();
    evidence.retain(|id, _| present.contains(id) || !seen.unreadable.is_empty());
    go_on(draft, until, true);
    let taken = draft.record.entries.iter().filter(|entry| entry.stage != Stage::Waiting);
    let workloads = taken.map(|entry| Original { id: entry.id.clone(), original: entry.original.clone() }).collect();
    draft.record.note(draft.now, Happening::Slept { why: why.into(), until, workloads });
}

/// Keeps what the last wake left unfinished. What runs is enrolled afresh.
fn carry_over(draft: &mut Draft<'_>) {
    for mut entry in std::mem::take(&mut draft.record.entries) {
        let workload = draft.survey.get(&entry.id);
        let is_running = workload.is_some_and(|workload| !workload.is_off());
        match (entry.stage, workload) {
            _ if draft.is_unknown(&entry) => {}
            // The unconfirmed write can land for as long as the version that it names is current.
            (Stage::Stopping | Stage::Lingering, Some(workload))
                if entry.sent_on.as_ref() == Some(&workload.resource_version) =>
            {
                entry.enter(Stage::Stopping, draft.now);
            }
            (Stage::Waiting | Stage::Restored, _) => continue,
            _ if is_running => {
                let until = entry.since;
                draft.meters.stop(&mut entry, until);
                continue;
            }
            _ => {}
        }
        draft.record.entries.push(entry);
    }
}

/// Adds the workloads that are to sleep. This is the only way in, so one that appears later is left running.
fn enrol(draft: &mut Draft<'_>, wanted: impl Fn(&Workload) -> bool) {
    let known: HashSet<Ref> = draft.record.entries.iter().map(|entry| entry.id.clone()).collect();
    for workload in draft.seen.workloads.iter().filter(|workload| wanted(workload) && !known.contains(&workload.id)) {
        if draft.survey.skip(workload).is_none_or(|skip| skip == Skip::RollingOut) {
            draft.record.entries.push(Entry::of(workload, Stage::Waiting, draft.now));
        }
    }
}

/// One look at a sleeping namespace. `may_act` is false when nothing more may be turned off.
pub fn go_on(draft: &mut Draft<'_>, until: Option<Time>, may_act: bool) {
    draft.record.wake_at = until;
    let obstacle = obstacle(draft);
    draft.blocked = obstacle.clone().filter(|_| may_act && draft.seen.backends.is_some());
    let may_act = may_act && obstacle.is_none();
    if may_act {
        let (still, readable): (Vec<String>, _) = std::mem::take(&mut draft.record.unread)
            .into_iter()
            .partition(|kind| draft.seen.unreadable.contains_key(kind));
        draft.record.unread = still;
        enrol(draft, |workload| readable.contains(&workload.id.kind));
    }
    let mut reverts = Vec::new();
    for mut entry in std::mem::take(&mut draft.record.entries) {
        let keep = match draft.survey.get(&entry.id) {
            _ if draft.is_unknown(&entry) => true,
            Some(workload) => watch(draft, &mut entry, workload, may_act, &mut reverts),
            // What has been deleted saves nothing, but it may be on its way back.
            None => {
                let until = draft.last_seen_off(&entry);
                draft.meters.stop(&mut entry, until);
                entry.stage.is_owed()
            }
        };
        draft.record.entries.extend(keep.then_some(entry));
    }
    if !reverts.is_empty() {
        keep_first_fixes(&mut reverts);
        let sleep = draft.record.since.unwrap_or(draft.now);
        draft.record.note(draft.now, Happening::ScaledBackUp { sleep, until, workloads: reverts });
    }
    let stuck = |entry: &Entry| {
        let workload = draft.survey.get(&entry.id).filter(|workload| !workload.has_stopped())?;
        let is_late = entry.stage == Stage::Off && draft.now - entry.since >= PAUSE_PATIENCE;
        is_late.then(|| why_it_still_runs(workload))
    };
    let stuck: Vec<String> = draft.record.entries.iter().filter_map(stuck).collect();
    if !stuck.is_empty() {
        draft.trouble(some_of(stuck.iter()));
    }
}

/// Drift comes first, because its fix is the one that is needed.
fn keep_first_fixes(reverts: &mut [Revert]) {
    reverts.sort_by_key(|revert| revert.blame.cause != Cause::Drift);
    for revert in reverts.iter_mut().filter(|revert| revert.fix.is_some()).skip(FIXES_PER_EVENT) {
        revert.fix = None;
    }
}

fn why_it_still_runs(workload: &Workload) -> String {
    let fault = if workload.kind.switch.is_scale() {
        format!("{} is at zero, but still has {}", workload.id, count(workload.operator.pods as usize, "pod"))
    } else {
        format!("the pause of {} did not take", workload.id)
    };
    match &workload.operator.complaint {
        Some(complaint) => format!("{fault}: {complaint}"),
        None => format!("{fault} (check that its operator is running)"),
    }
}

/// Returns whether the entry stays in the record.
fn watch(
    draft: &mut Draft<'_>,
    entry: &mut Entry,
    workload: &Workload,
    may_act: bool,
    reverts: &mut Vec<Revert>,
) -> bool {
    let now = draft.now;
    if entry.stage.is_owed() && workload.is_off() && draft.survey.is_excluded(workload) {
        wake::restore(draft, entry, workload);
        return true;
    }
    match (entry.stage, workload.is_off()) {
        (Stage::Waiting, true) => return false,
        (Stage::Waiting, false) => return stop(draft, entry, workload, may_act),
        (Stage::Stopping, false) if was_not_reached(entry, workload) => return stop(draft, entry, workload, may_act),
        (Stage::Stopping | Stage::Lingering, true) => entry.enter(Stage::Off, now),
        // Whatever happened here, ClusterNap's own writes may be part of it, so nobody is blamed.
        (Stage::Stopping | Stage::Restoring | Stage::Lingering, false) => {
            let until = entry.since;
            draft.meters.stop(entry, until);
            let was_let_go = entry.stage == Stage::Restoring && draft.survey.is_excluded(workload);
            entry.enter(if was_let_go { Stage::Restored } else { Stage::LeftRunning }, now);
        }
        (Stage::Off, false) => reverts.push(give_way(draft, entry, workload)),
        _ => {}
    }
    if entry.stage == Stage::Off {
        // A self-heal can follow KEDA's zero so fast that no look sees it, so KEDA's word for it counts too.
        let was_stopped = entry.meter.is_some() || workload.operator.has_scaled_to_zero;
        let running_target = draft.survey.target(workload).filter(|target| !target.is_off());
        match running_target {
            Some(target) if was_stopped => reverts.push(give_way(draft, entry, target)),
            _ if !workload.has_stopped() => {
                let until = draft.last_seen_off(entry);
                draft.meters.stop(entry, until);
            }
            _ if entry.meter.is_none() => Meters::start(entry, Tally::Saved, now),
            _ => {}
        }
    }
    if entry.stage == Stage::LeftRunning && workload.is_off() && entry.target.is_some() {
        // While it is paused, KEDA would scale the target down again at its next pass.
        draft.act(workload, Verb::Restore(entry.original.clone()));
    } else if workload.ownership.has_our_entry && !workload.kind.switch.is_scale() && entry.stage != Stage::Stopping {
        draft.act(workload, Verb::Disown);
    }
    true
}

/// A write that landed and was then undone moves the generation twice.
fn was_not_reached(entry: &Entry, workload: &Workload) -> bool {
    let is_untouched = entry.sent_on.as_ref() == Some(&workload.resource_version);
    // An annotation moves no generation, so there only an untouched object proves anything.
    let moves_generation = workload.kind.switch.path().first() == Some(&"spec");
    is_untouched || (moves_generation && entry.uid == workload.uid && workload.generation - entry.generation <= 1)
}

fn stop(draft: &mut Draft<'_>, entry: &mut Entry, workload: &Workload, may_act: bool) -> bool {
    let retry = entry.stage == Stage::Stopping;
    if !may_act || (entry.refused && draft.now - entry.since < REFUSAL_REST) {
        return true;
    }
    if let Some(skip) = draft.survey.skip(workload) {
        return retry || skip == Skip::RollingOut;
    }
    let target = draft.survey.target(workload);
    for each in target.into_iter().chain([workload]) {
        draft.remember(each);
        draft.keep_kind(each);
    }
    *entry = Entry::of(workload, Stage::Stopping, draft.now);
    draft.act(workload, Verb::TurnOff { retry });
    true
}

/// Leaves a scale-back-up running, and counts the rest of the sleep as lost.
fn give_way(draft: &mut Draft<'_>, entry: &mut Entry, running: &Workload) -> Revert {
    let gitops = draft.seen.gitops.as_deref();
    let written = running.ownership.author().and_then(|author| author.time);
    // Field times are in whole seconds.
    let at = written.filter(|time| entry.since - TimeDelta::seconds(1) < *time && *time <= draft.now);
    let at = at.map_or_else(|| draft.last_seen_off(entry), |time| time.max(entry.since));
    let blame = gitops::attribute_in_sleep(running, entry.template != running.template, gitops, entry.since, at);
    draft.remember(running);
    if let Some(evidence) = draft
        .record
        .evidence
        .get_mut(&running.id.to_string())
        .filter(|_| blame.cause == Cause::Drift || blame.by == "helm")
    {
        (evidence.declared, evidence.seen) = (Some(true), draft.now);
    }
    let declared = draft.record.evidence.get(&running.id.to_string()).and_then(|evidence| evidence.declared);
    let fix = gitops.and_then(|gitops| gitops::fix_for_scale_back_up(running, declared, blame.cause, gitops));
    draft.meters.stop(entry, at);
    entry.enter(Stage::LeftRunning, draft.now);
    Meters::start(entry, Tally::Lost(blame.by.clone()), at);
    entry.blame = Some(Box::new(blame.clone()));
    Revert { id: running.id.clone(), blame, usage: entry.usage, fix }
}
