//! Who scaled a workload back up during a sleep.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Time;

/// What kind of act brought a workload back up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A controller restored what Git says. This happens every night until it is fixed.
    Drift,
    /// Someone deployed a change.
    Deploy,
    /// A person scaled it.
    Manual,
    /// The object does not show what happened.
    Unknown,
    /// AWS starts a database that has been stopped for seven days.
    Restart,
}

/// Who scaled a workload back up, and how that is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blame {
    /// `argocd`, `flux`, `helm`, `kubectl`, another manager's name, or `unknown`.
    pub by: String,
    /// What kind of act it was.
    pub cause: Cause,
    /// The act, such as `Argo CD self-heal of Application shop`.
    pub act: String,
    /// What shows that it was them.
    pub evidence: String,
    /// The best guess at when it happened.
    pub at: Time,
}

impl Blame {
    /// What to do about it, in a sentence or two.
    pub fn advice(&self) -> &'static str {
        match self.cause {
            Cause::Drift => "This repeats every sleep until it is fixed in Git; `clusternap doctor` shows the fix.",
            Cause::Deploy | Cause::Manual => "To avoid this, deploy in working hours, or wake the namespace first.",
            Cause::Restart => "AWS allows no longer stop. It is stopped again at its next sleep.",
            Cause::Unknown => "If it was on purpose, wake the namespace first next time.",
        }
    }
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "scaled back up by {} ({})", self.act, self.evidence)
    }
}
