//! Decides whether a namespace should be awake or asleep now, and which commands it accepts.

pub(crate) mod commands;
pub(crate) mod deferral;
pub(crate) mod group;
pub(crate) mod installations;
pub(crate) mod intent;
pub(crate) mod queue;
pub(crate) mod wake_early;
