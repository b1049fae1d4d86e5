//! Sessions are kept in the ledger, so that signing out ends one for every copy of its cookie.

use axum::http::{HeaderMap, StatusCode};
use axum_extra::extract::SignedCookieJar;
use axum_extra::extract::cookie::{Cookie, Key};
use chrono::TimeDelta;
use clusternap_core::commands::Identity;
use clusternap_core::model::command::new_id;
use serde::{Deserialize, Serialize};

use super::cookies;
use super::settings::SignIn;
use crate::errors::ErrorPage;
use crate::site::Site;

/// It holds only the session's key, which is of no use without the cookie's signature.
const COOKIE: &str = "clusternap_session";
pub(crate) const LIFE: TimeDelta = TimeDelta::hours(12);

/// Someone who has signed in, as the ledger keeps them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    pub identity: Identity,
    pub name: String,
    pub csrf: String,
    /// Their Slack workspace, if they signed in with Slack.
    pub workspace: Option<String>,
}

pub(crate) async fn begin(
    site: &Site,
    headers: &HeaderMap,
    jar: SignedCookieJar,
    session: &Session,
) -> Result<SignedCookieJar, ErrorPage> {
    let (key, expires) = (new_id(), site.intake.clock.now() + LIFE);
    site.intake.ledger.put_session(&key, Some(session), expires).await?;
    Ok(jar.add(cookies::seal(headers, COOKIE, key, expires)))
}

/// Someone who would not be let in now has none.
pub(crate) async fn find(site: &Site, settings: &SignIn, headers: &HeaderMap) -> Result<Option<Session>, ErrorPage> {
    let jar = super::session::jar(settings, headers).await?;
    let Some(key) = cookies::unseal::<String>(&jar, COOKIE, site.intake.clock.now()) else {
        return Ok(None);
    };
    let session: Option<Session> = site.intake.ledger.session(&key).await?;
    Ok(session.filter(|it| is_admitted(site, settings, &it.identity, it.workspace.as_deref())))
}

/// Whether someone who signed in earlier would be let in now. `workspace` is theirs if they signed in with Slack.
pub(crate) fn is_admitted(site: &Site, settings: &SignIn, identity: &Identity, workspace: Option<&str>) -> bool {
    match workspace {
        Some(workspace) => site.intake.config.slack.has_workspace(workspace),
        None => settings.oidc.as_ref().is_some_and(|oidc| oidc.admits(identity)),
    }
}

pub(crate) async fn end(site: &Site, jar: SignedCookieJar) -> Result<SignedCookieJar, ErrorPage> {
    let now = site.intake.clock.now();
    if let Some(key) = cookies::unseal::<String>(&jar, COOKIE, now) {
        site.intake
            .ledger
            .put_session(&key, None::<&Session>, now + LIFE)
            .await?;
    }
    Ok(jar.remove(Cookie::build(COOKIE).path("/")))
}

const SHORTEST_KEY: usize = 32;

pub(crate) async fn jar(settings: &SignIn, headers: &HeaderMap) -> Result<SignedCookieJar, ErrorPage> {
    let key = settings.session_key.get().await.filter(|key| key.len() >= SHORTEST_KEY);
    let key = key.ok_or(ErrorPage(
        StatusCode::FORBIDDEN,
        format!("CLUSTERNAP_SESSION_KEY needs at least {SHORTEST_KEY} characters."),
    ))?;
    Ok(SignedCookieJar::from_headers(headers, Key::derive_from(key.as_bytes())))
}
