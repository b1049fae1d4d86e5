//! What GitOps will do to a workload's sleep, and the changes in Git that would make the sleep last.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Ref, Resources};

/// Whether a sleep will last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Nothing will scale the workload back up.
    Holds,
    /// What was read does not settle it.
    Unknown,
    /// A deploy during the sleep scales it back up.
    RevertedOnDeploy,
    /// With no deploy at all.
    Reverted,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Holds => "holds",
            Self::Unknown => "unknown",
            Self::RevertedOnDeploy => "reverted-on-deploy",
            Self::Reverted => "reverted",
        })
    }
}

/// A change for someone to make in Git.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fix {
    /// What to do, in a few words.
    pub title: String,
    /// The object in Git that it belongs to.
    pub object: String,
    /// What sort of object that is. Only `doctor --fix` needs it, so it is not stored.
    #[serde(skip)]
    pub target: FixTarget,
    /// The YAML to merge into that object.
    pub yaml: String,
    /// What else the change does.
    pub side_effect: String,
    /// The verdict once it is applied.
    pub then: Verdict,
}

/// What sort of object a fix belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FixTarget {
    /// The manifest of a workload or of its deployer.
    #[default]
    Manifest,
    /// The template in a Helm chart that makes the workload.
    ChartTemplate,
    /// The settings of a whole Argo CD.
    ArgoCdSettings,
}

/// What GitOps will do to one workload's sleep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    /// The workload's namespace.
    pub namespace: String,
    /// The workload.
    #[serde(flatten)]
    pub id: Ref,
    /// Whether its sleep will last.
    pub verdict: Verdict,
    /// What deploys it, where that is known.
    pub managed_by: Option<String>,
    /// Why it has this verdict.
    pub reason: String,
    /// Alternatives, the smallest first.
    pub fixes: Vec<Fix>,
    /// What its pods request by day. Only `doctor` needs that, to put the costliest first, so it is not stored.
    #[serde(skip)]
    pub requests: Resources,
}
