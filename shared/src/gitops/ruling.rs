//! One deployer's answer about one workload, and the words that all deployers share.

use std::ops::Range;

use chrono::TimeDelta;

use crate::model::manifest::{nested, to_yaml};
use crate::model::reason::{Fix, Verdict};
use crate::model::{Switch, Time, Workload};
use crate::schedule::{Spans, Timetable};

/// Whether a workload's manifest has its switch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InManifest {
    Set,
    Omitted,
}

/// Two weeks hold every day of the week, whatever holiday falls in one of them.
const LOOK_AHEAD: TimeDelta = TimeDelta::weeks(2);

/// The time that a verdict speaks of. It matters where a deployer acts only at certain hours.
pub struct Outlook {
    pub period: Range<Time>,
    /// The sleeps within the period. Empty when the schedule is not known, as with files.
    pub sleeps: Spans,
}

impl Outlook {
    pub fn new(now: Time, timetable: Option<&Timetable>) -> Self {
        let period = now..now + LOOK_AHEAD;
        Self {
            sleeps: timetable
                .map(|timetable| timetable.asleep(period.clone()))
                .unwrap_or_default(),
            period,
        }
    }
}

/// It supposes that the manifest does, or does not, set the switch.
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: String,
    /// Changes to the deployer, which leave the manifest as it is.
    pub fixes: Vec<Fix>,
    /// Taking the switch out of the manifest would make the sleep hold.
    pub omitting_helps: bool,
}

impl Ruling {
    pub fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            fixes: vec![],
            omitting_helps: false,
        }
    }

    pub fn omitted(workload: &Workload) -> Self {
        Self::new(Verdict::Holds, format!("its manifest leaves {} out", field(workload)))
    }

    pub fn with(self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        Self {
            fixes: fixes.into_iter().collect(),
            ..self
        }
    }

    pub fn or_omit_it(self) -> Self {
        Self {
            omitting_helps: true,
            ..self
        }
    }
}

/// The switch as people name it.
pub fn field(workload: &Workload) -> String {
    match &workload.kind.switch {
        Switch::Annotation { key, .. } => format!("the annotation {key}"),
        other => other.path().join("."),
    }
}

pub fn ignoring_costs(workload: &Workload) -> String {
    format!("Changes to {} in Git no longer reach the cluster.", field(workload))
}

/// Whether ignoring `pointer` ignores the switch.
pub fn covers(pointer: &str, workload: &Workload) -> bool {
    let switch = workload.kind.switch.pointer();
    switch
        .strip_prefix(pointer.trim())
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn helm_release(workload: &Workload) -> Option<String> {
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

/// Whether taking the switch out of the manifest would leave the workload smaller than it is.
pub fn omitting_shrinks(workload: &Workload) -> bool {
    workload.kind.switch.is_scale() && workload.replicas > 1
}

pub fn leave_out(workload: &Workload) -> Fix {
    let path = workload.kind.switch.path();
    let last = path.last().copied().unwrap_or_default();
    let shown = to_yaml(&nested(&path, "REMOVE".into()));
    let comment_out = |line: &str| match line.contains("REMOVE") {
        true => format!(
            "{}# {last}: remove this line\n",
            &line[..line.len() - line.trim_start().len()]
        ),
        false => format!("{line}\n"),
    };
    let source = if helm_release(workload).is_some() {
        "the chart's template for"
    } else {
        "the manifest of"
    };
    Fix {
        title: format!("Leave {} out", field(workload)),
        object: format!("{source} {}", workload.id),
        yaml: shown.lines().map(comment_out).collect(),
        side_effect: match workload.kind.switch {
            Switch::Scale { .. } => {
                "The next apply can reset the count to 1, and it stays there unless an autoscaler raises it.".into()
            }
            _ => "Git no longer sets it, and the default applies.".into(),
        },
        then: Verdict::Holds,
    }
}
