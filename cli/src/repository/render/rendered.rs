//! What a folder, an overlay or a chart comes to.

use std::path::PathBuf;

use crate::repository::scan::manifest::{Manifest, set};
use crate::repository::scan::obstacle::{Gap, Obstacle};

/// The objects that a folder, an overlay or a chart renders to, and what could not be rendered.
#[derive(Clone, Default)]
pub(crate) struct Rendered {
    pub manifests: Vec<Manifest>,
    /// The files, overlays and charts that went into it.
    pub used: Vec<PathBuf>,
    /// Those of the files that the deployer cannot do without. If one of them is broken, that is an error.
    pub needed: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
    /// Why the cluster may get something other than these manifests.
    pub doubt: Option<Obstacle>,
}

/// A deployer, and what it deploys.
pub(crate) struct Deployment {
    pub deployer: Manifest,
    pub rendered: Result<Rendered, Obstacle>,
    /// Why the cluster may get another deployer than this.
    pub doubt: Option<Obstacle>,
    /// Nothing among the files is known to deploy the deployer itself.
    pub is_root: bool,
    /// The file, overlay or values file from which a chain of deployers leads to it.
    pub environment: Option<String>,
}

impl Deployment {
    pub(crate) fn new(deployer: Manifest, rendered: Result<Rendered, Obstacle>) -> Self {
        Self {
            deployer,
            rendered,
            doubt: None,
            is_root: false,
            environment: None,
        }
    }
}

impl Rendered {
    pub(crate) fn extend(&mut self, other: Self) {
        self.manifests.extend(other.manifests);
        self.used.extend(other.used);
        self.needed.extend(other.needed);
        self.gaps.extend(other.gaps);
        self.doubt = self.doubt.take().or(other.doubt);
    }

    pub(crate) fn force_namespace(&mut self, namespace: &str) {
        self.set_namespace(namespace, |_| true);
    }

    pub(crate) fn default_namespace(&mut self, namespace: &str) {
        self.set_namespace(namespace, |manifest| manifest.namespace.is_empty());
    }

    fn set_namespace(&mut self, namespace: &str, is_for: impl Fn(&Manifest) -> bool) {
        for manifest in &mut self.manifests {
            if !namespace.is_empty() && manifest.kind != "Namespace" && is_for(manifest) {
                manifest.change(|object| set(object, &["metadata", "namespace"], namespace));
            }
        }
    }
}
