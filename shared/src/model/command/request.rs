//! What people and timers ask of the reconciler.
//!
//! A `CommandKind` is what a person wants. With who gave it and when, it is a `Command`, and with how far it has got, a
//! `TrackedCommand`. A `Trigger` is one reason to run, such as a tick or a command. A `ReconcileRequest` is a trigger
//! for one cluster.

use serde::{Deserialize, Serialize};

use crate::model::status::PlannedKind;
use crate::model::text::{fingerprint, printable, shorten, some_of, truncate};
use crate::model::{Actor, Sentence, Time};

/// How long a wake lasts when the command gives no length.
pub const DEFAULT_HOLD: chrono::TimeDelta = chrono::TimeDelta::hours(2);
/// A command that holds this many namespaces, or more, is posted to the channel.
const FEWEST_IN_BULK: usize = 5;

/// What a command asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "camelCase")]
pub enum CommandKind {
    /// Places a hold, which wakes the namespace and keeps it awake.
    Wake {
        /// The namespace to wake.
        namespace: String,
        /// When the hold ends.
        until: Time,
    },
    /// Puts a namespace to sleep now.
    Sleep {
        /// The namespace to put to sleep.
        namespace: String,
    },
    /// Ends the holder's hold and any manual sleep, so that the schedule applies again.
    Resume {
        /// The namespace to return to its schedule.
        namespace: String,
    },
    /// Unlike `Resume`, it leaves a manual sleep as it is.
    EndHold {
        /// The namespace in which the holder's hold ends.
        namespace: String,
    },
    /// Puts a namespace to sleep now, and keeps it asleep through its usual hours.
    SleepUntil {
        /// The namespace to put to sleep.
        namespace: String,
        /// When its schedule applies again.
        until: Time,
    },
    /// Plans a hold or a sleep that begins later.
    Plan {
        /// The namespace to keep awake or asleep.
        namespace: String,
        /// Whether it is a hold or a sleep.
        planned: PlannedKind,
        /// When it begins.
        from: Time,
        /// When it ends.
        until: Time,
    },
    /// Cancels a planned hold or sleep, whether or not it has begun.
    Cancel {
        /// The namespace that has the plan.
        namespace: String,
        /// The plan's ID.
        plan: String,
        /// It may be someone else's hold, which takes the right to put the namespace to sleep.
        #[serde(rename = "anyHolder")]
        any_holder: bool,
    },
    /// Gives a namespace hours of its own.
    SetHours {
        /// The namespace.
        namespace: String,
        /// Windows with a zone, or the names of schedules. `None` returns to its annotation or its rule.
        hours: Option<String>,
    },
    /// Stops new sleeps in the whole cluster.
    Pause {
        /// Sleeping namespaces wake too.
        wake: bool,
    },
    /// The same, until a given time.
    PauseUntil {
        /// Sleeping namespaces wake too.
        wake: bool,
        /// When the pause ends.
        until: Time,
    },
    /// Ends a pause.
    Unpause,
    /// Wakes everything and pauses, so that ClusterNap can be uninstalled.
    Release,
}

impl CommandKind {
    /// A pause, with an end or without.
    pub fn pause(wake: bool, until: Option<Time>) -> Self {
        match until {
            Some(until) => Self::PauseUntil { wake, until },
            None => Self::Pause { wake },
        }
    }

    pub(crate) fn wakes_the_cluster(&self) -> bool {
        matches!(
            self,
            Self::Release | Self::Pause { wake: true } | Self::PauseUntil { wake: true, .. }
        )
    }

    /// For a command that places a hold now or later: when the hold begins, unless that is now, and when it ends.
    pub fn hold(&self) -> Option<(Option<Time>, Time)> {
        match self {
            Self::Wake { until, .. } => Some((None, *until)),
            Self::Plan {
                planned: PlannedKind::Hold,
                from,
                until,
                ..
            } => Some((Some(*from), *until)),
            _ => None,
        }
    }

