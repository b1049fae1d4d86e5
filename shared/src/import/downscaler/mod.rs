//! Translates the settings of kube-downscaler and its successor.

pub(crate) mod annotations;
pub(crate) mod custom_kinds;
pub(crate) mod dialect;
pub(crate) mod hours;
pub(crate) mod settings;
