//! Looks without touching: `status`, `plan` and `doctor`.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;

use super::Reconciler;
use super::observe::{Case, Run};
use crate::config::Cluster;
use crate::doctor::{self, Finding, Patient, Severity};
use crate::gitops::ARGOCD_PROJECTS;
use crate::model::kind::POSTGRES;
use crate::model::status::{Detail, NamespaceStatus, State, WorkloadState, WorkloadStatus};
use crate::model::{Ref, Task, Time};
use crate::plan::{self, Goal, Reading, Verb};
use crate::record::Stage;

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub id: Ref,
    /// `sleep` or `wake`.
    pub action: &'static str,
    /// The value that a sleep remembers, or that a wake restores.
    pub value: Value,
}

/// What a run would do to one namespace.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub cluster: String,
    pub name: String,
    pub from: State,
    pub to: State,
    pub reason: String,
    pub dry_run: bool,
    pub problem: Option<String>,
    pub changes: Vec<Change>,
    /// What would be skipped, and why.
    pub skipped: Vec<WorkloadStatus>,
}

impl Run<'_> {
    /// Every workload of these namespaces, and what else runs in those that sleep.
    pub async fn details(&self, cases: &mut [&mut Case]) -> HashMap<String, Detail> {
        let mut unread: Vec<&mut Case> =
            cases.iter_mut().map(|case| &mut **case).filter(|case| case.reading < Reading::Everything).collect();
        self.read(&mut unread, Reading::Everything).await;
        // A sleeping namespace's record has its backends.
        for case in cases.iter_mut().filter(|case| case.seen.backends.is_none() && case.record().phase != State::Asleep)
        {
            self.read_guards(case).await;
        }
        let sleeping: HashSet<&str> = cases
            .iter()
            .filter(|case| case.record().phase == State::Asleep)
            .map(|case| case.namespace.name.as_str())
            .collect();
        let pods =
            if sleeping.is_empty() { HashMap::new() } else { self.api.pods(&sleeping).await.unwrap_or_default() };
        let describe = |case: &&mut Case| {
            let workloads = plan::status::workloads(case.record(), &case.seen);
            let still_running =
                plan::status::leftovers(pods.get(&case.namespace.name).map_or(&[], Vec::as_slice), &workloads);
            (case.namespace.name.clone(), Detail { workloads, still_running })
        };
        cases.iter().map(describe).collect()
    }

    pub async fn examine(
        &self,
        case: &Case,
        hpas: &[Value],
        backups: &[Value],
        kube_minor: Option<u32>,
    ) -> doctor::Report {
        let gitops = self.gitops().await;
        let patient = Patient {
            seen: &case.seen,
            gitops: &gitops,
            record: Some(case.record()),
            hpas,
            timetable: case.policy.timetable(),
            kube_minor,
            now: self.now(),
        };
        let mut report = doctor::examine(&patient);
        report.findings.extend(doctor::examine_backups(&patient, backups));
        report
    }

    /// A read that an older role may not make. `doctor` does without it and says so, which fails no check.
    fn optional_read_failed(&self, what: &str, cause: &str, loss: &str) -> Finding {
        let message = format!("{}: cannot read {what}, so {loss}: {cause}", self.cluster.name);
        Finding::new("unreadable", Severity::Info, message)
    }

    /// What is missing for ClusterNap to do its job here.
    async fn examine_access(&self, cases: &[Case]) -> Vec<Finding> {
        let warn = |code: &'static str, message: String| {
            Finding::new(code, Severity::Warning, format!("{}: {message}", self.cluster.name))
        };
        let mut findings = Vec::new();
        for (what, cause) in &self.gitops().await.unreadable {
            findings.push(match what.as_str() {
                ARGOCD_PROJECTS => self.optional_read_failed(what, cause, "sync windows are not checked"),
                _ => warn("unreadable", format!("cannot read {what}: {cause}")),
            });
        }
        match self.api.missing_rights(&self.kinds().await.0).await {
            Ok(missing) if missing.is_empty() => {}
            Ok(missing) => findings.push(warn(
                "missing-permission",
                format!("these credentials may not {}; apply infra/cluster.yaml", missing.join(", ")),
            )),
            Err(error) => findings.push(warn("unreadable", format!("cannot check permissions: {error}"))),
        }
        let patchable =
            cases.iter().flat_map(|case| &case.seen.workloads).find(|workload| !workload.kind.switch.is_scale());
        if let Some(workload) = patchable
            && self.api.policy_is_missing(workload).await == Ok(true)
        {
            let message = format!(
                "ClusterNap's role could change any field of a {}: its admission policy or binding is missing; apply infra/cluster.yaml",
                workload.kind.name
            );
            findings.push(Finding { severity: Severity::Error, ..warn("admission-policy-missing", message) });
        }
        findings
    }
}

