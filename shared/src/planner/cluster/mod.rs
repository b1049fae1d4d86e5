//! Makes a snapshot of each namespace and asset from what was read of a cluster, and chooses those that a pass works on.

pub(crate) mod assets;
pub(crate) mod context;
pub(crate) mod departure;
pub(crate) mod installations;
mod links;
pub(crate) mod selection;
pub(crate) mod snapshot;

pub(crate) use links::link;
