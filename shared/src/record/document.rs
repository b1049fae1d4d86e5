//! The record of one namespace, and the events that wait in it for a ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize, Serializer};

use super::commands::Refusal;
use super::entry::{Entry, Evidence};
use super::format::{CONFIG_MAP_BYTES, FIRST_VERSION, FormatError, MOST_BYTES, SECOND_VERSION, VERSION};
use super::holds::{Holds, ManualSleep, Templates};
use super::sleep::Sleep;
use super::waits::Waits;
use super::wake_times::WakeTimes;
use crate::config::Adjustments;
use crate::model::asset::Address;
use crate::model::command::{Bulk, Deed};
use crate::model::status::{ChosenHours, State};
use crate::model::{Command, CommandKind, Event, EventKind, Switch, Time};
use crate::schedule::Timetable;

pub(crate) const LEASE: TimeDelta = TimeDelta::seconds(30);
pub(super) const MOST_EVENTS: usize = 60;
const EVENT_LIFE: TimeDelta = TimeDelta::days(14);

/// One run's claim on a record. Other runs leave the namespace alone until it ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub until: Time,
}

/// An event that the ledger of `installation` has not accepted yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The installation whose ledger must take it.
    pub installation: String,
    /// The event.
    #[serde(flatten)]
    pub event: Event,
}

/// The sleep record of one namespace: all that waking it needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The version of the stored format.
    pub version: u32,
    /// The namespace's name.
    pub namespace: String,
    /// The namespace's UID.
    pub uid: String,
    /// Set while a run is writing to the namespace's workloads.
    pub lease: Option<Lease>,
    /// What keeps the namespace awake, and a person's `sleep`. These apply to every group of workloads.
    #[serde(flatten)]
    pub holds: Holds,
    /// What its wake waits for.
    #[serde(flatten)]
    pub waits: Waits,
    /// The sleep of the workloads that follow the namespace's hours.
    #[serde(flatten)]
    pub sleep: Sleep,
    /// The sleeps of the workloads that have their own hours, by the name of their schedule.
    #[serde(
        rename = "shifts",
        default,
        skip_serializing_if = "BTreeMap::is_empty",
        serialize_with = "store_own_hours"
    )]
    pub own_hours: BTreeMap<String, Sleep>,
    /// The latest command that set or reset the namespace's hours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_hours: Option<Box<ChosenHours>>,
    /// How long its recent wakes took. They are kept only for `wakeEarly: auto`.
    #[serde(default, skip_serializing_if = "WakeTimes::is_empty")]
    pub(crate) wake_times: WakeTimes,
    /// The schedules that the rule gives to single workloads, and that no workload here had at the last look.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unused_hours: BTreeSet<String>,
    /// The pod templates as they were last seen. They are kept only for a namespace that sleeps when it is idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) templates: Option<Templates>,
    /// Where the asset is in AWS, if this is an asset's record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<Box<Address>>,
    /// What each workload showed of its manifest, by `Kind/name`. A sleep erases the fields that showed it.
    #[serde(default)]
    pub evidence: BTreeMap<String, Evidence>,
    /// The events that a ledger has yet to take.
    #[serde(default)]
    pub events: Vec<Pending>,
}

/// Format 2 stores each of these sleeps in the shape of a whole record, and earlier releases require its blank fields.
fn store_own_hours<S: Serializer>(sleeps: &BTreeMap<String, Sleep>, serializer: S) -> Result<S::Ok, S::Error> {
    let as_record = |sleep: &Sleep| Record {
        sleep: sleep.clone(),
        ..Record::new("", "", "")
    };
    serializer.collect_map(sleeps.iter().map(|(name, sleep)| (name, as_record(sleep))))
}

impl Record {
    /// The record of a namespace that is awake and has never slept.
    pub fn new(namespace: &str, uid: &str, installation: &str) -> Self {
        Self {
            version: FIRST_VERSION,
            namespace: namespace.into(),
            uid: uid.into(),
            sleep: Sleep::new(installation),
            ..Self::default()
        }
    }

    /// Encodes the record as JSON. If too large, it drops events, evidence, templates, errors and then meters.
    pub fn encode(&mut self) -> Result<String, FormatError> {
        // An earlier release would drop the plans and the hours, and then put the namespace to sleep in spite of them.
        let has_chosen_hours = self.chosen_hours.as_ref().is_some_and(|it| it.hours.is_some());
        self.version = if has_chosen_hours || !self.holds.planned.is_empty() {
            VERSION
        } else if self.fits_the_first_format() {
            FIRST_VERSION
        } else {
            SECOND_VERSION
        };
        loop {
            let text = serde_json::to_string(self).map_err(|error| FormatError::Damaged(error.to_string()))?;
            if text.len() <= MOST_BYTES {
                return Ok(text);
            }
            if !self.events.is_empty() {
                self.shed_event();
            } else if !self.evidence.is_empty() {
                self.evidence.clear();
            } else if self.templates.is_some() {
                self.templates = None;
            } else if self
                .all_entries()
                .any(|entry| entry.error.is_some() || entry.blame.is_some())
            {
                for entry in self.all_entries_mut() {
                    entry.error = None;
                    entry.blame = None;
                }
            } else if text.len() <= CONFIG_MAP_BYTES {
                return Ok(text);
            } else if self.all_entries().any(|entry| entry.meters().next().is_some()) {
                self.all_entries_mut().for_each(Entry::clear_meters);
            } else {
                return Err(FormatError::TooLarge);
            }
        }
    }

