//! EKS managed node groups.

use aws_config::retry::RetryConfig;
use aws_sdk_eks::error::ProvideErrorMetadata;
use aws_sdk_eks::types::{Nodegroup, NodegroupScalingConfig, NodegroupStatus};
use futures::future::join_all;

use super::eks::EksAccess;
use super::error::AwsError;
use crate::config::endpoint::Eks;
use crate::model::Time;
use crate::model::asset::{Asset, AssetKind, Sizes, Status};

impl EksAccess {
    pub(crate) async fn describe_node_group(
        &self,
        eks: &Eks,
        name: &str,
        now: Time,
    ) -> Result<Option<Asset>, AwsError> {
        let request = self
            .client(eks, now)
            .await?
            .describe_nodegroup()
            .cluster_name(&eks.name)
            .nodegroup_name(name);
        match request.send().await {
            Ok(described) => Ok(described.nodegroup.and_then(|group| read(name, group))),
            Err(error) if error.code() == Some("ResourceNotFoundException") => Ok(None),
            Err(error) => Err(AwsError::of_read("eks:DescribeNodegroup failed", &error)),
        }
    }

    pub(crate) async fn list_node_groups(&self, eks: &Eks, now: Time) -> Result<Vec<Asset>, AwsError> {
        let pages = self
            .client(eks, now)
            .await?
            .list_nodegroups()
            .cluster_name(&eks.name)
            .into_paginator();
        let names: Vec<String> = pages
            .items()
            .send()
            .try_collect()
            .await
            .map_err(|error| AwsError::of_read("eks:ListNodegroups failed", &error))?;
        let describe = async |name: &String| {
            let unreadable = |error: AwsError| {
                Some(Asset::new(
                    AssetKind::NodeGroup,
                    name,
                    Status::Unreadable(error.to_string()),
                ))
            };
            self.describe_node_group(eks, name, now)
                .await
                .unwrap_or_else(unreadable)
        };
        Ok(join_all(names.iter().map(describe))
            .await
            .into_iter()
            .flatten()
            .collect())
    }

    pub(crate) async fn resize(
        &self,
        eks: &Eks,
        name: &str,
        sizes: Sizes,
        token: Option<String>,
        now: Time,
    ) -> Result<(), AwsError> {
        let client = self.client(eks, now).await?;
        let scaling = NodegroupScalingConfig::builder()
            .set_min_size(sizes.min.try_into().ok())
            .set_desired_size(sizes.desired.try_into().ok());
        let request = client
            .update_nodegroup_config()
            .cluster_name(&eks.name)
            .nodegroup_name(name)
            .scaling_config(scaling.build())
            .set_client_request_token(token);
        // A refusal of the SDK's second try would hide that its first had landed.
        let once = aws_sdk_eks::config::Builder::default().retry_config(RetryConfig::disabled());
        request.customize().config_override(once).send().await?;
        Ok(())
    }
}

fn read(name: &str, group: Nodegroup) -> Option<Asset> {
    let status = match group.status? {
        NodegroupStatus::Deleting => return None,
        NodegroupStatus::Active => Status::Running,
        NodegroupStatus::Updating | NodegroupStatus::Creating => Status::Changing,
        other => Status::Busy(other.to_string()),
    };
    let scaling = group.scaling_config?;
    let size = |value: Option<i32>| i64::from(value.unwrap_or_default());
    Some(Asset {
        uid: group.nodegroup_arn.unwrap_or_default(),
        version: group.modified_at.map(|time| time.to_string()).unwrap_or_default(),
        tags: group.tags.unwrap_or_default().into_iter().collect(),
        sizes: Sizes {
            min: size(scaling.min_size),
            desired: size(scaling.desired_size),
        },
        max_size: size(scaling.max_size),
        ..Asset::new(AssetKind::NodeGroup, name, status)
    })
}
