//! What all set-ups share: the cluster, the Git server, the KEDA triggers, the gates and the product's command.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::table::Trigger;
use crate::control_plane::ControlPlane;
use crate::deployers::deployers;
use crate::gate::Gates;
use crate::git::Git;
use crate::kube::{Kube, path};
use crate::manifests::{CUSTOM_KINDS, namespace, object};
use crate::operators::operators_of;
use crate::process::{Background, Scratch, Server, built, isolated, lock};

type Triggers = Arc<Mutex<HashMap<String, Trigger>>>;

pub struct Stage<'a> {
    pub plane: &'a ControlPlane,
    pub kube: &'a Kube,
    pub git: Git,
    pub gates: Gates,
    /// Serves the repositories and the triggers.
    pub server: Server,
    pub scratch: Scratch,
    /// The product's configuration, which reaches the cluster as the product's own role.
    pub config: PathBuf,
    pub(super) has_real_controllers: bool,
    triggers: Triggers,
    stand_ins: Vec<Background>,
}

async fn trigger(State(triggers): State<Triggers>, Path(namespace): Path<String>) -> Result<Json<Value>, StatusCode> {
    match lock(&triggers).get(&namespace) {
        Some(Trigger::Failing) => Err(StatusCode::INTERNAL_SERVER_ERROR),
        Some(Trigger::Active) => Ok(Json(json!({"value": 5}))),
        None => Ok(Json(json!({"value": 0}))),
    }
}

impl<'a> Stage<'a> {
    /// For a cluster that has the CRDs of the real controllers. Only CloudNativePG is a stand-in.
    pub async fn new(plane: &'a ControlPlane) -> Result<Self> {
        let kube = &plane.admin;
        let scratch = Scratch::new()?;
        let triggers = Triggers::default();
        let git = Git::new(scratch.path.join("repositories"));
        let routes = Router::new()
            .route("/trigger/{namespace}", get(trigger))
            .with_state(triggers.clone());
        let server = Server::start(|_| routes.merge(git.routes())).await?;
        let cluster = json!({"name": "dev", "kubeconfig": {"path": plane.kubeconfig("role")}});
        let config = json!({"clusters": [cluster], "slack": {"channel": "#platform"}});
        let config = scratch.write("clusternap.yaml", &config.to_string())?;

        plane.install_kinds(&["Cluster", "ScheduledBackup"]).await?;
        for name in ["argocd", "flux-system", "keda", "argo-rollouts"] {
            kube.apply(&namespace(name, None)).await?;
        }
        let metadata =
            json!({"name": "argocd-cm", "namespace": "argocd", "labels": {"app.kubernetes.io/part-of": "argocd"}});
        kube.apply_as(
            "installer",
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
        )
        .await?;
        let anything = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
        kube.apply(&object("AppProject", "argocd", "default", anything)).await?;

        let gates = Gates::start(plane).await?;
        let stand_ins = vec![operators_of(&["Cluster"], kube, "")];
        Ok(Self {
            plane,
            kube,
            git,
            gates,
            server,
            scratch,
            config,
            has_real_controllers: true,
            triggers,
            stand_ins,
        })
    }

    pub async fn with_stand_ins(plane: &'a ControlPlane) -> Result<Self> {
        plane.install_kinds(&CUSTOM_KINDS.map(|(kind, _)| kind)).await?;
        let mut stage = Self::new(plane).await?;
        stage.has_real_controllers = false;
        stage
            .stand_ins
            .push(operators_of(&["ScaledObject", "ScaledJob", "Rollout"], stage.kube, ""));
        stage.stand_ins.push(deployers(stage.kube, &stage.git));
        Ok(stage)
    }

    pub(super) fn set_trigger(&self, namespace: &str, trigger: Trigger) {
        lock(&self.triggers).insert(namespace.into(), trigger);
    }

    /// Merges keys into `argocd-cm`. Null empties it.
    pub(super) async fn configure_argocd(&self, keys: Value) -> Result<()> {
        self.kube
            .patch(&path("argocd", "ConfigMap/argocd-cm"), &json!({"data": keys}))
            .await
            .map(drop)
    }

    /// Runs the product's command, and returns whether it succeeded and its JSON.
    pub(super) async fn clusternap(&self, line: &str) -> Result<(bool, Value)> {
        let mut command = isolated(built("clusternap")?, &self.scratch.path);
        let output = command
            .args(line.split_whitespace())
            .args(["-o", "json"])
            .output()
            .await?;
        let json = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("clusternap {line}: {}", String::from_utf8_lossy(&output.stderr)))?;
        Ok((output.status.success(), json))
    }

    pub(super) async fn record(&self, namespace: &str) -> Result<Value> {
        let stored = self
            .kube
            .get(&path("clusternap", &format!("ConfigMap/sleep-{namespace}")))
            .await?;
        Ok(serde_json::from_str(
            stored["data"]["record.json"].as_str().unwrap_or_default(),
        )?)
    }
}
