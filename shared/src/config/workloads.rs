//! A rule's `workloads`: what it says of single workloads.

use std::collections::BTreeMap;

use super::patterns::{self, Patterns};
use crate::model::Workload;
use crate::model::selector::Selector;
use crate::schedule::Timetable;

#[derive(Clone, Debug)]
pub struct WorkloadRule {
    pub(super) names: Option<Patterns>,
    pub(super) labels: Option<Selector>,
    /// As `Kind::name` has them.
    pub(super) kinds: Option<Vec<String>>,
    pub(super) line: u64,
    pub(crate) timetable: Option<Timetable>,
    pub(crate) size: Option<u32>,
    pub(crate) exclude: Option<bool>,
}

impl WorkloadRule {
    pub(crate) fn selects_on(&self, label: &str) -> bool {
        self.labels.as_ref().is_some_and(|selector| selector.mentions(label))
    }

    pub(crate) fn matches(&self, workload: &Workload) -> bool {
        let is_its_kind = |kind: &String| kind.eq_ignore_ascii_case(&workload.id.kind);
        patterns::matches(&self.names, &workload.id.name)
            && self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(is_its_kind))
            && self
                .labels
                .as_ref()
                .is_none_or(|selector| selector.matches(&workload.labels))
    }
}

/// The schedules that the rules give to workloads, by name.
pub(crate) fn shifts(rules: &[WorkloadRule]) -> BTreeMap<&str, &Timetable> {
    let timetables = rules.iter().filter_map(|rule| rule.timetable.as_ref());
    timetables
        .map(|timetable| (timetable.name.as_str(), timetable))
        .collect()
}
