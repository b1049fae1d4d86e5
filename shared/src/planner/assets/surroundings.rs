//! What lies around an asset, and bears on its sleep.

use std::collections::{BTreeMap, HashMap};

use super::users::User;
use crate::model::node::Node;
use crate::model::observed::Observed;
use crate::model::workload::pod::LivePod;
use crate::savings::nodes::NodeInventory;

/// A read of the cluster that a decision on its assets needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AssetRead {
    Nodes,
    Inventory,
    Pods,
}

/// What has been read of the cluster for its assets so far.
#[derive(Default)]
pub(crate) struct AssetReads {
    /// The nodes, which a node group that is waking waits for.
    pub nodes: Observed<Vec<Node>>,
    /// The nodes with all that runs on them, which a node group's sleep would remove.
    pub inventory: Observed<NodeInventory>,
    /// The pods by namespace, which may be clients of a database.
    pub pods: Observed<HashMap<String, Vec<LivePod>>>,
}

/// The cluster's namespaces, and what runs on its nodes.
pub(crate) struct Surroundings<'a> {
    pub namespaces: BTreeMap<&'a str, User>,
    pub reads: &'a AssetReads,
    /// The groups that go down last.
    pub last_groups: Vec<&'a str>,
    /// For a preview, in which the pods of namespaces that would be asleep still run.
    pub is_preview: bool,
}
