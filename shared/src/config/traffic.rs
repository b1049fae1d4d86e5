//! Where a cluster's Prometheus is, and how it counts requests.

use std::fmt;

use url::Url;

use super::file;
use crate::model::Invalid;
use crate::model::namespace::is_valid_name;
use crate::model::text::{did_you_mean, shorten};

/// Stands for a length of time in a user's query.
pub(crate) const WINDOW: &str = "$window";
const PRESETS: [&str; 2] = ["traefik", "ingress-nginx"];

/// How a cluster's requests are counted, for the namespaces that sleep when idle.
#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    /// Where its Prometheus is.
    pub source: Source,
    /// What to ask that Prometheus.
    pub metric: Metric,
}

/// The way to a Prometheus.
#[derive(Clone, PartialEq)]
pub enum Source {
    /// Directly, at this address.
    Url(Url),
    /// Through the API server's proxy. `service` is a name and a port, and `prefix` is empty or begins with a slash.
    Service {
        /// The namespace of the Service.
        namespace: String,
        /// The Service's name and port.
        service: String,
        /// The path under which Prometheus serves its API.
        prefix: String,
    },
}

/// A URL may hold a password.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => f.write_str(&url.origin().ascii_serialization()),
            Self::Service { namespace, service, .. } => write!(f, "{namespace}/{service}"),
        }
    }
}

/// The metric that counts requests.
#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// `ignore` matches more of the User-Agents that do not count.
    Traefik {
        /// A regular expression.
        ignore: Option<String>,
    },
    /// The request counter of ingress-nginx.
    IngressNginx,
    /// A PromQL query of the user's own, with `$window` for a length of time.
    Query(String),
}

impl Traffic {
    pub(super) fn build(raw: file::Traffic) -> Result<Self, Invalid> {
        let source = match (raw.url, raw.service) {
            (Some(url), None) => url_source(&url)?,
            (None, Some(service)) => service_source(&service)?,
            _ => return Err("`traffic` needs exactly one of `url` and `service`".into()),
        };
        let metric = match (raw.preset, raw.query) {
            (Some(name), None) => preset(&name, raw.ignore.clone())?,
            (None, Some(query)) if query.contains(WINDOW) => Metric::Query(query.trim().into()),
            (None, Some(_)) => {
                return Err(
                    format!("`query` needs {WINDOW} for its range, as in increase(requests_total[{WINDOW}])").into(),
                );
            }
            _ => return Err("`traffic` needs exactly one of `preset` and `query`".into()),
        };
        if raw.ignore.is_some() && !matches!(metric, Metric::Traefik { .. }) {
            return Err("`ignore` is for the preset traefik, the only one whose metrics tell the User-Agent".into());
        }
        Ok(Self { source, metric })
    }
}

fn preset(name: &str, ignore: Option<String>) -> Result<Metric, Invalid> {
    if let Some(pattern) = &ignore {
        let parsed =
            regex::Regex::new(pattern).map_err(|_| format!("`ignore` is not a regular expression: {pattern}"))?;
        if parsed.is_match("") {
            return Err("`ignore` matches every User-Agent, so no request would count".into());
        }
    }
    match name.trim().to_lowercase().as_str() {
        "traefik" => Ok(Metric::Traefik { ignore }),
        "ingress-nginx" => Ok(Metric::IngressNginx),
        other => Err(format!(
            "`{}` is not a preset; there are {}{}",
            shorten(other, 40),
            PRESETS.join(" and "),
            did_you_mean(other, PRESETS)
        )
        .into()),
    }
}

/// The message leaves the text out, as it may hold a password.
fn url_source(text: &str) -> Result<Source, Invalid> {
    match Url::parse(text.trim()) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(Source::Url(url)),
        _ => Err("`url` must be the address of Prometheus, such as https://prometheus.example.com".into()),
    }
}

fn service_source(text: &str) -> Result<Source, Invalid> {
    let lower = text.trim().trim_end_matches('/').to_lowercase();
    let parts: Vec<&str> = lower.split('/').collect();
    if let [namespace, service, prefix @ ..] = parts.as_slice()
        && let Some((name, port)) = service.split_once(':')
        && [*namespace, name, port]
            .iter()
            .chain(prefix)
            .all(|part| is_valid_name(part))
    {
        return Ok(Source::Service {
            namespace: namespace.to_string(),
            service: service.to_string(),
            prefix: prefix.iter().map(|part| format!("/{part}")).collect(),
        });
    }
    // The text is left out, as an address may hold a password.
    if text.contains('@') || text.contains("://") {
        return Err(
            "`service` is a Service and its port, such as monitoring/prometheus:9090; put an address in `url`".into(),
        );
    }
    Err(format!(
        "`{}` is not a Service and its port, such as monitoring/prometheus:9090",
        shorten(text, 100)
    )
    .into())
}
