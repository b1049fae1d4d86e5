//! `plan`: what `run` would do.

use clusternap_core::model::event::when_awake;
use clusternap_core::reconciler::Preview;
use clusternap_core::schedule::Zone;
use clusternap_core::schedule::moment::Occurrence;
use futures::future::join_all;
use serde_json::json;

use crate::args::Namespaces;
use crate::output::{self, plain, state};
use crate::selection;
use crate::session::{CommandResult, Session};
use crate::summaries::{EMPTY, gather, report_wrong_clocks};

pub(crate) async fn plan(session: &Session, namespaces: &Namespaces, at_text: Option<&str>) -> CommandResult {
    let at = session.time(at_text, &Zone::UTC, Occurrence::Next)?;
    let reconciler = session.reconciler();
    let selection = selection::parse(namespaces)?;
    let (clusters, mut is_complete) = selection::clusters(session, &reconciler, &selection).await?;
    let inspector = reconciler.inspector().selecting(&selection);
    // With no time given, each cluster's own clock says what is now.
    let results = join_all(
        clusters
            .iter()
            .map(|cluster| inspector.preview(cluster, at_text.and(Some(at)))),
    )
    .await;
    let (found, errors) = gather(&clusters, results);
    report_wrong_clocks(&inspector, &clusters);
    let previews: Vec<Preview> = found.into_iter().flat_map(|(_, previews)| previews).collect();
    if errors.is_empty() {
        let names: Vec<(&str, &str)> = previews
            .iter()
            .map(|it| (it.cluster.as_str(), it.name.as_str()))
            .collect();
        is_complete &= selection::check_misses(&selection, &names)?;
    }
    if session.is_json() {
        output::json(&json!({"at": at, "namespaces": previews, "errors": errors}));
    } else if !previews.is_empty() {
        describe(&previews);
    } else if errors.is_empty() {
        output::line(EMPTY);
    }
    for preview in &previews {
        if let Some(problem) = &preview.problem {
            output::warning(&format!("{}/{}: {problem}", preview.cluster, preview.name));
        }
    }
    session.require_valid_config()?;
    Ok(is_complete && errors.is_empty() && previews.iter().all(|preview| preview.problem.is_none()))
}

fn describe(previews: &[Preview]) {
    let row = |it: &Preview| {
        let why = plain(&it.reason)
            + if it.dry_run {
                " (dry run: nothing is touched)"
            } else {
                ""
            };
        vec![
            plain(&it.cluster),
            plain(&it.name),
            state(it.from),
            state(it.to),
            it.changes.len().to_string(),
            why,
        ]
    };
    output::table(
        &["CLUSTER", "NAMESPACE", "NOW", "WOULD BE", "CHANGES", "WHY"],
        previews.iter().map(row),
    );
    let mut rows = Vec::new();
    for preview in previews {
        for change in &preview.changes {
            let verb = if change.action == "sleep" {
                "remembers"
            } else {
                "restores"
            };
            let detail = match when_awake(&change.value) {
                words if words == "active" => format!("{verb} that it was active"),
                words => format!("{verb} {words}"),
            };
            rows.push(vec![
                plain(&preview.name),
                plain(&change.id),
                state(change.action),
                detail,
            ]);
        }
        for skipped in &preview.skipped {
            let reason = plain(skipped.reason.as_deref().unwrap_or_default());
            rows.push(vec![
                plain(&preview.name),
                plain(&skipped.id),
                state(skipped.state),
                reason,
            ]);
        }
    }
    output::line(if rows.is_empty() { "\nNothing would change." } else { "" });
    output::table(&["NAMESPACE", "WORKLOAD", "ACTION", "DETAIL"], rows);
}
