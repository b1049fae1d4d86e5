//! One workload's place in a sleep record.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sync_watch::{SyncWatch, WatchEvent};
use crate::model::event::Meter;
use crate::model::workload::field_origin::FieldOrigin;
use crate::model::{Blame, Ref, Resources, Time, Workload};

/// How far one workload is through a sleep and its wake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Part of this sleep, but untouched: it is mid-rollout, or the write was turned down.
    Waiting,
    /// The write that turns it off may or may not have landed.
    Stopping,
    /// It has been turned off.
    Off,
    /// It has been scaled back up during the sleep, and stays up.
    LeftRunning,
    /// The write that turns it on may or may not have landed.
    Restoring,
    /// It has been turned on again.
    Restored,
    /// Awake or missing, but watched for a while: a late write could still turn it off.
    Lingering,
}

impl Stage {
    /// Whether finding the workload off means that ClusterNap must turn it on.
    pub fn is_owed(self) -> bool {
        !matches!(self, Self::Waiting | Self::Restored)
    }

    /// Whether the workload is off, or may be, by ClusterNap's hand.
    pub(crate) fn may_be_off(self) -> bool {
        matches!(self, Self::Stopping | Self::Off | Self::Restoring)
    }
}

/// One workload's line in a sleep record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// The workload.
    #[serde(flatten)]
    pub id: Ref,
    /// The workload's UID.
    pub uid: String,
    /// The workload's generation before the write. It is read then because `/scale` does not return it.
    pub generation: i64,
    /// The switch's value before the sleep; null when the field was not there.
    pub original: Value,
    /// For a kind with a `field`: what else a wake puts back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<FieldOrigin>>,
    /// How far it is through the sleep and the wake.
    pub stage: Stage,
    /// When the stage began.
    pub since: Time,
    /// Its place in the order of a wake. Lower tiers wake first.
    pub tier: i32,
    /// The replicas that it ran before the sleep.
    pub replicas: i64,
    /// Set if it was not ready when the sleep began: how many of its replicas were.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_before: Option<i64>,
    /// The replicas that the sleep leaves running.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub size: i64,
    /// The replicas that count as saved, where some had no node or an autoscaler would have run fewer on a quiet night.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credited: Option<i64>,
    /// What those replicas request.
    pub usage: Resources,
    /// The pods that it had before the sleep, where they do not follow from `replicas` and `usage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pods: Option<Box<Footprint>>,
    /// The fingerprint of its pod template, by which a deploy is noticed.
    pub template: String,
    /// The last template that was reported as deployed during the sleep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployed: Option<String>,
    /// The `resourceVersion` that an unconfirmed write is conditional on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sent_on: Option<String>,
    /// For a ScaledObject, the workload that it scales.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Ref>,
    /// Counts what it saves, or what it loses after a scale-back-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meter: Option<Meter>,
    /// After a scale-back-up, `meter` is for the replicas that run, and this for those that are off still.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub still_off: Option<Meter>,
    /// How many run, as those two meters have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<i64>,
    /// Who scaled it back up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Box<Blame>>,
    /// Why the last write to it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The error will not pass by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// The role lacks the optional right to patch this kind. That is reported as a skip, and not as a problem.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unpermitted: bool,
    /// Whether it is watched for a sync that writes the sleep's value back.
    #[serde(flatten)]
    pub(crate) watch: SyncWatch,
}

/// The pods of a workload that have a node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub count: i64,
    /// What one of them requests.
    pub requests: Resources,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

