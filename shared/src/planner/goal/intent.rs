//! What should be true of a namespace now. It needs no workloads, so an awake cluster reads none.

use super::group::Group;
use super::installations;
use crate::config::Scope;
use crate::model::Time;
use crate::model::status::{PlannedKind, Reason, State};
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Reading;
use crate::record::{Holds, Record, Sleep, Stage};
use crate::schedule::Timetable;

/// The state that a namespace should be in now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Goal {
    /// The workloads should run. With `at_once`, they are all restored together and not tier by tier.
    Awake {
        at_once: bool,
    },
    Asleep {
        until: Option<Time>,
    },
    /// The sleep goes on, and nothing more is turned off.
    Stay {
        until: Option<Time>,
    },
    /// A `dryRun` namespace that would be asleep.
    DryRun,
}

/// A goal, and the reason for it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Intent {
    pub(crate) goal: Goal,
    pub why: Reason,
}

fn because(goal: Goal, why: Reason) -> Intent {
    Intent { goal, why }
}

fn awake(reason: Reason) -> Intent {
    because(Goal::Awake { at_once: false }, reason)
}

/// What should be true of the workloads that follow the namespace's hours.
pub(crate) fn intent(record: &Record, input: &PlanInput<'_>) -> Intent {
    intent_of(&Group::of_namespace(record, input), input)
}

/// What should be true of one group. The first rule that applies decides.
pub(crate) fn intent_of(group: &Group<'_>, input: &PlanInput<'_>) -> Intent {
    let PlanInput { now, policy, pause, .. } = *input;
    let Group { sleep, holds, .. } = group;
    let is_asleep = sleep.phase == State::Asleep;
    if input.gone {
        return because(Goal::Awake { at_once: true }, Reason::Gone);
    }
    if input.releasing {
        return because(Goal::Awake { at_once: true }, Reason::Releasing);
    }
    if pause.paused && (pause.wake || !is_asleep) {
        return awake(Reason::Paused(pause.actor(), pause.until));
    }
    if let Some(hold) = holds.live(now).into_iter().next() {
        return awake(Reason::Held(hold));
    }
    let stay = Goal::Stay { until: sleep.wake_at };
    let is_due = sleep.wake_at.is_some_and(|wake| wake <= now);
    if installations::must_leave_alone(group, input) || (is_asleep && policy.leaves_sleeps_alone) {
        if is_due {
            return awake(Reason::WakeTimePassed);
        }
        return because(stay, Reason::OtherInstallation(sleep.installation.clone()));
    }
    match &*group.scope {
        Scope::Scheduled(timetable) | Scope::OnDemand(timetable) => by_schedule(group, input, timetable),
        Scope::FollowsUsers => asleep(group, input, None, Reason::UsersSleep),
        Scope::Unmanaged => awake(Reason::NoSchedule),
        Scope::Excluded(why) => awake(Reason::Excluded(why.clone())),
        // With no recorded wake time nothing else would end the sleep.
        Scope::Broken(_) | Scope::WakeOnly(_) if is_asleep && sleep.wake_at.is_some() && !is_due => {
            because(stay, Reason::WakeTimeStands)
        }
        Scope::WakeOnly(why) => awake(Reason::Excluded(why.into())),
        Scope::Broken(_) => awake(Reason::BrokenSchedule),
    }
}

