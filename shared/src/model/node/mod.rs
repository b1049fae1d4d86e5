//! Nodes, and what they cost.

mod object;
mod pod;
pub mod rate;

pub use object::Offer;
pub(crate) use object::{DO_NOT_DISRUPT, Node, SCALE_DOWN_DISABLED};
pub(crate) use object::{Level, NodeWatch, Quote, Quotes};
pub(crate) use pod::{CLUSTER_AUTOSCALER, PlacedPod, SAFE_TO_EVICT};
