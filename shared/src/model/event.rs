//! What happened in a namespace, as the history and the savings record it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::command::Deed;
use super::node::rate::PricingBasis;
use super::status::advice::Fix;
use super::status::reason::Reason;
use super::text::{count, some_of};
use super::words::stored;
use super::{Actor, Blame, Ref, Resources, Sentence, Time};
use crate::sentence;

/// What some resource-hours count as.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UsageKind {
    /// They were off.
    Saved,
    /// Running again after a scale-back-up by this actor.
    Lost(String),
    /// What a `dryRun` namespace would have saved.
    Projected,
}

/// Requests that were off, or should have been, for a stretch of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// What the span counts as.
    #[serde(rename = "tally")]
    pub kind: UsageKind,
    /// When it began.
    pub from: Time,
    /// When it ended.
    pub to: Time,
    /// The cores, memory and GPUs that it is about.
    pub usage: Resources,
}

/// A span that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meter {
    /// What the span counts as.
    #[serde(rename = "tally")]
    pub kind: UsageKind,
    /// When it began.
    pub since: Time,
    /// The cores, memory and GPUs that it is about.
    pub usage: Resources,
}

impl Meter {
    /// The span from its beginning up to `to`.
    pub fn until(&self, to: Time) -> Span {
        Span {
            kind: self.kind.clone(),
            from: self.since,
            to: to.max(self.since),
            usage: self.usage,
        }
    }
}

/// A workload that a sleep turned off, with the value that a wake restores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// The workload.
    #[serde(flatten)]
    pub id: Ref,
    /// The value of its switch before the sleep.
    pub original: Value,
}

/// One workload that was scaled back up during a sleep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revert {
    /// The workload.
    #[serde(flatten)]
    pub id: Ref,
    /// Who did it.
    pub blame: Blame,
    /// What its running pods request.
    pub usage: Resources,
    /// The change in Git that would prevent it, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

/// The things that can happen in a namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum EventKind {
    /// A sleep began.
    Slept {
        /// Why it began.
        #[serde(flatten, with = "stored::why")]
        why: Reason,
        /// When it is due to end.
        until: Option<Time>,
        /// What it is turning off.
        workloads: Vec<Original>,
    },
    /// A wake began.
    Woke {
        /// Why it began.
        #[serde(flatten, with = "stored::why")]
        why: Reason,
    },
    /// The same two, for the workloads that have this schedule of their own.
    ShiftSlept {
        /// The name of their schedule.
        schedule: String,
        /// When the sleep is due to end.
        until: Option<Time>,
        /// What it is turning off.
        workloads: Vec<Original>,
    },
    /// The workloads with this schedule of their own began to wake.
    ShiftWoke {
        /// The name of their schedule.
        schedule: String,
        /// Why the wake began.
        #[serde(flatten, with = "stored::why")]
        why: Reason,
    },
    /// Everything that a wake restored is ready.
    Ready,
    /// A wake has stopped waiting for some workloads.
    NeverReady {
        /// The workloads that are not ready.
        workloads: Vec<Ref>,
        /// Why they are not ready and what to do, as far as that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },
    /// `sleep` is when the sleep began, which tells one night from another.
    ScaledBackUp {
        /// When the sleep began.
        sleep: Time,
        /// When the sleep is due to end.
        until: Option<Time>,
        /// What runs again, and who did it.
        workloads: Vec<Revert>,
    },
    /// A deploy changed these and they stayed off, so no pod has run what it brought.
    DeployedAsleep {
        /// The workloads whose pod templates changed.
        workloads: Vec<Ref>,
    },
    /// Someone gave a command.
    Commanded {
        /// The holder.
        #[serde(flatten, with = "stored::by")]
        by: Actor,
        /// What they did.
        #[serde(flatten, with = "stored::did")]
        did: Deed,
    },
    /// Some meters were closed, and the savings must take their spans.
    Metered {
        /// The closed spans.
        spans: Vec<Span>,
        /// The workloads that were off and request nothing, so that their saving is unknown.
        no_requests: Vec<Ref>,
    },
    /// Something went wrong.
    Trouble {
        /// What went wrong.
        message: String,
        /// ClusterNap has given up and watches it no longer, so no all-clear will follow.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_final: bool,
        /// A setting needs a look, and nothing has failed.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_warning: bool,
    },
    /// What an alarm was raised for is over. This is only sent, and is never part of the history.
    AllClear {
        /// What is so now.
        message: String,
        /// The message of the alarm that has ended.
        alarm: String,
    },
}

/// One event in a namespace's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The same whenever this event is written, so that writing it twice is harmless.
    pub id: String,
    /// When it happened.
    pub at: Time,
    /// What happened.
    pub what: EventKind,
    /// What metered spans are priced by.
    #[serde(rename = "terms", default, skip_serializing_if = "Option::is_none")]
    pub pricing: Option<Box<PricingBasis>>,
}

impl Event {
    /// An event whose ID follows from its time and its content.
    pub fn new(at: Time, what: EventKind) -> Self {
        Self {
            id: super::text::fingerprint(serde_json::json!([at, what]).to_string()),
            at,
            what,
            pricing: None,
        }
    }

    /// A scale-back-up is noticed after it happens.
    pub fn happened(&self) -> Time {
        match &self.what {
            EventKind::ScaledBackUp { workloads, .. } => {
                workloads.iter().map(|it| it.blame.at).fold(self.at, Time::min)
            }
            _ => self.at,
        }
    }

