//! What a record keeps of the holders that are no person: their holds, and what the next look compares with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::actor::Holder;
use crate::model::asset::AssetKind;

/// A hold that the planner has worked out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AutomaticHold {
    pub holder: Holder,
    /// When the activity was, or when the run is due. A person's later `sleep` ends the hold.
    pub at: Time,
    pub until: Time,
    /// Set for a hold that begins later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Time>,
    /// Whose settings it follows from. An installation that knows nothing of those lets it run out.
    pub installation: String,
}

/// The pod templates as they were last seen, which a deploy changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Templates {
    /// When these fingerprints were first seen together.
    pub since: Time,
    /// By `Kind/name`.
    pub(crate) fingerprints: BTreeMap<String, String>,
}

/// A namespace or an asset that this one depends on, and that is not ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Awaited {
    pub namespace: String,
    /// The two depend on each other, so neither can wake first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_mutual: bool,
    /// Why waiting will not help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Awaited {
    pub(crate) fn is_asset(&self) -> bool {
        AssetKind::of(&self.namespace).is_some()
    }
}
