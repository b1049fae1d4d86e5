//! What `doctor` has found, with the places in the files where those are known.

use std::collections::BTreeSet;

use clusternap_core::gitops::Withheld;
use clusternap_core::gitops::doctor::{Finding, Report, Severity};
use clusternap_core::model::status::advice::{Advice, Fix, Verdict};

use crate::repository::scan::manifest::Place;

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
}

impl Noted {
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
}

impl Verdicts {
    pub(crate) fn of_cluster(cluster: String, report: Report) -> Self {
        Self {
            cluster,
            workloads: report.workloads.into_iter().map(Judged::new).collect(),
            findings: report
                .findings
                .into_iter()
                .map(|finding| Noted { finding, place: None })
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

    /// Several clusters can be given one overlay, and it is enough to speak of that once.
    pub(crate) fn drop_repeats(&mut self) {
        let mut met = std::collections::HashSet::new();
        self.workloads.retain(|it| {
            let advice = &it.advice;
            let what = (advice.namespace.clone(), advice.id.clone(), advice.reason.clone());
            met.insert((what, it.place.clone(), it.deployer.clone()))
        });
        let mut met = std::collections::HashSet::new();
        self.findings
            .retain(|it| met.insert((it.finding.message.clone(), it.place.clone())));
    }
}
