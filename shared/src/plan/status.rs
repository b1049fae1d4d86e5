//! Describes a namespace from its record and what was seen.

use std::collections::{BTreeMap, HashMap};

use super::echo::{self, Risk};
use super::{Intent, OVERDUE, Seen, Situation, Survey};
use crate::config::Scope;
use crate::model::event::{Meter, some_of};

use crate::model::namespace::WAKE_ORDER;
use crate::model::status::{Leftover, State, Summary, Transition, Warning, WorkloadState, WorkloadStatus};
use crate::model::{Cause, Namespace, Ref, Skip, Time, Workload};
use crate::record::{Entry, Record, Stage};

/// How many of a list a summary names.
const NAMED: usize = 10;

/// `problem` is what the run itself ran into.
pub fn summary(
    cluster: &str,
    namespace: &Namespace,
    record: &Record,
    situation: &Situation<'_>,
    intent: &Intent,
    seen: &Seen,
    problem: Option<String>,
) -> Summary {
    let Situation { now, policy, .. } = *situation;
    let in_stage = |stages: &'static [Stage]| record.entries.iter().filter(move |entry| stages.contains(&entry.stage));
    let is_off = in_stage(&[Stage::Stopping, Stage::Off, Stage::Restoring]).next().is_some();
    let state = if record.phase == State::Waking && !is_off { State::Awake } else { record.phase };
    let due = if record.phase == State::Asleep { record.wake_at } else { record.since };
    let overdue = is_off && intent.wakes() && !situation.queued && due.is_some_and(|due| now - due >= OVERDUE);
    let survey = Survey::new(seen);
    let is_starting = |entry: &&Entry| {
        let is_syncing = matches!(echo::risk(entry, seen, &survey, now), Risk::Syncing(_));
        let lacks_pods = survey.get(&entry.id).is_some_and(|workload| !workload.is_ready());
        record.phase == State::Waking && (lacks_pods || is_syncing)
    };
    let lacks_requests = |entry: &&Entry| entry.usage.is_zero() && entry.replicas > 0;
    let warning = |entry: &Entry| {
        let blame = entry.blame.as_ref()?;
        let workload = entry.target.clone().unwrap_or(entry.id.clone());
        Some(Warning { workload, by: blame.by.clone(), act: blame.act.clone(), drift: blame.cause == Cause::Drift })
    };
    let broken = match &policy.scope {
        Scope::Broken(cause) => Some(cause.clone()),
        _ => None,
    };
    let unlisted = seen.unreadable.iter().next().map(|(kind, cause)| format!("cannot list {kind} objects: {cause}"));
    let late = overdue.then(|| {
        let still_off: Vec<&Ref> =
            in_stage(&[Stage::Stopping, Stage::Off, Stage::Restoring]).map(|entry| &entry.id).collect();
        format!("its wake is overdue; still off: {}", some_of(still_off.iter()))
    });
    Summary {
        cluster: cluster.into(),
        name: namespace.name.clone(),
        state,
        ready: record.phase == State::Awake && record.trouble.is_none(),
        reason: if situation.queued { "waiting for other namespaces to wake first".into() } else { intent.why.clone() },
        since: record.since,
        next: next_change(record, situation),
        schedule: policy.timetable().map(|timetable| timetable.name.clone()),
        dry_run: policy.dry_run,
        holds: record.live_holds(now).into_iter().take(NAMED).collect(),
        problem: problem.or(record.trouble.clone()).or(late).or(broken).or(unlisted).or(policy.warning.clone()),
        overdue,
        asleep: in_stage(&[Stage::Off, Stage::Restoring])
            .filter(|entry| entry.meter.is_some() || entry.replicas == 0)
            .count(),
        left_running: in_stage(&[Stage::LeftRunning]).count(),
        warnings: in_stage(&[Stage::LeftRunning]).filter_map(warning).take(NAMED).collect(),
        not_ready: record.entries.iter().filter(is_starting).map(|entry| entry.id.clone()).take(NAMED).collect(),
        meters: meters(record),
        no_requests: in_stage(&[Stage::Off]).filter(lacks_requests).map(|entry| entry.id.clone()).take(NAMED).collect(),
        channel: policy.channel.clone(),
        metadata: namespace.clone(),
    }
}

fn meters(record: &Record) -> Vec<Meter> {
    let mut together: BTreeMap<_, Meter> = BTreeMap::new();
    let running = record.entries.iter().filter_map(|entry| entry.meter.as_ref()).chain(&record.projection);
    for meter in running.filter(|meter| !meter.usage.is_zero()) {
        together
            .entry((&meter.tally, meter.since))
            .and_modify(|sum| sum.usage += meter.usage)
            .or_insert_with(|| meter.clone());
    }
    together.into_values().collect()
}

fn next_change(record: &Record, situation: &Situation<'_>) -> Option<Transition> {
    if record.phase == State::Asleep {
        return record.wake_at.map(|at| Transition { at, to: State::Awake });
    }
    let timetable = situation.policy.timetable().filter(|_| !situation.pause.paused)?;
    let hold_ends: Option<Time> = record.live_holds(situation.now).first().map(|hold| hold.until);
    let free = hold_ends.unwrap_or(situation.now);
    let at = if timetable.is_awake(free) && record.live_manual_sleep(free).is_none() {
        timetable.next(free, State::Asleep)
    } else {
        hold_ends
    };
    at.map(|at| Transition { at, to: State::Asleep })
}

