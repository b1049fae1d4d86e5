//! Reads Ingresses and HTTPRoutes.

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::networking::v1::Ingress;
use serde_json::Value;

use super::api::Api;
use super::error::{ApiError, found};
use super::inventory::{ApiGroups, only};
use super::paths::{self, pages};
use crate::model::fields::Fields;
use crate::model::route::Exposure;

const GATEWAY_API: &str = "gateway.networking.k8s.io";

impl Api {
    /// By namespace.
    pub(crate) async fn exposures(
        &self,
        groups: &ApiGroups,
        namespaces: &HashSet<&str>,
    ) -> Result<HashMap<String, Exposure>, ApiError> {
        let scope = only(namespaces);
        let list = async |path: String, read: fn(&Value) -> Exposure| {
            let keep = |object: Value| {
                namespaces
                    .contains(object.namespace())
                    .then(|| (object.namespace().to_string(), read(&object)))
            };
            found(self.list(&path, pages(500), keep).await).map(Option::unwrap_or_default)
        };
        let mut all = list(paths::of::<Ingress>(scope), Exposure::of_ingress).await?;
        if let Some(version) = groups.versions(GATEWAY_API).first() {
            all.extend(
                list(
                    paths::of_resource(GATEWAY_API, version, "httproutes", scope),
                    Exposure::of_http_route,
                )
                .await?,
            );
        }
        let mut by_namespace: HashMap<String, Exposure> = HashMap::new();
        for (namespace, exposure) in all {
            by_namespace.entry(namespace).or_default().extend(exposure);
        }
        Ok(by_namespace)
    }
}
