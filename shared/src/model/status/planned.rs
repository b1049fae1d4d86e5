//! What a namespace's team has decided of its time: holds and sleeps on given dates, and hours of its own.

use serde::{Deserialize, Serialize};

use crate::model::words::{Sentence, stored};
use crate::model::{Actor, Time};
use crate::sentence;

/// Whether a plan keeps a namespace awake or asleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PlannedKind {
    /// It keeps the namespace awake.
    Hold,
    /// It keeps the namespace asleep, unless something holds it.
    Sleep,
}

impl PlannedKind {
    /// `hold` or `sleep`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Hold => "hold",
            Self::Sleep => "sleep",
        }
    }
}

/// A planned hold or sleep that has not ended. It may have begun.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedStatus {
    /// What `cancel` takes.
    pub id: String,
    /// Whether it is a hold or a sleep.
    pub kind: PlannedKind,
    /// Who planned it.
    #[serde(flatten, with = "stored::by")]
    pub by: Actor,
    /// When it begins.
    pub from: Time,
    /// When it ends.
    pub until: Time,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl PlannedStatus {
    /// Such as `hold by sam from Sat 9 Jan 09:00 UTC until Sat 9 Jan 18:00 UTC (the demo)`.
    pub fn sentence(&self) -> Sentence {
        let purpose = self.reason.as_ref().map(|reason| format!(" ({reason})"));
        sentence![
            self.kind.word(),
            " by ",
            &self.by,
            " from ",
            self.from,
            " until ",
            self.until,
            purpose
        ]
    }
}

/// The hours that someone has given a namespace with a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChosenHours {
    /// Windows with a zone, or the names of schedules. `None` once the hours have been reset.
    pub hours: Option<String>,
    /// Who gave the command.
    #[serde(flatten, with = "stored::by")]
    pub by: Actor,
    /// When the command was given.
    pub issued: Time,
}
