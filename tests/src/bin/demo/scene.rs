//! The sample namespaces, and the stand-ins that act on them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use chrono::Timelike;
use clusternap_core::model::Clock;
use clusternap_core::schedule::Zone;
use clusternap_tests::control_plane::ControlPlane;
use clusternap_tests::kube::Kube;
use clusternap_tests::manifests::{annotated, crd, deployment, flux_deployment, namespace, object, with, workload};
use clusternap_tests::process::{Background, eventually};
use serde_json::{Value, json};

use crate::nodes;
use crate::preview::IDLE_AFTER;

/// The namespace in which Flux keeps reverting a workload.
pub const REVERTED: &str = "checkout-dev";
pub const NAMESPACES: [(&str, &str); 5] = [
    ("shop-dev", "shop"),
    (REVERTED, "shop"),
    ("search-staging", "search"),
    ("ml-sandbox", "data"),
    ("billing-dev", "finance"),
];

fn sized(workload: Value, limits: Value) -> Value {
    with(
        workload,
        "/spec/template/spec/containers",
        json!([{"name": "main", "image": "example.invalid/app:1", "resources": {"limits": limits}}]),
    )
}

fn payments() -> Value {
    sized(
        flux_deployment(REVERTED, "payments", 3),
        json!({"cpu": "2", "memory": "8Gi"}),
    )
}

/// It is meant to run all night, and keeps a node with a GPU up.
fn trainer() -> Value {
    let trainer = sized(
        deployment("ml-sandbox", "trainer", 1),
        json!({"cpu": "4", "memory": "16Gi", "nvidia.com/gpu": "1"}),
    );
    let pinned = with(
        trainer,
        "/spec/template/metadata/annotations",
        json!({"karpenter.sh/do-not-disrupt": "true"}),
    );
    annotated(pinned, "clusternap/exclude", "true")
}

/// A zone in which it is night, so that there is a sleep to look at whenever the demo is run.
fn zone_at_night() -> &'static str {
    let is_night = |name: &&str| {
        name.parse()
            .is_ok_and(|zone: Zone| !(6..21).contains(&zone.local(Clock::default().now()).hour()))
    };
    [
        "Europe/Berlin",
        "America/Los_Angeles",
        "Asia/Tokyo",
        "America/Sao_Paulo",
    ]
    .into_iter()
    .find(is_night)
    .unwrap_or("Asia/Kolkata")
}

/// Returns the configuration file.
pub async fn install(plane: &ControlPlane, prometheus: &str) -> Result<PathBuf> {
    println!(
        "Installing {} sample namespaces, one of them from a Helm chart.",
        NAMESPACES.len()
    );
    let kube = &plane.admin;
    let mut kustomizations = crd("Kustomization");
    let open = json!({"x-kubernetes-preserve-unknown-fields": true});
    // As in kustomize-controller 1.9, where `spec.ignore` is the smallest fix.
    kustomizations["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] =
        json!({"spec": {"type": "object", "properties": {"ignore": open, "interval": open}}});
    kube.apply(&kustomizations).await?;
    for (name, team) in NAMESPACES {
        kube.apply(&with(namespace(name, None), "/metadata/labels", json!({"team": team})))
            .await?;
    }
    plane.run("helm install shop CHART -n shop-dev").await?;
    let large = || json!({"cpu": "4", "memory": "16Gi"});
    for sample in [
        sized(deployment(REVERTED, "cart", 3), large()),
        sized(workload("StatefulSet", REVERTED, "redis", 1), large()),
        annotated(deployment(REVERTED, "status-page", 1), "clusternap/exclude", "true"),
        sized(deployment("search-staging", "query", 4), large()),
        deployment("search-staging", "indexer", 2),
        sized(
            deployment("ml-sandbox", "notebook", 1),
            json!({"cpu": "8", "memory": "32Gi", "nvidia.com/gpu": "1"}),
        ),
        sized(deployment("billing-dev", "invoices", 2), large()),
        trainer(),
    ] {
        kube.apply(&sample).await?;
    }
    kube.apply_as("kustomize-controller", &payments()).await?;
    eventually("the Kustomization CRD", async || {
        kube.apply(&object("Kustomization", REVERTED, "apps", json!({"interval": "10m"})))
            .await
            .ok()
    })
    .await?;
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "status-page"}}});
    let budget = object("PodDisruptionBudget", REVERTED, "status-page", budget);
    kube.apply(&with(budget, "/apiVersion", json!("policy/v1"))).await?;
    nodes::install(kube).await?;
    let config = json!({
        "schedules": {
            "office": {"timezone": "Europe/Berlin", "awake": ["Mon-Fri 08:00-20:00"]},
            "remote-team": {"timezone": zone_at_night(), "awake": ["Mon-Fri 08:00-20:00"]},
        },
        "clusters": [{"name": "dev", "kubeconfig": {"path": "role.yaml"}}],
        "traffic": {"preset": "traefik", "url": prometheus},
        "namespaces": [
            {"match": {"names": ["*-pr-*"]}, "idleAfter": IDLE_AFTER, "wakeOnVisit": true},
            {"match": {"names": [REVERTED, "ml-sandbox"]}, "schedule": "remote-team"},
            {"match": {"labels": "team=finance"}, "schedule": "office", "dryRun": true},
            {"match": {"labels": "team"}, "schedule": "office"},
        ],
    });
    plane
        .scratch
        .write("clusternap.yaml", &clusternap_core::manifest::to_yaml(&config))
}

/// What kustomize-controller does at each interval.
pub async fn revert(kube: &Kube) -> Result<()> {
    kube.apply_as("kustomize-controller", &payments()).await.map(drop)
}

pub fn keep_reverting(kube: &Kube) -> Background {
    let kube = kube.clone();
    Background::repeat(Duration::from_secs(10), move || {
        let kube = kube.clone();
        async move { revert(&kube).await.and(nodes::fit(&kube).await) }
    })
}
