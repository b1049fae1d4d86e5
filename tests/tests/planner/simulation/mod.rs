//! The real reconciler on a cluster in memory, with a paused clock.

mod api;
mod checkpoint;
mod cloud;
mod dependencies;
mod features;
mod golden;
mod holders;
mod installations;
mod ledger;
mod others;
mod own_hours;
mod plans;
mod reports;
mod stories;
mod story;
mod subject;
mod uses;
mod week;
mod world;

use std::ops::Range;

use clusternap_core::record::Stage;
use features::Features;
use week::{Lived, live_a_week};
use world::Bug;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

fn on_a_paused_clock<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(work)
}

/// For each week its failure, with its seed; or what it came to.
fn simulate(seeds: Range<u64>) -> Vec<Result<Lived, String>> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let share = |thread: usize| -> Vec<Result<Lived, String>> {
        let week = |seed| on_a_paused_clock(live_a_week(seed, Bug::None)).map_err(|it| format!("SEED={seed}: {it}"));
        seeds.clone().skip(thread).step_by(threads).map(week).collect()
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || share(thread))).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// `WEEKS=N` runs more of them, and `SEED=N` repeats one.
#[test]
fn random_weeks_keep_the_promises() {
    let first = setting("SEED").unwrap_or(0);
    let weeks = setting("WEEKS").unwrap_or(if setting("SEED").is_some() { 1 } else { 300 });
    let results = simulate(first..first + weeks);
    let failures: Vec<String> = results.iter().filter_map(|result| result.clone().err()).collect();
    assert!(
        failures.is_empty(),
        "{} weeks failed:\n{}",
        failures.len(),
        failures[..failures.len().min(40)].join("\n")
    );
    let saved: f64 = results.iter().flatten().map(|week| week.core_hours_saved).sum();
    let checked: usize = results.iter().flatten().map(|week| week.checked).sum();
    println!(
        "{} weeks saved {saved:.0} core-hours, and found {checked} workloads awake that had to be",
        results.len()
    );
    // Weeks in which nothing slept, or nothing was needed, would prove nothing.
    assert!(saved >= 100.0 * (results.len() - 1) as f64, "{saved}");
    assert!(checked >= 2 * (results.len() - 1), "{checked}");
}

#[test]
fn planted_bugs_are_caught() {
    for (bug, symptom) in [
        (
            Bug::StoresStage {
                instead_of: Stage::Lingering,
                stores: Stage::Restored,
            },
            "does not owe it",
        ),
        (
            Bug::StoresStage {
                instead_of: Stage::LeftRunning,
                stores: Stage::Waiting,
            },
            "twice in one sleep",
        ),
        (
            Bug::StoresStage {
                instead_of: Stage::Stopping,
                stores: Stage::Off,
            },
            "was blamed",
        ),
        (Bug::HidesItsClock, "were claimed"),
        (Bug::HidesThePause, "after a release"),
    ] {
        let shows = |seed| on_a_paused_clock(live_a_week(seed, bug)).is_err_and(|failure| failure.contains(symptom));
        let can_show = |seed: &u64| !Features::of(*seed).assets;
        assert!((0..2000).filter(can_show).any(shows), "{bug:?}");
    }
}
