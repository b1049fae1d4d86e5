//! The planner. From a record, the time and what was seen, it decides the next record and the writes to make.
//!
//! The record is stored before the writes are sent, and `settle` folds their outcomes back in.

mod draft;
mod echo;
mod intent;
mod settle;
mod skip;
mod sleep;
pub mod status;
#[cfg(test)]
mod tests;
mod wake;

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use draft::Draft;
pub(crate) use echo::needs_deployers;
pub use intent::{Goal, Intent, Reading, Situation, intent};
use serde_json::Value;
pub use settle::{Outcome, settle};
pub use skip::Survey;

use crate::gitops::GitOps;
use crate::model::status::State;
use crate::model::{Kind, Workload};
use crate::record::{Backend, Record, Stage};

pub const MOST_WORKLOADS: usize = 1500;
/// After this, every tier wakes whether or not the earlier ones are ready.
pub const TIER_PATIENCE: TimeDelta = TimeDelta::minutes(5);
/// After this, what is not ready is reported as never ready.
pub const READY_PATIENCE: TimeDelta = TimeDelta::minutes(15);
/// How long a late write of zero is watched for.
pub const LINGER: TimeDelta = TimeDelta::minutes(15);
pub const OVERDUE: TimeDelta = TimeDelta::minutes(10);
/// The cap on waking namespaces delays none by more than this.
pub const QUEUE_PATIENCE: TimeDelta = TimeDelta::minutes(30);

/// What was read of one namespace.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub workloads: Vec<Workload>,
    /// Kinds that could not be listed, and why. They are unknown, not empty.
    pub unreadable: BTreeMap<String, String>,
    /// `None` when they were not needed.
    pub backends: Option<Result<Vec<Backend>, String>>,
    /// Read only when there is a scale-back-up to explain, or a sync may overlap a wake.
    pub gitops: Option<Arc<GitOps>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    /// `retry` is true when an earlier write is still unconfirmed.
    TurnOff {
        retry: bool,
    },
    Restore(Value),
    /// Give up ownership of the switch.
    Disown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub workload: Workload,
    pub verb: Verb,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub record: Record,
    pub actions: Vec<Action>,
    /// Why a sleep that is due cannot begin, or is not whole.
    pub blocked: Option<String>,
    /// The wake waits for a tier, for its turn or for a sync: look again in seconds.
    pub waiting: bool,
}

pub fn plan(record: &Record, situation: &Situation<'_>, intent: &Intent, seen: &Seen) -> Plan {
    let mut draft = Draft::new(record.clone(), situation, seen);
    echo::reclaim(&mut draft);
    match intent.goal {
        _ if situation.gone => draft.abandon(),
        Goal::Awake { at_once } => wake::plan(&mut draft, &intent.why, at_once),
        Goal::Pretend if record.phase != State::Awake || !record.entries.is_empty() => {
            wake::plan(&mut draft, "dry run", false)
        }
        Goal::Pretend => sleep::pretend(&mut draft),
        Goal::Asleep { until } if intent::is_new_sleep(record, intent) => sleep::begin(&mut draft, &intent.why, until),
        Goal::Asleep { until } => sleep::go_on(&mut draft, until, true),
        Goal::Stay { until } => sleep::go_on(&mut draft, until, false),
    }
    if intent.goal != Goal::Pretend {
        draft.end_projection();
    }
    draft.finish()
}

/// Whether something that was off runs again, so that the GitOps objects are worth reading.
pub fn has_scale_back_up(record: &Record, workloads: &[Workload]) -> bool {
    let running: std::collections::HashSet<_> =
        workloads.iter().filter(|it| !it.has_stopped()).map(|it| &it.id).collect();
    record.phase == State::Asleep
        && record.entries.iter().any(|entry| entry.stage == Stage::Off && running.contains(&entry.id))
}

/// The kinds of a record's entries, and of what they scale.
pub fn recorded_kinds(record: &Record) -> Vec<Arc<Kind>> {
    let is_used = |kind: &Kind| {
        record.entries.iter().flat_map(|entry| entry.target.iter().chain([&entry.id])).any(|id| id.kind == kind.name)
    };
    let built_in = Kind::built_in().iter().filter(|kind| is_used(kind)).cloned();
    built_in.chain(record.kinds.iter().filter(|kind| is_used(kind)).cloned().map(Arc::new)).collect()
}
