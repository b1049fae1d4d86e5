//! The format of `tests/conformance.yaml`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clusternap_core::manifest::documents;
use clusternap_core::model::Labels;
use serde::Deserialize;
use serde_json::Value;

use crate::process::repository;

/// By `Kind/name`, a merge patch to that kind's plain manifest.
pub type Patches = BTreeMap<String, Value>;

/// One namespace, how it is deployed, and what must happen to its sleep. `NS` in a text is the namespace.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct SetUp {
    pub name: String,
    pub via: Via,
    /// A merge patch to the `spec` of the Application, Kustomization or HelmRelease.
    #[serde(default)]
    pub spec: Value,
    pub template_patch: Option<String>,
    /// Keys for `argocd-cm`. They reach every Application, so such set-ups have a round of their own.
    #[serde(default)]
    pub settings: Labels,
    /// The workload that is judged. It is always in Git.
    #[serde(default = "web")]
    pub subject: String,
    #[serde(default)]
    pub git: Patches,
    /// The pods that the subject has by day, where its manifest does not say.
    pub pods: Option<i64>,
    /// Steps before the first deploy, between that and the sleep, and during the sleep.
    #[serde(default)]
    pub first: Vec<Step>,
    #[serde(default)]
    pub before: Vec<Step>,
    #[serde(default)]
    pub night: Vec<Step>,
    /// The title of a fix. It is taken from `doctor` and applied as printed, before the sleep.
    pub fix: Option<String>,
    /// `doctor --fix` makes that fix in the repository, in place of a person.
    #[serde(skip)]
    pub is_fixed_by_command: bool,

    pub sleep: Sleep,
    #[serde(default)]
    pub deploy: Deploy,
    #[serde(default)]
    pub wake: Wake,
    /// Its deployer applies the live value of the switch, so a wake must wait for a sync that is running.
    #[serde(default)]
    pub copies: bool,
    /// Fields of the subject that are the same after the wake as before the sleep.
    #[serde(default)]
    pub keeps: Vec<String>,
    #[serde(default)]
    pub verdict: Verdicts,
    /// The codes of all the warnings that `doctor` has for the namespace.
    #[serde(default)]
    pub findings: Vec<String>,
    /// Words that one of the subject's fixes must have.
    pub fix_says: Option<String>,
}

fn web() -> String {
    "Deployment/web".into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    ArgoCd,
    ApplicationSet,
    #[serde(rename = "app-of-apps")]
    AppOfApps,
    Kustomization,
    HelmRelease,
    Helm,
    Kubectl,
}

impl Via {
    /// Who a scale-back-up must be blamed on.
    pub fn actor(self) -> &'static str {
        match self {
            Self::ArgoCd | Self::ApplicationSet | Self::AppOfApps => "argocd",
            Self::Kustomization | Self::HelmRelease => "flux",
            Self::Helm => "helm",
            Self::Kubectl => "kubectl",
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// Applies an object directly.
    Apply(Value),
    /// A merge patch to the deployer.
    Deployer(Value),
    Commit(Patches),
    UnrelatedCommit,
    /// Deploys new images.
    Release,
    Kubectl(String),
    /// What the namespace's KEDA trigger answers from now on.
    Trigger(Trigger),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trigger {
    Active,
    Failing,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sleep {
    Holds,
    UndoneOnDeploy,
    UndoneAtOnce,
    AlreadyOff,
    /// With words of the reason.
    Skipped(String),
    /// It is turned off, and its operator does not act. With words of the reason.
    NeverStops(String),
}

/// What becomes of a deploy during the sleep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deploy {
    #[default]
    Lands,
    /// The deployer does not update the subject.
    Refused,
    WaitsForTheWake,
    /// None is made, because it would change what `keeps` checks.
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wake {
    /// The subject is as it was before the sleep, and ready.
    #[default]
    Restores,
    /// Someone scales it to zero while the sync still runs, and that stays.
    ScaledToZeroByHand,
    /// With words of the reason.
    NotReady(String),
    /// It was not ready before the sleep, so the wake does not wait for it.
    BrokenBefore,
}

/// Where `doctor` cannot say just what `sleep` says: a verdict or `none`, then perhaps `: ` and words of its reason.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdicts {
    pub files: Option<String>,
    pub awake: Option<String>,
    pub asleep: Option<String>,
}

impl Sleep {
    pub fn verdict(&self) -> &'static str {
        match self {
            Self::UndoneAtOnce => "reverted",
            Self::UndoneOnDeploy => "reverted-on-deploy",
            Self::Holds | Self::AlreadyOff | Self::Skipped(_) | Self::NeverStops(_) => "holds",
        }
    }
}

pub fn load() -> Result<Vec<SetUp>> {
    let text = std::fs::read_to_string(repository().join("tests/conformance.yaml"))?;
    let table = documents("tests/conformance.yaml", &text)?.pop();
    Ok(serde_json::from_value(table.context("the table is empty")?)?)
}
