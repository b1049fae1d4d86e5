//! What `doctor` has found, with the places in the files where those are known.

use std::collections::{BTreeSet, HashMap, HashSet};

use clusternap_core::gitops::Withheld;
use clusternap_core::gitops::doctor::{Finding, Report, Severity};
use clusternap_core::manifest::FileError;
use clusternap_core::model::status::advice::{Advice, Fix, Verdict};

use crate::repository::scan::manifest::Place;
use crate::repository::scan::obstacle::{Gap, Obstacle, ObstacleKind};

pub(crate) const NOT_CHECKED: &str = "not-checked";

/// The verdict on one workload, with the places of the workload and its deployer in the files.
#[derive(Clone, PartialEq)]
pub(crate) struct Judged {
    pub advice: Advice,
    pub place: Option<Place>,
    pub deployer: Option<Place>,
    /// Of `argocd-cm`.
    pub settings: Option<Place>,
    /// Neither a path nor a namespace ties it to its deployer.
    pub is_guess: bool,
    /// The configuration says that its namespace sleeps. Otherwise it only may.
    pub is_known_to_sleep: bool,
    pub withheld: Option<Withheld>,
    /// Why its verdict is unknown, if the cause is in the files.
    pub doubt: Option<Obstacle>,
    /// The files, overlays or values files from which a chain of deployers leads to it.
    pub environments: BTreeSet<String>,
    /// What `--fix` does for it, where that has been tried.
    pub fixability: Option<Fixability>,
}

/// Whether `--fix` can make a workload's fix.
#[derive(Clone, PartialEq)]
pub(crate) enum Fixability {
    Yes,
    /// Only with `--all`, because no configuration says which namespaces sleep.
    WithAll,
    /// With the reason.
    No(String),
}

impl Judged {
    pub(crate) fn new(advice: Advice) -> Self {
        Self {
            advice,
            place: None,
            deployer: None,
            settings: None,
            is_guess: false,
            is_known_to_sleep: false,
            withheld: None,
            doubt: None,
            environments: BTreeSet::new(),
            fixability: None,
        }
    }

    pub(crate) fn place_of(&self, fix: &Fix) -> Option<&Place> {
        match fix.object.split(' ').next() {
            Some("Application" | "ApplicationSet" | "Kustomization" | "HelmRelease") => self.deployer.as_ref(),
            Some("ConfigMap") => self.settings.as_ref(),
            _ => self.place.as_ref(),
        }
    }

    pub(crate) fn fails(&self, strict: bool) -> bool {
        self.advice.verdict == Verdict::Reverted || (strict && self.advice.verdict != Verdict::Holds)
    }
}

/// A finding, with its place in the files.
pub(crate) struct Noted {
    pub finding: Finding,
    pub place: Option<Place>,
    /// Empty if it is about no one namespace.
    pub namespace: String,
    /// What kept a part from being checked.
    pub obstacle: Option<ObstacleKind>,
}

impl Noted {
    pub(crate) fn new(finding: Finding, place: Option<Place>) -> Self {
        Self {
            finding,
            place,
            namespace: String::new(),
            obstacle: None,
        }
    }

    pub(crate) fn of_gap(gap: &Gap, namespace: &str) -> Self {
        let finding = Finding::new(NOT_CHECKED, Severity::Info, gap.obstacle.message.clone());
        Self {
            namespace: namespace.into(),
            obstacle: Some(gap.obstacle.kind),
            ..Self::new(finding, Some(gap.place.clone()))
        }
    }

    pub(crate) fn fails(&self, strict: bool) -> bool {
        self.finding.severity > Severity::Info || (strict && self.finding.code == NOT_CHECKED)
    }
}

/// All that `doctor` has found in one cluster, or in the files.
#[derive(Default)]
pub(crate) struct Verdicts {
    /// Empty for files.
    pub cluster: String,
    pub workloads: Vec<Judged>,
    pub findings: Vec<Noted>,
    /// The namespaces that never sleep under this configuration.
    pub passed_over: BTreeSet<String>,
    /// Their workloads and those that a sleep skips, which a fix must leave as they are.
    pub bystanders: Vec<Judged>,
    /// For each deployer, the fields other than switches whose changes it does not deploy. A fix must add none.
    pub frozen: Vec<(Place, BTreeSet<String>)>,
    /// The broken files that a deployer reads, or may read.
    pub errors: Vec<FileError>,
}

impl Verdicts {
    pub(crate) fn of_cluster(cluster: String, report: Report) -> Self {
        Self {
            cluster,
            workloads: report.workloads.into_iter().map(Judged::new).collect(),
            findings: report
                .findings
                .into_iter()
                .map(|finding| Noted::new(finding, None))
                .collect(),
            ..Self::default()
        }
    }

    pub(crate) fn pass(&self, strict: bool) -> bool {
        !self.workloads.iter().any(|it| it.fails(strict)) && !self.findings.iter().any(|it| it.fails(strict))
    }

    pub(crate) fn found_no_workload(&self) -> bool {
        let is_skip = |noted: &Noted| noted.finding.code == "skipped";
        self.workloads.is_empty() && self.passed_over.is_empty() && !self.findings.iter().any(is_skip)
    }

    /// Keeps only what is about these namespaces.
    pub(crate) fn keep_namespaces(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.workloads.retain(|it| is_chosen(&it.advice.namespace));
        self.findings.retain(|it| is_chosen(&it.namespace));
        self.passed_over.retain(|name| is_chosen(name));
    }

    /// Several clusters can be given one overlay, and it is enough to speak of that once. What is kept has the requests
    /// of the largest of them.
    pub(crate) fn drop_repeats(&mut self) {
        let mut numbers = HashMap::new();
        for judged in std::mem::take(&mut self.workloads) {
            let Advice {
                namespace, id, reason, ..
            } = &judged.advice;
            let key = (
                namespace.clone(),
                id.clone(),
                reason.clone(),
                judged.place.clone(),
                judged.deployer.clone(),
            );
            let number = *numbers.entry(key).or_insert(self.workloads.len());
            let Some(kept) = self.workloads.get_mut(number) else {
                self.workloads.push(judged);
                continue;
            };
            kept.environments.extend(judged.environments);
            if judged.advice.requests.cpu > kept.advice.requests.cpu {
                kept.advice.requests = judged.advice.requests;
            }
        }
        let mut met = HashSet::new();
        self.findings
            .retain(|it| met.insert((it.finding.message.clone(), it.place.clone())));
    }
}
