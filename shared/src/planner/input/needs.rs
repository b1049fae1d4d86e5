//! What a plan has to have read, beyond the workloads. Each of these reads is costly, so none is made on spec.

use std::collections::HashSet;
use std::sync::Arc;

use super::index::WorkloadIndex;
use super::workloads::Workloads;
use crate::model::status::State;
use crate::model::{Kind, Ref, Skip, Time, Workload};
use crate::planner::entries::dry_run;
use crate::planner::entries::sleep::is_resting;
use crate::planner::entries::stop_order::StopOrder;
use crate::planner::entries::sync_overwrite::needs_deployers;
use crate::planner::goal::deferral;
use crate::planner::goal::group::Group;
use crate::planner::goal::intent::{Goal, Intent};
use crate::planner::plan::SleepConditions;
use crate::record::{Entry, Record, Sleep, Stage};

pub(crate) fn deployers(record: &Record, seen: &Workloads) -> bool {
    record.sleeps().any(|sleep| needs_deployers(sleep, seen))
}

/// Whether the plan is about to turn something off, which it does only after the safety checks.
pub(crate) fn guards(
    group: &Group<'_>,
    intent: &Intent,
    seen: &Workloads,
    circumstances: &SleepConditions,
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
    let index = WorkloadIndex::new(seen);
    let order = StopOrder {
        awaits_runs: deferral::for_databases(group, &circumstances.jobs).is_some(),
        ..StopOrder::of(sleep, &index, &circumstances.pods, now)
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
    sleep.unread.iter().any(|kind| !seen.unreadable.contains_key(kind)) || sleep.entries.iter().any(is_due)
}

/// Whether something that was off runs again, so that the GitOps objects are worth reading.
pub(crate) fn has_scale_back_up(sleep: &Sleep, workloads: &[Workload]) -> bool {
    let running: HashSet<&Ref> = workloads
        .iter()
        .filter(|it| !it.has_stopped() && it.asset.is_none())
        .map(|it| &it.id)
        .collect();
    sleep.phase == State::Asleep && sleep.entries_in(Stage::Off).any(|entry| running.contains(&entry.id))
}

/// The kinds to list in a namespace, each once: those that the cluster serves, those in its record, and `others`.
///
/// The file may have changed a kind's field or its off value since the sleep began. The record's description then
/// stands, because its saved values belong to that field.
pub(crate) fn kinds_to_list<'a>(
    record: &Record,
    served: &[Arc<Kind>],
    others: impl Iterator<Item = &'a Arc<Kind>>,
) -> Vec<Arc<Kind>> {
    let mut kinds = served.to_vec();
    for recorded in recorded_kinds(record) {
        match kinds.iter_mut().find(|kind| kind.name == recorded.name) {
            Some(kind) if kind.switch.writes_as(&recorded.switch) => {}
            Some(kind) => *kind = recorded,
            None => kinds.push(recorded),
        }
    }
    for other in others {
        if !kinds.iter().any(|kind| kind.name == other.name) {
            kinds.push(other.clone());
        }
    }
    kinds
}

/// The kinds of a record's entries, and of what they scale.
pub(crate) fn recorded_kinds(record: &Record) -> Vec<Arc<Kind>> {
    let is_recorded = |kind: &Kind| record.all_entries().flat_map(Entry::ids).any(|id| id.kind == kind.name);
    let own: Vec<&Kind> = record
        .sleeps()
        .flat_map(|sleep| &sleep.kinds)
        .filter(|kind| is_recorded(kind) && Kind::named(&kind.name).is_none())
        .collect();
    let needs_stateful_sets = own.iter().any(|kind| kind.has_stateful_sets());
    let built_in = Kind::built_in()
        .iter()
        .filter(|kind| is_recorded(kind) || (needs_stateful_sets && kind.is_stateful_set()));
    built_in
        .cloned()
        .chain(own.into_iter().cloned().map(Arc::new))
        .collect()
}
