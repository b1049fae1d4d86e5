//! Sends one namespace's writes, as many at once as its share allows.

use std::collections::HashSet;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;

use crate::cluster::Api;
use crate::model::Ref;
use crate::plan::{Action, Outcome, Verb};
use crate::record::Record;

/// The share grows when the namespace turns slow, which no finished write announces.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// After a write that gets no answer, no more are started. So those that failed last time go last.
pub async fn send_writes(api: &Api, mut actions: Vec<Action>, record: &Record) -> Vec<(Action, Outcome)> {
    let failed = record.all_entries().filter(|entry| entry.error.is_some());
    let failed_before: HashSet<&Ref> = failed.map(|entry| &entry.id).collect();
    actions.sort_by_key(|action| failed_before.contains(&action.workload.id));
    let mut unsent = actions.into_iter();
    let mut running = FuturesUnordered::new();
    let mut results = Vec::new();
    let mut is_hanging = false;
    loop {
        while !is_hanging
            && running.len() < api.share_of_requests()
            && let Some(action) = unsent.next()
        {
            running.push(send(api, action).boxed());
        }
        match timeout(LOOK_AGAIN, running.next()).await {
            Ok(Some((action, outcome))) => {
                is_hanging |= matches!(outcome, Outcome::Unanswered(_));
                results.push((action, outcome));
            }
            Ok(None) => break,
            Err(_) => {}
        }
    }
    results.extend(unsent.map(|action| (action, Outcome::Stale)));
    results
}

async fn send(api: &Api, action: Action) -> (Action, Outcome) {
    let outcome = api.perform(&action).await;
    let workload = &action.workload.id;
    match (&outcome, &action.verb) {
        (Outcome::Done, Verb::TurnOff { .. }) => tracing::info!(%workload, was = %action.workload.value, "turned off"),
        (Outcome::Done, Verb::Restore(value)) => tracing::info!(%workload, to = %value, "turned on"),
        _ => {}
    }
    (action, outcome)
}
