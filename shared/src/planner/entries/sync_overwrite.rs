//! Makes a wake outlast the syncs that overlap it.
//!
//! Argo CD and Flux ignore a field by reading its live value and applying that with the rest of the manifest. A sync
//! can therefore read a sleep's zero, and apply it after the wake has restored the count. That is a sync overwrite. The
//! zero is ClusterNap's own, so the count is restored again. Until no such sync is left, the entry and its count are kept.

use chrono::TimeDelta;

use super::draft::Draft;
use super::transition::{Aim, Observation, Step, transition};
use crate::gitops::{self, Activity, CopyingDeployer};
use crate::model::status::{Reason, State};
use crate::model::workload::ownership::Manager;
use crate::model::{EventKind, Time, Workload};
use crate::planner::input::index::WorkloadIndex;
use crate::planner::input::workloads::Workloads;
use crate::planner::limits::LINGER;
use crate::record::{Entry, Sleep, Stage, WatchEvent};

/// Argo CD reads from a cache, so a sync that begins just after a write can still miss it.
const CACHE_LAG: TimeDelta = TimeDelta::seconds(2);
/// Each overwrite needs a sync of its own to overlap a restore. More than this is a deployer that wants the workload off.
const MOST_OVERWRITES: u8 = 5;
/// Where the deployer is not to be found, a second zero most likely comes from Git.
const MOST_DOUBTFUL_OVERWRITES: u8 = 1;

/// Whether a sync can still turn a restored workload off.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Risk {
    None,
    /// No such sync is seen, but that is not proof. The count is kept, and the wake may end.
    Possible,
    /// Like `Possible`, because a read of the deployers failed. A sync may well be under way.
    Unreadable,
    /// The deployers have not been read since the restore, or the workload could not be listed.
    Unchecked,
    /// A sync by this deployer began before the restore, and has yet to write.
    Syncing(String),
}

impl Risk {
    pub(crate) fn holds_up_the_wake(&self) -> bool {
        matches!(self, Self::Unchecked | Self::Syncing(_))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.holds_up_the_wake() || *self == Self::Unreadable
    }
}

pub(crate) fn describe_sync(deployer: &str) -> String {
    format!("a sync of {deployer} began before the wake, and may still turn it off again")
}

/// The workload, and what it scales: a sync can put a KEDA target back to zero too.
fn with_target<'a>(entry: &Entry, index: &WorkloadIndex<'a>) -> impl Iterator<Item = &'a Workload> {
    [Some(&entry.id), entry.target.as_ref()]
        .map(|id| index.get(id?))
        .into_iter()
        .flatten()
}

/// Marks an entry that is being woken, if a deployer might copy its switch.
pub(crate) fn watch_if_deployed(entry: &mut Entry, index: &WorkloadIndex<'_>) {
    if !entry.watch.is_active() && with_target(entry, index).any(gitops::may_be_copied) {
        entry.watch.note(WatchEvent::Woken);
    }
}

/// For what was woken while the rest sleep on. No wake will conclude its watch, which ends once no sync can overwrite it.
pub(crate) fn end_watch_if_safe(entry: &mut Entry, workload: &Workload, draft: &Draft<'_>) {
    if is_watched(entry) && !workload.is_off() && risk(entry, draft.listing, &draft.index, draft.now) == Risk::None {
        entry.watch.note(WatchEvent::RuledOut);
    }
}

/// A sleep that cuts a wake short leaves that wake's syncs unaccounted for.
pub(crate) fn note_unfinished_wake(sleep: &mut Sleep) {
    if sleep.phase == State::Waking {
        for entry in &mut sleep.entries {
            entry.watch.note(WatchEvent::WakeEnded);
        }
    }
}

/// Takes up such a watch again, for a workload that the sleep in between never turned off.
pub(crate) fn resume_watch(entry: &mut Entry, now: Time) {
    if entry.watch.outlasts_the_wake()
        && let Step::Enter(stage) = transition(entry.stage, Observation::MayBeOverwritten, Aim::Wake)
    {
        entry.enter(stage, now);
        entry.watch.note(WatchEvent::Woken);
    }
}

fn is_watched(entry: &Entry) -> bool {
    entry.stage == Stage::Restored && entry.watch.is_active()
}

/// Whether something that was last seen running is off, by the hand of a deployer that copies live values.
fn is_suspect(entry: &Entry, workload: &Workload) -> bool {
    !entry.stage.is_owed()
        && workload.is_off()
        && workload.ownership.author().is_some_and(Manager::can_copy_live_values)
}

