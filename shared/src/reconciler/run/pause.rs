//! Stores `pause`, `unpause` and `release`, which are commands to a whole cluster.

use super::error::RunError;
use crate::model::Command;
use crate::reconciler::pass::Pass;

const TRIES: usize = 4;
/// Stores a command to the whole cluster. It tries again after a write that fails, as when another run wrote first.
pub(crate) async fn store_pause(pass: &Pass<'_>, command: &Command) -> Result<(), RunError> {
    let mut stamped = None;
    let mut may_have_landed = false;
    let mut tries = 0;
    let failure = loop {
        let stored = match pass.api.pause().await {
            Ok(stored) => stored,
            Err(error) => break error,
        };
        let mut pause = stored.value?;
        // Only now that the cluster has answered is its clock known.
        let command = stamped.get_or_insert_with(|| pass.in_cluster_time(command));
        pause.correct_future_stamp(command, pass.now());
        let Some(next) = pause.next(command, pass.now()) else {
            return if pause.is_as_asked(command, pass.now()) {
                Ok(())
            } else {
                Err(RunError::Outranked(pause.actor()))
            };
        };
        let Err(error) = pass.api.write_pause(&next, stored.version.as_deref()).await else {
            return Ok(());
        };
        may_have_landed |= error.may_have_landed();
        tries += 1;
        if tries == TRIES {
            break error;
        }
    };
    Err(if may_have_landed {
        RunError::InDoubt(failure)
    } else {
        failure.into()
    })
}
