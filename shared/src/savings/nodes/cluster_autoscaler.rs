//! What keeps Cluster Autoscaler from removing a node. It follows the drainability rules of 1.36, in their order.

use chrono::TimeDelta;
use serde_json::Value;

use super::budgets::{self, Budget};
use super::holds::{Hold, HoldKind};
use crate::manifest::documents;
use crate::model::fields::Fields;
use crate::model::node::{Node, PlacedPod, SAFE_TO_EVICT};
use crate::model::time::parse_duration;
use crate::model::{Resources, Time};

/// The controllers that it trusts to start an evicted pod again.
const REPLICATED_KINDS: [&str; 4] = ["ReplicationController", "Job", "ReplicaSet", "StatefulSet"];
/// From this minor version on, a system pod with no budget holds its node only for a while.
const SYSTEM_POD_TIMEOUT_SINCE: u32 = 33;
/// From this minor version on, `safe-to-evict` may say `on-completion`.
const ON_COMPLETION_SINCE: u32 = 36;

/// The flags of Cluster Autoscaler that decide which nodes stay.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Flags {
    scales_down: bool,
    spares_local_storage: bool,
    spares_custom_controllers: bool,
    spares_system_pods: bool,
    /// The age from which a system pod is evicted all the same.
    system_pod_timeout: Option<TimeDelta>,
    knows_on_completion: bool,
    /// It ignores the pods whose priority is below this.
    priority_cutoff: i64,
    threshold: f64,
    gpu_threshold: f64,
    ignores_daemon_sets: bool,
}

impl Flags {
    /// Reads the command line of its own pod. If that is not among `pods`, these are the newest version's defaults.
    pub(super) fn of(pods: &[PlacedPod]) -> Self {
        let own = pods.iter().find_map(|pod| pod.command_line.clone());
        let (image, words) = own.unwrap_or_default();
        let flag = |name: &str| value_of(&words, name);
        let is_on = |name: &str, default: bool| {
            flag(name).map_or(default, |value| {
                !["0", "f", "false"].contains(&value.to_lowercase().as_str())
            })
        };
        let number = |name: &str, default: f64| flag(name).and_then(|it| it.parse().ok()).unwrap_or(default);
        let minor = image
            .split_once(":v1.")
            .and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        let minor: u32 = minor.unwrap_or(u32::MAX);
        // The flag's own name has this spelling.
        let timeout = flag("blocking-system-pod-distruption-timeout").and_then(|it| parse_duration(it).ok());
        Self {
            scales_down: is_on("scale-down-enabled", true),
            spares_local_storage: is_on("skip-nodes-with-local-storage", true),
            spares_custom_controllers: is_on("skip-nodes-with-custom-controller-pods", true),
            spares_system_pods: is_on("skip-nodes-with-system-pods", true),
            system_pod_timeout: (minor >= SYSTEM_POD_TIMEOUT_SINCE).then(|| timeout.unwrap_or(TimeDelta::hours(1))),
            knows_on_completion: minor >= ON_COMPLETION_SINCE,
            priority_cutoff: number("expendable-pods-priority-cutoff", -10.0) as i64,
            threshold: number("scale-down-utilization-threshold", 0.5),
            gpu_threshold: number("scale-down-gpu-utilization-threshold", 0.5),
            ignores_daemon_sets: is_on("ignore-daemonsets-utilization", false),
        }
    }

    /// `budgets` are those that cover the pod.
    pub(super) fn pod_hold(&self, pod: &PlacedPod, budgets: &[&Budget], now: Time) -> Option<Hold> {
        if is_a_daemon(pod) || pod.priority < self.priority_cutoff {
            return None;
        }
        let annotated = |value: &str| {
            let more = format!(" has {SAFE_TO_EVICT}: \"{value}\"");
            Some(Hold::by_pod(HoldKind::DoNotDisrupt, pod, &more))
        };
        let is_system_pod = self.spares_system_pods && pod.namespace == "kube-system" && budgets.is_empty();
        let age = pod.created.map(|created| now - created);
        let has_timed_out = self.system_pod_timeout.is_some_and(|timeout| age > Some(timeout));
        let is_replicated = !self.spares_custom_controllers || REPLICATED_KINDS.iter().any(|it| pod.is_owned_by(it));
        let why_it_is_not_moved = match pod.is_safe_to_evict {
            Some(true) => "",
            None if pod.asks_to_complete && self.knows_on_completion => return annotated("on-completion"),
            _ if is_system_pod && has_timed_out && pod.owner.is_some() && is_replicated => "",
            Some(false) => return annotated("false"),
            None if pod.owner.is_none() => ", which has no controller to start it elsewhere",
            None if !is_replicated => ", whose controller Cluster Autoscaler does not trust to start it elsewhere",
            None if is_system_pod => ", a system pod with no disruption budget",
            None if pod.has_local_storage && self.spares_local_storage => ", which has local storage",
            None => "",
        };
        // Whatever the annotation says, the API server refuses an eviction that a budget does not allow.
        budgets::hold(pod, budgets).or(Some(Hold::by_pod(HoldKind::Pod, pod, why_it_is_not_moved)))
    }

