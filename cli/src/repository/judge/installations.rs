//! The installations of Argo CD in a repository. Each cluster may have its own, with its own `argocd-cm`.

use std::path::{Path, PathBuf};

use clusternap_core::gitops::ARGOCD_SETTINGS;
use serde_json::Value;

use crate::repository::render::walk::Walk;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::manifest::{Manifest, Place};

/// One installation of Argo CD.
struct Installation {
    /// The file of the deployer that installs it, or else of its `argocd-cm`.
    anchor: PathBuf,
    /// Its `argocd-cm`, unless a chart that was not fetched makes that.
    settings: Option<(Place, Value)>,
}

/// Every installation that the files show.
#[derive(Default)]
pub(crate) struct Installations(Vec<Installation>);

/// How many folders two paths have in common.
pub(crate) fn nearness(one: &Path, other: &Path) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}

impl Installations {
    pub(crate) fn gather(catalog: &Catalog, walk: &Walk) -> Self {
        let is_settings = |it: &&Manifest| it.kind == "ConfigMap" && it.name == ARGOCD_SETTINGS;
        let of_manifest = |manifest: &Manifest, anchor: &Path| Installation {
            anchor: anchor.into(),
            settings: Some((manifest.place.clone(), manifest.object())),
        };
        // `argocd-cm` is often a patch to a remote base, so the files count too. What is rendered overrides them.
        let loose = walk.loose.iter().flat_map(|it| &it.manifests);
        let in_files = catalog.files.values().flatten().chain(loose).filter(is_settings);
        let mut all: Vec<Installation> = in_files.map(|it| of_manifest(it, &it.place.file)).collect();
        for deployment in &walk.deployments {
            let anchor = &deployment.deployer.place.file;
            let manifests = deployment.rendered.iter().flat_map(|it| &it.manifests);
            all.extend(manifests.filter(is_settings).map(|it| of_manifest(it, anchor)));
            if deployment.deployer.text.contains(r#""chart":"argo-cd""#) {
                all.push(Installation {
                    anchor: anchor.to_path_buf(),
                    settings: None,
                });
            }
        }
        Self(all)
    }

    /// The `argocd-cm` of the installations nearest to a deployer's file, or of all of them if there is no deployer.
    pub(crate) fn settings_for(&self, file: Option<&Path>) -> impl Iterator<Item = &(Place, Value)> {
        let distance = move |it: &Installation| file.map(|file| nearness(&it.anchor, file));
        let best = self.0.iter().map(distance).max().flatten();
        let nearest = self.0.iter().filter(move |it| distance(it) == best);
        nearest.filter_map(|it| it.settings.as_ref())
    }
}