    pub(crate) fn times(&self) -> Vec<Time> {
        let mut times = vec![self.at];
        match &self.what {
            EventKind::Slept { until, .. } | EventKind::ShiftSlept { until, .. } => times.extend(*until),
            EventKind::ScaledBackUp { sleep, until, .. } => times.extend(until.iter().chain([sleep])),
            EventKind::Metered { spans, .. } => times.extend(spans.iter().flat_map(|span| [span.from, span.to])),
            _ => {}
        }
        times
    }
}

/// The value that a switch has by day, in words.
pub fn when_awake(value: &Value) -> String {
    match (value.as_u64(), value["desired"].as_u64()) {
        (Some(replicas), _) => count(replicas as usize, "replica"),
        (_, Some(nodes)) => count(nodes as usize, "node"),
        _ => "active".into(),
    }
}

impl EventKind {
    /// As `notify` names it. `None` for what is only of the history.
    pub fn event_type(&self) -> Option<&'static str> {
        match self {
            Self::Slept { .. } | Self::ShiftSlept { .. } => Some("sleep"),
            Self::Woke { .. } | Self::ShiftWoke { .. } => Some("wake"),
            Self::Ready => Some("ready"),
            Self::ScaledBackUp { .. } => Some("scale-back-up"),
            Self::NeverReady { .. } | Self::DeployedAsleep { .. } | Self::Trouble { .. } => Some("problem"),
            Self::AllClear { .. } => Some("all-clear"),
            Self::Commanded { .. } | Self::Metered { .. } => None,
        }
    }

    /// Something that has gone wrong, and that may come right again.
    pub fn trouble(message: impl Into<String>) -> Self {
        Self::Trouble {
            message: message.into(),
            is_final: false,
            is_warning: false,
        }
    }

    /// Why a sleep or a wake began.
    pub fn why(&self) -> Option<&Reason> {
        match self {
            Self::Slept { why, .. } | Self::Woke { why } | Self::ShiftWoke { why, .. } => Some(why),
            _ => None,
        }
    }

    /// What happened, without why.
    pub fn what(&self) -> Sentence {
        self.sentence("")
    }

    /// What happened, with `why` at the place for a reason.
    fn sentence(&self, why: &str) -> Sentence {
        match self {
            Self::Slept { until, workloads, .. } if workloads.is_empty() => {
                sentence![
                    "Began a sleep",
                    Sentence::until(*until),
                    why,
                    ", but turned nothing off"
                ]
            }
            Self::Slept { until, workloads, .. } => {
                sentence![
                    "Put ",
                    count(workloads.len(), "workload"),
                    " to sleep",
                    Sentence::until(*until),
                    why
                ]
            }
            Self::Woke { .. } => sentence!["Started waking", why],
            Self::ShiftSlept {
                schedule,
                until,
                workloads,
            } => {
                let which = some_of(workloads.iter().map(|it| &it.id));
                sentence![
                    "Put ",
                    which,
                    " to sleep",
                    Sentence::until(*until),
                    " (the schedule ",
                    schedule,
                    ")"
                ]
            }
            Self::ShiftWoke { schedule, .. } => {
                sentence!["Started waking the workloads with the schedule ", schedule, why]
            }
            Self::Ready => "Ready".into(),
            Self::NeverReady { workloads, cause } => sentence![
                "Woke, but never became ready: ",
                some_of(workloads.iter()),
                cause.as_ref().map(|cause| format!(". {cause}"))
            ],
            Self::ScaledBackUp { workloads, .. } => {
                let each = workloads.iter().map(|it| format!("{} by {}", it.id, it.blame.act));
                sentence!["Scaled back up and left running: ", some_of(each)]
            }
            Self::DeployedAsleep { workloads } => sentence![
                "Deployed during the sleep, and not started: ",
                some_of(workloads.iter())
            ],
            Self::Commanded { by, did } => sentence![by, " ", did.sentence()],
            Self::Metered { spans, .. } => sentence!["Recorded ", count(spans.len(), "interval")],
            Self::Trouble { message, .. } => message.into(),
            Self::AllClear { message, .. } => sentence!["All clear: ", message],
        }
    }

    /// A line for each of its workloads, of which its sentence has only the first few.
    pub fn items(&self) -> Vec<String> {
        match self {
            Self::Slept { workloads, .. } | Self::ShiftSlept { workloads, .. } => workloads
                .iter()
                .map(|it| format!("{} was {}", it.id, when_awake(&it.original)))
                .collect(),
            Self::ScaledBackUp { workloads, .. } => workloads
                .iter()
                .map(|it| format!("{} was {}", it.id, it.blame))
                .collect(),
            Self::NeverReady { workloads, .. } | Self::DeployedAsleep { workloads } => {
                workloads.iter().map(Ref::to_string).collect()
            }
            _ => vec![],
        }
    }

    /// The workloads of a sleep that began, with the schedule of their own if they have one.
    pub(crate) fn sleepers_mut(&mut self) -> Option<(Option<&str>, &mut Vec<Original>)> {
        match self {
            Self::Slept { workloads, .. } => Some((None, workloads)),
            Self::ShiftSlept {
                schedule, workloads, ..
            } => Some((Some(schedule), workloads)),
            _ => None,
        }
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = self.why().map(|why| format!(" ({why})"));
        self.sentence(&why.unwrap_or_default()).fmt(f)
    }
}
