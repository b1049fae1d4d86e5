//! Sleep records, the pause and the list of installations, as ConfigMaps in the namespace `clusternap`.

use std::collections::BTreeMap;

use http::Method;
use k8s_openapi::api::core::v1::{self as core, ConfigMap};
use kube::ResourceExt;
use serde_json::json;

use super::api::Api;
use super::error::{ApiError, found};
use super::paths::{self, named, pages};
use crate::model::asset::Unit;
use crate::model::namespace::HOME;
use crate::record::{Installations, Pause, Record, Stored, decode};

const PREFIX: &str = "sleep-";
/// An earlier release would take an asset's record under `PREFIX` for that of a namespace which is gone, and drop it.
const ASSET_PREFIX: &str = "aws-";
const ASSET_LABEL: &str = "clusternap.dev/asset";
const PAUSE: &str = "pause";
/// An earlier release passes over a ConfigMap of this name.
const INSTALLATIONS: &str = "installations";
const KEY: &str = "record.json";
const FINALIZER: &str = "clusternap.dev/wake-first";

fn config_maps() -> String {
    paths::of::<ConfigMap>(Some(HOME))
}

fn config_map(name: &str) -> String {
    paths::of_object::<ConfigMap>(Some(HOME), name)
}

impl<T: serde::de::DeserializeOwned> Stored<T> {
    fn parse(map: &ConfigMap) -> Self {
        let text = map.data.as_ref().and_then(|data| data.get(KEY));
        Self {
            value: decode(text.map_or("", String::as_str)),
            version: map.metadata.resource_version.clone(),
            deleting: map.metadata.deletion_timestamp.is_some(),
        }
    }
}

impl Stored<Record> {
    fn parse_record(map: &ConfigMap) -> Self {
        let stored = Self::parse(map);
        Self {
            value: stored.value.and_then(|record| record.check_times().map(|()| record)),
            ..stored
        }
    }
}

fn record_name(owner: &str) -> String {
    let prefix = if Unit::of(owner) != Unit::Namespace {
        ASSET_PREFIX
    } else {
        PREFIX
    };
    format!("{prefix}{owner}")
}

/// The namespace or the asset whose record a ConfigMap is.
fn owner_of(name: &str) -> Option<&str> {
    let owner = name.strip_prefix(PREFIX).or(name.strip_prefix(ASSET_PREFIX))?;
    (record_name(owner) == name).then_some(owner)
}

/// One of the ConfigMaps in the namespace `clusternap`, parsed.
enum HomeItem {
    Installations(Stored<Installations>),
    Record(String, Box<Stored<Record>>),
    Pause(Stored<Pause>),
}

/// All that a cluster holds for ClusterNap.
pub struct StoredState {
    pub records: BTreeMap<String, Stored<Record>>,
    pub pause: Stored<Pause>,
    pub installations: Stored<Installations>,
}

impl Api {
    /// Empty, and no error, before anything is installed.
    pub async fn home(&self) -> Result<StoredState, ApiError> {
        let read = |map: ConfigMap| match owner_of(&map.name_any()) {
            Some(namespace) => Some(HomeItem::Record(namespace.into(), Box::new(Stored::parse_record(&map)))),
            None if map.name_any() == INSTALLATIONS => Some(HomeItem::Installations(Stored::parse(&map))),
            None => (map.name_any() == PAUSE).then(|| HomeItem::Pause(Stored::parse(&map))),
        };
        let mut home = StoredState {
            records: BTreeMap::new(),
            pause: Stored::unwritten(Pause::default()),
            installations: Stored::unwritten(Installations::default()),
        };
        // 500 records, the pause, the installations and the root certificate are one page.
        for item in self.list(&config_maps(), pages(510), read).await? {
            match item {
                HomeItem::Record(namespace, stored) => drop(home.records.insert(namespace, *stored)),
                HomeItem::Pause(pause) => home.pause = pause,
                HomeItem::Installations(installations) => home.installations = installations,
            }
        }
        Ok(home)
    }

    /// Reads one namespace's sleep record. Returns `None` if it has none.
    pub async fn record(&self, namespace: &str) -> Result<Option<Stored<Record>>, ApiError> {
        Ok(found(self.read(&config_map(&record_name(namespace))).await)?
            .as_ref()
            .map(Stored::parse_record))
    }