impl Reconciler {
    /// The managed namespaces, with everything in them read.
    async fn look<'a>(&'a self, cluster: &'a Cluster) -> Result<(Run<'a>, Vec<Case>, HashMap<String, Detail>), String> {
        let mut run = Run::new(self, cluster, &Task::Tick, Instant::now() + PATIENCE);
        let mut cases = run.open(None).await?;
        if let Some(cause) = run.verdict(&cases) {
            return Err(cause);
        }
        cases.retain(|case| case.is_shown() || case.stored.value.is_err());
        let details = run.details(&mut cases.iter_mut().collect::<Vec<_>>()).await;
        Ok((run, cases, details))
    }

    /// The names of the namespaces that take commands.
    pub async fn managed(&self, cluster: &Cluster) -> Result<Vec<String>, String> {
        let cases = Run::new(self, cluster, &Task::Tick, Instant::now() + PATIENCE).open(None).await?;
        Ok(cases.into_iter().filter(Case::is_shown).map(|case| case.namespace.name).collect())
    }

    /// With who paused the cluster, if anyone has.
    pub async fn status(&self, cluster: &Cluster) -> Result<(Vec<NamespaceStatus>, Option<String>), String> {
        let (run, mut cases, mut details) = self.look(cluster).await?;
        let mut statuses = Vec::new();
        for case in &mut cases {
            let mut detail = details.remove(&case.namespace.name);
            // What runs again is shown as such, even if no tick has noticed yet.
            let mut record = case.record().clone();
            if plan::has_scale_back_up(&record, &case.seen.workloads) {
                case.seen.gitops = Some(run.gitops().await);
                let intent = plan::Intent { goal: Goal::Stay { until: record.wake_at }, why: String::new() };
                record = plan::plan(&record, &run.situation(case, run.now()), &intent, &case.seen).record;
                detail.iter_mut().for_each(|detail| detail.workloads = plan::status::workloads(&record, &case.seen));
                case.stored.value = Ok(record);
            } else if record.phase != State::Asleep && !record.entries.is_empty() && !record.owes() {
                // The same goes for a wake that has ended, and for one that a sync has undone.
                let next = run.prepare(case, &record, || run.now()).await.record;
                if next.phase != State::Asleep {
                    detail.iter_mut().for_each(|detail| detail.workloads = plan::status::workloads(&next, &case.seen));
                    case.stored.value = Ok(next);
                }
            }
            statuses.push(NamespaceStatus { summary: run.summary(case), detail });
        }
        Ok((statuses, run.pause.paused.then(|| run.pause.by.clone())))
    }

    pub async fn preview(&self, cluster: &Cluster, at: Time) -> Result<Vec<Preview>, String> {
        let (run, mut cases, _) = self.look(cluster).await?;
        let mut previews = Vec::new();
        for case in &mut cases {
            let (record, dry_run) = (case.record().clone(), case.policy.dry_run);
            // Shows what it would do, were it not a dry run.
            case.policy.dry_run &= record.phase != State::Awake;
            let plan = run.prepare(case, &record, || at).await;
            let change = |action: &plan::Action| match &action.verb {
                Verb::TurnOff { .. } => Some(Change {
                    id: action.workload.id.clone(),
                    action: "sleep",
                    value: action.workload.value.clone(),
                }),
                Verb::Restore(value) => {
                    Some(Change { id: action.workload.id.clone(), action: "wake", value: value.clone() })
                }
                Verb::Disown => None,
            };
            let later_tiers = plan
                .record
                .entries
                .iter()
                .filter(|entry| plan.record.phase == State::Waking && entry.stage == Stage::Off);
            let later_tiers =
                later_tiers.map(|entry| Change { id: entry.id.clone(), action: "wake", value: entry.original.clone() });
            let mut skipped = if plan.record.phase == State::Asleep {
                plan::status::workloads(&plan.record, &case.seen)
            } else {
                vec![]
            };
            skipped.retain(|workload| workload.state == WorkloadState::Skipped);
            previews.push(Preview {
                cluster: cluster.name.clone(),
                name: case.namespace.name.clone(),
                from: record.phase,
                to: if plan.record.phase == State::Asleep { State::Asleep } else { State::Awake },
                reason: plan::intent(&record, &run.situation(case, at)).why,
                dry_run,
                problem: plan.blocked.or(run.summary(case).problem),
                changes: plan.actions.iter().filter_map(change).chain(later_tiers).collect(),
                skipped,
            });
        }
        Ok(previews)
    }

    pub async fn doctor(&self, cluster: &Cluster) -> Result<doctor::Report, String> {
        let (run, mut cases, _) = self.look(cluster).await?;
        let mut report = doctor::Report { workloads: vec![], findings: run.examine_access(&cases).await };
        let kube_minor = run.api.version().await.ok().and_then(|version| doctor::kube_minor(&version).ok());
        let hpas = match run.groups().await {
            Ok(groups) => run.api.autoscalers(groups).await,
            Err(error) => Err(error.clone()),
        };
        let hpas = hpas
            .map_err(|error| {
                report.findings.push(Finding::new(
                    "unreadable",
                    Severity::Warning,
                    format!("cannot read the HPAs: {error}"),
                ))
            })
            .unwrap_or_default();
        let mut backups = HashMap::new();
        if cases.iter().flat_map(|case| &case.seen.workloads).any(|workload| workload.kind.name == POSTGRES) {
            match run.api.scheduled_backups().await {
                Ok(found) => backups = found,
                Err(error) => {
                    let loss = "backups that a sleep would break are not reported";
                    report.findings.push(run.optional_read_failed("ScheduledBackups", &error.to_string(), loss));
                }
            }
        }
        if cases.is_empty() {
            let message = format!(
                "{}: no namespace is opted in; annotate one with clusternap/schedule, or add a rule under `namespaces`",
                cluster.name
            );
            report.findings.push(Finding::new("nothing-managed", Severity::Info, message));
        }
        for case in &mut cases {
            if case.seen.backends.is_none() {
                run.read_guards(case).await;
            }
            let unread = case
                .seen
                .backends
                .clone()
                .and_then(Result::err)
                .map(|cause| format!("nothing sleeps, because a safety check cannot be read: {cause}"));
            let problem = run.summary(case).problem.or(unread);
            report.findings.extend(problem.map(|problem| {
                Finding::new("namespace-problem", Severity::Warning, format!("{}: {problem}", case.namespace.name))
            }));
            let name = &case.namespace.name;
            let (hpas, backups) = (hpas.get(name), backups.get(name));
            let (hpas, backups) = (hpas.map_or(&[][..], Vec::as_slice), backups.map_or(&[][..], Vec::as_slice));
            report.extend(run.examine(case, hpas, backups, kube_minor).await);
        }
        Ok(report)
    }
}
