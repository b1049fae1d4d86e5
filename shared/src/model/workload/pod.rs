//! Pods, and the workloads that they belong to.

use std::collections::HashSet;

use serde_json::Value;

use super::delay::Delay;
use crate::model::fields::{Fields, split_api_version};
use crate::model::kind::{DEPLOYMENT, ROLLOUT};
use crate::model::{Ref, Resources, Time};

pub(crate) const REPLICA_SET: &str = "ReplicaSet";
const TEKTON_PIPELINE_RUN: &str = "tekton.dev/pipelineRun";
const ROLLOUT_HASH: &str = "rollouts-pod-template-hash";
const VCLUSTER: &str = "vcluster.loft.sh/managed-by";

/// The name of the workload behind a pod's controller. A ReplicaSet has its parent's name and a hash.
pub(crate) fn workload_name(owner: &Ref) -> &str {
    match owner.name.rsplit_once('-') {
        Some((parent, _)) if owner.kind == REPLICA_SET => parent,
        _ => &owner.name,
    }
}

/// The program that made a pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Maker {
    /// One of Kubernetes' own controllers, or a person.
    #[default]
    Kubernetes,
    ArgoRollouts,
    /// The operator of a custom resource.
    Operator,
    /// The vCluster of this name, which copies its pods to the cluster that it runs in.
    VCluster(String),
}

/// The metadata of a pod that has not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct LivePod {
    /// Its name.
    pub name: String,
    /// Its controller. For a step of a Tekton pipeline, that is the whole PipelineRun.
    pub owner: Option<Ref>,
    pub(crate) maker: Maker,
    /// It has been deleted, and its containers may still be working.
    pub(crate) is_stopping: bool,
}

impl LivePod {
    /// Reads a pod's metadata.
    pub(crate) fn parse(pod: &Value) -> Self {
        let label = |key: &str| pod["metadata"]["labels"][key].as_str();
        let controller = pod.controller();
        let group = controller.map_or("", |owner| split_api_version(owner.text("/apiVersion")).0);
        let maker = match label(VCLUSTER) {
            Some(name) => Maker::VCluster(name.into()),
            None if label(ROLLOUT_HASH).is_some() => Maker::ArgoRollouts,
            None if group.contains('.') => Maker::Operator,
            None => Maker::Kubernetes,
        };
        let pipeline_run = label(TEKTON_PIPELINE_RUN).map(|name| Ref::new("PipelineRun", name));
        Self {
            name: pod.name().into(),
            owner: pipeline_run.or(controller.and_then(Ref::parse)),
            maker,
            is_stopping: !pod.field("/metadata/deletionTimestamp").is_null(),
        }
    }

    /// Whether it goes away without a sleep: a run's pod ends, and a DaemonSet's or a static pod goes with its node.
    pub(crate) fn goes_by_itself(&self) -> bool {
        let kinds = ["Job", "Workflow", "PipelineRun", "TaskRun", "DaemonSet", "Node"];
        self.owner
            .as_ref()
            .is_some_and(|owner| kinds.contains(&owner.kind.as_str()))
    }
}

/// A pod that has not ended, with what its spec and its status say.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pod {
    pub live: LivePod,
    pub created: Option<Time>,
    /// The name of its node.
    pub node: Option<String>,
    pub placement: Placement,
    /// What it requests, with its overhead and all that admission has added to it.
    pub requests: Resources,
    /// Why it is not ready.
    pub delay: Option<Delay>,
}

/// Whether a pod has a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Placement {
    OnANode,
    /// The scheduler has found no node for it.
    Waiting,
    /// Nothing has written its status yet.
    Unreported,
}

impl Pod {
    pub(crate) fn parse(pod: &Value) -> Self {
        let node = pod.optional("/spec/nodeName");
        let placement = if node.is_some() || pod.text("/status/phase") == "Running" {
            Placement::OnANode
        } else if pod.list("/status/conditions").is_empty() {
            Placement::Unreported
        } else {
            Placement::Waiting
        };
        Self {
            live: LivePod::parse(pod),
            created: pod.text("/metadata/creationTimestamp").parse().ok(),
            node,
            placement,
            requests: Resources::of_pod(&pod["spec"]),
            delay: Delay::of_pod(pod),
        }
    }
}

/// The workloads of one namespace, for finding the workload that a pod belongs to.
pub(crate) struct Owners<'a>(HashSet<&'a Ref>);

impl<'a> Owners<'a> {
    pub(crate) fn new(workloads: impl Iterator<Item = &'a Ref>) -> Self {
        Self(workloads.collect())
    }

    /// Returns `None` for a pod that belongs to none of the workloads.
    pub(crate) fn of(&self, pod: &LivePod) -> Option<&'a Ref> {
        let owner = pod.owner.as_ref()?;
        if owner.kind != REPLICA_SET {
            return self.0.get(owner).copied();
        }
        // A Rollout often has the name of the Deployment whose template it borrows.
        let kinds = match pod.maker {
            Maker::ArgoRollouts => [ROLLOUT, DEPLOYMENT],
            _ => [DEPLOYMENT, ROLLOUT],
        };
        kinds
            .iter()
            .find_map(|kind| self.0.get(&Ref::new(kind, workload_name(owner))))
            .copied()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_belongs_to_the_workload_behind_its_controller() {
        let listed = [("Deployment", "web"), ("Rollout", "web"), ("StatefulSet", "db")];
        let listed = listed.map(|(kind, name)| Ref::new(kind, name));
        let owners = Owners::new(listed.iter());
        for (api_version, kind, name, label, expected) in [
            ("apps/v1", "ReplicaSet", "web-5d4f", "app", Some("Deployment/web")),
            ("apps/v1", "ReplicaSet", "web-5d4f", ROLLOUT_HASH, Some("Rollout/web")),
            ("apps/v1", "ReplicaSet", "web-admin-5d4f", "app", None),
            ("apps/v1", "StatefulSet", "db", "app", Some("StatefulSet/db")),
            ("apps.kruise.io/v1beta1", "StatefulSet", "db", "app", None),
        ] {
            let owner = json!({"controller": true, "apiVersion": api_version, "kind": kind, "name": name});
            let pod = LivePod::parse(&json!({"metadata": {"ownerReferences": [owner], "labels": {label: "x"}}}));
            assert_eq!(owners.of(&pod).map(Ref::to_string).as_deref(), expected, "{owner}");
        }
    }
}
