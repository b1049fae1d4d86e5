//! What happened in a namespace.

use chrono::TimeDelta;

use super::rows::{LAST, Ledger, WHOLE_CLUSTER};
use super::store::LedgerError;
use crate::model::text::{did_you_mean, shorten};
use crate::model::time::sortable;
use crate::model::{Event, EventKind, Invalid, Time};

const HISTORY_LIFE: TimeDelta = TimeDelta::days(400);
/// A store has no way to give the last few rows, so a page looks this many days back, and then further.
const REACHES: [i64; 2] = [14, 60];

/// One page of a namespace's history.
pub struct HistoryPage {
    /// The newest first.
    pub events: Vec<Event>,
    /// The `before` of the next page, if there is one.
    pub earlier: Option<Time>,
}

/// Of the events of one instant, a command comes before what it caused.
fn order(event: &Event) -> (Time, u8) {
    let rank = match event.what {
        EventKind::Commanded { .. } => 0,
        EventKind::Ready | EventKind::NeverReady { .. } => 2,
        _ => 1,
    };
    (event.at, rank)
}

impl Ledger {
    /// Oldest first, with its cluster's pauses.
    pub async fn history(&self, cluster: &str, namespace: &str, since: Time) -> Result<Vec<Event>, LedgerError> {
        self.events_between(cluster, namespace, &sortable(since), LAST).await
    }

    async fn events_between(
        &self,
        cluster: &str,
        namespace: &str,
        from: &str,
        to: &str,
    ) -> Result<Vec<Event>, LedgerError> {
        let read = async |name: &str| {
            self.between::<Event>(&format!("history/{cluster}/{name}"), from, to)
                .await
        };
        let (mut events, shared) = futures::try_join!(read(namespace), read(WHOLE_CLUSTER))?;
        events.extend(shared);
        events.sort_by_key(order);
        Ok(events)
    }

    /// The last `size` events before a time, and any more of the same instant. Metering is left out.
    pub async fn history_page(
        &self,
        cluster: &str,
        namespace: &str,
        before: Option<Time>,
        size: usize,
        now: Time,
    ) -> Result<HistoryPage, LedgerError> {
        let mut events: Vec<Event> = Vec::new();
        // A key is a time and an ID, so it sorts after that time alone.
        let mut to = before.map_or(LAST.into(), sortable);
        let starts = REACHES
            .iter()
            .filter_map(|days| before.unwrap_or(now).checked_sub_signed(TimeDelta::days(*days)));
        for from in starts.map(sortable).chain([" ".into()]) {
            let found = self.events_between(cluster, namespace, &from, &to).await?;
            events.extend(
                found
                    .into_iter()
                    .rev()
                    .filter(|it| !matches!(it.what, EventKind::Metered { .. })),
            );
            let last = events.get(size.saturating_sub(1)).map(|event| event.at);
            if let Some(length) = events.iter().position(|event| Some(event.at) < last) {
                events.truncate(length);
                return Ok(HistoryPage { events, earlier: last });
            }
            to = from;
        }
        Ok(HistoryPage { events, earlier: None })
    }

    /// Finds the cluster of a namespace that has a status or has ever slept. A namespace that is gone keeps its history.
    /// The inner error says why the name leads to no namespace, or to several.
    pub async fn find_history(
        &self,
        cluster: Option<&str>,
        namespace: &str,
    ) -> Result<Result<String, Invalid>, LedgerError> {
        let mut clusters = Vec::from_iter(self.cluster_names().await?);
        clusters.retain(|known| cluster.is_none_or(|cluster| known.eq_ignore_ascii_case(cluster)));
        let has_slept = |event: &Event| matches!(event.what, EventKind::Slept { .. });
        let mut found = Vec::new();
        for cluster in clusters {
            if self.status(&cluster, namespace).await?.is_some()
                || self
                    .history(&cluster, namespace, Time::UNIX_EPOCH)
                    .await?
                    .iter()
                    .any(has_slept)
            {
                found.push(cluster);
            }
        }
        let cause = match found.as_slice() {
            [cluster] => return Ok(Ok(cluster.clone())),
            [] => {
                let known = self.statuses(None).await?;
                let hint = did_you_mean(namespace, known.iter().map(|it| it.summary.name.as_str()));
                let place = cluster.map(|cluster| format!("{cluster}/")).unwrap_or_default() + namespace;
                format!("the ledger has no namespace named `{}`{hint}", shorten(&place, 100))
            }
            several => format!("{namespace} is in {}; write CLUSTER/{namespace}", several.join(" and ")),
        };
        Ok(Err(cause.into()))
    }

    /// Adds an event to a namespace's history. Writing it again changes nothing.
    pub async fn put_event(&self, cluster: &str, namespace: &str, event: &Event) -> Result<(), LedgerError> {
        self.write(
            &format!("history/{cluster}/{namespace}"),
            format!("{}/{}", sortable(event.at), event.id),
            event,
            Some(event.at + HISTORY_LIFE),
        )
        .await
    }
}