    /// The namespace that it is for. Returns `None` for a command to the whole cluster.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Wake { namespace, .. }
            | Self::Sleep { namespace }
            | Self::Resume { namespace }
            | Self::EndHold { namespace }
            | Self::SleepUntil { namespace, .. }
            | Self::Plan { namespace, .. }
            | Self::Cancel { namespace, .. }
            | Self::SetHours { namespace, .. } => Some(namespace),
            Self::Pause { .. } | Self::PauseUntil { .. } | Self::Unpause | Self::Release => None,
        }
    }
}

/// The holds and sleeps that a person had been shown when they gave a command. The command ends no others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    /// The `stamps` of the status that they saw.
    pub stamps: Vec<i64>,
    /// They pressed a button on a page or in a message, which may be hours old. So the command does not end or shorten
    /// a newer hold of their own either.
    pub is_from_a_button: bool,
}

/// One command that holds many namespaces at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bulk {
    /// The same in each of those namespaces.
    pub id: String,
    /// How many namespaces it holds.
    pub count: usize,
    /// The first few of their names.
    pub names: String,
}

/// A command. It is stamped where it entered, so that repeats and reordering are harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    /// A random ID, by which its progress is followed.
    pub id: String,
    /// When it entered. Of two commands, the later issued wins.
    pub issued: Time,
    /// The holder.
    pub by: String,
    /// What it asks for.
    #[serde(flatten)]
    pub kind: CommandKind,
    /// Slack's `response_url`. It lets anyone post, so it is never logged or stored in a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    /// What a hold is for, in its holder's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What to call the holder, where `by` is an ID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// All that it was given to, if it is several. Their outcomes make one reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    /// What the person saw. A script has seen nothing, and its command ends whatever is there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Box<Seen>>,
    /// Set if the same hold is placed on many namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bulk: Option<Box<Bulk>>,
}

impl Command {
    /// A command with a new ID, in the name of the holder `by`.
    pub fn new(kind: CommandKind, by: &str, issued: Time) -> Self {
        Self {
            id: new_id(),
            issued,
            by: holder_name(by),
            kind,
            reply_to: None,
            reason: None,
            name: None,
            clusters: vec![],
            seen: None,
            bulk: None,
        }
    }

    /// Adds what the person saw.
    pub fn having_seen(self, stamps: &[i64], is_from_a_button: bool) -> Self {
        let seen = Seen {
            stamps: stamps.into(),
            is_from_a_button,
        };
        Self {
            seen: Some(Box::new(seen)),
            ..self
        }
    }

    /// Marks the holds among commands that were given together, if they are so many that the channel should hear of it.
    pub fn note_bulk<'a>(commands: impl IntoIterator<Item = &'a mut Self>) {
        let holds: Vec<&mut Self> = commands.into_iter().filter(|it| it.kind.hold().is_some()).collect();
        let Some(first) = holds.first().filter(|_| holds.len() >= FEWEST_IN_BULK) else {
            return;
        };
        let bulk = Bulk {
            id: fingerprint(&first.id),
            count: holds.len(),
            names: some_of(holds.iter().map(|it| it.kind.namespace().unwrap_or_default())),
        };
        for command in holds {
            command.bulk = Some(Box::new(bulk.clone()));
        }
    }

    /// Adds what the hold is for, in at most 200 characters.
    pub fn because(self, reason: Option<&str>) -> Self {
        let reason = reason.map(|text| shorten(text.trim(), 200));
        Self {
            reason: reason.filter(|text| !text.is_empty()),
            ..self
        }
    }

    /// Adds what to call the holder, unless that is their ID.
    pub fn named(self, name: &str) -> Self {
        let name = Some(holder_name(name)).filter(|name| !name.is_empty() && *name != self.by);
        Self { name, ..self }
    }

    /// Marks the holder as a Slack member. If Slack gave no name, the ID stands in for it.
    pub fn by_slack_member(self, name: &str) -> Self {
        let named = self.named(name);
        let name = named.name.or(Some(named.by.clone()));
        Self { name, ..named }
    }

    /// Who gave it.
    pub fn actor(&self) -> Actor {
        Actor::of(&self.by, self.name.as_ref())
    }

    /// One of several that were given together, and that get one reply.
    pub fn in_batch(self, batch: &str, position: usize) -> Self {
        Self {
            id: format!("{batch}#{position}"),
            ..self
        }
    }

    /// The ID that it shares with the commands that were given with it.
    pub fn batch(&self) -> Option<&str> {
        self.id.split_once('#').map(|(batch, _)| batch)
    }

    /// The same command by a clock that is `by` ahead. A hold keeps its length.
    pub(crate) fn shifted(&self, by: chrono::TimeDelta) -> Self {
        let shift = |time: Time| time.checked_add_signed(by).unwrap_or(time);
        let mut shifted = self.clone();
        shifted.issued = shift(self.issued);
        if let CommandKind::Wake { until, .. } | CommandKind::PauseUntil { until, .. } = &mut shifted.kind {
            *until = shift(*until);
        }
        shifted
    }

    /// Whether it puts a namespace to sleep now.
    pub fn is_sleep(&self) -> bool {
        matches!(self.kind, CommandKind::Sleep { .. } | CommandKind::SleepUntil { .. })
    }

    /// Whether it places a hold.
    pub fn is_wake(&self) -> bool {
        matches!(self.kind, CommandKind::Wake { .. })
    }
}

