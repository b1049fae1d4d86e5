//! The tokens that `clusternap login` gets for the API.
//!
//! The command makes a random token, and has its owner open a page with the token's hash in its address. Approving that
//! page stores the hash with who they are. So the ledger holds nothing that could be used as a token.

use axum::http::StatusCode;
use chrono::TimeDelta;
use clusternap_core::aws::secrets::sign;
use clusternap_core::commands::Identity;
use clusternap_core::model::Time;
use clusternap_core::model::text::{fingerprint, shorten};
use serde::{Deserialize, Serialize};

use super::session::is_admitted;
use super::settings::Auth;
use super::visitor::Visitor;
use crate::errors::ErrorPage;
use crate::site::Site;

pub(crate) const LIFE: TimeDelta = TimeDelta::days(7);
/// What their keys begin with, among the sessions.
const PREFIX: &str = "login/";

/// One approved login, as the ledger keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    /// The hash of its token.
    pub challenge: String,
    /// `None` for the holder of the dashboard's token.
    pub identity: Option<Identity>,
    pub name: String,
    workspace: Option<String>,
    /// What the command said of the machine that it ran on.
    pub device: String,
    pub created: Time,
    pub expires: Time,
    /// A fingerprint of the session key, or of the dashboard's token. A new key or token ends every login.
    issuer: String,
}

async fn issuer(site: &Site) -> Option<String> {
    match &site.auth {
        Auth::Closed => None,
        Auth::Token(token) => Some(fingerprint(token.derive("logins"))),
        Auth::SignIn(settings) => Some(fingerprint(sign(
            settings.session_key.get().await?.as_bytes(),
            b"logins",
        ))),
    }
}

impl Login {
    /// Whether its token works now.
    fn is_valid(&self, site: &Site, issuer: Option<&str>) -> bool {
        let is_still_let_in = match (&site.auth, &self.identity) {
            (Auth::SignIn(settings), Some(person)) => is_admitted(site, settings, person, self.workspace.as_deref()),
            (Auth::Token(_), None) => true,
            _ => false,
        };
        is_still_let_in && site.intake.clock.now() < self.expires && issuer == Some(&self.issuer)
    }

    async fn store(&self, site: &Site) -> Result<(), ErrorPage> {
        let key = format!("{PREFIX}{}", self.challenge);
        Ok(site
            .intake
            .ledger
            .put_session(&key, Some(self), self.created + LIFE)
            .await?)
    }

    /// Its row stays, so that its page cannot be approved a second time.
    pub(crate) async fn revoke(self, site: &Site) -> Result<(), ErrorPage> {
        Self {
            expires: self.created,
            ..self
        }
        .store(site)
        .await
    }
}

async fn stored(site: &Site, challenge: &str) -> Result<Option<Login>, ErrorPage> {
    Ok(site.intake.ledger.session(&format!("{PREFIX}{challenge}")).await?)
}

/// Returns `None` unless the login has been approved, and has neither expired nor been revoked.
pub(crate) async fn find(site: &Site, challenge: &str) -> Result<Option<Login>, ErrorPage> {
    let issuer = issuer(site).await;
    Ok(stored(site, challenge)
        .await?
        .filter(|login| login.is_valid(site, issuer.as_deref())))
}

/// Every login that works now, the newest first.
pub(crate) async fn all(site: &Site) -> Result<Vec<Login>, ErrorPage> {
    let issuer = issuer(site).await;
    let mut logins: Vec<Login> = site.intake.ledger.sessions(PREFIX).await?;
    logins.retain(|login| login.is_valid(site, issuer.as_deref()));
    logins.sort_by_key(|login| std::cmp::Reverse(login.created));
    Ok(logins)
}

pub(crate) async fn approve(site: &Site, visitor: &Visitor, challenge: &str, device: &str) -> Result<(), ErrorPage> {
    if stored(site, challenge).await?.is_some() {
        let cause = "This login has been approved once already. If it does not work, run `clusternap login` again.";
        return Err(ErrorPage(StatusCode::CONFLICT, cause.into()));
    }
    let no_key = ErrorPage(
        StatusCode::SERVICE_UNAVAILABLE,
        "The session key cannot be read just now.".into(),
    );
    let created = site.intake.clock.now();
    let login = Login {
        challenge: challenge.into(),
        identity: visitor.identity.clone(),
        name: visitor.name.clone(),
        workspace: visitor.workspace.clone(),
        device: shorten(device, 60),
        created,
        expires: created + LIFE,
        issuer: issuer(site).await.ok_or(no_key)?,
    };
    login.store(site).await
}
