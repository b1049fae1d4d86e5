//! Finds the workloads that share a deployer with one that sleeps, and do not sleep themselves.

use std::collections::HashMap;

use super::deployers::{Deployer, GitOps};
use super::reach::Reach;
use super::scope::Bystanders;
use crate::model::Workload;

/// The workloads that do not sleep, by the object that a fix for their deployer would change.
#[derive(Default)]
pub(crate) struct Spared(HashMap<String, Bystanders>);

impl Spared {
    pub(crate) fn gather<'a>(workloads: impl IntoIterator<Item = &'a Workload>, gitops: &GitOps) -> Self {
        let mut spared = Self::default();
        for workload in workloads {
            for holder in gitops.deployers(workload).iter().filter_map(Deployer::holder) {
                let known = spared.0.entry(holder).or_default();
                known.insert((workload.namespace.clone(), workload.id.clone()));
            }
        }
        spared
    }

    /// How far a rule for this workload may go in this deployer.
    pub(super) fn reach<'a>(
        &'a self,
        gitops: &'a GitOps,
        deployer: &Deployer<'_>,
        workload: &'a Workload,
    ) -> Reach<'a> {
        let in_cluster = deployer.holder().and_then(|holder| self.0.get(&holder));
        let in_files = gitops.scope.as_ref();
        Reach {
            workload,
            bystanders: in_cluster
                .into_iter()
                .chain(in_files.map(|it| &it.bystanders))
                .flatten()
                .collect(),
            has_unread_files: in_files.is_some_and(|scope| scope.has_unread_files),
            has_awake_namespaces: match in_files {
                Some(scope) => scope.has_awake_namespaces,
                None => !deployer.stays_in(&workload.namespace),
            },
        }
    }
}
