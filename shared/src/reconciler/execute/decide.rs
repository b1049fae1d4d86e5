//! Reads whatever a namespace's plan still lacks, and asks the planner.

use crate::model::Command;
use crate::planner::entries::stop_order;
use crate::planner::goal::{commands, deferral};
use crate::planner::groups::Groups;
use crate::planner::holds::cronjobs;
use crate::planner::input::needs;
use crate::planner::{Goal, Plan, Reading, SleepConditions, assets};
use crate::reconciler::observe::holders::{Refreshed, refresh};
use crate::reconciler::observe::reader::{NamespaceReads, Reader};
use crate::reconciler::observe::snapshot::Snapshot;
use crate::record::Record;

/// `record` is the snapshot's, with the `given` commands applied. Returns the plan, and all that it was made from.
pub(crate) async fn decide(
    reader: &Reader<'_>,
    snapshot: &Snapshot,
    record: &Record,
    given: &[Command],
    mut reads: NamespaceReads,
) -> (Plan, NamespaceReads) {
    let pass = reader.pass;
    let since = snapshot.cluster_state.moment;

    let input = snapshot.input(pass, pass.planned_time());
    let Refreshed { mut record, doubt } = refresh(reader, snapshot, record, &input, &mut reads).await;
    if !snapshot.assets_down.is_empty() || !record.waits.awaited.is_empty() {
        let is_to_wake = Groups::of(&record, &input)
            .each
            .iter()
            .any(|(_, intent)| matches!(intent.goal, Goal::Awake { .. }));
        assets::note_awaited(record.to_mut(), &snapshot.assets_down, is_to_wake, input.now);
    }
    let mut circumstances = SleepConditions {
        doubt,
        is_told_to_sleep: commands::has_a_new_sleep(snapshot.record(), &record, given),
        dependents: snapshot.links.dependents.keys().cloned().collect(),
        ..SleepConditions::default()
    };
    let mut parts = Groups::of(&record, &input);
    if reads.reading > Reading::Nothing && reads.seen.gitops.is_none() && needs::deployers(&record, &reads.seen) {
        reads = reader
            .workloads_after_deployers(&[snapshot], reads.reading, since)
            .await
            .pop()
            .unwrap_or_default();
    }
    if parts
        .each
        .iter()
        .any(|(group, intent)| deferral::needs_runs(group, &input, intent))
    {
        circumstances.jobs = cronjobs::without_night_work(reader.running_jobs(snapshot).await, &reads.seen);
    }
    if !snapshot.is_asset()
        && parts.each.iter().any(|(_, intent)| !intent.wakes())
        && stop_order::needs_pods(&record, input.now)
    {
        circumstances.pods = reader.pods_left(snapshot).await;
    }
    let mut is_any_deferred = false;
    let mut needs_guards = false;
    for (group, intent) in &parts.each {
        let seen = parts.view(group, &reads.seen);
        let is_deferred = deferral::defer(group, &input, intent, &seen, &circumstances.jobs).is_some();
        let resleeps = circumstances.is_told_to_sleep && !intent.wakes();
        is_any_deferred |= is_deferred;
        needs_guards |= !is_deferred && (resleeps || needs::guards(group, intent, &seen, &circumstances, input.now));
    }
    if needs_guards && reads.seen.backends.is_none() {
        reads.seen.backends = Some(reader.backends(snapshot).await);
    }
    if needs_guards && !snapshot.is_asset() {
        reader.note_minimums(snapshot, &mut reads.seen.workloads).await;
    }
    let mut sleeping = parts.each.iter().filter(|(_, intent)| !intent.wakes());
    if sleeping.any(|(group, _)| needs::has_scale_back_up(&group.sleep, &reads.seen.workloads)) {
        reads.seen.gitops = Some(reader.gitops(since).await);
    }
    // The reads took time, and what is stamped now must not seem older than they are. A wait keeps the time that it
    // was found at, or it could run out here with no safety checks read.
    let input = if is_any_deferred {
        input
    } else {
        snapshot.input(pass, pass.planned_time())
    };
    parts.input = input;
    (crate::planner::plan_groups(&parts, &reads.seen, &circumstances), reads)
}
