//! Writes what a pass did to the ledger: history, savings, status and notices.

pub(crate) mod all;
pub(crate) mod cleanup;
pub(crate) mod event_rows;
pub(crate) mod heartbeat;
pub(crate) mod maintenance;
pub(crate) mod node_rows;
pub(crate) mod renames;
pub(crate) mod status_rows;
pub(crate) mod tracker;
mod writes;
