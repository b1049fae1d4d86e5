//! Writes the workloads that another tool has asleep into a record, so that ClusterNap wakes them.

use std::collections::BTreeMap;

use super::translation::Sleeper;
use crate::config::Policy;
use crate::config::workloads::own_schedules;
use crate::model::event::Original;
use crate::model::namespace::PEER_ORIGINAL;
use crate::model::status::{Reason, State};
use crate::model::workload::link;
use crate::model::{Event, EventKind, Time, Workload};
use crate::planner::input::sleep_settings;
use crate::record::{Entry, Record, Sleep, Stage};

/// Adds the sleepers that are still asleep to the record, and returns each of those with its workload.
pub(crate) fn adopt<'a>(
    record: &mut Record,
    workloads: &'a mut [Workload],
    sleepers: &[&Sleeper],
    policy: &Policy,
    installation: &str,
    now: Time,
) -> Vec<(Sleeper, &'a Workload)> {
    link(workloads);
    sleep_settings::apply(workloads, policy, record);
    let workloads = &*workloads;
    let pair = |sleeper: &&Sleeper| {
        let workload = workloads
            .iter()
            .find(|it| it.id == sleeper.id && is_still_asleep(it, sleeper))?;
        Some((Sleeper::clone(sleeper), workload))
    };
    let taken: Vec<(Sleeper, &Workload)> = sleepers.iter().filter_map(pair).collect();
    let mut by_schedule: BTreeMap<Option<&str>, Vec<Entry>> = BTreeMap::new();
    for (sleeper, workload) in &taken {
        by_schedule
            .entry(workload.settings.schedule.as_deref())
            .or_default()
            .push(entry(sleeper, workload, now));
    }
    for (schedule, entries) in by_schedule {
        let timetable = schedule.map_or(policy.timetable(), |name| {
            own_schedules(&policy.workloads).get(name).copied()
        });
        let wake = timetable
            .filter(|it| !it.is_awake(now))
            .and_then(|it| it.next(now, State::Awake));
        // With no sleep to continue, it is due at once and the next tick wakes it.
        enrol(record, installation, schedule, entries, wake.unwrap_or(now), now);
    }
    taken
}

/// Adds entries to the sleep of one group, and begins that sleep if none is under way.
fn enrol(record: &mut Record, installation: &str, schedule: Option<&str>, entries: Vec<Entry>, wake: Time, now: Time) {
    let sleep = match schedule {
        Some(name) => record
            .own_hours
            .entry(name.into())
            .or_insert_with(|| Sleep::new(installation)),
        None => &mut record.sleep,
    };
    let workloads = entries
        .iter()
        .map(|it| Original {
            id: it.id.clone(),
            original: it.original.clone(),
        })
        .collect();
    sleep
        .entries
        .retain(|known| entries.iter().all(|entry| entry.id != known.id));
    sleep.entries.extend(entries);
    if sleep.phase != State::Asleep {
        sleep.enter(State::Asleep, now);
        sleep.wake_at = Some(wake);
        sleep.installation = installation.into();
    }
    let until = sleep.wake_at;
    record.note_of_group(
        schedule,
        Event::new(
            now,
            EventKind::Slept {
                why: Reason::Adopted,
                until,
                workloads,
            },
        ),
    );
}

/// One that runs again has nothing to be woken to. The downscaler's annotation goes at its wake, so while that is
/// there any smaller count is its doing.
fn is_still_asleep(workload: &Workload, sleeper: &Sleeper) -> bool {
    let is_smaller = workload.kind.has_a_sleep_size() && Some(workload.replicas) < sleeper.original.as_i64();
    let is_at_its_size =
        workload.replicas == workload.settings.size || workload.annotations.contains_key(PEER_ORIGINAL);
    workload.value != sleeper.original && (workload.is_off() || (is_smaller && is_at_its_size))
}

fn entry(sleeper: &Sleeper, workload: &Workload, now: Time) -> Entry {
    let mut by_day = workload.clone();
    by_day.settings.size = if workload.kind.has_a_sleep_size() {
        workload.replicas
    } else {
        0
    };
    by_day.value = sleeper.original.clone();
    by_day.replicas = sleeper.original.as_i64().unwrap_or(workload.replicas);
    Entry::of(&by_day, Stage::Off, now)
}
