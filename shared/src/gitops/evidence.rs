//! Whether a live workload's manifest sets its switch. The cluster shows that only at times.

use crate::model::kind::ROLLOUT;
use crate::model::workload::ownership::{HELM_CONTROLLER, Manager, ROLLOUTS_CONTROLLER};
use crate::model::{Time, Workload};
use crate::record::Evidence;

/// Whether the manifest declares the switch, from the live object and what was known before.
///
/// A sleep leaves the field with no owner, so "no owner" says nothing once there has been one. An `Update`
/// owner says little either: client-side tools own the fields that the server defaulted.
pub fn evidence(workload: &Workload, before: Option<&Evidence>, now: Time) -> Option<Evidence> {
    let ownership = &workload.ownership;
    let appliers = || ownership.managers.iter().filter(|manager| manager.applied);
    let applied = appliers().filter_map(|manager| manager.time).max();
    let has_applied_since = appliers().next().is_some() && before.is_none_or(|before| before.applied != applied);
    let is_unset = workload.value.is_null() && !workload.kind.switch.is_scale();
    let declared = if appliers().any(|manager| manager.owns_switch) {
        Some(true)
    } else if ownership.last_applied_sets.is_some() {
        ownership.last_applied_sets
    } else if is_unset || was_defaulted_by_operator(workload) || (has_applied_since && ownership.author().is_none()) {
        Some(false)
    } else if ownership.author().is_some_and(Manager::is_argocd) && !has_default_value(workload) {
        Some(true)
    } else {
        return before.cloned().or(Some(Evidence {
            declared: None,
            seen: now,
            applied,
            was_synced_unasked: false,
        }));
    };
    Some(Evidence {
        declared,
        seen: now,
        applied,
        was_synced_unasked: false,
    })
}

/// Whether the switch was missing until the Rollouts controller filled it in.
pub(crate) fn was_defaulted_by_operator(workload: &Workload) -> bool {
    workload.kind.name == ROLLOUT
        && workload
            .ownership
            .author()
            .is_some_and(|it| it.name == ROLLOUTS_CONTROLLER)
}

/// The values that the API server gives a missing count and a missing `suspend`.
fn has_default_value(workload: &Workload) -> bool {
    workload.value == 1 || workload.value == false
}

/// Whether a live workload is off because its manifest says so, and not because someone turned it off by hand.
pub(crate) fn is_off_by_manifest(workload: &Workload) -> bool {
    let applies_manifests = |manager: &Manager| {
        let is_tool = ["helm", "kubectl-client-side-apply", HELM_CONTROLLER].contains(&manager.name.as_str());
        manager.applied || manager.is_argocd() || is_tool
    };
    workload.is_off()
        && workload
            .ownership
            .managers
            .iter()
            .any(|it| it.owns_switch && applies_manifests(it))
}
