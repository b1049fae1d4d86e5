//! What has been read of one namespace, and the reads that a plan can ask for.

use super::workloads::{Reading, Workloads};
use crate::model::observed::Observed;
use crate::model::workload::pod::LivePod;
use crate::model::{Ref, Time};

/// A read that a plan needs before it can be made. Each is costly, so none is made unless a plan asks for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Read {
    Workloads(Reading),
    /// The objects of Argo CD and Flux.
    Deployers,
    /// The deployers, and then the workloads again. What a sync wrote is seen only once that sync is known to have ended.
    WorkloadsAfterDeployers,
    /// The CloudNativePG backups that are under way.
    Backups,
    /// When the namespace last had a request.
    LastRequest,
    /// The Jobs, Workflows, Tekton runs and backups that are under way.
    Runs,
    /// The pods that the next tier of a sleep may have to wait for.
    Pods,
    /// The Services that the API server calls, whose workloads must not sleep.
    Backends,
    /// What the pods really request, and the minimums of the HPAs. They decide what a sleep is credited with.
    Usage,
    /// Whether GitOps would undo each workload's sleep. A dry run needs that, because it cannot wait and see.
    Verdicts,
    /// Why the workloads that a wake has restored are not ready.
    Delays,
}

/// What has been read of one namespace so far.
#[derive(Default)]
pub(crate) struct Reads {
    pub listing: Workloads,
    /// Which workloads `listing` has.
    pub reading: Reading,
    pub last_request: Observed<Option<Time>>,
    pub runs: Observed<Vec<Ref>>,
    pub pods: Observed<PodsLeft>,
}

/// The pods that a sleep's next tier may have to wait for. Those that are still stopping count too.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodsLeft {
    pub own: Vec<LivePod>,
    /// A namespace that depends on this one has pods.
    pub in_dependents: bool,
}

impl Reads {
    /// Reads that consist of these workloads.
    pub(crate) fn of(listing: Workloads, reading: Reading) -> Self {
        Self {
            listing,
            reading,
            ..Self::default()
        }
    }
}

impl Read {
    /// Asks for this read if `is_missing`.
    pub(crate) fn ask_if(self, is_missing: bool) -> Result<(), Self> {
        if is_missing { Err(self) } else { Ok(()) }
    }
}
