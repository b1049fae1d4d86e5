//! `sleep`: puts a namespace to sleep until its next scheduled wake.

use clusternap_core::model::Order;

use crate::args::Target;
use crate::session::{CommandResult, Session};
use crate::{runs, target};

pub async fn sleep(session: &Session, target: &Target) -> CommandResult {
    session.require_valid_config()?;
    let applied = target::give(session, target, runs::usual_limits(), |namespace, _| Order::Sleep {
        namespace,
    })
    .await?;
    Ok(applied.is_some_and(|applied| applied.went_well()))
}
