//! Records a cluster's nodes at each tick, and explains those that are still up half an hour into a sleep.

use chrono::TimeDelta;

use crate::ledger::{Ledger, LedgerError};
use crate::model::Time;
use crate::model::asset::Server;
use crate::model::node::{Level, NodeWatch};
use crate::model::status::{Heartbeat, State, Summary};
use crate::reconciler::execute::outcome::NamespaceOutcome;
use crate::reconciler::observe::reader::Reader;
use crate::reconciler::queries::nodes::{market, node_report, quotes_for};

/// Long enough for Cluster Autoscaler, which waits 10 minutes and then drains.
const SETTLING_TIME: TimeDelta = TimeDelta::minutes(30);
/// Previews fall asleep one by one, and each report lists every pod.
const CENSUS_REST: TimeDelta = TimeDelta::minutes(10);

/// `summaries` are those of every managed namespace. `seen` is the tick's time. Returns a warning beside the heartbeat.
pub(crate) async fn watch_nodes(
    reader: &Reader<'_>,
    ledger: &Ledger,
    before: Heartbeat,
    summaries: &[Summary],
    outcomes: &[NamespaceOutcome],
    seen: Time,
) -> Result<(Heartbeat, Option<String>), LedgerError> {
    let pass = reader.pass;
    let cluster = &pass.cluster.name;
    let nodes = pass.api.nodes().await.ok();
    let count = nodes.as_ref().map(|nodes| nodes.len() as u64);
    let is_new_day = before.seen.map(|seen| seen.date_naive()) != Some(seen.date_naive());
    if let Some(count) = count
        && (before.nodes != Some(count) || is_new_day)
    {
        ledger.put_nodes(cluster, seen.date_naive(), count).await?;
    }

    let blank = NodeWatch {
        level: Level::default(),
        since: seen,
        quotes: Default::default(),
        explained_at: None,
    };
    let mut watch = before.node_watch.clone().unwrap_or(blank);
    let mut level = watch.level.clone();
    if let Some(nodes) = &nodes
        && pass.env.config.error.is_none()
    {
        let assets = outcomes
            .iter()
            .filter(|it| it.is_shown())
            .filter_map(|it| it.snapshot.asset.known());
        let mut servers: Vec<&Server> = assets.flat_map(|asset| &asset.servers).collect();
        servers.sort_by_key(|server| &server.class);
        watch.quotes = quotes_for(pass, nodes, &servers, &watch.quotes).await;
        let market = market(pass, &watch.quotes);
        level = market.level(nodes);
        level.databases = (!servers.is_empty()).then(|| {
            market
                .database_rate(&Vec::from_iter(servers.into_iter().cloned()))
                .cpu_hour
        });
    }
    // In another order the sum could differ in its last digit, and pass for a new level.
    let mut in_order: Vec<&Summary> = summaries.iter().collect();
    in_order.sort_by_key(|summary| &summary.name);
    level.requests = in_order.iter().filter_map(|summary| summary.requests).sum();
    level.asleep = summaries
        .iter()
        .filter(|summary| summary.state == State::Asleep && summary.asset.is_none())
        .count();
    // A broken file has no prices, and the namespaces that only its rules name are not among the summaries.
    if pass.env.config.error.is_some() {
        level = Level {
            asleep: level.asleep,
            ..watch.level.clone()
        };
    }
    if level != watch.level || is_new_day {
        ledger.put_level(cluster, &watch, seen).await?;
        watch.level = level;
        watch.since = seen;
    }

    let mut warning = None;
    if let Some(nodes) = nodes
        && pass.env.config.error.is_none()
        && is_report_due(summaries, watch.explained_at, seen)
    {
        watch.explained_at = Some(seen);
        match node_report(reader, nodes, &watch.quotes, watch.level.asleep).await {
            Ok(node_report) => ledger.put_node_report(node_report).await?,
            Err(cause) => warning = Some(format!("the nodes that are still up are not explained: {cause}")),
        }
    }
    Ok((
        Heartbeat {
            nodes: count,
            node_watch: Some(watch),
            ..before
        },
        warning,
    ))
}

/// Once for each sleep, and again on each further day that it lasts.
fn is_report_due(summaries: &[Summary], last: Option<Time>, now: Time) -> bool {
    let sleeping = summaries.iter().filter(|summary| summary.state == State::Asleep);
    let Some(settled) = sleeping
        .filter_map(|it| Some(it.since? + SETTLING_TIME))
        .filter(|it| *it <= now)
        .max()
    else {
        return false;
    };
    last.is_none_or(|last| (last < settled && now - last >= CENSUS_REST) || (now - last).abs() >= TimeDelta::days(1))
}
