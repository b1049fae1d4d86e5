//! Says what keeps each node up.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::pricing::{self, Market};
use super::rules::{AutoscaledGroup, Budget, Pool};
use crate::model::Time;
use crate::model::fields::Fields;
use crate::model::node::rate::Source;
use crate::model::node::{DO_NOT_DISRUPT, Node, PlacedPod, SAFE_TO_EVICT};
use crate::model::text::count;
use crate::savings::basis;

/// Of one kind, on one node.
const HOLDS_NAMED: usize = 5;

/// The kinds of thing that keep a node up. The hardest to get past comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HoldKind {
    Leaving,
    NoAutoscaler,
    GroupMinimum,
    DoNotDisrupt,
    DisruptionBudget,
    NodePool,
    Pod,
    Unknown,
}

/// One thing that keeps a node up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// What kind of thing it is.
    pub kind: HoldKind,
    /// What it is, in words.
    pub message: String,
}

/// A node that is up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holdout {
    /// The node's name.
    pub name: String,
    /// Its instance type.
    pub instance_type: Option<String>,
    pub(crate) spot: bool,
    /// Its node group or NodePool.
    pub group: Option<String>,
    /// What it costs in an hour.
    pub hourly: f64,
    pub(crate) priced_by: Source,
    /// What keeps it up.
    pub holds: Vec<Hold>,
}

impl Holdout {
    /// `m5.large`, or `m5.large, spot`.
    pub fn kind(&self) -> String {
        let instance_type = self.instance_type.as_deref().unwrap_or("unknown type");
        if self.spot {
            format!("{instance_type}, spot")
        } else {
            instance_type.into()
        }
    }
}

/// A cluster's nodes at one moment, the dearest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    /// The cluster's name.
    pub cluster: String,
    /// When the nodes were read.
    pub at: Time,
    /// How many namespaces slept.
    pub asleep: usize,
    /// How many nodes were up.
    pub count: usize,
    /// What they cost together in an hour.
    pub hourly: f64,
    /// The currency of the prices.
    pub currency: String,
    /// Which prices were used.
    pub prices: String,
    /// The nodes, the dearest first. The ledger keeps at most 200.
    pub nodes: Vec<Holdout>,
    /// What could not be read, and so may hold more.
    pub warnings: Vec<String>,
}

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
        self.autoscaled.is_some() || self.pods.iter().any(|pod| pod.is_of("cluster-autoscaler"))
    }

    /// With no list of its groups, Cluster Autoscaler is taken to manage them all, as it does on EKS by default.
    pub(crate) fn is_autoscaled(&self, group: Option<&str>) -> bool {
        match (&self.autoscaled, group) {
            (Some(all), Some(group)) if !all.is_empty() => AutoscaledGroup::find(all, group).is_some(),
            _ => self.has_cluster_autoscaler(),
        }
    }

    fn minimum(&self, group: &str) -> Option<i64> {
        let autoscaled = || Some(AutoscaledGroup::find(self.autoscaled.as_ref()?, group)?.minimum);
        self.minimums.get(group).copied().or_else(autoscaled)
    }
}

/// An inventory, indexed so that a node's holds cost no more than its own pods.
struct Index<'a> {
    inventory: &'a NodeInventory,
    pods: HashMap<&'a str, Vec<&'a PlacedPod>>,
    budgets: HashMap<&'a str, Vec<&'a Budget>>,
    /// By group: its nodes, and whether Cluster Autoscaler manages it.
    groups: HashMap<Option<&'a str>, (i64, bool)>,
    now: Time,
}

pub(crate) fn explain(
    cluster: &str,
    inventory: &NodeInventory,
    market: &Market<'_>,
    asleep: usize,
    now: Time,
) -> NodeReport {
    let index = Index::of(inventory, now);
    let describe = |node: &Node| {
        let (price, priced_by) = market.price(node);
        Holdout {
            name: node.name.clone(),
            instance_type: node.instance_type.clone(),
            spot: node.is_spot,
            group: node.pool.clone().or(node.group.clone()),
            hourly: market.tariff.discounted(price),
            priced_by,
            holds: abridge(index.holds(node)),
        }
    };
    let mut nodes: Vec<Holdout> = inventory.nodes.iter().map(describe).collect();
    nodes.sort_by(|a, b| b.hourly.total_cmp(&a.hourly));
    NodeReport {
        cluster: cluster.into(),
        at: now,
        asleep,
        count: nodes.len(),
        hourly: nodes.iter().fold(0.0, |sum, node| sum + node.hourly),
        currency: market.tariff.rates.currency.clone(),
        prices: basis::describe(market.tariff, &nodes.iter().map(|node| node.priced_by).collect()),
        nodes,
        warnings: inventory
            .warnings
            .iter()
            .cloned()
            .chain(pricing::failure(cluster, market.quotes))
            .collect(),
    }
}

fn hold(kind: HoldKind, message: impl Into<String>) -> Hold {
    Hold {
        kind,
        message: message.into(),
    }
}

