//! Follows each deployer to what it deploys, and renders its overlays and charts.

pub(crate) mod application_set;
pub(crate) mod argocd;
pub(crate) mod chart;
pub(crate) mod chart_copy;
pub(crate) mod flux;
pub(crate) mod generators;
pub(crate) mod kustomize;
pub(crate) mod overlay;
pub(crate) mod partial;
pub(crate) mod rendered;
pub(crate) mod roots;
pub(crate) mod sources;
pub(crate) mod walk;
