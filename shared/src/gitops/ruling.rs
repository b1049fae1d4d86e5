//! One deployer's answer about one workload, and the words that all deployers share.

use std::ops::Range;

use chrono::TimeDelta;
use serde_json::Value;

use super::snippet::Snippet;
use crate::model::fields::nested;
use crate::model::status::advice::{Fix, FixTarget, Verdict};
use crate::model::{Switch, Time, Workload};
use crate::schedule::{Spans, Timetable};

/// Whether a workload's manifest has its switch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InManifest {
    Set,
    Omitted,
}

/// Two weeks hold every day of the week, whatever holiday falls in one of them.
const LOOK_AHEAD: TimeDelta = TimeDelta::weeks(2);

/// The time that a verdict speaks of. It matters where a deployer acts only at certain hours.
pub(crate) struct Outlook {
    pub period: Range<Time>,
    /// The sleeps within the period. Empty when the schedule is not known, as with files.
    pub sleeps: Spans,
}

impl Outlook {
    pub(crate) fn new(now: Time, timetable: Option<&Timetable>) -> Self {
        let period = now..now + LOOK_AHEAD;
        Self {
            sleeps: timetable
                .map(|timetable| timetable.asleep(period.clone()))
                .unwrap_or_default(),
            period,
        }
    }
}

/// A fix that is not offered, because it would do harm or the controller would not understand it.
#[derive(Clone, Debug, PartialEq)]
pub struct Withheld {
    /// The fix that would otherwise be offered.
    pub fix: Fix,
    /// The cause, and the way out.
    pub why: String,
}

/// One deployer's verdict on one workload, supposing that the manifest does, or does not, set the switch.
pub(crate) struct Ruling {
    pub verdict: Verdict,
    pub reason: String,
    /// Changes to the deployer, which leave the manifest as it is.
    pub fixes: Vec<Fix>,
    pub withheld: Option<Withheld>,
    /// Taking the switch out of the manifest would make the sleep hold.
    pub omitting_helps: bool,
}

impl Ruling {
    pub(crate) fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            fixes: vec![],
            withheld: None,
            omitting_helps: false,
        }
    }

    pub(crate) fn omitted(workload: &Workload) -> Self {
        Self::new(Verdict::Holds, format!("its manifest leaves {} out", field(workload)))
    }

    pub(crate) fn with(self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        Self {
            fixes: fixes.into_iter().collect(),
            ..self
        }
    }

    pub(crate) fn withholding(self, withheld: Option<Withheld>) -> Self {
        Self { withheld, ..self }
    }

    pub(crate) fn or_omit_it(self) -> Self {
        Self {
            omitting_helps: true,
            ..self
        }
    }
}

/// The switch as people name it.
pub(crate) fn field(workload: &Workload) -> String {
    match &workload.kind.switch {
        Switch::Annotation { key, .. } => format!("the annotation {key}"),
        other => other.path().join("."),
    }
}

pub(crate) fn ignoring_costs(workload: &Workload) -> String {
    format!(
        "Changes to {} in Git no longer reach the cluster.{}",
        field(workload),
        deploys_go_untested(workload)
    )
}

/// The price of any sleep that outlasts a deploy. A CronJob's deploy starts no pods by day either.
fn deploys_go_untested(workload: &Workload) -> &'static str {
    match workload.kind.switch {
        Switch::Suspend => "",
        _ => {
            " A deploy during a sleep then starts no pods, and passes untested: wake the namespace from CI first, or \
             set idleAfter."
        }
    }
}

/// Whether ignoring `pointer` ignores the switch.
pub(crate) fn covers(pointer: &str, workload: &Workload) -> bool {
    let switch = workload.kind.switch.pointer();
    switch
        .strip_prefix(pointer.trim())
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn helm_release(workload: &Workload) -> Option<String> {
    let is_helms = workload
        .labels
        .get("app.kubernetes.io/managed-by")
        .is_some_and(|tool| tool == "Helm");
    let from_chart = || {
        is_helms.then(|| {
            workload
                .labels
                .get("app.kubernetes.io/instance")
                .cloned()
                .unwrap_or(workload.id.name.clone())
        })
    };
    workload
        .annotations
        .get("meta.helm.sh/release-name")
        .cloned()
        .or_else(from_chart)
}

/// Whether taking the switch out of the manifest could leave the workload smaller than it is. A count that is still a
/// placeholder may be any.
pub(crate) fn omitting_shrinks(workload: &Workload) -> bool {
    let is_unknown = !workload.value.is_null() && !workload.value.is_i64();
    workload.kind.switch.is_scale() && (workload.replicas > 1 || is_unknown)
}

pub(crate) fn leave_out(workload: &Workload) -> Fix {
    let kind = &workload.kind;
    let snippet = Snippet::new(
        &format!("{}/{}", kind.group, kind.version),
        kind.api_kind(),
        (&workload.namespace, &workload.id.name),
        nested(&kind.switch.path(), Value::Null),
    );
    let (target, source) = if helm_release(workload).is_some() {
        (FixTarget::ChartTemplate, "the chart's template for")
    } else {
        (FixTarget::Manifest, "the manifest of")
    };
    let effect = match kind.switch {
        Switch::Scale { .. } if workload.settings.is_autoscaled => {
            "The next apply can drop it to one replica until its autoscaler acts, so make the change at a quiet time."
        }
        Switch::Scale { .. } => "It runs one replica by default, as it does now.",
        _ => "Git no longer sets it, and the default applies.",
    };
    Fix {
        target,
        title: format!("Leave {} out", field(workload)),
        object: format!("{source} {}", workload.id),
        yaml: snippet.yaml(),
        side_effect: format!("{effect}{}", deploys_go_untested(workload)),
        then: Verdict::Holds,
    }
}
