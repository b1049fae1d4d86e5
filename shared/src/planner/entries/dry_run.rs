//! A dry run: counts what a sleep would save, and touches nothing.

use super::draft::Draft;
use super::sleep::obstacle;
use crate::model::event::{Meter, UsageKind};
use crate::model::status::State;
use crate::model::{Ref, Time, Workload};
use crate::record::{DryRunEntry, Sleep};

pub(crate) fn go_on(draft: &mut Draft<'_>) {
    if has_run_over(&draft.sleep, draft.now) {
        end(draft);
    }
    if draft.sleep.dry_run.meter.is_some() {
        recount(draft);
    } else if let Some(obstacle) = obstacle(draft.listing) {
        draft.blocked = Some(obstacle.to_string());
    } else {
        begin(draft);
    }
    if draft.sleep.dry_run.meter.is_some() {
        let wake = draft.group.scope.next(draft.now, State::Awake);
        draft.sleep.dry_run.ends = wake.into_iter().chain(draft.group.holds.next_start(draft.now)).min();
    }
}

/// Whether a whole waking day has gone by with no tick.
pub(crate) fn has_run_over(sleep: &Sleep, now: Time) -> bool {
    sleep.dry_run.ends.is_some_and(|end| end <= now)
}

fn begin(draft: &mut Draft<'_>) {
    // The forecast's headline counts the same workloads. A sleep waits for a rollout, and then takes it too.
    let would_sleep = |workload: &&Workload| draft.index.would_sleep(workload) && workload.settings.undoing.is_none();
    let as_entry = |workload: &Workload| DryRunEntry {
        id: workload.id.clone(),
        replicas: workload.replicas_saved(),
        requests: workload.requests,
    };
    let sleepers = draft.listing.workloads.iter().filter(would_sleep).map(as_entry);
    draft.sleep.dry_run.entries = sleepers.filter(|it| it.replicas > 0).collect();
    draft.sleep.installation = draft.input.installation.into();
    draft.begin_pricing();
    start_meter(&mut draft.sleep, draft.now);
}

fn start_meter(sleep: &mut Sleep, since: Time) {
    let usage = sleep
        .dry_run
        .entries
        .iter()
        .map(|it| it.requests * it.replicas as f64)
        .sum();
    sleep.dry_run.meter = Some(Meter {
        kind: UsageKind::Projected,
        since,
        usage,
    });
}

/// Stops counting what has been deleted, excluded or scaled down since the last look. A real sleep would not have
/// taken in what was added, so nothing is.
fn recount(draft: &mut Draft<'_>) {
    let mut has_shrunk = false;
    for entry in &mut draft.sleep.dry_run.entries {
        let replicas = match draft.index.get(&entry.id) {
            _ if draft.listing.unreadable.contains_key(&entry.id.kind) => continue,
            Some(workload)
                if workload
                    .target
                    .as_ref()
                    .is_some_and(|it| draft.listing.unreadable.contains_key(&it.kind)) =>
            {
                continue;
            }
            // A real sleep goes on counting a replica whose pod would have lost its node since.
            Some(workload) if !draft.index.is_excluded(workload) => workload.saved_of(workload.replicas),
            _ => 0,
        };
        has_shrunk |= replicas < entry.replicas;
        entry.replicas = entry.replicas.min(replicas);
    }
    if has_shrunk {
        draft.sleep.dry_run.entries.retain(|it| it.replicas > 0);
        let changed = stop_meter(draft, draft.input.last_look.unwrap_or(draft.now).min(draft.now));
        start_meter(&mut draft.sleep, changed);
    }
}

/// Returns when it stopped, which is never after the sleep would have ended.
fn stop_meter(draft: &mut Draft<'_>, until: Time) -> Time {
    let until = draft.sleep.dry_run.ends.map_or(until, |end| end.min(until));
    let Some(meter) = draft.sleep.dry_run.meter.take() else {
        return until;
    };
    let span = meter.until(until);
    let stopped = span.to;
    draft.meters.add(span);
    stopped
}

pub(crate) fn end(draft: &mut Draft<'_>) {
    if draft.sleep.dry_run.meter.is_none() {
        return;
    }
    recount(draft);
    stop_meter(draft, draft.now);
    draft.meters.add_uncounted(without_requests(&draft.sleep));
    draft.sleep.dry_run.entries.clear();
    draft.sleep.dry_run.ends = None;
}

pub(crate) fn without_requests(sleep: &Sleep) -> Vec<Ref> {
    let uncounted = sleep.dry_run.entries.iter().filter(|it| it.requests.is_zero());
    uncounted.map(|it| it.id.clone()).collect()
}
