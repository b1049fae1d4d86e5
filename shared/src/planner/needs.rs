//! Which reads a plan needs. The planner asks for each when it gets that far, and a pass may make some ahead of time.

use std::collections::HashSet;

use super::entries::sleep::is_resting;
use super::entries::stop_order::StopOrder;
use super::entries::sync_overwrite::needs_deployers;
use super::entries::{dry_run, stuck};
use super::goal::deferral;
use super::goal::group::Group;
use super::goal::intent::{Goal, Intent};
use super::groups::Groups;
use super::holds::{activity, cronjobs};
use super::input::index::WorkloadIndex;
use super::input::workloads::{Reading, Workloads};
use super::sleeps::SleepConditions;
use crate::model::status::State;
use crate::model::{Ref, Skip, Time, Workload};
use crate::record::{Entry, Record, Sleep, Stage};

/// Which workloads a plan has to see.
pub(crate) fn workloads(groups: &Groups<'_>) -> Reading {
    let input = &groups.input;
    let may_be_idle = groups
        .each
        .first()
        .is_some_and(|(_, intent)| activity::is_due(input, intent));
    if input.gone {
        Reading::Nothing
    } else if may_be_idle || cronjobs::is_due(groups) {
        Reading::Everything
    } else if input.policy.looks_for_stray_off_values && input.policy.scope.may_sleep() {
        groups.reading().max(Reading::Recorded)
    } else {
        groups.reading()
    }
}

/// Whether a sync may have overlapped a wake, so that the deployers must be read before the workloads.
pub(crate) fn deployers(record: &Record, listing: &Workloads) -> bool {
    record.sleeps().any(|sleep| needs_deployers(sleep, listing))
}

/// Whether a wake is slow, and the causes have not been read yet.
pub(crate) fn delays(record: &Record, listing: &Workloads, now: Time) -> bool {
    let mut awake = record.sleeps().filter(|sleep| stuck::awaits_pods(sleep)).peekable();
    if listing.has_delays || awake.peek().is_none() {
        return false;
    }
    let index = WorkloadIndex::new(listing);
    awake.any(|sleep| stuck::slow_workloads(sleep, &index, now).next().is_some())
}

/// Whether any group's plan depends on the Jobs and other runs that are under way.
pub(crate) fn runs(groups: &Groups<'_>) -> bool {
    groups
        .each
        .iter()
        .any(|(group, intent)| deferral::needs_runs(group, &groups.input, intent))
}

/// Whether the plan is about to turn something off, which it does only after the safety checks.
pub(super) fn guards(groups: &Groups<'_>, listing: &Workloads, conditions: &SleepConditions<'_>) -> bool {
    groups.each.iter().any(|(group, intent)| {
        let listing = groups.view(group, listing);
        let is_deferred = deferral::defer(group, &groups.input, intent, &listing, &conditions.jobs).is_some();
        let sleeps_again = conditions.is_told_to_sleep && !intent.wakes();
        !is_deferred && (sleeps_again || has_a_write_due(group, intent, &listing, conditions, groups.input.now))
    })
}

fn has_a_write_due(
    group: &Group<'_>,
    intent: &Intent,
    listing: &Workloads,
    conditions: &SleepConditions<'_>,
    now: Time,
) -> bool {
    let sleep = &group.sleep;
    if intent.goal == Goal::DryRun && dry_run::has_run_over(sleep, now) {
        return true;
    }
    if !intent.needs_guards(sleep) {
        return false;
    }
    if intent.goal == Goal::DryRun || intent.begins_sleep(sleep) {
        return true;
    }
    let index = WorkloadIndex::new(listing);
    let order = StopOrder {
        awaits_runs: deferral::for_databases(group, &conditions.jobs).is_some(),
        ..StopOrder::of(sleep, &index, conditions.pods, now)
    };
    let is_due = |entry: &Entry| {
        let Some(workload) = index.get(&entry.id) else {
            return false;
        };
        match entry.stage {
            _ if workload.is_off() || is_resting(entry, now) || order.wait(entry, workload, now).is_some() => false,
            Stage::Waiting => index.skip(workload) != Some(Skip::RollingOut),
            Stage::Stopping => index.skip(workload).is_none(),
            _ => false,
        }
    };
    sleep.unread.iter().any(|kind| !listing.unreadable.contains_key(kind)) || sleep.entries.iter().any(is_due)
}

/// Whether something that was off runs again, so that the GitOps objects are worth reading.
pub(crate) fn has_scale_back_up(sleep: &Sleep, workloads: &[Workload]) -> bool {
    let running: HashSet<&Ref> = workloads
        .iter()
        .filter(|it| !it.has_stopped() && it.provider.has_manifests())
        .map(|it| &it.id)
        .collect();
    sleep.phase == State::Asleep && sleep.entries_in(Stage::Off).any(|entry| running.contains(&entry.id))
}
