//! What is true of a cluster as a whole, as its last tick found it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::node::NodeWatch;

/// A namespace that is not managed, though it has a key that was meant for ClusterNap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stray {
    /// The namespace's name.
    pub name: String,
    /// What is wrong with the key.
    pub message: String,
}

impl fmt::Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not opted in: {}", self.name, self.message)
    }
}

/// A cluster's last tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Heartbeat {
    /// The cluster's name.
    pub cluster: String,
    /// The last tick that reached it.
    pub seen: Option<Time>,
    /// Why the last tick failed.
    pub error: Option<String>,
    /// How many ticks in a row have failed.
    pub failed_ticks: u32,
    /// Who paused the cluster, if it is paused.
    pub paused_by: Option<String>,
    /// When that pause ends by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_until: Option<Time>,
    /// How many nodes it has.
    pub nodes: Option<u64>,
    /// Namespaces in which something is off.
    pub sleeping: usize,
    /// When the workloads of all its managed namespaces were last read.
    pub inventory_at: Option<Time>,
    /// No longer ticked. The row stays so that its savings can be found.
    pub removed: bool,
    /// How many seconds the cluster's clock is ahead of the installation's. The times here are by the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_skew: Option<i32>,
    /// The first few of its namespaces that were meant to be opted in, and are not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub strays: Vec<Stray>,
    /// What is kept about its nodes from one tick to the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_watch: Option<NodeWatch>,
}

impl Heartbeat {
    /// Whether no tick has reached the cluster in the last five minutes.
    pub fn is_stale(&self, now: Time) -> bool {
        let cluster_now = now + chrono::TimeDelta::seconds(self.clock_skew.unwrap_or(0).into());
        self.seen
            .is_none_or(|seen| cluster_now - seen > chrono::TimeDelta::minutes(5))
    }
}
