//! How namespaces, their problems and the failures of clusters are printed, for every command that lists them.

use std::fmt::Display;

use clusternap_core::commands::api::ClusterError;
use clusternap_core::config::Cluster;
use clusternap_core::model::Sentence;
use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::time::in_utc;
use clusternap_core::reconciler::Inspector;
use serde_json::Value;

use crate::output::{self, CAUTION, paint, plain, state};

pub(crate) const EMPTY: &str = "No namespace is opted in. Try:\n  kubectl annotate namespace NAME clusternap/schedule='Mon-Fri 08:00-20:00 Europe/Berlin'";

pub(crate) fn namespace_table<'a>(summaries: impl Iterator<Item = &'a Summary>) {
    let row = |summary: &Summary| {
        let caveat = summary
            .shortfall()
            .map(|words| format!(" ({words})"))
            .unwrap_or_default();
        vec![
            plain(&summary.cluster),
            plain(&summary.name),
            state(summary.state) + &caveat,
            summary.asleep.to_string(),
            if summary.left_running > 0 {
                paint(CAUTION, summary.left_running)
            } else {
                "0".into()
            },
            summary.next.map_or("-".into(), |next| {
                format!(
                    "{} {}",
                    if next.to == State::Awake { "wakes" } else { "sleeps" },
                    in_utc(next.at)
                )
            }),
            plain(with_names(&summary.reason.sentence(), summary)),
        ]
    };
    output::table(
        &["CLUSTER", "NAMESPACE", "STATE", "ASLEEP", "LEFT RUNNING", "NEXT", "WHY"],
        summaries.map(row),
    );
}

/// A sentence about this namespace, with its people's names for their IDs.
pub(crate) fn with_names(sentence: &Sentence, summary: &Summary) -> String {
    sentence.spell(&summary.names, in_utc)
}

pub(crate) fn report_problems<'a>(summaries: impl Iterator<Item = &'a Summary>) {
    for summary in summaries {
        for problem in summary.problem_messages() {
            output::warning(&format!("{}/{}: {problem}", summary.cluster, summary.name));
        }
    }
}

/// A switch's value.
pub(crate) fn shown(value: &Value) -> String {
    match value {
        Value::Null => "unset".into(),
        other => plain(other),
    }
}

/// Prints each cluster's failure, and returns what the others gave.
pub(crate) fn gather<T>(
    clusters: &[Cluster],
    results: Vec<Result<T, impl Display>>,
) -> (Vec<(String, T)>, Vec<ClusterError>) {
    let mut found = Vec::new();
    let mut errors = Vec::new();
    for (cluster, result) in clusters.iter().map(|cluster| cluster.name.clone()).zip(results) {
        match result {
            Ok(value) => found.push((cluster, value)),
            Err(cause) => {
                output::error(&format!("{cluster}: {cause}"));
                errors.push(ClusterError {
                    cluster,
                    error: plain(cause),
                });
            }
        }
    }
    (found, errors)
}

pub(crate) fn report_wrong_clocks(inspector: &Inspector<'_>, clusters: &[Cluster]) {
    for cluster in clusters {
        if let Some(warning) = inspector.clock_warning(cluster) {
            output::warning(&format!("{}: {warning}", cluster.name));
        }
    }
}
