//! The commands that only read a cluster: `status`, `plan`, `doctor`, `forecast` and `nodes`.

pub(crate) mod doctor;
pub(crate) mod error;
pub(crate) mod forecast;
pub(crate) mod inspect;
pub(crate) mod inventory;
pub(crate) mod nodes;
