//! A sleep removes nodes, a wake brings them back, and the report agrees with the nodes that were counted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clusternap_core::model::fields::Fields;
use clusternap_core::model::time::sortable;
use clusternap_core::model::{Clock, Time};
use serde_json::Value;
use tokio::time::sleep;

use super::site::{NODE_PRICE, Site, excluded, pool, pooled};
use crate::kube::{Kube, path};
use crate::process::{Background, lock, patiently};
use crate::serve::Serve;

const NAME: &str = "bill";
/// Three nodes have a pod that sleeps, and one has a pod that does not.
const SLEEPING_NODES: usize = 3;
const NODES_BY_DAY: usize = SLEEPING_NODES + 1;
/// How long each of the two days and the night go on with their nodes unchanged.
const STEADY: Duration = Duration::from_secs(30);
/// The ticks count the nodes once a second. So each node that comes or goes can be out by that, and by a slow tick.
const TOLERANCE: f64 = 2.0 * 2.0 * SLEEPING_NODES as f64;

/// The cluster's nodes, counted ten times a second with a client of the suite's own.
struct Count {
    samples: Arc<Mutex<Vec<(Time, usize)>>>,
    _task: Background,
}

impl Count {
    fn start(kube: &Kube) -> Self {
        let samples = Arc::new(Mutex::new(Vec::new()));
        let (kube, taken) = (kube.clone(), samples.clone());
        let sample = move || {
            let (kube, taken) = (kube.clone(), taken.clone());
            async move {
                let nodes = kube.items(&path("", "Node")).await?;
                lock(&taken).push((Clock::default().now(), nodes.len()));
                Ok(())
            }
        };
        Self {
            samples,
            _task: Background::repeat(Duration::from_millis(100), sample),
        }
    }

    fn node_seconds(&self, from: Time, to: Time) -> f64 {
        let within = |pair: &[(Time, usize)]| (pair[1].0.min(to) - pair[0].0.max(from)).as_seconds_f64().max(0.0);
        lock(&self.samples)
            .windows(2)
            .map(|pair| within(pair) * pair[0].1 as f64)
            .sum()
    }
}

async fn wait_for_nodes(site: &Site<'_>, count: usize) -> Result<()> {
    let has_them = async || (site.nodes_of(NAME).await.ok()?.len() == count).then_some(());
    patiently(&format!("the pool to have {count} nodes"), has_them).await
}

fn figure(report: &Value, pointer: &str) -> Result<f64> {
    report
        .pointer(pointer)
        .and_then(Value::as_f64)
        .with_context(|| format!("no {pointer} in {report}"))
}

/// Returns a line that says what was counted.
pub async fn prove_the_bill(site: &Site<'_>) -> Result<String> {
    let now = || Clock::default().now();
    site.add_namespace(NAME).await?;
    for object in [
        pool(NAME),
        pooled("Deployment", NAME, "web", SLEEPING_NODES as i64, "1500m"),
        excluded(pooled("Deployment", NAME, "status", 1, "1500m")),
        // No node is large enough for these, so they cost nothing and save nothing.
        pooled("Deployment", NAME, "giant", 50, "64"),
    ] {
        site.kube.apply(&object).await?;
    }
    wait_for_nodes(site, NODES_BY_DAY).await?;
    let has_its_pods = async || {
        let web = site.kube.get(&path(NAME, "Deployment/web")).await.ok()?;
        (web.number("/status/readyReplicas")? == SLEEPING_NODES as i64).then_some(())
    };
    patiently("the pods of web", has_its_pods).await?;
    site.running_pod(NAME, "status").await?;
    let forecast = site.clusternap("forecast").await?;
    ensure!(
        figure(&forecast, "/nodes/cost")?.round() == NODES_BY_DAY as f64 * NODE_PRICE * 730.0,
        "the forecast has another cost for the nodes: {forecast}"
    );

    let count = Count::start(site.kube);
    let serve = Serve::start(&site.config, "127.0.0.1:0", "1s", &[]).await?;
    sleep(Duration::from_secs(3)).await;
    let from = now();
    sleep(STEADY).await;
    site.clusternap(&format!("sleep {NAME}")).await?;
    let slept = now();
    wait_for_nodes(site, NODES_BY_DAY - SLEEPING_NODES).await?;
    let gone_after = (now() - slept).num_seconds();
    sleep(STEADY).await;
    let woke = now();
    site.clusternap(&format!("wake {NAME}")).await?;
    wait_for_nodes(site, NODES_BY_DAY).await?;
    patiently("the pods of web after the wake", has_its_pods).await?;
    sleep(STEADY).await;
    let to = now();
    sleep(Duration::from_secs(3)).await;
    let report = site
        .clusternap(&format!("savings --from {} --to {}", sortable(from), sortable(to)))
        .await?;
    drop(serve);

    let counted = count.node_seconds(from, to);
    let removed = NODES_BY_DAY as f64 * (to - from).as_seconds_f64() - counted;
    // Each pod that slept has three quarters of its node's cores, and the default rates weigh cores against memory.
    let share_of_a_node = figure(&forecast, "/total/cost")? / figure(&forecast, "/nodes/cost")?;
    let estimate = SLEEPING_NODES as f64 * share_of_a_node * (woke - slept).as_seconds_f64();
    let reported = figure(&report, "/proof/0/nodeHours")? * 3600.0;
    // The nodes take some seconds to come back, which the report takes for working hours with fewer nodes.
    for (what, found, expected, tolerance) in [
        ("the node-seconds", reported, counted, TOLERANCE),
        ("the nodes' cost", figure(&report, "/proof/0/cost")?, counted, TOLERANCE),
        (
            "what the nodes saved",
            figure(&report, "/proof/0/saved")?,
            removed,
            2.0 * TOLERANCE,
        ),
        (
            "the estimate",
            figure(&report, "/total/saved")?,
            estimate,
            TOLERANCE / 2.0,
        ),
    ] {
        ensure!(
            (found - expected).abs() <= tolerance,
            "{what}: the report has {found}, not {expected}\n{report}"
        );
    }
    for id in ["Deployment/web", "Deployment/status", "Deployment/giant"] {
        site.kube.delete(&path(NAME, id)).await?;
    }
    Ok(format!(
        "A sleep removed {SLEEPING_NODES} of {NODES_BY_DAY} nodes in {gone_after} s, and the wake brought them back. \
         The report has {reported:.1} node-seconds, and {counted:.1} were counted."
    ))
}