    fn fits_the_first_format(&self) -> bool {
        let is_of_a_later_format = |it: &Pending| {
            matches!(
                it.event.what,
                EventKind::ShiftSlept { .. } | EventKind::ShiftWoke { .. } | EventKind::DeployedAsleep { .. }
            )
        };
        self.own_hours.is_empty()
            && self.sleep.entries.iter().all(|entry| entry.size == 0)
            && !self
                .sleep
                .kinds
                .iter()
                .any(|kind| matches!(kind.switch, Switch::Field(_)))
            && !self.events.iter().any(is_of_a_later_format)
    }

    /// The sleep of each group of workloads, with the name of the group's own schedule. The namespace's comes first.
    pub(crate) fn groups(&self) -> impl Iterator<Item = (Option<&str>, &Sleep)> {
        let own_hours = self.own_hours.iter().map(|(name, sleep)| (Some(name.as_str()), sleep));
        std::iter::once((None, &self.sleep)).chain(own_hours)
    }

    /// The sleep of each group of workloads.
    pub fn sleeps(&self) -> impl Iterator<Item = &Sleep> {
        self.groups().map(|(_, sleep)| sleep)
    }

    pub(crate) fn sleeps_mut(&mut self) -> impl Iterator<Item = &mut Sleep> {
        std::iter::once(&mut self.sleep).chain(self.own_hours.values_mut())
    }

    /// The entries of all its sleeps.
    pub fn all_entries(&self) -> impl Iterator<Item = &Entry> {
        self.sleeps().flat_map(|sleep| &sleep.entries)
    }

