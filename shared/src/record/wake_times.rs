//! How long a namespace's recent wakes took, for `wakeEarly: auto`.

use serde::{Deserialize, Serialize};

use crate::model::Time;

/// The lengths of the recent wakes, and what has been learnt from them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct WakeTimes {
    /// The wake that is being timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<TimedWake>,
    /// From when each wake was due until it was ready, the oldest first.
    pub seconds: Vec<u32>,
    /// How early the namespace wakes now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early_minutes: Option<u32>,
}

/// A wake that has begun, and is not ready yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TimedWake {
    pub began: Time,
    /// Its wake time had come, and nobody asked for it.
    pub was_due: bool,
}

impl WakeTimes {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
