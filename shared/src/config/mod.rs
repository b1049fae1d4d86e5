//! The configuration file and the namespace annotations.

pub mod access;
pub mod clusters;
pub mod endpoint;
mod file;
mod heads_up;
mod hours;
mod kinds;
mod load;
mod matching;
pub mod notify;
mod patterns;
pub mod policy;
mod prices;
pub(crate) mod requirements;
mod settings;
#[cfg(test)]
mod tests;
pub mod traffic;
mod warnings;
pub(crate) mod workloads;

pub use access::Access;
pub use clusters::Cluster;
pub(crate) use endpoint::Discovery;
pub use endpoint::Endpoint;
pub use hours::own::HoursError;
pub use policy::{Adjustments, HoursSource, Policy, Scope};
pub(crate) use prices::Tariff;
pub use prices::{Prices, Pricing};
pub(crate) use settings::CustomKind;
pub use settings::{Config, Rule, Slack};
pub(crate) use traffic::Traffic;
pub use warnings::DaysOff;
pub(crate) use workloads::WorkloadRule;

/// The largest configuration file that is read.
pub const LIMIT_MIB: u64 = 1;
