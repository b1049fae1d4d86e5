//! What following a deployer takes.

use std::collections::HashMap;

use clusternap_core::model::fields::Fields;
use serde_json::Value;

use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::checkouts::Checkouts;
use crate::repository::scan::manifest::Manifest;
use crate::repository::scan::tools::Tools;

/// What is needed to follow a deployer to its source: the files, their checkouts and the tools.
pub(crate) struct Sources<'a> {
    pub catalog: &'a Catalog,
    pub checkouts: Checkouts<'a>,
    pub tools: &'a Tools,
    /// The addresses of Flux's GitRepositories by name. `None` where namesakes differ.
    addresses: HashMap<String, Option<String>>,
    /// The Secrets by which Argo CD knows its clusters.
    pub cluster_secrets: Vec<Value>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(catalog: &'a Catalog, tools: &'a Tools) -> Self {
        let mut addresses = HashMap::new();
        for manifest in catalog.files.values().flatten().filter(|it| it.kind == "GitRepository") {
            let address = manifest.object().optional("/spec/url");
            let known = addresses.entry(manifest.name.clone()).or_insert(address.clone());
            known.take_if(|known| Some(&*known) != address.as_ref());
        }
        let is_cluster =
            |it: &&Manifest| it.kind == "Secret" && it.text.contains(r#""argocd.argoproj.io/secret-type":"cluster""#);
        Self {
            cluster_secrets: catalog
                .files
                .values()
                .flatten()
                .filter(is_cluster)
                .map(Manifest::object)
                .collect(),
            checkouts: Checkouts::of(catalog),
            catalog,
            tools,
            addresses,
        }
    }

    pub(crate) fn address_of(&self, git_repository: &str) -> Option<&str> {
        self.addresses.get(git_repository)?.as_deref()
    }
}
