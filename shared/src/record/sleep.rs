//! The sleep of one group of workloads: its phase, its entries, and what waking them needs.

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Stage};
use crate::model::event::Meter;
use crate::model::node::rate::PricingBasis;
use crate::model::status::State;
use crate::model::{EventKind, Kind, Labels, Ref, Resources, Time};

/// The current or last sleep of the workloads that share some hours.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sleep {
    /// The installation that began it.
    pub installation: String,
    /// Whether the workloads are awake, asleep or waking.
    pub phase: State,
    /// When the phase began.
    pub since: Option<Time>,
    /// When the sleep ends, if the schedule ever ends it.
    pub(crate) wake_at: Option<Time>,
    /// A fingerprint of the namespace's annotations that the sleep goes by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<String>,
    /// The installation whose endless sleep another one has ended. It begins no other, or the two would fight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) overruled: Option<String>,
    /// A run with no file began the sleep, and so knew of no installation's exclusions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) began_without_file: bool,
    /// Set while the sleep, or only its databases, wait for Jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deferral: Option<Deferral>,
    /// The namespaces that this one depended on in the sleep, so that waking them first needs no configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) depends_on: Vec<String>,
    /// The namespaces that depend on this one, while its databases wait for their pods to go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stops_after: Vec<String>,
    /// One entry for each workload in the sleep.
    pub entries: Vec<Entry>,
    /// The custom resources and the user's kinds among the entries, so that waking needs no configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<Kind>,
    /// The kinds that could not be listed when the sleep began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unread: Vec<String>,
    /// The Services that the API server calls, whose workloads were left out of the sleep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) backends: Vec<Backend>,
    /// What is counted in place of a sleep, in a namespace with `dryRun`.
    #[serde(flatten)]
    pub(crate) dry_run: DryRun,
    /// What its savings are priced and grouped by. It is set while any meter can run.
    #[serde(rename = "terms", default, skip_serializing_if = "Option::is_none")]
    pub pricing: Option<Box<PricingBasis>>,
    /// What went wrong in this phase and has been reported once.
    pub(crate) trouble: Option<String>,
    /// Which workloads of its wake cannot start, why, and what to do. It is there for as long as that is so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stuck: Option<String>,
    /// The workloads that were not ready before the last sleep, and have not been since its wake.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) broken_before: Vec<Ref>,
    /// `stuck` has been reported during this wake.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_stuck: bool,
    /// A container has been in a crash loop during this wake.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_crashed: bool,
    /// After such a crash loop, since when all the pods have been ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ready_since: Option<Time>,
}

/// A sleep that is only counted, and turns nothing off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DryRun {
    /// It runs while the workloads would be asleep.
    #[serde(rename = "projection")]
    pub meter: Option<Meter>,
    /// When the sleep would end.
    #[serde(rename = "projectionEnds", default, skip_serializing_if = "Option::is_none")]
    pub ends: Option<Time>,
    #[serde(rename = "pretended", default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<DryRunEntry>,
}

/// A workload that a dry run would have turned off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DryRunEntry {
    #[serde(flatten)]
    pub id: Ref,
    pub replicas: i64,
    /// The resource requests of one replica.
    pub requests: Resources,
}

/// Work in progress that a sleep waits for. Before the sleep begins, all of it waits. After that, only its databases do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deferral {
    pub since: Time,
    pub(crate) waiting_for: Vec<Ref>,
}

/// A Service that the API server calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backend {
    /// Such as `the admission webhook policy.example.com`.
    pub(crate) serves: String,
    /// Empty when its endpoints are managed by hand, so that any pod might be behind it.
    pub selector: Labels,
}

impl Sleep {
    /// The state of workloads that are awake and have never slept.
    pub(crate) fn new(installation: &str) -> Self {
        Self {
            installation: installation.into(),
            ..Self::default()
        }
    }

    /// Whether the workloads are awake, with nothing left to watch.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.phase == State::Awake && self.entries.is_empty()
    }

    /// Whether losing this sleep could leave a workload off: one is not restored, or a sync may turn it off again.
    pub(crate) fn is_needed(&self) -> bool {
        let is_at_risk =
            |entry: &Entry| entry.watch.outlasts_the_wake() || (self.phase == State::Waking && entry.watch.is_active());
        self.entries
            .iter()
            .any(|entry| entry.stage.is_owed() || is_at_risk(entry))
    }

    pub(crate) fn entries_in(&self, stage: Stage) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.stage == stage)
    }

    /// Begins a phase, in which nothing has gone wrong yet.
    pub(crate) fn enter(&mut self, phase: State, now: Time) {
        self.phase = phase;
        self.since = Some(now);
        self.trouble = None;
        // A wake that has run out of time ends as awake, and may still be stuck.
        if phase != State::Awake {
            self.forget_stuck();
        }
    }

    /// Drops all that is known of pods that could not start.
    pub(crate) fn forget_stuck(&mut self) {
        self.stuck = None;
        self.was_stuck = false;
        self.has_crashed = false;
        self.ready_since = None;
    }

    /// Stores the description of a kind, in place of any earlier one.
    pub(crate) fn keep_kind(&mut self, kind: &Kind) {
        if !self.kinds.contains(kind) {
            self.kinds.retain(|known| known.name != kind.name);
            self.kinds.push(kind.clone());
        }
    }

    /// Stores the first trouble of a phase, and returns its event. So a fault that lasts all night is one message.
    pub(crate) fn first_trouble(&mut self, message: String) -> Option<EventKind> {
        if self.trouble.is_some() {
            return None;
        }
        self.trouble = Some(message.clone());
        Some(EventKind::trouble(message))
    }
}
