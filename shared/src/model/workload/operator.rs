//! What a custom resource's operator reports. A switch only asks, and the operator acts on it later or not at all.

use serde_json::Value;

use super::delay::words_of;
use crate::model::Labels;
use crate::model::fields::Fields;
use crate::model::kind::{HIBERNATION, KEDA_PAUSED, KEDA_PAUSED_REPLICAS};

const KEDA_ONE_WAY_PAUSES: [&str; 2] = [
    "autoscaling.keda.sh/paused-scale-in",
    "autoscaling.keda.sh/paused-scale-out",
];

/// What a custom resource's operator reports about it. It is empty for the kinds that Kubernetes itself runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperatorReport {
    /// The pods that exist, whatever the count asks for.
    pub pods: i64,
    /// The pods that KEDA must have started before a ScaledObject is ready.
    pub(crate) least_pods: i64,
    /// KEDA has scaled the target to zero for a pause. It does that once, and does not watch the target afterwards.
    pub(crate) has_scaled_to_zero: bool,
    /// Why the operator is not doing what it was asked, in its own words.
    pub(crate) complaint: Option<String>,
}

impl OperatorReport {
    /// For a kind with `/scale`.
    pub(crate) fn of_scalable(object: &Value) -> Self {
        Self {
            pods: object.number("/status/replicas").unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(crate) fn of_keda(object: &Value) -> Self {
        let ready = object.condition("Ready");
        let is_failing = ready["status"] == "False";
        let is_active = object.condition("Active")["status"] == "True";
        let may_idle = object.number("/spec/idleReplicaCount").is_some();
        let minimum = object.number("/spec/minReplicaCount").unwrap_or_default();
        // A failing trigger starts nothing, so zero pods then says nothing about whether there is work.
        let least_pods = if is_active || is_failing {
            minimum.max(1)
        } else if may_idle {
            0
        } else {
            minimum
        };
        let is_paused = object.condition("Paused")["status"] == "True";
        Self {
            pods: 0,
            least_pods,
            has_scaled_to_zero: is_paused && object.number("/status/pausedReplicaCount") == Some(0),
            complaint: is_failing.then(|| format!("KEDA reports Ready=False ({})", words_of(ready))),
        }
    }

    pub(crate) fn of_postgres(object: &Value) -> Self {
        let hibernation = object.condition(HIBERNATION);
        let is_put_off = hibernation["status"] == "False" && hibernation["reason"].is_string();
        let complaint = is_put_off.then(|| format!("CloudNativePG reports {}", words_of(hibernation)));
        Self {
            complaint,
            ..Self::default()
        }
    }
}

/// The replicas that a ScaledObject runs when no trigger is active.
pub(crate) fn keda_minimum(object: &Value) -> i64 {
    let triggers = object.list("/spec/triggers");
    let needs_a_pod = |trigger: &Value| matches!(trigger.text("/type"), "cpu" | "memory");
    let minimum = object.number("/spec/minReplicaCount").unwrap_or_default();
    if !triggers.is_empty() && triggers.iter().all(needs_a_pod) {
        return minimum.max(1);
    }
    object.number("/spec/idleReplicaCount").unwrap_or(minimum)
}

/// KEDA takes anything that does not parse as false for a yes.
pub(crate) fn keda_reads_as_set(annotations: &Labels, key: &str) -> bool {
    annotations
        .get(key)
        .is_some_and(|value| !["0", "f", "F", "false", "False", "FALSE"].contains(&value.as_str()))
}

/// The annotation with which someone stops KEDA from scaling in one direction.
pub(crate) fn keda_one_way_pause(annotations: &Labels) -> Option<&'static str> {
    KEDA_ONE_WAY_PAUSES
        .into_iter()
        .find(|key| keda_reads_as_set(annotations, key))
}

/// Whether KEDA still reports a full pause. A one-way pause sets the same condition, for as long as it is there.
pub(crate) fn keda_reports_pause(object: &Value, annotations: &Labels) -> bool {
    let has_full_pause = annotations.contains_key(KEDA_PAUSED_REPLICAS) || keda_reads_as_set(annotations, KEDA_PAUSED);
    object.condition("Paused")["status"] == "True" && (has_full_pause || keda_one_way_pause(annotations).is_none())
}

/// Whether an unfinished Rollout stays where it is until a person acts. Such a one keeps its step through a sleep.
pub(crate) fn rollout_is_at_rest(object: &Value) -> bool {
    if *object.field("/status/abort") == true {
        return true;
    }
    let is_paused = object.text("/status/phase") == "Paused" || !object.list("/status/pauseConditions").is_empty();
    let step_index = object.field("/status/currentStepIndex").as_u64().unwrap_or_default() as usize;
    let step = &object.field("/spec/strategy/canary/steps")[step_index];
    let blue_green = object.field("/spec/strategy/blueGreen");
    // A timer would run out during the sleep, and promote a release that had no pods.
    let ends_by_itself = !step.field("/pause/duration").is_null()
        || (blue_green.number("/autoPromotionSeconds") > Some(0) && blue_green["autoPromotionEnabled"] != false);
    // With no pods to measure, the analysis would fail and abort the release.
    let is_analysed = object.text("/status/canary/currentBackgroundAnalysisRunStatus/status") == "Running";
    let keeps_preview_pods = blue_green.number("/previewReplicaCount") > Some(0);
    is_paused && !ends_by_itself && !is_analysed && !keeps_preview_pods
}

#[cfg(test)]
mod tests {
    use crate::manifest::objects;
    use crate::model::{Kind, Workload};

