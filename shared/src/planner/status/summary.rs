//! One namespace at a glance.

use std::collections::BTreeMap;

use super::extent::{extent, is_asleep};
use super::ignored_keys::ignored_keys;
use super::problems::problems;
use crate::model::asset::AssetKind;
use crate::model::event::Meter;
use crate::model::status::problem::Problem;
use crate::model::status::{Extent, Reason, State, Summary, Transition, Warning};
use crate::model::time::format_duration;
use crate::model::{Cause, Labels, Namespace, Ref};
use crate::planner::entries::sync_overwrite::{self, Risk};
use crate::planner::entries::{dry_run, stop_order};
use crate::planner::goal::deferral;
use crate::planner::goal::intent::Intent;
use crate::planner::input::index::WorkloadIndex;
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Workloads;
use crate::planner::limits::{NAMED, OVERDUE};
use crate::planner::retention;
use crate::planner::shifts::{Part, Parts};
use crate::record::{Entry, Record, Stage};

/// `met` are the problems that the run itself ran into.
pub(crate) fn summarize(
    cluster: &str,
    namespace: &Namespace,
    record: &Record,
    input: &PlanInput<'_>,
    intent: &Intent,
    seen: &Workloads,
    met: &[Problem],
) -> Summary {
    let parts = Parts::of(record, input, intent.clone());
    let mut each = parts.each.iter().map(|part| {
        let view = parts.view(part, input, seen);
        summarize_part(
            cluster,
            namespace,
            &part.record,
            &part.input(input),
            &part.intent,
            &view,
            met,
        )
    });
    let mut summary = each.next().unwrap_or_default();
    for (shift, part) in each.zip(parts.shifts()) {
        add_shift(&mut summary, shift, part);
    }
    summary.add_problems(&ignored_keys(seen, input.policy));
    summary
}

/// A shift that sleeps by its own hours takes nothing from its namespace's readiness.
fn add_shift(summary: &mut Summary, shift: Summary, part: &Part<'_>) {
    summary.ready &= shift.ready || (shift.state == State::Asleep && !part.intent.wakes());
    if summary.state == State::Awake && shift.state == State::Waking {
        summary.state = State::Waking;
    }
    summary.extent = match (summary.extent, shift.extent) {
        (Some(own), Some(its)) if own != its && !part.record.entries.is_empty() => Some(Extent::Partial),
        (own, _) => own,
    };
    summary.overdue |= shift.overdue;
    summary.asleep += shift.asleep;
    summary.left_running += shift.left_running;
    summary.warnings.extend(shift.warnings);
    summary.meters.extend(shift.meters);
    summary.rate = summary.rate.take().or(shift.rate);
    summary.no_requests.extend(shift.no_requests);
    let not_ready = shift.not_ready.into_iter().filter(|id| !summary.not_ready.contains(id));
    summary.not_ready.extend(not_ready.collect::<Vec<_>>());
    summary.add_statuses(shift.problems);
}

fn summarize_part(
    cluster: &str,
    namespace: &Namespace,
    record: &Record,
    input: &PlanInput<'_>,
    intent: &Intent,
    seen: &Workloads,
    met: &[Problem],
) -> Summary {
    let PlanInput { now, policy, .. } = *input;
    let index = WorkloadIndex::new(seen);
    let still_off: Vec<Ref> = record
        .entries
        .iter()
        .filter(|it| it.stage.may_be_off())
        .map(|it| it.id.clone())
        .collect();
    let due = if record.phase == State::Asleep {
        record.wake_at
    } else {
        record.since
    };
    let patience = policy.asset.map_or(OVERDUE, AssetKind::patience);
    let is_late = intent.wakes() && !input.queued && record.free_since(due).is_some_and(|due| now - due >= patience);
    // AWS has no capacity for it, or refuses outright.
    let is_refused = policy.asset.is_some() && record.entries_in(Stage::Restoring).any(|entry| entry.refused);
    let is_starting = |entry: &&Entry| {
        let is_syncing = matches!(sync_overwrite::risk(entry, seen, &index, now), Risk::Syncing(_));
        let lacks_pods = index.get(&entry.id).is_some_and(|workload| !workload.is_ready());
        record.phase == State::Waking && (lacks_pods || is_syncing)
    };
    // An entry that outlasts its wake is watched for a late zero.
    let is_in_doubt = |entry: &Entry| seen.lacks(entry) || index.get(&entry.id).is_some_and(|it| it.is_off());
    let is_all_up = still_off.is_empty() && !record.entries.iter().any(is_in_doubt);
    let uncounted = record.entries_in(Stage::Off).filter(|entry| entry.lacks_requests());
    let mut summary = Summary {
        cluster: cluster.into(),
        name: namespace.name.clone(),
        state: if record.phase == State::Waking && still_off.is_empty() {
            State::Awake
        } else {
            record.phase
        },
        extent: extent(record, seen, &index),
        ready: record.phase == State::Awake && record.trouble.is_none() && is_all_up && record.awaits.is_empty(),
        reason: reason(record, input, intent),
        since: record.since,
        next: next_change(record, input),
        schedule: policy
            .timetable()
            .filter(|_| policy.asset.is_none())
            .map(|timetable| timetable.name.clone()),
        asset: policy.asset,
        dry_run: policy.dry_run,
        idle_after: policy.idle_after.map(format_duration),
        depends_on: policy.depends_on.clone(),
        holds: record.live_holds(now).into_iter().take(NAMED).collect(),
        problem: None,
        problems: vec![],
        waiting_for: record
            .deferral
            .iter()
            .flat_map(|deferral| deferral.waiting_for.clone())
            .collect(),
        overdue: (is_late && !still_off.is_empty()) || is_refused,
        asleep: record.entries.iter().filter(|entry| is_asleep(entry)).count(),
        left_running: record.entries_in(Stage::LeftRunning).count(),
        warnings: record
            .entries_in(Stage::LeftRunning)
            .filter_map(warning)
            .take(NAMED)
            .collect(),
        not_ready: named(record.entries.iter().filter(is_starting)),
        // Savings that will end in another installation's ledger must not rise in this one, only to vanish.
        meters: if retention::reports_on(record, input) {
            meters(record)
        } else {
            vec![]
        },
        rate: record
            .terms
            .as_ref()
            .and_then(|terms| terms.rate.clone())
            .or(policy.rate.clone().filter(|rate| rate.is_database)),
        requests: None,
        no_requests: uncounted
            .map(|entry| entry.id.clone())
            .chain(dry_run::without_requests(record))
            .collect(),
        will_be_reverted: vec![],
        put_to_sleep_by: record.live_manual_sleep(now).map(|sleep| sleep.by.clone()),
        names: names(record, input),
        channel: policy.channel.clone(),
        metadata: namespace.clone(),
    };
    if record.phase != State::Asleep {
        let awaited = record.awaits.iter().map(|it| {
            Ref::new(
                AssetKind::of(&it.namespace).map_or("Namespace", AssetKind::title),
                &it.namespace,
            )
        });
        summary.not_ready.splice(..0, awaited.take(NAMED));
    }
    summary.add_problems(met.iter().chain(&problems(record, policy, seen)));
    if is_late && !still_off.is_empty() {
        summary.add_problems([&Problem::Overdue(still_off)]);
    }
    summary
}

