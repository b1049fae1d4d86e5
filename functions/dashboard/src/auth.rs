//! Who may see the dashboard. Every page takes a `Visitor`, which only this module makes.

use std::sync::{Arc, LazyLock};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum_extra::extract::SignedCookieJar;
use axum_extra::extract::cookie::{Cookie, Key, SameSite};
use clusternap_core::aws::Aws;
use clusternap_core::model::Time;
use clusternap_core::model::command::new_id;
use clusternap_core::runtime::setting;
use clusternap_core::secret::{Secret, same};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{ErrorPage, Site};

pub const SESSION: &str = "clusternap_session";
const SHORTEST_KEY: usize = 32;

pub enum Auth {
    Closed,
    /// No sign-in: whoever can reach this machine's loopback address may do everything.
    Loopback {
        csrf: String,
    },
    SignIn(SignIn),
}

pub struct SignIn {
    pub client_id: String,
    pub client_secret: Secret,
    session_key: Secret,
}

impl Auth {
    pub fn for_lambda(aws: &Aws) -> Self {
        Self::sign_in(aws, Secret::from_env("CLUSTERNAP_SESSION_KEY", aws)).unwrap_or(Self::Closed)
    }

    /// For `serve`. With no key set, a restart signs everyone out.
    pub fn from_env(aws: &Aws, on_loopback: bool) -> Self {
        let key = Secret::fixed(&setting("CLUSTERNAP_SESSION_KEY").unwrap_or_else(|| new_id() + &new_id()));
        Self::sign_in(aws, key).unwrap_or_else(|| {
            if on_loopback {
                Self::Loopback { csrf: new_id() }
            } else {
                Self::Closed
            }
        })
    }

    fn sign_in(aws: &Aws, session_key: Secret) -> Option<Self> {
        Some(Self::SignIn(SignIn {
            client_id: setting("CLUSTERNAP_SLACK_CLIENT_ID")?,
            client_secret: Secret::from_env("CLUSTERNAP_SLACK_CLIENT_SECRET", aws),
            session_key,
        }))
    }
}

pub fn closed() -> ErrorPage {
    ErrorPage(
        StatusCode::FORBIDDEN,
        "Sign-in is not configured, so the dashboard is closed. docs/dashboard.md says how to set it up.".into(),
    )
}

pub fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The origin that the request names, if its host is this machine.
fn loopback_origin(headers: &HeaderMap) -> Option<Url> {
    let url = Url::parse(&format!("http://{}", text(headers, header::HOST)?)).ok()?;
    let is_loopback = match url.host()? {
        url::Host::Domain(name) => name == "localhost",
        url::Host::Ipv4(address) => address.is_loopback(),
        url::Host::Ipv6(address) => address.is_loopback(),
    };
    (is_loopback && url.username().is_empty()).then_some(url)
}

/// The dashboard's own address.
pub fn own_origin(headers: &HeaderMap) -> Option<Url> {
    // Set when a proxy hides it.
    static PUBLIC: LazyLock<Option<Url>> = LazyLock::new(|| setting("CLUSTERNAP_DASHBOARD_URL")?.parse().ok());
    PUBLIC
        .clone()
        .or_else(|| loopback_origin(headers))
        .or_else(|| Url::parse(&format!("https://{}", text(headers, header::HOST)?)).ok())
}

/// Whether a browser says that the request comes from another site's page.
pub fn is_foreign(headers: &HeaderMap, origin: Option<Url>) -> bool {
    let is_other = |given: &str| origin.is_none_or(|own| own.origin().ascii_serialization() != given);
    text(headers, header::ORIGIN).is_some_and(is_other)
        || text(headers, "sec-fetch-site").is_some_and(|site| site != "same-origin")
}

#[derive(Serialize, Deserialize)]
struct Sealed<T> {
    /// The signature covers only a cookie's value, so its purpose goes inside.
    cookie: String,
    expires: Time,
    content: T,
}

impl SignIn {
    pub fn origin(&self, headers: &HeaderMap) -> Option<Url> {
        own_origin(headers)
    }

    pub(crate) async fn jar(&self, headers: &HeaderMap) -> Result<SignedCookieJar, ErrorPage> {
        let key = self.session_key.get().await.filter(|key| key.len() >= SHORTEST_KEY);
        let key = key.ok_or(ErrorPage(
            StatusCode::FORBIDDEN,
            format!("CLUSTERNAP_SESSION_KEY needs at least {SHORTEST_KEY} characters."),
        ))?;
        Ok(SignedCookieJar::from_headers(headers, Key::derive_from(key.as_bytes())))
    }

    pub fn seal(
        &self,
        headers: &HeaderMap,
        name: &'static str,
        content: impl Serialize,
        expires: Time,
    ) -> Cookie<'static> {
        let is_secure = self.origin(headers).is_none_or(|origin| origin.scheme() == "https");
        // Slack may return from a sign-in by a cross-site POST, which a lax cookie would miss.
        let same_site = if name != SESSION && is_secure {
            SameSite::None
        } else {
            SameSite::Lax
        };
        let value = serde_json::json!(Sealed {
            cookie: name.into(),
            expires,
            content
        })
        .to_string();
        Cookie::build((name, value))
            .path("/")
            .http_only(true)
            .secure(is_secure)
            .same_site(same_site)
            .build()
    }
}

pub fn unseal<T: DeserializeOwned>(jar: &SignedCookieJar, name: &str, now: Time) -> Option<T> {
    let sealed: Sealed<T> = serde_json::from_str(jar.get(name)?.value()).ok()?;
    (sealed.cookie == name && now < sealed.expires).then_some(sealed.content)
}

#[derive(Serialize, Deserialize)]
pub struct Visitor {
    /// Their Slack ID and workspace; `None` on loopback.
    pub member: Option<(String, String)>,
    pub name: String,
    pub csrf: String,
}

impl Visitor {
    /// Their Slack ID, so that a hold placed here can be ended there.
    pub fn holder(&self) -> &str {
        self.member.as_ref().map_or(&self.name, |(id, _)| id)
    }

    pub fn check_csrf(&self, token: &str) -> Result<(), ErrorPage> {
        if same(token, &self.csrf) {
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
        let (visitor, origin) = match &site.auth {
            Auth::Closed => return Err(closed()),
            // Another site can point its own name at 127.0.0.1.
            Auth::Loopback { csrf } => {
                let origin = loopback_origin(headers)
                    .ok_or_else(|| forbid("Without sign-in, the dashboard answers only to localhost."))?;
                (
                    Self {
                        member: None,
                        name: "dashboard".into(),
                        csrf: csrf.clone(),
                    },
                    Some(origin),
                )
            }
            Auth::SignIn(sign_in) => {
                let session = unseal::<Self>(&sign_in.jar(headers).await?, SESSION, site.intake.clock.now());
                let is_member = |visitor: &Self| {
                    visitor
                        .member
                        .as_ref()
                        .is_some_and(|(_, team)| Some(team) == site.intake.config.slack.workspace.as_ref())
                };
                let visitor = session.filter(is_member).ok_or(ErrorPage(
                    StatusCode::UNAUTHORIZED,
                    "Sign in with your workspace's Slack account to see the dashboard.".into(),
                ))?;
                (visitor, sign_in.origin(headers))
            }
        };
        if parts.method == Method::POST && is_foreign(headers, origin) {
            return Err(forbid("A request from another site was refused."));
        }
        Ok(visitor)
    }
}
