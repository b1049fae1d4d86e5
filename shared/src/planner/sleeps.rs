//! Chooses for each group between beginning a sleep, watching one and waking, and makes that plan.

use super::action::Plan;
use super::entries::draft::Draft;
use super::entries::wake::{self, Pace};
use super::entries::{dry_run, sleep, sync_overwrite};
use super::goal::group::Group;
use super::goal::intent::{Goal, Intent};
use super::goal::{deferral, installations};
use super::groups::{Groups, forget_what_has_moved};
use super::input::plan_input::PlanInput;
use super::input::workloads::Workloads;
use crate::model::observed::Observed;
use crate::model::status::{Reason, State};
use crate::model::{EventKind, Namespace, Ref, Time};
use crate::planner::input::reads::PodsLeft;
use crate::record::{Entry, Holds, Record, Stage, Waits, WakeTimes};

/// What bears on a sleep, besides the workloads.
pub(super) struct SleepConditions<'a> {
    pub jobs: Observed<Vec<Ref>>,
    /// Why the namespace is not known to be idle.
    pub doubt: Option<String>,
    /// A person has just told it to sleep.
    pub is_told_to_sleep: bool,

    pub pods: &'a Observed<PodsLeft>,
    /// The namespaces that depend on this one.
    pub dependents: Vec<String>,
}

impl Default for SleepConditions<'_> {
    fn default() -> Self {
        Self {
            jobs: Observed::NotRead,
            doubt: None,
            is_told_to_sleep: false,
            pods: &Observed::NotRead,
            dependents: vec![],
        }
    }
}

/// Plans each group in turn. `record` is the one that `groups` were made from, with its notes brought up to date.
pub(super) fn plan_groups(
    record: Record,
    groups: &Groups<'_>,
    listing: &Workloads,
    conditions: &SleepConditions<'_>,
) -> Plan {
    let mut plan = Plan::unchanged(record);
    for (group, intent) in &groups.each {
        let view = groups.view(group, listing);
        let mut draft = Draft::new(&mut plan, group, &groups.input, &view);
        draft.earlier_tier = groups.earlier_tier(group, listing);
        draft.later_tier = groups.later_tier(group, listing, conditions.pods);
        draft.pods = conditions.pods;
        plan_group(&mut draft, intent, conditions);
        draft.add_to(&mut plan);
    }
    if groups.input.gone {
        forget_the_namespace(&mut plan.record);
    }
    installations::note_resumed_sleep(&mut plan.record, &groups.input);
    forget_what_has_moved(&mut plan.record);
    plan
}

fn plan_group(draft: &mut Draft<'_>, intent: &Intent, conditions: &SleepConditions<'_>) {
    let Draft { group, input, .. } = *draft;
    let before = &group.sleep;
    if input.gone {
        abandon(draft);
        return;
    }
    let is_a_real_sleep =
        matches!(intent.goal, Goal::Stay { .. }) || (intent.goal == Goal::DryRun && before.deferral.is_some());
    if input.policy.leaves_sleeps_alone && is_a_real_sleep {
        return;
    }
    draft.update_pricing();
    // This comes before any sleep, whose pricing would take the place of the dry run's.
    if intent.goal != Goal::DryRun {
        dry_run::end(draft);
    }
    installations::take_over_if_due(&mut draft.sleep, group, input);
    sync_overwrite::reclaim(draft);
    let sleeps_on = before.phase == State::Asleep && !intent.wakes() && !conditions.is_told_to_sleep;
    draft.sleep.deferral = deferral::for_databases(group, &conditions.jobs).filter(|_| sleeps_on);
    let doubt = conditions.doubt.clone().filter(|_| group.idle_after.is_some());
    match intent.goal {
        Goal::Awake { at_once: true } => wake::plan(draft, &intent.why, Pace::AtOnce),
        Goal::Awake { at_once: false } => wake::plan(draft, &intent.why, Pace::ByTiers),
        Goal::DryRun if !before.is_at_rest() => wake::plan(draft, &intent.why, Pace::ByTiers),
        Goal::DryRun if doubt.is_some() => {
            draft.blocked = doubt;
            dry_run::end(draft);
        }
        Goal::DryRun => dry_run::go_on(draft),
        Goal::Asleep { .. } if intent.begins_sleep(before) && doubt.is_some() => {
            draft.blocked = doubt;
            wake::plan(draft, &intent.why, Pace::ByTiers);
        }
        Goal::Asleep { until } if intent.begins_sleep(before) => begin_or_wait(draft, intent, until, conditions),
        Goal::Asleep { until } | Goal::Stay { until } if conditions.is_told_to_sleep => {
            sleep::resleep_running(draft, &intent.why, until)
        }
        Goal::Asleep { until } => {
            let runs_have_ended = before.deferral.is_some() && draft.sleep.deferral.is_none();
            sleep::go_on(draft, until, runs_have_ended);
        }
        Goal::Stay { until } => sleep::stay(draft, until),
    }
}

