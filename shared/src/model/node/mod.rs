//! Nodes, and what they cost.

mod object;
mod pod;
pub mod rate;

pub use object::Offer;
pub(crate) use object::{DO_NOT_DISRUPT, Level, Node, NodeWatch, Quote, Quotes, SCALE_DOWN_DISABLED};
pub(crate) use pod::{CLUSTER_AUTOSCALER, PlacedPod, SAFE_TO_EVICT};
