//! Everything that is wrong, by cause and by severity.

use std::cmp::Reverse;
use std::collections::HashMap;

use clusternap_core::model::Time;
use clusternap_core::model::status::problem::Severity;
use clusternap_core::model::status::{Heartbeat, Summary};
use clusternap_core::model::text::some_of;

/// One problem as the dashboard lists it, of a namespace or of a cluster.
pub(crate) struct Problem<'a> {
    pub severity: Severity,
    pub cause: &'static str,
    pub cluster: &'a str,
    /// `None` for a whole cluster, and for a namespace that is not managed and so has no page.
    pub namespace: Option<&'a Summary>,
    pub message: String,
}

pub(crate) const WILL_BE_REVERTED: &str = "GitOps undoes every sleep";

pub(crate) fn word(severity: Severity) -> &'static str {
    match severity {
        Severity::Alarm => "alarm",
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}

fn cause(code: &str) -> &'static str {
    match code {
        "unreadable-record" | "unwritable-record" | "counts-lost" => "A sleep record is damaged",
        "overdue" | "not-turned-on" => "It did not wake",
        "cannot-start" => "Its pods cannot start",
        "broken-before" => "A workload was broken before the sleep",
        "trouble" => "A sleep or a wake went wrong",
        "sleep-blocked" | "not-turned-off" | "cannot-sleep" => "It cannot sleep",
        "request-failed" | "unlisted" | "hosts-unlisted" => "A request to the cluster failed",
        "broken-schedule" => "Its schedule cannot be read",
        "bad-annotation" => "A setting has no effect",
        "missing-dependency" | "dependency-cycle" | "dependency-failed" => "A dependency is wrong",
        _ => "Something else",
    }
}

pub(crate) fn of_namespace(summary: &Summary) -> Vec<Problem<'_>> {
    let mut all = Vec::new();
    let mut add = |severity, cause, message| {
        all.push(Problem {
            severity,
            cause,
            cluster: &summary.cluster,
            namespace: Some(summary),
            message,
        })
    };
    for problem in &summary.problems {
        add(problem.severity, cause(&problem.code), problem.message.clone());
    }
    // A status that an earlier release stored has only the message.
    if let Some(message) = summary.problem.as_ref().filter(|_| summary.problems.is_empty()) {
        add(Severity::Error, cause(""), message.clone());
    }
    let mut once = Vec::new();
    for warning in &summary.warnings {
        let message = format!(
            "{} was scaled back up by {}, and runs until the wake",
            warning.workload, warning.act
        );
        match warning.drift {
            true => add(Severity::Error, WILL_BE_REVERTED, message),
            false => once.push(message),
        }
    }
    let unnamed = summary.left_running.saturating_sub(summary.warnings.len());
    once.extend((unnamed > 0).then(|| format!("{unnamed} more run until the wake")));
    for message in once {
        add(Severity::Warning, "Scaled back up during this sleep", message);
    }
    let is_running = |id: &_| summary.warnings.iter().any(|it| it.drift && it.workload == *id);
    let others: Vec<_> = summary.will_be_reverted.iter().filter(|id| !is_running(id)).collect();
    if !others.is_empty() {
        add(
            Severity::Error,
            WILL_BE_REVERTED,
            format!(
                "{} will be scaled back up in each sleep until that is fixed",
                some_of(others.iter())
            ),
        );
    }
    all
}

/// Those of one cause are together, and the causes are in the order of their worst severity.
pub(crate) fn all<'a>(
    heartbeats: &'a [Heartbeat],
    summaries: impl Iterator<Item = &'a Summary>,
    now: Time,
) -> Vec<Problem<'a>> {
    let silent = heartbeats.iter().filter(|it| it.is_stale(now) || it.error.is_some());
    let of_clusters = silent.map(|heartbeat| Problem {
        severity: Severity::Alarm,
        cause: "A cluster is not being reached",
        cluster: &heartbeat.cluster,
        namespace: None,
        message: heartbeat
            .error
            .clone()
            .unwrap_or("no tick has reached it lately, so nothing in it sleeps or wakes".into()),
    });
    let strays = heartbeats.iter().flat_map(|heartbeat| {
        heartbeat.strays.iter().map(|stray| Problem {
            severity: Severity::Warning,
            cause: cause("bad-annotation"),
            cluster: &heartbeat.cluster,
            namespace: None,
            message: stray.to_string(),
        })
    });
    let of_namespaces = summaries.flat_map(of_namespace);
    let mut all: Vec<Problem<'_>> = of_clusters.chain(strays).chain(of_namespaces).collect();
    let mut worst: HashMap<&str, Severity> = HashMap::new();
    for problem in &all {
        let severity = worst.entry(problem.cause).or_insert(problem.severity);
        *severity = problem.severity.max(*severity);
    }
    all.sort_by_key(|it| (Reverse(worst.get(it.cause).copied()), it.cause, Reverse(it.severity)));
    all
}
