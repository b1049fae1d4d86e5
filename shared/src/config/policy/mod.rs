//! All the settings that apply to one namespace.

mod adjust;
mod derive;
mod types;

pub(super) use derive::{dependencies, idle_length};
pub use types::{Adjustments, HoursSource, Policy, Scope};
