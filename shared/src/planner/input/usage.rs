//! Measures what a namespace's pods really request, and how many of them have a node.
//!
//! A template does not show what admission adds to a pod, such as a mesh's sidecar or a LimitRange's defaults. And a
//! count does not show the replicas that a quota refuses, or that no node has room for.

use std::collections::HashMap;

use super::workloads::Workloads;
use crate::model::node::Node;
use crate::model::workload::pod::{Owners, Placement, Pod};
use crate::model::workload::share_pods;
use crate::model::{Ref, Resources};

/// What part of a device a requested GPU is, on each node that has GPUs.
#[derive(Default)]
pub(crate) struct GpuShares {
    by_node: HashMap<String, f64>,
    /// The average over the cluster, for a pod whose node is not known. `None` if no node has a GPU.
    average: Option<f64>,
}

impl GpuShares {
    pub(crate) fn of(nodes: &[Node]) -> Self {
        let with_gpus = || nodes.iter().filter(|node| node.capacity.gpu > 0.0);
        let devices: f64 = with_gpus().map(|node| node.capacity.gpu).sum();
        let advertised: f64 = with_gpus().map(|node| node.capacity.gpu / node.gpu_share).sum();
        Self {
            by_node: with_gpus().map(|node| (node.name.clone(), node.gpu_share)).collect(),
            average: (advertised > 0.0).then(|| devices / advertised),
        }
    }

    /// The same requests, with the GPUs counted as whole devices.
    fn in_devices(&self, requests: Resources, node: Option<&String>) -> Resources {
        let own = node.and_then(|name| self.by_node.get(name)).copied();
        Resources {
            gpu: requests.gpu * own.or(self.average).unwrap_or(1.0),
            ..requests
        }
    }
}

/// Whether measuring needs the `GpuShares`.
pub(crate) fn needs_gpu_shares(listing: &Workloads, pods: &[Pod]) -> bool {
    listing.workloads.iter().any(|it| it.requests.gpu > 0.0) || pods.iter().any(|pod| pod.requests.gpu > 0.0)
}

/// Whether measuring needs the overheads of the RuntimeClasses. A pod has its own overhead in its spec.
pub(crate) fn needs_overheads(listing: &Workloads, pods: &[Pod]) -> bool {
    let by_workload = PodsByWorkload::of(listing, pods);
    let mut with_a_class = listing.workloads.iter().filter(|it| it.runtime_class.is_some());
    with_a_class.any(|it| it.replicas_on_nodes() > 0 && !by_workload.owned.contains_key(&it.id))
}

/// The pods of a namespace that are not being deleted.
pub(super) struct PodsByWorkload<'a> {
    pub owned: HashMap<Ref, Vec<&'a Pod>>,
    /// Those that belong to no listed workload.
    pub unowned: Vec<&'a Pod>,
}

impl<'a> PodsByWorkload<'a> {
    pub(super) fn of(listing: &Workloads, pods: &'a [Pod]) -> Self {
        let owners = Owners::new(listing.workloads.iter().map(|workload| &workload.id));
        let mut owned: HashMap<Ref, Vec<&Pod>> = HashMap::new();
        let mut unowned = Vec::new();
        for pod in pods.iter().filter(|pod| !pod.live.is_stopping) {
            match owners.of(&pod.live) {
                Some(id) => owned.entry(id.clone()).or_default().push(pod),
                None => unowned.push(pod),
            }
        }
        Self { owned, unowned }
    }
}

