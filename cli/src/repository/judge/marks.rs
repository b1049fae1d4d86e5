//! What a deployer adds to the objects that it applies, and what it reads from them.

use clusternap_core::gitops::GitOps;
use serde_json::Value;

use crate::repository::render::rendered::Rendered;
use crate::repository::scan::manifest::{Deployer, Manifest, set};

/// Waves and hooks decide whether a sync waits on a sleep.
pub(crate) fn add_sync_steps(gitops: &mut GitOps, rendered: &Rendered) {
    let has_step = |it: &&Manifest| {
        ["argocd.argoproj.io/", "helm.sh/hook"]
            .iter()
            .any(|key| it.text.contains(key))
    };
    for manifest in rendered
        .manifests
        .iter()
        .filter(|it| it.deployer.is_none())
        .filter(has_step)
    {
        gitops.add(&manifest.object());
    }
}

/// The object with the marks that its deployer would give it.
pub(crate) fn marked(manifest: &Manifest, deployer: &Manifest) -> Value {
    let mut object = manifest.object();
    if matches!(
        deployer.deployer,
        Some(Deployer::Application | Deployer::ApplicationSet)
    ) {
        let id = format!(
            "{}:{}/{}:{}/{}",
            deployer.name, manifest.group, manifest.kind, manifest.namespace, manifest.name
        );
        set(
            &mut object,
            &["metadata", "annotations", "argocd.argoproj.io/tracking-id"],
            id,
        );
    } else {
        let tool = if deployer.deployer == Some(Deployer::HelmRelease) {
            "helm"
        } else {
            "kustomize"
        };
        for (key, value) in [("name", &deployer.name), ("namespace", &deployer.namespace)] {
            set(
                &mut object,
                &["metadata", "labels", &format!("{tool}.toolkit.fluxcd.io/{key}")],
                value.as_str(),
            );
        }
    }
    object
}
