//! A hold, as `status` and the dashboard show it.

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::model::actor::{Actor, Holder};
use crate::model::words::{Sentence, stored};
use crate::sentence;

/// One hold that keeps a namespace awake now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HoldStatus {
    /// The holder.
    #[serde(flatten, with = "stored::by")]
    pub by: Actor,
    /// When it ends.
    pub until: Time,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Activity, a CronJob or another namespace holds it, and may well go on to hold it for longer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
}

impl HoldStatus {
    /// A `sleep` does not end the hold of a namespace that depends on this one.
    pub fn outlasts_a_sleep(&self) -> bool {
        matches!(self.by, Actor::Automatic(Holder::Dependent(_)))
    }

    /// Words to put after the holder and the end: ` (the demo)`, or nothing.
    pub fn purpose(&self) -> String {
        self.reason
            .as_ref()
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default()
    }

    /// The holder, the end and the purpose, as in `ci until Mon 4 Jan 22:00 UTC (the demo)`.
    pub fn sentence(&self) -> Sentence {
        sentence![&self.by, " until ", self.until, self.purpose()]
    }
}
