//! What people and timers ask of the reconciler.
//!
//! An `Order` is what a person wants. With who gave it and when, it is a `Command`, and with how far it has got, a
//! `Request`. A `Task` is one reason to run, such as a tick or a command. A `Job` is a task for one cluster.

use serde::{Deserialize, Serialize};

use super::Time;
use super::text::{printable, shorten};

pub const DEFAULT_HOLD: chrono::TimeDelta = chrono::TimeDelta::hours(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "camelCase")]
pub enum Order {
    Wake { namespace: String, until: Time },
    Sleep { namespace: String },
    Resume { namespace: String },
    Pause { wake: bool },
    Unpause,
    Release,
}

impl Order {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Wake { namespace, .. } | Self::Sleep { namespace } | Self::Resume { namespace } => Some(namespace),
            Self::Pause { .. } | Self::Unpause | Self::Release => None,
        }
    }
}

/// An order stamped where it entered, so that repeats and reordering are harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    pub id: String,
    pub issued: Time,
    /// The holder.
    pub by: String,
    #[serde(flatten)]
    pub order: Order,
    /// Slack's `response_url`. It lets anyone post, so it is never logged or stored in a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
}

impl Command {
    pub fn new(order: Order, by: &str, issued: Time) -> Self {
        Self {
            id: new_id(),
            issued,
            by: holder_name(by),
            order,
            reply_to: None,
        }
    }

    /// The same command by a clock that is `by` ahead. A hold keeps its length.
    pub(crate) fn shifted(&self, by: chrono::TimeDelta) -> Self {
        let shift = |time: Time| time.checked_add_signed(by).unwrap_or(time);
        let mut shifted = self.clone();
        shifted.issued = shift(self.issued);
        if let Order::Wake { until, .. } = &mut shifted.order {
            *until = shift(*until);
        }
        shifted
    }

    pub(crate) fn is_sleep(&self) -> bool {
        matches!(self.order, Order::Sleep { .. })
    }
}

/// A name as it is stored.
pub fn holder_name(text: &str) -> String {
    shorten(&printable(text.trim()), 100)
}

pub fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Task {
    #[default]
    Tick,
    /// Re-read these sleeping namespaces, or all that sleep when none is named.
    Hint {
        namespaces: Vec<String>,
        not_before: Time,
    },
    Command(Command),
    /// Find clusters by tag and tick each. The job's cluster is unused.
    Discover,
}

/// The reconciler function's event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub cluster: String,
    #[serde(default)]
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", content = "detail", rename_all = "camelCase")]
pub enum Progress {
    Pending,
    Waking,
    Done(String),
    Failed(String),
}

/// A command as the ledger follows it to its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub command: Command,
    pub progress: Progress,
}
