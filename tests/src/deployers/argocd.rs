//! A stand-in for Argo CD's application and ApplicationSet controllers.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use clusternap_core::manifest::documents;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::workload::ownership::LAST_APPLIED;
use serde_json::{Value, json};

use super::ignoring::{by_argocd, with_live_values};
use super::{Deployers, EVERY, agrees, in_apply_order, timestamp};
use crate::kube::{path, path_of};
use crate::manifests::{merge, object};

const REFRESH: &str = "argocd.argoproj.io/refresh";

/// An Application, and what its source holds now.
struct Target {
    application: Value,
    settings: Value,
    revision: String,
    manifests: Vec<Value>,
}

pub async fn pass(deployers: &Deployers) -> Result<()> {
    let kube = &deployers.kube;
    let applications = deployers.idle("Application").await?;
    for set in kube.items(&path("", "ApplicationSet")).await? {
        let generated = generate(&set)?;
        if !applications
            .iter()
            .any(|it| it.name() == generated.name() && it["spec"] == generated["spec"])
        {
            kube.apply(&generated).await?;
        }
    }
    let settings = kube.get(&path("argocd", "ConfigMap/argocd-cm")).await?;
    let projects = kube.items(&path("argocd", "AppProject")).await?;
    answer_refreshes_during_syncs(deployers, &settings).await?;
    let targets: Vec<Target> = applications
        .into_iter()
        .filter_map(|it| Target::of(it, &settings, deployers))
        .collect();
    let live = deployers
        .list_live(targets.iter().flat_map(|target| &target.manifests))
        .await?;
    for target in targets {
        let application = target.application.clone();
        let differs = |manifest: &&Value| {
            let live = live.get(&path_of(manifest)).unwrap_or(&Value::Null);
            !agrees(&with_live_values(manifest, live, &target.ignored(manifest, live)), live)
        };
        let out_of_sync: Vec<Value> = target.manifests.iter().filter(differs).cloned().collect();
        let project = projects
            .iter()
            .find(|project| project.name() == application.text("/spec/project"));
        let operation = target.next_operation(&out_of_sync, project.unwrap_or(&Value::Null));
        if let Some(operation) = &operation {
            // Only automation clears the last state. A sync that is asked for is merged over it.
            if application["operation"].is_null() {
                target.set_state(deployers, json!(null)).await?;
            }
            let state =
                json!({"phase": "Running", "startedAt": timestamp(), "finishedAt": null, "operation": operation});
            target.set_state(deployers, state).await?;
        }
        target.report(deployers, out_of_sync.is_empty()).await?;
        if let Some(operation) = operation {
            // A self-heal applies only what differs.
            let is_self_heal = operation.number("/sync/autoHealAttemptsCount").is_some();
            let manifests = if is_self_heal {
                out_of_sync
            } else {
                target.manifests.clone()
            };
            deployers.start(&application, target.sync(deployers.clone(), manifests));
        }
    }
    Ok(())
}

/// A set of one Application, whose template and patch have no parameters.
fn generate(set: &Value) -> Result<Value> {
    let name = set.text("/spec/template/metadata/name");
    let mut application = object(
        "Application",
        set.namespace(),
        name,
        set.field("/spec/template/spec").clone(),
    );
    for patch in documents("templatePatch", set.text("/spec/templatePatch"))? {
        merge(&mut application, &patch);
    }
    application["metadata"]["ownerReferences"] = json!([{"apiVersion": set["apiVersion"], "kind": set["kind"], "name": set.name(), "uid": set["metadata"]["uid"]}]);
    Ok(application)
}

fn wave(manifest: &Value) -> i64 {
    manifest["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"]
        .as_str()
        .and_then(|it| it.parse().ok())
        .unwrap_or(0)
}

fn is_suspended(live: &Value) -> bool {
    ["Paused", "cnpg.io/hibernation"]
        .iter()
        .any(|condition| live.condition(condition)["status"] == "True")
}

/// Argo CD refreshes an Application while its sync waits for a wave.
async fn answer_refreshes_during_syncs(deployers: &Deployers, settings: &Value) -> Result<()> {
    let busy = crate::process::lock(&deployers.busy).clone();
    let mut asked = deployers.kube.items(&path("", "Application")).await?;
    asked.retain(|it| busy.contains(&path_of(it)) && it["metadata"]["annotations"][REFRESH].is_string());
    for target in asked.into_iter().filter_map(|it| Target::of(it, settings, deployers)) {
        if target.application.text("/status/sync/revision") == target.revision {
            deployers
                .kube
                .annotate(&path_of(&target.application), REFRESH, None)
                .await?;
        }
    }
    Ok(())
}

