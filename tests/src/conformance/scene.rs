//! One set-up in the cluster: deploying it, and seeing what its subject really does.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clusternap_core::model::command::new_id;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::Fix;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::manifests::{Manifests, RELEASE};
use super::stage::Stage;
use super::table::{Deploy, SetUp, Step, Via};
use crate::git::Files;
use crate::kube::{path, path_of};
use crate::manifests::{merge, namespace};

const REFRESH: &str = "argocd.argoproj.io/refresh";
const RECONCILE: &str = "reconcile.fluxcd.io/requestedAt";

pub struct Scene<'a> {
    pub stage: &'a Stage<'a>,
    pub set_up: SetUp,
    pub manifests: Manifests,
    /// The subject just before the sleep.
    pub by_day: Option<Sighting>,
}

/// The subject as the API server has it. The product has no part in this.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub object: Value,
    /// Null when the field is not there.
    pub switch: Value,
    pub is_off: bool,
    pub pods: i64,
    pub ready_pods: i64,
}

impl<'a> Scene<'a> {
    pub fn new(stage: &'a Stage<'a>, set_up: SetUp) -> Result<Self> {
        Ok(Self {
            stage,
            manifests: Manifests::new(&set_up, &stage.server.url)?,
            set_up,
            by_day: None,
        })
    }

    pub fn name(&self) -> &str {
        &self.set_up.name
    }

    /// Polls the object at `place` until `is_there`. The patience is for a busy machine, and measures nothing.
    pub async fn until(&self, what: &str, place: &str, is_there: impl Fn(&Value) -> bool) -> Result<()> {
        let give_up = Instant::now() + Duration::from_secs(120);
        loop {
            let object = self.stage.kube.get(place).await.unwrap_or_default();
            if is_there(&object) {
                return Ok(());
            }
            if Instant::now() > give_up {
                bail!(
                    "gave up waiting for {what}; {place} has the status {}",
                    object["status"]
                );
            }
            sleep(Duration::from_millis(300)).await;
        }
    }

    pub async fn sight(&self) -> Result<Sighting> {
        let object = self.stage.kube.get(&path(self.name(), &self.set_up.subject)).await?;
        let annotation = |key: &str| object["metadata"]["annotations"][key].clone();
        let (switch, off) = match object.text("/kind") {
            "CronJob" => (object["spec"]["suspend"].clone(), json!(true)),
            "ScaledObject" => (annotation("autoscaling.keda.sh/paused-replicas"), json!("0")),
            "ScaledJob" => (annotation("autoscaling.keda.sh/paused"), json!("true")),
            "Cluster" => (annotation("cnpg.io/hibernation"), json!("on")),
            _ => (object["spec"]["replicas"].clone(), json!(0)),
        };
        let status = match object.optional("/spec/scaleTargetRef/name") {
            Some(name) => {
                let kind = object
                    .optional("/spec/scaleTargetRef/kind")
                    .unwrap_or("Deployment".into());
                self.stage
                    .kube
                    .get(&path(self.name(), &format!("{kind}/{name}")))
                    .await?["status"]
                    .take()
            }
            None => object["status"].clone(),
        };
        let count = |field: &str| {
            status[field]
                .as_i64()
                .or(status["readyInstances"].as_i64())
                .unwrap_or(0)
        };
        Ok(Sighting {
            is_off: switch == off,
            switch,
            pods: count("replicas"),
            ready_pods: count("readyReplicas"),
            object,
        })
    }

    pub async fn until_subject(&self, what: &str, is_there: impl Fn(&Sighting) -> bool) -> Result<Sighting> {
        let give_up = Instant::now() + Duration::from_secs(90);
        loop {
            let sighting = self.sight().await?;
            if is_there(&sighting) {
                return Ok(sighting);
            }
            if Instant::now() > give_up {
                let Sighting {
                    switch,
                    pods,
                    ready_pods,
                    ..
                } = sighting;
                bail!(
                    "{} is not {what}: it is at {switch}, with {ready_pods} of {pods} pods ready",
                    self.set_up.subject
                );
            }
            sleep(Duration::from_millis(300)).await;
        }
    }

    /// Waits until the subject has its pods by day, and no rollout of a Deployment or StatefulSet is under way.
    pub async fn until_running(&self) -> Result<Sighting> {
        let has_its_pods = |sighting: &Sighting| {
            let spec = &sighting.object["spec"];
            let pods = self
                .set_up
                .pods
                .or(spec["replicas"].as_i64())
                .or(spec["instances"].as_i64())
                .unwrap_or(0);
            let is_moving = sighting.object["kind"] == "Rollout"
                && !["Healthy", "Paused", "Degraded"].contains(&sighting.object.text("/status/phase"));
            sighting.ready_pods == pods && !is_moving
        };
        self.stage.plane.settle(self.name()).await?;
        self.until_subject("running", has_its_pods).await
    }

    pub async fn prepare(&mut self) -> Result<()> {
        self.stage.kube.apply(&namespace(self.name(), Some("never"))).await?;
        if !self.set_up.settings.is_empty() {
            self.stage.configure_argocd(json!(self.set_up.settings)).await?;
            self.show_settings(json!(self.set_up.settings));
        }
        self.take_steps(self.set_up.first.clone()).await
    }

