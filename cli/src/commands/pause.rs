//! `pause`, `unpause` and `release`, which all set the pause of every cluster.

use clusternap_core::model::time::in_utc;
use clusternap_core::model::{Command, CommandKind, Trigger};

use crate::session::{CommandResult, Session};
use crate::{output, runs};

pub(crate) async fn set_pause(session: &Session, kind: CommandKind) -> CommandResult {
    let mut reconciler = session.reconciler();
    let (clusters, is_complete) = session.clusters(&reconciler, None).await?;
    let done = match kind {
        CommandKind::Unpause => "Unpaused: the schedules apply again.".into(),
        CommandKind::Release => {
            "Released: everything is awake, the records are gone, and ClusterNap stays paused until `unpause`.".into()
        }
        CommandKind::PauseUntil { until, .. } => {
            format!("Paused: no new sleeps until {}, or until `unpause`.", in_utc(until))
        }
        _ => "Paused: no new sleeps until `unpause`.".into(),
    };
    let trigger = Trigger::Command(Command::new(kind, &runs::user(), session.clock.now()));
    let reports = runs::run(&mut reconciler, &clusters, &trigger, runs::usual_limits()).await;
    runs::show(session, &trigger, &reports);
    // A namespace's own problem does not mean that the command failed.
    let is_done = is_complete && reports.iter().all(|report| report.error.is_none());
    if is_done && !session.is_json() {
        output::line(done);
    }
    if let Some(error) = &session.config.error {
        output::warning(&format!("{error}; check that no cluster was missed"));
    }
    Ok(is_done)
}
