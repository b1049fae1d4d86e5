//! Stand-ins for the kubelet, KEDA, CloudNativePG and Argo Rollouts.

mod keda;
mod rollouts;

use std::time::Duration;

use anyhow::Result;
use clusternap_core::model::fields::Fields;
use serde_json::{Value, json};

use crate::kube::{Kube, path, path_of};
use crate::manifests::merge;
use crate::process::Background;

/// An image with this tag cannot be pulled.
pub const BROKEN_TAG: &str = ":broken";
/// A container whose image has this tag keeps stopping.
pub const CRASHING_TAG: &str = ":crashing";
/// No node has room for a pod whose image has this tag.
pub const TOO_LARGE_TAG: &str = ":too-large";
const EVERY: Duration = Duration::from_millis(100);

pub fn kubelet(kube: &Kube) -> Background {
    let kube = kube.clone();
    Background::repeat(EVERY, move || start_pods(kube.clone()))
}

async fn start_pods(kube: Kube) -> Result<()> {
    for pod in kube.items("/api/v1/pods?fieldSelector=status.phase%3DPending").await? {
        let status = status_of(&pod["spec"]["containers"][0]);
        let has_its_status =
            !pod.list("/status/containerStatuses").is_empty() || !pod.condition("PodScheduled").is_null();
        if status["phase"] == "Running" || !has_its_status {
            let place = path(pod.namespace(), &format!("Pod/{}/status", pod.name()));
            kube.patch(&place, &json!({"status": status})).await.ok();
        }
    }
    Ok(())
}

/// What the kubelet or the scheduler says of a new pod whose first container this is.
fn status_of(container: &Value) -> Value {
    let image = container.text("/image");
    let waiting = |reason: &str, message: &str| {
        let state = json!({"waiting": {"reason": reason, "message": message}});
        json!({"name": container["name"], "image": image, "state": state})
    };
    if image.ends_with(BROKEN_TAG) {
        json!({"containerStatuses": [waiting("ImagePullBackOff", "Back-off pulling image")]})
    } else if image.ends_with(CRASHING_TAG) {
        let mut crashed = waiting("CrashLoopBackOff", "back-off 10s restarting failed container");
        crashed["restartCount"] = 1.into();
        crashed["lastState"] = json!({"terminated": {"exitCode": 1, "reason": "Error"}});
        json!({"phase": "Running", "conditions": [condition("Ready", false)], "containerStatuses": [crashed]})
    } else if image.ends_with(TOO_LARGE_TAG) {
        let message = "0/2 nodes are available: 2 Insufficient cpu.";
        json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]})
    } else {
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]})
    }
}

/// Runs the operators of every custom kind in one namespace.
pub fn operators(kube: &Kube, namespace: &str) -> Background {
    operators_of(
        &["ScaledObject", "ScaledJob", "Cluster", "Rollout", "Widget"],
        kube,
        namespace,
    )
}

/// An empty `namespace` is all of them, which takes longer, and so is done less often.
pub fn operators_of(kinds: &'static [&'static str], kube: &Kube, namespace: &str) -> Background {
    let every = if namespace.is_empty() { EVERY * 4 } else { EVERY };
    let kube = kube.clone();
    let namespace = namespace.to_string();
    Background::repeat(every, move || operate(kinds, kube.clone(), namespace.clone()))
}

async fn operate(kinds: &[&str], kube: Kube, namespace: String) -> Result<()> {
    for kind in kinds {
        for object in kube.items(&path(&namespace, kind)).await.unwrap_or_default() {
            // One object that cannot be reconciled yet holds up no other.
            reconcile(&kube, &object).await.ok();
        }
    }
    Ok(())
}

async fn reconcile(kube: &Kube, object: &Value) -> Result<()> {
    let changes = match object.text("/kind") {
        "ScaledObject" => keda::scaled_object(kube, object).await?,
        "ScaledJob" => keda::scaled_job(object),
        "Rollout" => rollouts::rollout(kube, object).await?,
        "Cluster" => postgres(object),
        _ => {
            let count = object.number("/spec/size").unwrap_or(1);
            json!({"replicas": count, "updatedReplicas": count, "readyReplicas": count})
        }
    };
    let mut status = object["status"].clone();
    merge(&mut status, &changes);
    if status != object["status"] {
        kube.patch(&format!("{}/status", path_of(object)), &json!({"status": changes}))
            .await?;
    }
    Ok(())
}

fn condition(kind: &str, holds: bool) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }})
}

/// A cluster with a broken image has lost an instance, and an unhealthy cluster does not hibernate.
fn postgres(object: &Value) -> Value {
    let is_healthy = !object.text("/spec/imageName").ends_with(BROKEN_TAG);
    let mut ready = object.number("/spec/instances").unwrap_or(1) - i64::from(!is_healthy);
    let mut conditions = vec![condition("Ready", is_healthy)];
    if object["metadata"]["annotations"]["cnpg.io/hibernation"] == "on" {
        let mut hibernation = condition("cnpg.io/hibernation", is_healthy);
        hibernation["reason"] = if is_healthy { "Hibernated" } else { "WaitingForHealthy" }.into();
        conditions.push(hibernation);
        if is_healthy {
            ready = 0;
        }
    }
    let phase = if is_healthy {
        "Cluster in healthy state"
    } else {
        "Waiting for the instances to become active"
    };
    json!({"phase": phase, "readyInstances": ready, "conditions": conditions})
}
