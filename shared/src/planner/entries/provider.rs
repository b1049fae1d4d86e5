//! The two questions whose answers depend on a workload's provider.

use super::draft::Draft;
use super::transition::{Aim, ObservedState};
use super::{aws, kubernetes};
use crate::gitops;
use crate::model::workload::Provider;
use crate::model::{Blame, Time, Workload};
use crate::record::Entry;

/// What the reads showed of an entry's workload.
pub(super) fn observed_state(draft: &Draft<'_>, entry: &Entry, aim: Aim) -> ObservedState {
    match draft.index.get(&entry.id).map(|workload| &workload.provider) {
        Some(Provider::Aws(asset)) => aws::observed_state(entry, asset, aim, draft.now),
        Some(Provider::Kubernetes) | None => kubernetes::observed_state(entry, draft.listing, &draft.index, aim),
    }
}

/// Who started a workload that was off. `at` is the best guess at when.
pub(super) fn blame(draft: &Draft<'_>, entry: &Entry, running: &Workload, at: Time) -> Blame {
    match &running.provider {
        Provider::Aws(asset) => aws::blame(entry, asset, at, draft.now),
        Provider::Kubernetes => {
            let template_changed = entry.template != running.template;
            gitops::attribute(
                running,
                template_changed,
                draft.listing.gitops.as_deref(),
                entry.since,
                at,
            )
        }
    }
}
