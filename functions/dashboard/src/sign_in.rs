//! Sign in with Slack, which is OpenID Connect.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Form;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum_extra::extract::SignedCookieJar;
use axum_extra::extract::cookie::Cookie;
use chrono::TimeDelta;
use clusternap_core::model::command::new_id;
use clusternap_core::model::manifest::Fields;
use clusternap_core::model::text::{shorten, with_causes};
use clusternap_core::secret::same;
use futures::future::BoxFuture;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreIdTokenVerifier, CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, ClientId, CsrfToken, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    RedirectUrl, Scope,
};
use serde::{Deserialize, Serialize};

use crate::auth::{Auth, SESSION, SignIn, Visitor, closed, unseal};
use crate::{ErrorPage, Site};

const ATTEMPT: &str = "clusternap_sign_in";
const ATTEMPT_LIFE: TimeDelta = TimeDelta::minutes(10);
const SESSION_LIFE: TimeDelta = TimeDelta::hours(12);

#[derive(Serialize, Deserialize)]
struct Attempt {
    state: String,
    nonce: String,
    /// The path to return to.
    #[serde(default)]
    next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SlackClaims {
    #[serde(rename = "https://slack.com/user_id")]
    user: String,
    #[serde(rename = "https://slack.com/team_id")]
    team: String,
}

impl AdditionalClaims for SlackClaims {}

/// Lends the library our client, since its own would bring a second TLS stack.
struct Http(reqwest::Client);

impl<'a> AsyncHttpClient<'a> for Http {
    type Error = reqwest::Error;
    type Future = BoxFuture<'a, Result<HttpResponse, reqwest::Error>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let answer = self.0.execute(request.try_into()?).await?;
            let mut response = HttpResponse::default();
            *response.status_mut() = answer.status();
            *response.headers_mut() = answer.headers().clone();
            *response.body_mut() = answer.bytes().await?.into();
            Ok(response)
        })
    }
}

fn upstream(error: impl std::error::Error) -> ErrorPage {
    ErrorPage(
        StatusCode::BAD_GATEWAY,
        format!("Slack's sign-in is not working: {}", with_causes(&error)),
    )
}

fn refused(cause: &str) -> ErrorPage {
    ErrorPage(StatusCode::FORBIDDEN, cause.into())
}

struct Provider<'a> {
    settings: &'a SignIn,
    workspace: &'a str,
    http: Http,
    metadata: CoreProviderMetadata,
    callback: RedirectUrl,
}

impl<'a> Provider<'a> {
    async fn discover(site: &'a Site, headers: &HeaderMap) -> Result<Self, ErrorPage> {
        let Auth::SignIn(settings) = &site.auth else {
            return Err(closed());
        };
        let workspace = site
            .intake
            .config
            .slack
            .workspace
            .as_deref()
            .ok_or_else(|| refused("Sign-in needs `slack.workspace` in the configuration."))?;
        let callback = settings
            .origin(headers)
            .and_then(|origin| origin.join("/auth/callback").ok())
            .ok_or_else(|| refused("The Host header is missing."))?;
        let http = Http(site.intake.slack.http().map_err(upstream)?.clone());
        let metadata =
            CoreProviderMetadata::discover_async(IssuerUrl::new(site.intake.slack.origin()).map_err(upstream)?, &http)
                .await
                .map_err(upstream)?;
        Ok(Self {
            settings,
            workspace,
            http,
            metadata,
            callback: RedirectUrl::from_url(callback),
        })
    }

    fn client_id(&self) -> ClientId {
        ClientId::new(self.settings.client_id.clone())
    }

    /// Slack answers a failure with 200 and `ok: false`, which is not what the library expects.
    async fn exchange(&self, code: &str) -> Result<String, ErrorPage> {
        let secret = self
            .settings
            .client_secret
            .get()
            .await
            .ok_or_else(|| refused("The Slack client secret is not set."))?;
        let endpoint = self
            .metadata
            .token_endpoint()
            .ok_or_else(|| refused("Slack names no token endpoint."))?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("client_id", &self.settings.client_id),
            ("client_secret", &secret),
            ("redirect_uri", self.callback.as_str()),
        ];
        let answer: serde_json::Value = self
            .http
            .0
            .post(endpoint.as_str())
            .form(&form)
            .send()
            .await
            .map_err(upstream)?
            .json()
            .await
            .map_err(upstream)?;
        answer
            .optional("/id_token")
            .ok_or_else(|| refused(&format!("Slack refused the sign-in: {}", answer.text("/error"))))
    }
}

