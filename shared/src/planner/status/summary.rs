//! One namespace at a glance.

use std::collections::BTreeMap;

use super::extent::{extent, is_asleep};
use super::ignored_keys::ignored_keys;
use super::problems::problems;
use crate::model::asset::Unit;
use crate::model::event::Meter;
use crate::model::status::problem::Problem;
use crate::model::status::{Extent, NotReady, PlannedKind, Reason, State, Summary, Transition, Warning};
use crate::model::time::format_duration;
use crate::model::{Cause, Labels, Namespace, Ref, Time};
use crate::planner::entries::sync_overwrite::{self, Risk};
use crate::planner::entries::{dry_run, stop_order, stuck};
use crate::planner::goal::deferral;
use crate::planner::goal::group::Group;
use crate::planner::goal::intent::Intent;
use crate::planner::groups::Groups;
use crate::planner::input::index::WorkloadIndex;
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Workloads;
use crate::planner::limits::NAMED;
use crate::planner::retention;
use crate::record::{Entry, Record, Sleep, Stage};

/// Sums a namespace up. `met` are the problems that the run itself ran into.
pub(crate) fn summarize(
    cluster: &str,
    namespace: &Namespace,
    groups: &Groups<'_>,
    listing: &Workloads,
    met: &[Problem],
) -> Summary {
    let Groups { record, input, .. } = groups;
    let policy = input.policy;
    let mut each = groups.each.iter().map(|(group, intent)| {
        (
            summarize_group(groups, group, intent, &groups.view(group, listing)),
            group,
            intent,
        )
    });
    let mut own = each.next().map(|(summary, ..)| summary).unwrap_or_default();
    let own_problems = std::mem::take(&mut own.problems);
    let mut summary = Summary {
        cluster: cluster.into(),
        name: namespace.name.clone(),
        schedule: policy.timetable().map(|timetable| timetable.name.clone()),

        dry_run: policy.dry_run,
        idle_after: policy.idle_after.map(format_duration),
        depends_on: policy.depends_on.clone(),
        holds: record.holds.live(input.now).into_iter().take(NAMED).collect(),
        put_to_sleep_by: record.holds.personal_sleeps(input.now).next().map(|(by, _)| by.clone()),
        planned: record.holds.coming(input.now),
        own_hours: record.chosen_hours.as_deref().filter(|it| it.hours.is_some()).cloned(),
        wake_early_minutes: record.wake_times.early_minutes,
        stamps: record.holds.stamps(input.now),
        names: names(record, input),
        channel: policy.channel.clone(),
        metadata: namespace.clone(),
        ..own
    };
    summary.add_problems(met);
    summary.add_statuses(own_problems);
    for (other, group, intent) in each {
        add_own_hours(&mut summary, other, group, intent);
    }
    summary.add_problems(&ignored_keys(listing, policy));
    summary
}

/// Adds the summary of a group with its own hours. Its sleep takes nothing from the namespace's readiness.
fn add_own_hours(summary: &mut Summary, other: Summary, group: &Group<'_>, intent: &Intent) {
    summary.ready &= other.ready || (other.state == State::Asleep && !intent.wakes());
    if summary.state == State::Awake && other.state == State::Waking {
        summary.state = State::Waking;
    }
    summary.extent = match (summary.extent, other.extent) {
        (Some(own), Some(its)) if own != its && !group.sleep.entries.is_empty() => Some(Extent::Partial),
        (own, _) => own,
    };
    summary.overdue |= other.overdue;
    summary.asleep += other.asleep;
    summary.left_running += other.left_running;
    summary.warnings.extend(other.warnings);
    summary.meters.extend(other.meters);
    summary.rate = summary.rate.take().or(other.rate);
    summary.no_requests.extend(other.no_requests);
    let not_ready = other.not_ready.into_iter().filter(|id| !summary.not_ready.contains(id));
    summary.not_ready.extend(not_ready.collect::<Vec<_>>());
    summary.add_statuses(other.problems);
}

