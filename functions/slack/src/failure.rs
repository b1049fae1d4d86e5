//! Why a slash command or a button gets no other answer than "Sorry".

use clusternap_core::commands::intake::LookupError;
use clusternap_core::ledger::LedgerError;
use clusternap_core::model::command::Denial;
use clusternap_core::model::{Invalid, Sentence};
use clusternap_core::sentence;

/// What keeps a command from being carried out or a question from being answered.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error("the ledger cannot be read just now; `/nap wake` still works")]
    NoStatus,
    #[error("its time zone cannot be looked up just now; give a length")]
    NoZone,
    #[error("that is {0} namespaces, past the limit of {1} here; `clusternap` has none")]
    TooMany(usize, usize),
    #[error(transparent)]
    Denied(#[from] Denial),
    /// The command names several namespaces, and is denied for this one.
    #[error("for {0}, {1}")]
    DeniedFor(String, Denial),
    /// Each item is a cluster with its error.
    #[error("it could not be passed on to {}", .0.join("; "))]
    NotPassedOn(Vec<String>),
}

impl Failure {
    pub(crate) fn sentence(&self) -> Sentence {
        match self {
            Self::Denied(denial) => denial.sentence(),
            Self::DeniedFor(place, denial) => sentence!["for ", place, ", ", denial.sentence()],
            other => other.to_string().into(),
        }
    }
}
