//! All that was read of a cluster's nodes, and of what may keep them up.

use std::collections::BTreeMap;

use super::budgets::Budget;
use super::cluster_autoscaler::AutoscaledGroup;
use super::karpenter::Pool;
use crate::model::node::{CLUSTER_AUTOSCALER, Node, PlacedPod};

/// What was read of a cluster.
#[derive(Default)]
pub(crate) struct NodeInventory {
    pub nodes: Vec<Node>,
    pub pods: Vec<PlacedPod>,
    pub budgets: Vec<Budget>,
    pub pools: Vec<Pool>,
    /// `None` when Cluster Autoscaler has written no status.
    pub autoscaled: Option<Vec<AutoscaledGroup>>,
    /// From EKS, by group.
    pub minimums: BTreeMap<String, i64>,
    pub warnings: Vec<String>,
}

impl NodeInventory {
    pub(crate) fn has_cluster_autoscaler(&self) -> bool {
        self.autoscaled.is_some() || self.pods.iter().any(|pod| pod.is_of(CLUSTER_AUTOSCALER))
    }

    /// With no list of its groups, Cluster Autoscaler is taken to manage them all, as it does on EKS by default.
    pub(crate) fn is_autoscaled(&self, group: Option<&str>) -> bool {
        match (&self.autoscaled, group) {
            (Some(all), Some(group)) if !all.is_empty() => AutoscaledGroup::find(all, group).is_some(),
            _ => self.has_cluster_autoscaler(),
        }
    }

    pub(super) fn minimum(&self, group: &str) -> Option<i64> {
        let autoscaled = || Some(AutoscaledGroup::find(self.autoscaled.as_ref()?, group)?.minimum);
        self.minimums.get(group).copied().or_else(autoscaled)
    }
}
