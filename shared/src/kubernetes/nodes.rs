//! Reads nodes, and what may keep them up.

use serde_json::Value;

use super::api::Api;
use super::error::{ApiError, found};
use super::inventory::ApiGroups;
use crate::model::node::{Node, PlacedPod};
use crate::savings::nodes::{AutoscaledGroup, Budget, Pool};

impl Api {
    pub(crate) async fn nodes(&self) -> Result<Vec<Node>, ApiError> {
        self.list("/api/v1/nodes", 250, |node| Some(Node::parse(node))).await
    }

    pub(crate) async fn placed_pods(&self) -> Result<Vec<PlacedPod>, ApiError> {
        let path = "/api/v1/pods?fieldSelector=status.phase%21%3DSucceeded,status.phase%21%3DFailed";
        self.list(path, 250, |pod| Some(PlacedPod::parse(pod))).await
    }

    pub(crate) async fn budgets(&self) -> Result<Vec<Budget>, ApiError> {
        self.list("/apis/policy/v1/poddisruptionbudgets", 500, |it| {
            Some(Budget::parse(it))
        })
        .await
    }

    pub(crate) async fn pools(&self, groups: &ApiGroups) -> Result<Vec<Pool>, ApiError> {
        let Some(version) = groups.versions("karpenter.sh").first() else {
            return Ok(vec![]);
        };
        let path = format!("/apis/karpenter.sh/{version}/nodepools");
        Ok(found(self.list(&path, 250, |it| Some(Pool(it.clone()))).await)?.unwrap_or_default())
    }

    /// `None` when Cluster Autoscaler has written no status.
    pub(crate) async fn autoscaled_groups(&self) -> Result<Option<Vec<AutoscaledGroup>>, ApiError> {
        let path = "/api/v1/configmaps?fieldSelector=metadata.name%3Dcluster-autoscaler-status";
        let statuses = self
            .list(path, 10, |it: &Value| Some(AutoscaledGroup::parse_all(it)))
            .await?;
        Ok((!statuses.is_empty()).then(|| statuses.concat()))
    }
}
