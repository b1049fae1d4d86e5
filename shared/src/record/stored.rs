//! A document as it was read from a cluster, and the list of installations that is stored beside the records.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::format::FormatError;

/// A document and the version of it that was read, on which the next write is conditional.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    /// The document, or why it cannot be read.
    pub value: Result<T, FormatError>,
    /// Its `resourceVersion`. `None` until it is first written.
    pub version: Option<String>,
    /// Someone has deleted its ConfigMap, and only the finalizer keeps it.
    pub(crate) deleting: bool,
}

impl<T> Stored<T> {
    /// A document that is not in the cluster yet.
    pub(crate) fn unwritten(value: T) -> Self {
        Self {
            value: Ok(value),
            version: None,
            deleting: false,
        }
    }
}

/// The installations that tick a cluster with a configuration file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installations {
    version: u32,
    pub names: BTreeSet<String>,
}

impl Default for Installations {
    fn default() -> Self {
        Self {
            version: 1,
            names: BTreeSet::new(),
        }
    }
}
