//! A workload, and all that is parsed from its object.

pub(crate) mod delay;
pub(crate) mod field_origin;
mod links;
mod object;
pub mod operator;
pub mod ownership;
pub mod pod;
mod provider;
pub(crate) mod sleep_settings;
pub(crate) mod software;
pub mod timeline;

pub use links::link;
pub(crate) use links::share_pods;
pub(crate) use object::CronSpec;
pub use object::Workload;
pub(crate) use provider::Provider;

pub use super::reference::Ref;