    /// Whether any node group or database is asleep or waking.
    pub(crate) async fn has_busy_assets(&self) -> Result<bool, ApiError> {
        let is_busy = |map: ConfigMap| {
            let is_at_rest = || Stored::parse_record(&map).value.is_ok_and(|record| record.is_at_rest());
            (map.name_any().starts_with(ASSET_PREFIX) && !is_at_rest()).then_some(())
        };
        Ok(!self
            .list(&config_maps(), pages(500).labels(ASSET_LABEL), is_busy)
            .await?
            .is_empty())
    }

    /// Reads the cluster's pause. A cluster that has never been paused has the default.
    pub async fn pause(&self) -> Result<Stored<Pause>, ApiError> {
        self.read_or_default(PAUSE).await
    }

    /// Reads one ConfigMap. If there is none, the value is the default, and has no version.
    async fn read_or_default<T: serde::de::DeserializeOwned + Default>(
        &self,
        name: &str,
    ) -> Result<Stored<T>, ApiError> {
        Ok(found(self.read(&config_map(name)).await)?
            .as_ref()
            .map_or_else(|| Stored::unwritten(T::default()), Stored::parse))
    }

    /// The same as `pause`, for the check before each sleep. Most clusters have never been paused, and a list does not
    /// fill their audit logs with 404s.
    pub(crate) async fn pause_by_list(&self) -> Result<Stored<Pause>, ApiError> {
        let mut found = self
            .list(&config_maps(), named(PAUSE), |map| Some(Stored::parse(&map)))
            .await?;
        Ok(found.pop().unwrap_or_else(|| Stored::unwritten(Pause::default())))
    }

    /// Compare-and-swap of an encoded record. Returns the new version.
    pub(crate) async fn write_record(
        &self,
        record: &Record,
        encoded: String,
        version: Option<&str>,
    ) -> Result<String, ApiError> {
        let finalizers: &[&str] = if record.is_needed() { &[FINALIZER] } else { &[] };
        self.save(&record_name(&record.namespace), encoded, finalizers, version)
            .await
    }

    pub(crate) async fn write_pause(&self, pause: &Pause, version: Option<&str>) -> Result<String, ApiError> {
        self.save(PAUSE, json!(pause).to_string(), &[], version).await
    }

    pub(crate) async fn installations(&self) -> Result<Stored<Installations>, ApiError> {
        self.read_or_default(INSTALLATIONS).await
    }

    /// Compare-and-swap. With no name left, the ConfigMap is deleted.
    pub(crate) async fn write_installations(
        &self,
        next: &Installations,
        version: Option<&str>,
    ) -> Result<(), ApiError> {
        match version {
            Some(version) if next.names.is_empty() => self.delete_config_map(INSTALLATIONS, version).await,
            _ => self
                .save(INSTALLATIONS, json!(next).to_string(), &[], version)
                .await
                .map(drop),
        }
    }

    pub(crate) async fn delete_record(&self, namespace: &str, version: &str) -> Result<(), ApiError> {
        self.delete_config_map(&record_name(namespace), version).await
    }

    async fn delete_config_map(&self, name: &str, version: &str) -> Result<(), ApiError> {
        let options = json!({"preconditions": {"resourceVersion": version}});
        found(self.json(Method::DELETE, &config_map(name), Some(&options)).await).map(drop)
    }

    async fn save(
        &self,
        name: &str,
        text: String,
        finalizers: &[&str],
        version: Option<&str>,
    ) -> Result<String, ApiError> {
        let mut object = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": name,
                "resourceVersion": version,
                "labels": {"app.kubernetes.io/managed-by": "clusternap"},
                // Nobody shares a record, so this turns off field tracking, which is much of a write's cost.
                "managedFields": [{}],
                "finalizers": finalizers,
            },
            "data": {KEY: text},
        });
        if name.starts_with(ASSET_PREFIX) {
            object["metadata"]["labels"][ASSET_LABEL] = "true".into();
        }
        if version.is_some() {
            return self.write(Method::PUT, &config_map(name), &object).await;
        }
        match found(self.write(Method::POST, &config_maps(), &object).await)? {
            Some(version) => Ok(version),
            None => {
                self.create_home().await?;
                self.write(Method::POST, &config_maps(), &object).await
            }
        }
    }

    async fn create_home(&self) -> Result<(), ApiError> {
        match self
            .json(
                Method::POST,
                &paths::of::<core::Namespace>(None),
                Some(&json!({"metadata": {"name": HOME}})),
            )
            .await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_of_the_installations_opens_and_is_no_record() {
        let stored: Installations = decode(include_str!("../../fixtures/installations-v1.json")).unwrap();
        assert_eq!(Vec::from_iter(stored.names), ["acme", "local"]);
        assert_eq!(owner_of(INSTALLATIONS), None);
    }
}
