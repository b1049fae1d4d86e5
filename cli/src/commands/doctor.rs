//! `doctor`, on a cluster or on files.

use std::collections::HashSet;

use clusternap_core::doctor::{Finding, Report, Severity, examine_manifests};
use clusternap_core::model::reason::{Advice, Verdict};
use clusternap_core::model::text::count;
use futures::future::join_all;
use serde::Serialize;

use crate::args::DoctorArgs;
use crate::output::{self, BOLD, DIM, paint, plain, state};
use crate::session::{CommandError, CommandResult, Session};
use crate::{files, selection, summaries};

pub async fn examine(session: &Session, args: &DoctorArgs) -> CommandResult {
    session.require_valid_config()?;
    if args.files.is_empty() {
        let reconciler = session.reconciler();
        let selection = selection::parse(&args.namespaces)?;
        let (mut clusters, mut is_complete) = selection::clusters(session, &reconciler, &selection).await?;
        if !selection.is_everything() {
            let found = selection::find(&reconciler, &clusters, &selection).await?;
            is_complete &= found.is_complete;
            clusters = found.clusters.into_iter().map(|(cluster, _)| cluster).collect();
        }
        let inspector = reconciler.inspector().selecting(&selection);
        let results = join_all(clusters.iter().map(|cluster| inspector.doctor(cluster))).await;
        let (found, errors) = summaries::gather(&clusters, results);
        return Ok(show(session, &found, args.strict) && is_complete && errors.is_empty());
    }
    let (objects, errors) = files::read(&args.files);
    let mut report = examine_manifests(objects, &session.config, args.kube_version, session.clock.now());
    if session.is_json() {
        report.findings.extend(
            errors
                .iter()
                .map(|error| Finding::new("broken-file", Severity::Error, error.to_string())),
        );
    }
    let is_fine =
        (report == Report::default() && !errors.is_empty()) || show(session, &[(String::new(), report)], args.strict);
    if errors.is_empty() {
        Ok(is_fine)
    } else {
        Err(CommandError::Usage(
            errors
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("\n       "),
        ))
    }
}

#[derive(Serialize)]
struct InCluster<'a, T> {
    cluster: Option<&'a String>,
    #[serde(flatten)]
    item: &'a T,
}

#[derive(Serialize)]
struct Json<'a> {
    workloads: Vec<InCluster<'a, Advice>>,
    findings: Vec<InCluster<'a, Finding>>,
}

fn listed<T>(reports: &[(String, Report)], part: fn(&Report) -> &Vec<T>) -> Vec<InCluster<'_, T>> {
    let each = reports
        .iter()
        .flat_map(|(cluster, report)| part(report).iter().map(move |item| (cluster, item)));
    each.map(|(cluster, item)| InCluster {
        cluster: Some(cluster).filter(|name| !name.is_empty()),
        item,
    })
    .collect()
}

/// Each report with its cluster's name. Returns whether nothing needs fixing.
fn show(session: &Session, reports: &[(String, Report)], strict: bool) -> bool {
    if session.is_json() {
        output::json(&Json {
            workloads: listed(reports, |report| &report.workloads),
            findings: listed(reports, |report| &report.findings),
        });
    } else {
        for (cluster, report) in reports {
            if reports.len() > 1 {
                output::line(paint(BOLD, format!("\nCluster {cluster}")));
            }
            describe(report);
        }
    }
    !reports.iter().any(|(_, report)| report.needs_fixing(strict))
}

fn describe(report: &Report) {
    let rows = report.workloads.iter().map(|it| {
        vec![
            plain(&it.namespace),
            plain(&it.id),
            state(it.verdict),
            plain(it.managed_by.as_deref().unwrap_or("-")),
        ]
    });
    output::table(&["NAMESPACE", "WORKLOAD", "VERDICT", "DEPLOYED BY"], rows);
    let mut printed = HashSet::new();
    for advice in report
        .workloads
        .iter()
        .filter(|advice| advice.verdict != Verdict::Holds)
    {
        output::line(format!(
            "\n{} {}: {}",
            paint(BOLD, format!("{} {}", advice.namespace, advice.id).trim()),
            state(advice.verdict),
            plain(&advice.reason)
        ));
        for (position, fix) in advice.fixes.iter().enumerate() {
            let lead = format!(
                "  {} {}, in {}",
                if position == 0 { "Fix:" } else { "Or: " },
                plain(&fix.title),
                plain(&fix.object)
            );
            // A fix in a shared object, such as Argo CD's settings, is the same for every workload.
            if printed.contains(&(&fix.object, &fix.yaml)) {
                output::line(format!("{lead} (shown above)"));
                continue;
            }
            printed.insert((&fix.object, &fix.yaml));
            let yaml: String = fix
                .yaml
                .lines()
                .map(|line| format!("      {}\n", plain(line)))
                .collect();
            output::line(format!(
                "{lead}\n\n{yaml}\n      {}",
                paint(DIM, format!("Then: {}. {}", fix.then, fix.side_effect))
            ));
        }
    }
    for finding in &report.findings {
        output::line(format!(
            "\n{} {}: {}",
            state(format!("{:?}", finding.severity).to_lowercase()),
            finding.code,
            plain(&finding.message)
        ));
    }
    let reverted = report
        .workloads
        .iter()
        .filter(|advice| advice.verdict == Verdict::Reverted)
        .count();
    output::line(format!(
        "\nChecked {}; {reverted} would be scaled back up with no deploy.",
        count(report.workloads.len(), "workload")
    ));
}
