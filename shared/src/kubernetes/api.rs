//! Requests to one API server, each with a deadline and bounded retries.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::FutureExt;
use http::{HeaderValue, Method, Request, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::ListParams;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::error::{ApiError, Failure};
use super::link::Link;
use super::pacing::Pacing;
use crate::model::fields::Fields;
use crate::model::text::{shorten, with_causes};
use crate::model::time::skew::Skew;

const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
const JSON: &str = "application/json";
const ONE_METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A client for one API server, with deadlines, retries and a bound on its load.
#[derive(Clone)]
pub struct Api {
    link: Arc<Link>,
    pacing: Pacing,
    /// No request starts after this.
    cutoff: Option<Instant>,
}

/// One of kube's builders for the request of a page.
type BuildList = fn(&kube::core::Request, &ListParams) -> Result<Request<Vec<u8>>, kube::core::request::Error>;

/// One page of a list. Its items are parsed one at a time.
#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: ListMeta,
    #[serde(borrow, default)]
    items: Option<Vec<&'a RawValue>>,
}

impl Api {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self {
            link,
            pacing: Pacing::default(),
            cutoff: None,
        }
    }

    /// Waits for a turn among the namespaces. It lasts until the result is dropped, or one of its requests hangs.
    pub(crate) async fn take_turn(&self) -> Self {
        Self {
            pacing: self.pacing.take_turn().await,
            ..self.clone()
        }
    }

    /// Awaits work that is no request of this namespace's, and gives up the turn if that hangs.
    pub(crate) async fn await_in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        self.pacing.await_in_turn(work).await
    }

    pub(crate) fn share_of_requests(&self) -> usize {
        self.pacing.share()
    }

    pub(crate) fn give_up_turn(&self) {
        self.pacing.give_up_turn();
    }

    /// Zero until the cluster has answered.
    pub(crate) fn skew(&self) -> Skew {
        self.link.skew()
    }

    /// The same client, but it starts no request after `cutoff`.
    pub fn until(&self, cutoff: Instant) -> Self {
        Self {
            cutoff: Some(self.cutoff.map_or(cutoff, |earlier| earlier.min(cutoff))),
            ..self.clone()
        }
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.cutoff.is_some_and(|cutoff| Instant::now() >= cutoff)
    }

    /// Reads one object as JSON.
    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.read(path).await
    }

    /// Reads one object into a type.
    pub(super) async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        self.call(request(Method::GET, path, None, JSON)).await
    }

    /// Sends a request, and parses the answer as JSON.
    pub async fn json(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        self.call(request(method, path, body, JSON)).await
    }

    /// Creates or replaces an object, and returns its new version. The server is spared sending the object back.
    pub async fn write(&self, method: Method, path: &str, object: &Value) -> Result<String, ApiError> {
        let path = query(path, "fieldValidation=Ignore");
        let written: Value = self
            .call(request(method, &path, Some(object), ONE_METADATA_ONLY))
            .await?;
        Ok(written.text("/metadata/resourceVersion").into())
    }

    /// A merge patch, as our own field manager.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value, ApiError> {
        self.json(
            Method::PATCH,
            &query(path, "fieldManager=clusternap&fieldValidation=Ignore"),
            Some(patch),
        )
        .await
    }

    /// Every item that `keep` wants. Objects are reduced one by one, so memory follows the page and not the list.
    pub(super) async fn list<K: DeserializeOwned, T>(
        &self,
        path: &str,
        params: ListParams,
        keep: impl Fn(K) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        self.pages(path, params, kube::core::Request::list, keep).await
    }

    /// The same, but the API server sends only each object's metadata.
    pub(super) async fn list_metadata<T>(
        &self,
        path: &str,
        params: ListParams,
        keep: impl Fn(Value) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        self.pages(path, params, kube::core::Request::list_metadata, keep).await
    }

    async fn pages<K: DeserializeOwned, T>(
        &self,
        path: &str,
        mut params: ListParams,
        build: BuildList,
        keep: impl Fn(K) -> Option<T>,
    ) -> Result<Vec<T>, ApiError> {
        let failed = |error: &dyn std::error::Error| unreadable(&Method::GET, path, error);
        let mut kept = Vec::new();
        let mut restarts = 0;
        loop {
            let request = build(&kube::core::Request::new(path), &params).map_err(|error| failed(&error))?;
            let bytes = match self.send(&request).await {
                // The snapshot behind the continuation has expired.
                Err(error) if error.code() == Some(410) && restarts < 2 => {
                    kept.clear();
                    params.continue_token = None;
                    restarts += 1;
                    continue;
                }
                other => other?,
            };
            let page: Page<'_> = serde_json::from_slice(&bytes).map_err(|error| failed(&error))?;
            for item in page.items.unwrap_or_default() {
                kept.extend(keep(serde_json::from_str(item.get()).map_err(|error| failed(&error))?));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(kept);
            }
        }
    }

    async fn call<T: DeserializeOwned>(&self, request: Result<Request<Vec<u8>>, ApiError>) -> Result<T, ApiError> {
        let request = request?;
        let bytes = self.send(&request).await?;
        serde_json::from_slice(&bytes).map_err(|error| unreadable(request.method(), request.uri().path(), &error))
    }

    async fn send(&self, request: &Request<Vec<u8>>) -> Result<Vec<u8>, ApiError> {
        let method = request.method();
        let attempt = || self.pacing.send(self.cutoff, self.attempt(request.clone()).boxed());
        // A write is repeated only when it certainly did not land. The planner decides about the others.
        let is_worth_repeating = |failure: &Failure| match failure {
            Failure::Status { code: 401 | 429, .. } => true,
            Failure::Status { code: 500.., .. } | Failure::Transport(_) => method == Method::GET,
            _ => false,
        };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_times(3)
            .with_jitter();
        let honour_retry_after = |failure: &Failure, delay: Option<Duration>| match failure {
            Failure::Status {
                retry_after: Some(asked),
                ..
            } => delay.and(Some(*asked).filter(|asked| *asked <= LONGEST_BACKOFF)),
            _ => delay,
        };
        attempt
            .retry(backoff)
            .when(is_worth_repeating)
            .adjust(honour_retry_after)
            .await
            .map_err(|failure| ApiError {
                request: describe(method, request.uri().path()),
                failure,
            })
    }

    async fn attempt(&self, mut request: Request<Vec<u8>>) -> Result<Vec<u8>, Failure> {
        let agent = HeaderValue::from_static(concat!("clusternap/", env!("CARGO_PKG_VERSION")));
        request.headers_mut().insert(header::USER_AGENT, agent);
        let (head, bytes) = self.link.send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(bytes);
        }
        // Priority and Fairness answers in plain text.
        let message = serde_json::from_slice::<Value>(&bytes)
            .ok()
            .and_then(|status| status.optional("/message"));
        let message = shorten(
            message
                .unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned())
                .trim(),
            400,
        );
        let retry_after = head
            .headers
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        Err(Failure::Status {
            code: head.status.as_u16(),
            message,
            retry_after,
        })
    }
}

fn request(method: Method, path: &str, body: Option<&Value>, accept: &str) -> Result<Request<Vec<u8>>, ApiError> {
    let content_type = if method == Method::PATCH {
        "application/merge-patch+json"
    } else {
        JSON
    };
    let builder = Request::builder()
        .method(&method)
        .uri(path)
        .header(header::ACCEPT, accept)
        .header(header::CONTENT_TYPE, content_type);
    let bytes = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    builder.body(bytes).map_err(|error| ApiError {
        request: describe(&method, path),
        failure: Failure::Transport(with_causes(&error)),
    })
}

fn query(path: &str, more: &str) -> String {
    format!("{path}{}{more}", if path.contains('?') { '&' } else { '?' })
}

fn describe(method: &Method, path: &str) -> String {
    format!("{method} {}", path.split('?').next().unwrap_or_default())
}

fn unreadable(method: &Method, path: &str, error: &dyn std::error::Error) -> ApiError {
    ApiError {
        request: describe(method, path),
        failure: Failure::Transport(format!("the reply cannot be read: {error}")),
    }
}
