//! Argo CD: which Application deploys a workload, and what it does to a sleep.

mod application;
mod fixes;
mod freezes;
mod installation;
mod jq;
mod rules;
mod verdict;
mod waves;
mod windows;

pub(crate) use application::{Application, Initiator};
pub(crate) use freezes::other_ignored_fields;
pub use freezes::system_wide_rules;
pub(crate) use installation::ArgoCd;
pub(crate) use rules::Cover;
pub(crate) use verdict::{Unread, rule};
