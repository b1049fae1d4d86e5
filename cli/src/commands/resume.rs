//! `resume`: ends the caller's hold, or a manual sleep.

use clusternap_core::model::Order;

use crate::args::Target;
use crate::session::{CommandResult, Session};
use crate::{runs, target};

pub async fn resume(session: &Session, target: &Target) -> CommandResult {
    let applied = target::give(session, target, runs::usual_limits(), |namespace, _| Order::Resume {
        namespace,
    })
    .await?;
    Ok(applied.is_some_and(|applied| applied.went_well()))
}