    /// What keeps it from looking at the node's pods at all.
    pub(super) fn node_hold(&self, node: &Node, pods: &[&PlacedPod]) -> Option<Hold> {
        if !self.scales_down {
            return Some(Hold::new(
                HoldKind::NoAutoscaler,
                "Cluster Autoscaler runs with --scale-down-enabled=false",
            ));
        }
        let counted = pods.iter().filter(|pod| pod.priority >= self.priority_cutoff);
        let (ignored, counted): (Vec<&PlacedPod>, Vec<&PlacedPod>) =
            counted.partition(|pod| self.ignores_daemon_sets && is_a_daemon(pod));
        let sum = |pods: &[&PlacedPod]| pods.iter().map(|pod| pod.requests).sum::<Resources>();
        let (requested, room) = (sum(&counted), node.allocatable + sum(&ignored) * -1.0);
        let part = |requested: f64, room: f64| if room > 0.0 { requested / room } else { 0.0 };
        let (what, used, threshold) = match (part(requested.cpu, room.cpu), part(requested.gib, room.gib)) {
            _ if room.gpu > 0.0 => ("GPUs", part(requested.gpu, room.gpu), self.gpu_threshold),
            (cpu, memory) if cpu > memory => ("CPU", cpu, self.threshold),
            (_, memory) => ("memory", memory, self.threshold),
        };
        let message = format!(
            "its pods request {:.0}% of its {what}, and Cluster Autoscaler removes no node above {:.0}%",
            used * 100.0,
            threshold * 100.0
        );
        (used > threshold).then(|| Hold::new(HoldKind::Pod, message))
    }
}

fn is_a_daemon(pod: &PlacedPod) -> bool {
    pod.goes_with_its_node() || pod.passes_for_a_daemon
}

/// The value of the last `--name=value` or `--name value`. It is empty for a flag that stands alone.
fn value_of<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(position, word)| {
        match word.trim_start_matches('-').strip_prefix(name)? {
            "" => Some(
                words
                    .get(position + 1)
                    .filter(|next| !next.starts_with("--"))
                    .map_or("", String::as_str),
            ),
            rest => rest.strip_prefix('='),
        }
    })
}

/// A group in Cluster Autoscaler's status, under the cloud's name for it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AutoscaledGroup {
    pub name: String,
    pub minimum: i64,
}

impl AutoscaledGroup {
    /// Before 1.30 the status was prose, which gives none.
    pub(crate) fn parse_all(config_map: &Value) -> Vec<Self> {
        let status = documents("", config_map.text("/data/status")).unwrap_or_default();
        let group = |it: &Value| Self {
            name: it.text("/name").into(),
            minimum: it.number("/health/minSize").unwrap_or_default(),
        };
        status
            .iter()
            .flat_map(|status| status.list("/nodeGroups"))
            .map(group)
            .collect()
    }

