//! Chooses between beginning a sleep, watching one and waking, and makes that plan.

use super::action::Plan;
use super::entries::draft::Draft;
use super::entries::stop_order::PodsLeft;
use super::entries::wake::{self, Pace};
use super::entries::{dry_run, sleep, sync_overwrite};
use super::goal::intent::{Goal, Intent};
use super::goal::{deferral, installations};
use super::input::plan_input::PlanInput;
use super::input::workloads::Workloads;
use crate::model::observed::Observed;
use crate::model::status::{Reason, State};
use crate::model::{EventKind, Namespace, Ref, Time};
use crate::record::{Entry, Record, Stage};

/// What bears on a sleep, besides the workloads.
#[derive(Default)]
pub(crate) struct SleepConditions {
    pub jobs: Observed<Vec<Ref>>,
    /// Why the namespace is not known to be idle.
    pub doubt: Option<String>,
    /// A person has just told it to sleep.
    pub is_told_to_sleep: bool,
    /// The first tier that another part of the namespace is still waking.
    pub earlier_tier: Option<i32>,
    /// The highest tier that another part of the namespace is still stopping.
    pub later_tier: Option<i32>,
    pub pods: Observed<PodsLeft>,
    /// The namespaces that depend on this one.
    pub dependents: Vec<String>,
}

/// The plan for a namespace in which no Job is known to run.
pub fn plan(record: &Record, input: &PlanInput<'_>, intent: &Intent, seen: &Workloads) -> Plan {
    plan_in(record, input, intent, seen, &SleepConditions::default())
}

pub(crate) fn plan_in(
    record: &Record,
    input: &PlanInput<'_>,
    intent: &Intent,
    seen: &Workloads,
    circumstances: &SleepConditions,
) -> Plan {
    let mut draft = Draft::new(record.clone(), input, seen);
    draft.earlier_tier = circumstances.earlier_tier;
    draft.later_tier = circumstances.later_tier;
    draft.pods = &circumstances.pods;
    if input.gone {
        abandon(&mut draft);
        return draft.finish();
    }
    let is_a_real_sleep =
        matches!(intent.goal, Goal::Stay { .. }) || (intent.goal == Goal::DryRun && record.deferral.is_some());
    if input.policy.leaves_sleeps_alone && is_a_real_sleep {
        return draft.finish();
    }
    draft.update_terms();
    // Before any sleep, whose terms would take the place of the dry run's.
    if intent.goal != Goal::DryRun {
        dry_run::end(&mut draft);
    }
    installations::take_over_if_due(&mut draft.record, input);
    sync_overwrite::reclaim(&mut draft);
    let sleeps_on = record.phase == State::Asleep && !intent.wakes() && !circumstances.is_told_to_sleep;
    draft.record.deferral = deferral::for_databases(record, &circumstances.jobs).filter(|_| sleeps_on);
    match intent.goal {
        Goal::Awake { at_once: true } => wake::plan(&mut draft, &intent.why, Pace::AtOnce),
        Goal::Awake { at_once: false } => wake::plan(&mut draft, &intent.why, Pace::ByTiers),
        Goal::DryRun if record.phase != State::Awake || !record.entries.is_empty() => {
            wake::plan(&mut draft, &intent.why, Pace::ByTiers);
        }
        Goal::DryRun if circumstances.doubt.is_some() => {
            draft.blocked.clone_from(&circumstances.doubt);
            dry_run::end(&mut draft);
        }
        Goal::DryRun => dry_run::go_on(&mut draft),
        Goal::Asleep { until } if intent.begins_sleep(record) => {
            begin_or_wait(&mut draft, record, intent, until, circumstances)
        }
        Goal::Asleep { until } | Goal::Stay { until } if circumstances.is_told_to_sleep => {
            sleep::resleep_running(&mut draft, &intent.why, until)
        }
        Goal::Asleep { until } => {
            let runs_have_ended = record.deferral.is_some() && draft.record.deferral.is_none();
            sleep::go_on(&mut draft, until, runs_have_ended);
        }
        Goal::Stay { until } => sleep::stay(&mut draft, until),
    }
    draft.finish()
}

fn begin_or_wait(
    draft: &mut Draft<'_>,
    before: &Record,
    intent: &Intent,
    until: Option<Time>,
    SleepConditions {
        jobs,
        doubt,
        dependents,
        ..
    }: &SleepConditions,
) {
    if doubt.is_some() {
        draft.blocked.clone_from(doubt);
    } else if let Some(deferral) = deferral::defer(before, draft.input, intent, draft.seen, jobs) {
        draft.record.deferral = Some(deferral);
        if let Observed::Failed(cause) = jobs {
            draft.blocked = Some(format!("its sleep waits, because its Jobs cannot be listed: {cause}"));
        }
    } else if let Some(obstacle) = sleep::obstacle(draft.seen) {
        // The wait for Jobs must not start again once the obstacle has gone.
        draft.record.deferral.clone_from(&before.deferral);
        draft.blocked = Some(obstacle.to_string());
    } else {
        draft.record.deferral = deferral::for_databases(before, jobs).filter(|_| !before.was_told_to_sleep());
        draft.record.stops_after.clone_from(dependents);
        return sleep::begin(draft, &intent.why, until);
    }
    // A wake that is under way still finishes.
    wake::plan(draft, &intent.why, Pace::ByTiers);
}

/// Closes the record of a namespace that is gone, and returns the entries that it had.
fn abandon(draft: &mut Draft<'_>) -> Vec<Entry> {
    let mut entries = std::mem::take(&mut draft.record.entries);
    for entry in &mut entries {
        let until = draft.last_look_at(entry);
        draft.meters.stop(entry, until);
    }
    dry_run::end(draft);
    let record = &mut draft.record;
    record.phase = State::Awake;
    record.wake_at = None;
    record.manual_sleep = None;
    record.deferral = None;
    record.stops_after.clear();
    record.overruled = None;
    record.trouble = None;
    record.holds.clear();
    record.reasons.clear();
    record.names.clear();
    record.needs.clear();
    record.templates = None;
    record.awaits.clear();
    record.evidence.clear();
    record.unread.clear();
    entries
}

/// The record for a new namespace that has the name of this one.
///
/// Restoring a backup that was taken at night brings the workloads back at zero. So the counts are kept for a while,
/// as they are for a workload that is missing. Earlier holds and all else ended with the old namespace.
pub(crate) fn record_for_successor(record: &Record, successor: &Namespace, input: &PlanInput<'_>) -> Record {
    let nothing = Workloads::default();
    let mut draft = Draft::new(record.clone(), input, &nothing);
    for mut shift in std::mem::take(&mut draft.record.shifts).into_values() {
        draft.record.entries.append(&mut shift.entries);
        shift.kinds.retain(|kind| !draft.record.kinds.contains(kind));
        draft.record.kinds.append(&mut shift.kinds);
    }
    let mut entries = abandon(&mut draft);
    entries.retain(|entry| entry.stage.is_owed());
    for entry in &mut entries {
        entry.enter(Stage::Lingering, input.now);
        entry.blame = None;
    }
    if !entries.is_empty() {
        draft.record.enter(State::Waking, input.now);
        draft.record.note(input.now, EventKind::Woke { why: Reason::Recreated });
    }
    draft.record.entries = entries;
    draft.record.uid.clone_from(&successor.uid);
    // A run that could not read the namespaces may have stored a hold that was meant for this one.
    for (holder, hold) in &record.holds {
        if successor.created.is_some_and(|created| created <= hold.issued) {
            draft.record.holds.insert(holder.clone(), *hold);
        }
    }
    draft.finish().record
}
