//! The objects that deploy a cluster's workloads, and which of them deploys a given one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::argocd::{Application, ArgoCd, other_ignored_fields};
use super::flux;
use super::ruling::helm_release;
use super::scope::DeployerScope;
use crate::model::{Kind, Time, Workload};

pub(crate) const ARGOCD_APPLICATIONS: &str = "Argo CD's Applications";
pub(crate) const ARGOCD_PROJECTS: &str = "Argo CD's AppProjects";
/// The name of the ConfigMap that holds Argo CD's settings.
pub const ARGOCD_SETTINGS: &str = "argocd-cm";
/// Among more deployers than this, a workload with no marks is not judged.
pub(crate) const MOST_CANDIDATES: usize = 20;

/// The objects of Argo CD and Flux that deploy a cluster's workloads.
#[derive(Clone, Debug, Default)]
pub struct GitOps {
    pub(super) argocd: ArgoCd,
    pub(super) flux: Vec<flux::Release>,
    /// Read from files, where workloads do not yet carry the marks of what deploys them.
    pub offline: bool,
    /// Whether Kustomizations have `spec.ignore`, when that is known.
    pub flux_can_ignore: Option<bool>,
    /// Whether Argo CD has the sync option `RespectIgnoreDifferences`, when that is known.
    pub argocd_can_respect: Option<bool>,
    /// For the one deployer of a repository that is being judged, all that its manifest deploys.
    pub scope: Option<DeployerScope>,
    /// What could not be read, and why.
    pub unreadable: BTreeMap<String, String>,
    /// When the reading began. A sync that started later is not in here.
    pub(crate) read_at: Option<Time>,
}

/// What deploys one workload.
pub(super) enum Deployer<'a> {
    Argo(&'a Application),
    Flux(&'a flux::Release),
    /// The workload names it, but it was not found.
    Unseen(String),
    Helm(String),
    Plain,
}

impl Deployer<'_> {
    pub(super) fn title(&self) -> Option<String> {
        match self {
            Self::Argo(application) => Some(application.title()),
            Self::Flux(release) => Some(release.title()),
            Self::Unseen(name) => Some(name.clone()),
            Self::Helm(release) => Some(format!("Helm release {release}")),
            Self::Plain => None,
        }
    }

    /// The object in Git that its ignore rules are in.
    pub(super) fn holder(&self) -> Option<String> {
        match self {
            Self::Argo(application) => Some(application.holder()),
            Self::Flux(release) => Some(release.title()),
            _ => None,
        }
    }

    /// Whether a rule of its own can be taken to reach no namespace but this one. An ApplicationSet's rule has to reach
    /// the namespaces that the set will generate, and its fix says so.
    pub(super) fn stays_in(&self, namespace: &str) -> bool {
        match self {
            Self::Argo(application) => application.set.is_some() || application.stays_in(namespace),
            Self::Flux(release) => release.has_one_namespace(),
            _ => true,
        }
    }
}

impl GitOps {
    /// Takes any object, and keeps those that matter.
    pub fn add(&mut self, object: &Value) {
        self.argocd.add(object);
        self.flux.extend(flux::Release::parse(object));
    }

    /// Takes the result of `system_wide_rules`. They count against a fix, and never for a verdict.
    pub fn add_system_wide_rules(&mut self, rules: &[Value]) {
        self.argocd.rules_in_files.extend_from_slice(rules);
    }

    /// Gives the groups and kinds of all that is deployed, so that system-wide rules for other kinds do not count.
    pub fn set_deployed_kinds(&mut self, kinds: BTreeSet<(String, String)>) {
        self.argocd.deployed_kinds = Some(kinds);
    }

    /// The fields whose changes in Git the Applications' syncs leave out, other than the switches of `kinds`.
    pub fn frozen_fields(&self, kinds: &[&Kind]) -> BTreeSet<String> {
        let respecting = self.argocd.applications.iter().filter(|it| it.respects_ignore_rules());
        respecting
            .flat_map(|it| other_ignored_fields(&self.argocd, it, kinds))
            .collect()
    }

    /// Gives a name or address by which Argo CD knows this cluster. It only chooses among Applications of one name,
    /// because a cluster can have any number of other names.
    pub(crate) fn prefer_destination(&mut self, destination: &str) {
        self.argocd.destinations.push(destination.into());
    }

    /// For an Argo CD that runs in this cluster.
    pub(crate) fn prefer_local(&mut self) {
        self.prefer_destination("https://kubernetes.default.svc");
        self.prefer_destination("in-cluster");
    }

    /// Whether Argo CD or Flux deploys the workload, and so may write to it with nobody asking.
    pub(crate) fn has_a_controller_for(&self, workload: &Workload) -> bool {
        let is_a_controller = |deployer: &Deployer<'_>| !matches!(deployer, Deployer::Helm(_) | Deployer::Plain);
        let managers = &workload.ownership.managers;
        self.deployers(workload).iter().any(is_a_controller) || managers.iter().any(|it| it.can_copy_live_values())
    }

    /// At least one. There are several where the objects do not settle which it is.
    pub(super) fn deployers<'a>(&'a self, workload: &Workload) -> Vec<Deployer<'a>> {
        if let Some(tracked) = self.argocd.tracked(workload, self.offline) {
            if tracked.applications.is_empty() {
                return vec![Deployer::Unseen(tracked.title)];
            }
            return tracked.applications.into_iter().map(Deployer::Argo).collect();
        }
        if let Some((name, found)) = flux::labelled(workload, &self.flux) {
            return vec![found.map_or(Deployer::Unseen(name), Deployer::Flux)];
        }
        let mut found = Vec::new();
        if self.offline {
            found.extend(
                self.argocd
                    .applications
                    .iter()
                    .filter(|it| it.may_deploy(workload))
                    .take(MOST_CANDIDATES + 1)
                    .map(Deployer::Argo),
            );
            found.extend(flux::candidates(workload, &self.flux).into_iter().map(Deployer::Flux));
        }
        if found.is_empty() {
            // A manifest's own namespace overrides the destination, so an Application for any namespace may deploy it.
            let may_revert = |it: &&Application| self.offline && it.is_automated && !it.is_published_chart;
            found.extend(self.argocd.applications.iter().find(may_revert).map(Deployer::Argo));
            found.push(helm_release(workload).map_or(Deployer::Plain, Deployer::Helm));
        }
        found
    }
}
