//! The token that opens the dashboard of `serve` when no sign-in is set up.
//!
//! A script presents it with each request. A browser presents it once, by a link or a form, and gets a signed cookie.

use axum::http::{HeaderMap, StatusCode, header};
use axum_extra::extract::SignedCookieJar;
use axum_extra::extract::cookie::{Cookie, Key};
use clusternap_core::aws::secrets::{same, sign};
use clusternap_core::model::Time;
use clusternap_core::model::command::new_id;
use clusternap_core::model::text::fingerprint;
use maud::{Markup, html};

use super::cookies;
use super::origin::text;
use crate::errors::ErrorPage;

pub(crate) const HOW_TO_GET_IN: &str = "Open the link that `clusternap serve` printed when it started, or paste its token here. \
    In a cluster, `kubectl logs` shows that link. If `CLUSTERNAP_DASHBOARD_TOKEN` is set, its value is the token.";

/// The dashboard's token. Cookies and CSRF tokens are derived from it, so a new token ends them all.
#[derive(Clone)]
pub struct Token {
    secret: String,
    is_generated: bool,
}

impl Token {
    /// A token that someone has chosen.
    pub fn new(secret: &str) -> Self {
        Self {
            secret: secret.trim().into(),
            is_generated: false,
        }
    }

    pub(crate) fn generate() -> Self {
        Self {
            secret: new_id(),
            is_generated: true,
        }
    }

    /// The path and query of a link that carries it. `None` for a token that someone chose, which is never printed.
    pub fn link(&self) -> Option<String> {
        self.is_generated.then(|| format!("/?token={}", self.secret))
    }

    pub(crate) fn derive(&self, purpose: &str) -> Vec<u8> {
        sign(self.secret.as_bytes(), purpose.as_bytes())
    }

    pub(crate) fn csrf(&self) -> String {
        fingerprint(self.derive("csrf"))
    }

    /// Browsers share cookies between the ports of a host, and two installations may both be on localhost.
    pub(crate) fn cookie_name(&self) -> String {
        format!("clusternap_token_{}", fingerprint(self.derive("cookie name")))
    }

    pub(crate) fn jar(&self, headers: &HeaderMap) -> SignedCookieJar {
        SignedCookieJar::from_headers(headers, Key::derive_from(&self.derive("cookie key")))
    }

    pub(crate) fn matches(&self, given: &str) -> bool {
        !self.secret.is_empty() && same(given.trim(), &self.secret)
    }

    pub(crate) fn is_bearer_in(&self, headers: &HeaderMap) -> bool {
        let credentials = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        credentials.is_some_and(|(scheme, given)| scheme.eq_ignore_ascii_case("bearer") && self.matches(given))
    }

    pub(crate) fn has_cookie_in(&self, headers: &HeaderMap, now: Time) -> bool {
        cookies::unseal::<()>(&self.jar(headers), &self.cookie_name(), now).is_some()
    }

    pub(crate) fn remove_cookie(&self, headers: &HeaderMap) -> SignedCookieJar {
        self.jar(headers).remove(Cookie::build(self.cookie_name()).path("/"))
    }
}

pub(crate) fn missing() -> ErrorPage {
    ErrorPage(
        StatusCode::UNAUTHORIZED,
        format!("The dashboard needs its token. {HOW_TO_GET_IN}"),
    )
}

/// `next` is the path to return to, and `purpose` ends the button's label.
pub(crate) fn form(next: &str, purpose: &str) -> Markup {
    html! {
        form #token .choices method="post" action="/auth/token" {
            input type="hidden" name="next" value=(next);
            input type="password" name="token" aria-label="The dashboard's token" placeholder="The dashboard's token" required;
            button.primary { "Sign in" (purpose) }
        }
    }
}