/// Whether a plan needs the deployers, and then the workloads as they are after that read.
pub(crate) fn needs_deployers(sleep: &Sleep, listing: &Workloads) -> bool {
    let is_all_restored = sleep
        .entries
        .iter()
        .all(|entry| matches!(entry.stage, Stage::Restored | Stage::Lingering));
    if (is_all_restored || sleep.phase == State::Asleep) && sleep.entries.iter().any(is_watched) {
        return true;
    }
    let index = WorkloadIndex::new(listing);
    sleep
        .entries
        .iter()
        .any(|entry| index.get(&entry.id).is_some_and(|workload| is_suspect(entry, workload)))
}

fn began_before_the_write(began: Option<Time>, entry: &Entry) -> bool {
    began.is_none_or(|began| began <= entry.since + CACHE_LAG)
}

pub(crate) fn risk(entry: &Entry, listing: &Workloads, index: &WorkloadIndex<'_>, now: Time) -> Risk {
    if !is_watched(entry) {
        return Risk::None;
    }
    if listing.lacks(entry) {
        return Risk::Unchecked;
    }
    let is_fresh = |read_at: Option<Time>| read_at.is_none_or(|read_at| read_at >= entry.since.min(now));
    let Some(gitops) = listing.gitops.as_deref().filter(|gitops| is_fresh(gitops.read_at)) else {
        return Risk::Unchecked;
    };
    let mut risk = Risk::None;
    for deployer in with_target(entry, index).filter_map(|workload| gitops::copying_deployer(workload, gitops)) {
        let age = now - entry.since;
        match deployer.activity {
            Activity::Applying { began } if began_before_the_write(began, entry) => {
                return Risk::Syncing(deployer.title);
            }
            Activity::Unknown if age < LINGER && !gitops.unreadable.is_empty() => return Risk::Unreadable,
            Activity::Unknown if age < LINGER => risk = Risk::Possible,
            Activity::Applying { .. } | Activity::Applied { .. } if age < CACHE_LAG => risk = Risk::Possible,
            _ => {}
        }
    }
    risk
}

/// Whether the entry has nothing more to wait for, because its workload has been turned off on purpose.
pub(crate) fn is_given_up(entry: &Entry, workload: &Workload, listing: &Workloads) -> bool {
    let is_undecided = is_suspect(entry, workload) && listing.gitops.is_none();
    is_watched(entry) && workload.is_off() && !is_undecided
}

/// Makes each overwritten workload need a restore again, so that the rest of the plan treats it as asleep.
pub(crate) fn reclaim(draft: &mut Draft<'_>) {
    let Some(gitops) = draft.listing.gitops.as_deref() else {
        return;
    };
    // A wake ends once no older sync is left, so an overwrite after that must show that its sync is that old.
    let has_ended = draft.sleep.phase != State::Waking && draft.sleep.trouble.is_none();
    let mut overwritten = Vec::new();
    let mut entries = std::mem::take(&mut draft.sleep.entries);
    for entry in &mut entries {
        let Some(workload) = draft.index.get(&entry.id).filter(|it| is_suspect(entry, it)) else {
            continue;
        };
        let Some(deployer) = gitops::copying_deployer(workload, gitops) else {
            continue;
        };
        if has_ended && !entry.watch.outlasts_the_wake() && !may_have_overlapped(&deployer, entry) {
            continue;
        }

        // A failed read is no reason to give a count up sooner.
        let most = if deployer.is_sure || !gitops.unreadable.is_empty() {
            MOST_OVERWRITES
        } else {
            MOST_DOUBTFUL_OVERWRITES
        };
        if entry.watch.overwrites() >= most {
            let message = format!(
                "{} keeps turning {} off, so it is left off; before the sleep its value was {}",
                deployer.title, entry.id, entry.original
            );
            draft.note(EventKind::Trouble {
                message,
                is_final: true,
                is_warning: false,
            });
            entry.watch.note(WatchEvent::Interrupted);
            continue;
        }
        entry.watch.note(WatchEvent::Overwritten);
        if let Step::Enter(stage) = transition(entry.stage, Observation::Overwritten, Aim::Wake) {
            entry.enter(stage, draft.now);
        }
        overwritten.push(format!("{} by {}", entry.id, deployer.title));
    }
    draft.sleep.entries = entries;
    if !overwritten.is_empty() && draft.sleep.phase != State::Asleep {
        draft.sleep.enter(State::Waking, draft.now);
        let why = Reason::Overwritten(overwritten);
        draft.note(EventKind::Woke { why });
    }
}

fn may_have_overlapped(deployer: &CopyingDeployer, entry: &Entry) -> bool {
    match deployer.activity {
        Activity::Applying { began } | Activity::Applied { began } => began_before_the_write(began, entry),
        Activity::Unknown => entry.stage == Stage::Restored,
    }
}
