//! How a request to AWS can fail.

use crate::model::text::with_causes;

/// A failed request to AWS. The variant tells whether the request may have been carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AwsError {
    /// There were no credentials, or the request could not be built or signed. Nothing was done.
    #[error("{0}")]
    NotSent(String),
    /// AWS said no. Nothing was done.
    #[error("{code}: {message}")]
    Refused {
        /// AWS's name for the error, such as `AccessDenied`.
        code: String,
        /// Its explanation.
        message: String,
    },
    /// No clear answer came. A write may have been done.
    #[error("{0}")]
    Unanswered(String),
    /// A read failed, or its answer is of no use.
    #[error("{0}")]
    Unreadable(String),
}

impl AwsError {
    /// A failed read. `what` says which, such as `eks:ListNodegroups failed`.
    #[cfg(feature = "kubernetes")]
    pub(super) fn of_read(what: impl std::fmt::Display, error: &dyn std::error::Error) -> Self {
        Self::Unreadable(format!("{what}: {}", with_causes(error)))
    }

    /// A request that was sent and not answered.
    pub(super) fn unanswered(error: reqwest::Error) -> Self {
        Self::Unanswered(with_causes(&error))
    }
}
