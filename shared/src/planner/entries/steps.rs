//! Takes the step that `transition` gives for an entry.

use super::draft::Draft;
use super::provider;
use super::transition::{Aim, Observation, ObservedState, Step, transition};
use crate::gitops;
use crate::model::event::Revert;
use crate::model::status::State;
use crate::model::{Cause, Time, Workload};
use crate::planner::action::Verb;
use crate::record::{Entry, LEASE, Stage, WatchEvent};
use crate::savings::meters::{Look, Pods, Recount};

/// An entry that has been brought up to date with what was seen.
pub(crate) struct Advanced {
    pub entry: Entry,
    /// `TurnOff` and `Restore` are left to the caller, who knows whether it is time for the write.
    pub step: Step,
    pub revert: Option<Revert>,
}

/// `None` when the entry leaves the record.
pub(crate) fn advance(draft: &mut Draft<'_>, mut entry: Entry, aim: Aim) -> Option<Advanced> {
    let now = draft.now;
    let workload = draft.index.get(&entry.id);
    let observed = provider::observed_state(draft, &entry, aim);
    let step = transition(entry.stage, Observation::Seen(observed), aim);
    let running = workload.and_then(|it| {
        if it.is_off() {
            draft.index.running_target(it)
        } else {
            Some(it)
        }
    });
    let turned_on_at = running.and_then(|running| when_turned_on(&entry, running, now));

    let last_look = draft.last_look_at(&entry);
    let mut last_off = match entry.stage {
        Stage::Off => last_look.min(turned_on_at.unwrap_or(now)),
        Stage::LeftRunning if observed != ObservedState::Unlisted => {
            let pods = pods_of(&entry, workload);
            draft.meters.recount(
                &mut entry,
                Recount {
                    pods,
                    written: turned_on_at,
                    last_look,
                    now,
                },
            );
            now
        }
        _ => entry.since,
    };
    let mut revert = None;
    match step {
        Step::Stay | Step::TurnOff | Step::Restore => {}
        Step::Enter(stage) => entry.enter(stage, now),
        Step::GiveWay => {
            last_off = turned_on_at.unwrap_or(last_look);
            revert = running.map(|running| give_way(draft, &mut entry, running, last_off));
        }
        Step::Forget => {
            draft.meters.stop(&mut entry, last_off);
            return None;
        }
        Step::TakeOverTarget => {
            draft.meters.stop(&mut entry, last_off);
            let target = draft.index.get(entry.target.as_ref()?)?;
            let entry = Entry {
                original: entry.replicas.into(),
                tier: entry.tier,
                size: 0,
                ..Entry::of(target, Stage::Off, now)
            };
            return Some(Advanced {
                entry,
                step: Step::Restore,
                revert: None,
            });
        }
    }
    let is_asleep = aim == Aim::StayAsleep;
    if observed != ObservedState::Unlisted {
        let pods = pods_of(&entry, workload);
        draft.meters.follow(
            &mut entry,
            Look {
                pods,
                is_asleep,
                last_off,
                now,
            },
        );
    } else {
        stop_counting_unlisted(draft, &mut entry, is_asleep, last_look);
    }
    Some(Advanced { entry, step, revert })
}

/// Nothing counts while a workload is out of sight. Its meters start again once it is seen.
///
/// A run with no ledger does not know when that last was, so it leaves a saving for the next look to settle.
fn stop_counting_unlisted(draft: &mut Draft<'_>, entry: &mut Entry, is_asleep: bool, last_look: Time) {
    if draft.input.last_look.is_some() {
        draft.meters.stop(entry, last_look);
    } else if entry.stage == Stage::LeftRunning && !is_asleep {
        // The loss ends with the sleep, whatever has become of the workload. What was off still is not known to be.
        entry.still_off = None;
        draft.meters.stop(entry, draft.now);
    }
}

fn pods_of(entry: &Entry, workload: Option<&Workload>) -> Pods {
    let Some(workload) = workload else { return Pods::Gone };
    // A scaler has its target's replicas, and goes on reporting a pause after they are scaled back up.
    let has_running_target = entry.stage == Stage::LeftRunning && entry.target.is_some() && workload.replicas > 0;
    if workload.has_stopped() && !has_running_target {
        Pods::Stopped
    } else {
        Pods::Running((workload.replicas - entry.size).max(0))
    }
}

/// When the switch was last written, if that was during the entry's present stage.
fn when_turned_on(entry: &Entry, running: &Workload, now: Time) -> Option<Time> {
    let written = running.ownership.author()?.time?;
    // The stage began when the outcomes were stored, which can be up to a lease after the write itself.
    let is_plausible = entry.since - LEASE < written && written <= now;
    is_plausible.then(|| written.max(entry.since))
}

/// Leaves a scale-back-up running, and works out who did it and how to fix that.
fn give_way(draft: &mut Draft<'_>, entry: &mut Entry, running: &Workload, at: Time) -> Revert {
    let gitops = draft.listing.gitops.as_deref();
    let blame = provider::blame(draft, entry, running, at);
    draft.remember(running);
    let mut declared = None;
    if let Some(evidence) = draft.evidence.get_mut(&running.id.to_string()) {
        // Such a write shows that the manifest sets the switch.
        if blame.cause == Cause::Drift || blame.by == "helm" {
            evidence.declared = Some(true);
            evidence.seen = draft.now;
        }
        evidence.was_synced_unasked = gitops.is_some_and(|it| gitops::is_an_unasked_sync(running, &blame, it));
        declared = evidence.declared;
    }
    let fix = gitops.and_then(|gitops| {
        let spared = gitops::Spared::gather(draft.index.never_sleeping().iter().copied(), gitops);
        gitops::fix_for_scale_back_up(running, declared, blame.cause, gitops, &spared)
    });
    entry.enter(Stage::LeftRunning, draft.now);
    entry.blame = Some(Box::new(blame.clone()));
    Revert {
        id: running.id.clone(),
        blame,
        usage: entry.usage_of(running.replicas - entry.size),
        fix,
    }
}

pub(crate) fn turn_off(draft: &mut Draft<'_>, entry: &mut Entry, workload: &Workload) {
    let retry = entry.stage == Stage::Stopping;
    for each in draft.index.target(workload).into_iter().chain([workload]) {
        draft.remember(each);
        draft.keep_kind(each);
    }

    *entry = Entry {
        ready_before: entry.ready_before.filter(|_| !workload.is_ready()),
        ..Entry::of(workload, Stage::Stopping, draft.now).following(entry)
    };
    draft.act(workload, Verb::TurnOff { retry });
}

pub(crate) fn restore(draft: &mut Draft<'_>, entry: &mut Entry, workload: &Workload) {
    entry.enter(Stage::Restoring, draft.now);
    // The next look tells whether a sync is about to undo this.
    draft.waiting |= entry.watch.is_active();
    // Outside a wake, nothing else would keep the count for that sync.
    if draft.sleep.phase != State::Waking {
        entry.watch.note(WatchEvent::WakeEnded);
    }
    draft.act(workload, Verb::Restore(entry.original.clone()));
}

pub(crate) fn disown(draft: &mut Draft<'_>, entry: &mut Entry, workload: &Workload) {
    // Releasing ownership of a count means scaling to zero and back. Save the count first, so that the next run can
    // restore it after a crash in between.
    if workload.kind.switch.is_scale() && !workload.is_off() {
        entry.original = workload.value.clone();
        entry.enter(Stage::Restoring, draft.now);
    }
    draft.act(workload, Verb::Disown);
}