/// A holder's name as it is stored: printable, and at most 100 characters long. A longer name ends in a fingerprint of
/// the whole name, so that two long names never share a hold.
pub fn holder_name(text: &str) -> String {
    const MOST_CHARACTERS: usize = 100;
    let name = printable(text.trim());
    if name.chars().count() <= MOST_CHARACTERS {
        return name;
    }
    let ending = fingerprint(&name);
    truncate(&name, MOST_CHARACTERS - ending.len()) + &ending
}

/// A random ID of 32 hexadecimal digits.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Why the reconciler is invoked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Trigger {
    /// The timer has fired.
    #[default]
    Tick,
    /// Re-read these sleeping namespaces, or all that sleep when none is named.
    Hint {
        /// The namespaces to read again.
        namespaces: Vec<String>,
        /// The run waits until this time, so that a burst of events needs only one.
        not_before: Time,
    },
    /// Someone has given a command.
    Command(Command),
    /// Commands for several namespaces, which one run applies.
    Commands(Vec<Command>),
    /// Look at one namespace now, change nothing, and leave its status in the ledger.
    Check {
        /// The namespace to look at.
        namespace: String,
        /// The ID under which the status is left.
        id: String,
    },
    /// Find clusters by tag and tick each. The request's cluster is unused.
    Discover,
}

impl Trigger {
    pub(crate) fn of(commands: &[Command]) -> Self {
        match commands {
            [one] => Self::Command(one.clone()),
            several => Self::Commands(several.to_vec()),
        }
    }

    pub(crate) fn commands(&self) -> &[Command] {
        match self {
            Self::Command(command) => std::slice::from_ref(command),
            Self::Commands(commands) => commands,
            Self::Tick | Self::Hint { .. } | Self::Check { .. } | Self::Discover => &[],
        }
    }
}

/// The reconciler function's event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReconcileRequest {
    /// The name of the cluster to run on.
    pub cluster: String,
    /// What to do there.
    #[serde(default, rename = "task")]
    pub trigger: Trigger,
}

/// How far a command has got.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "state", content = "detail", rename_all = "camelCase")]
pub enum Progress {
    /// The reconciler has not reported on it yet.
    Pending,
    /// It has been applied, and the namespace is not ready yet.
    Waking,
    /// It has been applied, and the namespace will not be ready unless someone acts, as this says. It may yet be done.
    Stuck(Sentence),
    /// It has succeeded, with this reply.
    Done(Sentence),
    /// It has failed, for this reason.
    Failed(Sentence),
}

/// A command as the ledger follows it to its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackedCommand {
    /// The command.
    pub command: Command,
    /// How far it has got.
    pub progress: Progress,
    /// It has failed because the cluster has no managed namespace of that name.
    #[serde(default, rename = "namespaceIsUnknown", skip_serializing_if = "std::ops::Not::not")]
    pub namespace_is_unknown: bool,
}

impl TrackedCommand {
    /// A command that has got this far.
    pub fn new(command: &Command, progress: Progress) -> Self {
        Self {
            command: command.clone(),
            progress,
            namespace_is_unknown: false,
        }
    }
}
