//! What a command did, as the history tells it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::request::Bulk;
use crate::model::status::PlannedKind;
use crate::model::{Actor, Sentence, Time};
use crate::sentence;

/// What someone did with a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Deed {
    /// They placed a hold until this time, perhaps with a purpose.
    Held(Time, Option<String>),
    /// They ended their own hold.
    EndedHold,
    /// They returned the namespace to its schedule, which may have ended the sleep of another actor.
    Resumed(Option<Actor>),
    /// They put the namespace to sleep, which ended the holds of these other actors.
    Slept(Vec<Actor>),
    /// The same, with a time until which it sleeps through its usual hours.
    SleptUntil(Time, Vec<Actor>),
    /// They planned a hold or a sleep, from the first time until the second, perhaps with a purpose.
    Planned(PlannedKind, Time, Time, Option<String>),
    /// They cancelled the hold or the sleep that was planned for these times.
    Cancelled(PlannedKind, Time, Time),
    /// They gave the namespace these hours.
    SetHours(String),
    /// They returned the namespace to the hours of its annotation or its rule.
    ResetHours,
    /// They did the same in many namespaces with one command.
    InBulk(Box<Deed>, Bulk),
    /// Their `sleep` could turn nothing off, and was taken out of the record again.
    FailedToSleep,
    /// They paused the cluster, perhaps until a given time.
    Paused(Option<Time>),
    /// They ended the pause.
    Unpaused,
    /// Their pause has reached its end.
    PauseRanOut,
    /// Another release stored this deed, and only its text is known.
    Text(String),
}

impl Deed {
    /// The words that follow the actor's name.
    pub fn sentence(&self) -> Sentence {
        match self {
            Self::Held(until, purpose) => {
                sentence![
                    "kept it awake until ",
                    until,
                    purpose.as_ref().map(|it| format!(" ({it})"))
                ]
            }
            Self::EndedHold => "ended its hold".into(),
            Self::Resumed(None) => "returned it to its schedule".into(),
            Self::Resumed(Some(other)) => {
                sentence![
                    "returned it to its schedule, which ended the sleep that ",
                    other,
                    " began"
                ]
            }
            Self::Slept(others) => sentence!["put it to sleep", which_ended(others)],
            Self::SleptUntil(until, others) => sentence!["put it to sleep until ", until, which_ended(others)],
            Self::Planned(kind, from, until, purpose) => {
                let purpose = purpose.as_ref().map(|it| format!(" ({it})"));
                sentence!["planned a ", kind.word(), " from ", from, " until ", until, purpose]
            }
            Self::Cancelled(kind, from, until) => {
                sentence!["cancelled the ", kind.word(), " from ", from, " until ", until]
            }
            Self::SetHours(hours) => sentence!["set its hours to ", hours],
            Self::ResetHours => "returned it to the hours that it had before any were set".into(),
            Self::InBulk(deed, bulk) => sentence![deed.sentence(), format!(", as one of {} namespaces", bulk.count)],
            Self::FailedToSleep => "could not put it to sleep, so that command was dropped".into(),
            Self::Paused(until) => sentence!["paused the cluster", Sentence::until(*until)],
            Self::Unpaused => "unpaused the cluster".into(),
            Self::PauseRanOut => "had paused the cluster until now".into(),
            Self::Text(text) => text.into(),
        }
    }
}

fn which_ended(holders: &[Actor]) -> Sentence {
    match holders {
        [] => "".into(),
        [one] => sentence![", which ended the hold of ", one],
        several => sentence![", which ended the holds of ", Sentence::some_of(several)],
    }
}

impl From<String> for Deed {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sentence().fmt(f)
    }
}
