//! Reads a cluster for the planner.

mod assets;
pub(crate) mod cluster;
mod fetch;
pub(crate) mod fresh;
pub(crate) mod reader;
