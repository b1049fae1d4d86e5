//! The state that every handler shares.

use clusternap_core::aws::secrets::Secret;
use clusternap_core::commands::intake::CommandIntake;

use crate::auth::settings::Auth;

/// The state that every handler shares.
pub(crate) struct Site {
    pub(crate) intake: CommandIntake,
    pub(crate) auth: Auth,
    /// The token of CI jobs, which only the API takes.
    pub(crate) wake_token: Secret,
}