/// Fills in the fields that are about workloads, for one group.
fn summarize_group(groups: &Groups<'_>, group: &Group<'_>, intent: &Intent, listing: &Workloads) -> Summary {
    let Groups { record, input, .. } = groups;
    let PlanInput { now, policy, .. } = *input;
    let sleep = &*group.sleep;
    let index = WorkloadIndex::new(listing);
    let off = sleep.entries.iter().filter(|it| it.stage.may_be_off());
    let still_off: Vec<Ref> = off.map(|it| it.id.clone()).collect();
    let due = if sleep.phase == State::Asleep {
        sleep.wake_at
    } else {
        sleep.since
    };

    let is_late = intent.wakes()
        && !group.is_queued
        && record
            .waits
            .free_since(due)
            .is_some_and(|due| now - due >= input.wake_timeout);
    let not_ready = |entry: &Entry| {
        let reason = match (index.get(&entry.id), sync_overwrite::risk(entry, listing, &index, now)) {
            (Some(workload), _) if workload.is_off() => None,
            (Some(workload), _) if !entry.is_back(workload) => Some(workload.how_far()),
            (_, Risk::Syncing(deployer)) => Some(sync_overwrite::describe_sync(&deployer)),
            _ => return None,
        };
        Some(NotReady {
            id: entry.id.clone(),
            reason,
        })
    };
    let awaited = sleep.entries.iter().filter(|_| stuck::awaits_pods(sleep));
    // An entry that outlasts its wake is watched for a late zero.
    let is_in_doubt = |entry: &Entry| listing.lacks(entry) || index.get(&entry.id).is_some_and(|it| it.is_off());
    let is_all_up = still_off.is_empty() && !sleep.entries.iter().any(is_in_doubt);
    let uncounted = sleep.entries_in(Stage::Off).filter(|entry| entry.lacks_requests());
    let mut summary = Summary {
        state: if sleep.phase == State::Waking && still_off.is_empty() {
            State::Awake
        } else {
            sleep.phase
        },
        extent: extent(sleep, listing, &index),
        ready: sleep.phase == State::Awake && sleep.trouble.is_none() && is_all_up && record.waits.awaited.is_empty(),
        reason: reason(groups, group, intent),
        since: sleep.since,
        next: next_change(group, input),
        waiting_for: sleep.deferral.iter().flat_map(|it| it.waiting_for.clone()).collect(),
        overdue: is_late && !still_off.is_empty(),
        asleep: sleep.entries.iter().filter(|entry| is_asleep(entry)).count(),
        left_running: sleep.entries_in(Stage::LeftRunning).count(),
        warnings: sleep
            .entries_in(Stage::LeftRunning)
            .filter_map(warning)
            .take(NAMED)
            .collect(),
        not_ready: awaited.filter_map(not_ready).take(NAMED).collect(),
        // Savings that will end in another installation's ledger must not rise in this one, only to vanish.
        meters: if retention::reports_on(sleep, input) {
            meters(sleep)
        } else {
            vec![]
        },
        rate: sleep.pricing.as_ref().and_then(|pricing| pricing.rate.clone()),
        no_requests: uncounted
            .map(|entry| entry.id.clone())
            .chain(dry_run::without_requests(sleep))
            .collect(),
        ..Summary::default()
    };
    if sleep.phase != State::Asleep {
        let awaited = record.waits.awaited.iter().map(|it| NotReady {
            id: Ref::new(Unit::of(&it.namespace).title(), &it.namespace),
            reason: None,
        });
        summary.not_ready.splice(..0, awaited.take(NAMED));
    }
    // `status` has read the causes afresh, and may be ahead of the record.
    let stuck = match listing.has_delays {
        true => stuck::describe(sleep, &index, now),
        false => sleep.stuck.clone(),
    };
    let mut others = problems(sleep, &record.waits, policy, listing);
    // The trouble of a wake that has run out of time says the same again.
    others.retain(|it| stuck.is_none() || sleep.phase != State::Awake || !matches!(it, Problem::Trouble(_)));
    summary.add_problems(&stuck.map(Problem::CannotStart));
    summary.add_problems(&others);
    if is_late && !still_off.is_empty() {
        summary.add_problems([&Problem::Overdue(still_off)]);
    }
    summary
}