/// Gives each workload the requests of its pods, and the number of those that have a node. `overheads` are by
/// RuntimeClass. A workload with none among `pods` keeps its template's requests and its status's count.
pub(crate) fn measure(listing: &mut Workloads, pods: &[Pod], gpus: &GpuShares, overheads: &HashMap<String, Resources>) {
    let PodsByWorkload { owned, unowned } = PodsByWorkload::of(listing, pods);
    let requests_of = |pod: &Pod| gpus.in_devices(pod.requests, pod.node.as_ref());
    for workload in &mut listing.workloads {
        let Some(own) = owned.get(&workload.id) else {
            let overhead = workload.runtime_class.as_ref().and_then(|name| overheads.get(name));
            workload.requests = gpus.in_devices(workload.requests + overhead.copied().unwrap_or_default(), None);
            continue;
        };
        let on_nodes: Vec<&Pod> = own
            .iter()
            .copied()
            .filter(|pod| pod.placement == Placement::OnANode)
            .collect();
        workload.placed = workload.placed.map(|ready| ready.max(on_nodes.len() as i64));
        // The pods can differ, for example during a rollout or under a vertical autoscaler.
        let sample = if on_nodes.is_empty() { own } else { &on_nodes };
        let together: Resources = sample.iter().map(|pod| requests_of(pod)).sum();
        workload.requests = together * (1.0 / sample.len() as f64);
    }
    share_pods(&mut listing.workloads);
    let counted = unowned.into_iter().filter(|pod| pod.placement != Placement::Waiting);
    listing.other_pods = counted.map(|pod| (pod.live.clone(), requests_of(pod))).collect();
    listing.is_measured = true;
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::{Kind, Workload};

    fn listing(kind: &str, status: Value) -> Workloads {
        let requests = json!({"requests": {"cpu": "1"}, "limits": {"nvidia.com/gpu": 1}});
        let template = json!({"spec": {"runtimeClassName": "kata", "containers": [{"resources": requests}]}});
        let object =
            json!({"metadata": {"name": "web"}, "spec": {"replicas": 3, "template": template}, "status": status});
        Workloads {
            workloads: vec![Workload::parse(&Kind::named(kind).unwrap(), &object)],
            ..Workloads::default()
        }
    }

    fn pod(cpu: &str, node: &str) -> Pod {
        let owner = json!({"controller": true, "kind": "ReplicaSet", "name": "web-1"});
        let spec = json!({"nodeName": node, "containers": [{"resources": {"requests": {"cpu": cpu}}}]});
        Pod::parse(&json!({"metadata": {"ownerReferences": [owner]}, "spec": spec}))
    }

    #[test]
    fn only_replicas_with_a_pod_on_a_node_count_and_at_what_their_pods_request() {
        let seen = |ready: i64| json!({"observedGeneration": 1, "replicas": 3, "readyReplicas": ready});
        for (story, kind, status, pods, cores) in [
            ("no controller yet", "Deployment", json!({}), vec![], 3.75),
            (
                "a default status",
                "StatefulSet",
                json!({"replicas": 0, "availableReplicas": 0}),
                vec![],
                3.75,
            ),
            (
                "refused by a quota",
                "Deployment",
                json!({"observedGeneration": 1}),
                vec![],
                0.0,
            ),
            ("no room on any node", "Deployment", seen(0), vec![pod("1", ""); 3], 0.0),
            (
                "crashing on their nodes",
                "Deployment",
                seen(0),
                vec![pod("1", "a"); 3],
                3.0,
            ),
            (
                "one has no node",
                "Deployment",
                seen(2),
                vec![pod("1", "a"), pod("2", "a"), pod("9", "")],
                3.0,
            ),
            ("a sidecar", "Deployment", seen(3), vec![pod("1.5", "a"); 3], 4.5),
            ("a surge", "Deployment", seen(3), vec![pod("1", "a"); 4], 3.0),
            ("the pods cannot be listed", "Deployment", seen(2), vec![], 2.5),
        ] {
            let mut listing = listing(kind, status);
            let overhead = Resources {
                cpu: 0.25,
                ..Resources::default()
            };
            measure(
                &mut listing,
                &pods,
                &GpuShares::default(),
                &HashMap::from([("kata".into(), overhead)]),
            );
            assert_eq!(listing.workloads[0].saving().cpu, cores, "{story}");
        }
    }

    #[test]
    fn a_slice_of_a_gpu_counts_as_that_part_of_it() {
        for (labels, advertised, devices, saved) in [
            (json!({}), 4, 4.0, 3.0),
            (json!({"nvidia.com/gpu.replicas": "4"}), 4, 1.0, 0.75),
            (
                json!({"nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb"}),
                7,
                1.0,
                3.0 / 7.0,
            ),
        ] {
            let status = json!({"capacity": {"nvidia.com/gpu": advertised}});
            let nodes = [Node::parse(&json!({"metadata": {"labels": labels}, "status": status}))];
            let mut listing = listing("Deployment", json!({}));
            measure(&mut listing, &[], &GpuShares::of(&nodes), &HashMap::new());
            assert!((nodes[0].capacity.gpu - devices).abs() < 1e-9, "{labels}");
            assert!((listing.workloads[0].saving().gpu - saved).abs() < 1e-9, "{labels}");
        }
    }
}
