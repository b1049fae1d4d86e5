//! What the planner is given: the policy, the workloads, and the other reads.

pub(crate) mod delays;
pub(crate) mod index;
pub(crate) mod kinds;
pub(crate) mod plan_input;
pub(crate) mod reads;
pub(crate) mod sleep_settings;
pub(crate) mod usage;
pub(crate) mod verdicts;
pub(crate) mod workloads;
