//! All that is asked of AWS beyond the way into a cluster: assets and prices. The simulation puts an account in memory behind it.

use async_trait::async_trait;

use super::eks::EksAccess;
use super::error::AwsError;
use super::writes::outcome;
use crate::config::endpoint::Eks;
use crate::model::Time;
use crate::model::asset::{Asset, Change};
use crate::model::node::Offer;
use crate::planner::Outcome;

/// The calls to AWS for node groups, databases and prices.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// All of the cluster's, tagged or not.
    async fn node_groups(&self, eks: &Eks, now: Time) -> Result<Vec<Asset>, AwsError>;

    /// All instances and clusters in the cluster's account and region.
    async fn databases(&self, eks: &Eks, now: Time) -> Result<Vec<Asset>, AwsError>;

    /// `None` when there is no such group.
    async fn node_group(&self, eks: &Eks, name: &str, now: Time) -> Result<Option<Asset>, AwsError>;

    /// In USD an hour, or `None` when AWS lists no such thing. `eks` is the cluster, if it is reached through EKS.
    async fn price(&self, eks: Option<&Eks>, offer: &Offer, now: Time) -> Result<Option<f64>, AwsError>;

    /// One try. The planner decides about another.
    async fn change(&self, eks: &Eks, asset: &Asset, change: &Change, now: Time) -> Outcome;
}

#[async_trait]
impl Cloud for EksAccess {
    async fn node_group(&self, eks: &Eks, name: &str, now: Time) -> Result<Option<Asset>, AwsError> {
        self.describe_node_group(eks, name, now).await
    }

    async fn price(&self, eks: Option<&Eks>, offer: &Offer, now: Time) -> Result<Option<f64>, AwsError> {
        self.quote(eks, offer, now).await
    }
    async fn node_groups(&self, eks: &Eks, now: Time) -> Result<Vec<Asset>, AwsError> {
        self.list_node_groups(eks, now).await
    }

    async fn databases(&self, eks: &Eks, now: Time) -> Result<Vec<Asset>, AwsError> {
        self.list_databases(eks, now).await
    }

    async fn change(&self, eks: &Eks, asset: &Asset, change: &Change, now: Time) -> Outcome {
        let (action, result) = match change {
            Change::Resize { sizes, token } => (
                "eks:UpdateNodegroupConfig".into(),
                self.resize(eks, &asset.id, *sizes, token.clone(), now).await,
            ),
            Change::Stop => (
                format!("rds:Stop{}", asset.kind.title()),
                self.stop_database(eks, asset, now).await,
            ),
            Change::Start => (
                format!("rds:Start{}", asset.kind.title()),
                self.start_database(eks, asset, now).await,
            ),
        };
        outcome(&action, result)
    }
}
