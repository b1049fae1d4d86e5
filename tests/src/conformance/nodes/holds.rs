//! Holds `clusternap nodes` to Karpenter, for each set-up of `tests/conformance-nodes.yaml`.
//!
//! Each set-up has a namespace and a NodePool of its own, and all go through the same steps side by side.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clusternap_core::manifest::documents;
use clusternap_core::model::fields::Fields;
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::site::{Site, excluded, pool, pooled};
use crate::kube::{path, path_of};
use crate::manifests::{merge, object, with};
use crate::process::patiently;

const TABLE: &str = include_str!("../../../conformance-nodes.yaml");
/// Karpenter looks every 10 seconds, and checks a decision for 15 more. This is twice that.
const LONG_ENOUGH: Duration = Duration::from_secs(50);

/// What stays on the node when `web` sleeps.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stays {
    #[default]
    Nothing,
    /// A pod for which another node has room.
    MovablePod,
    /// A pod that has no other node to go to.
    LonePod,
    DaemonSetPod,
}

/// One row of the table, which explains the fields.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct SetUp {
    name: String,
    stays: Stays,
    tolerations: Vec<Value>,
    pod_annotations: BTreeMap<String, String>,
    node_annotations: BTreeMap<String, String>,
    budgets: Vec<Value>,
    disruption: Option<Value>,
    replicas: Option<i64>,
    held_by: Option<Expected>,
}

#[derive(Deserialize)]
struct Expected {
    kind: String,
    says: String,
}

/// A NodePool with this fixed count of nodes, or with none.
fn pool_of(name: &str, replicas: Option<i64>) -> Value {
    let mut pool = pool(name);
    merge(&mut pool, &json!({"spec": {"replicas": replicas}}));
    pool
}

/// A set-up that is in place.
struct Scene<'a> {
    site: &'a Site<'a>,
    set_up: &'a SetUp,
    /// The node that is watched.
    node: String,
    /// The path of the pod that stays on it.
    pod: Option<String>,
}

impl<'a> Scene<'a> {
    async fn build(site: &'a Site<'a>, set_up: &'a SetUp) -> Result<Self> {
        let (kube, name) = (site.kube, &set_up.name);
        site.add_namespace(name).await?;
        kube.apply(&pool_of(name, set_up.replicas)).await?;
        kube.apply(&pooled("Deployment", name, "web", 1, "1500m")).await?;
        let mut pod = site.running_pod(name, "web").await?;
        if set_up.stays == Stays::MovablePod {
            // This keeps web's node up, and leaves no room there by day. So the pod that stays gets a second node.
            let anchor = excluded(pooled("Deployment", name, "anchor", 1, "200m"));
            let pin = json!({"karpenter.sh/do-not-disrupt": "true"});
            kube.apply(&with(anchor, "/spec/template/metadata/annotations", pin))
                .await?;
            site.running_pod(name, "anchor").await?;
        }
        let has_a_pod = set_up.stays != Stays::Nothing;
        if has_a_pod {
            let kind = if set_up.stays == Stays::DaemonSetPod {
                "DaemonSet"
            } else {
                "Deployment"
            };
            let mut stayer = excluded(pooled(kind, name, "stayer", 1, "300m"));
            stayer["spec"]["template"]["spec"]["tolerations"] = json!(set_up.tolerations);
            merge(&mut stayer, &json!({"spec": {"replicas": null}}));
            kube.apply(&stayer).await?;
            pod = site.running_pod(name, "stayer").await?;
        }
        Ok(Self {
            site,
            set_up,
            node: pod.text("/spec/nodeName").into(),
            pod: has_a_pod.then(|| path(name, &format!("Pod/{}", pod.name()))),
        })
    }

    fn budgets(&self) -> Vec<Value> {
        let budget = |(position, spec): (usize, &Value)| {
            let spec = with(spec.clone(), "/selector", json!({"matchLabels": {"app": "stayer"}}));
            let budget = object(
                "PodDisruptionBudget",
                &self.set_up.name,
                &format!("budget-{position}"),
                spec,
            );
            with(budget, "/apiVersion", json!("policy/v1"))
        };
        self.set_up.budgets.iter().enumerate().map(budget).collect()
    }

