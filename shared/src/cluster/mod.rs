//! Everything that talks to a Kubernetes API server.

mod api;
mod connect;
mod deployers;
pub mod eks;
mod error;
mod guards;
mod inventory;
mod link;
mod pacing;
mod paths;
mod peers;
mod prometheus;
mod records;
mod rights;
mod routes;
mod switches;

pub use api::Api;
pub use connect::Connector;
pub use error::{ApiError, Failure, REQUEST_DEADLINE, found};
pub use guards::Callees;
pub use inventory::{Groups, MOST_NAMESPACES};
pub use link::Transport;
pub(crate) use pacing::PATIENCE;
pub use records::{Home, Stored};
