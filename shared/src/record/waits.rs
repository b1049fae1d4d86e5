//! What a wake waits for outside its own namespace.

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::asset::Unit;

/// The dependencies and assets that a namespace needs, and that are not up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waits {
    /// Each one that is not ready.
    #[serde(rename = "awaits", default, skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<Awaited>,
    /// When the last asset that the wake waited for came up. The timeout of its tiers runs from then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) assets_up_at: Option<Time>,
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
        Unit::of(&self.namespace) != Unit::Namespace
    }
}

impl Waits {
    /// Whether the wake waits for a node group or a database that is on its way.
    pub(crate) fn has_an_asset(&self) -> bool {
        self.awaited.iter().any(|it| it.is_asset() && it.failure.is_none())
    }

    /// Since when a wake that was due at `due` could have gone on. Returns `None` while it still cannot.
    pub(crate) fn free_since(&self, due: Option<Time>) -> Option<Time> {
        if self.has_an_asset() {
            None
        } else {
            due.max(self.assets_up_at)
        }
    }
}
