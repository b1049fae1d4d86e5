//! The savings of a stretch of time, as they are shown.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::nodes::NodeReport;
use super::proof::Proof;
use super::{Money, Nodes, amount, percent};
use crate::model::{Resources, Time};

/// One row of a savings report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    /// What the row stands for.
    pub name: String,
    /// What it saved and lost.
    #[serde(flatten)]
    pub money: Money,
    /// The resource-hours that were off.
    pub saved_hours: Resources,
    /// What it would have cost with no sleep. `None` unless that was recorded for the whole period.
    pub whole: Option<f64>,
    /// Its own rate of saving: what it saved, as a percentage of its own `whole`.
    pub percent: Option<f64>,
    /// The same for what its dry runs would have saved.
    pub projected_percent: Option<f64>,
    /// What it saved, as a percentage of the report's `whole`. These add up to the total's rate.
    pub percent_of_whole: Option<f64>,
}

impl Line {
    /// Its rate of saving as a table shows it. A row that only had dry runs shows their rate, in brackets.
    pub fn rate(&self) -> Option<String> {
        if self.money.saved == 0.0 && self.money.projected > 0.0 {
            return Some(format!("({:.1}%)", self.projected_percent?));
        }
        Some(format!("{:.1}%", self.percent?))
    }

    pub(super) fn with_rates(self, own_whole: Option<f64>, whole_of_all: Option<f64>) -> Self {
        let Money { saved, projected, .. } = self.money;
        Self {
            whole: own_whole,
            percent: own_whole.map(|whole| percent(saved, whole)),
            projected_percent: own_whole.map(|whole| percent(projected, whole)),
            percent_of_whole: whole_of_all.map(|whole| percent(saved, whole)),
            ..self
        }
    }
}

/// The savings of a stretch of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// When the stretch begins.
    pub from: Time,
    /// When the stretch ends.
    pub to: Time,
    /// The currency of every amount.
    pub currency: String,
    /// How the savings are worked out.
    pub method: String,
    /// Which prices were used.
    pub prices: Vec<String>,
    /// All rows together.
    pub total: Money,
    /// What the managed namespaces' requests would have cost with no sleep. `None` unless every day has that.
    pub whole: Option<f64>,
    /// The total saving as a percentage of `whole`.
    pub percent: Option<f64>,
    /// The savings of each group.
    pub rows: Vec<Line>,
    /// The fewest and the most nodes of each cluster.
    pub nodes: BTreeMap<String, Nodes>,
    /// What each cluster's nodes really cost.
    pub proof: Vec<Proof>,
    /// How `proof` is worked out.
    pub proof_method: String,
    /// For each cluster, the nodes that were still up in its latest night.
    pub still_up: Vec<NodeReport>,
    /// They slept, but what that saved is unknown.
    pub no_requests: BTreeSet<String>,
    /// Every label that the rows could be grouped by.
    pub labels: BTreeSet<String>,
    /// What may make the figures incomplete.
    pub warnings: Vec<String>,
}

impl Report {
    /// All rows together, as one more row.
    pub fn total_line(&self) -> Line {
        let line = Line {
            name: "total".into(),
            money: self.total.clone(),
            saved_hours: self.rows.iter().map(|row| row.saved_hours).sum(),
            ..Line::default()
        };
        line.with_rates(self.whole, self.whole)
    }

    /// `12.3% of the 1,000.00 USD that …`, or why that is not known.
    pub fn share(&self) -> String {
        match self.whole.zip(self.percent) {
            Some((whole, percent)) => format!(
                "{percent:.1}% of the {} that the managed namespaces would have cost with no sleep",
                amount(whole, &self.currency)
            ),
            None => "an unknown share of the whole, which was not recorded for all of this period".into(),
        }
    }
}
