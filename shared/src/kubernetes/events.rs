//! Posts the Events that `kubectl get events` shows in a namespace.

use http::Method;
use k8s_openapi::api::core::v1 as core;
use serde_json::json;

use super::api::Api;
use super::error::ApiError;
use super::paths;
use crate::model::{Event, EventKind, Namespace, Time};

/// A Kubernetes Event about a namespace.
pub(crate) struct NamespaceEvent {
    /// Its name comes from this, so it is stored once however often it is posted.
    pub id: String,
    pub at: Time,
    /// `Normal` or `Warning`.
    pub kind: &'static str,
    pub reason: &'static str,
    pub message: String,
}

impl NamespaceEvent {
    /// Returns `None` for what belongs only in the history.
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let (kind, reason) = match event.what {
            EventKind::Slept { .. } => ("Normal", "Sleeping"),
            EventKind::Woke { .. } => ("Normal", "Waking"),
            EventKind::Ready => ("Normal", "Ready"),
            EventKind::Trouble { .. } | EventKind::NeverReady { .. } => ("Warning", "Alarm"),
            _ => return None,
        };
        Some(Self {
            id: event.id.clone(),
            at: event.at,
            kind,
            reason,
            message: event.what.to_string(),
        })
    }
}

impl Api {
    pub(crate) async fn post_event(&self, namespace: &Namespace, event: &NamespaceEvent) -> Result<(), ApiError> {
        let name = &namespace.name;
        let at = event.at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
        let object = json!({
            "metadata": {"name": format!("clusternap.{}", event.id)},
            "involvedObject": {"apiVersion": "v1", "kind": "Namespace", "name": name, "namespace": name, "uid": namespace.uid},
            "type": event.kind,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "clusternap"},
            "firstTimestamp": at,
            "lastTimestamp": at,
            "count": 1,
        });
        self.write(Method::POST, &paths::of::<core::Event>(Some(name)), &object)
            .await
            .map(drop)
    }
}