    fn show_settings(&mut self, keys: Value) {
        let metadata = json!({"name": "argocd-cm", "namespace": "argocd"});
        self.manifests
            .others
            .push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": keys}));
    }

    pub async fn install(&mut self) -> Result<()> {
        self.commit().await?;
        for object in self
            .manifests
            .others
            .iter()
            .filter(|it| ["Application", "GitRepository"].contains(&it.text("/kind")))
        {
            self.stage.kube.apply(object).await?;
        }
        self.update_deployer().await?;
        self.deliver(Deploy::Lands).await?;
        self.until_running().await.map(drop)
    }

    async fn commit(&self) -> Result<()> {
        self.stage.git.commit(self.name(), &self.manifests.repository()).await
    }

    fn head(&self) -> String {
        self.stage
            .git
            .head(self.name(), "")
            .map(|(hash, _)| hash)
            .unwrap_or_default()
    }

    async fn update_deployer(&self) -> Result<()> {
        let deployer = &self.manifests.deployer;
        let application = self.application_path();
        match self.set_up.via {
            Via::Helm | Via::Kubectl => return Ok(()),
            Via::Kustomization | Via::HelmRelease | Via::ArgoCd => {
                return self.stage.kube.apply(deployer).await.map(drop);
            }
            Via::ApplicationSet => drop(self.stage.kube.apply(deployer).await?),
            Via::AppOfApps => {
                self.commit().await?;
                self.refresh(&format!("{application}-root")).await?;
            }
        }
        let spec = if self.set_up.via == Via::AppOfApps {
            &deployer["spec"]
        } else {
            deployer.field("/spec/template/spec")
        };
        let has_arrived =
            |live: &Value| live.is_object() && live["spec"]["ignoreDifferences"] == spec["ignoreDifferences"];
        self.until("the Application", &application, has_arrived).await
    }

    pub async fn take_steps(&mut self, steps: Vec<Step>) -> Result<()> {
        let name = self.set_up.name.clone();
        let named = |value: &Value| serde_json::from_str::<Value>(&value.to_string().replace("NS", &name));
        for step in steps {
            match step {
                Step::Apply(object) => {
                    let object = named(&object)?;
                    self.stage.kube.apply(&object).await?;
                    self.manifests.others.push(object);
                }
                Step::Deployer(patch) => {
                    merge(&mut self.manifests.deployer, &named(&patch)?);
                    if !self.head().is_empty() {
                        self.update_deployer().await?;
                    }
                }
                Step::Commit(patches) => {
                    self.manifests.patch(&patches)?;
                    self.push(Deploy::Lands).await?;
                }
                Step::UnrelatedCommit => self.push(Deploy::Lands).await?,
                Step::Release => {
                    self.manifests.release += 1;
                    self.push(Deploy::Lands).await?;
                }
                Step::Kubectl(line) => drop(
                    self.stage
                        .plane
                        .run(&format!("kubectl {line} -n {}", self.name()))
                        .await?,
                ),
                Step::Trigger(trigger) => self.stage.set_trigger(self.name(), trigger),
            }
        }
        Ok(())
    }

    pub async fn apply_fix(&mut self, fix: &Fix) -> Result<()> {
        let settings = self.manifests.take(fix)?;
        if settings.is_object() {
            self.stage.configure_argocd(settings.clone()).await?;
            self.show_settings(settings);
        }
        self.update_deployer().await?;
        self.manifests.release += 1;
        self.push(Deploy::Lands).await
    }

    /// Runs `doctor --fix` in the repository, pushes its edits, and sees that a second run makes none.
    pub async fn fix_by_command(&mut self) -> Result<()> {
        self.commit().await?;
        let folder = self.stage.git.folder(self.name());
        let before = self.manifests.repository();
        let fix = async || -> Result<Files> {
            self.stage
                .clusternap(&format!("doctor -f {} --fix --all", folder.display()))
                .await?;
            let read = |name: &String| Ok((name.clone(), std::fs::read_to_string(folder.join(name))?));
            before.keys().map(read).collect()
        };
        let fixed = fix().await?;
        ensure!(fixed != before, "--fix changed nothing");
        ensure!(fix().await? == fixed, "a second --fix changed something");

        self.stage.git.commit(self.name(), &fixed).await?;
        self.manifests.read_back(&fixed)?;
        self.update_deployer().await?;
        self.manifests.release += 1;
        self.push(Deploy::Lands).await
    }

    /// Commits the manifests as they are, and waits until the deployer has done what `expected` says it will.
    pub async fn push(&self, expected: Deploy) -> Result<()> {
        self.commit().await?;
        self.deliver(expected).await
    }

