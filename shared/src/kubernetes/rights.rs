//! Asks the cluster what ClusterNap may do, and whether the admission policy that narrows that is in force.

use std::sync::Arc;

use http::Method;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use serde_json::{Value, json};

use super::api::Api;
use super::error::ApiError;
use super::paths::{self, location};
use crate::model::fields::Fields;
use crate::model::namespace::HOME;
use crate::model::{Kind, Workload};

impl Api {
    /// The rights that a sleep needs and that these credentials lack, as `patch deployments/scale`.
    pub(crate) async fn missing_rights(&self, kinds: &[Arc<Kind>]) -> Result<Vec<String>, ApiError> {
        let mut wanted = vec![
            ("list", "", "namespaces", "", ""),
            ("get", "", "services", "", ""),
            ("create", "", "events", "", ""),
        ];
        wanted.extend(["list", "get", "create", "update", "delete"].map(|verb| (verb, "", "configmaps", "", HOME)));
        wanted.extend(
            ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"]
                .map(|it| ("list", "admissionregistration.k8s.io", it, "", "")),
        );
        wanted.extend([
            ("list", "apiextensions.k8s.io", "customresourcedefinitions", "", ""),
            ("list", "apiregistration.k8s.io", "apiservices", "", ""),
        ]);
        for kind in kinds {
            let subresource = if kind.switch.is_scale() { "scale" } else { "" };
            wanted.extend([
                ("list", &*kind.group, &*kind.plural, "", ""),
                ("get", &kind.group, &kind.plural, "", ""),
                ("patch", &kind.group, &kind.plural, subresource, ""),
            ]);
        }
        let mut missing = Vec::new();
        for (verb, group, resource, subresource, namespace) in wanted {
            let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace});
            if !self.may(&attributes).await? {
                missing.push(format!("{verb} {resource}/{subresource}").trim_end_matches('/').into());
            }
        }
        Ok(missing)
    }

    async fn may(&self, attributes: &Value) -> Result<bool, ApiError> {
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let path = &paths::of::<SelfSubjectAccessReview>(None);
        Ok(self.json(Method::POST, path, Some(&review)).await?["status"]["allowed"] == true)
    }

    /// Whether these are credentials for ClusterNap alone, and not those of a person who may edit workloads anyway.
    async fn holds_only_our_roles(&self) -> Result<bool, ApiError> {
        let path = &paths::of::<SelfSubjectReview>(None);
        let identity = self.json(Method::POST, path, Some(&json!({}))).await?;
        if identity
            .list("/status/userInfo/groups")
            .iter()
            .any(|group| group == "clusternap")
        {
            return Ok(true);
        }
        Ok(!self
            .may(&json!({"verb": "create", "group": "apps", "resource": "deployments"}))
            .await?)
    }

    /// Whether ClusterNap's roles could do more to this running object than turn it off. It is only a dry run.
    pub(crate) async fn policy_is_missing(&self, workload: &Workload) -> Result<bool, ApiError> {
        if !workload.kind.switch.is_scale() {
            return self.may_change_any_field(workload).await;
        }
        let more = json!({"spec": {"replicas": workload.replicas + 1}});
        // From zero, any count is allowed.
        Ok(self.may_write(&format!("{}/scale", location(workload)), &more).await? && workload.replicas > 0)
    }

    pub(crate) async fn may_change_any_field(&self, workload: &Workload) -> Result<bool, ApiError> {
        self.may_write(
            &location(workload),
            &json!({"metadata": {"labels": {"clusternap/probe": "true"}}}),
        )
        .await
    }

    async fn may_write(&self, path: &str, patch: &Value) -> Result<bool, ApiError> {
        if !self.holds_only_our_roles().await? {
            return Ok(false);
        }
        match self.patch(&format!("{path}?dryRun=All"), patch).await {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.code(), Some(400..500)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
