//! Commands, and the namespaces that they select.

mod deed;
mod denial;
mod request;
pub mod selection;
pub mod selector;

pub use deed::Deed;
pub use denial::Denial;
pub use request::{
    Bulk, Command, CommandKind, DEFAULT_HOLD, Progress, ReconcileRequest, Seen, TrackedCommand, Trigger, holder_name,
    new_id,
};
