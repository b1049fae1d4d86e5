//! `status`: what is asleep, what is not, and why.

use clusternap_core::model::status::{NamespaceStatus, WorkloadState, WorkloadStatus};
use clusternap_core::model::{Actor, Ref};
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
        .filter_map(|(cluster, status)| Some((cluster, status.paused_by.as_ref()?)))
        .collect();
    let statuses: Vec<&NamespaceStatus> = found.iter().flat_map(|(_, status)| &status.namespaces).collect();
    let mut strays = Vec::new();
    for (cluster, status) in &found {
        for stray in &status.strays {
            output::warning(&format!("{cluster}/{stray}"));
            strays.push(json!({"cluster": cluster, "name": stray.name, "message": stray.message}));
        }
    }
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
        output::json(&json!({"namespaces": statuses, "paused": paused, "notOptedIn": strays, "errors": errors}));
    } else {
        for (cluster, by) in pauses {
            let any = statuses.iter().find(|it| it.summary.cluster == *cluster);
            let by = any.map_or(by.clone(), |it| Actor::from(by.clone()).name(&it.summary.names));
            output::line(paint(CAUTION, format!("{cluster} is paused by {by}: no new sleeps")));
        }
        namespace_table(statuses.iter().map(|status| &status.summary));
        workload_table(&statuses, clusters.len() > 1, |workload| {
            !selection.is_everything() || needs_explaining(workload)
        });
        if found_nothing {
            output::line(EMPTY);
        }
    }
    report_problems(statuses.iter().map(|status| &status.summary));
    for (cluster, status) in &found {
        if let Some(warning) = ticks::warning(session, cluster, status).await {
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

fn workload_table(statuses: &[&NamespaceStatus], names_clusters: bool, is_listed: impl Fn(&WorkloadStatus) -> bool) {
    let mut rows = Vec::new();
    for NamespaceStatus { summary, detail } in statuses {
        let Some(detail) = detail else { continue };
        let mut add = |id: &Ref, word: String, original: String, why: String| {
            let place = [plain(&summary.cluster), plain(&summary.name)];
            rows.push([&place[..], &[plain(id), state(word), original, plain(why)]].concat());
        };
        for workload in detail.workloads.iter().filter(|workload| is_listed(workload)) {
            let original = workload.original.as_ref().map_or("-".into(), shown);
            add(
                &workload.id,
                workload.state.to_string(),
                original,
                workload.explanation(),
            );
        }
        for leftover in &detail.still_running {
            add(&leftover.id, "still-running".into(), "-".into(), leftover.explanation());
        }
    }
    if !rows.is_empty() {
        let first = usize::from(!names_clusters);
        let header = ["CLUSTER", "NAMESPACE", "WORKLOAD", "STATE", "ORIGINAL", "WHY"];
        output::line("");
        output::table(&header[first..], rows.iter().map(|row| row[first..].to_vec()));
    }
}
