//! A plan, its writes, and what can come of a write.

use serde_json::Value;

use crate::model::{Sentence, Workload};
use crate::record::Record;

/// What the planner has decided for one namespace: the next record, and the writes to send.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    /// The record to store before any write is sent.
    pub record: Record,
    pub(crate) actions: Vec<Action>,
    /// Why a sleep that is due cannot begin, or is not whole.
    pub(crate) blocked: Option<String>,
    /// The wake waits for a tier, for its turn or for a sync: look again in seconds.
    pub waiting: bool,
    /// For each command that the plan was given, why it was refused, if it was.
    pub(crate) refusals: Vec<Option<Sentence>>,
}

impl Plan {
    /// The plan that keeps this record and writes nothing.
    pub(crate) fn unchanged(record: Record) -> Self {
        Self {
            record,
            actions: vec![],
            blocked: None,
            waiting: false,
            refusals: vec![],
        }
    }

    pub(crate) fn turns_something_off(&self) -> bool {
        self.actions
            .iter()
            .any(|action| matches!(action.verb, Verb::TurnOff { .. }))
    }
}

/// One write to one workload.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Action {
    pub workload: Workload,
    pub verb: Verb,
}

impl Action {
    /// Whether the write is sent before the record is stored. A wake loses nothing by going first.
    pub(crate) fn goes_before_the_record(&self) -> bool {
        matches!(self.verb, Verb::Restore(_)) && self.workload.provider.wakes_before_the_record()
    }
}

/// What a write does to a workload's switch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verb {
    /// `retry` is true when an earlier write is still unconfirmed.
    TurnOff {
        retry: bool,
    },
    Restore(Value),
    /// Give up ownership of the switch.
    Disown,
}

/// What came of one write.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It landed.
    Done,
    /// It was not sent, or the workload had changed. Look again.
    Stale,
    /// It did not land. `lasting` when asking again will not help.
    Failed {
        /// Why it did not land.
        cause: String,
        /// Asking again will not help.
        lasting: bool,
    },
    /// It did not land, because the role lacks the optional right to patch its kind.
    Unpermitted(String),
    /// It may have landed, or may yet.
    Unknown(String),
    /// Like `Unknown`, and it took the whole deadline of a request.
    Unanswered(String),
}

impl Outcome {
    /// Why the write failed or is in doubt.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Failed { cause, .. } | Self::Unpermitted(cause) | Self::Unknown(cause) | Self::Unanswered(cause) => {
                Some(cause)
            }
            Self::Done | Self::Stale => None,
        }
    }

    /// Whether asking again will not help.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Failed { lasting: true, .. } | Self::Unpermitted(_))
    }

    /// Whether the write was sent, and certainly did not land.
    pub(crate) fn is_failure(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Unpermitted(_))
    }
}
