//! `resume`: ends the caller's hold, or a sleep that someone began.

use clusternap_core::commands::wish::Wish;

use crate::args::Target;
use crate::remote::{self, Server};
use crate::session::{CommandResult, Session};
use crate::{runs, target};

pub(crate) async fn resume(session: &Session, server: Option<&Server>, target: &Target) -> CommandResult {
    if let Some(server) = server {
        return remote::commands::give(session, server, target, Wish::Resume, None).await;
    }
    Ok(target::give(session, target, &Wish::Resume, runs::usual_limits())
        .await?
        .went_well())
}
