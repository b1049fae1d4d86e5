//! Gives a command that is done as soon as it is stored, in the cluster or through the API.

use clusternap_core::commands::wish::Wish;

use crate::args::Target;
use crate::remote::{self, Server};
use crate::session::{CommandResult, Session};
use crate::{runs, target};

pub(crate) async fn change(session: &Session, server: Option<&Server>, target: &Target, wish: Wish) -> CommandResult {
    if let Some(server) = server {
        return remote::commands::give(session, server, target, wish, None).await;
    }
    session.require_valid_config()?;
    let given = target::give(session, target, &wish, runs::usual_limits()).await?;
    given.print_replies(session);
    Ok(given.is_applied)
}
