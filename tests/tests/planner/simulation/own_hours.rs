//! Weeks with no faults, in which each workload must be off just when its own hours and the holds say so.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{TimeDelta, Timelike};
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_tests::process::lock;
use fastrand::Rng;
use tokio::time::sleep;

use super::holders::tick;
use super::installations::{handle, stack};
use super::on_a_paused_clock;
use super::world::World;

fn is_in_its_hours(name: &str, has_own_hours: bool, time: Time) -> bool {
    match name {
        "db" | "api" if has_own_hours => (5..12).contains(&time.hour()),
        "scaler" if has_own_hours => !(6..22).contains(&time.hour()),
        _ => (8..20).contains(&time.hour()),
    }
}

/// Returns how often it checked a workload.
async fn live_a_calm_week(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let start: Time = "2027-01-04T12:00:00Z".parse().unwrap();
    let world = Arc::new(Mutex::new(World::new(seed, start)));
    let reconciler = stack(&world);
    let mut has_own_hours = true;
    let mut held_until = start;
    let mut checked = 0;
    while lock(&world).now() < start + TimeDelta::weeks(1) {
        sleep(Duration::from_secs(rng.u64(60..4 * 3600))).await;
        let now = lock(&world).now();
        // A sleep takes in no newcomer, so the rule changes while all are awake.
        if rng.u8(..8) == 0 {
            held_until = held_until.max(now + TimeDelta::minutes(rng.i64(5..200)));
            let kind = CommandKind::Wake {
                namespace: "shop".into(),
                until: held_until,
            };
            handle(&reconciler, Trigger::Command(Command::new(kind, "dev", now)), 0).await;
            tick(&world, &reconciler).await;
            has_own_hours = rng.u8(..4) > 0;
        }
        lock(&world).has_own_hours = Some(has_own_hours);
        tick(&world, &reconciler).await;

        let world = lock(&world);
        assert_eq!(world.violation, None, "SEED={seed}");
        for name in ["web", "report", "db", "api", "scaler"] {
            let is_needed = |time: Time| time < held_until || is_in_its_hours(name, has_own_hours, time);
            if is_needed(now) == is_needed(world.now()) {
                assert_eq!(
                    !world.subject(name).is_off(),
                    is_needed(now),
                    "SEED={seed}: {name} at {now}: {:?}",
                    world.record
                );
                checked += 1;
            }
        }
    }
    checked
}

#[test]
fn each_workload_keeps_to_its_own_hours() {
    let checked: usize = (0..15).map(|seed| on_a_paused_clock(live_a_calm_week(seed))).sum();
    assert!(checked > 5000, "{checked}");
}
