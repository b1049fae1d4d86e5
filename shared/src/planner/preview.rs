//! Plans that are only shown, and never carried out.

use serde::Serialize;
use serde_json::Value;

use super::action::{Plan, Verb};
use super::cluster::snapshot::Snapshot;
use super::goal::intent::Goal;
use super::groups::Groups;
use super::input::index::WorkloadIndex;
use super::input::reads::{Read, Reads};
use super::input::workloads::Workloads;
use super::needs::has_scale_back_up;
use super::plan::{Edit, plan};
use super::sleeps::{SleepConditions, plan_groups};
use crate::model::status::State;
use crate::model::{Ref, Time};
use crate::record::{Record, Stage};

/// One write that a run would make.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// The workload.
    #[serde(flatten)]
    pub id: Ref,
    /// `sleep` or `wake`.
    pub action: &'static str,
    /// The value that a sleep remembers, or that a wake restores.
    pub value: Value,
}

/// The record as the next tick will find it, before that tick writes to anything. So a scale-back-up, a wake that has
/// ended and a wake that a sync has undone all show in `status` at once.
pub(crate) fn record_as_seen(snapshot: &Snapshot, reads: &Reads, now: Time) -> Result<Record, Read> {
    let record = snapshot.record();
    let listing = &reads.listing;
    if !record.has_a_group(State::Asleep) {
        if record.all_entries().next().is_none() || record.must_restore() {
            return Ok(record.clone());
        }
        let planned = plan(snapshot, Edit::Nothing, reads, now)?.record;
        return Ok(if planned.has_a_group(State::Asleep) {
            record.clone()
        } else {
            planned
        });
    }
    Read::Deployers.ask_if(
        listing.gitops.is_none()
            && record
                .sleeps()
                .any(|sleep| has_scale_back_up(sleep, &listing.workloads)),
    )?;
    let mut groups = Groups::of(record, &snapshot.input(now));
    for (group, intent) in &mut groups.each {
        intent.goal = Goal::Stay {
            until: group.sleep.wake_at,
        };
    }
    let mut shown = plan_groups(record.clone(), &groups, listing, &SleepConditions::default()).record;
    // A group that is awake or waking is shown as it is stored.
    for (schedule, sleep) in record.groups().filter(|(_, sleep)| sleep.phase != State::Asleep) {
        match schedule {
            Some(name) => drop(shown.own_hours.insert(name.into(), sleep.clone())),
            None => shown.sleep = sleep.clone(),
        }
    }
    Ok(shown)
}

/// The writes of a plan, and those of the later tiers, which follow within minutes.
pub(crate) fn changes(plan: &Plan, listing: &Workloads) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut add = |id: &Ref, action: &'static str, value: &Value| {
        changes.push(Change {
            id: id.clone(),
            action,
            value: value.clone(),
        })
    };
    for action in &plan.actions {
        match &action.verb {
            Verb::TurnOff { .. } => add(&action.workload.id, "sleep", &action.workload.value),
            Verb::Restore(value) => add(&action.workload.id, "wake", value),
            Verb::Disown => {}
        }
    }
    let index = WorkloadIndex::new(listing);
    for sleep in plan.record.sleeps() {
        for entry in &sleep.entries {
            match (sleep.phase, entry.stage, index.get(&entry.id)) {
                (State::Asleep, Stage::Waiting, Some(workload))
                    if entry.error.is_none() && index.skip(workload).is_none() =>
                {
                    add(&entry.id, "sleep", &workload.value)
                }
                (State::Waking, Stage::Off, _) => add(&entry.id, "wake", &entry.original),
                _ => {}
            }
        }
    }
    changes
}
