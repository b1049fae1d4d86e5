//! The way from a person's command to the reconciler: intake, permissions and dispatch.

pub mod api;
#[cfg(feature = "intake")]
pub mod batch;
pub mod dispatch;
#[cfg(feature = "intake")]
pub mod history;
#[cfg(feature = "intake")]
pub mod intake;
#[cfg(feature = "intake")]
pub(crate) mod permissions;
#[cfg(test)]
#[cfg(all(feature = "intake", feature = "sqlite"))]
mod tests;
#[cfg(feature = "intake")]
pub mod wake_token;
pub mod wish;

#[cfg(feature = "intake")]
pub use permissions::Identity;
