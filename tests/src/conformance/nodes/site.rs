//! A cluster whose nodes Karpenter starts, and the product's command for it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use clusternap_core::model::Clock;
use clusternap_core::model::fields::Fields;
use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::kube::{Kube, path};
use crate::manifests::{annotated, namespace, with, workload};
use crate::process::{Scratch, built, isolated, patiently};

/// The only type of node. It has two cores, of which pods may request 1.9.
const INSTANCE_TYPE: &str = "c-2x-amd64-linux";
/// What such a node costs in an hour. That makes it 1 in a second, so an amount of money is a count of node-seconds.
pub(super) const NODE_PRICE: f64 = 3600.0;
const POOL_LABEL: &str = "karpenter.sh/nodepool";

pub struct Site<'a> {
    pub(super) kube: &'a Kube,
    pub(super) config: PathBuf,
    scratch: Scratch,
}

/// A NodePool that removes a node five seconds after it has become empty or underused.
pub(super) fn pool(name: &str) -> Value {
    let only = |key: &str, value: &str| json!({"key": key, "operator": "In", "values": [value]});
    let requirements = [
        only("node.kubernetes.io/instance-type", INSTANCE_TYPE),
        only("karpenter.sh/capacity-type", "on-demand"),
    ];
    let class = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
    let disruption = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "5s", "budgets": [{"nodes": "100%"}]});
    let spec =
        json!({"template": {"spec": {"nodeClassRef": class, "requirements": requirements}}, "disruption": disruption});
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec})
}

/// A workload whose pods request this much CPU, on the NodePool that has its namespace's name.
pub(super) fn pooled(kind: &str, namespace: &str, name: &str, replicas: i64, cpu: &str) -> Value {
    let container = json!({"name": "main", "image": "example.invalid/app:1", "resources": {"requests": {"cpu": cpu}}});
    let pod = json!({"containers": [container], "nodeSelector": {POOL_LABEL: namespace}});
    with(workload(kind, namespace, name, replicas), "/spec/template/spec", pod)
}

pub(super) fn excluded(workload: Value) -> Value {
    annotated(workload, "clusternap/exclude", "true")
}

impl<'a> Site<'a> {
    pub async fn new(plane: &'a ControlPlane) -> Result<Self> {
        let scratch = Scratch::new()?;
        let cluster = json!({"name": "dev", "kubeconfig": {"path": plane.kubeconfig("role")}});
        let config = json!({"clusters": [cluster], "prices": {"nodes": {INSTANCE_TYPE: NODE_PRICE}}});
        let config = scratch.write("clusternap.yaml", &config.to_string())?;
        let class = json!({"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}});
        plane.admin.apply(&class).await?;
        Ok(Self {
            kube: &plane.admin,
            config,
            scratch,
        })
    }

    /// Adds a namespace that is awake for the next hours, so that only a command puts it to sleep.
    pub(super) async fn add_namespace(&self, name: &str) -> Result<()> {
        let time = |hours: i64| (Clock::default().now() + TimeDelta::hours(hours)).format("%H:%M");
        let schedule = format!("{}-{} UTC", time(-1), time(5));
        self.kube.apply(&namespace(name, Some(&schedule))).await.map(drop)
    }

    /// The names of a NodePool's nodes.
    pub(super) async fn nodes_of(&self, pool: &str) -> Result<BTreeSet<String>> {
        let nodes = self
            .kube
            .items(&format!("{}?labelSelector={POOL_LABEL}={pool}", path("", "Node")))
            .await?;
        Ok(nodes.iter().map(|node| node.name().into()).collect())
    }

    /// Waits until a workload has a pod that runs, and returns that pod.
    pub(super) async fn running_pod(&self, namespace: &str, app: &str) -> Result<Value> {
        let pods = format!("{}?labelSelector=app={app}", path(namespace, "Pod"));
        let find = async || {
            self.kube
                .items(&pods)
                .await
                .ok()?
                .into_iter()
                .find(|pod| pod.text("/status/phase") == "Running")
        };
        patiently(&format!("a pod of {namespace}/{app}"), find).await
    }

    /// Runs the product's command, which must succeed, and returns its JSON.
    pub(super) async fn clusternap(&self, line: &str) -> Result<Value> {
        let mut command = isolated(built("clusternap")?, &self.scratch.path);
        let output = command
            .args(line.split_whitespace())
            .args(["-o", "json"])
            .output()
            .await?;
        let failure = || format!("clusternap {line}: {}", String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success(), failure());
        serde_json::from_slice(&output.stdout).with_context(failure)
    }
}
