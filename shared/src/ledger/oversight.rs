//! The rows behind the digest's mornings and holds. They are kept for only as long as a digest can need them.

use std::collections::HashMap;
use std::ops::Range;

use chrono::TimeDelta;

use super::rows::{LAST, Ledger};
use super::store::LedgerError;
use crate::config::Config;
use crate::model::Time;
use crate::model::status::Summary;
use crate::model::text::fingerprint;
use crate::model::time::sortable;
use crate::savings::oversight::{CostlyHold, HeldSpan, Mornings, WakeMark};

/// A digest is about the week before, and may wait a week for Slack.
const LIFE: TimeDelta = TimeDelta::days(16);

impl Ledger {
    pub(crate) async fn put_wake_mark(&self, mark: &WakeMark) -> Result<(), LedgerError> {
        let key = format!("{}/{}/{}", sortable(mark.at), mark.place, mark.hours_begin.is_none());
        self.write("wakes", key, mark, Some(mark.at + LIFE)).await
    }

    /// How many of a week's scheduled wakes were ready on time.
    pub async fn mornings(&self, week: &Range<Time>) -> Result<Mornings, LedgerError> {
        // A wake can begin up to a day before its hours do.
        let margin = TimeDelta::days(1);
        let marks = self
            .between("wakes", &sortable(week.start - margin), &sortable(week.end + margin))
            .await?;
        Ok(Mornings::of(&marks, week))
    }

    pub(crate) async fn put_ended_hold(&self, summary: &Summary, span: &HeldSpan) -> Result<(), LedgerError> {
        let place = (&summary.cluster, &summary.name);
        let key = format!(
            "{}/{}",
            sortable(span.from),
            fingerprint(format!("{place:?}/{}", span.by))
        );
        self.write("holds", key, &(place, span), Some(span.until + LIFE)).await
    }

    /// The holds that kept namespaces awake past their hours in a week, the longest first.
    pub async fn longest_holds(&self, config: &Config, week: &Range<Time>) -> Result<Vec<CostlyHold>, LedgerError> {
        let ended = self.between::<((String, String), HeldSpan)>("holds", " ", LAST);
        let (ended, rows, pricing) = futures::try_join!(ended, self.statuses(None), self.pricing(config))?;
        let mut by_place: HashMap<(String, String), Vec<HeldSpan>> = HashMap::new();
        for (place, span) in ended {
            by_place.entry(place).or_default().push(span);
        }
        let mut holds = Vec::new();
        for row in rows {
            let summary = &row.summary;
            let ended = by_place.remove(&(summary.cluster.clone(), summary.name.clone()));
            let spans = ended.into_iter().flatten().chain(row.held);
            holds.extend(spans.filter_map(|span| CostlyHold::of(span, summary, config, &pricing, week)));
        }
        holds.sort_by_key(|hold| std::cmp::Reverse(hold.extra));
        Ok(holds)
    }
}
