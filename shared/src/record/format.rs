//! The version and the limits of what is stored in a cluster.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The newest format version that this release reads. A record gets the lowest version that can hold its content.
pub(crate) const VERSION: u32 = 3;
pub(super) const SECOND_VERSION: u32 = 2;
pub(super) const FIRST_VERSION: u32 = 1;
/// A record above this sheds what waking does not need.
pub(crate) const MOST_BYTES: usize = 1_000_000;
/// A ConfigMap holds 1 MiB. The gap to `MOST_BYTES` is room for a full record to grow as it wakes.
pub(super) const CONFIG_MAP_BYTES: usize = 1_048_000;

/// Why a stored document cannot be read or written.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("it has format version {0}, and this ClusterNap knows only up to {VERSION}; upgrade ClusterNap")]
    Newer(u32),
    #[error("it is damaged ({0}); restore the workloads by hand from it, then delete it")]
    Damaged(String),
    #[error("it would pass the limit of {MOST_BYTES} bytes; exclude some workloads or split the namespace")]
    TooLarge,
}

/// Reads a stored document, unless a later release wrote it.
pub fn decode<T: DeserializeOwned>(text: &str) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let damaged = |error: serde_json::Error| FormatError::Damaged(error.to_string());
    match serde_json::from_str::<Versioned>(text).map_err(damaged)?.version {
        version if version > VERSION => Err(FormatError::Newer(version)),
        _ => serde_json::from_str(text).map_err(damaged),
    }
}
