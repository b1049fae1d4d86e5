//! A message that waits in the outbox, for Slack or for a subscriber.

use serde::{Deserialize, Serialize};

use super::Time;
use super::command::Progress;
use super::event::EventKind;

/// The reply to one command, or to several that were given together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reply {
    /// What came of each command.
    Outcomes(Vec<Progress>),
    /// An earlier release stored this reply, with a line for each command.
    Text(String),
}

/// What a notice is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    /// Something that happened in a namespace.
    Event(EventKind),
    /// The namespace sleeps at this time.
    HeadsUp(Time),
    /// For the week that ended at this time.
    Digest(Time),
    /// The outcome of a command. The notice's `to` is its `response_url`.
    Reply(Reply),
    /// One cluster's part of the reply to a command that several were given.
    PartOfReply {
        /// This cluster's outcome.
        text: Reply,
        /// The ID that all the parts of the reply share.
        batch: String,
        /// Every cluster that was given the command.
        clusters: Vec<String>,
        /// When the command was given.
        issued: Time,
    },
    /// A command or a press that is answered after its acknowledgement. It is never stored.
    Question {
        /// The Slack ID of whoever asked.
        user: String,
        /// What to call them.
        name: String,
        /// The text of the command, or the value of the button.
        text: String,
        /// It came from a button.
        is_press: bool,
        /// The ID and the name of the channel in which it was typed.
        #[serde(default)]
        channel: Vec<String>,
    },
}

/// An alarm that has been announced, and is owed an all-clear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// What the ID of its all-clear is made from, so that overlapping runs send only one.
    pub key: String,
    /// When it was raised.
    pub at: Time,
    /// What it said.
    pub message: String,
}

/// A message in the Slack outbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The same for the same news, so that it is sent only once.
    pub id: String,
    /// When it was made.
    pub at: Time,
    /// A channel.
    pub to: String,
    /// The cluster that it is about.
    pub cluster: String,
    /// The namespace that it is about, if it is about only one.
    pub namespace: Option<String>,
    /// What it says.
    pub topic: Topic,
}

impl Notice {
    /// After this it would only mislead.
    pub fn expires(&self) -> Time {
        match &self.topic {
            Topic::HeadsUp(bedtime) => *bedtime,
            // The life of a `response_url`.
            Topic::Reply(_) | Topic::PartOfReply { .. } | Topic::Question { .. } => {
                self.at + chrono::TimeDelta::minutes(30)
            }
            Topic::Digest(_) => self.at + chrono::TimeDelta::weeks(1),
            // Long enough for a weekend.
            Topic::Event(_) => self.at + chrono::TimeDelta::days(3),
        }
    }

    /// The ID of one cluster's part of a reply.
    pub fn reply_id(cluster: &str, batch: &str) -> String {
        format!("reply-{cluster}-{batch}")
    }

    /// The ID of a reply that tells of stuck wakes. `turn` is 0 once no other command of the batch is under way.
    pub fn stuck_reply_id(cluster: &str, batch: &str, turn: usize) -> String {
        format!("{}-stuck-{turn}", Self::reply_id(cluster, batch))
    }
}
