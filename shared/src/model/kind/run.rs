//! The table of kinds that run once and then end, such as Jobs. A scheduled sleep waits for them.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::Ref;
use crate::model::fields::Fields;
use crate::model::workload::pod::LivePod;

/// One kind of run.
pub(crate) struct RunKind {
    pub name: &'static str,
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
    /// A label selector that leaves out most of those that have ended.
    pub labels: Option<&'static str>,
    /// Whether an object has ended, or waits for a person.
    is_at_rest: fn(&Value) -> bool,
}

/// A backup by CloudNativePG. It runs inside the database's own pod.
pub(crate) const BACKUP: RunKind = RunKind {
    name: "Backup",
    group: "postgresql.cnpg.io",
    version: "v1",
    plural: "backups",
    labels: None,
    is_at_rest: |backup| !["", "pending", "started", "running", "finalizing"].contains(&backup.text("/status/phase")),
};

pub(crate) const RUN_KINDS: [RunKind; 4] = [
    RunKind {
        name: "Job",
        group: "batch",
        version: "v1",
        plural: "jobs",
        labels: None,
        is_at_rest: |job| {
            ["Complete", "Failed"]
                .iter()
                .any(|end| job.condition(end)["status"] == "True")
        },
    },
    RunKind {
        name: "Workflow",
        group: "argoproj.io",
        version: "v1alpha1",
        plural: "workflows",
        labels: Some("workflows.argoproj.io/completed!=true"),
        is_at_rest: |workflow| ["Succeeded", "Failed", "Error"].contains(&workflow.text("/status/phase")),
    },
    RunKind {
        name: "PipelineRun",
        group: "tekton.dev",
        version: "v1",
        plural: "pipelineruns",
        labels: None,
        is_at_rest: |run| {
            ["True", "False"].contains(&run.condition("Succeeded").text("/status"))
                || run.text("/spec/status") == "PipelineRunPending"
        },
    },
    BACKUP,
];

impl RunKind {
    pub(crate) fn is_running(&self, object: &Value) -> bool {
        let is_held = *object.field("/spec/suspend") == true || !object.field("/metadata/deletionTimestamp").is_null();
        !is_held && !(self.is_at_rest)(object)
    }
}

/// The runs that these pods belong to. A Job counts only if the Jobs themselves could not be listed, because a Job
/// that has been deleted or suspended can leave a pod behind.
pub(crate) fn runs_of(pods: &[LivePod], with_jobs: bool) -> BTreeSet<Ref> {
    let is_a_run = |owner: &&Ref| match owner.kind.as_str() {
        "Workflow" | "PipelineRun" | "TaskRun" => true,
        "Job" => with_jobs,
        _ => false,
    };
    let working = pods.iter().filter(|pod| !pod.is_stopping);
    working
        .filter_map(|pod| pod.owner.as_ref())
        .filter(is_a_run)
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::objects;

    #[test]
    fn a_run_counts_from_its_creation_to_its_end_unless_it_waits_for_a_person() {
        for (kind, fields, expected) in [
            ("Job", "", true),
            ("Job", "spec: {suspend: true}", false),
            ("Job", "status: {conditions: [{type: Failed, status: 'True'}]}", false),
            ("Workflow", "status: {phase: Running}", true),
            ("Workflow", "status: {phase: Error}", false),
            (
                "PipelineRun",
                "status: {conditions: [{type: Succeeded, status: Unknown}]}",
                true,
            ),
            (
                "PipelineRun",
                "status: {conditions: [{type: Succeeded, status: 'False'}]}",
                false,
            ),
            ("PipelineRun", "spec: {status: PipelineRunPending}", false),
            ("Backup", "status: {phase: running}", true),
            ("Backup", "status: {phase: walArchivingFailing}", false),
        ] {
            let object = objects("", &format!("{{kind: {kind}, {fields}}}")).unwrap().remove(0);
            let row = RUN_KINDS.iter().find(|row| row.name == kind).unwrap();
            assert_eq!(row.is_running(&object), expected, "{kind} {fields}");
        }
    }
}
