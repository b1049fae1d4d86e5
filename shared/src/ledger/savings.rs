//! Savings as rows: intervals by day, and the sums that are made from them.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::rows::{LAST, Ledger};
use super::store::LedgerError;
use crate::config::{Config, Pricing};
use crate::model::node::rate::Rate;
use crate::model::text::fingerprint;
use crate::model::{Event, EventKind, Namespace, Time};
use crate::savings::shares::{self, Shares};
use crate::savings::{Intervals, Rated, Totals, by_day, day_range};

pub(super) const DAYS: &str = "days";
pub(super) const SUMS: &str = "sums";
const PRICES: &str = "prices";
/// How many days that an earlier release left without sums get them in one go.
const CATCH_UP_DAYS: usize = 3;

/// One cluster's total for one day.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DayTotal {
    pub cluster: String,
    pub day: NaiveDate,
    pub value: Totals,
    /// The same by rate. An earlier release wrote neither this nor the day's sums.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_rate: Option<Vec<(Option<Rate>, Totals)>>,
}

/// Sixteen rows a day hold the most namespaces that a cluster may have, and each namespace is always in the same row.
pub(super) fn shard_key(day: NaiveDate, cluster: &str, namespace: &str) -> String {
    format!("{day}/{cluster}/{}", &fingerprint(namespace)[..1])
}

impl Ledger {
    /// The rows of a partition whose keys start with a day of `range`.
    pub(super) async fn within<T: DeserializeOwned>(
        &self,
        partition: &str,
        range: &Range<Time>,
    ) -> Result<Vec<T>, LedgerError> {
        let last = (range.end - TimeDelta::milliseconds(1)).max(range.start).date_naive();
        self.every_between(
            partition,
            &range.start.date_naive().to_string(),
            &format!("{last}/{LAST}"),
        )
        .await
    }

    pub(super) async fn intervals(&self, cluster: &str, range: &Range<Time>) -> Result<Vec<Rated>, LedgerError> {
        self.within(&format!("intervals/{cluster}"), range).await
    }

    /// Stores the intervals of an event, and returns the days whose totals are now out of date.
    pub async fn put_intervals(
        &self,
        cluster: &str,
        namespace: &Namespace,
        event: &Event,
    ) -> Result<Vec<NaiveDate>, LedgerError> {
        let EventKind::Metered { spans, no_requests } = &event.what else {
            return Ok(vec![]);
        };
        let pricing = &event.pricing;
        let mut days = by_day(spans);
        if !no_requests.is_empty() {
            days.entry(event.at.date_naive()).or_default();
        }
        for (day, spans) in days.clone() {
            let intervals = Intervals {
                cluster: cluster.into(),
                namespace: namespace.name.clone(),
                labels: pricing
                    .as_ref()
                    .map_or(&namespace.labels, |pricing| &pricing.labels)
                    .clone(),
                spans,
                no_requests: no_requests.clone(),
            };
            let rate = pricing.as_ref().and_then(|pricing| pricing.rate.clone());
            let key = format!("{day}/{}/{}", namespace.name, event.id);
            self.write(&format!("intervals/{cluster}"), key, &Rated { intervals, rate }, None)
                .await?;
        }
        Ok(days.into_keys().collect())
    }

    /// Works a day's sums out afresh from its intervals, so that repeating it is harmless.
    pub async fn roll_up(&self, cluster: &str, day: NaiveDate) -> Result<(), LedgerError> {
        let range = day_range(day);

        let mut rows: BTreeMap<String, Vec<Shares>> = BTreeMap::new();
        for rated in self.intervals(cluster, &range).await? {
            let key = shard_key(day, cluster, &rated.intervals.namespace);
            rows.entry(key).or_default().extend(shares::split(&rated, day, &range));
        }
        let rows: BTreeMap<String, Vec<Shares>> = rows
            .into_iter()
            .map(|(key, parts)| (key, shares::gather(parts)))
            .collect();
        let prefix = format!("{day}/{cluster}/");
        let stored: Vec<Vec<Shares>> = self.between(SUMS, &prefix, &format!("{prefix}{LAST}")).await?;
        let changed = rows.iter().filter(|(_, sums)| !stored.contains(sums));
        try_join_all(changed.map(|(key, sums)| self.write(SUMS, key.clone(), sums, None))).await?;

        let mut value = Totals::default();
        let mut by_rate = Vec::new();
        for Shares { rate, each, .. } in shares::gather(rows.into_values().flatten()) {
            let mut totals = Totals::default();
            each.iter().for_each(|share| totals.merge(&share.totals));
            value.merge(&totals);
            by_rate.push((rate, totals));
        }
        let total = DayTotal {
            cluster: cluster.into(),
            day,
            value,
            by_rate: Some(by_rate),
        };
        self.write(DAYS, format!("{day}/{cluster}"), &total, None).await
    }

    /// Reports read the intervals of a day that has no sums, which is slow. This gives the latest such days theirs.
    pub(crate) async fn catch_up_on_sums(&self, cluster: &str, now: Time) -> Result<(), LedgerError> {
        let totals: Vec<DayTotal> = self.within(DAYS, &(now - TimeDelta::days(93)..now)).await?;
        let without_sums = totals
            .iter()
            .rev()
            .filter(|it| it.cluster == cluster && it.by_rate.is_none());
        for total in without_sums.take(CATCH_UP_DAYS) {
            self.roll_up(cluster, total.day).await?;
        }
        Ok(())
    }

    pub(crate) async fn put_pricing(&self, pricing: &Pricing) -> Result<(), LedgerError> {
        self.write(PRICES, "file".into(), pricing, None).await
    }

    /// The prices that the ticks last had.
    pub async fn recorded_pricing(&self) -> Result<Option<Pricing>, LedgerError> {
        self.one(PRICES, "file").await
    }

    /// The configuration's prices. A broken file has none, and the defaults must not pass for them in silence.
    pub async fn pricing(&self, config: &Config) -> Result<Pricing, LedgerError> {
        let Some(error) = &config.error else {
            return Ok(config.pricing.clone());
        };
        let recorded = self.recorded_pricing().await?;
        let which = if recorded.is_some() {
            "the last prices that it had"
        } else {
            "the default prices, and may be wrong"
        };
        Ok(Pricing {
            caveat: Some(format!(
                "The configuration is broken, so these figures use {which}: {error}"
            )),
            ..recorded.unwrap_or_default()
        })
    }
}
