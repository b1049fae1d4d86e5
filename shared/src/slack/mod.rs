//! Slack's Web API.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use url::Url;

use crate::model::manifest::Fields;
use crate::model::text::with_causes;
use crate::secret::Secret;

pub const DEFAULT_API: &str = "https://slack.com/api";
const DEADLINE: Duration = Duration::from_secs(5);
/// Slack allows about 20 of these calls a minute.
const GROUP_LIFE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SlackError {
    #[error("Slack asks for a pause of {} s", .0.as_secs())]
    Throttled(Duration),
    /// `ok: false`, or a 4xx from a `response_url`.
    #[error("Slack refused: {0}")]
    Refused(String),
    #[error("Slack is unavailable: {0}")]
    Unavailable(String),
}

pub struct Slack {
    api: String,
    token: Secret,
    http: OnceLock<Result<reqwest::Client, String>>,
    groups: Mutex<HashMap<String, (Instant, Vec<String>)>>,
}

impl Slack {
    pub fn new(api: &str, token: Secret) -> Self {
        Self {
            api: api.trim_end_matches('/').into(),
            token,
            http: OnceLock::new(),
            groups: Mutex::default(),
        }
    }

    /// Built on first use, because loading the root certificates is most of a cold start.
    pub fn http(&self) -> Result<&reqwest::Client, SlackError> {
        let build = || {
            reqwest::Client::builder()
                .timeout(DEADLINE)
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .map_err(|error| with_causes(&error))
        };
        self.http
            .get_or_init(build)
            .as_ref()
            .map_err(|cause| SlackError::Unavailable(cause.clone()))
    }

    /// Where the API lives, which is also the issuer of its sign-ins.
    pub fn origin(&self) -> String {
        Url::parse(&self.api)
            .map(|api| api.origin().ascii_serialization())
            .unwrap_or_default()
    }

    /// Whether a `response_url` may be posted to.
    pub fn owns(&self, url: &str) -> bool {
        let known = [
            self.origin(),
            "https://hooks.slack.com".into(),
            "https://slack.com".into(),
        ];
        Url::parse(url).is_ok_and(|url| known.contains(&url.origin().ascii_serialization()))
    }

    pub async fn post(&self, message: &Value) -> Result<(), SlackError> {
        self.call(
            self.http()?
                .post(format!("{}/chat.postMessage", self.api))
                .json(message),
        )
        .await
        .map(drop)
    }

    pub async fn respond(&self, url: &str, message: &Value) -> Result<(), SlackError> {
        if !self.owns(url) {
            return Err(SlackError::Refused("the response_url is not Slack's".into()));
        }
        send(self.http()?.post(url).json(message)).await.map(drop)
    }

    pub async fn members(&self, group: &str) -> Result<Vec<String>, SlackError> {
        let groups = || self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = groups()
            .get(group)
            .filter(|(read, _)| read.elapsed() < GROUP_LIFE)
            .map(|(_, members)| members.clone());
        if let Some(members) = cached {
            return Ok(members);
        }
        let members = self
            .call(
                self.http()?
                    .get(format!("{}/usergroups.users.list", self.api))
                    .query(&[("usergroup", group)]),
            )
            .await?
            .texts("/users");
        groups().insert(group.into(), (Instant::now(), members.clone()));
        Ok(members)
    }

    async fn call(&self, request: reqwest::RequestBuilder) -> Result<Value, SlackError> {
        let token = self
            .token
            .get()
            .await
            .ok_or_else(|| SlackError::Unavailable("the bot token is not set".into()))?;
        let answer: Value = send(request.bearer_auth(token))
            .await?
            .json()
            .await
            .map_err(unavailable)?;
        if answer["ok"] == true {
            Ok(answer)
        } else {
            Err(SlackError::Refused(answer.text("/error").into()))
        }
    }
}

/// Leaves the URL out, since a `response_url` is a secret.
fn unavailable(error: reqwest::Error) -> SlackError {
    SlackError::Unavailable(with_causes(&error.without_url()))
}

async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response, SlackError> {
    let response = request.send().await.map_err(unavailable)?;
    match response.status().as_u16() {
        200..300 => Ok(response),
        429 => {
            let asked = response
                .headers()
                .get("retry-after")
                .and_then(|value| value.to_str().ok()?.parse().ok());
            Err(SlackError::Throttled(Duration::from_secs(asked.unwrap_or(1).min(3600))))
        }
        status @ 400..500 => Err(SlackError::Refused(format!("HTTP {status}"))),
        status => Err(SlackError::Unavailable(format!("HTTP {status}"))),
    }
}
