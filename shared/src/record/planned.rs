//! Holds and sleeps that people have planned for given dates.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::status::PlannedKind;
use crate::model::text::fingerprint;
use crate::model::{Command, Time};

/// A hold or a sleep from one time until another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    /// It follows from the kind, the holder and the start. So a repeat of the command, or a new end, replaces it.
    pub id: String,
    /// Whether it is a hold or a sleep.
    pub kind: PlannedKind,
    /// Who planned it.
    pub by: String,
    /// When its command was given.
    pub issued: Time,
    /// When it begins.
    pub from: Time,
    /// When it ends.
    pub until: Time,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When it was cancelled. It stays for a while after that, so that a late copy of its command does not bring it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancelled: Option<Time>,
}

impl Planned {
    pub(super) fn new(command: &Command, kind: PlannedKind, during: Range<Time>) -> Self {
        let identity = format!("{}/{}/{}", kind.word(), command.by, during.start.timestamp_millis());
        Self {
            id: fingerprint(identity).chars().take(6).collect(),
            kind,
            by: command.by.clone(),
            issued: command.issued,
            from: during.start,
            until: during.end,
            reason: command.reason.clone(),
            cancelled: None,
        }
    }

    /// Whether a command that was given at this time found it under way. `sleep` and `resume` leave later plans alone.
    pub(super) fn had_begun_at(&self, time: Time) -> bool {
        self.from <= time && self.issued < time
    }
}
