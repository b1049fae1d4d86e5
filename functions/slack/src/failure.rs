//! Why a slash command or a button gets no other answer than "Sorry".

use clusternap_core::commands::batch::BatchError;
use clusternap_core::commands::intake::LookupError;
use clusternap_core::ledger::LedgerError;
use clusternap_core::model::{Invalid, Sentence};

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
    #[error(transparent)]
    Batch(#[from] BatchError),
}

impl Failure {
    pub(crate) fn sentence(&self) -> Sentence {
        match self {
            Self::Batch(error) => error.sentence(),
            other => other.to_string().into(),
        }
    }
}
