//! Gives each workload in the files a verdict.

pub(crate) mod broken;
pub(crate) mod controllers;
pub(crate) mod doubts;
pub(crate) mod guesses;
pub(crate) mod installations;
pub(crate) mod marks;
pub(crate) mod scopes;
pub(crate) mod surroundings;
pub(crate) mod verdicts;
pub(crate) mod workloads;
