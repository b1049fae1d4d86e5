//! Checks who sent a request. Every page takes a `Visitor`, which only this module makes.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use clusternap_core::aws::secrets::same;
use clusternap_core::commands::Identity;
use clusternap_core::schedule::Zone;

use super::origin::{is_foreign, is_known_to_be_foreign, own_origin};
use super::settings::{Auth, closed};
use super::{session, token};
use crate::errors::ErrorPage;
use crate::site::Site;

/// The page's script puts the browser's time zone in it.
const ZONE_COOKIE: &str = "clusternap_zone";

/// Someone who has been let in.
pub(crate) struct Visitor {
    /// `None` for the token's holder.
    pub identity: Option<Identity>,
    /// Their Slack workspace, if they signed in with Slack.
    pub workspace: Option<String>,
    pub name: String,
    pub csrf: String,
    /// The request carries the token itself, and no browser sent it. No other site can cause such a request.
    is_script: bool,
    /// UTC until their browser has said otherwise.
    pub zone: Zone,
}

impl Visitor {
    /// For a Slack member it is their ID, so that a hold placed here can be ended there.
    pub(crate) fn holder(&self) -> &str {
        self.identity.as_ref().map_or(&self.name, |identity| &identity.id)
    }

    pub(crate) fn check_csrf(&self, token: &str) -> Result<(), ErrorPage> {
        if self.is_script || same(token, &self.csrf) {
            Ok(())
        } else {
            Err(ErrorPage(
                StatusCode::FORBIDDEN,
                "This form is out of date. Reload the page and try again.".into(),
            ))
        }
    }
}

impl FromRequestParts<Arc<Site>> for Visitor {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, ErrorPage> {
        let headers = &parts.headers;
        let forbid = |cause: &str| ErrorPage(StatusCode::FORBIDDEN, cause.into());
        let cookies = axum_extra::extract::CookieJar::from_headers(headers);
        let zone = cookies
            .get(ZONE_COOKIE)
            .and_then(|it| it.value().parse().ok())
            .unwrap_or(Zone::UTC);
        let (visitor, is_from_elsewhere) = match &site.auth {
            Auth::Closed => return Err(closed()),
            Auth::Token(token) => {
                let is_bearer = token.is_bearer_in(headers);
                if !is_bearer && !token.has_cookie_in(headers, site.intake.clock.now()) {
                    return Err(token::missing());
                }
                (
                    Self {
                        identity: None,
                        workspace: None,
                        name: "dashboard".into(),
                        csrf: token.csrf(),
                        // A proxy may add the token to a browser's requests, and a browser's POST has an origin.
                        is_script: is_bearer && !headers.contains_key(header::ORIGIN),
                        zone,
                    },
                    is_known_to_be_foreign(headers),
                )
            }
            Auth::SignIn(settings) => {
                let signed_out = || ErrorPage(StatusCode::UNAUTHORIZED, "Sign in to see the dashboard.".into());
                let session = session::find(site, settings, headers).await?.ok_or_else(signed_out)?;
                (
                    Self {
                        identity: Some(session.identity),
                        workspace: session.workspace,
                        name: session.name,
                        csrf: session.csrf,
                        is_script: false,
                        zone,
                    },
                    is_foreign(headers, own_origin(headers)),
                )
            }
        };
        if parts.method == Method::POST && is_from_elsewhere {
            return Err(forbid("A request from another site was refused."));
        }
        Ok(visitor)
    }
}
