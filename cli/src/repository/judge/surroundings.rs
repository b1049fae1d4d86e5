//! The objects that bear on verdicts wherever they are in the files: Argo CD's settings and projects, and namespaces.

use std::collections::HashMap;

use clusternap_core::config::Config;
use clusternap_core::gitops::{ARGOCD_SETTINGS, GitOps};
use clusternap_core::model::Namespace;
use clusternap_core::model::fields::Fields;
use serde_json::{Value, json};

use super::controllers::Controllers;
use super::installations::Installations;
use crate::repository::render::walk::Walk;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::manifest::{Manifest, Place, has_placeholder, shown};

/// The settings, projects and namespaces that bear on verdicts, wherever they are in the files.
#[derive(Default)]
pub(crate) struct Surroundings {
    with_settings: GitOps,
    installations: Installations,
    controllers: Controllers,
    projects: HashMap<String, Vec<Value>>,
    namespaces: HashMap<String, Namespace>,
}

impl Surroundings {
    pub(crate) fn gather(catalog: &Catalog, walk: &Walk) -> Self {
        let mut found = Self::default();
        found.with_settings.offline = true;
        found.with_settings.add_system_wide_rules(&catalog.system_wide_rules);
        if let Some(file) = &catalog.settings_in_values {
            let why = format!("it is made from {}", shown(file));
            found.with_settings.unreadable.insert(ARGOCD_SETTINGS.into(), why);
        }
        for deployment in &walk.deployments {
            let object = deployment.deployer.object();
            let spec = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
            if let Value::Object(mut metadata) = spec.field("/syncPolicy/managedNamespaceMetadata").clone() {
                metadata.insert("name".into(), deployment.deployer.destination().into());
                found.add_namespace(&json!({"metadata": metadata}));
            }
        }
        found.installations = Installations::gather(catalog, walk);
        let rendered = walk
            .loose
            .iter()
            .chain(walk.deployments.iter().flat_map(|it| &it.rendered));
        let rendered = rendered.flat_map(|it| &it.manifests);
        found.controllers = Controllers::gather(catalog, rendered.clone());
        for manifest in rendered {
            match manifest.kind.as_str() {
                "AppProject" => found
                    .projects
                    .entry(manifest.name.clone())
                    .or_default()
                    .push(manifest.object()),
                "Namespace" => found.add_namespace(&manifest.object()),
                _ => {}
            }
        }
        found
    }

    /// Overlays for several clusters can each have the namespace. It may sleep if any of them says so.
    fn add_namespace(&mut self, object: &Value) {
        let new = Namespace::parse(object);
        let known = self.namespaces.entry(new.name.clone()).or_insert(new.clone());
        known.labels.insert("kubernetes.io/metadata.name".into(), new.name);
        known.labels.extend(new.labels);
        known.annotations.extend(new.annotations);
    }

    pub(crate) fn gitops<'a>(&self, deployers: impl IntoIterator<Item = &'a Manifest>) -> GitOps {
        let mut gitops = self.with_settings.clone();
        let mut projects = std::collections::BTreeSet::new();
        let mut files = Vec::new();
        for deployer in deployers {
            files.push(&*deployer.place.file);
            let object = deployer.object();
            let project = object
                .optional("/spec/project")
                .or(object.optional("/spec/template/spec/project"));
            projects.insert(project.unwrap_or("default".into()));
            gitops.add(&object);
        }
        let only_file = files.first().copied().filter(|_| files.len() == 1);
        for (_, settings) in self.installations.settings_for(only_file) {
            gitops.add(settings);
        }
        for project in projects.iter().filter_map(|name| self.projects.get(name)).flatten() {
            gitops.add(project);
        }
        self.controllers.inform(&mut gitops, &files);
        gitops
    }

    /// The place of the `argocd-cm` that governs a deployer.
    pub(crate) fn place_of_settings(&self, deployer: Option<&Manifest>) -> Option<Place> {
        let all = self.installations.settings_for(deployer.map(|it| &*it.place.file));
        all.last().map(|(place, _)| place.clone())
    }

    pub(crate) fn namespace(&self, name: &str) -> Namespace {
        self.namespaces.get(name).cloned().unwrap_or(Namespace {
            name: name.into(),
            ..Namespace::default()
        })
    }

    /// With no rules, namespaces opt in by annotations that the files need not show, so any of them may sleep.
    pub(crate) fn may_sleep(&self, config: &Config, cluster: Option<&str>, name: &str) -> bool {
        let namespace = self.namespace(name);
        if config.rules.is_empty() || name.is_empty() || has_placeholder(name) {
            return !namespace.is_protected();
        }
        let labels = self.namespaces.get(name).map(|it| &it.labels);
        config.may_manage(cluster, &namespace, labels)
    }

    pub(crate) fn is_rule_known(&self, config: &Config, cluster: Option<&str>, name: &str) -> bool {
        let labels = self.namespaces.get(name).map(|it| &it.labels);
        !name.is_empty() && !has_placeholder(name) && config.is_rule_known(cluster, name, labels)
    }

    /// Whether the configuration has it sleep by the name and the labels that the files show.
    pub(crate) fn is_known_to_sleep(&self, config: &Config, cluster: Option<&str>, name: &str) -> bool {
        let mut namespace = self.namespace(name);
        namespace
            .labels
            .insert("kubernetes.io/metadata.name".into(), name.into());
        let is_named = !name.is_empty() && !has_placeholder(name);
        !config.rules.is_empty() && is_named && config.may_manage(cluster, &namespace, Some(&namespace.labels))
    }
}
