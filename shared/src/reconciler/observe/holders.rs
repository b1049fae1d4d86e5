//! Reads what may keep a namespace awake or wake it, at the moment when that matters: deploys, requests and CronJobs.

use std::borrow::Cow;

use super::reader::{NamespaceReads, Reader};
use super::snapshot::Snapshot;
use crate::planner::entries::strays;
use crate::planner::groups::Groups;
use crate::planner::holds::{activity, cronjobs};
use crate::planner::{self, Intent, PlanInput, Reading};
use crate::record::Record;

/// A record whose automatic holds have been brought up to date.
pub(crate) struct Refreshed<'a> {
    pub record: Cow<'a, Record>,

    /// Why the namespace is not known to be idle.
    pub doubt: Option<String>,
}

/// Which workloads a decision on this record has to see.
pub(crate) fn reading(record: &Record, input: &PlanInput<'_>, intent: &Intent) -> Reading {
    if input.gone {
        Reading::Nothing
    } else if activity::is_due(input, intent) || cronjobs::is_due(&Groups::of(record, input)) {
        Reading::Everything
    } else {
        let looks_for_strays = input.policy.looks_for_stray_off_values && input.policy.timetable().is_some();
        let least = if looks_for_strays {
            Reading::Recorded
        } else {
            Reading::Nothing
        };
        Groups::of(record, input).reading().max(least)
    }
}

/// Brings the holds up to date, and `reads` with them.
pub(crate) async fn refresh<'a>(
    reader: &Reader<'_>,
    snapshot: &Snapshot,
    record: &'a Record,
    input: &PlanInput<'_>,
    reads: &mut NamespaceReads,
) -> Refreshed<'a> {
    let mut record = Cow::Borrowed(record);
    // A command may have woken it since the snapshot was taken.
    if input.policy.idle_after.is_some() {
        activity::note_what_is_known(record.to_mut(), input, snapshot.namespace.created);
    }
    let mut intent = planner::intent(&record, input);
    let reading = reading(&record, input, &intent);
    if reads.reading < reading {
        *reads = reader.workloads(&[snapshot], reading).await.pop().unwrap_or_default();
    }
    if let Some(with_strays) = strays::take_in(&record, &reads.seen, input.now) {
        record = Cow::Owned(with_strays);
    }
    if cronjobs::is_due(&Groups::of(&record, input)) && cronjobs::is_in_use(&record, &reads.seen) {
        if cronjobs::needs_backups(&record, &reads.seen, input.now) {
            cronjobs::note_backups(&mut reads.seen, &reader.running_backups(snapshot).await);
        }
        cronjobs::note_runs(record.to_mut(), input, &reads.seen);
        intent = planner::intent(&record, input);
    }
    if activity::is_due(input, &intent) {
        activity::note_deploys(record.to_mut(), input, &reads.seen);
        intent = planner::intent(&record, input);
    }
    let mut doubt = None;
    if activity::needs_requests(&record, input, &intent) {
        let request = reader.last_request(snapshot).await;
        if let Ok(Some(at)) = request {
            activity::note_request(record.to_mut(), input, at);
            intent = planner::intent(&record, input);
        }
        if activity::is_due(input, &intent) {
            doubt = activity::doubt(&reads.seen, request.as_ref().err());
        }
    }
    Refreshed { record, doubt }
}
