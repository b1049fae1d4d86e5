//! Finds clusters by EKS tag.

use futures::{StreamExt, stream};

use crate::aws::AwsError;
use crate::commands::dispatch::Invocation;
use crate::config::{Cluster, Discovery, Endpoint};
use crate::ledger::LedgerError;
use crate::model::status::Heartbeat;
use crate::model::{Invalid, ReconcileRequest, Trigger};
use crate::reconciler::pass::Environment;

const DESCRIBES_AT_ONCE: usize = 8;

/// Finds EKS clusters by their tags.
pub struct ClusterFinder<'a> {
    env: Environment<'a>,
}

/// Why a cluster was not found.
#[derive(Debug, thiserror::Error)]
pub enum FindError {
    /// The file does not list it, and it is not found by tag.
    #[error(transparent)]
    Unknown(Invalid),
    /// It may have a tag that the file looks for, but EKS did not say.
    #[error(transparent)]
    Aws(AwsError),
}

impl<'a> ClusterFinder<'a> {
    pub(crate) fn new(env: Environment<'a>) -> Self {
        Self { env }
    }

    /// A configured cluster, or one found by tag.
    pub async fn find(&self, name: &str) -> Result<Cluster, FindError> {
        let mut failure = match self.env.config.cluster(name) {
            Ok(cluster) => return Ok(cluster.clone()),
            Err(unknown) => FindError::Unknown(unknown),
        };
        let mut retired = None;
        let mut is_in_doubt = false;
        for discovery in &self.env.config.discover {
            let Some(eks_name) = name.strip_prefix(&discovery.prefix) else {
                continue;
            };
            match self.describe(discovery, eks_name).await {
                Ok(Some(cluster)) if !cluster.retired => return Ok(cluster),
                Ok(untagged) => retired = retired.or(untagged),
                Err(cause) => {
                    failure = FindError::Aws(cause);
                    is_in_doubt = true;
                }
            }
        }
        // A cluster that has lost its tag is woken. The source that failed may be the one whose tag it has.
        if is_in_doubt {
            Err(failure)
        } else {
            retired.ok_or(failure)
        }
    }

    async fn describe(&self, discovery: &Discovery, eks_name: &str) -> Result<Option<Cluster>, AwsError> {
        let is_tagged = self
            .env
            .connector
            .eks
            .is_tagged(discovery, eks_name, self.env.clock.now())
            .await?;
        let cluster = Cluster::new(
            &format!("{}{eks_name}", discovery.prefix),
            Endpoint::Eks(discovery.eks(eks_name)),
        );
        Ok(is_tagged.map(|is_tagged| Cluster {
            retired: !is_tagged,
            ..cluster
        }))
    }

    /// The clusters that the file does not list, and what could not be searched.
    pub async fn discover(&self) -> (Vec<Cluster>, Vec<String>) {
        let mut clusters: Vec<Cluster> = Vec::new();
        let mut failures = Vec::new();
        let heartbeats = self.heartbeats().await.unwrap_or_else(|error| {
            failures.push(format!("clusters that have lost their tag are missed: {error}"));
            vec![]
        });
        // One that has lost its tag is still visited until it is awake.
        let is_wanted = |cluster: &Cluster| {
            !cluster.retired
                || heartbeats
                    .iter()
                    .any(|it| it.cluster == cluster.name && it.sleeping > 0)
        };
        for discovery in &self.env.config.discover {
            for described in self.describe_all(discovery).await {
                let cluster = match described {
                    Ok(Some(cluster)) if is_wanted(&cluster) => cluster,
                    Ok(_) => continue,
                    Err(cause) => {
                        failures.push(cause.to_string());
                        continue;
                    }
                };
                let mut known = self.env.config.clusters.iter().chain(&clusters);
                match known.find(|known| known.endpoint == cluster.endpoint || known.name == cluster.name) {
                    Some(known) if known.endpoint != cluster.endpoint => failures.push(format!(
                        "two clusters are named {}; give one source under `discover` a `prefix`",
                        cluster.name
                    )),
                    Some(_) => {}
                    None => clusters.push(cluster),
                }
            }
        }
        (clusters, failures)
    }

    async fn heartbeats(&self) -> Result<Vec<Heartbeat>, LedgerError> {
        match self.env.ledger {
            Some(ledger) if !self.env.config.discover.is_empty() => ledger.heartbeats().await,
            _ => Ok(vec![]),
        }
    }

    async fn describe_all(&self, discovery: &Discovery) -> Vec<Result<Option<Cluster>, AwsError>> {
        let names = match self.env.connector.eks.list(discovery, self.env.clock.now()).await {
            Ok(names) => names,
            Err(cause) => return vec![Err(cause)],
        };
        let descriptions: Vec<_> = names.iter().map(|name| self.describe(discovery, name)).collect();
        stream::iter(descriptions).buffered(DESCRIBES_AT_ONCE).collect().await
    }

    /// Gives each discovered cluster a tick of its own. Returns what went wrong.
    pub(crate) async fn fan_out(&self) -> Vec<String> {
        let (clusters, mut failures) = self.discover().await;
        let Some(dispatch) = self.env.dispatch else {
            return vec!["there is nothing to hand the discovered clusters to".into()];
        };
        for cluster in clusters {
            let tick = Invocation::Reconcile(ReconcileRequest {
                cluster: cluster.name,
                trigger: Trigger::Tick,
            });
            failures.extend(dispatch.send(tick).await.err().map(|error| error.to_string()));
        }
        failures
    }
}
