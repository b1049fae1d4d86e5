//! Why a workload's pods are not ready, and whether waiting will help.

use chrono::TimeDelta;
use serde_json::Value;

use crate::model::Time;
use crate::model::fields::Fields;
use crate::model::text::shorten;

const LONGEST_CAUSE: usize = 300;
/// The kubelet tries again after 10 seconds. A pod has this long on its node to get over a first failure.
const GRACE: TimeDelta = TimeDelta::seconds(15);
/// The words of a failed pull that a later try may well not meet.
const PASSING_PULL_FAILURES: [&str; 5] = [
    "qps exceeded",
    "too many requests",
    "toomanyrequests",
    "timeout",
    "connection reset",
];
/// A container that has stopped again after this many restarts is in a crash loop, though it is not yet backing off.
const CRASH_LOOP_RESTARTS: i64 = 2;

/// The kinds of thing that keep a pod from being ready. A later kind tells more than an earlier kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DelayKind {
    /// It is on its way, for all that is known.
    Starting,
    /// No node has room for it. An autoscaler may be starting one.
    Unschedulable,
    CrashLoop,
    /// The kubelet cannot build the container, usually because a Secret or a ConfigMap is missing.
    BadContainer,
    FailedPull,
    /// A quota, Pod Security or another admission rule does not let the pod be created.
    Refused,
}

/// What keeps a pod from being ready.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Delay {
    pub kind: DelayKind,
    /// The cause, in the words of the kubelet, the scheduler or the API server.
    pub cause: String,
    /// The pod's name. It is empty for a pod that could not be created.
    pod: String,
    /// A StatefulSet does not replace a pod that is not ready, even after its template has changed.
    is_kept: bool,
    /// When the kubelet took that pod on.
    started: Option<Time>,
}

impl Delay {
    /// Returns `None` for a pod that is ready.
    pub(crate) fn of_pod(pod: &Value) -> Option<Self> {
        if pod.condition("Ready")["status"] == "True" {
            return None;
        }
        let containers = pod
            .list("/status/initContainerStatuses")
            .iter()
            .chain(pod.list("/status/containerStatuses"));
        // Of two that tell as much, `max_by_key` gives the last, and the first container is the one that matters.
        let (kind, cause) = containers
            .filter_map(of_container)
            .rev()
            .max_by_key(|(kind, _)| *kind)
            .or_else(|| of_conditions(pod))
            .unwrap_or((DelayKind::Starting, pod.text("/status/phase").into()));
        Some(Self {
            kind,
            cause: shorten(&cause, LONGEST_CAUSE),
            pod: pod.name().into(),
            is_kept: pod.controller().is_some_and(|owner| owner["kind"] == "StatefulSet"),
            started: pod.text("/status/startTime").parse().ok(),
        })
    }

    /// Reads the `ReplicaFailure` condition of a Deployment or a Rollout.
    pub(crate) fn of_workload(object: &Value) -> Option<Self> {
        let failure = object.condition("ReplicaFailure");
        let is_failing = failure["status"] == "True" && failure["reason"] != "FailedDelete";
        is_failing.then(|| Self::of_failed_create(failure.text("/message")))
    }

    /// For a pod that its controller could not create. `message` is the API server's answer.
    pub(crate) fn of_failed_create(message: &str) -> Self {
        // The message is all that is kept of the answer. A webhook that cannot be reached may only be waking too.
        let is_refusal = ["forbidden", "denied", "is invalid"]
            .iter()
            .any(|word| message.contains(word));
        Self {
            kind: if is_refusal {
                DelayKind::Refused
            } else {
                DelayKind::Starting
            },
            cause: shorten(&format!("FailedCreate: {message}"), LONGEST_CAUSE),
            pod: String::new(),
            is_kept: false,
            started: None,
        }
    }

    /// Whether it lasts until a person acts.
    pub(crate) fn is_lasting(&self, now: Time) -> bool {
        self.kind > DelayKind::Unschedulable && self.started.is_none_or(|started| now - started >= GRACE)
    }

