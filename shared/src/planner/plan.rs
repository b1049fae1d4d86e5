//! The planner's entry point.

use super::action::Plan;
use super::cluster::snapshot::Snapshot;
use super::entries::{stop_order, strays};
use super::goal::intent::{Goal, intent};
use super::goal::{commands, installations, wake_early};
use super::groups::{Groups, note_unused_hours};
use super::holds::{activity, cronjobs};
use super::input::plan_input::PlanInput;
use super::input::reads::{Read, Reads};
use super::input::workloads::Reading;
use super::sleeps::{SleepConditions, plan_groups};
use super::{assets, needs};
use crate::model::observed::Observed;
use crate::model::{Command, Time};
use crate::record::{ManualSleep, Record};

/// A change to the record that comes from a person, and not from the planner.
#[derive(Clone, Copy)]
pub(crate) enum Edit<'a> {
    Nothing,
    Commands(&'a [Command]),
    /// Takes back a `sleep` that could turn nothing off, by the record that it found.
    WithdrawSleep {
        failed: &'a ManualSleep,
        before: &'a Record,
    },
}

/// Decides the next record of one namespace or asset, and the writes to send.
///
/// If the decision depends on something that `reads` lacks, the error is the read to make. The caller makes that read
/// and calls again. A read is repeated only if a new list of the workloads has replaced its result.
pub(crate) fn plan(snapshot: &Snapshot, edit: Edit<'_>, reads: &Reads, now: Time) -> Result<Plan, Read> {
    let input = snapshot.input(now);
    let given = match edit {
        Edit::Commands(given) if !snapshot.is_gone => given,
        _ => &[],
    };
    let plan_with = |sleeps_refused: Option<&str>| {
        let (mut record, refusals) = commands::apply(snapshot.record(), &input, given, sleeps_refused);
        if let Edit::WithdrawSleep { failed, before } = edit {
            record.withdraw_sleep(failed, before, now);
        }
        let is_told_to_sleep = commands::has_a_new_sleep(snapshot.record(), &record, given);
        let policy = snapshot.policy.adjusted(record.adjustments());
        let input = PlanInput {
            policy: &policy,
            ..input
        };
        if policy.adjustments != snapshot.policy.adjustments {
            installations::claim_all(&mut record, &input);
        }
        let mut plan = plan_record(snapshot, record, is_told_to_sleep, reads, &input)?;
        wake_early::learn(&snapshot.record().sleep, &mut plan.record, &input);
        plan.record.holds.forget_old_plans(now);
        Ok(Plan { refusals, ..plan })
    };
    let plan = plan_with(snapshot.why_it_takes_no_sleep())?;
    // A `sleep` that cannot be carried out must leave no trace, or a later tick would carry it out.
    if commands::has_accepted_a_sleep(given, &plan.refusals)
        && let Some(cause) = commands::why_plan_fails_to_sleep(&plan, &reads.listing)
    {
        return plan_with(Some(&cause));
    }
    Ok(plan)
}

/// Plans from a record that has the commands in it.
fn plan_record(
    snapshot: &Snapshot,
    mut record: Record,
    is_told_to_sleep: bool,
    reads: &Reads,
    input: &PlanInput<'_>,
) -> Result<Plan, Read> {
    let listing = &reads.listing;
    // A command may have woken the namespace since the snapshot was taken.
    activity::note_what_is_known(&mut record, input, snapshot.namespace.created);
    let doubt = refresh_holds(&mut record, reads, input)?;

    let groups = Groups::of(&record, input);
    let has_read_deployers = listing.gitops.is_some();
    let sleeping = || groups.each.iter().filter(|(_, intent)| !intent.wakes());
    Read::WorkloadsAfterDeployers
        .ask_if(reads.reading > Reading::Nothing && !has_read_deployers && needs::deployers(&record, listing))?;
    let needs_runs = needs::runs(&groups);
    Read::Runs.ask_if(needs_runs && reads.runs.is_unread())?;
    Read::Pods
        .ask_if(reads.pods.is_unread() && sleeping().next().is_some() && stop_order::needs_pods(&record, input.now))?;
    let conditions = SleepConditions {
        jobs: if needs_runs {
            cronjobs::without_timed_jobs(reads.runs.clone(), listing)
        } else {
            Observed::NotRead
        },
        doubt,
        is_told_to_sleep,
        pods: &reads.pods,
        dependents: snapshot.links.dependents.keys().cloned().collect(),
    };
    if needs::guards(&groups, listing, &conditions) {
        Read::Backends.ask_if(listing.backends.is_unread())?;
        // While a failed read keeps the sleep from beginning, every tick comes here, and whole pods are large.
        let is_in_doubt = conditions.doubt.is_some() && groups.each.len() == 1 && !is_told_to_sleep;
        if !is_in_doubt && !matches!(listing.backends, Observed::Failed(_)) {
            Read::Usage.ask_if(!listing.is_measured)?;
            Read::Verdicts.ask_if(input.policy.dry_run && !listing.has_verdicts)?;
        }
    }

    let has_scale_back_up = sleeping().any(|(group, _)| needs::has_scale_back_up(&group.sleep, &listing.workloads));
    Read::Deployers.ask_if(has_scale_back_up && !has_read_deployers)?;

    let mut next = record.clone();
    let is_to_wake = groups
        .each
        .iter()
        .any(|(_, intent)| matches!(intent.goal, Goal::Awake { .. }));
    assets::note_awaited(&mut next.waits, &snapshot.assets_down, is_to_wake, input.now);
    if reads.reading == Reading::Everything && input.policy.scope.may_sleep() {
        note_unused_hours(&mut next, input.policy, listing);
    }
    let plan = plan_groups(next, &groups, listing, &conditions);
    // No write waits for a read that only explains why pods are late.
    Read::Delays.ask_if(plan.actions.is_empty() && needs::delays(&record, listing, input.now))?;
    Ok(plan)
}

/// Brings the holds for CronJobs, deploys and requests up to date. Each is looked for only when it could change what
/// should be true. Returns why the namespace is not known to be idle, if that is in doubt.
fn refresh_holds(record: &mut Record, reads: &Reads, input: &PlanInput<'_>) -> Result<Option<String>, Read> {
    let listing = &reads.listing;
    let groups = Groups::of(record, input);
    let reading = needs::workloads(&groups);
    Read::Workloads(reading).ask_if(reads.reading < reading)?;
    let runs_are_due = cronjobs::is_due(&groups);

    strays::take_in(record, listing, input.now);
    if runs_are_due && cronjobs::is_in_use(record, listing) {
        Read::Backups.ask_if(!listing.has_backups && cronjobs::needs_backups(record, listing, input.now))?;
        cronjobs::note_runs(record, input, listing);
    }
    if input.policy.idle_after.is_none() {
        return Ok(None);
    }
    if activity::is_due(input, &intent(record, input)) {
        activity::note_deploys(record, input, listing);
    }
    if !activity::needs_requests(record, input, &intent(record, input)) {
        return Ok(None);
    }
    Read::LastRequest.ask_if(reads.last_request.is_unread())?;
    if let Observed::Known(Some(at)) = reads.last_request {
        activity::note_request(record, input, at);
    }
    let is_still_due = activity::is_due(input, &intent(record, input));
    Ok(activity::doubt(listing, &reads.last_request).filter(|_| is_still_due))
}
