//! Explains HorizontalPodAutoscalers, in whichever `autoscaling` version they are written.

use serde_json::Value;

use super::examination::Examination;
use super::findings::{Finding, Severity};
use crate::gitops;
use crate::model::Ref;
use crate::model::fields::{Fields, split_api_version};
use crate::model::resources::quantity;
use crate::model::status::advice::Verdict;
use crate::model::workload::ownership::LAST_APPLIED;
use crate::planner::WorkloadIndex;

const DEFAULT_TOLERANCE: f64 = 0.1;
const BEHAVIOR_SINCE: u32 = 18;
const TOLERANCE_SINCE: u32 = 35;
/// Each version, and the Kubernetes minor versions that serve it.
const SERVED: [(&str, std::ops::Range<u32>); 4] = [
    ("v2", 23..u32::MAX),
    ("v2beta2", 12..26),
    ("v2beta1", 8..25),
    ("v1", 0..u32::MAX),
];

pub(crate) fn examine(hpa: &Value, examination: &Examination<'_>, index: &WorkloadIndex<'_>) -> Vec<Finding> {
    let name = if hpa.namespace().is_empty() {
        format!("HPA {}", hpa.name())
    } else {
        format!("HPA {} in {}", hpa.name(), hpa.namespace())
    };
    // The server drops fields that it does not know, so they survive only here.
    let applied: Value = serde_json::from_str(hpa["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or("null"))
        .unwrap_or_default();
    let mut findings = Vec::new();
    findings.extend(conflict(hpa, &name, examination, index));
    findings.extend(within_tolerance(hpa, &name));
    findings.extend(shown_as_other(hpa, &applied, &name, examination.kube_minor));
    findings.extend(idle(hpa, &name, examination));
    if let Some(minor) = examination.kube_minor {
        findings.extend(too_new(hpa, &applied, &name, minor, examination.gitops.offline));
        findings.extend(not_served(hpa, &name, minor));
    }
    let id = Ref::new(hpa.text("/kind"), hpa.name());
    findings.into_iter().map(|finding| finding.about(&id)).collect()
}

fn version(object: &Value) -> &str {
    split_api_version(object.text("/apiVersion")).1
}

fn conflict(hpa: &Value, name: &str, examination: &Examination<'_>, index: &WorkloadIndex<'_>) -> Option<Finding> {
    let target = index.get(&Ref::parse(hpa.field("/spec/scaleTargetRef"))?)?;
    examination.declared(target).0.filter(|declared| *declared)?;
    // An HPA leaves a zero alone, so there is nothing to undo, and omitting the count would start the workload.
    if examination.is_off_by_manifest(target) && !examination.is_asleep(&target.id) {
        return None;
    }
    let count = if target.is_off() {
        hpa.number("/spec/minReplicas").unwrap_or(1)
    } else {
        target.replicas
    };
    let mut by_day = target.with_switch_at(count.into());
    by_day.settings.is_autoscaled = true;
    let advice = gitops::advise_for(&by_day, Some(true), examination.gitops, examination.spared, None);
    if advice.verdict == Verdict::Holds {
        return None;
    }
    let remedy = match advice.fixes.first() {
        Some(fix) => format!(". {}, in {}, so that the HPA alone sets it", fix.title, fix.object),
        None => String::new(),
    };
    let message = format!(
        "{name} scales {}, but Git sets its replicas too, so each apply undoes the HPA's work{remedy}",
        target.id
    );
    Some(Finding {
        fixes: advice.fixes,
        ..Finding::new("hpa-gitops-conflict", Severity::Warning, message)
    })
}

/// A metric's name, current value, target and unit.
fn readings(hpa: &Value) -> Vec<(String, f64, f64, &'static str)> {
    let of_v1 = hpa
        .number("/status/currentCPUUtilizationPercentage")
        .zip(hpa.number("/spec/targetCPUUtilizationPercentage"));
    let source = |metric: &'_ Value| metric.as_object()?.values().find(|value| value.is_object()).cloned();
    let label = |source: &Value| {
        ["/name", "/metric/name", "/metricName"]
            .iter()
            .find_map(|key| source.optional(key))
    };
    let read = |metric: &Value| {
        let wanted = source(metric)?;
        let is_same = |other: &Value| label(other) == label(&wanted) && other["container"] == wanted["container"];
        let current = hpa
            .list("/status/currentMetrics")
            .iter()
            .filter_map(source)
            .find(is_same)?;
        let spellings = [
            ("/current/averageUtilization", "/target/averageUtilization", "%"),
            ("/currentAverageUtilization", "/targetAverageUtilization", "%"),
            ("/current/averageValue", "/target/averageValue", ""),
            ("/currentAverageValue", "/targetAverageValue", ""),
            ("/current/value", "/target/value", ""),
            ("/currentValue", "/targetValue", ""),
        ];
        spellings.into_iter().find_map(|(now, goal, unit)| {
            Some((
                label(&wanted)?,
                quantity(current.field(now))?,
                quantity(wanted.field(goal))?,
                unit,
            ))
        })
    };
    let of_v1 = of_v1.map(|(current, target)| ("cpu".into(), current as f64, target as f64, "%"));
    hpa.list("/spec/metrics")
        .iter()
        .filter_map(read)
        .chain(of_v1)
        .filter(|(_, _, target, _)| *target > 0.0)
        .collect()
}

fn within_tolerance(hpa: &Value, name: &str) -> Option<Finding> {
    // The metric that asks for the most replicas decides.
    let (metric, current, target, unit) = readings(hpa)
        .into_iter()
        .max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))?;
    let (key, side, sign) = if current > target {
        ("scaleUp", "up above", 1.0)
    } else {
        ("scaleDown", "down below", -1.0)
    };
    let tolerance = quantity(&hpa["spec"]["behavior"][key]["tolerance"]).unwrap_or(DEFAULT_TOLERANCE);
    let round = |value: f64| (value * 1000.0).round() / 1000.0;
    (current != target && (current / target - 1.0).abs() <= tolerance + 1e-9).then(|| {
        let threshold = round(target * (1.0 + sign * tolerance));
        let percent = round(tolerance * 100.0);
        let message = format!(
            "{name} is not scaling: {metric} at {current}{unit} against a target of {target}{unit} is inside the {percent}% tolerance. It would scale {side} {threshold}{unit}"
        );
        Finding::new("hpa-within-tolerance", Severity::Info, message)
    })
}