    fn all_entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.sleeps_mut().flat_map(|sleep| &mut sleep.entries)
    }

    /// Whether any group of workloads is in this phase.
    pub(crate) fn has_a_group(&self, phase: State) -> bool {
        self.sleeps().any(|sleep| sleep.phase == phase)
    }

    /// Whether no group sleeps, wakes or has anything left to watch.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.sleeps().all(Sleep::is_at_rest)
    }

    /// Whether something may be off that ClusterNap must turn back on.
    pub fn must_restore(&self) -> bool {
        self.all_entries().any(|entry| entry.stage.is_owed())
    }

    /// Whether losing the record now could leave something off.
    pub(crate) fn is_needed(&self) -> bool {
        self.sleeps().any(Sleep::is_needed)
    }

    /// Whether the last thing that anyone asked since the namespace woke was that it sleep.
    pub(crate) fn was_told_to_sleep(&self) -> bool {
        self.holds.was_told_to_sleep(&self.sleep)
    }

    /// Stores a command, and adds what it did to the history. `timetable` is `None` when the namespace has no
    /// schedule that can be followed.
    pub(crate) fn apply_command(
        &mut self,
        command: &Command,
        timetable: Option<&Timetable>,
        now: Time,
    ) -> Result<(), Refusal> {
        let did = match &command.kind {
            CommandKind::SetHours { hours, .. } => self.set_hours(command, hours),
            _ => self.holds.apply(command, timetable, now)?,
        };
        if let Some(mut did) = did {
            if let Some(bulk) = &command.bulk {
                did = Deed::InBulk(did.into(), Bulk::clone(bulk));
            }
            self.note(
                now,
                EventKind::Commanded {
                    by: command.actor(),
                    did,
                },
            );
        }
        Ok(())
    }

    /// Stores the namespace's own hours, unless a later command has set others.
    fn set_hours(&mut self, command: &Command, hours: &Option<String>) -> Option<Deed> {
        if self
            .chosen_hours
            .as_ref()
            .is_some_and(|old| (command.issued, hours) <= (old.issued, &old.hours))
        {
            return None;
        }
        let chosen = ChosenHours {
            hours: hours.clone(),
            by: command.actor(),
            issued: command.issued,
        };
        self.chosen_hours = Some(Box::new(chosen));
        Some(hours.clone().map_or(Deed::ResetHours, Deed::SetHours))
    }

    /// Whether someone resumed it, cancelled a plan or changed its hours within these times.
    pub(crate) fn was_changed_during(&self, times: RangeInclusive<Time>) -> bool {
        let cancelled = self.holds.planned.iter().filter_map(|plan| plan.cancelled);
        let mut changes = cancelled
            .chain(self.holds.resumed)
            .chain(self.chosen_hours.as_ref().map(|it| it.issued));
        changes.any(|time| times.contains(&time))
    }

    /// What it adds to the hours that the file and the annotation give.
    pub(crate) fn adjustments(&self) -> Adjustments {
        Adjustments {
            hours: self.chosen_hours.as_ref().and_then(|it| it.hours.clone()),
            sleeps: self.holds.planned_sleeps(),
            wake_early_minutes: self.wake_times.early_minutes,
        }
    }

    /// Takes back a `sleep` that failed, so that no later tick carries it out. `before` is the record as that command
    /// found it. No hold has ended and nothing has slept, so the history must not say so, nor tell of a wake.
    pub(crate) fn withdraw_sleep(&mut self, failed: &ManualSleep, before: &Self, now: Time) {
        if self.holds.manual_sleep.as_ref() != Some(failed) {
            return;
        }
        self.holds.manual_sleep = before.holds.manual_sleep.clone().filter(|earlier| earlier != failed);
        self.holds
            .planned
            .retain(|plan| (&plan.by, plan.issued, plan.from) != (&failed.by, failed.issued, failed.issued));
        let began_in_vain = |sleep: &Sleep, earlier: &Sleep| {
            let is_new = sleep.phase == State::Asleep && earlier.phase != State::Asleep;
            is_new && sleep.since >= Some(failed.issued) && !sleep.is_needed() && !earlier.is_needed()
        };
        let is_undone = began_in_vain(&self.sleep, &before.sleep);
        if is_undone {
            // A dry run's meter has been closed since, and must not count its time again.
            self.sleep = Sleep {
                dry_run: Default::default(),
                ..before.sleep.clone()
            };
        }
        let never_slept = Sleep::new(&self.sleep.installation);
        for (name, sleep) in &mut self.own_hours {
            let earlier = before.own_hours.get(name).unwrap_or(&never_slept);
            if began_in_vain(sleep, earlier) {
                *sleep = Sleep {
                    dry_run: Default::default(),
                    ..earlier.clone()
                };
            }
        }
        self.events.retain(|Pending { event, .. }| match &event.what {
            _ if event.at < failed.issued => true,
            EventKind::Commanded {
                by,
                did: Deed::Slept(_) | Deed::SleptUntil(..),
            } => !by.is(&failed.by),
            EventKind::Slept { .. } => !is_undone,
            _ => true,
        });
        let by = self.holds.actor(&failed.by);
        self.note(
            now,
            EventKind::Commanded {
                by,
                did: Deed::FailedToSleep,
            },
        );
    }

    /// Whether a run other than `run` is working on the namespace.
    pub(crate) fn is_leased_to_another(&self, run: &str, now: Time) -> bool {
        // A lease far in the future came from a wrong clock, and must not block a wake until then.
        self.lease
            .as_ref()
            .is_some_and(|lease| lease.holder != run && now < lease.until && lease.until <= now + LEASE * 2)
    }

    /// Adds an event for the ledger to take.
    pub fn note(&mut self, at: Time, what: EventKind) {
        self.note_event(Event::new(at, what));
    }

    /// Adds an event of one group. A group with its own hours sleeps and wakes, but that is not the namespace's sleep.
    pub(crate) fn note_of_group(&mut self, schedule: Option<&str>, event: Event) {
        let Some(schedule) = schedule.map(String::from) else {
            return self.note_event(event);
        };
        let what = match event.what {
            EventKind::Slept { workloads, .. } if workloads.is_empty() => return,
            EventKind::Slept { until, workloads, .. } => EventKind::ShiftSlept {
                schedule,
                until,
                workloads,
            },
            EventKind::Woke { why } => EventKind::ShiftWoke { schedule, why },
            EventKind::Ready => return,
            other => other,
        };
        self.note_event(Event {
            pricing: event.pricing,
            ..Event::new(event.at, what)
        });
    }

    fn note_event(&mut self, mut event: Event) {
        let at = event.at;
        self.events
            .retain(|pending| at - pending.event.at < EVENT_LIFE && pending.event.id != event.id);
        // Without a ledger the events pile up, and only the latest counts are worth their bytes.
        if let Some((schedule, _)) = event.what.sleepers_mut() {
            for (earlier, workloads) in self.events.iter_mut().filter_map(|it| it.event.what.sleepers_mut()) {
                if earlier == schedule {
                    workloads.truncate(20);
                }
            }
        }
        self.events.push(Pending {
            installation: self.sleep.installation.clone(),
            event,
        });
        if self.events.len() > MOST_EVENTS {
            self.shed_event();
        }
    }

    /// Drops the oldest of the events that matter least.
    fn shed_event(&mut self) {
        let worth = |pending: &Pending| match pending.event.what {
            EventKind::Metered { .. } => 2,
            EventKind::ScaledBackUp { .. }
            | EventKind::DeployedAsleep { .. }
            | EventKind::NeverReady { .. }
            | EventKind::Trouble { .. } => 1,
            _ => 0,
        };
        if let Some((position, _)) = self.events.iter().enumerate().min_by_key(|(_, pending)| worth(pending)) {
            self.events.remove(position);
        }
    }
}
