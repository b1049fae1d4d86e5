//! Why a question about a cluster has no answer.

use crate::kubernetes::ApiError;

/// What keeps `status`, `plan`, `doctor` or another command that only reads from answering for a cluster.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// A request that the answer needs has failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The namespaces cannot be read, as this says.
    #[error("{0}")]
    Namespaces(String),
    /// The cluster has no managed namespace of this name.
    #[error("no managed namespace is named {0}")]
    NoSuchNamespace(String),
    /// These objects cannot be listed, for this reason.
    #[error("cannot list {0}: {1}")]
    Unlisted(String, String),
}
