//! A group is the workloads of a namespace that share their hours, and so sleep and wake together.
//!
//! Most namespaces have one group, which follows the namespace's schedule. Each schedule that a rule gives to single
//! workloads makes another group.

use std::borrow::Cow;

use chrono::TimeDelta;

use crate::config::{Scope, workloads};
use crate::model::status::State;
use crate::planner::input::plan_input::PlanInput;
use crate::record::{Holds, Record, Sleep};
use crate::schedule::Timetable;

/// One group, with all that decides whether it should be awake.
pub(crate) struct Group<'a> {
    /// The name of its own schedule. `None` for the group that follows the namespace's hours.
    pub schedule: Option<&'a str>,
    pub sleep: Cow<'a, Sleep>,
    pub holds: Cow<'a, Holds>,
    pub scope: Cow<'a, Scope>,
    /// How long it stays awake after its last activity.
    pub idle_after: Option<TimeDelta>,
    /// The cluster's cap on waking namespaces holds it back.
    pub is_queued: bool,
}

impl<'a> Group<'a> {
    /// The group that follows the namespace's hours.
    pub(crate) fn of_namespace(record: &'a Record, input: &PlanInput<'a>) -> Self {
        Self {
            schedule: None,
            sleep: Cow::Borrowed(&record.sleep),
            holds: Cow::Borrowed(&record.holds),
            scope: Cow::Borrowed(&input.policy.scope),
            idle_after: input.policy.idle_after,
            is_queued: input.queued,
        }
    }

    /// The group with this schedule of its own. It does not sleep for idleness, and the cap on wakes does not count it.
    pub(crate) fn with_own_hours(schedule: &'a str, record: &'a Record, input: &PlanInput<'a>) -> Self {
        let policy = input.policy;
        let mut scope = match workloads::own_schedules(&policy.workloads).get(schedule) {
            // The namespace is excluded, or its settings cannot be read. That goes for all of its workloads.
            _ if policy.timetable().is_none() => Cow::Borrowed(&policy.scope),
            Some(&timetable) => Cow::Owned(Scope::Scheduled(timetable.clone())),
            None => Cow::Owned(Scope::Unmanaged),
        };
        let mut holds = Cow::Borrowed(&record.holds);
        // What is meant to run at all times does, whoever puts the namespace to sleep.
        let is_always_awake = |it: &Timetable| it.is_awake(input.now) && it.next(input.now, State::Asleep).is_none();
        let planned_sleeps = holds.planned_sleeps();
        if let Some(timetable) = scope
            .timetable()
            .filter(|_| holds.manual_sleep.is_some() || !planned_sleeps.is_empty())
        {
            if is_always_awake(timetable) {
                holds.to_mut().manual_sleep = None;
            } else {
                scope = Cow::Owned(Scope::Scheduled(timetable.with_planned_sleeps(&planned_sleeps)));
            }
        }
        let never_slept = || Cow::Owned(Sleep::new(input.installation));
        Self {
            schedule: Some(schedule),
            sleep: record.own_hours.get(schedule).map_or_else(never_slept, Cow::Borrowed),
            holds,
            scope,
            idle_after: None,
            is_queued: false,
        }
    }

    /// Whether the last thing that anyone asked since the group woke was that the namespace sleep.
    pub(crate) fn was_told_to_sleep(&self) -> bool {
        self.holds.was_told_to_sleep(&self.sleep)
    }
}