    async fn deliver(&self, expected: Deploy) -> Result<()> {
        let name = self.name();
        let head = self.head();
        let folder = self.stage.git.folder(self.name()).join("app");
        let tool = async |line: String| self.stage.plane.run(&line).await.map(drop);
        match self.set_up.via {
            Via::Kubectl => tool(format!("kubectl apply -f {}", folder.display())).await,
            Via::Helm => tool(format!("helm upgrade --install {name} {} -n {name}", folder.display())).await,
            Via::ArgoCd | Via::ApplicationSet | Via::AppOfApps => self.sync(&head, expected).await,
            Via::Kustomization | Via::HelmRelease => {
                let source = path("flux-system", &format!("GitRepository/{name}"));
                self.stage.kube.annotate(&source, RECONCILE, Some(&new_id())).await?;
                let is_applied = |release: &Value| {
                    let status = &release["status"];
                    let has_head = status.text("/lastAppliedRevision").ends_with(&head)
                        || status["history"][0].text("/chartVersion").contains(&head[..12]);
                    has_head && release.condition("Ready")["status"] == "True"
                };
                self.until(
                    "Flux to apply the commit",
                    &path_of(&self.manifests.deployer),
                    is_applied,
                )
                .await
            }
        }
    }

    fn application_path(&self) -> String {
        path("argocd", &format!("Application/{}", self.name()))
    }

    /// Argo CD can miss a request that arrives while it stores the status, so it is asked again.
    async fn refresh(&self, application: &str) -> Result<()> {
        let is_answered = |live: &Value| live["metadata"]["annotations"][REFRESH].is_null();
        for _ in 0..8 {
            self.stage.kube.annotate(application, REFRESH, Some("normal")).await?;
            let answer = self.until("a refresh", application, is_answered);
            if let Ok(answer) = tokio::time::timeout(Duration::from_secs(15), answer).await {
                return answer;
            }
            self.stage.kube.annotate(application, REFRESH, None).await?;
        }
        bail!("Argo CD does not refresh {application}")
    }

    /// Whether Argo CD's latest sync was a self-heal.
    pub async fn has_just_healed(&self) -> Result<bool> {
        if self.set_up.via.actor() != "argocd" {
            return Ok(false);
        }
        let live = self.stage.kube.get(&self.application_path()).await?;
        Ok(live.number("/status/operationState/operation/sync/autoHealAttemptsCount") > Some(0))
    }

    async fn sync(&self, head: &str, expected: Deploy) -> Result<()> {
        let application = self.application_path();
        // A refresh that was under way can answer for ours, with the commit before.
        let mut live = Value::Null;
        for _ in 0..5 {
            self.refresh(&application).await?;
            live = self.stage.kube.get(&application).await?;
            if live.text("/status/sync/revision") == head {
                break;
            }
        }
        if live.field("/spec/syncPolicy/automated").is_null() {
            // Argo CD's API server, which does not run here, copies the Application's options into the operation.
            // The last sync's results stay, as they do with `kubectl`, which is the harder case for a wake.
            let sync = json!({"revision": head, "syncOptions": live.field("/spec/syncPolicy/syncOptions")});
            let by_hand = json!({"initiatedBy": {"username": "ci"}, "sync": sync});
            self.stage
                .kube
                .patch(&application, &json!({"operation": by_hand}))
                .await?;
        }
        let is_done = |live: &Value| {
            let state = live.field("/status/operationState");
            match expected {
                _ if live.text("/status/sync/revision") != head => false,
                Deploy::Lands => is_idle(live) && live.text("/status/sync/status") == "Synced",
                Deploy::WaitsForTheWake => state.text("/message").starts_with("waiting for healthy state"),
                Deploy::Refused | Deploy::None => is_idle(live),
            }
        };
        self.until("Argo CD to sync the commit", &application, is_done).await
    }

    /// Gives the deployer its turn to notice a change in the cluster, and waits until it has acted on that.
    pub async fn let_deployer_act(&self) -> Result<()> {
        match self.set_up.via {
            Via::Helm | Via::Kubectl => Ok(()),
            Via::ArgoCd | Via::ApplicationSet | Via::AppOfApps => {
                let application = self.application_path();
                self.refresh(&application).await?;
                self.until("Argo CD to be idle", &application, is_idle).await
            }
            Via::Kustomization | Via::HelmRelease => {
                let release = path_of(&self.manifests.deployer);
                let request = new_id();
                self.stage.kube.annotate(&release, RECONCILE, Some(&request)).await?;
                let is_handled = |live: &Value| {
                    live["status"]["lastHandledReconcileAt"] == request && live.condition("Ready")["status"] == "True"
                };
                self.until("Flux to reconcile", &release, is_handled).await
            }
        }
    }

    pub async fn is_paused_through_keda(&self) -> Result<bool> {
        let record = self.stage.record(self.name()).await?;
        Ok(record
            .list("/entries")
            .iter()
            .any(|entry| entry["kind"] == "ScaledObject" && entry["stage"] == "off"))
    }

    /// Whether this object is as the latest deploy has it.
    pub async fn is_deployed(&self, id: &str) -> Result<bool> {
        let object = self.stage.kube.get(&path(self.name(), id)).await?;
        Ok(object["metadata"]["annotations"][RELEASE] == self.manifests.release.to_string().as_str())
    }
}

fn is_idle(application: &Value) -> bool {
    application["operation"].is_null() && application.text("/status/operationState/phase") != "Running"
}