impl Target {
    fn of(application: Value, settings: &Value, deployers: &Deployers) -> Option<Self> {
        let source = application.field("/spec/source");
        let (revision, manifests) = deployers
            .git
            .head(source.text("/repoURL").rsplit('/').next()?, source.text("/path"))?;
        let mut manifests = in_apply_order(manifests);
        for manifest in &mut manifests {
            let group = manifest.text("/apiVersion").rsplit_once('/').unwrap_or_default().0;
            let place = format!(
                "{group}/{}:{}/{}",
                manifest.text("/kind"),
                manifest.namespace(),
                manifest.name()
            );
            let mark = match settings["data"]["application.resourceTrackingMethod"].as_str() {
                Some("label") => json!({"labels": {"app.kubernetes.io/instance": application.name()}}),
                _ => {
                    json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("{}:{place}", application.name())}})
                }
            };
            merge(&mut manifest["metadata"], &mark);
        }
        Some(Self {
            application,
            settings: settings.clone(),
            revision,
            manifests,
        })
    }

    fn has_option(&self, option: &str) -> bool {
        self.application
            .list("/spec/syncPolicy/syncOptions")
            .iter()
            .any(|it| it == option)
    }

    fn ignored(&self, manifest: &Value, live: &Value) -> Vec<String> {
        by_argocd(&self.application, &self.settings, manifest, live)
    }

    /// Every `deny` window is taken to be open at all hours.
    fn next_operation(&self, out_of_sync: &[Value], project: &Value) -> Option<Value> {
        if self.application["operation"].is_object() {
            return Some(self.application["operation"].clone());
        }
        let automated = self.application.field("/spec/syncPolicy/automated");
        let is_denied = project
            .list("/spec/syncWindows")
            .iter()
            .any(|window| window["kind"] == "deny");
        if out_of_sync.is_empty() || !automated.is_object() || is_denied {
            return None;
        }
        let last = self.application.field("/status/operationState");
        let mut operation = json!({"initiatedBy": {"automated": true}, "sync": {"revision": self.revision}});
        if last.text("/syncResult/revision") == self.revision {
            if automated["selfHeal"] != true {
                return None;
            }
            let earlier = last.number("/operation/sync/autoHealAttemptsCount").unwrap_or(0);
            operation["sync"]["autoHealAttemptsCount"] = (earlier + 1).into();
        }
        Some(operation)
    }

    async fn set_status(&self, deployers: &Deployers, status: Value) -> Result<()> {
        deployers
            .kube
            .patch(
                &format!("{}/status", path_of(&self.application)),
                &json!({"status": status}),
            )
            .await
            .map(drop)
    }

    async fn set_state(&self, deployers: &Deployers, state: Value) -> Result<()> {
        self.set_status(deployers, json!({"operationState": state})).await
    }

    async fn report(&self, deployers: &Deployers, is_synced: bool) -> Result<()> {
        let sync = json!({"revision": self.revision, "status": if is_synced { "Synced" } else { "OutOfSync" }});
        if *self.application.field("/status/sync") != sync {
            let resources: Vec<Value> = self.manifests.iter().map(|it| json!({"syncWave": wave(it)})).collect();
            self.set_status(deployers, json!({"sync": sync, "resources": resources}))
                .await?;
        }
        let mut handled = json!({});
        if self.application["metadata"]["annotations"][REFRESH].is_string() {
            handled["metadata"] = json!({"annotations": {REFRESH: null}});
        }
        if self.application["operation"].is_object() {
            handled["operation"] = Value::Null;
        }
        if handled != json!({}) {
            deployers.kube.patch(&path_of(&self.application), &handled).await?;
        }
        Ok(())
    }

    /// Each wave reads all its live values first, and applies afterwards.
    async fn sync(self, deployers: Deployers, manifests: Vec<Value>) -> Result<()> {
        let waves: BTreeSet<i64> = manifests.iter().map(wave).collect();
        let mut results = Vec::new();
        for number in &waves {
            let step: Vec<Value> = manifests.iter().filter(|it| wave(it) == *number).cloned().collect();
            for (manifest, live) in step.iter().zip(deployers.read_live(&step).await) {
                let respected = self.has_option("RespectIgnoreDifferences=true");
                let ignored = if respected {
                    self.ignored(manifest, &live)
                } else {
                    vec![]
                };
                self.apply(&deployers, with_live_values(manifest, &live, &ignored), &live)
                    .await?;
                let kind = &manifest["kind"];
                let namespace = manifest.namespace();
                let name = manifest.name();
                results.push(json!({"kind": kind, "namespace": namespace, "name": name, "status": "Synced"}));
            }
            let result = json!({"revision": self.revision, "resources": results});
            if waves.last() == Some(number) {
                let message = "successfully synced (all tasks run)";
                let state =
                    json!({"phase": "Succeeded", "message": message, "finishedAt": timestamp(), "syncResult": result});
                return self.set_state(&deployers, state).await;
            }
            self.set_state(
                &deployers,
                json!({"message": "waiting for healthy state", "syncResult": result}),
            )
            .await?;
            while deployers.read_live(&step).await.iter().any(is_suspended) {
                tokio::time::sleep(EVERY).await;
            }
        }
        Err(anyhow!("there was nothing to sync"))
    }

    async fn apply(&self, deployers: &Deployers, mut manifest: Value, live: &Value) -> Result<()> {
        let kube = &deployers.kube;
        if self.has_option("Replace=true") {
            return kube.replace_as("argocd-application-controller", &manifest).await;
        }
        if self.has_option("ServerSideApply=true") {
            return kube.apply_as("argocd-controller", &manifest).await.map(drop);
        }
        let text = manifest.to_string();
        merge(
            &mut manifest,
            &json!({"metadata": {"annotations": {LAST_APPLIED: text}}}),
        );
        if live.is_null() {
            return kube.replace_as("argocd-controller", &manifest).await;
        }
        let before = live["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or("null");
        mark_removals(&mut manifest, &serde_json::from_str(before)?);
        kube.patch_as("argocd-controller", &path_of(&manifest), &manifest)
            .await
            .map(drop)
    }
}

/// A client-side apply removes what the last one set and this one leaves out.
fn mark_removals(manifest: &mut Value, before: &Value) {
    let (Some(fields), Some(earlier)) = (manifest.as_object_mut(), before.as_object()) else {
        return;
    };
    for (key, value) in earlier {
        mark_removals(fields.entry(key).or_insert(Value::Null), value);
    }
}
