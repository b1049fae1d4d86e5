//! Weeks with no faults, in which each tick must leave the namespace awake just when something needs it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{TimeDelta, Timelike};
use clusternap_core::model::status::State;
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_core::reconciler::Reconciler;
use clusternap_tests::process::lock;
use fastrand::Rng;
use tokio::time::sleep;

use super::api::SharedWorld;
use super::features::Features;
use super::installations::{handle, stack};
use super::on_a_paused_clock;
use super::uses::{FRONT, Uses, WAKE_FOR, latest_backup};
use super::world::{OFFICE, World};

/// Within this of a change, either state is right.
const EDGE: TimeDelta = TimeDelta::minutes(2);

/// What the test itself has seen and done.
#[derive(Default)]
struct Notes {
    /// The last activity that certainly counts, and the last that may.
    surely_used: Time,
    maybe_used: Time,
    held_until: Time,
    front_held_until: Time,
    was_asleep: bool,
}

impl Notes {
    fn note_state(&mut self, world: &World) {
        // A wake may count as activity, and so may a request that came before it.
        if self.was_asleep && !is_asleep(world) {
            self.maybe_used = world.now();
        }
        self.was_asleep = is_asleep(world);
    }
}

fn is_needed(world: &World, notes: &Notes, used: Time, time: Time) -> bool {
    let uses = &world.uses;
    let is_scheduled = world.namespace.as_ref().unwrap().schedule.is_some() && (8..20).contains(&time.hour());
    let is_in_use = uses.idle_after.is_some_and(|length| time < used + length);
    let is_front_awake = uses.front.is_some_and(|schedule| {
        time < notes.front_held_until || (schedule != "never" && (6..23).contains(&time.hour()))
    });
    let run = latest_backup(time + TimeDelta::minutes(10));
    let is_backing_up = uses.backup_takes.is_some_and(|takes| time < run + takes.min(WAKE_FOR));
    is_scheduled || is_in_use || is_front_awake || is_backing_up || time < notes.held_until
}

/// Passes until one changes nothing, with the pods starting in between.
pub async fn tick(world: &SharedWorld, reconciler: &Reconciler) {
    for _ in 0..7 {
        let before = lock(world).next_version();
        handle(reconciler, Trigger::Tick, 0).await;
        sleep(Duration::from_secs(3)).await;
        let world = &mut *lock(world);
        world.run_controllers();
        let is_front_up = world
            .record_of(FRONT)
            .is_some_and(|it| it.sleep.phase != State::Asleep && it.waits.awaited.is_empty());
        let is_off = world.subjects.iter().any(|subject| subject.owed.is_some());
        assert!(
            !(is_front_up && is_off),
            "front waits for nothing, though its dependency is off"
        );
        if world.next_version() == before + 1 {
            return;
        }
    }
}

async fn act(world: &SharedWorld, reconciler: &Reconciler, notes: &mut Notes, rng: &mut Rng) {
    let now = lock(world).now();
    let until = now + TimeDelta::minutes(rng.i64(5..90));
    let wake = |name: &str| {
        Trigger::Command(Command::new(
            CommandKind::Wake {
                namespace: name.into(),
                until,
            },
            &now.to_string(),
            now,
        ))
    };
    match rng.u8(..10) {
        0 => {
            lock(world).deploy("web");
            notes.surely_used = now;
            // One in a sleep counts from when it is found.
            if !notes.was_asleep {
                return;
            }
        }
        1..4 => {
            lock(world).uses.last_request = Some(now);
            if !notes.was_asleep {
                notes.surely_used = now;
            }
            return;
        }
        4 => return lock(world).turn_on("web", "kubectl", 2),
        5 => {
            handle(reconciler, wake("shop"), 0).await;
            notes.surely_used = now;
            notes.held_until = notes.held_until.max(until);
        }
        6 if lock(world).uses.front.is_some() => {
            handle(reconciler, wake(FRONT), 0).await;
            notes.front_held_until = notes.front_held_until.max(until);
        }
        _ => return,
    }
    tick(world, reconciler).await;
    notes.note_state(&lock(world));
}

fn is_asleep(world: &World) -> bool {
    world
        .record
        .as_ref()
        .is_some_and(|record| record.sleep.phase == State::Asleep)
}

/// Returns how many of its ticks had to find it awake, and how many asleep.
async fn live_a_calm_week(seed: u64) -> [usize; 2] {
    let mut rng = Rng::with_seed(seed);
    let start: Time = "2027-01-04T12:00:00Z".parse().unwrap();
    let mut world = World::new(seed, start);
    world.uses = Uses::of(&Features::of(seed), start);
    let needs_schedule = world.uses.idle_after.is_none() || rng.bool();
    world.namespace.as_mut().unwrap().schedule = needs_schedule.then_some(OFFICE);
    let world = Arc::new(Mutex::new(world));
    let reconciler = stack(&world);
    let mut notes = Notes {
        surely_used: start,
        ..Notes::default()
    };
    let mut checked = [0, 0];
    while lock(&world).now() < start + TimeDelta::weeks(1) {
        act(&world, &reconciler, &mut notes, &mut rng).await;
        sleep(Duration::from_secs(rng.u64(60..4 * 3600))).await;
        tick(&world, &reconciler).await;
        let world = lock(&world);
        let now = world.now();
        assert_eq!(world.violation, None, "SEED={seed}");
        let around = [now - EDGE, now];
        let used = notes.surely_used.max(notes.maybe_used);
        if around
            .iter()
            .all(|time| is_needed(&world, &notes, notes.surely_used, *time))
        {
            assert!(
                world.subjects.iter().all(|it| it.owed.is_none()),
                "SEED={seed}: off at {now}"
            );
            checked[0] += 1;
        } else if !around.iter().any(|time| is_needed(&world, &notes, used + EDGE, *time)) {
            assert!(is_asleep(&world), "SEED={seed}: awake at {now}: {:?}", world.record);
            checked[1] += 1;
        }
        notes.note_state(&world);
    }
    checked
}

#[test]
fn it_is_awake_just_while_something_needs_it() {
    let has_a_holder = |seed: &u64| {
        let features = Features::of(*seed);
        features.idle_after.is_some() || features.dependent.is_some() || features.backup_takes.is_some()
    };
    let weeks: Vec<[usize; 2]> = (0..)
        .filter(has_a_holder)
        .take(24)
        .map(|seed| on_a_paused_clock(live_a_calm_week(seed)))
        .collect();
    for side in 0..2 {
        assert!(weeks.iter().map(|week| week[side]).sum::<usize>() > 250);
    }
}
