//! Describes a namespace from its record and what was seen.

mod extent;
pub(crate) mod ignored_keys;
mod leftovers;
mod problems;
pub(crate) mod reminder;
mod reverts;
mod silence;
mod summary;
mod workloads;

pub(crate) use leftovers::{leftover, leftovers, load_balancer};
pub(crate) use problems::{lost_counts, may_have_lost_counts};
pub(crate) use reverts::{ever_sleeping, will_be_reverted};
pub use silence::missed_tick;
pub(crate) use summary::{next_sleep, reason, summarize};
pub use workloads::workloads;