/// For a group that nothing holds: a person's `sleep` decides, and otherwise the schedule.
fn by_schedule(group: &Group<'_>, input: &PlanInput<'_>, timetable: &Timetable) -> Intent {
    let now = input.now;
    let holds = &group.holds;
    if let Some(manual) = holds.live_manual_sleep(now) {
        // An edit to the schedule may bring the end of a manual sleep forward.
        let scheduled_wake = timetable.next(manual.issued, State::Awake);
        let end = scheduled_wake.map_or(manual.until, |wake| wake.min(manual.until));
        if now < end {
            // A sleep with a date may end outside the hours.
            let is_dated = holds.under_way(PlannedKind::Sleep, now).next().is_some();
            let wake = match is_dated && !timetable.is_awake(end) {
                true => timetable.next(end, State::Awake),
                false => Some(end),
            };
            return asleep(group, input, wake, Reason::ManualSleep(holds.actor(&manual.by)));
        }
    }
    if timetable.is_awake(now) {
        return awake(Reason::Schedule(timetable.why_awake(now)));
    }
    if let Some(plan) = holds.under_way(PlannedKind::Sleep, now).next() {
        return asleep(
            group,
            input,
            timetable.next(now, State::Awake),
            Reason::ManualSleep(holds.actor(&plan.by)),
        );
    }
    let reason = match (&holds.manual_sleep, group.idle_after) {
        (Some(manual), Some(_)) if ended_its_activity(holds, now) => Reason::ManualSleep(holds.actor(&manual.by)),
        (_, Some(length)) => Reason::Idle(length),
        (_, None) => Reason::Schedule(timetable.why_asleep(now)),
    };
    asleep(group, input, timetable.next(now, State::Awake), reason)
}

/// For a group that has no reason to be awake before `until`, or before one of its holds begins.
fn asleep(group: &Group<'_>, input: &PlanInput<'_>, until: Option<Time>, reason: Reason) -> Intent {
    let until = until.into_iter().chain(group.holds.next_start(input.now)).min();
    if input.policy.dry_run {
        because(Goal::DryRun, Reason::DryRun)
    } else if input.pause.paused {
        because(Goal::Stay { until }, reason)
    } else if until.is_none() && installations::is_overruled(group, input) {
        awake(Reason::Overruled(group.sleep.installation.clone()))
    } else {
        because(Goal::Asleep { until }, reason)
    }
}

/// Whether activity would keep it awake now, but for a person's `sleep`.
fn ended_its_activity(holds: &Holds, now: Time) -> bool {
    holds
        .automatic
        .iter()
        .any(|hold| hold.holder.is_activity() && now < hold.until)
}

/// Whether there is waking to do that no schedule could call off. Only that is done when the namespaces cannot be read.
pub(crate) fn wakes_whatever_its_schedule(record: &Record, input: &PlanInput<'_>) -> bool {
    if input.releasing {
        return true;
    }
    let is_called_up = (input.pause.paused && input.pause.wake) || !record.holds.live(input.now).is_empty();
    record.sleeps().any(|sleep| match sleep.phase {
        State::Asleep => is_called_up || sleep.wake_at.is_some_and(|wake| wake <= input.now),
        State::Waking => true,
        State::Awake => !sleep.entries.is_empty(),
    })
}

impl Intent {
    pub(crate) fn wakes(&self) -> bool {
        matches!(self.goal, Goal::Awake { .. } | Goal::DryRun)
    }

    /// Whether workloads may be turned off.
    pub(crate) fn turns_off(&self) -> bool {
        matches!(self.goal, Goal::Asleep { .. })
    }

    pub(crate) fn begins_sleep(&self, sleep: &Sleep) -> bool {
        sleep.phase != State::Asleep && self.turns_off()
    }

    pub(crate) fn reading(&self, sleep: &Sleep) -> Reading {
        match self.goal {
            Goal::Asleep { .. } | Goal::Stay { .. } => Reading::Everything,
            _ if sleep.dry_run.meter.is_some() => Reading::Everything,
            Goal::DryRun if sleep.entries.is_empty() => Reading::Everything,
            _ if sleep.entries.is_empty() && sleep.broken_before.is_empty() => Reading::Nothing,
            _ => Reading::Recorded,
        }
    }

    /// Whether the plan may turn something off, and so may need the safety checks.
    pub(crate) fn needs_guards(&self, sleep: &Sleep) -> bool {
        match self.goal {
            Goal::Asleep { .. } => {
                let is_unfinished = sleep
                    .entries
                    .iter()
                    .any(|entry| matches!(entry.stage, Stage::Waiting | Stage::Stopping));
                self.begins_sleep(sleep) || !sleep.unread.is_empty() || is_unfinished
            }
            Goal::DryRun => sleep.dry_run.meter.is_none(),
            Goal::Awake { .. } | Goal::Stay { .. } => false,
        }
    }
}