    /// Whether a quota is used up, which ends if other pods go.
    pub(crate) fn is_a_full_quota(&self) -> bool {
        self.kind == DelayKind::Refused && self.cause.contains("exceeded quota")
    }

    /// What to do about it, as a sentence with no full stop.
    pub(crate) fn fix(&self, namespace: &str) -> Option<String> {
        let fix: String = match self.kind {
            DelayKind::Starting => return None,
            DelayKind::Unschedulable => "Add a node that the pod fits on, or check the node autoscaler".into(),
            DelayKind::CrashLoop => format!("`kubectl logs --previous -n {namespace} {}` shows why", self.pod),
            DelayKind::BadContainer => "Create what the container needs, or correct the pod template".into(),
            DelayKind::FailedPull => "Correct the image's name, or the credentials for its registry".into(),
            DelayKind::Refused => "Change the quota or the policy that refuses the pod, or the pod template".into(),
        };
        if self.is_kept && self.kind != DelayKind::Unschedulable {
            return Some(format!(
                "{fix}. After a change to the StatefulSet, delete the pod {}, which is not replaced until it is ready",
                self.pod
            ));
        }
        Some(fix)
    }
}

fn of_container(container: &Value) -> Option<(DelayKind, String)> {
    let waiting = container.field("/state/waiting");
    let has_failed = container
        .number("/state/terminated/exitCode")
        .is_some_and(|code| code != 0);
    let keeps_restarting = container.number("/restartCount") >= Some(CRASH_LOOP_RESTARTS) && has_failed;
    let message = waiting.text("/message").to_lowercase();
    let may_pass = PASSING_PULL_FAILURES.iter().any(|words| message.contains(words));
    let kind = match waiting.text("/reason") {
        "ErrImagePull" | "ImagePullBackOff" if may_pass => DelayKind::Starting,
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => DelayKind::FailedPull,
        "CreateContainerConfigError" => DelayKind::BadContainer,
        "CrashLoopBackOff" => return Some((DelayKind::CrashLoop, describe_crash(container))),
        _ if keeps_restarting => return Some((DelayKind::CrashLoop, describe_crash(container))),
        // Every container says `PodInitializing` while it waits for another.
        "" | "PodInitializing" => return None,
        _ => DelayKind::Starting,
    };
    Some((kind, words_of(waiting)))
}

/// The kubelet's own message changes with each restart, and says nothing of how the container ended.
fn describe_crash(container: &Value) -> String {
    let end = container.field("/lastState/terminated");
    let how = match (end.number("/exitCode"), end.optional("/reason")) {
        (Some(code), Some(reason)) => format!(" ({reason}, exit code {code})"),
        (Some(code), None) => format!(" (exit code {code})"),
        (None, _) => String::new(),
    };
    format!(
        "CrashLoopBackOff: the container {} keeps stopping{how}",
        container.text("/name")
    )
}

fn of_conditions(pod: &Value) -> Option<(DelayKind, String)> {
    let unmet = ["PodScheduled", "Initialized", "Ready"]
        .map(|kind| pod.condition(kind))
        .into_iter()
        .find(|condition| condition["status"] == "False" && !condition.text("/reason").is_empty())?;
    let kind = if unmet["reason"] == "Unschedulable" {
        DelayKind::Unschedulable
    } else {
        DelayKind::Starting
    };
    Some((kind, words_of(unmet)))
}

