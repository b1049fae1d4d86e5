//! The things that keep a node up.

use serde::{Deserialize, Serialize};

use crate::model::node::PlacedPod;

/// The kinds of thing that keep a node up. The hardest to get past comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HoldKind {
    Leaving,
    NoAutoscaler,
    GroupMinimum,
    DoNotDisrupt,
    DisruptionBudget,
    NodePool,
    Pod,
    Unknown,
}

/// One thing that keeps a node up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// What kind of thing it is.
    pub kind: HoldKind,
    /// What it is, in words.
    pub message: String,
}

impl Hold {
    pub(super) fn new(kind: HoldKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// A hold by a pod. `more` follows the pod's name.
    pub(super) fn by_pod(kind: HoldKind, pod: &PlacedPod, more: &str) -> Self {
        Self::new(kind, format!("the pod {}/{}{more}", pod.namespace, pod.name))
    }
}
