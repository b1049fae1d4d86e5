//! The pause, which is stored beside the records. The latest command to it wins.

use serde::{Deserialize, Serialize};

use super::format::VERSION;
use crate::model::{Command, Order, Time};

/// The emergency stop of one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub version: u32,
    pub paused: bool,
    /// Sleeping namespaces wake too.
    pub wake: bool,
    pub by: String,
    pub issued: Time,
}

impl Pause {
    /// A stamp in the future came from a wrong clock, and must not outrank `command`.
    pub(crate) fn correct_future_stamp(&mut self, command: &Command, now: Time) {
        if self.issued > now {
            self.issued = command.issued - chrono::TimeDelta::milliseconds(1);
        }
    }

    /// The state after `command`, if that changes it.
    pub fn after(&self, command: &Command) -> Option<Self> {
        let (paused, wake) = match command.order {
            Order::Pause { wake } => (true, wake),
            Order::Release => (true, true),
            Order::Unpause => (false, false),
            _ => return None,
        };
        let next = Self {
            version: VERSION,
            paused,
            wake,
            by: command.by.clone(),
            issued: command.issued,
        };
        ((next.issued, paused, wake) > (self.issued, self.paused, self.wake)).then_some(next)
    }
}
