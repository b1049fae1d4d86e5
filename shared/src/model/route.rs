//! The addresses that lead into a namespace, from its Ingresses and HTTPRoutes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::Fields;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Route {
    /// It may begin with `*.`.
    pub host: String,
    pub path: String,
}

/// What one namespace publishes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Exposure {
    pub routes: BTreeSet<Route>,
    /// The Services behind its Ingresses.
    pub backends: BTreeSet<String>,
}

impl Exposure {
    pub fn of_ingress(ingress: &Value) -> Self {
        let mut exposure = Self::default();
        exposure
            .backends
            .extend(ingress.optional("/spec/defaultBackend/service/name"));
        for rule in ingress.list("/spec/rules") {
            let paths = rule.list("/http/paths");
            exposure.add(rule.text("/host"), paths.iter().map(|path| path.text("/path")));
            exposure
                .backends
                .extend(paths.iter().filter_map(|path| path.optional("/backend/service/name")));
        }
        exposure
    }

    pub fn of_http_route(route: &Value) -> Self {
        let mut exposure = Self::default();
        for host in route.texts("/spec/hostnames") {
            let matches = route.list("/spec/rules").iter().flat_map(|rule| rule.list("/matches"));
            exposure.add(&host, matches.map(|it| it.text("/path/value")));
        }
        exposure
    }

    /// A rule with no host takes every host, and so says nothing of where a visitor may be sent.
    fn add<'a>(&mut self, host: &str, paths: impl Iterator<Item = &'a str>) {
        if host.is_empty() {
            return;
        }
        let mut paths: Vec<&str> = paths.collect();
        if paths.is_empty() {
            paths.push("/");
        }
        self.routes.extend(paths.into_iter().map(|path| Route {
            host: host.into(),
            path: path.into(),
        }));
    }

    pub fn extend(&mut self, other: Self) {
        self.routes.extend(other.routes);
        self.backends.extend(other.backends);
    }
}

/// How well a route's path fits a request's, where namespaces share a host. The longest prefix fits best.
pub(crate) fn fit(route_path: &str, request_path: &str) -> Option<usize> {
    let prefix = route_path.trim_end_matches('/');
    let rest = request_path.strip_prefix(prefix)?;
    (rest.is_empty() || rest.starts_with('/')).then_some(prefix.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_fits_by_whole_segments() {
        for (route, request, expected) in [
            ("/", "/cart", Some(0)),
            ("", "/", Some(0)),
            ("/api/", "/api", Some(4)),
            ("/api", "/api/v1", Some(4)),
            ("/api", "/apiary", None),
        ] {
            assert_eq!(fit(route, request), expected, "{route} {request}");
        }
    }
}
