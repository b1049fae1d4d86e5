//! Warns of a workload that goes on running while the databases beside it sleep.

use super::examination::Examination;
use super::findings::{Finding, Severity, place};
use crate::model::text::some_of;
use crate::model::{Ref, Skip, Workload};
use crate::planner::WorkloadIndex;

/// How much it matters that a workload stays up for this reason. `None` when it does not really stay up.
fn severity(skip: &Skip, index: &WorkloadIndex<'_>) -> Option<Severity> {
    match skip {
        Skip::Excluded(_) | Skip::ExcludedByRule | Skip::AtItsSize(_) => Some(Severity::Info),
        Skip::Owned(owner) if index.get(owner).is_some() => None,
        Skip::Owned(_)
        | Skip::Backend(_)
        | Skip::SharedInfrastructure(_)
        | Skip::Autoscaled(_)
        | Skip::MayBeAutoscaled
        | Skip::HasNoSize
        | Skip::UnreadableSize(_)
        | Skip::DeletesClaims => Some(Severity::Warning),
        Skip::Target(of_target) => severity(of_target, index),
        _ => None,
    }
}

/// One finding for each such workload. For a workload that its owners have excluded, the finding is only a note.
pub(crate) fn left_without_a_database(examination: &Examination<'_>, index: &WorkloadIndex<'_>) -> Vec<Finding> {
    let workloads = &examination.listing.workloads;
    let sleeps = |workload: &&Workload| index.would_sleep(workload) || examination.is_asleep(&workload.id);
    let databases: Vec<&Ref> = workloads
        .iter()
        .filter(|it| it.is_database())
        .filter(sleeps)
        .map(|it| &it.id)
        .collect();
    if databases.is_empty() {
        return vec![];
    }
    let examine = |workload: &Workload| {
        // Manifests that name no namespace may each go to another.
        if workload.is_database() || workload.kind.runs_jobs() || workload.is_off() || workload.namespace.is_empty() {
            return None;
        }
        let skip = index.skip(workload)?;
        let severity = severity(&skip, index)?;
        let mut message = format!(
            "{} keeps running while {} sleeps ({skip}). If it needs that database, annotate the database with clusternap/exclude: \"true\"",
            place(workload),
            some_of(databases.iter()),
        );
        if severity == Severity::Warning {
            message += ". If it does not, put that annotation on the workload itself";
        }
        Some(Finding::new("runs-without-its-database", severity, message).about(&workload.id))
    };
    workloads.iter().filter_map(examine).collect()
}