    /// Sets the annotations of the pod and of the node, or takes them off.
    async fn annotate(&self, is_set: bool) -> Result<()> {
        let node = Some(path("", &format!("Node/{}", self.node)));
        for (place, annotations) in [
            (&self.pod, &self.set_up.pod_annotations),
            (&node, &self.set_up.node_annotations),
        ] {
            for (key, value) in annotations {
                let place = place.as_ref().context("no pod stays")?;
                self.site.kube.annotate(place, key, is_set.then_some(value)).await?;
            }
        }
        Ok(())
    }

    async fn add_cause(&self) -> Result<()> {
        let kube = self.site.kube;
        self.annotate(true).await?;
        for budget in self.budgets() {
            kube.apply(&budget).await?;
        }
        if let Some(disruption) = &self.set_up.disruption {
            let place = path_of(&pool(&self.set_up.name));
            kube.patch(&place, &json!({"spec": {"disruption": disruption}})).await?;
        }
        Ok(())
    }

    async fn remove_cause(&self) -> Result<()> {
        let (kube, name) = (self.site.kube, &self.set_up.name);
        self.annotate(false).await?;
        for budget in self.budgets() {
            kube.delete(&path_of(&budget)).await?;
        }
        if self.set_up.stays == Stays::LonePod {
            kube.delete(&path(name, "Deployment/stayer")).await?;
        }
        let replicas = self.set_up.replicas.map(|_| 0);
        kube.apply(&pool_of(name, replicas)).await.map(drop)
    }

    async fn wait_until_gone(&self) -> Result<()> {
        let name = &self.set_up.name;
        let is_gone = async || (!self.site.nodes_of(name).await.ok()?.contains(&self.node)).then_some(());
        patiently(&format!("Karpenter to remove the node of {name}"), is_gone).await
    }

    /// `listed` is what `clusternap nodes` printed.
    fn check(&self, listed: &Value) -> Result<()> {
        let name = &self.set_up.name;
        let nodes = listed["clusters"][0].list("/nodes");
        let node = nodes.iter().find(|node| node["name"] == self.node);
        let holds = node
            .with_context(|| format!("{name}: Karpenter has removed the node"))?
            .list("/holds");
        // Karpenter moves an ordinary pod if it can, so such a pod is listed without being an obstacle.
        let mut obstacles: Vec<&Value> = holds.iter().filter(|hold| hold["kind"] != "unknown").collect();
        if self.set_up.stays != Stays::LonePod {
            obstacles.retain(|hold| hold["kind"] != "pod");
        }
        let is_right = match (&self.set_up.held_by, obstacles.as_slice()) {
            (Some(expected), [only]) => only["kind"] == expected.kind && only.text("/message").contains(&expected.says),
            (None, []) => true,
            _ => false,
        };
        ensure!(is_right, "{name}: `clusternap nodes` says {}", json!(holds));
        Ok(())
    }
}

fn check_all(scenes: &[&Scene<'_>], listed: &Value) -> Result<()> {
    let failures = scenes.iter().filter_map(|scene| scene.check(listed).err());
    let messages: Vec<String> = failures.map(|error| error.to_string()).collect();
    ensure!(messages.is_empty(), messages.join("\n"));
    Ok(())
}

/// Returns how many set-ups there are.
pub async fn run_table(site: &Site<'_>) -> Result<usize> {
    let table: Vec<SetUp> = serde_json::from_value(documents("the table", TABLE)?.remove(0))?;
    let scenes = try_join_all(table.iter().map(|set_up| Scene::build(site, set_up))).await?;
    try_join_all(scenes.iter().map(Scene::add_cause)).await?;
    let (held, free): (Vec<&Scene<'_>>, Vec<&Scene<'_>>) = scenes.iter().partition(|it| it.set_up.held_by.is_some());
    // The budgets need a moment to get their status.
    sleep(Duration::from_secs(3)).await;
    let names: Vec<&str> = table.iter().map(|set_up| set_up.name.as_str()).collect();
    site.clusternap(&format!("sleep {}", names.join(" "))).await?;
    // The pods have gone by now, and Karpenter is still checking its decisions.
    sleep(Duration::from_secs(2)).await;
    let listed = site.clusternap("nodes").await?;
    check_all(&free, &listed)?;
    try_join_all(free.iter().map(|scene| scene.wait_until_gone())).await?;
    sleep(LONG_ENOUGH).await;
    let listed = site.clusternap("nodes").await?;
    check_all(&held, &listed)?;

    try_join_all(held.iter().map(|scene| scene.remove_cause())).await?;
    try_join_all(held.iter().map(|scene| scene.wait_until_gone())).await?;
    Ok(table.len())
}
