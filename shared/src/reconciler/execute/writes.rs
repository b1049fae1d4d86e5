//! Sends one namespace's writes, as many at once as its share allows.

use std::collections::HashSet;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::timeout;

use crate::kubernetes::{Api, REQUEST_DEADLINE};
use crate::model::Ref;
use crate::model::asset::{Asset, Change};
use crate::model::text::printable;
use crate::planner::cluster::assets::account;
use crate::planner::{Action, Outcome, Verb};
use crate::reconciler::pass::Pass;
use crate::record::Record;

/// How often to check whether more writes may start. The limit can rise while no write finishes.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// After a write that gets no answer, no more are started. So those that failed last time go last.
pub(crate) async fn send_writes(
    pass: &Pass<'_>,
    api: &Api,
    mut actions: Vec<Action>,
    record: &Record,
) -> Vec<(Action, Outcome)> {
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
            running.push(send(pass, api, action, record).boxed());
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

async fn change_in_aws(pass: &Pass<'_>, api: &Api, asset: &Asset, change: &Change, record: &Record) -> Outcome {
    let Some(eks) = account(&pass.context(), record.address.as_deref()).filter(|_| !api.is_out_of_time()) else {
        return Outcome::Stale;
    };
    let write = pass
        .env
        .connector
        .cloud
        .change(&eks, asset, change, pass.env.clock.now());
    let answer = api.await_in_turn(timeout(REQUEST_DEADLINE, write)).await;
    answer.unwrap_or_else(|_| Outcome::Unanswered("AWS did not answer in time".into()))
}

async fn send(pass: &Pass<'_>, api: &Api, action: Action, record: &Record) -> (Action, Outcome) {
    let outcome = match action.change(record.sleep.since) {
        Some((asset, change)) => change_in_aws(pass, api, asset, &change, record).await,
        None => api.perform(&action).await,
    };
    let workload = &action.workload.id;
    let shown = |value: &serde_json::Value| printable(&value.to_string());
    match (&outcome, &action.verb) {
        (Outcome::Done, Verb::TurnOff { .. }) => {
            tracing::info!(%workload, was = shown(&action.workload.value), "turned off")
        }
        (Outcome::Done, Verb::Restore(value)) => tracing::info!(%workload, to = shown(value), "turned on"),
        _ => {}
    }
    (action, outcome)
}