fn names(record: &Record, input: &PlanInput<'_>) -> Labels {
    let pause = input.pause;
    let mut names = record.names.clone();
    let sleeper = record.manual_sleep.as_ref().map(|sleep| &sleep.by);
    names.retain(|id, _| sleeper == Some(id) || record.holds.get(id).is_some_and(|hold| input.now < hold.until));
    names.extend(
        pause
            .name
            .clone()
            .filter(|_| pause.paused)
            .map(|name| (pause.by.clone(), name)),
    );
    names
}

fn named<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Ref> {
    entries.take(NAMED).map(|entry| entry.id.clone()).collect()
}

/// Why the namespace is in its state: the reason for its goal, or what it waits for on the way there.
pub(crate) fn reason(record: &Record, input: &PlanInput<'_>, intent: &Intent) -> Reason {
    let why = intent.why.clone();
    match &record.deferral {
        _ if input.queued => Reason::Queued,
        Some(wait) if !wait.waiting_for.is_empty() && intent.begins_sleep(record) => {
            Reason::WaitsForRuns(wait.waiting_for.clone(), deferral::deadline(wait, input.policy))
        }
        Some(wait) if record.phase == State::Asleep && !intent.wakes() => {
            Reason::DatabasesWaitForRuns(why.into(), wait.waiting_for.clone())
        }
        None if !intent.wakes() && stop_order::needs_pods(record, input.now) => {
            Reason::DatabasesWaitForClients(why.into())
        }
        // Whether it has been idle is known only once the sleep has begun.
        _ if intent.begins_sleep(record) && input.policy.idle_after.is_some() && !record.was_told_to_sleep() => {
            Reason::MayBeIdle
        }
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

fn meters(record: &Record) -> Vec<Meter> {
    let mut together: BTreeMap<_, Meter> = BTreeMap::new();
    let running = record.entries.iter().flat_map(Entry::meters).chain(&record.projection);
    for meter in running.filter(|meter| !meter.usage.is_zero()) {
        together
            .entry((&meter.tally, meter.since))
            .and_modify(|sum| sum.usage += meter.usage)
            .or_insert_with(|| meter.clone());
    }
    together.into_values().collect()
}

pub(crate) fn next_change(record: &Record, input: &PlanInput<'_>) -> Option<Transition> {
    if record.phase == State::Asleep {
        return record.wake_at.map(|at| Transition { at, to: State::Awake });
    }
    if input.pause.paused {
        return None;
    }
    let timetable = input.policy.timetable()?;
    let hold_ends = record.live_holds(input.now).first().map(|hold| hold.until);
    let free = hold_ends.unwrap_or(input.now);
    let at = if timetable.is_awake(free) && record.live_manual_sleep(free).is_none() {
        timetable.next(free, State::Asleep)
    } else {
        hold_ends.or(record
            .deferral
            .as_ref()
            .map(|wait| deferral::deadline(wait, input.policy)))
    };
    at.map(|at| Transition { at, to: State::Asleep })
}
