//! Each namespace's requests as rows, by day.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::NaiveDate;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::rows::{LAST, Ledger};
use super::savings::shard_key;
use super::store::LedgerError;
use crate::model::Time;
use crate::savings::requested::{self, Claim, Requested};

const REQUESTED: &str = "requested";

/// The requests of some of one cluster's namespaces on one day.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct RequestedRow {
    pub cluster: String,
    pub each: Vec<Requested>,
}

impl Ledger {
    /// Stores what the namespaces request from `now` on. `last_day` is the day for which that was last stored.
    pub(crate) async fn put_requested(
        &self,
        cluster: &str,
        last_day: Option<NaiveDate>,
        claims: Option<Vec<Claim>>,
        now: Time,
    ) -> Result<(), LedgerError> {
        let today = now.date_naive();
        let prefix = format!("{}/{cluster}/", last_day.unwrap_or(today).min(today));
        let stored: Vec<RequestedRow> = self.between(REQUESTED, &prefix, &format!("{prefix}{LAST}")).await?;
        let known = stored.iter().flat_map(|row| row.each.clone()).collect();
        for (day, all) in requested::advance(known, claims, now) {
            let mut rows: BTreeMap<String, RequestedRow> = BTreeMap::new();
            for requested in all {
                let key = shard_key(day, cluster, &requested.claimant.namespace);
                let blank = || RequestedRow {
                    cluster: cluster.into(),
                    each: vec![],
                };
                rows.entry(key).or_insert_with(blank).each.push(requested);
            }
            let changed = rows.iter().filter(|(_, row)| !stored.contains(row));
            try_join_all(changed.map(|(key, row)| self.write(REQUESTED, key.clone(), row, None))).await?;
        }
        Ok(())
    }

    /// The rows of every cluster, for the days of `range`.
    pub(super) async fn requested(&self, range: Range<Time>) -> Result<Vec<RequestedRow>, LedgerError> {
        self.within(REQUESTED, &range).await
    }
}
