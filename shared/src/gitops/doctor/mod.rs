//! `clusternap doctor`: which sleeps will be undone, and what else deserves a look.

mod cron;
mod databases;
mod examination;
mod findings;
mod hpa;
mod manifests;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::{HashMap, HashSet};

pub(crate) use examination::Examination;
use findings::place;
pub use findings::{Finding, Report, Severity};
pub use manifests::Destination;
use serde_json::Value;

use super::{GitOps, Outlook};
use crate::gitops;
use crate::model::fields::Fields;
use crate::model::{Invalid, Ref, Skip, Workload};
use crate::planner::WorkloadIndex;

/// Gives each workload of a namespace its verdict, and makes the other findings.
pub fn examine(examination: &Examination<'_>) -> Report {
    let index = WorkloadIndex::new(examination.listing);
    let outlook = Outlook::new(examination.now, examination.timetable);
    let mut originals: HashMap<&Ref, Value> = HashMap::new();
    for entry in examination.record.iter().flat_map(|record| record.all_entries()) {
        originals.insert(&entry.id, entry.original.clone());
        originals.extend(entry.target.iter().map(|target| (target, entry.replicas.into())));
    }
    let target_of = |hpa: &Value| Ref::parse(hpa.field("/spec/scaleTargetRef"));
    let autoscaled: HashSet<Ref> = examination.hpas.iter().filter_map(target_of).collect();
    let mut report = Report::default();
    for workload in &examination.listing.workloads {
        let original = originals.get(&workload.id);
        let skip = if original.is_some() { None } else { index.skip(workload) };
        if let Some(skip) = skip.as_ref().filter(|skip| !matches!(skip, Skip::ScaledBy(_))) {
            let message = format!("{} does not sleep: {skip}", place(workload));
            report
                .findings
                .push(Finding::new("skipped", Severity::Info, message).about(&workload.id));
        }
        if skip.as_ref().is_some_and(|skip| !index.may_pass(skip)) {
            if let Some(timetable) = examination.timetable_for_runs()
                && index.backup_hazard(workload).is_none()
            {
                report
                    .findings
                    .extend(cron::failing_backup(workload, timetable, examination.now));
            }
            continue;
        }
        let mut by_day = match original {
            Some(value) if workload.is_off() => workload.with_switch_at(value.clone()),
            _ => workload.clone(),
        };
        by_day.settings.was_synced_unasked = examination.was_synced_unasked(workload);
        by_day.settings.is_autoscaled |= autoscaled.contains(&workload.id);
        report.workloads.push(examination.advise(&by_day, &outlook));
        if !by_day.is_off() {
            report.findings.extend(
                examination
                    .timetable_for_runs()
                    .and_then(|it| cron::late_start(workload, it, examination.now)),
            );
            report.findings.extend(waiting_sync(workload, examination.gitops));
        }
    }
    report.findings.extend(
        examination
            .hpas
            .iter()
            .flat_map(|hpa| hpa::examine(hpa, examination, &index)),
    );
    report
        .findings
        .extend(databases::left_without_a_database(examination, &index));
    report
}

fn waiting_sync(workload: &Workload, gitops: &GitOps) -> Option<Finding> {
    let (application, step) = gitops::sync_that_would_wait(workload, gitops)?;
    let message = format!(
        "Argo CD does not count {} as healthy while it sleeps, so a sync of {application} in that time holds back \
         {step}, and every later sync, until the wake. Wake the namespace before a deploy, or exclude the workload",
        place(workload)
    );
    Some(Finding::new("sync-waits-on-sleep", Severity::Warning, message).about(&workload.id))
}

/// Reads `1.30`, `v1.30.2` or `v1.30.2-eks-1`.
pub fn kube_minor(version: &str) -> Result<u32, Invalid> {
    let rest = version.trim().trim_start_matches(['v', 'V']).strip_prefix("1.");
    let minor = rest.and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
    minor.ok_or_else(|| format!("`{version}` is not a Kubernetes version like 1.30").into())
}