fn too_new(hpa: &Value, applied: &Value, name: &str, minor: u32, offline: bool) -> Option<Finding> {
    let has_tolerance = |object: &Value| {
        ["scaleUp", "scaleDown"]
            .iter()
            .any(|side| !object["spec"]["behavior"][side]["tolerance"].is_null())
    };
    let message = if minor < BEHAVIOR_SINCE
        && [hpa, applied]
            .iter()
            .any(|object| !object["spec"]["behavior"].is_null())
    {
        format!(
            "{name} sets `behavior`, which arrived in Kubernetes 1.{BEHAVIOR_SINCE}, and this is 1.{minor}. Remove it, and set the controller manager's --horizontal-pod-autoscaler-downscale-stabilization flag instead"
        )
    } else if minor < TOLERANCE_SINCE
        && if offline {
            has_tolerance(hpa)
        } else {
            has_tolerance(applied) && !has_tolerance(hpa)
        }
    {
        format!(
            "{name} sets `tolerance`, which is on by default only from Kubernetes 1.{TOLERANCE_SINCE}; 1.{minor} drops it silently and uses the cluster's 10%. From 1.33 the HPAConfigurableTolerance feature gate turns it on"
        )
    } else {
        return None;
    };
    Some(Finding::new("hpa-field-too-new", Severity::Warning, message))
}

fn best_version(minor: u32) -> &'static str {
    SERVED
        .iter()
        .find(|(_, minors)| minors.contains(&minor))
        .map_or("v1", |(version, _)| version)
}

fn not_served(hpa: &Value, name: &str, minor: u32) -> Option<Finding> {
    let version = version(hpa);
    (!SERVED
        .iter()
        .any(|(known, minors)| *known == version && minors.contains(&minor)))
    .then(|| {
        let message = format!(
            "{name} is written as autoscaling/{version}, which Kubernetes 1.{minor} does not serve. Use autoscaling/{}",
            best_version(minor)
        );
        Finding::new("hpa-version-not-served", Severity::Error, message)
    })
}

fn shown_as_other(hpa: &Value, applied: &Value, name: &str, minor: Option<u32>) -> Option<Finding> {
    let by_apply = hpa
        .list("/metadata/managedFields")
        .iter()
        .find(|entry| entry["operation"] == "Apply");
    let written = version(Some(applied).filter(|applied| applied.is_object()).or(by_apply)?);
    // Before 1.23 kubectl shows v1, whichever version this object was read in.
    let shown = if minor.is_some_and(|minor| minor < 23) {
        "v1"
    } else {
        version(hpa)
    };
    (!written.is_empty() && written != shown).then(|| {
        let is_served = SERVED.iter().any(|(known, minors)| *known == written && minor.is_none_or(|minor| minors.contains(&minor)));
        let view = if is_served { written } else { best_version(minor.unwrap_or_default()) };
        let namespace = hpa.optional("/metadata/namespace").map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let message = format!(
            "{name} was applied as autoscaling/{written} but is shown as autoscaling/{shown}. It is the same object, and nothing was lost: `kubectl get hpa.{view}.autoscaling {}{namespace} -o yaml` shows it",
            hpa.name()
        );
        Finding::new("hpa-shown-as-other-version", Severity::Info, message)
    })
}

fn idle(hpa: &Value, name: &str, examination: &Examination<'_>) -> Option<Finding> {
    let of_v1 = hpa["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"].as_str();
    let is_idle = hpa.condition("ScalingActive")["reason"] == "ScalingDisabled"
        || of_v1.is_some_and(|text| text.contains("ScalingDisabled"));
    let target = Ref::parse(hpa.field("/spec/scaleTargetRef"))?;
    (is_idle && (examination.gitops.offline || examination.is_asleep(&target))).then(|| {
        let message = format!("{name} reports ScalingDisabled because {target} is at zero. During a sleep that is expected, and it resumes after the wake");
        Finding::new("hpa-idle-asleep", Severity::Info, message)
    })
}
