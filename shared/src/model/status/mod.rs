//! The status of a namespace, with its reasons and problems.

pub mod advice;
pub(crate) mod blame;
mod heartbeat;
mod hold;
mod planned;
pub mod problem;
pub(crate) mod reason;
pub(crate) mod skip;
mod summary;

pub use heartbeat::{Heartbeat, Stray};
pub use hold::HoldStatus;
pub use planned::{ChosenHours, PlannedKind, PlannedStatus};
pub use reason::Reason;
pub(crate) use summary::Leftover;
pub use summary::{
    Detail, Extent, NamespaceStatus, NotReady, State, Summary, Transition, Warning, WorkloadState, WorkloadStatus,
};
