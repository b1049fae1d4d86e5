//! The kinds of thing that stand in the way of a saving.

use serde::Serialize;

/// What a namespace with no schedule is tried on.
pub const USUAL_HOURS: &str = "Mon-Fri 08:00-20:00";

/// What keeps a forecast's saving from being larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hindrance {
    /// The namespace has no schedule.
    NoSchedule,
    /// Argo CD or Flux would scale the workload back up.
    #[serde(rename = "gitops")]
    GitOps,
    /// The workload cannot safely sleep, is excluded, or is of a kind that ClusterNap cannot turn off.
    Skipped,
    /// The workload requests nothing, so it has no price.
    NoRequests,
}

impl Hindrance {
    /// Its heading in a report.
    pub fn title(self) -> &'static str {
        match self {
            Self::NoSchedule => "no schedule",
            Self::GitOps => "GitOps would undo it",
            Self::Skipped => "skipped",
            Self::NoRequests => "no requests",
        }
    }

    /// What to do about it.
    pub fn remedy(self) -> String {
        match self {
            Self::NoSchedule => format!("The amount is for {USUAL_HOURS}. Try other hours with --awake."),
            Self::GitOps => "`clusternap doctor` shows each fix, once the namespace has a schedule.".into(),
            Self::Skipped => "Each has its reason.".into(),
            Self::NoRequests => "They would sleep, but have no price. Give them requests.".into(),
        }
    }
}
