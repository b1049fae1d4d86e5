//! `serve`: the same handlers as in Lambda, in one process, with a channel in place of invocations.

mod http;
mod worker;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use clusternap_core::intake::CommandIntake;
use clusternap_core::ledger::{Book, Sqlite};
use clusternap_core::runtime::{log_filter, slack_from_env};
use clusternap_core::secret::Secret;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing_subscriber::prelude::*;
use worker::Worker;

use crate::args::ServeArgs;
use crate::output;
use crate::session::{CommandError, CommandResult, Session};

const QUEUE_LENGTH: usize = 10_000;

pub async fn serve(mut session: Session, args: &ServeArgs) -> CommandResult {
    let logs = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    tracing_subscriber::registry().with(logs).with(log_filter()).init();
    keep_only_the_named_cluster(&mut session).await?;
    if session.config.clusters.is_empty() && session.config.discover.is_empty() {
        session.require_valid_config()?;
    }
    if let Some(error) = &session.config.error {
        tracing::error!(%error, "the configuration is broken, so nothing sleeps; wakes go on");
    }
    let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
    let intake = CommandIntake {
        config: session.config.clone(),
        book: open_ledger(&args.ledger),
        dispatch: Arc::new(sender),
        slack: slack_from_env(&session.aws),
        clock: session.clock.clone(),
    };
    let mut reconciler = session.reconciler();
    reconciler.book = Some(intake.book.clone());
    reconciler.dispatch = Some(intake.dispatch.clone());

    let failed = |what: &str, error: std::io::Error| CommandError::Failed(format!("cannot {what}: {error}"));
    let listener = http::listen(args.listen).map_err(|error| failed(&format!("listen on {}", args.listen), error))?;
    let address = listener
        .local_addr()
        .map_err(|error| failed("read the listening address", error))?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(|error| failed("listen for signals", error))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(|error| failed("listen for signals", error))?;
    let hint = if std::io::stdout().is_terminal() {
        " (Ctrl-C stops)"
    } else {
        ""
    };
    output::line(format!("Listening on http://{address}{hint}"));
    let server = tokio::spawn(http::serve(listener, routes(&session, &intake, address)));
    let stop = async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        server.abort();
    };
    let interval = args.interval.to_std().unwrap_or(Duration::from_secs(60));
    Worker::new(intake, reconciler, session.only.clone(), interval)
        .work(queue, stop)
        .await;
    Ok(true)
}

/// With --cluster, the configuration keeps that cluster and its Argo CD hub.
async fn keep_only_the_named_cluster(session: &mut Session) -> Result<(), CommandError> {
    let Some(name) = &session.only else { return Ok(()) };
    let cluster = session
        .reconciler()
        .finder()
        .find(name)
        .await
        .map_err(CommandError::Usage)?;
    let config = Arc::make_mut(&mut session.config);
    let hub = cluster.argocd.as_ref().map(|argocd| &argocd.cluster);
    config
        .clusters
        .retain(|other| Some(&other.name) == hub && other.name != cluster.name);
    config.clusters.insert(0, cluster);
    config.discover.clear();
    Ok(())
}

/// Waking needs no ledger, so one that cannot be opened must not stop the process.
fn open_ledger(path: &Path) -> Book {
    Book::new(Sqlite::open(path).unwrap_or_else(|error| {
        tracing::error!(%error, "sleeps and wakes go on, but nothing is shown or sent until the ledger opens");
        Sqlite::open_later(path)
    }))
}

fn routes(session: &Session, intake: &CommandIntake, address: SocketAddr) -> Router {
    let webhook_secrets = clusternap_webhook::Secrets::from_env(&session.aws);
    let signing_secret = Secret::from_env("CLUSTERNAP_SLACK_SIGNING_SECRET", &session.aws);
    let auth = clusternap_dashboard::Auth::from_env(&session.aws, address.ip().is_loopback());
    clusternap_webhook::router(intake.clone(), webhook_secrets)
        .merge(clusternap_slack::router(intake.clone(), signing_secret))
        .merge(clusternap_dashboard::router(intake.clone(), auth))
}
