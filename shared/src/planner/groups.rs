//! All the groups of a namespace, and which workloads belong to each.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::entries::stop_order;
use super::entries::wake::first_tier_to_come;
use super::goal::group::Group;
use super::goal::intent::{Intent, intent_of};
use super::input::index::WorkloadIndex;
use super::input::plan_input::PlanInput;
use super::input::workloads::{Reading, Workloads};
use crate::config::{Policy, workloads};
use crate::model::observed::Observed;
use crate::model::status::State;
use crate::model::{Ref, Skip, Workload};
use crate::planner::input::reads::PodsLeft;
use crate::record::{Entry, Record, Stage};

/// The groups of a namespace, each with what should be true of it. The namespace's own group comes first.
pub(crate) struct Groups<'a> {
    pub record: &'a Record,
    pub input: PlanInput<'a>,
    pub each: Vec<(Group<'a>, Intent)>,
}

impl<'a> Groups<'a> {
    /// The groups that the rules give, and those that the record still has from earlier rules.
    pub(crate) fn of(record: &'a Record, input: &PlanInput<'a>) -> Self {
        let mut schedules: BTreeSet<&str> = workloads::own_schedules(&input.policy.workloads).into_keys().collect();
        schedules.extend(record.own_hours.keys().map(String::as_str));
        let mut each = Vec::new();
        let own_hours = schedules
            .into_iter()
            .map(|name| Group::with_own_hours(name, record, input));
        for group in std::iter::once(Group::of_namespace(record, input)).chain(own_hours) {
            let intent = intent_of(&group, input);
            each.push((group, intent));
        }
        Self {
            record,
            input: *input,
            each,
        }
    }

    /// The groups that had workloads at the last look. They are what needs the namespace's dependencies and assets.
    pub(crate) fn with_workloads(&self) -> impl Iterator<Item = &(Group<'a>, Intent)> {
        self.each.iter().filter(|(group, _)| {
            group
                .schedule
                .is_none_or(|name| !self.record.unused_hours.contains(name))
        })
    }

    /// The groups whose plans need reads. A sleep that has no entries needs none.
    pub(crate) fn in_use(&self) -> impl Iterator<Item = &(Group<'a>, Intent)> {
        // A rule is for many namespaces, and its schedule may have no workload in this one.
        self.each.iter().filter(|(Group { schedule, sleep, .. }, _)| {
            let is_empty = sleep.phase == State::Asleep && sleep.entries.is_empty() && sleep.unread.is_empty();
            schedule.is_none() || !is_empty
        })
    }

    /// Which workloads the plans of the groups have to see.
    pub(crate) fn reading(&self) -> Reading {
        let each = self.in_use().map(|(group, intent)| intent.reading(&group.sleep));
        each.max().unwrap_or_default()
    }

    /// The workloads as one group sees them, with those of the other groups marked as not its own.
    ///
    /// A workload whose rule has changed is woken by the group that has it off, and only then joins its new group.
    pub(crate) fn view<'s>(&self, group: &Group<'_>, listing: &'s Workloads) -> Cow<'s, Workloads> {
        if self.each.len() == 1 {
            return Cow::Borrowed(listing);
        }
        let claims = claims(self.record);
        // Another installation, or a broken file, knows nothing of the rules that the sleep went by.
        let knows_the_rules =
            group.sleep.installation == self.input.installation && self.input.policy.timetable().is_some();
        let mut view = listing.clone();
        for workload in &mut view.workloads {
            let is_ruled_in = workload.settings.schedule.as_deref() == group.schedule;
            let belongs = match claims.get(&workload.id) {
                Some(claimant) => *claimant == group.schedule && (is_ruled_in || !knows_the_rules),
                None => is_ruled_in,
            };
            if !belongs {
                workload.settings.exclusion.get_or_insert(Skip::OtherHours);
            }
        }
        Cow::Owned(view)
    }

    fn others(&self, group: &Group<'_>) -> impl Iterator<Item = &(Group<'a>, Intent)> {
        self.each
            .iter()
            .filter(move |(other, _)| other.schedule != group.schedule)
    }

    /// The highest tier that another group is stopping. So an app in one group stops before a database in another.
    pub(crate) fn later_tier(&self, group: &Group<'_>, listing: &Workloads, pods: &Observed<PodsLeft>) -> Option<i32> {
        let highest = |(other, intent): &(Group<'_>, Intent)| {
            if intent.wakes() {
                None
            } else if intent.begins_sleep(&other.sleep) {
                stop_order::highest_tier_to_stop(&self.view(other, listing))
            } else {
                stop_order::highest_tier_up(&other.sleep, &WorkloadIndex::new(listing), pods, self.input.now)
            }
        };
        self.others(group).filter_map(highest).max()
    }

    /// The first tier that another group is waking. So a database in one group starts before an app in another.
    pub(crate) fn earlier_tier(&self, group: &Group<'_>, listing: &Workloads) -> Option<i32> {
        let waking = self.others(group).filter(|(_, intent)| intent.wakes());
        waking
            .filter_map(|(other, _)| first_tier_to_come(other.sleep.entries.iter(), &WorkloadIndex::new(listing)))
            .min()
    }
}

/// Whether an entry keeps its workload in its group: the workload is not restored yet, or is still watched.
fn has_a_claim(entry: &Entry) -> bool {
    entry.stage != Stage::Restored || entry.watch.is_active() || entry.watch.outlasts_the_wake()
}

/// For each workload that is in a sleep, the schedule of that sleep's group.
fn claims(record: &Record) -> HashMap<&Ref, Option<&str>> {
    let mut claims = HashMap::new();
    for (schedule, sleep) in record.groups() {
        for id in sleep
            .entries
            .iter()
            .filter(|entry| has_a_claim(entry))
            .flat_map(Entry::ids)
        {
            claims.entry(id).or_insert(schedule);
        }
    }
    claims
}

/// Drops the finished entries of workloads that have moved to another group. The old group would otherwise take the
/// new group's zero for a sync overwrite.
pub(crate) fn forget_what_has_moved(record: &mut Record) {
    if record.own_hours.is_empty() {
        return;
    }
    let claimed: HashSet<Ref> = claims(record).into_keys().cloned().collect();
    for sleep in record.sleeps_mut() {
        sleep
            .entries
            .retain(|entry| has_a_claim(entry) || !claimed.contains(&entry.id));
    }
}

/// Returns a function that gives the schedule of the group which a workload is in now.
pub(crate) fn group_of<'a>(record: &'a Record) -> impl Fn(&'a Workload) -> Option<&'a str> {
    let claims = claims(record);
    move |workload| {
        claims
            .get(&workload.id)
            .copied()
            .unwrap_or(workload.settings.schedule.as_deref())
    }
}

/// Notes which of the rule's schedules for single workloads no workload has. Those of another file stay as they are.
pub(crate) fn note_unused_hours(record: &mut Record, policy: &Policy, listing: &Workloads) {
    for name in workloads::own_schedules(&policy.workloads).into_keys() {
        if listing
            .workloads
            .iter()
            .any(|it| it.settings.schedule.as_deref() == Some(name))
        {
            record.unused_hours.remove(name);
        } else if listing.unreadable.is_empty() {
            record.unused_hours.insert(name.into());
        }
    }
}
