//! How to reach each cluster: the one part of the file that a wake needs.

use std::path::{Path, PathBuf};

use super::endpoint::{ArgoLocation, Eks, Endpoint, Kubeconfig};
use super::file;
use super::traffic::Traffic;
use crate::model::Invalid;

/// The name of the one cluster when the file lists none.
pub const DEFAULT_CLUSTER: &str = "default";

/// One cluster that ClusterNap manages.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// Its name in commands, pages and the ledger.
    pub name: String,
    /// How to reach it.
    pub endpoint: Endpoint,
    /// Where its Argo CD runs, if that is in another cluster.
    pub argocd: Option<ArgoLocation>,
    /// The most namespaces that may wake at once on their schedules.
    pub max_waking: Option<usize>,
    /// Its own source of request counts.
    pub traffic: Option<Traffic>,
    /// It has left the file or lost its tag, or the process is leaving it, so it only wakes.
    pub(crate) retired: bool,
}

impl Cluster {
    /// A cluster with no optional settings.
    pub fn new(name: &str, endpoint: Endpoint) -> Self {
        Self {
            name: name.into(),
            endpoint,
            argocd: None,
            max_waking: None,
            traffic: None,
            retired: false,
        }
    }

    pub(crate) fn eks(&self) -> Option<&Eks> {
        match &self.endpoint {
            Endpoint::Eks(eks) => Some(eks),
            Endpoint::Kubeconfig(_) | Endpoint::Pinned(_) => None,
        }
    }

    pub(super) fn ambient() -> Self {
        Self::new(DEFAULT_CLUSTER, Endpoint::Kubeconfig(Kubeconfig::default()))
    }

    pub(super) fn build(raw: file::Cluster, folder: &Path) -> Result<Self, Invalid> {
        let name = raw.name;
        if name.is_empty() || name.len() > 100 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err(format!("the cluster name `{name}` must be 1 to 100 letters, digits, `-`, `_` or `.`").into());
        }
        if raw.max_waking == Some(0) {
            return Err("`maxWaking: 0` would wake nothing; leave it out for no cap".into());
        }
        let endpoint = match (raw.eks, raw.kubeconfig) {
            (Some(eks), None) => Endpoint::Eks(eks),
            (None, Some(Kubeconfig { path, context })) => {
                let resolve = |path: PathBuf| match (path.strip_prefix("~"), std::env::home_dir()) {
                    (Ok(rest), Some(home)) => home.join(rest),
                    _ => folder.join(path),
                };
                Endpoint::Kubeconfig(Kubeconfig {
                    path: path.map(resolve),
                    context,
                })
            }
            _ => return Err(format!("cluster `{name}` needs exactly one of `eks` and `kubeconfig`").into()),
        };
        Ok(Self {
            argocd: raw.argocd,
            max_waking: raw.max_waking,
            traffic: raw.traffic.map(Traffic::build).transpose()?,
            ..Self::new(&name, endpoint)
        })
    }
}
