//! Turns a set-up into manifests: those in its repository, and those of its deployer.

use anyhow::{Context, Result, bail};
use clusternap_core::manifest::{documents, objects, to_yaml};
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::Fix;
use serde_json::{Value, json};

use super::table::{Patches, SetUp, Via};
use crate::git::Files;
use crate::manifests::{cron_job, merge, object, template, with, workload};

pub const RELEASE: &str = "example.com/release";

pub struct Manifests {
    via: Via,
    namespace: String,
    /// What the deployer deploys, as of release 0.
    workloads: Vec<Value>,
    pub deployer: Value,
    /// What else the deployer needs, or is judged by.
    pub others: Vec<Value>,
    /// Counts the deploys. Each changes every object, and every image.
    pub release: u32,
}

fn as_stream(objects: &[Value]) -> String {
    objects.iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

fn core_object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

/// `server` is the address of the harness's Git and trigger server.
fn plain(id: &str, namespace: &str, server: &str) -> Result<Value> {
    let (kind, name) = id.split_once('/').context("an object is named as Kind/name")?;
    let metric = json!({"url": format!("{server}/trigger/{namespace}"), "valueLocation": "value", "targetValue": "10"});
    let triggers = json!([{"type": "metrics-api", "metadata": metric}]);
    let spec = match kind {
        "Deployment" | "StatefulSet" => return Ok(workload(kind, namespace, name, 3)),
        "Rollout" => {
            return Ok(with(
                workload(kind, namespace, name, 3),
                "/spec/strategy/canary",
                json!({}),
            ));
        }
        "CronJob" => {
            return Ok(with(
                cron_job(namespace, name),
                "/spec/startingDeadlineSeconds",
                json!(60),
            ));
        }
        "Service" => {
            let spec = json!({"selector": {"app": name}, "ports": [{"port": 80}]});
            return Ok(with(core_object(kind, namespace, name), "/spec", spec));
        }
        "ScaledObject" => {
            json!({"scaleTargetRef": {"name": name}, "minReplicaCount": 2, "pollingInterval": 3, "triggers": triggers})
        }
        "ScaledJob" => json!({"jobTargetRef": {"template": template(name)}, "triggers": triggers}),
        "Cluster" => json!({"instances": 2}),
        "ScheduledBackup" => json!({"schedule": "0 0 0 * * *", "cluster": {"name": "pg"}}),
        _ => bail!("there is no plain manifest for {kind}"),
    };
    Ok(object(kind, namespace, name, spec))
}

fn application(name: &str, url: &str, folder: &str, destination: &str) -> Value {
    let spec = json!({
        "project": "default",
        "source": {"repoURL": url, "path": folder, "targetRevision": "main"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": destination},
    });
    object("Application", "argocd", name, spec)
}

impl Manifests {
    pub fn new(set_up: &SetUp, server: &str) -> Result<Self> {
        let name = set_up.name.as_str();
        let url = format!("{server}/git/{}", set_up.name);
        let source = json!({"kind": "GitRepository", "name": name});
        // The suite asks for each reconciliation itself, in place of waiting for an interval.
        let mut deployer = match set_up.via {
            Via::ArgoCd | Via::ApplicationSet | Via::AppOfApps => application(name, &url, "app", name),
            Via::Kustomization => {
                let spec = json!({"interval": "1h", "prune": false, "path": "app", "sourceRef": source});
                object("Kustomization", "flux-system", name, spec)
            }
            Via::HelmRelease => {
                let chart = json!({"chart": "app", "reconcileStrategy": "Revision", "sourceRef": source});
                let spec =
                    json!({"interval": "1h", "chart": {"spec": chart}, "targetNamespace": name, "releaseName": name});
                object("HelmRelease", "flux-system", name, spec)
            }
            Via::Helm | Via::Kubectl => Value::Null,
        };
        if set_up.spec.is_object() {
            merge(&mut deployer["spec"], &set_up.spec);
        }
        let mut others = Vec::new();
        match set_up.via {
            Via::ApplicationSet => {
                let mut spec = json!({
                    "goTemplate": true,
                    "generators": [{"list": {"elements": [{"only": "one"}]}}],
                    "template": {"metadata": {"name": name}, "spec": deployer["spec"]},
                });
                merge(&mut spec, &json!({"templatePatch": set_up.template_patch}));
                deployer = object("ApplicationSet", "argocd", name, spec);
            }
            Via::AppOfApps => {
                let root = application(&format!("{name}-root"), &url, "root", "argocd");
                others.push(with(root, "/spec/syncPolicy/automated/selfHeal", json!(true)));
            }
            Via::Kustomization | Via::HelmRelease => {
                let spec = json!({"interval": "1h", "url": url, "ref": {"branch": "main"}});
                others.push(object("GitRepository", "flux-system", name, spec));
            }
            Via::ArgoCd | Via::Helm | Via::Kubectl => {}
        }
        let mut workloads = vec![
            core_object("ConfigMap", name, "release"),
            plain(&set_up.subject, name, server)?,
        ];
        for id in set_up.git.keys().filter(|id| **id != set_up.subject) {
            workloads.push(plain(id, name, server)?);
        }
        let mut manifests = Self {
            via: set_up.via,
            namespace: name.into(),
            workloads,
            deployer,
            others,
            release: 0,
        };
        manifests.patch(&set_up.git)?;
        Ok(manifests)
    }

    fn workload(&mut self, id: &str) -> Result<&mut Value> {
        let is_it = |object: &&mut Value| format!("{}/{}", object.text("/kind"), object.name()) == id;
        self.workloads
            .iter_mut()
            .find(is_it)
            .with_context(|| format!("{id} is not in Git"))
    }

    pub fn patch(&mut self, patches: &Patches) -> Result<()> {
        for (id, patch) in patches {
            merge(self.workload(id)?, patch);
        }
        Ok(())
    }

    fn released(&self) -> Vec<Value> {
        let release = |object: &Value| {
            let text = object.to_string().replace("app:1", &format!("app:{}", self.release));
            let mut object = serde_json::from_str(&text).unwrap_or_default();
            merge(
                &mut object,
                &json!({"metadata": {"annotations": {RELEASE: self.release.to_string()}}}),
            );
            object
        };
        self.workloads.iter().map(release).collect()
    }

    pub fn repository(&self) -> Files {
        let text = as_stream(&self.released());
        let mut files = Files::new();
        if matches!(self.via, Via::Helm | Via::HelmRelease) {
            files.insert(
                "app/Chart.yaml".into(),
                "apiVersion: v2\nname: app\nversion: 0.1.0\n".into(),
            );
            files.insert("app/templates/all.yaml".into(), text);
        } else {
            files.insert("app/all.yaml".into(), text);
        }
        if self.deployer.is_object() {
            files.insert(self.deployer_file().into(), to_yaml(&self.deployer));
        }
        files.insert("cluster/others.yaml".into(), as_stream(&self.others));
        files
    }

    fn deployer_file(&self) -> &'static str {
        match self.via {
            Via::AppOfApps => "root/child.yaml",
            _ => "cluster/deployer.yaml",
        }
    }

    /// Takes over what something else has changed in the repository.
    pub fn read_back(&mut self, files: &Files) -> Result<()> {
        if let Some(text) = files.get(self.deployer_file()) {
            self.deployer = objects("the deployer", text)?.pop().context("the deployer is gone")?;
        }
        if let Some(text) = files.get("app/all.yaml") {
            // Each release is made from release 0, whose image is `app:1`.
            self.workloads = objects(
                "the workloads",
                &text.replace(&format!("app:{}", self.release), "app:1"),
            )?;
        }
        Ok(())
    }

    /// All that a user would give `doctor -f`. Charts label their objects as Helm's.
    pub fn rendered(&self) -> Vec<Value> {
        let mut all = self.released();
        if matches!(self.via, Via::Helm | Via::HelmRelease) {
            let labels = json!({"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": self.namespace});
            all.iter_mut()
                .for_each(|object| merge(&mut object["metadata"]["labels"], &labels));
        }
        all.extend(
            self.others
                .iter()
                .chain([&self.deployer])
                .filter(|object| object.is_object())
                .cloned(),
        );
        all
    }

    /// Does what a printed fix says, to the object that it names. Returns the keys that it adds to `argocd-cm`.
    pub fn take(&mut self, fix: &Fix) -> Result<Value> {
        let snippet: Value = documents("the fix", &fix.yaml)?.pop().context("the fix is empty")?;
        let identity = |it: &Value| (it["kind"].clone(), it.namespace().to_string(), it.name().to_string());
        if snippet.is("", "ConfigMap") && snippet.namespace() == "argocd" && snippet.name() == "argocd-cm" {
            return Ok(snippet["data"].clone());
        }
        let mut all = self.workloads.iter_mut().chain([&mut self.deployer]);
        let named = all.find(|object| identity(object) == identity(&snippet));
        paste(
            named.with_context(|| format!("the fix is for no part of this set-up: {snippet}"))?,
            snippet,
        );
        Ok(Value::Null)
    }
}

/// As a person pastes: maps are merged, lists are added to, and a null is a line to remove.
fn paste(target: &mut Value, snippet: Value) {
    match (target, snippet) {
        (Value::Object(target), Value::Object(snippet)) => {
            for (key, value) in snippet {
                if value.is_null() {
                    target.remove(&key);
                } else {
                    paste(target.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (Value::Array(target), Value::Array(snippet)) => target.extend(snippet),
        (target, snippet) => *target = snippet,
    }
}
