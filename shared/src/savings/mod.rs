//! Savings: requests × replicas × hours really off × price. An estimate, and labelled as one.

pub(crate) mod basis;
mod builder;
mod export;
pub mod forecast;
mod grouping;
pub(crate) mod meters;
pub mod nodes;
pub mod oversight;
mod period;
pub(crate) mod proof;
mod reports;
pub(crate) mod requested;
pub(crate) mod requests;
pub(crate) mod shares;
#[cfg(test)]
mod tests;
#[cfg(feature = "xlsx")]
mod workbook;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use builder::ReportBuilder;
use chrono::{NaiveDate, NaiveTime, TimeDelta};
pub use grouping::Grouping;
pub use period::Period;
pub use proof::Proof;
pub use reports::{Line, Report};
use serde::{Deserialize, Serialize};
use thousands::Separable;

use crate::config::Prices;
use crate::model::event::{Span, UsageKind};
use crate::model::node::rate::Rate;
use crate::model::{Labels, Ref, Resources, Time};

/// How savings are worked out, as it is printed with each report.
pub const METHOD: &str =
    "An estimate: requests × replicas × hours really off × price. Money is saved only when nodes go away.";

/// A namespace's spans within one UTC day, as the ledger keeps them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Intervals {
    pub cluster: String,
    pub namespace: String,
    pub labels: Labels,
    pub spans: Vec<Span>,
    pub no_requests: Vec<Ref>,
}

/// The same, with what they are priced at.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rated {
    #[serde(flatten)]
    pub intervals: Intervals,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
}

/// Resource-hours by what became of them. Prices are applied only when they are shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// What was off.
    pub saved: Resources,
    /// By who scaled the workload back up.
    pub lost: BTreeMap<String, Resources>,
    /// What dry runs would have saved.
    pub projected: Resources,
}

impl Totals {
    /// Adds the part of `span` that lies in `range`.
    pub fn add(&mut self, span: &Span, range: &Range<Time>) {
        let length = span.to.min(range.end) - span.from.max(range.start);
        if length <= TimeDelta::zero() {
            return;
        }
        *match &span.kind {
            UsageKind::Saved => &mut self.saved,
            UsageKind::Lost(by) => self.lost.entry(by.clone()).or_default(),
            UsageKind::Projected => &mut self.projected,
        } += span.usage * hours(length);
    }

    /// Adds other totals to these.
    pub fn merge(&mut self, other: &Self) {
        self.saved += other.saved;
        self.projected += other.projected;
        other
            .lost
            .iter()
            .for_each(|(by, usage)| *self.lost.entry(by.clone()).or_default() += *usage);
    }

    pub(crate) fn priced(&self, prices: &Prices) -> Money {
        Money {
            saved: cost(self.saved, prices),
            lost: cost(self.lost.values().copied().sum(), prices),
            lost_by: self
                .lost
                .iter()
                .map(|(by, usage)| (by.clone(), cost(*usage, prices)))
                .collect(),
            projected: cost(self.projected, prices),
        }
    }
}

/// Totals at their prices.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Money {
    /// What sleeps saved.
    pub saved: f64,
    /// What scale-back-ups lost.
    pub lost: f64,
    pub(crate) lost_by: BTreeMap<String, f64>,
    /// What dry runs would have saved.
    pub projected: f64,
}

impl Money {
    /// Adds other amounts to these.
    pub fn merge(&mut self, other: &Self) {
        self.saved += other.saved;
        self.lost += other.lost;
        self.projected += other.projected;
        for (by, lost) in &other.lost_by {
            *self.lost_by.entry(by.clone()).or_default() += lost;
        }
    }
    /// `flux 1.20 USD, helm 0.10 USD`.
    pub fn causes(&self, currency: &str) -> String {
        self.lost_by
            .iter()
            .map(|(by, lost)| format!("{by} {}", amount(*lost, currency)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// The fewest and the most nodes that a cluster had.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nodes {
    /// The fewest.
    pub min: u64,
    /// The most.
    pub max: u64,
}

impl Nodes {
    /// The range that covers both.
    pub fn widen(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}

impl std::fmt::Display for Nodes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.min == self.max {
            write!(f, "always {}", self.min)
        } else {
            write!(f, "{} to {}", self.min, self.max)
        }
    }
}

/// A length of time in hours.
pub fn hours(length: TimeDelta) -> f64 {
    length.as_seconds_f64() / 3600.0
}

/// What some resource-hours cost.
pub fn cost(hours: Resources, prices: &Prices) -> f64 {
    hours.cpu * prices.cpu_hour + hours.gib * prices.gib_hour + hours.gpu * prices.gpu_hour
}

/// Writes an amount of money with two decimals and its currency.
pub fn amount(value: f64, currency: &str) -> String {
    format!("{} {currency}", figure(value, 2))
}

/// With thousands separators.
pub fn figure(value: f64, decimals: usize) -> String {
    // A sum that rounds to nothing has no sign.
    let rounded = format!("{value:.decimals$}").parse::<f64>().unwrap_or(value) + 0.0;
    format!("{rounded:.decimals$}").separate_with_commas()
}

/// 100 × `part` ÷ `whole`, and 0 of nothing.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

/// The times from the start of a day in UTC to the start of the next day.
pub fn day_range(day: NaiveDate) -> Range<Time> {
    let start = day.and_time(NaiveTime::MIN).and_utc();
    start..start + TimeDelta::days(1)
}

/// Cuts spans at UTC midnights, so that any period is read without looking outside it.
pub fn by_day(spans: &[Span]) -> BTreeMap<NaiveDate, Vec<Span>> {
    let mut days: BTreeMap<NaiveDate, Vec<Span>> = BTreeMap::new();
    for span in spans {
        for day in span
            .from
            .date_naive()
            .iter_days()
            .take_while(|day| day_range(*day).start < span.to)
        {
            let range = day_range(day);
            days.entry(day).or_default().push(Span {
                from: span.from.max(range.start),
                to: span.to.min(range.end),
                ..span.clone()
            });
        }
    }
    days
}
