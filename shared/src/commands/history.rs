//! A page of a namespace's history, as the command and the API give it.

use super::api::{History, HistoryItem};
use super::intake::LookupError;
use crate::ledger::{HistoryPage, Ledger, LedgerError};
use crate::model::{Event, Time};

/// Reads the last `limit` events before a time. `name` is `NAMESPACE` or `CLUSTER/NAMESPACE`.
pub async fn read(
    ledger: &Ledger,
    name: &str,
    before: Option<Time>,
    limit: usize,
    now: Time,
) -> Result<History, LookupError> {
    let down = |error: LedgerError| LookupError::LedgerIsDown(error.to_string());
    let (cluster, namespace) = match name.split_once('/') {
        Some((cluster, namespace)) => (Some(cluster), namespace.to_lowercase()),
        None => (None, name.to_lowercase()),
    };
    let cluster = ledger.find_history(cluster, &namespace).await.map_err(down)??;
    let page = ledger.history_page(&cluster, &namespace, before, limit, now);
    let (HistoryPage { events, earlier }, names) = futures::try_join!(page, ledger.names()).map_err(down)?;
    let item = |event: Event| HistoryItem {
        at: event.happened(),
        text: event.what.to_string(),
        what: event.what,
    };
    Ok(History {
        cluster,
        namespace,
        events: events.into_iter().map(item).collect(),
        earlier,
        names,
    })
}
