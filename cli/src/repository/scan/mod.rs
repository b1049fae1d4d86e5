//! Finds and reads the files of a repository, within the bounds that `doctor -f` was given.

pub(crate) mod bounds;
pub(crate) mod catalog;
pub(crate) mod checkouts;
pub(crate) mod configuration;
pub(crate) mod exclusions;
pub(crate) mod kustomization;
pub(crate) mod manifest;
pub(crate) mod obstacle;
pub(crate) mod parts;
pub(crate) mod tools;
pub(crate) mod unreadable;
