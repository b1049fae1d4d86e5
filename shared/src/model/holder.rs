//! What keeps a namespace awake with no command from anyone.

use serde::{Deserialize, Serialize};

use super::workload::Ref;

/// The holder of a wake that the wake page began for someone who has not signed in.
pub const VISITOR: &str = "a visitor";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    #[error("its creation")]
    Creation,
    #[error("its last wake")]
    Wake,
    #[error("a deploy of {0}")]
    Deploy(Ref),
    #[error("requests")]
    Requests,
    #[error("a run of {0}")]
    Run(Ref),
    /// A namespace that depends on this one.
    #[error("the namespace {0}")]
    Dependent(String),
}

impl Holder {
    /// Whether its hold lasts for the namespace's `idleAfter`.
    pub fn is_activity(&self) -> bool {
        matches!(self, Self::Creation | Self::Wake | Self::Deploy(_) | Self::Requests)
    }

    pub fn is_run(&self) -> bool {
        matches!(self, Self::Run(_))
    }

    pub fn is_dependent(&self) -> bool {
        matches!(self, Self::Dependent(_))
    }
}
