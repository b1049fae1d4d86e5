//! What Argo CD, Flux and Helm will do to a sleep, who undid one, and how to stop that.

mod activity;
mod advice;
mod argocd;
mod attribution;
mod deployers;
pub mod doctor;
mod evidence;
mod features;
mod flux;
mod reach;
mod release;
mod ruling;
mod scope;
mod snippet;
mod spared;
mod syncs;
#[cfg(test)]
mod tests;

pub(crate) use activity::Activity;
pub use advice::{advise, withheld_fix};
pub(crate) use advice::{advise_for, fix_for_scale_back_up};
pub use argocd::system_wide_rules;
pub(crate) use attribution::{attribute, is_an_unasked_sync};
pub(crate) use deployers::{ARGOCD_APPLICATIONS, ARGOCD_PROJECTS};
pub use deployers::{ARGOCD_SETTINGS, GitOps};
pub use evidence::evidence;
pub(crate) use evidence::is_off_by_manifest;
pub use features::{Feature, support_in};
pub use release::advise_on_release;
pub(crate) use ruling::Outlook;
pub use ruling::Withheld;
pub use scope::DeployerScope;
pub use snippet::{Snippet, join_fixes};
pub(crate) use spared::Spared;
pub(crate) use syncs::{CopyingDeployer, copying_deployer, may_be_copied, sync_that_would_wait};
