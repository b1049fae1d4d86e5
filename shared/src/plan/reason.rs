//! Why a namespace should be awake or asleep.

use crate::model::Time;
use crate::model::time::in_utc;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Reason<'a> {
    #[error("the namespace is gone")]
    Gone,
    #[error("its record is being removed")]
    Releasing,
    #[error("paused by {by}")]
    Paused { by: &'a str },
    #[error("kept awake by {by} until {}", in_utc(*until))]
    Held { by: &'a str, until: Time },
    #[error("its recorded wake time has passed")]
    WakeTimePassed,
    #[error("its recorded wake time stands")]
    WakeTimeStands,
    #[error("put to sleep by the installation {0}")]
    OtherInstallation(&'a str),
    #[error("the installation {0} has other settings for it, and woke it; `clusternap sleep` overrides that")]
    Overruled(&'a str),
    #[error("it has no schedule")]
    NoSchedule,
    #[error("{0}")]
    Excluded(&'a str),
    #[error("its schedule cannot be read")]
    BrokenSchedule,
    #[error("its schedule")]
    Schedule,
    #[error("put to sleep by {by}")]
    ManualSleep { by: &'a str },
    #[error("dry run: it would be asleep")]
    DryRun,
}
