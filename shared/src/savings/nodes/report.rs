//! A cluster's nodes at one moment, each with its price and with what keeps it up.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::holds::Hold;
use crate::config::Tariff;
use crate::model::node::rate::Source;
use crate::model::{Resources, Time};
use crate::savings::{basis, cost};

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
    /// Its price before any discount, and its capacity. With them, it can be priced again when the prices change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) list_price: Option<f64>,
    #[serde(default)]
    pub(crate) capacity: Resources,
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
    /// How many of those slept by their schedules, and not because they were idle.
    #[serde(default)]
    pub(crate) scheduled: usize,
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

/// How deeply a cluster sleeps. Previews are idle by day too, so the namespaces that sleep by a schedule count first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Depth {
    pub scheduled: usize,
    pub asleep: usize,
}

impl NodeReport {
    pub(crate) fn depth(&self) -> Depth {
        Depth {
            scheduled: self.scheduled,
            asleep: self.asleep,
        }
    }

    /// Of one cluster's reports, the one of its last night: the deepest in the day up to the latest report.
    pub(crate) fn of_last_night(reports: Vec<Self>) -> Option<Self> {
        let latest = reports.iter().map(|report| report.at).max()?;
        let recent = reports.into_iter().filter(|it| latest - it.at < TimeDelta::days(1));
        recent.max_by_key(|report| (report.depth(), report.at))
    }

    /// Prices a stored report by today's tariff, as every other figure of the past is.
    pub(crate) fn reprice(&mut self, tariff: &Tariff) {
        // An earlier release stored too little for that.
        if self.nodes.iter().any(|node| node.list_price.is_none()) {
            return;
        }
        let listed = |nodes: &[Holdout]| nodes.iter().fold(0.0, |sum, node| sum + node.hourly);
        let before = listed(&self.nodes);
        for node in &mut self.nodes {
            let is_from_aws = matches!(node.priced_by, Source::AwsOnDemand | Source::AwsSpot);
            let quoted = node.list_price.filter(|_| is_from_aws && !tariff.has_own_rates);
            let (price, source) = match (quoted, tariff.price_of_type(node.instance_type.as_ref())) {
                (Some(price), _) => (price, node.priced_by),
                (None, Some(price)) => (price, Source::NodePrices),
                (None, None) => (cost(node.capacity, &tariff.rates), Source::Rates),
            };
            node.hourly = tariff.discounted(price);
            node.list_price = Some(price);
            node.priced_by = source;
        }
        // The nodes that the ledger did not keep are taken to have changed as the others have.
        let factor = if before > 0.0 { self.hourly / before } else { 1.0 };
        self.hourly = listed(&self.nodes) * factor;
        self.currency.clone_from(&tariff.rates.currency);
        self.prices = basis::describe(tariff, &self.nodes.iter().map(|node| node.priced_by).collect());
    }
}