    fn parse(kind: &str, fields: &str) -> Workload {
        let object = objects("", &format!("{{kind: {kind}, {fields}}}")).unwrap().remove(0);
        Workload::parse(&Kind::named(kind).unwrap(), &object)
    }

    #[test]
    fn a_scaled_object_is_ready_with_the_pods_that_keda_owes_it() {
        let failing = "{type: Ready, status: 'False', reason: TriggerError}";
        let active = "{type: Active, status: 'True'}";
        for (spec, condition, pods, is_ready) in [
            ("", "", 0, true),
            ("minReplicaCount: 2", "", 0, false),
            ("minReplicaCount: 2", "", 1, false),
            ("minReplicaCount: 2", "", 2, true),
            ("minReplicaCount: 2, idleReplicaCount: 0", "", 0, true),
            ("minReplicaCount: 2, idleReplicaCount: 0", active, 0, false),
            ("", active, 0, false),
            ("", active, 1, true),
            ("", failing, 0, false),
            ("minReplicaCount: 2", failing, 2, true),
        ] {
            let mut scaler = parse(
                "ScaledObject",
                &format!("spec: {{{spec}}}, status: {{conditions: [{condition}]}}"),
            );
            scaler.replicas = pods;
            scaler.ready_replicas = pods;
            assert_eq!(scaler.is_ready(), is_ready, "{spec} {condition} with {pods} pods");
        }
    }

    #[test]
    fn a_one_way_pause_is_not_a_sleep_that_has_yet_to_end() {
        let paused = "status: {conditions: [{type: Paused, status: 'True'}]}";
        let one_way = "metadata: {annotations: {autoscaling.keda.sh/paused-scale-in: 'true'}}";
        assert!(!parse("ScaledObject", paused).is_ready());
        assert!(parse("ScaledObject", &format!("{one_way}, {paused}")).is_ready());
    }

    #[test]
    fn an_unfinished_rollout_may_sleep_only_where_time_does_not_move_it() {
        let paused = "pauseConditions: [{reason: CanaryPauseStep}], currentStepIndex: 1";
        let analysed = format!("{paused}, canary: {{currentBackgroundAnalysisRunStatus: {{status: Running}}}}");
        for (strategy, status, is_rolling_out) in [
            (
                "canary: {steps: [{setWeight: 20}, {pause: {}}]}",
                "currentStepIndex: 0",
                true,
            ),
            ("canary: {steps: [{setWeight: 20}, {pause: {}}]}", paused, false),
            ("canary: {steps: [{setWeight: 20}, {pause: {}}]}", &analysed, true),
            (
                "canary: {steps: [{setWeight: 20}, {pause: {duration: 1h}}]}",
                paused,
                true,
            ),
            ("canary: {steps: [{pause: {duration: 1h}}]}", "abort: true", false),
            ("blueGreen: {autoPromotionEnabled: false}", "phase: Paused", false),
            ("blueGreen: {autoPromotionSeconds: 600}", "phase: Paused", true),
            (
                "blueGreen: {autoPromotionEnabled: false, previewReplicaCount: 1}",
                "phase: Paused",
                true,
            ),
        ] {
            let fields =
                format!("spec: {{strategy: {{{strategy}}}}}, status: {{stableRS: a, currentPodHash: b, {status}}}");
            assert_eq!(parse("Rollout", &fields).rolling_out, is_rolling_out, "{fields}");
        }
    }
}
