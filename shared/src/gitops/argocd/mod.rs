//! Argo CD: which Application deploys a workload, and what it does to a sleep.

mod application;
mod fixes;
mod installation;
mod jq;
mod rules;
mod verdict;
mod waves;
mod windows;

pub use application::{Application, Initiator};
pub use installation::ArgoCd;
pub use rules::Cover;
pub use verdict::{Unread, rule};
