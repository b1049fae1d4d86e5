//! A pod, reduced to what decides whether a node autoscaler may evict it.

use chrono::TimeDelta;
use serde_json::Value;

use super::object::{DISRUPTED_TAINT, DO_NOT_DISRUPT};
use crate::model::fields::Fields;
use crate::model::time::parse_duration;
use crate::model::{Labels, Ref, Resources, Time};

/// The name of Cluster Autoscaler in the labels of its own pod.
pub(crate) const CLUSTER_AUTOSCALER: &str = "cluster-autoscaler";
pub(crate) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
const MIRROR: &str = "kubernetes.io/config.mirror";

/// A pod that has not ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PlacedPod {
    pub namespace: String,
    pub name: String,
    /// `None` until it is scheduled.
    pub node: Option<String>,
    pub labels: Labels,
    pub owner: Option<Ref>,
    pub created: Option<Time>,
    pub requests: Resources,
    pub priority: i64,
    pub is_deleting: bool,
    /// Its `Ready` condition is false.
    pub is_unhealthy: bool,
    /// Until when it asks Karpenter to leave its node alone.
    pub undisturbed_until: Option<Time>,
    /// It tolerates the taint of a node that Karpenter is removing, so Karpenter never evicts it.
    pub tolerates_disruption: bool,
    /// What its `safe-to-evict` annotation says, if that is exactly `true` or `false`.
    pub is_safe_to_evict: Option<bool>,
    /// That annotation says `on-completion`.
    pub asks_to_complete: bool,
    /// It has an `emptyDir` on disk or a `hostPath`, and has not declared that volume safe to lose.
    pub has_local_storage: bool,
    /// It is a static pod's mirror, or has the annotation that makes Cluster Autoscaler take it for a DaemonSet's pod.
    pub passes_for_a_daemon: bool,
    /// For Cluster Autoscaler's own pod: its image, and the words of its command line.
    pub command_line: Option<(String, Vec<String>)>,
}

impl PlacedPod {
    pub(crate) fn parse(object: &Value) -> Self {
        let annotations = object.pairs("/metadata/annotations");
        let annotation = |key: &str| annotations.get(key).map_or("", String::as_str);
        let is_at_risk = |volume: &Value| {
            let is_on_disk = volume["emptyDir"].is_object() && volume.text("/emptyDir/medium") != "Memory";
            // Cluster Autoscaler does not trim the names in this list.
            let is_safe = annotation(SAFE_VOLUMES).split(',').any(|name| name == volume["name"]);
            (is_on_disk || volume["hostPath"].is_object()) && !is_safe
        };
        let mut pod = Self {
            namespace: object.namespace().into(),
            name: object.name().into(),
            node: object.optional("/spec/nodeName"),
            labels: object.pairs("/metadata/labels"),
            owner: object
                .controller()
                .map(|owner| Ref::new(owner.text("/kind"), owner.text("/name"))),
            created: object.text("/metadata/creationTimestamp").parse().ok(),
            requests: Resources::of_pod(&object["spec"]),
            priority: object.number("/spec/priority").unwrap_or_default(),
            is_deleting: !object.field("/metadata/deletionTimestamp").is_null(),
            is_unhealthy: object.condition("Ready")["status"] == "False",
            undisturbed_until: undisturbed_until(annotation(DO_NOT_DISRUPT), object),
            tolerates_disruption: object.list("/spec/tolerations").iter().any(tolerates_disruption),
            is_safe_to_evict: annotation(SAFE_TO_EVICT).parse().ok(),
            asks_to_complete: annotation(SAFE_TO_EVICT) == "on-completion",
            has_local_storage: object.list("/spec/volumes").iter().any(is_at_risk),
            passes_for_a_daemon: annotations.contains_key(MIRROR) || annotation(DAEMON_SET_POD) == "true",
            command_line: None,
        };
        if pod.is_of(CLUSTER_AUTOSCALER) {
            let container = &object["spec"]["containers"][0];
            let words = [container.texts("/command"), container.texts("/args")].concat();
            pod.command_line = Some((container.text("/image").into(), words));
        }
        pod
    }

    /// A DaemonSet's pod and a static pod are there only because their node is.
    pub(crate) fn goes_with_its_node(&self) -> bool {
        self.is_owned_by("DaemonSet") || self.is_owned_by("Node")
    }

    pub(crate) fn is_owned_by(&self, kind: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == kind)
    }

    pub(crate) fn is_of(&self, program: &str) -> bool {
        let names = ["app.kubernetes.io/name", "app", "k8s-app"].map(|key| self.labels.get(key));
        names.into_iter().flatten().any(|name| name.ends_with(program))
    }
}

/// Karpenter takes `true`, or a length in Go's syntax that runs from the pod's start. It ignores anything else.
fn undisturbed_until(value: &str, pod: &Value) -> Option<Time> {
    if value == "true" {
        return Some(Time::MAX_UTC);
    }
    let mut units = value.split(|c: char| c.is_ascii_digit() || c == '.');
    let is_go_syntax = units.all(|unit| ["", "h", "m", "s", "ms"].contains(&unit));
    let length = parse_duration(value)
        .ok()
        .filter(|length| is_go_syntax && *length > TimeDelta::zero())?;
    let started = pod.text("/status/startTime").parse::<Time>().ok();
    Some(
        started
            .and_then(|it| it.checked_add_signed(length))
            .unwrap_or(Time::MAX_UTC),
    )
}

fn tolerates_disruption(toleration: &Value) -> bool {
    let has_any_value = toleration["operator"] == "Exists";
    let is_for_the_key = match toleration.text("/key") {
        "" => has_any_value,
        key => key == DISRUPTED_TAINT && (has_any_value || toleration.text("/value").is_empty()),
    };
    is_for_the_key && ["", "NoSchedule"].contains(&toleration.text("/effect"))
}
