//! A cluster's own row in the ledger: when it was last reached, and what is true of it as a whole.

use crate::ledger::{Ledger, LedgerError, WHOLE_CLUSTER};
use crate::model::command::Deed;
use crate::model::status::Heartbeat;
use crate::model::{Event, EventKind};
use crate::planner::{ClusterState, notices};
use crate::reconciler::execute::outcome::NamespaceOutcome;
use crate::reconciler::pass::{Environment, Pass};

/// One failed tick is a blip.
const UNREACHABLE_AFTER_TICKS: u32 = 2;

/// Any pass knows of the pause. A change of it also goes in the history, and to the channel.
pub(crate) async fn after_pass(
    pass: &Pass<'_>,
    ledger: &Ledger,
    before: &Heartbeat,
    cluster_state: &ClusterState,
) -> Result<Heartbeat, LedgerError> {
    let cluster = &pass.cluster.name;
    let pause = &cluster_state.pause;
    let paused_by = pause.paused.then(|| pause.by.clone());
    if paused_by != before.paused_by && pause.version > 0 {
        let did = match (pause.paused, pause.until) {
            (true, until) => Deed::Paused(until),
            (false, None) => Deed::Unpaused,
            (false, Some(_)) => Deed::PauseRanOut,
        };
        let what = EventKind::Commanded { by: pause.actor(), did };
        let event = Event::new(pause.issued.min(pass.now()), what);
        ledger.put_event(cluster, WHOLE_CLUSTER, &event).await?;
        ledger
            .enqueue_new(notices::pause(pass.env.config, cluster, &event, pass.now()))
            .await?;
    }
    Ok(Heartbeat {
        cluster: cluster.clone(),
        paused_by,
        paused_until: if pause.paused { pause.until } else { None },
        removed: false,
        ..before.clone()
    })
}

/// Only a tick has looked at every namespace.
pub(crate) async fn after_tick(
    pass: &Pass<'_>,
    ledger: &Ledger,
    before: Heartbeat,
    cluster_state: &ClusterState,
    outcomes: &[NamespaceOutcome],
) -> Result<Heartbeat, LedgerError> {
    let cluster = &pass.cluster.name;
    let now = pass.now();
    let mut clock_skew = None;
    if let Some(warning) = pass.api.skew().warning() {
        clock_skew = i32::try_from(pass.api.skew().0.num_seconds()).ok();
        if before.clock_skew.is_none() {
            ledger
                .enqueue_new(notices::cluster_trouble(
                    pass.env.config,
                    cluster,
                    "clock",
                    warning,
                    now,
                ))
                .await?;
        }
    }
    if let Some((key, alarm)) = outage(&before) {
        ledger
            .enqueue_new(notices::cluster_is_back(pass.env.config, cluster, &key, alarm, now))
            .await?;
    }
    let sleeping = outcomes
        .iter()
        .filter(|outcome| outcome.snapshot.record().must_restore())
        .count();
    Ok(Heartbeat {
        seen: Some(cluster_state.taken_at),
        error: None,
        failed_ticks: 0,
        sleeping,
        clock_skew,
        ..before
    })
}

pub(crate) async fn note_failed_tick(
    env: Environment<'_>,
    ledger: &Ledger,
    cluster: &str,
    error: &str,
) -> Result<(), LedgerError> {
    let before = ledger.heartbeat(cluster).await?.unwrap_or_default();
    let heartbeat = Heartbeat {
        cluster: cluster.into(),
        error: Some(error.into()),
        failed_ticks: before.failed_ticks.saturating_add(1),
        removed: false,
        ..before
    };
    if let Some((key, message)) = outage(&heartbeat) {
        ledger
            .enqueue_new(notices::cluster_trouble(
                env.config,
                cluster,
                &key,
                message,
                env.clock.now(),
            ))
            .await?;
    }
    ledger.put_heartbeat(&heartbeat).await
}

/// The key and the message of the alarm for a cluster whose last ticks have failed.
fn outage(heartbeat: &Heartbeat) -> Option<(String, String)> {
    let error = heartbeat
        .error
        .as_ref()
        .filter(|_| heartbeat.failed_ticks >= UNREACHABLE_AFTER_TICKS)?;
    let message = format!("the cluster cannot be reached, so nothing in it sleeps or wakes: {error}");
    Some((format!("unreachable/{:?}", heartbeat.seen), message))
}
