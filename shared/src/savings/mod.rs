//! Savings: requests × replicas × hours really off × price. An estimate, and labelled as one.

pub(crate) mod meters;
mod period;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::str::FromStr;

use chrono::{NaiveDate, NaiveTime, TimeDelta};
pub use period::Period;
use serde::{Deserialize, Serialize};

use crate::config::Prices;
use crate::model::event::{Span, Tally};
use crate::model::{Labels, Ref, Resources, Time};

pub const METHOD: &str =
    "An estimate: requests × replicas × hours really off × price. Money is saved only when nodes go away.";

/// A namespace's spans within one UTC day, as the ledger keeps them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intervals {
    pub cluster: String,
    pub namespace: String,
    pub labels: Labels,
    pub spans: Vec<Span>,
    pub no_requests: Vec<Ref>,
}

/// Resource-hours by what became of them. Prices are applied only when they are shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub saved: Resources,
    /// By who scaled the workload back up.
    pub lost: BTreeMap<String, Resources>,
    pub projected: Resources,
}

impl Totals {
    /// Adds the part of `span` that lies in `range`.
    pub fn add(&mut self, span: &Span, range: &Range<Time>) {
        let length = span.to.min(range.end) - span.from.max(range.start);
        if length <= TimeDelta::zero() {
            return;
        }
        *match &span.tally {
            Tally::Saved => &mut self.saved,
            Tally::Lost(by) => self.lost.entry(by.clone()).or_default(),
            Tally::Projected => &mut self.projected,
        } += span.usage * hours(length);
    }

    pub fn merge(&mut self, other: &Self) {
        self.saved += other.saved;
        self.projected += other.projected;
        other
            .lost
            .iter()
            .for_each(|(by, usage)| *self.lost.entry(by.clone()).or_default() += *usage);
    }

    pub fn priced(&self, prices: &Prices) -> Money {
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

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Money {
    pub saved: f64,
    pub lost: f64,
    pub lost_by: BTreeMap<String, f64>,
    pub projected: f64,
}

impl Money {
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
    pub min: u64,
    pub max: u64,
}

impl Nodes {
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

pub fn hours(length: TimeDelta) -> f64 {
    length.as_seconds_f64() / 3600.0
}

pub fn cost(hours: Resources, prices: &Prices) -> f64 {
    hours.cpu * prices.cpu_hour + hours.gib * prices.gib_hour + hours.gpu * prices.gpu_hour
}

pub fn amount(value: f64, currency: &str) -> String {
    format!("{value:.2} {currency}")
}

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

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Grouping {
    #[default]
    Namespace,
    Cluster,
    Label(String),
}

impl FromStr for Grouping {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.to_lowercase().as_str(), text.split_once(':')) {
            ("namespace", _) => Ok(Self::Namespace),
            ("cluster", _) => Ok(Self::Cluster),
            (_, Some((word, key))) if word.eq_ignore_ascii_case("label") && !key.is_empty() => {
                Ok(Self::Label(key.into()))
            }
            _ => Err(format!("cannot group by `{text}`; use namespace, cluster or label:KEY")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub name: String,
    #[serde(flatten)]
    pub money: Money,
    pub saved_hours: Resources,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub from: Time,
    pub to: Time,
    pub currency: String,
    pub method: &'static str,
    pub total: Money,
    pub rows: Vec<Line>,
    pub nodes: BTreeMap<String, Nodes>,
    /// They slept, but what that saved is unknown.
    pub no_requests: BTreeSet<String>,
}

pub fn report(
    intervals: &[Intervals],
    nodes: BTreeMap<String, Nodes>,
    range: Range<Time>,
    by: &Grouping,
    prices: &Prices,
) -> Report {
    let (mut groups, mut total) = (BTreeMap::<String, Totals>::new(), Totals::default());
    for each in intervals {
        let name = match by {
            Grouping::Namespace => format!("{}/{}", each.cluster, each.namespace),
            Grouping::Cluster => each.cluster.clone(),
            Grouping::Label(key) => each.labels.get(key).cloned().unwrap_or_else(|| format!("(no {key})")),
        };
        let group = groups.entry(name).or_default();
        each.spans.iter().for_each(|span| group.add(span, &range));
    }
    groups.retain(|_, totals| *totals != Totals::default());
    groups.values().for_each(|totals| total.merge(totals));
    let mut rows: Vec<Line> = groups
        .into_iter()
        .map(|(name, totals)| Line {
            name,
            money: totals.priced(prices),
            saved_hours: totals.saved,
        })
        .collect();
    rows.sort_by(|a, b| b.money.saved.total_cmp(&a.money.saved));
    let unpriced = |each: &Intervals| {
        each.no_requests
            .iter()
            .map(|id| format!("{}/{}/{id}", each.cluster, each.namespace))
            .collect::<Vec<_>>()
    };
    Report {
        from: range.start,
        to: range.end,
        currency: prices.currency.clone(),
        method: METHOD,
        total: total.priced(prices),
        rows,
        nodes,
        no_requests: intervals.iter().flat_map(unpriced).collect(),
    }
}

impl Report {
    pub fn csv(&self) -> Result<String, csv::Error> {
        // A spreadsheet would run a cell that starts like a formula.
        let text = |cell: &str| {
            if cell.trim_start().starts_with(['=', '+', '-', '@']) {
                format!("'{cell}")
            } else {
                cell.into()
            }
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record([
            "name",
            "estimated_saved",
            "lost",
            "projected",
            "cpu_hours",
            "gib_hours",
            "gpu_hours",
            "lost_by",
            "currency",
        ])?;
        for Line {
            name,
            money,
            saved_hours,
        } in &self.rows
        {
            let figures = [
                money.saved,
                money.lost,
                money.projected,
                saved_hours.cpu,
                saved_hours.gib,
                saved_hours.gpu,
            ]
            .map(|n| format!("{n:.4}"));
            writer.write_record(
                [text(name)]
                    .into_iter()
                    .chain(figures)
                    .chain([text(&money.causes(&self.currency)), text(&self.currency)]),
            )?;
        }
        writer.flush()?;
        Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
    }
}
