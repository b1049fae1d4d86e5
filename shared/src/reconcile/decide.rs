//! Reads whatever a namespace's plan still lacks, and asks the planner.

use super::holders::{Refreshed, refresh};

use super::reader::{Reader, Sight};
use super::snapshot::Snapshot;
use crate::model::Command;
use crate::plan::holders::night_work;
use crate::plan::{self, Circumstances, Plan, Reading, commands, deferral, needs};
use crate::record::Record;

/// `record` is the snapshot's, with the `given` commands applied. Returns the plan, and all that it was made from.
pub async fn decide(
    reader: &Reader<'_>,
    snapshot: &Snapshot,
    record: &Record,
    given: &[Command],
    mut sight: Sight,
) -> (Plan, Sight) {
    let pass = reader.pass;
    let since = snapshot.backdrop.moment;

    let situation = snapshot.situation(pass, pass.planned_time());
    let Refreshed { record, intent, doubt } = refresh(reader, snapshot, record, &situation, &mut sight).await;
    let mut circumstances = Circumstances {
        doubt,
        is_told_to_sleep: !intent.wakes() && commands::has_a_new_sleep(snapshot.record(), &record, given),
        ..Circumstances::default()
    };
    if sight.reading > Reading::Nothing && sight.seen.gitops.is_none() && needs::deployers(&record, &sight.seen) {
        sight = reader
            .workloads_after_deployers(&[&record], sight.reading, since)
            .await
            .pop()
            .unwrap_or_default();
    }
    if deferral::may_defer(&record, &situation, &intent) {
        circumstances.jobs = night_work::without_night_work(reader.running_jobs(snapshot).await, &sight.seen);
    }
    let is_deferred = deferral::defer(&record, &situation, &intent, &sight.seen, &circumstances.jobs).is_some();
    let needs_guards = circumstances.is_told_to_sleep || needs::guards(&record, &intent, &sight.seen, situation.now);
    if !is_deferred && sight.seen.backends.is_none() && needs_guards {
        sight.seen.backends = Some(reader.backends(snapshot).await);
    }
    if !intent.wakes() && needs::has_scale_back_up(&record, &sight.seen.workloads) {
        sight.seen.gitops = Some(reader.gitops(since).await);
    }
    // The reads took time, and what is stamped now must not seem older than they are. A wait keeps the time that it
    // was found at, or it could run out here with no safety checks read.
    let situation = if is_deferred {
        situation
    } else {
        snapshot.situation(pass, pass.planned_time())
    };
    (
        plan::plan_in(&record, &situation, &intent, &sight.seen, &circumstances),
        sight,
    )
}
