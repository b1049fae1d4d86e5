//! Which of people's commands a namespace takes. One that is refused leaves no trace, so it never happens later.

use crate::config::{Policy, Scope};
use crate::model::status::problem::Problem;
use crate::model::status::{PlannedKind, State};
use crate::model::{Command, CommandKind, Sentence, Time};
use crate::planner::action::Plan;
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Workloads;
use crate::record::{ManualSleep, Record};
use crate::sentence;

/// Why each command was not applied, in the order of the commands.
pub(crate) type Refusals = Vec<Option<Sentence>>;

/// The record with the commands in it. `sleeps_refused` is a reason to refuse every `sleep` among them.
pub(crate) fn apply(
    record: &Record,
    input: &PlanInput<'_>,
    commands: &[Command],
    sleeps_refused: Option<&str>,
) -> (Record, Refusals) {
    let mut record = record.clone();
    let earliest = commands.iter().map(|command| command.issued).fold(input.now, Time::min);
    record.correct_future_times(input.now, earliest - chrono::TimeDelta::milliseconds(1));
    let sleeps_refused = sleeps_refused
        .map(Sentence::from)
        .or_else(|| why_it_may_not_sleep(input));
    let mut apply_command = |command: &Command| {
        // An earlier try has stored it, though its answer was lost. It is too late to refuse it.
        let stored = record.holds.manual_sleep.as_ref();
        if command.is_sleep() && stored.is_some_and(|sleep| sleep.by == command.by && sleep.issued == command.issued) {
            return None;
        }
        if command.is_sleep() && sleeps_refused.is_some() {
            return sleeps_refused.clone();
        }
        // An earlier command of this batch may have changed its hours.
        let policy = input.policy.adjusted(record.adjustments());
        if let Some(cause) = why_its_hours_cannot_change(&command.kind, &policy) {
            return Some(cause);
        }
        let applied = record.apply_command(command, policy.timetable(), input.now);
        applied.err().map(|refusal| refusal.to_string().into())
    };
    let refusals = commands.iter().map(&mut apply_command).collect();
    (record, refusals)
}

fn why_its_hours_cannot_change(kind: &CommandKind, policy: &Policy) -> Option<Sentence> {
    let hours = match kind {
        CommandKind::SetHours { hours, .. } => hours.as_deref(),
        CommandKind::Plan {
            planned: PlannedKind::Sleep,
            ..
        } => None,
        _ => return None,
    };
    policy.check_hours(hours).err().map(|cause| cause.to_string().into())
}

fn why_it_may_not_sleep(input: &PlanInput<'_>) -> Option<Sentence> {
    if input.policy.leaves_sleeps_alone {
        return Some("this process has --dry-run, so it turns nothing off".into());
    }
    if input.pause.paused {
        return Some(sentence![
            "ClusterNap is paused by ",
            input.pause.actor(),
            "; unpause it first"
        ]);
    }
    match &input.policy.scope {
        Scope::Broken(why) | Scope::WakeOnly(why) => Some(why.into()),
        Scope::Excluded(why) => Some(why.clone()),
        Scope::Scheduled(_) | Scope::OnDemand(_) | Scope::FollowsUsers | Scope::Unmanaged => None,
    }
}

pub(crate) fn has_accepted_a_sleep(commands: &[Command], refusals: &Refusals) -> bool {
    commands
        .iter()
        .zip(refusals)
        .any(|(command, refusal)| command.is_sleep() && refusal.is_none())
}

/// Whether `after` has a `sleep` that is new, and is no repeat of one that was carried out before.
pub(crate) fn has_a_new_sleep(before: &Record, after: &Record, commands: &[Command]) -> bool {
    let is_given = |sleep: &ManualSleep| {
        commands
            .iter()
            .any(|it| it.is_sleep() && it.by == sleep.by && it.issued == sleep.issued)
    };
    after.holds.manual_sleep != before.holds.manual_sleep && after.holds.manual_sleep.as_ref().is_some_and(is_given)
}

pub(crate) fn refuse_sleeps(commands: &[Command], refusals: &mut Refusals, cause: &str) {
    for (_, refusal) in commands.iter().zip(refusals).filter(|(command, _)| command.is_sleep()) {
        refusal.get_or_insert_with(|| cause.into());
    }
}

/// Why a `sleep` fails before any write is sent.
pub(crate) fn why_plan_fails_to_sleep(plan: &Plan, listing: &Workloads) -> Option<String> {
    if plan.record.sleep.phase != State::Asleep || plan.blocked.is_some() {
        return plan.blocked.clone();
    }
    why_nothing_is_off(&plan.record, listing)
}

/// Why a `sleep` has failed, once its writes have been sent. `met` are the problems that the run ran into.
pub(crate) fn why_sleep_failed(record: &Record, met: &[Problem], listing: &Workloads) -> Option<String> {
    match met.iter().find(|problem| matches!(problem, Problem::SleepBlocked(_))) {
        Some(problem) if record.sleep.phase != State::Asleep => Some(problem.to_string()),
        _ => why_nothing_is_off(record, listing),
    }
}

/// The failed read or write that has left a sleep with nothing turned off, if one has.
fn why_nothing_is_off(record: &Record, listing: &Workloads) -> Option<String> {
    if record.sleep.phase != State::Asleep || record.must_restore() {
        return None;
    }
    let failed_write = record
        .sleep
        .entries
        .iter()
        .find_map(|entry| Some(format!("{}: {}", entry.id, entry.error.as_ref()?)));
    let failed_read = || {
        listing
            .unreadable
            .iter()
            .next()
            .map(|(kind, cause)| format!("cannot list {kind} objects: {cause}"))
    };
    failed_write
        .or_else(failed_read)
        .map(|cause| format!("nothing could be turned off: {cause}"))
}