/// The names of the people who hold the namespace, put it to sleep or paused its cluster, by ID.
fn names(record: &Record, input: &PlanInput<'_>) -> Labels {
    let pause = input.pause;
    let mut names = record.holds.names.clone();
    let sleeper = record.holds.manual_sleep.as_ref().map(|sleep| &sleep.by);
    let has_a_plan = |id: &String| record.holds.planned.iter().any(|plan| plan.by == *id);
    names.retain(|id, _| {
        sleeper == Some(id) || has_a_plan(id) || record.holds.placed.get(id).is_some_and(|hold| input.now < hold.until)
    });
    names.extend(
        pause
            .name
            .clone()
            .filter(|_| pause.paused)
            .map(|name| (pause.by.clone(), name)),
    );
    names
}

/// Why the namespace is in its state: the reason for its goal, or what it waits for on the way there.
pub(crate) fn reason(groups: &Groups<'_>, group: &Group<'_>, intent: &Intent) -> Reason {
    let Groups { record, input, .. } = groups;
    let sleep = &*group.sleep;
    let why = intent.why.clone();
    match &sleep.deferral {
        _ if group.is_queued => Reason::Queued,
        Some(wait) if !wait.waiting_for.is_empty() && intent.begins_sleep(sleep) => {
            Reason::WaitsForRuns(wait.waiting_for.clone(), deferral::deadline(wait, input.policy))
        }
        Some(wait) if sleep.phase == State::Asleep && !intent.wakes() => {
            Reason::DatabasesWaitForRuns(why.into(), wait.waiting_for.clone())
        }
        None if !intent.wakes() && stop_order::needs_pods(record, input.now) => {
            Reason::DatabasesWaitForClients(why.into())
        }
        // Whether it has been idle is known only once the sleep has begun.
        _ if intent.begins_sleep(sleep) && group.idle_after.is_some() && !group.was_told_to_sleep() => {
            Reason::MayBeIdle
        }
        _ if intent.begins_sleep(sleep) => Reason::SleepIsDue(why.into()),
        _ if intent.wakes() && sleep.phase == State::Asleep => Reason::WakeIsDue(why.into()),
        _ => why,
    }
}

fn warning(entry: &Entry) -> Option<Warning> {
    let blame = entry.blame.as_ref()?;
    let workload = entry.target.clone().unwrap_or(entry.id.clone());
    Some(Warning {
        workload,
        by: blame.by.clone(),
        act: blame.act.clone(),
        drift: blame.cause == Cause::Drift,
    })
}

fn meters(sleep: &Sleep) -> Vec<Meter> {
    let mut together: BTreeMap<_, Meter> = BTreeMap::new();
    let running = sleep.entries.iter().flat_map(Entry::meters).chain(&sleep.dry_run.meter);
    for meter in running.filter(|meter| !meter.usage.is_zero()) {
        together
            .entry((&meter.kind, meter.since))
            .and_modify(|sum| sum.usage += meter.usage)
            .or_insert_with(|| meter.clone());
    }
    together.into_values().collect()
}

/// When the group next wakes or falls asleep, as far as that is known now.
fn next_change(group: &Group<'_>, input: &PlanInput<'_>) -> Option<Transition> {
    match group.sleep.phase {
        State::Asleep => group.sleep.wake_at.map(|at| Transition { at, to: State::Awake }),
        State::Awake | State::Waking => next_sleep(group, input).map(|at| Transition { at, to: State::Asleep }),
    }
}

/// When a group that is to be awake now falls asleep, as far as that is known.
pub(crate) fn next_sleep(group: &Group<'_>, input: &PlanInput<'_>) -> Option<Time> {
    let Group {
        sleep, holds, scope, ..
    } = group;
    if input.pause.paused || !scope.may_sleep() {
        return None;
    }
    let hold_ends = holds.live(input.now).first().map(|hold| hold.until);
    let first_chance = |free: Time| match scope.is_awake(free) && holds.live_manual_sleep(free).is_none() {
        true => scope.next(free, State::Asleep),
        false => Some(free),
    };
    let mut bedtime = first_chance(hold_ends.unwrap_or(input.now))?;
    // The plans are in the order of their starts, so one pass follows a chain of them.
    for plan in holds.plans(PlannedKind::Hold) {
        if (plan.from..plan.until).contains(&bedtime) {
            bedtime = first_chance(plan.until)?;
        }
    }
    if bedtime > input.now {
        return Some(bedtime);
    }
    sleep
        .deferral
        .as_ref()
        .map(|wait| deferral::deadline(wait, input.policy))
}
