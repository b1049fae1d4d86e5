//! Reads whatever a namespace's plan still lacks, and asks the planner.

use super::reader::{Reader, Sight};
use super::snapshot::Snapshot;
use crate::model::Time;
use crate::model::observed::Observed;
use crate::plan::{self, Plan, Reading, deferral, needs};
use crate::record::Record;

/// The time to plan for.
#[derive(Clone, Copy)]
pub enum When {
    Now,
    At(Time),
}

/// `record` is the snapshot's, with any commands applied. Returns the plan, and all that it was made from.
pub async fn decide(
    reader: &Reader<'_>,
    snapshot: &Snapshot,
    record: &Record,
    mut sight: Sight,
    when: When,
) -> (Plan, Sight) {
    let pass = reader.pass;
    let since = snapshot.backdrop.moment;
    let now = || match when {
        When::Now => pass.now(),
        When::At(time) => time,
    };
    let situation = snapshot.situation(pass, now());
    let intent = plan::intent(record, &situation);
    let reading = if snapshot.is_gone {
        Reading::Nothing
    } else {
        intent.reading(record)
    };
    if sight.reading < reading {
        sight = reader.workloads(&[record], reading).await.pop().unwrap_or_default();
    }
    if reading > Reading::Nothing && sight.seen.gitops.is_none() && needs::deployers(record, &sight.seen) {
        sight = reader
            .workloads_after_deployers(&[record], sight.reading, since)
            .await
            .pop()
            .unwrap_or_default();
    }
    let mut jobs = Observed::NotRead;
    if deferral::may_defer(record, &situation, &intent) {
        jobs = reader.running_jobs(snapshot).await;
    }
    let is_deferred = deferral::defer(record, &situation, &intent, &sight.seen, &jobs).is_some();
    if !is_deferred && sight.seen.backends.is_none() && needs::guards(record, &intent, &sight.seen, situation.now) {
        sight.seen.backends = Some(reader.backends(snapshot).await);
    }
    if !intent.wakes() && needs::has_scale_back_up(record, &sight.seen.workloads) {
        sight.seen.gitops = Some(reader.gitops(since).await);
    }
    // The reads took time, and what is stamped now must not seem older than they are. A wait keeps the time that it
    // was found at, or it could run out here with no safety checks read.
    let situation = if is_deferred {
        situation
    } else {
        snapshot.situation(pass, now())
    };
    (
        plan::plan_with_jobs(record, &situation, &intent, &sight.seen, &jobs),
        sight,
    )
}