/// The reason and the message of a condition or of a container's state.
pub(super) fn words_of(account: &Value) -> String {
    let parts = ["/reason", "/message"].map(|part| account.optional(part));
    shorten(&Vec::from_iter(parts.into_iter().flatten()).join(": "), LONGEST_CAUSE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::DelayKind::*;
    use super::*;

    #[test]
    fn the_most_telling_cause_is_given() {
        let waiting = |reason: &str| json!({"name": "app", "state": {"waiting": {"reason": reason}}});
        let unmet =
            |kind: &str, reason: &str| json!([{"type": kind, "status": "False", "reason": reason, "message": "why"}]);
        let restarted = |times: i64, state: Value| {
            let last = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
            json!({"name": "app", "restartCount": times, "state": state, "lastState": last})
        };
        let crash = "CrashLoopBackOff: the container app keeps stopping (OOMKilled, exit code 137)";
        for (status, expected) in [
            (json!({"phase": "Pending"}), Some((Starting, "Pending"))),
            (
                json!({"conditions": unmet("PodScheduled", "Unschedulable")}),
                Some((Unschedulable, "Unschedulable: why")),
            ),
            (
                json!({"containerStatuses": [waiting("ContainerCreating"), waiting("ErrImagePull")]}),
                Some((FailedPull, "ErrImagePull")),
            ),
            (
                json!({"containerStatuses": [waiting("PodInitializing")], "conditions": unmet("Initialized", "ContainersNotInitialized")}),
                Some((Starting, "ContainersNotInitialized: why")),
            ),
            (
                json!({"initContainerStatuses": [restarted(1, waiting("CrashLoopBackOff")["state"].clone())]}),
                Some((CrashLoop, crash)),
            ),
            (
                json!({"containerStatuses": [restarted(3, json!({"terminated": {"exitCode": 137}}))]}),
                Some((CrashLoop, crash)),
            ),
            (
                json!({"phase": "Running", "containerStatuses": [restarted(3, json!({"running": {}}))]}),
                Some((Starting, "Running")),
            ),
            (
                json!({"phase": "Running", "initContainerStatuses": [restarted(3, json!({"terminated": {"exitCode": 0}}))]}),
                Some((Starting, "Running")),
            ),
            (json!({"conditions": [{"type": "Ready", "status": "True"}]}), None),
        ] {
            let delay = Delay::of_pod(&json!({"status": status}));
            assert_eq!(
                delay.as_ref().map(|it| (it.kind, it.cause.as_str())),
                expected,
                "{status}"
            );
        }
    }

    #[test]
    fn the_fix_for_a_stateful_set_names_the_pod_to_delete() {
        for (kind, is_named) in [("StatefulSet", true), ("ReplicaSet", false)] {
            let pod = json!({
                "metadata": {"name": "db-0", "ownerReferences": [{"kind": kind, "name": "db", "controller": true}]},
                "status": {"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]},
            });
            let fix = Delay::of_pod(&pod).unwrap().fix("shop").unwrap();
            assert_eq!(fix.contains("delete the pod db-0"), is_named, "{fix}");
        }
    }

    #[test]
    fn a_first_failure_and_a_busy_registry_are_waited_for() {
        let started = crate::model::time::at("2027-01-04T08:00");
        for (message, seconds, is_lasting) in [
            ("manifest unknown", 14, false),
            ("manifest unknown", 15, true),
            ("pull QPS exceeded", 600, false),
            ("dial tcp: i/o timeout", 600, false),
        ] {
            let container = json!({"state": {"waiting": {"reason": "ErrImagePull", "message": message}}});
            let delay = Delay::of_pod(&json!({"status": {"startTime": started, "containerStatuses": [container]}}));
            let now = started + TimeDelta::seconds(seconds);
            assert_eq!(delay.unwrap().is_lasting(now), is_lasting, "{message} {seconds}");
        }
    }

    #[test]
    fn a_pod_that_cannot_be_created_is_refused_unless_a_webhook_is_only_down() {
        for (message, is_lasting) in [
            ("pods \"web-1\" is forbidden: exceeded quota: cap", true),
            (
                "pods \"web-1\" is forbidden: violates PodSecurity \"restricted:latest\"",
                true,
            ),
            ("admission webhook \"policy.example.com\" denied the request", true),
            (
                "Internal error occurred: failed calling webhook \"inject.example.com\"",
                false,
            ),
        ] {
            assert_eq!(
                Delay::of_failed_create(message).is_lasting(Time::UNIX_EPOCH),
                is_lasting,
                "{message}"
            );
        }
    }
}
