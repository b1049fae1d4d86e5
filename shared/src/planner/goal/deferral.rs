//! A scheduled sleep waits, for a bounded time, for work that it would break.
//!
//! A Job or a Workflow would lose its database halfway through. Once the time is up, the rest of the namespace sleeps,
//! and only the databases go on waiting.
//!
//! A first install is waited for too. `helm install --wait` would take zero replicas for ready, and
//! report a release as deployed that has never run.

use super::group::Group;
use super::intent::Intent;
use crate::config::Policy;
use crate::model::observed::Observed;
use crate::model::status::State;
use crate::model::{Ref, Time};
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Workloads;
use crate::planner::limits::NAMED;
use crate::record::Deferral;

/// When the sleep begins, whatever still runs.
pub(crate) fn deadline(deferral: &Deferral, policy: &Policy) -> Time {
    deferral.since + policy.wait_for_jobs
}

fn waiting_since(group: &Group<'_>, now: Time) -> Time {
    group.sleep.deferral.as_ref().map_or(now, |deferral| deferral.since)
}

/// Whether a sleep is about to begin that does not cut runs short. A person's `sleep` never waits.
fn respects_runs(group: &Group<'_>, input: &PlanInput<'_>, intent: &Intent) -> bool {
    intent.begins_sleep(&group.sleep) && !group.was_told_to_sleep() && !input.policy.wait_for_jobs.is_zero()
}

fn may_defer(group: &Group<'_>, input: &PlanInput<'_>, intent: &Intent) -> bool {
    let waited = input.now - waiting_since(group, input.now);
    respects_runs(group, input, intent) && waited < input.policy.wait_for_jobs
}

/// Whether the plan depends on the runs that are under way.
pub(crate) fn needs_runs(group: &Group<'_>, input: &PlanInput<'_>, intent: &Intent) -> bool {
    respects_runs(group, input, intent)
        || (group.sleep.phase == State::Asleep && group.sleep.deferral.is_some() && !intent.wakes())
}

/// What the databases go on waiting for, once the rest of the namespace sleeps. Runs that were not listed may be
/// under way.
pub(crate) fn for_databases(group: &Group<'_>, jobs: &Observed<Vec<Ref>>) -> Option<Deferral> {
    let deferral = group.sleep.deferral.as_ref()?;
    match jobs {
        Observed::Known(jobs) if jobs.is_empty() => None,
        Observed::Known(jobs) => Some(Deferral {
            since: deferral.since,
            waiting_for: jobs.iter().take(NAMED).cloned().collect(),
        }),
        Observed::NotRead if group.sleep.phase != State::Asleep => None,
        Observed::NotRead | Observed::Failed(_) => Some(deferral.clone()),
    }
}

/// The wait, if there is to be one. Jobs that could not be listed may be running.
pub(crate) fn defer(
    group: &Group<'_>,
    input: &PlanInput<'_>,
    intent: &Intent,
    listing: &Workloads,
    jobs: &Observed<Vec<Ref>>,
) -> Option<Deferral> {
    if !may_defer(group, input, intent) {
        return None;
    }
    let installs = listing.workloads.iter().filter(|workload| workload.is_first_install());
    let mut waiting_for: Vec<Ref> = installs.map(|workload| workload.id.clone()).collect();
    if let Observed::Known(jobs) = jobs {
        waiting_for.extend_from_slice(jobs);
    }
    waiting_for.truncate(NAMED);
    let must_wait = !waiting_for.is_empty() || matches!(jobs, Observed::Failed(_));
    must_wait.then(|| Deferral {
        since: waiting_since(group, input.now),
        waiting_for,
    })
}
