//! Pods that a sleep leaves running because nothing that ClusterNap can turn off owns them.

use std::collections::BTreeMap;

use crate::model::Ref;
use crate::model::status::Leftover;
use crate::model::workload::pod::{LivePod, Maker, Owners};
use crate::planner::input::workloads::Workloads;

const MOST_LISTED: usize = 200;

/// The pods that no listed workload accounts for, by what runs them.
pub(crate) fn leftovers(pods: &[LivePod], listing: &Workloads) -> Vec<Leftover> {
    let owners = Owners::new(listing.workloads.iter().map(|workload| &workload.id));
    let mut groups: BTreeMap<Ref, Leftover> = BTreeMap::new();
    for pod in pods.iter().filter(|pod| !pod.is_stopping && owners.of(pod).is_none()) {
        let leftover = leftover(pod);
        groups
            .entry(leftover.id.clone())
            .and_modify(|known| known.pods += 1)
            .or_insert(leftover);
    }
    let mut all: Vec<Leftover> = groups.into_values().collect();
    all.sort_by_key(|leftover| !leftover.stays);
    all.truncate(MOST_LISTED);
    all
}

/// Names what runs a pod that belongs to no workload, and says why a sleep leaves the pod running.
pub(crate) fn leftover(pod: &LivePod) -> Leftover {
    let id = match (&pod.maker, &pod.owner) {
        (Maker::VCluster(name), _) => Ref::new("vCluster", name),
        (_, Some(owner)) => owner.clone(),
        (_, None) => Ref::new("Pod", &pod.name),
    };
    let reason = match (&pod.maker, id.kind.as_str()) {
        (Maker::VCluster(_), _) => {
            "a vCluster's pods run on without its control plane; exclude the control plane from the sleep, and list the \
             vCluster under `clusters`, so that the workloads inside it sleep"
        }
        (_, "Pod") => "a bare pod would not come back if it were deleted",
        (_, "DaemonSet") => {
            "a DaemonSet has no replica count; its pods go with their nodes, or with the preset `daemonsets`"
        }
        (_, "Job") => "a Job runs until it finishes",
        (_, "Workflow" | "PipelineRun" | "TaskRun") => "it runs until it finishes",
        (_, "ReplicaSet" | "ReplicationController") => "it belongs to no Deployment",
        (Maker::Operator, _) => "its operator runs it; list its kind under `kinds`",
        _ => "what owns it cannot be turned off",
    };
    Leftover {
        id,
        pods: 1,
        reason: reason.into(),
        stays: !pod.goes_by_itself(),
    }
}

pub(crate) fn load_balancer(name: &str) -> Leftover {
    Leftover {
        id: Ref::new("Service", name),
        pods: 0,
        reason: "its load balancer is kept, so that its address stays the same".into(),
        stays: false,
    }
}