pub fn workloads(record: &Record, seen: &Seen) -> Vec<WorkloadStatus> {
    let survey = Survey::new(seen).or_backends(&record.backends);
    // A ScaledObject's entry speaks for its target too.
    let entries: HashMap<&Ref, &Entry> = record
        .entries
        .iter()
        .flat_map(|entry| entry.target.iter().chain([&entry.id]).map(move |id| (id, entry)))
        .collect();
    let describe = |workload: &Workload| {
        let entry = entries.get(&workload.id).copied();
        let (state, reason) = workload_state(record, entry, workload, survey.skip(workload));
        let awaited_sync = || match entry.map(|entry| echo::risk(entry, seen, &survey, entry.since))? {
            Risk::Syncing(deployer) => Some(echo::describe_sync(&deployer)),
            _ => None,
        };
        let bad_order = || {
            workload
                .wake_order()
                .is_none()
                .then(|| format!("{WAKE_ORDER} is not an integer, so the default order applies"))
        };
        WorkloadStatus {
            id: workload.id.clone(),
            state,
            by: (state == WorkloadState::LeftRunning && entry.is_some()).then(|| {
                entry.and_then(|entry| entry.blame.as_ref()).map_or("unknown".into(), |blame| blame.by.clone())
            }),
            reason: reason.or_else(awaited_sync).or_else(bad_order),
            original: entry
                .filter(|entry| entry.stage.is_owed())
                .map(|entry| if entry.id == workload.id { entry.original.clone() } else { entry.replicas.into() }),
        }
    };
    seen.workloads.iter().map(describe).collect()
}

fn workload_state(
    record: &Record,
    entry: Option<&Entry>,
    workload: &Workload,
    skip: Option<Skip>,
) -> (WorkloadState, Option<String>) {
    use WorkloadState::{Asleep, Awake, LeftRunning, Skipped};
    let is_asleep = record.phase == State::Asleep;
    let Some(entry) = entry else {
        return match skip {
            Some(Skip::RollingOut) | None if is_asleep => {
                (LeftRunning, Some("it was created or started during this sleep".into()))
            }
            Some(skip @ Skip::ScaledBy(_)) if !is_asleep => (Awake, Some(skip.to_string())),
            Some(skip) => (Skipped, Some(skip.to_string())),
            None => (Awake, workload.operator.complaint.clone()),
        };
    };
    let failure = entry.error.clone().map(if entry.refused { Skip::Refused } else { Skip::Failed });
    let is_target = entry.id != workload.id;
    match entry.stage {
        Stage::Waiting if is_target => (Skipped, Some(Skip::ScaledBy(entry.id.clone()).to_string())),
        Stage::Waiting => (Skipped, failure.or(skip).map(|skip| skip.to_string())),
        Stage::Stopping if !workload.is_off() => (Awake, failure.map(|skip| skip.to_string())),
        Stage::Off if entry.meter.is_none() && (is_target || workload.kind.needs_crd()) && !workload.has_stopped() => {
            let complaint = workload.operator.complaint.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            (Awake, Some(format!("turned off, and not yet seen to stop{complaint}")))
        }
        Stage::Stopping | Stage::Off => (Asleep, is_target.then(|| Skip::ScaledBy(entry.id.clone()).to_string())),
        Stage::Restoring => (Asleep, entry.error.as_ref().map(|cause| format!("it could not be woken yet: {cause}"))),
        Stage::LeftRunning => {
            let unexplained = "it changed while a write to it was unconfirmed, so nobody is blamed";
            (
                LeftRunning,
                Some(entry.blame.as_ref().map_or(unexplained.into(), |blame| format!("{blame}. {}", blame.advice()))),
            )
        }
        Stage::Restored | Stage::Lingering if is_asleep => (Skipped, skip.map(|skip| skip.to_string())),
        Stage::Restored | Stage::Lingering if workload.reports_off => {
            (Awake, Some("unpaused, but its operator still reports it paused".into()))
        }
        Stage::Restored | Stage::Lingering => (Awake, workload.why_not_ready()),
    }
}

/// A running pod: its name, and its controller if it has one.
pub type Pod = (String, Option<Ref>);

/// The pods that no listed workload accounts for.
pub fn leftovers(pods: &[Pod], workloads: &[WorkloadStatus]) -> Vec<Leftover> {
    let listed: std::collections::HashSet<(&str, &str)> =
        workloads.iter().map(|it| (it.id.kind.as_str(), it.id.name.as_str())).collect();
    let mut groups: BTreeMap<Ref, usize> = BTreeMap::new();
    for (name, owner) in pods {
        let is_listed = owner.as_ref().is_some_and(|owner| {
            // A Deployment or Rollout names its ReplicaSets by adding a hash.
            let parent = owner.name.rsplit_once('-').filter(|_| owner.kind == "ReplicaSet").map(|(parent, _)| parent);
            listed.contains(&(&owner.kind, &owner.name))
                || parent
                    .is_some_and(|parent| ["Deployment", "Rollout"].iter().any(|kind| listed.contains(&(kind, parent))))
        });
        if !is_listed {
            *groups.entry(owner.clone().unwrap_or_else(|| Ref::new("Pod", name))).or_default() += 1;
        }
    }
    let reason = |kind: &str| match kind {
        "Pod" => "a bare pod would not come back if it were deleted",
        "DaemonSet" => "a DaemonSet has no replica count; its pods go when their nodes do",
        "Job" => "a Job runs until it finishes",
        "ReplicaSet" | "ReplicationController" => "it belongs to no Deployment",
        _ => "its operator runs it; if its kind has /scale, list it under `kinds`",
    };
    groups.into_iter().take(200).map(|(id, pods)| Leftover { reason: reason(&id.kind).into(), id, pods }).collect()
}
