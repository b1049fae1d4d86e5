//! What was read of one namespace.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::gitops::GitOps;
use crate::model::observed::Observed;
use crate::model::workload::pod::LivePod;
use crate::model::{Resources, Workload};
use crate::record::{Backend, Entry};

/// The workloads of one namespace as they were read, with the reads that failed.
#[derive(Clone, Debug, Default)]
pub struct Workloads {
    pub workloads: Vec<Workload>,
    /// Kinds that could not be listed, and why. They are unknown, not empty.
    pub unreadable: BTreeMap<String, String>,
    /// The Services that the API server calls. They are read only before something is turned off.
    pub(crate) backends: Observed<Vec<Backend>>,
    /// Read only when there is a scale-back-up to explain, or a sync may overlap a wake.
    pub gitops: Option<Arc<GitOps>>,
    /// The ScheduledBackups have been given the Backups that they have under way.
    pub(crate) has_backups: bool,
    /// The workloads have been given what their pods really request, and the minimums of their HPAs.
    pub(crate) is_measured: bool,
    /// The pods could not be listed for that, so the workloads go by their templates.
    pub(crate) are_pods_unlisted: bool,
    /// The pods that belong to none of the workloads, each with its requests. They are known once it is measured.
    pub(crate) other_pods: Vec<(LivePod, Resources)>,
    /// The workloads have been told whether GitOps would undo their sleep.
    pub(crate) has_verdicts: bool,
    /// The workloads that are not ready have been told why.
    pub(crate) has_delays: bool,
}

impl Workloads {
    /// Whether the entry's workload, or the target that tells its state, could not be listed.
    pub(crate) fn lacks(&self, entry: &Entry) -> bool {
        entry.ids().any(|id| self.unreadable.contains_key(&id.kind))
    }
}

/// Which workloads a plan has to see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reading {
    #[default]
    Nothing,
    /// The kinds in the record.
    Recorded,
    Everything,
}
