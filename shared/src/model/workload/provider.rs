//! What runs a workload, and so takes the writes to its switch.

use std::sync::Arc;

use crate::model::asset::Asset;

/// The system that a workload lives in. The planner asks these methods, and never which provider it is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Provider {
    Kubernetes,
    /// The workload is the one thing that an asset's record turns off.
    Aws(Arc<Asset>),
}

impl Provider {
    /// Whether its workloads come from manifests, which a deployer may apply at any time.
    pub(crate) fn has_manifests(&self) -> bool {
        matches!(self, Self::Kubernetes)
    }

    /// Whether a start that it has accepted can still fail, so that only a later look confirms the start.
    pub(crate) fn starts_slowly(&self) -> bool {
        matches!(self, Self::Aws(_))
    }

    /// Whether a stop that it has accepted is certain to happen, for every kind.
    pub(crate) fn always_stops(&self) -> bool {
        matches!(self, Self::Aws(_))
    }

    /// Whether its workloads are woken before the record is written. With no node up, a webhook may refuse that write.
    pub(crate) fn wakes_before_the_record(&self) -> bool {
        matches!(self, Self::Aws(_))
    }
}
