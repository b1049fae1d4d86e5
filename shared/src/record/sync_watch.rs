//! The watch for a sync that overlaps a wake, and writes the sleep's value back.
//!
//! An entry has a stage and a watch. `planner/entries/transition.rs` is the table for the stage, and
//! [`SyncWatch::note`] is the table for the watch. `planner/entries/sync_overwrite.rs` decides when each event happens.

use serde::{Deserialize, Serialize};

/// Whether an entry is watched for a sync overwrite. Each number counts the overwrites so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) enum SyncWatch {
    #[default]
    Unwatched,
    /// The workload is watched while its wake goes on.
    DuringWake(u8),
    /// The wake has ended or was cut short before an overwrite could be ruled out, so the watch goes on.
    BeyondWake(u8),
    /// A new sleep has taken the workload in while an overwrite was still possible. The watch begins again if that
    /// sleep ends without turning the workload off.
    Suspended,
}

/// What changes a watch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WatchEvent {
    /// A workload is being woken, and its deployer copies live values.
    Woken,
    /// The wake is over, and a sync from before it may still write.
    WakeEnded,
    /// A sync has written the sleep's value back.
    Overwritten,
    /// No earlier sync matters any more: each has ended, or the workload is off anyway.
    SyncsEnded,
    /// The entry starts afresh in a new sleep, or its deployer has overwritten it too often.
    Interrupted,
    /// The workload runs, and no sync can overwrite it.
    RuledOut,
}

impl SyncWatch {
    /// Moves the watch on.
    pub(crate) fn note(&mut self, event: WatchEvent) {
        use SyncWatch::*;
        use WatchEvent::*;
        *self = match (*self, event) {
            (Unwatched, Woken) => DuringWake(0),
            (Suspended, Woken) => BeyondWake(0),
            (DuringWake(count), WakeEnded) => BeyondWake(count),
            (watch, Overwritten) => DuringWake(watch.overwrites() + 1),
            (BeyondWake(count), SyncsEnded) => DuringWake(count),
            (BeyondWake(_), Interrupted) => Suspended,
            (Suspended, SyncsEnded) | (DuringWake(_), Interrupted) | (_, RuledOut) => Unwatched,
            (watch, _) => watch,
        };
    }

    /// Whether the workload is being watched now.
    pub(crate) fn is_active(self) -> bool {
        matches!(self, Self::DuringWake(_) | Self::BeyondWake(_))
    }

    /// Whether the entry must be kept although no wake is under way.
    pub(crate) fn outlasts_the_wake(self) -> bool {
        matches!(self, Self::BeyondWake(_) | Self::Suspended)
    }

    pub(crate) fn overwrites(self) -> u8 {
        match self {
            Self::DuringWake(count) | Self::BeyondWake(count) => count,
            Self::Unwatched | Self::Suspended => 0,
        }
    }
}

/// The two fields in which an entry stores its watch.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    echoes: Option<u8>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    may_echo: bool,
}

impl From<Stored> for SyncWatch {
    fn from(stored: Stored) -> Self {
        match (stored.echoes, stored.may_echo) {
            (None, false) => Self::Unwatched,
            (Some(count), false) => Self::DuringWake(count),
            (Some(count), true) => Self::BeyondWake(count),
            (None, true) => Self::Suspended,
        }
    }
}

impl From<SyncWatch> for Stored {
    fn from(watch: SyncWatch) -> Self {
        Self {
            echoes: watch.is_active().then(|| watch.overwrites()),
            may_echo: watch.outlasts_the_wake(),
        }
    }
}
