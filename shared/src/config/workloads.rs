//! A rule's `workloads`: what it says of single workloads.

use std::collections::BTreeMap;

use super::patterns::{self, Patterns};
use crate::model::Workload;
use crate::model::command::selector::Selector;
use crate::schedule::Timetable;

/// One rule under `workloads`: the workloads that it matches, and what it sets for them.
#[derive(Clone, Debug)]
pub struct WorkloadRule {
    pub(super) names: Option<Patterns>,
    pub(super) labels: Option<Selector>,
    /// As `Kind::name` has them.
    pub(super) kinds: Option<Vec<String>>,
    pub(super) line: u64,
    pub(crate) timetable: Option<Timetable>,
    pub(crate) size: Option<u32>,
    pub(crate) safe_to_sleep: Option<bool>,
    pub(crate) exclude: Option<bool>,
}

impl WorkloadRule {
    pub(crate) fn selects_on(&self, label: &str) -> bool {
        self.labels.as_ref().is_some_and(|selector| selector.mentions(label))
    }

    /// Whether its `match` is a bare `*`.
    pub(super) fn is_catch_all(&self) -> bool {
        patterns::is_everything(&self.names) && self.labels.is_none() && self.kinds.is_none()
    }

    fn matches(&self, workload: &Workload) -> bool {
        let is_its_kind = |kind: &String| kind.eq_ignore_ascii_case(&workload.id.kind);
        patterns::matches(&self.names, &workload.id.name)
            && self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(is_its_kind))
            && self
                .labels
                .as_ref()
                .is_none_or(|selector| selector.matches(&workload.labels))
    }
}

/// The rule that applies to a workload. That is the first match, unless a later rule excludes the workload. A rule
/// that names the workload exactly or says `exclude: false` is final, and a bare `*` only ever takes what is left.
pub(crate) fn rule_for<'a>(rules: &'a [WorkloadRule], workload: &Workload) -> Option<&'a WorkloadRule> {
    let mut first = None;
    for rule in rules.iter().filter(|rule| rule.matches(workload)) {
        if rule.exclude == Some(true) && (first.is_none() || !rule.is_catch_all()) {
            return Some(rule);
        }
        first.get_or_insert(rule);
        if rule.exclude == Some(false) || patterns::names_exactly(&rule.names, &workload.id.name) {
            break;
        }
    }
    first
}

/// The schedules that the rules give to workloads, by name.
pub(crate) fn own_schedules(rules: &[WorkloadRule]) -> BTreeMap<&str, &Timetable> {
    let timetables = rules.iter().filter_map(|rule| rule.timetable.as_ref());
    timetables
        .map(|timetable| (timetable.name.as_str(), timetable))
        .collect()
}
