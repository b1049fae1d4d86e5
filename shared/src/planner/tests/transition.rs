//! What must hold of every row of the table.

use crate::planner::entries::transition::{Aim, Observation, ObservedState, Step, StopWrite, transition};
use crate::record::Stage;

fn every_row() -> impl Iterator<Item = (Stage, ObservedState, Aim, Step)> {
    use ObservedState::*;
    use Stage::{LeftRunning, Lingering, Restored, Restoring, Stopping, Waiting};
    let running = [
        StopWrite::Pending,
        StopWrite::Unclear,
        StopWrite::Overtaken,
        StopWrite::Over,
    ]
    .map(Running);
    let others = [
        Unlisted,
        Missing,
        MissingWithTargetOff,
        Off,
        OffAndExcluded,
        OffWithTargetRunning,
        OffByAnother,
        RunningAndExcluded,
    ];
    let mut rows = Vec::new();
    for stage in [
        Waiting,
        Stopping,
        Stage::Off,
        LeftRunning,
        Restoring,
        Restored,
        Lingering,
    ] {
        for state in running.into_iter().chain(others) {
            for aim in [Aim::BeginSleep, Aim::StayAsleep, Aim::Wake] {
                rows.push((stage, state, aim, transition(stage, Observation::Seen(state), aim)));
            }
        }
    }
    rows.into_iter()
}

#[test]
fn a_count_is_let_go_only_once_its_workload_has_run_and_no_zero_can_land() {
    for (stage, state, aim, step) in every_row().filter(|(stage, ..)| stage.is_owed()) {
        let lets_go = matches!(step, Step::Forget | Step::Enter(Stage::Waiting | Stage::Restored));
        let is_safe = matches!(
            state,
            ObservedState::Running(StopWrite::Overtaken | StopWrite::Over)
                | ObservedState::RunningAndExcluded
                | ObservedState::OffByAnother
        );
        assert!(!lets_go || is_safe, "{stage:?} {state:?} {aim:?}");
    }
}

#[test]
fn nothing_is_turned_off_twice_and_nothing_is_started_that_is_not_owed() {
    for (stage, state, aim, step) in every_row() {
        let is_fine = match step {
            Step::TurnOff => aim == Aim::StayAsleep && matches!(stage, Stage::Waiting | Stage::Stopping),
            Step::Restore | Step::TakeOverTarget => stage.is_owed(),
            _ => true,
        };
        assert!(is_fine, "{stage:?} {state:?} {aim:?}");
    }
}

#[test]
fn a_failed_list_moves_nothing_that_is_owed() {
    for (stage, _, aim, step) in
        every_row().filter(|(stage, state, ..)| stage.is_owed() && *state == ObservedState::Unlisted)
    {
        assert_eq!(step, Step::Stay, "{stage:?} {aim:?}");
    }
}

#[test]
fn a_database_that_someone_else_has_stopped_is_never_started() {
    for (stage, _, aim, step) in every_row().filter(|(_, state, ..)| *state == ObservedState::OffByAnother) {
        assert!(matches!(step, Step::Forget | Step::Stay), "{stage:?} {aim:?}");
    }
}
