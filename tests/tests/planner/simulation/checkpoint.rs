//! A calm moment in a random week, at which two things must be so: whatever is needed is awake on time, and the
//! installations do not undo each other.

use std::time::Duration;

use chrono::{TimeDelta, Timelike};
use clusternap_core::model::status::{PlannedKind, State};
use clusternap_core::model::{Time, Trigger};
use clusternap_core::reconciler::Reconciler;
use clusternap_tests::process::lock;
use tokio::time::sleep;

use super::api::SharedWorld;
use super::installations::handle;
use super::plans;
use super::subject::Subject;
use super::uses::{BASE, FRONT, WAKE_FOR, latest_backup};
use super::world::{OFFICE, World};

/// The hours at which something becomes needed: a CronJob's run, and the start of some schedule.
pub const WAKING_HOURS: [u32; 6] = [2, 5, 6, 8, 9, 22];
/// Enough rounds of ticks for a dependency and every tier to wake, and for a dependency to fall asleep.
const MOST_ROUNDS: usize = 12;

/// Whether a holder needs every workload of `shop` awake.
fn is_held(world: &World, now: Time) -> bool {
    let holds = world.record.as_ref().map(|record| &record.holds);
    let last_sleep = holds
        .and_then(|holds| holds.manual_sleep.as_ref())
        .map(|sleep| sleep.issued);
    let mut placed = holds.iter().flat_map(|holds| holds.placed.values());
    let by_a_person = placed.any(|hold| now < hold.until && Some(hold.issued) > last_sleep);
    let by_its_dependent = world.uses.front.is_some() && !world.is_asleep(FRONT) && !world.file.is_broken;
    let run = latest_backup(now);
    let is_backing_up = world
        .uses
        .backup_takes
        .is_some_and(|takes| now < run + takes.min(WAKE_FOR));
    let by_a_plan = plans::under_way(world, PlannedKind::Hold, now).any(|it| Some(it.from.max(it.issued)) > last_sleep);
    by_a_person || by_a_plan || by_its_dependent || (is_backing_up && last_sleep < Some(run - TimeDelta::minutes(10)))
}

/// Whether every installation's file has the workload within its hours.
fn is_in_its_hours(world: &World, subject: &Subject, now: Time) -> bool {
    let Some(namespace) = &world.namespace else {
        return false;
    };
    let manual_sleep = world
        .record
        .as_ref()
        .and_then(|record| record.holds.manual_sleep.as_ref());
    if namespace.schedule != Some(OFFICE) || world.file.is_broken || manual_sleep.is_some_and(|it| now < it.until) {
        return false;
    }
    if plans::under_way(world, PlannedKind::Sleep, now).next().is_some() {
        return false;
    }
    let hour = now.hour();
    let usual = plans::chosen_hours(world).unwrap_or(8..20);
    let by_the_stack = match subject.name {
        _ if world.has_own_hours != Some(true) || namespace.is_dry_run => usual.contains(&hour),
        "db" | "api" | "widget" => (world.file.early_start()..12).contains(&hour),
        "worker" | "scaler" => !(6..22).contains(&hour),
        _ => usual.contains(&hour),
    };
    let by_the_other = if subject.name == "db" { 9..23 } else { usual }.contains(&hour);
    by_the_stack && (by_the_other || !world.has_second_installation)
}

/// The workloads that must be awake at this time.
fn needed(world: &World, now: Time) -> Vec<&'static str> {
    let is_held = is_held(world, now);
    let needed = world
        .subjects
        .iter()
        .filter(|it| is_held || is_in_its_hours(world, it, now));
    needed.map(|subject| subject.name).collect()
}

/// Something that is needed, and is still off.
fn what_is_late(world: &World, needed_at_first: &[&str]) -> Option<&'static str> {
    let mut needed = needed(world, world.now());
    needed.retain(|name| needed_at_first.contains(name));
    let needs_base = !needed.is_empty() && world.file.depends_on_base && !world.file.is_broken;
    let late = needed.into_iter().find(|name| world.subject(name).owed.is_some());
    late.or((needs_base && world.is_asleep(BASE)).then_some(BASE))
}

/// What a fight between two installations would keep changing: the writes to workloads, and the phases.
fn activity(world: &World) -> (usize, Vec<(State, Option<Time>)>) {
    let records = Vec::from_iter(["shop", FRONT, BASE].iter().filter_map(|name| world.record_of(name)));
    let sleeps = records.iter().flat_map(|record| record.sleeps());
    (world.writes.len(), sleeps.map(|it| (it.phase, it.since)).collect())
}

/// Has the installations tick in turn until nothing changes any more. Returns how many workloads had to be awake.
/// No fault may be under way.
pub async fn check(world: &SharedWorld, installations: &[&Reconciler]) -> usize {
    let (needed, has_assets) = {
        let world = &mut *lock(world);
        world.trace(|| "a checkpoint begins".into());
        (needed(world, world.now()), world.aws.is_some())
    };
    let mut is_settled = false;
    for _ in 0..MOST_ROUNDS {
        let before = activity(&lock(world));
        for installation in installations {
            handle(installation, Trigger::Tick, 0).await;
            lock(world).run_controllers();
        }
        is_settled = activity(&lock(world)) == before;
        let is_late = what_is_late(&lock(world), &needed).is_some();
        if is_settled && !is_late {
            return needed.len();
        }
        // A node group or a database that was not started ahead of time takes minutes.
        sleep(Duration::from_secs(if is_settled && has_assets { 360 } else { 3 })).await;
    }
    let world = &mut *lock(world);
    match what_is_late(world, &needed) {
        Some(name) if is_settled => world.fail(format!("{name} is needed, and is not awake")),
        _ => world.fail("the installations keep undoing each other".into()),
    }
    0
}
