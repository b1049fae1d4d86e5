//! Reads namespaces, kinds, workloads, pods and autoscalers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::api::Api;
use super::error::{ApiError, found};
use super::paths::{CRDS, collection, scope};
use crate::config::CustomKind;
use crate::model::fields::Fields;
use crate::model::kind::run::RunKind;
use crate::model::workload::pod::{LivePod, Unready};
use crate::model::{Kind, Namespace, Ref, Workload};

/// The most namespaces that a cluster may have.
pub const MOST_NAMESPACES: usize = 5000;

/// The API groups that a cluster serves, each with its versions, the preferred one first.
#[derive(Debug, Default)]
pub struct ApiGroups(HashMap<String, Vec<String>>);

impl ApiGroups {
    pub fn versions(&self, group: &str) -> &[String] {
        self.0.get(group).map_or(&[], Vec::as_slice)
    }

    /// The kind in a version that is served, or `None` when its CRD is absent.
    pub(crate) fn served(&self, kind: &Arc<Kind>) -> Option<Arc<Kind>> {
        let versions = self.versions(&kind.group);
        if versions.contains(&kind.version) {
            return Some(kind.clone());
        }
        Some(Arc::new(Kind {
            version: versions.first()?.clone(),
            ..Kind::clone(kind)
        }))
    }
}

impl Api {
    /// Lists the metadata of all namespaces.
    pub async fn namespaces(&self) -> Result<Vec<Namespace>, ApiError> {
        self.list_metadata("/api/v1/namespaces", |object| Some(Namespace::parse(object)))
            .await
    }

    /// Reads one namespace. Returns `None` if there is none of that name.
    pub async fn namespace(&self, name: &str) -> Result<Option<Namespace>, ApiError> {
        Ok(found(self.get(&format!("/api/v1/namespaces/{name}")).await)?
            .as_ref()
            .map(Namespace::parse))
    }

    /// Lists the API groups that the cluster serves, with their versions.
    pub async fn groups(&self) -> Result<ApiGroups, ApiError> {
        let versions = |group: &Value| {
            group
                .list("/versions")
                .iter()
                .map(|version| version.text("/version").into())
                .collect()
        };
        Ok(ApiGroups(
            self.get("/apis")
                .await?
                .list("/groups")
                .iter()
                .map(|group| (group.text("/name").into(), versions(group)))
                .collect(),
        ))
    }

    /// Looks up a kind that the user listed. `None` when its CRD is absent.
    pub(crate) async fn custom_kind(&self, listed: &CustomKind) -> Result<Option<Kind>, String> {
        let Some(served) =
            found(self.get(&format!("/apis/{}", listed.api_version)).await).map_err(|error| error.to_string())?
        else {
            return Ok(None);
        };
        let Some(resource) = served
            .list("/resources")
            .iter()
            .find(|it| is_resource_of(it, &listed.kind))
        else {
            return Ok(None);
        };
        let (group, version) = crate::model::fields::split_api_version(&listed.api_version);
        let definition = self
            .get(&format!("{CRDS}/{}.{group}", resource.text("/name")))
            .await
            .map_err(|error| error.to_string())?;
        let described = definition
            .list("/spec/versions")
            .iter()
            .find(|described| described["name"] == version);
        let path = described.and_then(|described| described.optional("/subresources/scale/specReplicasPath"));
        let path = path.ok_or("it has no /scale subresource; give it a `field` and an `off` under `kinds`")?;
        Ok(Some(Kind::custom(
            &listed.api_version,
            resource.text("/kind"),
            resource.text("/name"),
            &path,
        )))
    }

    /// A kind with a `field`, under the names that the cluster has for it. `None` when it does not serve the kind.
    pub(crate) async fn field_kind(&self, listed: &Kind) -> Result<Option<Kind>, ApiError> {
        let served = found(self.get(&format!("/apis/{}/{}", listed.group, listed.version)).await)?.unwrap_or_default();
        let resource = served
            .list("/resources")
            .iter()
            .find(|it| is_resource_of(it, listed.api_kind()));
        Ok(resource.map(|resource| Kind {
            name: Kind::unique_name(&listed.group, resource.text("/kind")),
            plural: resource.text("/name").into(),
            ..listed.clone()
        }))
    }

    /// The names of the Services that have a load balancer, by namespace.
    pub(crate) async fn load_balancers(
        &self,
        namespaces: &HashSet<&str>,
    ) -> Result<HashMap<String, Vec<String>>, ApiError> {
        let keep = |service: &Value| {
            let is_wanted = namespaces.contains(service.namespace()) && service.text("/spec/type") == "LoadBalancer";
            is_wanted.then(|| (service.namespace().to_string(), service.name().to_string()))
        };
        Ok(by_namespace(
            self.list(&format!("/api/v1/{}services", scope(only(namespaces))), 500, keep)
                .await?,
        ))
    }

