//! The pause, which is stored beside the records. The latest command to it wins.

use serde::{Deserialize, Serialize};

use super::format::FIRST_VERSION;
use crate::model::{Actor, Command, CommandKind, Time};

/// The emergency stop of one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// The version of the stored format.
    pub version: u32,
    /// Whether the last command paused the cluster.
    pub paused: bool,
    /// Sleeping namespaces wake too.
    pub wake: bool,
    /// Who gave the last command.
    pub by: String,
    /// What to call them, where `by` is an ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// When the last command was given.
    pub issued: Time,
    /// When it ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

impl Pause {
    /// Who gave the last command.
    pub(crate) fn actor(&self) -> Actor {
        Actor::of(&self.by, self.name.as_ref())
    }

    /// A stamp in the future came from a wrong clock, and must not outrank `command`.
    pub(crate) fn correct_future_stamp(&mut self, command: &Command, now: Time) {
        if self.issued > now {
            self.issued = command.issued - chrono::TimeDelta::milliseconds(1);
        }
    }

    /// As it stands at `now`. One that has run out is like an `unpause` that was given at its end.
    pub(crate) fn at(self, now: Time) -> Self {
        match self.until {
            Some(until) if until <= now => Self {
                paused: false,
                wake: false,
                issued: until,
                ..self
            },
            _ => self,
        }
    }

    /// The state after `command`, if that changes it.
    pub fn after(&self, command: &Command) -> Option<Self> {
        let (paused, wake, until) = match command.kind {
            CommandKind::Pause { wake } => (true, wake, None),
            CommandKind::PauseUntil { wake, until } => (true, wake, Some(until)),
            CommandKind::Release => (true, true, None),
            CommandKind::Unpause => (false, false, None),
            _ => return None,
        };
        let next = Self {
            version: FIRST_VERSION,
            paused,
            wake,
            by: command.by.clone(),
            name: command.name.clone(),
            issued: command.issued,
            until,
        };
        ((next.issued, paused, wake) > (self.issued, self.paused, self.wake)).then_some(next)
    }
}
