//! `status`: what is asleep, what is not, and why.

use clusternap_core::model::Actor;
use clusternap_core::model::status::{NamespaceStatus, WorkloadState, WorkloadStatus};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::args::Namespaces;
use crate::output::{self, CAUTION, paint, plain, state};
use crate::session::{CommandResult, Session};
use crate::summaries::{EMPTY, gather, namespace_table, report_problems, report_wrong_clocks, shown};
use crate::{selection, ticks};

pub(crate) async fn status(session: &Session, namespaces: &Namespaces) -> CommandResult {
    let selection = selection::parse(namespaces)?;
    let reconciler = session.reconciler();
    let (clusters, mut is_complete) = selection::clusters(session, &reconciler, &selection).await?;
    let inspector = reconciler.inspector().selecting(&selection);
    let (found, errors) = gather(
        &clusters,
        join_all(clusters.iter().map(|it| inspector.status(it))).await,
    );
    report_wrong_clocks(&inspector, &clusters);
    let pauses: Vec<(&String, &String)> = found
        .iter()
        .filter_map(|(cluster, (_, by))| Some((cluster, by.as_ref()?)))
        .collect();
    let statuses: Vec<&NamespaceStatus> = found.iter().flat_map(|(_, (all, _))| all).collect();
    let found_nothing = statuses.is_empty() && errors.is_empty();
    if errors.is_empty() {
        let names: Vec<(&str, &str)> = statuses
            .iter()
            .map(|it| (it.summary.cluster.as_str(), it.summary.name.as_str()))
            .collect();
        is_complete &= selection::check_misses(&selection, &names)?;
    }
    if session.is_json() {
        let paused: Vec<Value> = pauses
            .iter()
            .map(|(cluster, by)| json!({"cluster": cluster, "by": by}))
            .collect();
        output::json(&json!({"namespaces": statuses, "paused": paused, "errors": errors}));
    } else {
        for (cluster, by) in pauses {
            let any = statuses.iter().find(|it| it.summary.cluster == *cluster);
            let by = any.map_or(by.clone(), |it| Actor::from(by.clone()).name(&it.summary.names));
            output::line(paint(CAUTION, format!("{cluster} is paused by {by}: no new sleeps")));
        }
        namespace_table(statuses.iter().map(|status| &status.summary));
        workload_table(&statuses, |workload| {
            !selection.is_everything() || needs_explaining(workload)
        });
        if found_nothing {
            output::line(EMPTY);
        }
    }
    report_problems(statuses.iter().map(|status| &status.summary));
    for (cluster, (all, paused_by)) in &found {
        let summaries: Vec<_> = all.iter().map(|status| &status.summary).collect();
        if let Some(warning) = ticks::warning(session, cluster, &summaries, paused_by.is_some()).await {
            output::warning(&warning);
        }
    }
    session
        .require_valid_config()
        .map(|()| is_complete && errors.is_empty())
}

fn needs_explaining(workload: &WorkloadStatus) -> bool {
    matches!(workload.state, WorkloadState::LeftRunning | WorkloadState::Skipped) || workload.not_ready.is_some()
}

fn workload_table(statuses: &[&NamespaceStatus], is_listed: impl Fn(&WorkloadStatus) -> bool) {
    let mut rows = Vec::new();
    for (name, detail) in statuses
        .iter()
        .filter_map(|status| Some((&status.summary.name, status.detail.as_ref()?)))
    {
        for workload in detail.workloads.iter().filter(|workload| is_listed(workload)) {
            let original = workload.original.as_ref().map_or("-".into(), shown);
            rows.push(vec![
                plain(name),
                plain(&workload.id),
                state(workload.state),
                original,
                plain(workload.explanation()),
            ]);
        }
        for leftover in &detail.still_running {
            rows.push(vec![
                plain(name),
                plain(&leftover.id),
                state("still-running"),
                "-".into(),
                plain(leftover.explanation()),
            ]);
        }
    }
    if !rows.is_empty() {
        output::line("");
        output::table(&["NAMESPACE", "WORKLOAD", "STATE", "ORIGINAL", "WHY"], rows);
    }
}
