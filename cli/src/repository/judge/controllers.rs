//! The versions of Flux and Argo CD that a repository installs, which decide the fixes that they understand.

use std::path::{Path, PathBuf};

use clusternap_core::gitops::{Feature, GitOps, support_in};

use super::installations::nearness;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::kustomization;
use crate::repository::scan::manifest::Manifest;

/// What the files say about the features of the controllers.
#[derive(Default)]
pub(crate) struct Controllers(Vec<Sign>);

/// One file's word on whether a controller has a feature.
struct Sign {
    file: PathBuf,
    feature: Feature,
    is_supported: bool,
}

impl Controllers {
    pub(crate) fn gather<'a>(catalog: &Catalog, rendered: impl Iterator<Item = &'a Manifest>) -> Self {
        let may_install = |it: &&Manifest| {
            ["kustomize-controller", "argocd", "FluxInstance"]
                .iter()
                .any(|word| it.text.contains(word))
                && it.deployer.is_none()
                || it.name == "kustomizations.kustomize.toolkit.fluxcd.io"
        };
        let manifests = rendered
            .filter(may_install)
            .map(|it| (it.place.file.to_path_buf(), it.object()));
        // A remote base is not rendered, but its address has the version.
        let overlays = catalog.overlays.iter().filter_map(|folder| {
            let (file, content) = kustomization::read(&catalog.bounds, folder)?;
            Some((file, content.ok()?))
        });
        let mut signs = Vec::new();
        for (file, object) in manifests.chain(overlays) {
            signs.extend(support_in(&object).into_iter().map(|(feature, is_supported)| Sign {
                file: file.clone(),
                feature,
                is_supported,
            }));
        }
        Self(signs)
    }

    /// Tells `gitops` what the controllers of the deployers in these files can do.
    pub(crate) fn inform(&self, gitops: &mut GitOps, files: &[&Path]) {
        let for_all = |feature| files.iter().filter_map(|file| self.support(feature, file)).min();
        gitops.flux_can_ignore = for_all(Feature::FluxIgnore);
        gitops.argocd_can_respect = for_all(Feature::ArgoCdRespect);
    }

    /// A repository can hold several clusters, so the signs nearest to the file count. Among those the oldest does.
    fn support(&self, feature: Feature, file: &Path) -> Option<bool> {
        let signs = self.0.iter().filter(|sign| sign.feature == feature);
        let nearest = signs.max_by_key(|sign| (nearness(&sign.file, file), !sign.is_supported))?;
        Some(nearest.is_supported)
    }
}
