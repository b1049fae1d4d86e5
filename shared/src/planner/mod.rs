//! The planner. From a record, the time and what was seen, it decides the next record and the writes to make.
//!
//! A plan is made in this order:
//!
//! 1. `holds` brings the automatic holds up to date.
//! 2. `goal` says whether the namespace should be awake or asleep.
//! 3. `input::needs` says what must be read for that.
//! 4. `plan` moves each entry through the table in `entries::transition`.
//!
//! The reconciler stores the record and then sends the writes. `entries::settle` adds their outcomes to the record.

mod action;
pub(crate) mod assets;
pub(crate) mod entries;
pub(crate) mod goal;
pub(crate) mod groups;
pub mod holds;
pub(crate) mod input;
mod limits;
mod plan;
pub(crate) mod progress;
pub(crate) mod retention;

pub mod status;
#[cfg(test)]
mod tests;

pub(crate) use action::{Action, Verb};
pub use action::{Outcome, Plan};
pub(crate) use entries::settle::problems_beyond_the_record;
pub use entries::settle::settle;
pub(crate) use entries::sleep::Obstacle;
pub(crate) use goal::intent::wakes_whatever_its_schedule;
pub(crate) use goal::intent::{Goal, Intent, intent};
pub use holds::week::Week;
pub(crate) use input::index::WorkloadIndex;
pub(crate) use input::needs::has_scale_back_up;
pub(crate) use input::plan_input::PlanInput;
pub(crate) use input::workloads::{Reading, Workloads};
pub use limits::{MOST_WORKLOADS, TIER_TIMEOUT};

pub(crate) use plan::{SleepConditions, plan_groups, record_for_successor};
