//! Reads nodes, and what may keep them up.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;

use super::api::Api;
use super::error::{ApiError, found};
use super::inventory::ApiGroups;
use super::paths::{self, live_pods, named, pages};
use crate::model::node::{Node, PlacedPod};
use crate::savings::nodes::{AutoscaledGroup, Budget, Pool};

impl Api {
    pub(crate) async fn nodes(&self) -> Result<Vec<Node>, ApiError> {
        self.list(&paths::of::<core::Node>(None), pages(250), |node| {
            Some(Node::parse(&node))
        })
        .await
    }

    pub(crate) async fn placed_pods(&self) -> Result<Vec<PlacedPod>, ApiError> {
        self.list(&paths::of::<core::Pod>(None), live_pods(250), |pod| {
            Some(PlacedPod::parse(&pod))
        })
        .await
    }

    pub(crate) async fn budgets(&self) -> Result<Vec<Budget>, ApiError> {
        let path = paths::of::<PodDisruptionBudget>(None);
        self.list(&path, pages(500), |it| Some(Budget::parse(&it))).await
    }

    pub(crate) async fn pools(&self, groups: &ApiGroups) -> Result<Vec<Pool>, ApiError> {
        let Some(version) = groups.versions("karpenter.sh").first() else {
            return Ok(vec![]);
        };
        let path = paths::of_resource("karpenter.sh", version, "nodepools", None);
        Ok(found(self.list(&path, pages(250), |it| Some(Pool(it))).await)?.unwrap_or_default())
    }

    /// `None` when Cluster Autoscaler has written no status.
    pub(crate) async fn autoscaled_groups(&self) -> Result<Option<Vec<AutoscaledGroup>>, ApiError> {
        let path = paths::of::<core::ConfigMap>(None);
        let statuses = self
            .list(&path, named("cluster-autoscaler-status"), |it| {
                Some(AutoscaledGroup::parse_all(&it))
            })
            .await?;
        Ok((!statuses.is_empty()).then(|| statuses.concat()))
    }
}
