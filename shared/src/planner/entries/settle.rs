//! Folds the outcomes of a plan's writes into its record.

use std::collections::{HashMap, HashSet};

use super::transition::{Aim, Observation, Step, transition};
use crate::model::status::State;
use crate::model::status::problem::Problem;
use crate::model::text::{shorten, some_of};
use crate::model::{Event, Ref, Time};
use crate::planner::action::{Action, Outcome, Verb};
use crate::record::{Record, Sleep, Stage};
use crate::savings::meters::{Look, Meters, Pods};

/// Updates a record with the outcomes of its plan's writes.
pub(crate) fn settle(record: &mut Record, results: &[(Action, Outcome)], now: Time) {
    let mut settled = Vec::new();
    let own_hours = record
        .own_hours
        .iter_mut()
        .map(|(name, sleep)| (Some(name.clone()), sleep));
    for (schedule, sleep) in std::iter::once((None, &mut record.sleep)).chain(own_hours) {
        settled.push((schedule, sleep.since, settle_group(sleep, results, now)));
    }
    for (schedule, since, Settled { events, left_on }) in settled {
        for event in events {
            record.note_of_group(schedule.as_deref(), event);
        }
        strike_from_history(record, schedule.as_deref(), since, &left_on);
    }
}

/// What the outcomes mean for the history of one group.
struct Settled<'a> {
    events: Vec<Event>,
    /// The workloads that could not be turned off.
    left_on: HashSet<&'a Ref>,
}

fn settle_group<'a>(sleep: &mut Sleep, results: &'a [(Action, Outcome)], now: Time) -> Settled<'a> {
    let by_id: HashMap<&Ref, &(Action, Outcome)> =
        results.iter().map(|result| (&result.0.workload.id, result)).collect();
    let is_asleep = sleep.phase == State::Asleep;
    let aim = if is_asleep { Aim::StayAsleep } else { Aim::Wake };
    let mut meters = Meters::of(sleep);
    let mut stranded = Vec::new();
    let mut left_on = HashSet::new();
    let had_a_refused_wake = has_a_refused_wake(sleep);
    for entry in &mut sleep.entries {
        let Some((action, outcome)) = by_id.get(&entry.id) else {
            continue;
        };
        // This entry is done with, and the write is that of another group, to which the workload has moved.
        if entry.stage == Stage::Restored && matches!(action.verb, Verb::TurnOff { .. }) {
            continue;
        }
        if let Some(Step::Enter(stage)) = observation(action, outcome).map(|it| transition(entry.stage, it, aim)) {
            entry.enter(stage, now);
            meters.follow(
                entry,
                Look {
                    pods: pods_after(action),
                    is_asleep,
                    last_off: now,
                    now,
                },
            );
        }
        // A write that was never sent says nothing new about an earlier failure.
        if *outcome != Outcome::Stale {
            entry.error = outcome.error().map(|cause| shorten(cause, 240));
            entry.refused = outcome.is_refusal();
            entry.unpermitted = matches!(outcome, Outcome::Unpermitted(_));
        }
        if entry.stage == Stage::Waiting && outcome.is_failure() {
            left_on.insert(&action.workload.id);
        }
        if matches!(action.verb, Verb::Restore(_)) && outcome.is_refusal() {
            stranded.push(shorten(
                &format!("{} ({})", entry.id, outcome.error().unwrap_or_default()),
                300,
            ));
        }
    }
    let mut events = Vec::from_iter(meters.into_event(sleep, now));
    if had_a_refused_wake && !has_a_refused_wake(sleep) {
        sleep.trouble = None;
    }
    if !stranded.is_empty() {
        let message = format!(
            "could not wake {}; it is tried again every tick",
            some_of(stranded.iter())
        );
        events.extend(sleep.first_trouble(message).map(|trouble| Event::new(now, trouble)));
    }
    Settled { events, left_on }
}

/// Whether a wake is under way, and the last write to one of its workloads failed.
fn has_a_refused_wake(sleep: &Sleep) -> bool {
    sleep.phase == State::Waking && sleep.entries_in(Stage::Restoring).any(|entry| entry.error.is_some())
}

/// An entry keeps the failure of the write that its stage is about. These are the failures of other writes.
pub(crate) fn problems_beyond_the_record(record: &Record, results: &[(Action, Outcome)]) -> Option<Problem> {
    let failed: HashSet<&Ref> = results
        .iter()
        .filter(|(_, outcome)| outcome.error().is_some())
        .map(|(action, _)| &action.workload.id)
        .collect();
    let awaits_write = |stage: Stage| matches!(stage, Stage::Waiting | Stage::Stopping | Stage::Restoring);
    let entry = record
        .all_entries()
        .find(|entry| failed.contains(&entry.id) && !awaits_write(entry.stage))?;
    Some(Problem::RequestFailed(format!(
        "{}: {}",
        entry.id,
        entry.error.as_ref()?
    )))
}

/// `None` when the outcome does not tell where the switch is.
fn observation(action: &Action, outcome: &Outcome) -> Option<Observation> {
    match (&action.verb, outcome) {
        (Verb::TurnOff { .. }, Outcome::Done) => Some(Observation::TurnedOff),
        (Verb::TurnOff { retry: false }, Outcome::Stale | Outcome::Failed { .. } | Outcome::Unpermitted(_)) => {
            Some(Observation::NotTurnedOff)
        }
        // The provider has only begun, and a later look tells what came of it.
        (Verb::Restore(_), Outcome::Done) if action.workload.provider.starts_slowly() => None,
        (Verb::Restore(_), Outcome::Done) => Some(Observation::TurnedOn),
        (Verb::Disown, Outcome::Done) if !action.workload.is_off() => Some(Observation::TurnedOn),
        _ => None,
    }
}

/// Kubernetes and AWS are trusted to do what they have accepted. What an operator must act on has to be seen to stop.
fn pods_after(action: &Action) -> Pods {
    let kind = &action.workload.kind;
    let is_trusted = (kind.switch.is_scale() && !kind.needs_crd()) || action.workload.provider.always_stops();
    if is_trusted && matches!(action.verb, Verb::TurnOff { .. }) {
        Pods::Stopped
    } else {
        Pods::Running(action.workload.replicas)
    }
}

/// A sleep is noted before its writes are sent. The history must not say that it turned off what it could not.
fn strike_from_history(record: &mut Record, group: Option<&str>, since: Option<Time>, left_on: &HashSet<&Ref>) {
    if left_on.is_empty() {
        return;
    }
    for event in record
        .events
        .iter_mut()
        .rev()
        .map(|pending| &mut pending.event)
        .filter(|it| Some(it.at) >= since)
    {
        if let Some((schedule, workloads)) = event.what.sleepers_mut()
            && schedule == group
        {
            workloads.retain(|workload| !left_on.contains(&workload.id));
            *event = Event::new(event.at, event.what.clone());
            return;
        }
    }
}
