//! A stand-in for the scheduler and for Karpenter. It starts a node for a pod that fits on none, and removes a node that
//! is empty, as a NodePool with `WhenEmpty` does.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use clusternap_core::model::Resources;
use clusternap_core::model::fields::Fields;
use clusternap_tests::kube::{Kube, path};
use clusternap_tests::manifests::{node, node_pool_crd, with};
use clusternap_tests::process::{Background, eventually};
use serde_json::json;

const CORES: f64 = 16.0;

pub async fn install(kube: &Kube) -> Result<()> {
    kube.apply(&node_pool_crd()).await?;
    let spec = json!({"disruption": {"consolidationPolicy": "WhenEmpty"}});
    let pool =
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"}, "spec": spec});
    eventually("the NodePool CRD", async || kube.apply(&pool).await.ok())
        .await
        .map(drop)
}

/// A pod that has a node is deleted only once its kubelet says that it has stopped.
pub fn keep_stopping_pods(kube: &Kube) -> Background {
    let kube = kube.clone();
    Background::repeat(Duration::from_millis(200), move || {
        let kube = kube.clone();
        async move {
            let pods = kube.items(&path("", "Pod")).await?;
            for pod in pods
                .iter()
                .filter(|pod| !pod.field("/metadata/deletionTimestamp").is_null())
            {
                kube.delete(&path(
                    pod.namespace(),
                    &format!("Pod/{}?gracePeriodSeconds=0", pod.name()),
                ))
                .await?;
            }
            Ok(())
        }
    })
}

/// Gives every pod a node, and removes the nodes that have no pod.
pub async fn fit(kube: &Kube) -> Result<()> {
    let nodes = kube.items(&path("", "Node")).await?;
    let mut cores_used: BTreeMap<String, Option<f64>> = nodes.iter().map(|node| (node.name().into(), None)).collect();
    let mut pods = kube.items(&path("", "Pod")).await?;
    pods.retain(|pod| pod.field("/metadata/deletionTimestamp").is_null());
    pods.sort_by_key(|pod| pod.text("/spec/nodeName").is_empty());
    for pod in &pods {
        let requests = Resources::of_pod(&pod["spec"]);
        let name = match pod.optional("/spec/nodeName") {
            Some(name) => name,
            None => {
                let name = node_for(kube, &cores_used, requests).await?;
                let binding = json!({"metadata": {"name": pod.name()}, "target": {"name": name}});
                // The pod may have gone since it was listed.
                kube.create(&path(pod.namespace(), &format!("Pod/{}/binding", pod.name())), &binding)
                    .await
                    .ok();
                name
            }
        };
        *cores_used.entry(name).or_default().get_or_insert_default() += requests.cpu;
    }
    for (name, _) in cores_used.iter().filter(|(_, used)| used.is_none()) {
        kube.delete(&path("", &format!("Node/{name}"))).await?;
    }
    Ok(())
}

/// The first node that has room, or else a new node. A pod that needs a GPU gets a node of its own.
async fn node_for(kube: &Kube, cores_used: &BTreeMap<String, Option<f64>>, requests: Resources) -> Result<String> {
    let has_room =
        |name: &str, used: &Option<f64>| name.starts_with("standard") && used.unwrap_or(0.0) + requests.cpu <= CORES;
    if let Some((name, _)) = cores_used
        .iter()
        .find(|(name, used)| requests.gpu == 0.0 && has_room(name, used))
    {
        return Ok(name.clone());
    }
    let family = if requests.gpu > 0.0 { "gpu" } else { "standard" };
    let mut names = (1..).map(|number| format!("{family}-{number}"));
    let name = names.find(|name| !cores_used.contains_key(name)).unwrap_or_default();
    let node = node(
        &name,
        &format!("{family}.4xlarge"),
        json!({"karpenter.sh/nodepool": "default"}),
    );
    let capacity = json!({"cpu": CORES.to_string(), "memory": "64Gi", "nvidia.com/gpu": requests.gpu.to_string()});
    kube.create(&path("", "Node"), &with(node, "/status/capacity", capacity))
        .await?;
    Ok(name)
}
