//! Gives each workload what its namespace's rule and its record say of it.

use std::collections::HashMap;

use serde_json::Value;

use super::workloads::Workloads;
use crate::config::Policy;
use crate::config::workloads::rule_for;
use crate::model::fields::Fields;
use crate::model::namespace::{SLEEP_REPLICAS, is_safe_to_sleep};
use crate::model::observed::Observed;
use crate::model::{Ref, Skip, Workload};
use crate::record::{Entry, Record, Stage};

/// The key in `Workloads::unreadable` for a failed list of the HPAs.
pub(crate) const AUTOSCALERS: &str = "HorizontalPodAutoscaler";
const HPA_CONTROLLER: &str = "kube-controller-manager";

/// Fills in each workload's `settings`.
pub(crate) fn apply(workloads: &mut [Workload], policy: &Policy, record: &Record) {
    workloads.iter_mut().for_each(|workload| apply_policy(workload, policy));
    if !policy.workloads.is_empty() {
        share_with_scalers(workloads);
        share_with_backups(workloads);
    }
    // One that waits has not been left at its size, unless a sync has written the last sleep's back.
    let sized = record
        .all_entries()
        .filter(|entry| entry.stage != Stage::Waiting || entry.watch.outlasts_the_wake());
    let entries: HashMap<&Ref, &Entry> = sized.map(|entry| (&entry.id, entry)).collect();
    for workload in workloads {
        let Some(entry) = entries.get(&workload.id) else {
            continue;
        };
        workload.settings.floor = entry.size;
        workload.settings.origin.clone_from(&entry.origin);
        // The write that is unconfirmed may still land, so any second try is for the same size.
        if entry.stage == Stage::Stopping {
            workload.settings.size = entry.size;
        }
    }
}

fn apply_policy(workload: &mut Workload, policy: &Policy) {
    let rule = rule_for(&policy.workloads, workload);
    let settings = &mut workload.settings;
    settings.is_chosen_by_name = policy.is_chosen_by_name;
    settings.is_safe_to_sleep = is_safe_to_sleep(&workload.annotations)
        .or(is_safe_to_sleep(&workload.pod_keys))
        .or(rule.and_then(|rule| rule.safe_to_sleep))
        .unwrap_or(policy.is_safe_to_sleep);
    let Some(rule) = rule else { return };
    settings.exclusion = (rule.exclude == Some(true)).then_some(Skip::ExcludedByRule);
    settings.is_included = rule.exclude == Some(false);
    settings.schedule = rule.timetable.as_ref().map(|timetable| timetable.name.clone());
    if !workload.annotations.contains_key(SLEEP_REPLICAS) && !workload.kind.runs_jobs() {
        settings.size = rule.size.unwrap_or(0).into();
    }
}

/// A scaler sleeps in its target's place, so the two go by the same hours.
fn share_with_scalers(workloads: &mut [Workload]) {
    for scaler in 0..workloads.len() {
        let Some(id) = &workloads[scaler].target else { continue };
        let Some(target) = workloads.iter().position(|it| it.id == *id) else {
            continue;
        };
        let schedule = [scaler, target]
            .iter()
            .find_map(|it| workloads[*it].settings.schedule.clone());
        workloads[scaler].settings.schedule.clone_from(&schedule);
        workloads[target].settings.schedule = schedule;
    }
}

/// A backup needs its database, so it goes by the database's hours.
fn share_with_backups(workloads: &mut [Workload]) {
    for backup in 0..workloads.len() {
        let Some(id) = &workloads[backup].backs_up else {
            continue;
        };
        let database = workloads.iter().find(|it| it.id == *id);
        workloads[backup].settings.schedule = database.and_then(|it| it.settings.schedule.clone());
    }
}

/// An HPA leaves a zero alone, but no other count. So the HPAs matter only where a sleep has a size.
pub(crate) fn needs_autoscalers(listing: &Workloads) -> bool {
    listing.workloads.iter().any(|workload| workload.settings.size > 0)
}

/// Skips each workload with a sleep size that one of the namespace's `hpas` scales, or all if those are unknown.
pub(crate) fn note_autoscalers(listing: &mut Workloads, hpas: &Observed<Vec<Value>>) {
    for workload in listing.workloads.iter_mut().filter(|it| it.settings.size > 0) {
        let scales_it = |hpa: &&Value| Ref::parse(hpa.field("/spec/scaleTargetRef")).as_ref() == Some(&workload.id);
        let obstacle = match hpas {
            Observed::Known(hpas) => hpas
                .iter()
                .find(scales_it)
                .map(|hpa| Skip::Autoscaled(Ref::new(AUTOSCALERS, hpa.name()))),
            Observed::NotRead | Observed::Failed(_) => Some(Skip::MayBeAutoscaled),
        };
        workload.settings.obstacle = workload.settings.obstacle.take().or(obstacle);
    }
    if let Observed::Failed(cause) = hpas {
        listing.unreadable.insert(AUTOSCALERS.into(), cause.clone());
    }
}

/// Credits an HPA's target at its minimum. `hpas` are the namespace's, or `None` when they cannot be listed.
pub(crate) fn note_minimums(listing: &mut Workloads, hpas: Option<&[Value]>) {
    let minimum_of = |hpa: &Value| {
        let target = Ref::parse(hpa.field("/spec/scaleTargetRef"))?;
        Some((target, hpa.number("/spec/minReplicas").unwrap_or(1)))
    };
    let minimums: HashMap<Ref, i64> = hpas.unwrap_or_default().iter().filter_map(minimum_of).collect();
    for workload in listing.workloads.iter_mut().filter(|it| it.kind.switch.is_scale()) {
        let is_set_by_an_hpa = workload
            .ownership
            .author()
            .is_some_and(|author| author.name == HPA_CONTROLLER);
        workload.settings.quiet_replicas = match hpas {
            Some(_) => minimums.get(&workload.id).copied(),
            None => is_set_by_an_hpa.then_some(1),
        };
        workload.settings.is_autoscaled |= workload.settings.quiet_replicas.is_some();
    }
}