impl Entry {
    /// An entry that remembers the workload as it is now.
    pub fn of(workload: &Workload, stage: Stage, now: Time) -> Self {
        let pods = Footprint {
            count: workload.replicas_on_nodes(),
            requests: workload.requests,
        };
        let lacks_nodes = pods.count < workload.replicas;
        let saves_none = pods.count > 0 && workload.replicas_saved() == 0;
        Self {
            id: workload.id.clone(),
            uid: workload.uid.clone(),
            generation: workload.generation,
            original: workload.value.clone(),
            origin: workload.origin.clone(),
            stage,
            since: now,
            tier: workload.tier(),
            replicas: workload.replicas,
            ready_before: None,
            size: workload.settings.size,
            credited: (lacks_nodes || workload.settings.quiet_replicas.is_some()).then(|| workload.replicas_saved()),
            pods: (lacks_nodes || saves_none).then(|| Box::new(pods)),
            usage: workload.saving(),
            template: workload.template.clone(),
            deployed: None,
            sent_on: (stage == Stage::Stopping).then(|| workload.resource_version.clone()),
            target: workload.target.clone(),
            meter: None,
            still_off: None,
            running: None,
            blame: None,
            error: None,
            refused: false,
            unpermitted: false,
            watch: SyncWatch::Unwatched,
        }
    }

    /// This new entry, with what is left of the watch of an earlier entry for the same workload.
    pub(crate) fn following(mut self, earlier: &Self) -> Self {
        self.watch = earlier.watch;
        self.watch.note(WatchEvent::Interrupted);
        self
    }

    /// Whether a wake need wait for the workload no longer. It is ready, or it is as it was before the sleep.
    /// A deploy since then may have mended it, so then it is waited for as any other workload is.
    pub(crate) fn is_back(&self, workload: &Workload) -> bool {
        let is_as_before = |ready: i64| ready == 0 || (workload.ready_replicas >= ready && !workload.status_is_behind);
        let is_unchanged = !workload.is_off() && workload.template == self.template;
        workload.is_ready() || (is_unchanged && self.ready_before.is_some_and(is_as_before))
    }

    /// Moves the entry to a stage, and clears what belonged to the stage before.
    pub fn enter(&mut self, stage: Stage, now: Time) {
        if self.stage != stage {
            self.stage = stage;
            self.since = now;
            self.error = None;
            self.refused = false;
            self.unpermitted = false;
        }
        // A copied zero changes nothing for a workload that is off.
        if stage == Stage::Off {
            self.watch.note(WatchEvent::SyncsEnded);
        }
        if !matches!(stage, Stage::Stopping | Stage::LeftRunning | Stage::Lingering) {
            self.sent_on = None;
        }
    }

    /// Whether the unconfirmed write that turns it off could still take effect. A write that meets a newer status is
    /// sent again on that version, so only a changed spec rules it out.
    pub(crate) fn write_can_still_land(&self, workload: &Workload) -> bool {
        self.sent_on.is_some() && self.uid == workload.uid && self.generation == workload.generation
    }

    pub(crate) fn credited(&self) -> i64 {
        self.credited.unwrap_or(self.replicas - self.size).max(0)
    }

    /// What this many of its replicas request, counting none beyond those that are credited.
    pub(crate) fn usage_of(&self, replicas: i64) -> Resources {
        self.usage * (replicas.clamp(0, self.credited()) as f64 / self.credited().max(1) as f64)
    }

    /// The pods that it had before the sleep. Returns `None` if it had none, or if what they requested is not known.
    pub(crate) fn footprint(&self) -> Option<Footprint> {
        let credited = (self.credited() > 0).then(|| Footprint {
            count: self.replicas,
            requests: self.usage_of(1),
        });
        self.pods.as_deref().copied().or(credited)
    }

    pub(crate) fn lacks_requests(&self) -> bool {
        self.usage.is_zero() && self.credited() > 0
    }

    pub(crate) fn meters(&self) -> impl Iterator<Item = &Meter> {
        self.meter.iter().chain(&self.still_off)
    }

    pub(crate) fn clear_meters(&mut self) {
        self.meter = None;
        self.still_off = None;
        self.running = None;
    }

    /// The workload, and the one that it scales.
    pub(crate) fn ids(&self) -> impl Iterator<Item = &Ref> {
        self.target.iter().chain([&self.id])
    }
}

/// Whether a workload's manifest declares its switch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    /// `None` when a sleep erased the owner before anything was known.
    pub(crate) declared: Option<bool>,
    pub seen: Time,
    /// The time of the last server-side apply then, which tells whether there has been one since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) applied: Option<Time>,
    /// Argo CD undid its last sleep with no self-heal and no deploy, as it does after any unrelated commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_synced_unasked: bool,
}