/// Anything else could lead to another site, or would not fit in a cookie.
fn is_own_path(next: &str) -> bool {
    let is_plain = next.len() <= 2500 && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    is_plain && next.starts_with('/') && !next.starts_with("//")
}

pub async fn start(
    State(site): State<Arc<Site>>,
    Query(mut query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Result<(SignedCookieJar, Redirect), ErrorPage> {
    let provider = Provider::discover(&site, &headers).await?;
    let client = CoreClient::from_provider_metadata(provider.metadata.clone(), provider.client_id(), None)
        .set_redirect_uri(provider.callback.clone());
    let request = client.authorize_url(
        CoreAuthenticationFlow::AuthorizationCode,
        CsrfToken::new_random,
        Nonce::new_random,
    );
    let (url, state, nonce) = request
        .add_scopes(["profile", "email"].map(|scope| Scope::new(scope.into())))
        .add_extra_param("team", provider.workspace)
        .url();
    let attempt = Attempt {
        state: state.into_secret(),
        nonce: nonce.secret().clone(),
        next: query.remove("next").filter(|next| is_own_path(next)),
    };
    let cookie = provider
        .settings
        .seal(&headers, ATTEMPT, attempt, site.intake.clock.now() + ATTEMPT_LIFE);
    Ok((
        provider.settings.jar(&headers).await?.add(cookie),
        Redirect::to(url.as_str()),
    ))
}

/// The fields come in the query or, by `form_post`, in the body.
pub async fn finish(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(fields): Form<HashMap<String, String>>,
) -> Result<(SignedCookieJar, Redirect), ErrorPage> {
    let Auth::SignIn(settings) = &site.auth else {
        return Err(closed());
    };
    let jar = settings.jar(&headers).await?;
    let now = site.intake.clock.now();
    let attempt = unseal::<Attempt>(&jar, ATTEMPT, now)
        .filter(|attempt| fields.get("state").is_some_and(|state| same(state, &attempt.state)));
    let attempt = attempt.ok_or_else(|| refused("This sign-in has expired, or was not started in this browser."))?;
    let code = fields
        .get("code")
        .ok_or_else(|| refused("The sign-in was cancelled."))?;
    let provider = Provider::discover(&site, &headers).await?;
    let token: IdToken<SlackClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm> =
        provider
            .exchange(code)
            .await?
            .parse()
            .map_err(|_| refused("Slack's identity token cannot be read."))?;
    let verifier = CoreIdTokenVerifier::new_public_client(
        provider.client_id(),
        provider.metadata.issuer().clone(),
        provider.metadata.jwks().clone(),
    );
    let claims = token
        .claims(&verifier, &Nonce::new(attempt.nonce))
        .map_err(|error| refused(&format!("Slack's identity token is not valid: {error}")))?;
    let SlackClaims { user, team } = claims.additional_claims();
    // The `team` in the request is only a hint.
    if team != provider.workspace {
        return Err(refused("That account belongs to another Slack workspace."));
    }
    let name = claims
        .name()
        .and_then(|name| name.get(None))
        .map_or(user.clone(), |name| shorten(name, 60));
    let visitor = Visitor {
        member: Some((user.clone(), team.clone())),
        name,
        csrf: new_id(),
    };
    Ok((
        jar.remove(Cookie::build(ATTEMPT).path("/"))
            .add(settings.seal(&headers, SESSION, visitor, now + SESSION_LIFE)),
        Redirect::to(attempt.next.as_deref().unwrap_or("/")),
    ))
}

pub async fn leave(
    State(site): State<Arc<Site>>,
    visitor: Visitor,
    headers: HeaderMap,
    Form(fields): Form<HashMap<String, String>>,
) -> Result<(SignedCookieJar, Redirect), ErrorPage> {
    let Auth::SignIn(settings) = &site.auth else {
        return Err(closed());
    };
    visitor.check_csrf(fields.get("csrf").map_or("", String::as_str))?;
    Ok((
        settings.jar(&headers).await?.remove(Cookie::build(SESSION).path("/")),
        Redirect::to("/"),
    ))
}
