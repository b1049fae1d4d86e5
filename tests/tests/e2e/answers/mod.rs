//! Every figure and every status is true, and is the same wherever it is shown.

mod failed_wakes;
mod forecasts;
mod readiness;
mod reports;
mod states;

use clusternap_tests::kube::path_of;

use crate::lab::*;

/// With these prices, a replica of `deployment` costs 1.00 an hour.
pub const PRICES: &str = "prices: {cpuHour: 2, gibHour: 0}\n";

/// Adds a quota that refuses every new pod of the namespace, since none of them has a memory limit.
async fn refuse_pods(lab: &Lab) -> Result<Value> {
    let quota = core_object(
        "ResourceQuota",
        &lab.ns,
        "cap",
        json!({"hard": {"limits.memory": "8Gi"}}),
    );
    lab.kube.apply(&quota).await?;
    let is_in_force = async || {
        lab.kube
            .get(&path_of(&quota))
            .await
            .ok()?
            .pointer("/status/used")
            .cloned()
    };
    eventually("the quota", is_in_force).await?;
    Ok(quota)
}

/// Adds a running pod of two cores, whose controller is of a kind that ClusterNap cannot turn off.
async fn add_foreign_pod(lab: &Lab, owner: &Value, labels: Value) -> Result<()> {
    let owner = lab.kube.apply(owner).await?;
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner["metadata"]["uid"], "controller": true});
    let mut pod = pod(&lab.ns, "foreign", "a");
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2".into();
    merge(
        &mut pod,
        &json!({"metadata": {"ownerReferences": [reference], "labels": labels}}),
    );
    eventually("the ServiceAccount", async || lab.kube.apply(&pod).await.ok()).await?;
    let is_running = async || (lab.get("Pod/foreign").await["status"]["phase"] == "Running").then_some(());
    eventually("the pod", is_running).await
}
