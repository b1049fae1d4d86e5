//! What a cluster's nodes cost, and why they stay up.

mod budgets;
mod cluster_autoscaler;
mod holdouts;
mod holds;
mod inventory;
mod karpenter;
pub(crate) mod pricing;
mod report;
#[cfg(test)]
mod tests;

pub(crate) use budgets::Budget;
pub(crate) use cluster_autoscaler::AutoscaledGroup;
pub(crate) use holdouts::explain;
pub use holds::Hold;
pub(crate) use inventory::NodeInventory;
pub(crate) use karpenter::Pool;
pub(crate) use report::Depth;
pub use report::{Holdout, NodeReport};
