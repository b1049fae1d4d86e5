//! Which kinds are listed in a namespace, and by which description each object is read.
//!
//! The file may change a kind's field or its off value during a sleep. The saved values belong to the old field, so a
//! group keeps the description in its record until it has woken. The other groups use the file's description at once.

use std::collections::HashMap;
use std::sync::Arc;

use super::workloads::Reading;
use crate::config::workloads::rule_for;
use crate::config::{Config, Policy};
use crate::model::{Kind, Ref, Workload};
use crate::record::{Entry, Record, Sleep};

/// The kinds to list: those that the cluster serves, those in the record, and those in which a sync may have written
/// ClusterNap's own off value. A kind is there twice if the file and the record describe it differently, with the
/// file's description first.
pub(crate) fn to_list(
    record: &Record,
    served: &[Arc<Kind>],
    config: &Config,
    policy: &Policy,
    reading: Reading,
) -> Vec<Arc<Kind>> {
    let mut kinds = served.to_vec();
    for recorded in record.sleeps().flat_map(recorded) {
        if !kinds
            .iter()
            .any(|kind| kind.name == recorded.name && kind.switch.writes_as(&recorded.switch))
        {
            kinds.push(recorded);
        }
    }
    let may_have_strays = reading == Reading::Recorded && policy.timetable().is_some();
    for other in config
        .field_kinds
        .iter()
        .filter(|kind| may_have_strays && kind.has_our_own_off_value())
    {
        if !kinds.iter().any(|kind| kind.name == other.name) {
            kinds.push(other.clone());
        }
    }
    kinds
}

/// The kinds of a sleep's entries, of what they scale, and of what was broken before it.
fn recorded(sleep: &Sleep) -> Vec<Arc<Kind>> {
    let is_recorded = |kind: &Kind| {
        let mut ids = sleep.entries.iter().flat_map(Entry::ids).chain(&sleep.broken_before);
        ids.any(|id| id.kind == kind.name)
    };
    let added: Vec<&Kind> = sleep
        .kinds
        .iter()
        .filter(|kind| is_recorded(kind) && Kind::named(&kind.name).is_none())
        .collect();
    let needs_stateful_sets = added.iter().any(|kind| kind.has_stateful_sets());
    let built_in = Kind::built_in()
        .iter()
        .filter(|kind| is_recorded(kind) || (needs_stateful_sets && kind.is_stateful_set()));
    built_in
        .cloned()
        .chain(added.into_iter().cloned().map(Arc::new))
        .collect()
}

/// Of an object that was read by several descriptions, keeps the copy that its group goes by.
pub(crate) fn keep_one_description(workloads: &mut Vec<Workload>, record: &Record, policy: &Policy) {
    if record.sleeps().all(|sleep| sleep.kinds.is_empty()) {
        return;
    }
    let fits_its_group = |workload: &Workload| {
        let has_it = |sleep: &&Sleep| sleep.entries.iter().any(|entry| entry.id == workload.id);
        let by_rule = || match rule_for(&policy.workloads, workload).and_then(|rule| rule.timetable.as_ref()) {
            Some(timetable) => record.own_hours.get(&timetable.name),
            None => Some(&record.sleep),
        };
        let mut kinds = record
            .sleeps()
            .find(has_it)
            .or_else(by_rule)
            .into_iter()
            .flat_map(|sleep| &sleep.kinds);
        kinds.any(|kind| kind.name == workload.id.kind && kind.switch.writes_as(&workload.kind.switch))
    };
    let mut positions: HashMap<Ref, usize> = HashMap::new();
    for workload in std::mem::take(workloads) {
        match positions.get(&workload.id) {
            Some(position) if fits_its_group(&workload) => workloads[*position] = workload,
            Some(_) => {}
            None => {
                positions.insert(workload.id.clone(), workloads.len());
                workloads.push(workload);
            }
        }
    }
}
