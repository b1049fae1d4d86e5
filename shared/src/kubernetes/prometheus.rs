//! Sends a query to a cluster's Prometheus, by its URL or through the API server.

use std::sync::OnceLock;

use k8s_openapi::api::core::v1::Service;
use serde_json::Value;
use url::Url;

use super::api::Api;
use super::error::{Failure, REQUEST_DEADLINE};
use super::paths;
use crate::config::traffic::Source;
use crate::model::Invalid;
use crate::model::text::with_causes;

/// Why Prometheus gave no answer to a query.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum TrafficError {
    #[error("{0}; apply infra/prometheus-access.yaml")]
    Forbidden(Failure),
    #[error(transparent)]
    Proxy(Failure),
    #[error("{0}")]
    Http(String),
    #[error(transparent)]
    Answer(#[from] Invalid),
}

/// A client for Prometheus. It is built on first use, because loading the root certificates is slow.
#[derive(Default)]
pub(crate) struct Prometheus(OnceLock<Result<reqwest::Client, TrafficError>>);

impl Prometheus {
    pub(crate) async fn query(&self, api: &Api, source: &Source, query: &str) -> Result<Value, TrafficError> {
        match source {
            Source::Url(url) => self.by_url(url, query).await,
            Source::Service {
                namespace,
                service,
                prefix,
            } => {
                let query: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
                let path = format!(
                    "{}/proxy{prefix}/api/v1/query?query={query}",
                    paths::of_object::<Service>(Some(namespace), service)
                );
                api.get(&path).await.map_err(|error| match error.failure {
                    failure @ Failure::Status { code: 403, .. } => TrafficError::Forbidden(failure),
                    other => TrafficError::Proxy(other),
                })
            }
        }
    }

    async fn by_url(&self, base: &Url, query: &str) -> Result<Value, TrafficError> {
        // The URL may hold a password.
        let explain = |error: reqwest::Error| TrafficError::Http(with_causes(&error.without_url()));
        let build = || {
            let builder = reqwest::Client::builder().timeout(REQUEST_DEADLINE);
            builder
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .map_err(explain)
        };
        let mut url = base.clone();
        url.set_path(&format!("{}/api/v1/query", base.path().trim_end_matches('/')));
        let request = self
            .0
            .get_or_init(build)
            .as_ref()
            .map_err(Clone::clone)?
            .post(url)
            .form(&[("query", query)]);
        let response = request.send().await.map_err(explain)?;
        let status = response.status();
        let body = response.bytes().await.map_err(explain)?;
        // Prometheus explains a refusal in JSON too.
        serde_json::from_slice(&body).map_err(|_| TrafficError::Http(format!("it answered {status}, with no JSON")))
    }
}
