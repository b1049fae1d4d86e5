//! Marks the workloads whose sleep GitOps would undo, so that no saving is promised for them.

use std::collections::HashMap;

use super::workloads::Workloads;
use crate::gitops::GitOps;
use crate::model::Ref;
use crate::model::status::advice::{Advice, Verdict};
use crate::model::workload::sleep_settings::Undoing;

/// `advice` has `doctor`'s verdicts on the workloads.
pub(crate) fn note_verdicts(listing: &mut Workloads, advice: &[Advice], gitops: &GitOps) {
    let by_id: HashMap<&Ref, &Advice> = advice.iter().map(|advice| (&advice.id, advice)).collect();
    let mut undoings: HashMap<Ref, Undoing> = HashMap::new();
    for workload in &listing.workloads {
        let Some(advice) = by_id.get(&workload.id) else {
            continue;
        };
        let is_certain = advice.verdict == Verdict::Reverted;
        // Helm and kubectl act only when someone deploys, whatever else is unknown about them.
        if is_certain || (advice.verdict == Verdict::Unknown && gitops.has_a_controller_for(workload)) {
            let reason = advice.reason.clone();
            undoings.insert(workload.id.clone(), Undoing { is_certain, reason });
        }
    }
    for workload in &mut listing.workloads {
        // A scaler's pause saves nothing if its target is scaled back up.
        let found = workload
            .target
            .iter()
            .chain([&workload.id])
            .filter_map(|id| undoings.get(id));
        workload.settings.undoing = found.max_by_key(|it| it.is_certain).cloned().map(Box::new);
    }
    listing.has_verdicts = true;
}