    /// The cloud's name has the group's in it, as in `eks-GROUP-UUID`. A longer one is that of `GROUP-more`.
    pub(crate) fn find<'a>(all: &'a [Self], group: &str) -> Option<&'a Self> {
        let has_it = |it: &&Self| format!("-{}-", it.name.replace(['.', '/'], "-")).contains(&format!("-{group}-"));
        all.iter().filter(has_it).min_by_key(|it| it.name.len())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::time::at;

    /// `command` is the image's tag and the flags of Cluster Autoscaler's own pod.
    fn flags(command: &str) -> Flags {
        let (tag, flags) = command.split_once(' ').unwrap_or((command, ""));
        let container = json!({"image": format!("cluster-autoscaler:{tag}"), "args": Vec::from_iter(flags.split(' '))});
        let metadata = json!({"labels": {"app.kubernetes.io/name": "aws-cluster-autoscaler"}});
        Flags::of(&[PlacedPod::parse(
            &json!({"metadata": metadata, "spec": {"containers": [container]}}),
        )])
    }

    /// `annotation` is `key=value`, with no prefix.
    fn pod(namespace: &str, owner: &str, annotation: &str, spec: Value) -> PlacedPod {
        let (key, value) = annotation.split_once('=').unwrap_or_default();
        let metadata = json!({
            "name": "p",
            "namespace": namespace,
            "creationTimestamp": "2027-01-04T08:00:00Z",
            "annotations": {format!("cluster-autoscaler.kubernetes.io/{key}"): value},
            "ownerReferences": [{"kind": owner, "name": "o", "controller": !owner.is_empty()}],
        });
        PlacedPod::parse(&json!({"metadata": metadata, "spec": spec}))
    }

    #[test]
    fn each_annotation_and_flag_that_it_honours_decides_whether_a_pod_holds_its_node() {
        let web = |annotation: &str| pod("shop", "ReplicaSet", annotation, json!({}));
        let owned = |owner: &str, annotation: &str| pod("shop", owner, annotation, json!({}));
        let dns = || pod("kube-system", "ReplicaSet", "", json!({}));
        let volumes = json!({"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "hostPath": {}}]});
        let stateful = |annotation: &str| pod("shop", "ReplicaSet", annotation, volumes.clone());
        let in_memory = json!({"volumes": [{"name": "a", "emptyDir": {"medium": "Memory"}}]});
        let moved = Some("/p");
        for (command, pod, ending) in [
            ("v1.36.1", web(""), moved),
            ("v1.36.1", web("safe-to-evict=false"), Some("\"false\"")),
            ("v1.36.1", web("safe-to-evict=False"), moved),
            ("v1.36.1", web("safe-to-evict=on-completion"), Some("\"on-completion\"")),
            ("v1.35.0", web("safe-to-evict=on-completion"), moved),
            ("v1.36.1", web("daemonset-pod=true"), None),
            ("v1.36.1", owned("DaemonSet", "safe-to-evict=false"), None),
            ("v1.36.1", owned("DaemonSet", "enable-ds-eviction=false"), None),
            ("v1.36.1", owned("", ""), Some("no controller to start it elsewhere")),
            ("v1.36.1", owned("", "safe-to-evict=true"), moved),
            (
                "v1.36.1",
                owned("StrimziPodSet", ""),
                Some("does not trust to start it elsewhere"),
            ),
            (
                "v1.36.1 --skip-nodes-with-custom-controller-pods=false",
                owned("StrimziPodSet", ""),
                moved,
            ),
            ("v1.36.1", stateful(""), Some("local storage")),
            (
                "v1.36.1",
                stateful("safe-to-evict-local-volumes=a"),
                Some("local storage"),
            ),
            ("v1.36.1", stateful("safe-to-evict-local-volumes=a,b"), moved),
            ("v1.36.1", stateful("safe-to-evict=true"), moved),
            ("v1.36.1 --skip-nodes-with-local-storage=false", stateful(""), moved),
            ("v1.36.1", pod("shop", "Job", "", in_memory), moved),
            ("v1.36.1", dns(), moved),
            (
                "v1.36.1 --blocking-system-pod-distruption-timeout 24h",
                dns(),
                Some("no disruption budget"),
            ),
            ("v1.32.0", dns(), Some("no disruption budget")),
            ("v1.32.0 --skip-nodes-with-system-pods=false", dns(), moved),
            (
                "v1.36.1",
                pod("shop", "", "safe-to-evict=false", json!({"priority": -11})),
                None,
            ),
            (
                "v1.36.1 --expendable-pods-priority-cutoff=-20",
                pod("shop", "Job", "", json!({"priority": -11})),
                moved,
            ),
        ] {
            let hold = flags(command).pod_hold(&pod, &[], at("2027-01-04T21:00"));
            let is_right = match (&hold, ending) {
                (Some(hold), Some(ending)) => hold.message.ends_with(ending),
                (hold, ending) => hold.is_none() && ending.is_none(),
            };
            assert!(is_right, "{command} {pod:?}: {hold:?}");
        }
    }

    #[test]
    fn a_node_stays_while_its_pods_request_more_than_the_threshold() {
        let node = Node::parse(&json!({"status": {"allocatable": {"cpu": "2", "memory": "8Gi"}}}));
        let requesting = |owner: &str, cpu: &str| {
            pod(
                "shop",
                owner,
                "",
                json!({"containers": [{"resources": {"requests": {"cpu": cpu}}}]}),
            )
        };
        let pods = [&requesting("ReplicaSet", "600m"), &requesting("DaemonSet", "600m")];
        for (command, says) in [
            ("v1.36.1", "60% of its CPU"),
            ("v1.36.1 --scale-down-utilization-threshold=0.7", ""),
            ("v1.36.1 --ignore-daemonsets-utilization", ""),
            ("v1.36.1 --scale-down-enabled=false", "--scale-down-enabled=false"),
        ] {
            let message = flags(command)
                .node_hold(&node, &pods)
                .map(|hold| hold.message)
                .unwrap_or_default();
            assert!(
                message.contains(says) && message.is_empty() == says.is_empty(),
                "{command}: {message}"
            );
        }
    }
}
