//! `/healthz`, `/readyz` and `/metrics`. They need no secret, so they name clusters and nothing inside one.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use clusternap_core::config::Config;
use clusternap_core::model::status::State as Phase;
use clusternap_core::reconciler::RunReport;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

/// How late the timer may be before the process counts as stuck.
const LATENESS: Duration = Duration::from_secs(60);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A metric with one series for each set of labels.
type Labelled<T> = Family<Vec<(&'static str, String)>, T>;

/// The Prometheus metrics of `serve`.
#[derive(Default)]
struct Metrics {
    ticks: Labelled<Counter>,
    unreachable: Labelled<Gauge>,
    overdue: Labelled<Gauge>,
    paused: Labelled<Gauge>,
    namespaces: Labelled<Gauge>,
    problems: Labelled<Gauge>,
    left_running: Labelled<Gauge>,
    outbox_is_stuck: Gauge,
    is_broken: Gauge,
    dropped: Counter,
}

/// The metrics and the liveness of `serve`.
pub(crate) struct Monitor {
    metrics: Metrics,
    registry: Registry,
    /// By when the timer must have fired again. `None` until it has once.
    due: Mutex<Option<Instant>>,
}

impl Monitor {
    pub(crate) fn new() -> Arc<Self> {
        let metrics = Metrics::default();
        let mut registry = Registry::with_prefix("clusternap");
        registry.register("ticks", "Ticks that have ended", metrics.ticks.clone());
        registry.register(
            "cluster_unreachable",
            "Whether the last tick failed",
            metrics.unreachable.clone(),
        );
        registry.register(
            "overdue_wakes",
            "Namespaces that are off well after their wake",
            metrics.overdue.clone(),
        );
        registry.register("paused", "Whether the cluster is paused", metrics.paused.clone());
        registry.register("namespaces", "Managed namespaces", metrics.namespaces.clone());
        registry.register("problems", "Problems of namespaces", metrics.problems.clone());
        registry.register(
            "left_running",
            "Workloads that were scaled back up in this sleep",
            metrics.left_running.clone(),
        );
        registry.register(
            "outbox_stuck",
            "Whether a message or an event has waited for minutes",
            metrics.outbox_is_stuck.clone(),
        );
        registry.register(
            "configuration_broken",
            "Whether the file is broken",
            metrics.is_broken.clone(),
        );
        registry.register(
            "dropped_jobs",
            "Jobs that were not queued, or did not end",
            metrics.dropped.clone(),
        );
        Arc::new(Self {
            metrics,
            registry,
            due: Mutex::default(),
        })
    }

    pub(crate) fn note_timer(&self, interval: Duration) {
        *self.due.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now() + interval + LATENESS);
    }

    /// A cluster that has left the file must not keep an alert firing.
    pub(crate) fn note_config(&self, config: &Config) {
        let metrics = &self.metrics;
        metrics.is_broken.set(config.error.is_some().into());
        for gauges in [
            &metrics.unreachable,
            &metrics.overdue,
            &metrics.paused,
            &metrics.namespaces,
            &metrics.problems,
            &metrics.left_running,
        ] {
            gauges.clear();
        }
    }

    pub(crate) fn note_dropped(&self) {
        self.metrics.dropped.inc();
    }

    pub(crate) fn note_tick(&self, report: &RunReport) {
        let metrics = &self.metrics;
        let cluster = vec![("cluster", report.cluster.replace(['"', '\\', '\n'], "_"))];
        metrics.ticks.get_or_create(&cluster).inc();
        metrics
            .unreachable
            .get_or_create(&cluster)
            .set(report.error.is_some().into());
        metrics.outbox_is_stuck.set(report.outbox_is_stuck.into());
        if report.error.is_some() {
            return;
        }
        let set =
            |gauges: &Labelled<Gauge>, labels: &Vec<_>, count: usize| gauges.get_or_create(labels).set(count as i64);
        set(&metrics.overdue, &cluster, report.overdue());
        set(&metrics.paused, &cluster, report.is_paused.into());
        set(
            &metrics.problems,
            &cluster,
            report.summaries().map(|it| it.problems.len()).sum(),
        );
        set(
            &metrics.left_running,
            &cluster,
            report.summaries().map(|it| it.left_running).sum(),
        );
        for state in [Phase::Awake, Phase::Asleep, Phase::Waking] {
            let count = report
                .summaries()
                .filter(|it| it.asset.is_none() && it.state == state)
                .count();
            set(
                &metrics.namespaces,
                &[cluster.clone(), vec![("state", state.to_string())]].concat(),
                count,
            );
        }
    }

    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }

    fn due(&self) -> Option<Instant> {
        *self.due.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A restart would mend neither a cluster nor a ledger, so those do not count.
async fn health(State(monitor): State<Arc<Monitor>>) -> (StatusCode, &'static str) {
    match monitor.due() {
        Some(due) if due < Instant::now() => (StatusCode::SERVICE_UNAVAILABLE, "the ticks have stopped\n"),
        _ => (StatusCode::OK, "ok\n"),
    }
}

/// Nor do they here, since a wake must get through without them.
async fn readiness(State(monitor): State<Arc<Monitor>>) -> (StatusCode, &'static str) {
    match monitor.due() {
        Some(_) => health(State(monitor)).await,
        None => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
    }
}

async fn metrics(State(monitor): State<Arc<Monitor>>) -> Result<impl IntoResponse, StatusCode> {
    let mut text = String::new();
    encode(&mut text, &monitor.registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}