    /// The objects of one kind in some namespaces, in one list however many namespaces those are.
    pub async fn workloads(&self, kind: &Arc<Kind>, namespaces: &HashSet<&str>) -> Result<Vec<Workload>, ApiError> {
        let keep = |object: &Value| {
            namespaces
                .contains(object.namespace())
                .then(|| Workload::parse(kind, object))
        };
        match self.list(&collection(kind, only(namespaces)), 500, keep).await {
            // Argo CD and Argo Rollouts share a group, so the group does not prove the kind.
            Err(error) if error.code() == Some(404) && kind.needs_crd() => Ok(vec![]),
            other => other,
        }
    }

    /// The pods that have not ended, by namespace.
    pub async fn pods(&self, namespaces: &HashSet<&str>) -> Result<HashMap<String, Vec<LivePod>>, ApiError> {
        let scope = scope(only(namespaces));
        let path = format!("/api/v1/{scope}pods?fieldSelector=status.phase%21%3DSucceeded,status.phase%21%3DFailed");
        let keep = |pod: &Value| Some((namespaces.get(pod.namespace())?.to_string(), LivePod::parse(pod)));
        Ok(by_namespace(self.list_metadata(&path, keep).await?))
    }

    pub(crate) async fn unready_pods(
        &self,
        namespaces: &HashSet<&str>,
    ) -> Result<HashMap<String, Vec<Unready>>, ApiError> {
        let scope = scope(only(namespaces));
        let path = format!("/api/v1/{scope}pods?fieldSelector=status.phase%21%3DSucceeded,status.phase%21%3DFailed");
        let keep = |pod: &Value| Some((namespaces.get(pod.namespace())?.to_string(), Unready::parse(pod)?));
        Ok(by_namespace(self.list(&path, 250, keep).await?))
    }

    /// The objects of one kind of run that have started and not ended, by namespace. None when the kind is absent.
    pub(crate) async fn runs(
        &self,
        kind: &RunKind,
        namespaces: &HashSet<&str>,
    ) -> Result<HashMap<String, Vec<Ref>>, ApiError> {
        let keep = |run: &Value| {
            let counts = namespaces.contains(run.namespace()) && kind.is_running(run);
            counts.then(|| (run.namespace().to_string(), Ref::new(kind.name, run.name())))
        };
        let path = format!(
            "/apis/{}/{}/{}{}{}",
            kind.group,
            kind.version,
            scope(only(namespaces)),
            kind.plural,
            kind.query
        );
        Ok(by_namespace(
            found(self.list(&path, 500, keep).await)?.unwrap_or_default(),
        ))
    }

    /// In the richest version that is served.
    pub(crate) async fn autoscalers(&self, groups: &ApiGroups) -> Result<HashMap<String, Vec<Value>>, ApiError> {
        let is_served = |version: &&str| groups.versions("autoscaling").iter().any(|served| served == version);
        let version = ["v2", "v2beta2", "v2beta1"].into_iter().find(is_served).unwrap_or("v1");
        let all = self
            .objects(
                "autoscaling",
                version,
                "horizontalpodautoscalers",
                "HorizontalPodAutoscaler",
            )
            .await?;
        Ok(by_namespace(
            all.into_iter().map(|hpa| (hpa.namespace().to_string(), hpa)).collect(),
        ))
    }

    /// Whole objects from every namespace, with the type that a list leaves off. None when the kind is absent.
    pub async fn objects(&self, group: &str, version: &str, plural: &str, kind: &str) -> Result<Vec<Value>, ApiError> {
        let typed = |object: &Value| {
            let mut object = object.clone();
            let fields = object.as_object_mut()?;
            fields.extend([
                ("apiVersion".into(), format!("{group}/{version}").into()),
                ("kind".into(), kind.into()),
            ]);
            Some(object)
        };
        Ok(found(
            self.list(&format!("/apis/{group}/{version}/{plural}"), 250, typed)
                .await,
        )?
        .unwrap_or_default())
    }

    /// The API server's version, such as `v1.34.3`.
    pub async fn version(&self) -> Result<String, ApiError> {
        Ok(self.get("/version").await?.text("/gitVersion").into())
    }
}

fn is_resource_of(resource: &Value, kind: &str) -> bool {
    resource.text("/kind").eq_ignore_ascii_case(kind) && !resource.text("/name").contains('/')
}

pub(super) fn only<'a>(namespaces: &HashSet<&'a str>) -> Option<&'a str> {
    if namespaces.len() == 1 {
        namespaces.iter().next().copied()
    } else {
        None
    }
}

fn by_namespace<T>(items: Vec<(String, T)>) -> HashMap<String, Vec<T>> {
    let mut grouped: HashMap<String, Vec<T>> = HashMap::new();
    for (namespace, item) in items {
        grouped.entry(namespace).or_default().push(item);
    }
    grouped
}
