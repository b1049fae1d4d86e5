//! Savings as rows: intervals by day, a total per cluster and day, and node counts.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::book::{Book, LAST, Posted};
use super::store::LedgerError;
use crate::config::Prices;
use crate::model::status::Heartbeat;
use crate::model::{Event, Happening, Namespace, Time};
use crate::savings::{self, Grouping, Intervals, Nodes, Report, Totals, by_day, day_range};

#[derive(Serialize, Deserialize)]
struct Daily<T> {
    cluster: String,
    day: NaiveDate,
    value: T,
}

/// All that the dashboard's first page needs, in a number of reads that does not grow with the namespaces.
pub struct Overview {
    pub heartbeats: Vec<Heartbeat>,
    pub statuses: Vec<Posted>,
    pub days: BTreeMap<NaiveDate, Totals>,
}

/// What is still accruing, counted only up to the last time its cluster was seen.
fn open_intervals(statuses: &[Posted], heartbeats: &[Heartbeat]) -> Vec<Intervals> {
    let open = statuses
        .iter()
        .filter(|posted| !posted.summary.meters.is_empty() || !posted.summary.no_requests.is_empty());
    open.map(|Posted { summary, as_of, .. }| {
        let seen = heartbeats
            .iter()
            .find(|heartbeat| heartbeat.cluster == summary.cluster)
            .and_then(|heartbeat| heartbeat.seen);
        Intervals {
            cluster: summary.cluster.clone(),
            namespace: summary.name.clone(),
            labels: summary.metadata.labels.clone(),
            spans: summary
                .meters
                .iter()
                .map(|meter| meter.until(seen.map_or(*as_of, |seen| seen.max(*as_of))))
                .collect(),
            no_requests: summary.no_requests.clone(),
        }
    })
    .collect()
}

impl Book {
    async fn within<T: DeserializeOwned>(&self, partition: &str, range: &Range<Time>) -> Result<Vec<T>, LedgerError> {
        let last = (range.end - TimeDelta::milliseconds(1)).max(range.start).date_naive();
        self.every_between(
            partition,
            &range.start.date_naive().to_string(),
            &format!("{last}/{LAST}"),
        )
        .await
    }

    /// Stores the intervals of an event, and returns the days whose totals are now out of date.
    pub async fn put_intervals(
        &self,
        cluster: &str,
        namespace: &Namespace,
        event: &Event,
    ) -> Result<Vec<NaiveDate>, LedgerError> {
        let Happening::Metered { spans, no_requests } = &event.what else {
            return Ok(vec![]);
        };
        let mut days = by_day(spans);
        if !no_requests.is_empty() {
            days.entry(event.at.date_naive()).or_default();
        }
        for (day, spans) in days.clone() {
            let labels = namespace.labels.clone();
            let no_requests = no_requests.clone();
            let intervals = Intervals {
                cluster: cluster.into(),
                namespace: namespace.name.clone(),
                labels,
                spans,
                no_requests,
            };
            self.write(
                &format!("intervals/{cluster}"),
                format!("{day}/{}/{}", namespace.name, event.id),
                &intervals,
                None,
            )
            .await?;
        }
        Ok(days.into_keys().collect())
    }

    /// Works a day's total out afresh from its intervals, so that repeating it is harmless.
    pub async fn roll_up(&self, cluster: &str, day: NaiveDate) -> Result<(), LedgerError> {
        let range = day_range(day);
        let mut value = Totals::default();
        for intervals in self
            .within::<Intervals>(&format!("intervals/{cluster}"), &range)
            .await?
        {
            intervals.spans.iter().for_each(|span| value.add(span, &range));
        }
        self.write(
            "days",
            format!("{day}/{cluster}"),
            &Daily {
                cluster: cluster.into(),
                day,
                value,
            },
            None,
        )
        .await
    }

    pub async fn put_nodes(&self, cluster: &str, day: NaiveDate, count: u64) -> Result<(), LedgerError> {
        let key = format!("{day}/{cluster}");
        let now = Nodes { min: count, max: count };
        let value = self
            .one::<Daily<Nodes>>("nodes", &key)
            .await?
            .map_or(now, |known| known.value.widen(now));
        self.write(
            "nodes",
            key,
            &Daily {
                cluster: cluster.into(),
                day,
                value,
            },
            None,
        )
        .await
    }

    pub async fn overview(&self, range: Range<Time>) -> Result<Overview, LedgerError> {
        let (heartbeats, statuses, closed) = futures::try_join!(
            self.heartbeats(),
            self.statuses(None),
            self.within::<Daily<Totals>>("days", &range)
        )?;
        let mut days: BTreeMap<NaiveDate, Totals> = BTreeMap::new();
        closed
            .iter()
            .for_each(|total| days.entry(total.day).or_default().merge(&total.value));
        for (day, spans) in open_intervals(&statuses, &heartbeats)
            .iter()
            .flat_map(|open| by_day(&open.spans))
        {
            spans
                .iter()
                .for_each(|span| days.entry(day).or_default().add(span, &range));
        }
        Ok(Overview {
            heartbeats,
            statuses,
            days,
        })
    }

    /// Of one cluster, or of all.
    pub async fn savings(
        &self,
        cluster: Option<&str>,
        range: Range<Time>,
        by: &Grouping,
        prices: &Prices,
    ) -> Result<Report, LedgerError> {
        let (mut heartbeats, statuses, counts) = futures::try_join!(
            self.all::<Heartbeat>("clusters"),
            self.statuses(cluster),
            self.within::<Daily<Nodes>>("nodes", &range)
        )?;
        let is_wanted = |name: &str| cluster.is_none_or(|cluster| cluster == name);
        heartbeats.retain(|heartbeat| is_wanted(&heartbeat.cluster));
        let partitions: Vec<String> = heartbeats
            .iter()
            .map(|heartbeat| format!("intervals/{}", heartbeat.cluster))
            .collect();
        let mut intervals: Vec<Intervals> =
            try_join_all(partitions.iter().map(|partition| self.within(partition, &range)))
                .await?
                .concat();
        let is_current = heartbeats
            .iter()
            .any(|heartbeat| heartbeat.seen.is_some_and(|seen| range.contains(&seen)));
        intervals.extend(
            open_intervals(&statuses, &heartbeats)
                .into_iter()
                .map(|open| Intervals {
                    no_requests: if is_current { open.no_requests } else { vec![] },
                    ..open
                }),
        );
        let mut nodes: BTreeMap<String, Nodes> = BTreeMap::new();
        for count in counts.into_iter().filter(|count| is_wanted(&count.cluster)) {
            nodes
                .entry(count.cluster)
                .and_modify(|known| *known = known.widen(count.value))
                .or_insert(count.value);
        }
        Ok(savings::report(&intervals, nodes, range, by, prices))
    }
}
