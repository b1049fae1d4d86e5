//! Sends requests to the API, and turns its refusals into the command's errors.

use std::time::Duration;

use clusternap_core::commands::api::{PREFIX, Refusal};
use clusternap_core::model::text::with_causes;
use clusternap_core::runtime::setting;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use crate::session::CommandError;

/// Longer than the function's own limit.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A server, and the token to send to it.
pub(crate) struct Server {
    /// With no slash at its end.
    pub(super) address: String,
    token: String,
    http: Client,
}

/// Why a request got no answer that could be used.
pub(super) enum RequestError {
    Refused(StatusCode, Refusal),
    /// It may not have arrived, or its answer was lost.
    NoAnswer(String),
}

impl RequestError {
    /// Whether the same request may well succeed a moment later.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Refused(status, _) => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
            Self::NoAnswer(_) => true,
        }
    }
}

/// The origin of an address as someone typed or pasted it. A host alone means HTTPS.
pub(super) fn address_of(text: &str) -> Result<String, CommandError> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") {
        text.into()
    } else {
        format!("https://{text}")
    })
    .ok();
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
    let cause = "the server must be the dashboard's address, such as https://clusternap.example.com";
    url.map(|url| url.origin().ascii_serialization())
        .ok_or(CommandError::Usage(cause.into()))
}

impl Server {
    /// The token is that of `CLUSTERNAP_TOKEN`, or else of a login to this server, or else the wake token.
    pub(crate) fn open(address: &str) -> Result<Self, CommandError> {
        let address = address_of(address)?;
        let token = match (
            setting("CLUSTERNAP_TOKEN"),
            Credentials::read(),
            setting("CLUSTERNAP_WAKE_TOKEN"),
        ) {
            (Some(token), ..) => Some(token),
            (None, Ok(mut saved), wake_token) => saved.tokens.remove(&address).or(wake_token),
            // A CI job may have no home folder.
            (None, Err(error), wake_token) => Some(wake_token.ok_or(error)?),
        };
        let missing = format!(
            "there is no token for {address}; run `clusternap login {address}`, or in CI set CLUSTERNAP_WAKE_TOKEN"
        );
        Self::with_token(address, token.ok_or(CommandError::Usage(missing))?.trim())
    }

    pub(super) fn with_token(address: String, token: &str) -> Result<Self, CommandError> {
        // A redirect could take the token to another host.
        let http = Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build();
        let http = http
            .map_err(|error| CommandError::Failed(format!("cannot set up the connection: {}", with_causes(&error))))?;
        Ok(Self {
            address,
            token: token.into(),
            http,
        })
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{PREFIX}{path}", self.address))
            .bearer_auth(&self.token)
    }

    /// An answer with no content reads as `null`.
    pub(super) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, RequestError> {
        let lost = |error: reqwest::Error| RequestError::NoAnswer(with_causes(&error.without_url()));
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        let body = response.bytes().await.map_err(lost)?;
        let foreign = || {
            let error = format!(
                "{} answered {status}, and not as ClusterNap's API does; check that it is the dashboard's address",
                self.address
            );
            Refusal {
                error,
                ..Refusal::default()
            }
        };
        if !status.is_success() {
            return Err(RequestError::Refused(
                status,
                serde_json::from_slice(&body).unwrap_or_else(|_| foreign()),
            ));
        }
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .map_err(|_| RequestError::Refused(status, foreign()))
    }

    /// Reads one answer. The parameters that are `None` are left out.
    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, Option<String>)],
    ) -> Result<T, CommandError> {
        let given = Vec::from_iter(query.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))));
        self.send(self.request(Method::GET, path).query(&given))
            .await
            .map_err(|error| self.explain(error))
    }

    pub(super) fn explain(&self, error: RequestError) -> CommandError {
        let address = &self.address;
        match error {
            RequestError::NoAnswer(cause) if cause.contains("InvalidContentType") => CommandError::Failed(format!(
                "{address} does not speak TLS; if it is plain HTTP, write http:// before it"
            )),
            RequestError::NoAnswer(cause) => CommandError::Failed(format!("{address} does not answer: {cause}")),
            RequestError::Refused(StatusCode::UNAUTHORIZED, refusal) => CommandError::Failed(format!(
                "{}; run `clusternap login {address}`, or in CI check CLUSTERNAP_WAKE_TOKEN",
                refusal.error
            )),
            RequestError::Refused(StatusCode::BAD_REQUEST, refusal) => CommandError::Usage(refusal.error),
            RequestError::Refused(_, refusal) => CommandError::Failed(refusal.error),
        }
    }
}
