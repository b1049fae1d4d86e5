//! The planner makes every decision. It is given what was read, and has no client and no clock.
//!
//! ```text
//! what was read of a cluster ─▶ cluster ─▶ Snapshot ─▶ plan ─▶ Plan
//!                                                       │ ▲
//!                                                  Read ▼ │ Reads
//! ```
//!
//! `cluster` makes a [`Snapshot`] of each namespace and asset, and ties them together. [`plan`] then decides for one
//! snapshot, or says which read it still needs. It works in this order:
//!
//! 1. `goal::commands` stores people's commands, and `holds` brings the automatic holds up to date.
//! 2. `goal::intent` says for each group of workloads whether it should be awake or asleep.
//! 3. `sleeps` moves each entry through the table in `entries::transition`.
//!
//! The reconciler stores the record and then sends the writes. [`settle`] adds their outcomes to the record.

mod action;
pub(crate) mod assets;
pub(crate) mod cluster;
pub(crate) mod entries;
pub(crate) mod goal;
pub(crate) mod groups;
pub mod holds;
pub(crate) mod input;
mod limits;
pub(crate) mod needs;
pub(crate) mod notices;
mod plan;
pub(crate) mod preview;
pub mod progress;
pub(crate) mod retention;
mod sleeps;
pub mod status;
#[cfg(test)]
mod tests;

pub use action::Outcome;
pub(crate) use action::{Action, Plan, Verb};
pub(crate) use cluster::context::{ClusterState, Context, Purpose};
pub(crate) use cluster::snapshot::Snapshot;
pub(crate) use entries::settle::{problems_beyond_the_record, settle};
pub(crate) use entries::sleep::Obstacle;
pub(crate) use goal::intent::intent;
pub use holds::week::{Outline, Week};
pub(crate) use input::index::WorkloadIndex;
pub(crate) use input::reads::{Read, Reads};
pub(crate) use input::workloads::{Reading, Workloads};
pub use limits::{MOST_WORKLOADS, TIER_TIMEOUT};
pub(crate) use plan::{Edit, plan};