impl<'a> Index<'a> {
    fn of(inventory: &'a NodeInventory, now: Time) -> Self {
        let mut index = Self {
            inventory,
            pods: HashMap::new(),
            budgets: HashMap::new(),
            groups: HashMap::new(),
            now,
        };
        for pod in inventory.pods.iter().filter(|pod| !pod.is_deleting) {
            index
                .pods
                .entry(pod.node.as_deref().unwrap_or_default())
                .or_default()
                .push(pod);
        }
        for budget in &inventory.budgets {
            index.budgets.entry(&budget.namespace).or_default().push(budget);
        }
        for group in inventory.nodes.iter().map(|node| node.group.as_deref()) {
            index
                .groups
                .entry(group)
                .or_insert_with(|| (0, inventory.is_autoscaled(group)))
                .0 += 1;
        }
        index
    }

    fn holds(&self, node: &Node) -> Vec<Hold> {
        if node.is_leaving {
            return vec![hold(HoldKind::Leaving, "nothing: it is being removed")];
        }
        let (group_size, is_autoscaled) = self.groups.get(&node.group.as_deref()).copied().unwrap_or_default();
        let pods = self.pods.get(node.name.as_str()).map_or(&[][..], Vec::as_slice);
        let mut holds: Vec<Hold> = pods.iter().filter_map(|pod| self.pod_hold(pod, node)).collect();
        if let Some(name) = &node.pool {
            let has_pods = pods.iter().any(|pod| !pod.goes_with_its_node());
            let pool = self.inventory.pools.iter().filter(|pool| pool.0.name() == name);
            let obstacles = pool.flat_map(|pool| pool.obstacles(has_pods, self.now));
            holds.extend(obstacles.map(|obstacle| hold(HoldKind::NodePool, format!("the NodePool {name} {obstacle}"))));
        } else if !is_autoscaled && !node.is_fargate {
            holds.push(hold(
                HoldKind::NoAutoscaler,
                "no autoscaler manages it, so it stays even when it is empty",
            ));
        }
        if let Some(group) = &node.group
            && let Some(minimum) = self.inventory.minimum(group).filter(|minimum| group_size <= *minimum)
        {
            holds.push(hold(
                HoldKind::GroupMinimum,
                format!("the group {group} is at its minimum of {minimum}"),
            ));
        }
        holds.extend(
            node.pinned_by
                .map(|key| hold(HoldKind::DoNotDisrupt, format!("the node has the annotation {key}"))),
        );
        if holds.is_empty() {
            holds.push(hold(
                HoldKind::Unknown,
                "nothing that was seen: it is empty, so look at its autoscaler's log",
            ));
        }
        holds
    }

    fn pod_hold(&self, pod: &PlacedPod, node: &Node) -> Option<Hold> {
        let name = format!("the pod {}/{}", pod.namespace, pod.name);
        let is_karpenters = node.pool.is_some();
        if is_karpenters && pod.undisturbed_until.is_some_and(|until| self.now < until) {
            return Some(hold(HoldKind::DoNotDisrupt, format!("{name} has {DO_NOT_DISRUPT}")));
        }
        if pod.goes_with_its_node() {
            return None;
        }
        if !is_karpenters && pod.is_safe_to_evict == Some(false) {
            return Some(hold(
                HoldKind::DoNotDisrupt,
                format!("{name} has {SAFE_TO_EVICT}: \"false\""),
            ));
        }
        let of_namespace = self.budgets.get(pod.namespace.as_str()).map_or(&[][..], Vec::as_slice);
        let budgets: Vec<&&Budget> = of_namespace.iter().filter(|budget| budget.covers(pod)).collect();
        if let Some(budget) = budgets.iter().find(|budget| budget.allowed == 0) {
            let message = format!(
                "the disruption budget {}/{} does not let {name} go",
                budget.namespace, budget.name
            );
            return Some(hold(HoldKind::DisruptionBudget, message));
        }
        let particular = if is_karpenters || pod.is_safe_to_evict == Some(true) {
            ""
        } else if pod.owner.is_none() {
            ", which has no controller to start it elsewhere"
        } else if pod.has_local_storage {
            ", which has local storage"
        } else if pod.namespace == "kube-system" && budgets.is_empty() {
            ", a system pod with no disruption budget"
        } else {
            ""
        };
        Some(hold(HoldKind::Pod, format!("{name}{particular}")))
    }
}

fn abridge(holds: Vec<Hold>) -> Vec<Hold> {
    let mut by_kind: BTreeMap<HoldKind, Vec<Hold>> = BTreeMap::new();
    for hold in holds {
        by_kind.entry(hold.kind).or_default().push(hold);
    }
    for (kind, holds) in &mut by_kind {
        let more = holds.len().saturating_sub(HOLDS_NAMED);
        holds.truncate(HOLDS_NAMED);
        holds.extend((more > 0).then(|| hold(*kind, format!("and {} like that", count(more, "more pod")))));
    }
    by_kind.into_values().flatten().collect()
}