/// Begins a sleep that is due, unless it has to wait for Jobs or something blocks it.
fn begin_or_wait(draft: &mut Draft<'_>, intent: &Intent, until: Option<Time>, conditions: &SleepConditions<'_>) {
    let group = draft.group;
    let jobs = &conditions.jobs;
    if let Some(deferral) = deferral::defer(group, draft.input, intent, draft.listing, jobs) {
        draft.sleep.deferral = Some(deferral);
        if let Observed::Failed(cause) = jobs {
            draft.blocked = Some(format!("its sleep waits, because its Jobs cannot be listed: {cause}"));
        }
    } else if let Some(obstacle) = sleep::obstacle(draft.listing) {
        // The wait for Jobs must not start again once the obstacle has gone.
        draft.sleep.deferral.clone_from(&group.sleep.deferral);
        draft.blocked = Some(obstacle.to_string());
    } else {
        draft.sleep.deferral = deferral::for_databases(group, jobs).filter(|_| !group.was_told_to_sleep());
        draft.sleep.stops_after.clone_from(&conditions.dependents);
        return sleep::begin(draft, &intent.why, until);
    }
    // A wake that is under way still finishes.
    wake::plan(draft, &intent.why, Pace::ByTiers);
}

/// Ends the sleep of a namespace that is gone, and returns the entries that it had.
fn abandon(draft: &mut Draft<'_>) -> Vec<Entry> {
    let mut entries = std::mem::take(&mut draft.sleep.entries);
    for entry in &mut entries {
        let until = draft.last_look_at(entry);
        draft.meters.stop(entry, until);
    }
    dry_run::end(draft);
    let sleep = &mut draft.sleep;
    sleep.phase = State::Awake;
    sleep.wake_at = None;
    sleep.deferral = None;
    sleep.stops_after.clear();
    sleep.overruled = None;
    sleep.trouble = None;
    sleep.stuck = None;
    sleep.was_stuck = false;
    sleep.unread.clear();
    sleep.broken_before.clear();
    entries
}

/// Drops what was true only of a namespace that is gone.
fn forget_the_namespace(record: &mut Record) {
    record.holds = Holds::default();
    record.waits = Waits::default();
    record.templates = None;
    record.chosen_hours = None;
    record.wake_times = WakeTimes::default();
    record.evidence.clear();
}

/// The record for a new namespace that has the name of this one.
///
/// Restoring a backup that was taken at night brings the workloads back at zero. So the counts are kept for a while,
/// as they are for a workload that is missing. Earlier holds and all else ended with the old namespace.
pub(crate) fn record_for_successor(record: &Record, successor: &Namespace, input: &PlanInput<'_>) -> Record {
    let nothing = Workloads::default();
    let group = Group::of_namespace(record, input);
    let mut plan = Plan::unchanged(record.clone());
    let mut draft = Draft::new(&mut plan, &group, input, &nothing);
    for mut sleep in std::mem::take(&mut plan.record.own_hours).into_values() {
        draft.sleep.entries.append(&mut sleep.entries);
        sleep.kinds.retain(|kind| !draft.sleep.kinds.contains(kind));
        draft.sleep.kinds.append(&mut sleep.kinds);
    }
    let mut entries = abandon(&mut draft);
    entries.retain(|entry| entry.stage.is_owed());
    for entry in &mut entries {
        entry.enter(Stage::Lingering, input.now);
        entry.blame = None;
    }
    if !entries.is_empty() {
        draft.sleep.enter(State::Waking, input.now);
        draft.note(EventKind::Woke { why: Reason::Recreated });
    }
    draft.sleep.entries = entries;
    draft.add_to(&mut plan);
    let mut next = plan.record;
    forget_the_namespace(&mut next);
    next.uid.clone_from(&successor.uid);
    // A run that could not read the namespaces may have stored a hold that was meant for this one.
    for (holder, hold) in &record.holds.placed {
        if successor.created.is_some_and(|created| created <= hold.issued) {
            next.holds.placed.insert(holder.clone(), *hold);
        }
    }
    next
}
