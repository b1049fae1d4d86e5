//! `token`: a wake token that is limited to some namespaces.

use clusternap_core::commands::wake_token::limited_token;
use clusternap_webhook::Secrets;
use serde_json::json;

use crate::output;
use crate::session::{CommandError, CommandResult, Session};

pub(crate) async fn print(session: &Session, names: &[String]) -> CommandResult {
    let missing = "set CLUSTERNAP_WAKE_TOKEN to the wake token, or CLUSTERNAP_WAKE_TOKEN_ARN to its secret";
    let wake_token = Secrets::from_env(&session.aws)
        .wake
        .get()
        .await
        .ok_or(CommandError::Usage(missing.into()))?;
    let token = limited_token(&wake_token, names).map_err(CommandError::usage)?;
    if session.is_json() {
        output::json(&json!({"token": token}));
    } else {
        output::line(token);
    }
    Ok(true)
}
