//! The pause, which is stored beside the records. The latest command to it wins.

use serde::{Deserialize, Serialize};

use super::format::FIRST_VERSION;
use crate::model::{Actor, Command, CommandKind, Time};

/// The user as whom the chart's pre-delete hook pauses. That pause is only meant to outlast the pod of `serve`.
pub(crate) const UNINSTALLER: &str = "helm-uninstall";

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

    /// Moves an `issued` time that is in the future to just before `command`, so that `command` takes effect.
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

    /// Whether it is paused now if `command` asks for that, or not paused if `command` is an `unpause`.
    pub(crate) fn is_as_asked(&self, command: &Command, now: Time) -> bool {
        self.clone().at(now).paused != (command.kind == CommandKind::Unpause)
    }

    /// The pause to store for `command`, if that changes it. An uninstall wakes, and never shortens a person's pause.
    pub(crate) fn next(&self, command: &Command, now: Time) -> Option<Self> {
        let is_a_persons = self.by != UNINSTALLER && self.clone().at(now).paused;
        if command.by == UNINSTALLER && is_a_persons {
            return (command.kind.wakes_the_cluster() && !self.wake).then(|| Self {
                wake: true,
                ..self.clone()
            });
        }
        self.after(command)
    }

    /// The state after `command`, if that changes it.
    fn after(&self, command: &Command) -> Option<Self> {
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
