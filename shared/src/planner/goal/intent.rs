//! What should be true of a namespace now. It needs no workloads, so an awake cluster reads none.

use super::installations;
use crate::config::Scope;
use crate::model::Time;
use crate::model::status::{Reason, State};
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Reading;
use crate::record::{Record, Stage};
use crate::schedule::Timetable;

/// The state that a namespace should be in now.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Goal {
    /// `at_once` skips the tiers.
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
pub struct Intent {
    pub(crate) goal: Goal,
    pub why: Reason,
}

fn because(goal: Goal, why: Reason) -> Intent {
    Intent { goal, why }
}

fn awake(reason: Reason) -> Intent {
    because(Goal::Awake { at_once: false }, reason)
}

/// The first rule that applies decides.
pub(crate) fn intent(record: &Record, input: &PlanInput<'_>) -> Intent {
    let PlanInput { now, policy, pause, .. } = *input;
    let is_asleep = record.phase == State::Asleep;
    if input.gone {
        return because(Goal::Awake { at_once: true }, Reason::Gone);
    }
    if input.releasing {
        return because(Goal::Awake { at_once: true }, Reason::Releasing);
    }
    if pause.paused && (pause.wake || !is_asleep) {
        return awake(Reason::Paused(pause.actor(), pause.until));
    }
    if let Some(hold) = record.live_holds(now).into_iter().next() {
        return awake(Reason::Held(hold));
    }
    let stay = Goal::Stay { until: record.wake_at };
    let is_due = record.wake_at.is_some_and(|wake| wake <= now);
    if installations::must_leave_alone(record, input) || (is_asleep && policy.leaves_sleeps_alone) {
        if is_due {
            return awake(Reason::WakeTimePassed);
        }
        return because(stay, Reason::OtherInstallation(record.installation.clone()));
    }
    match &policy.scope {
        Scope::Scheduled(timetable) => by_schedule(record, input, timetable),
        Scope::Unmanaged => awake(Reason::NoSchedule),
        Scope::Excluded(why) => awake(Reason::Excluded(why.into())),
        // With no recorded wake time nothing else would end the sleep.
        Scope::Broken(_) if is_asleep && record.wake_at.is_some() && !is_due => because(stay, Reason::WakeTimeStands),
        Scope::Broken(why) if policy.asset.is_some() => awake(Reason::Excluded(why.into())),
        Scope::Broken(_) => awake(Reason::BrokenSchedule),
    }
}

fn by_schedule(record: &Record, input: &PlanInput<'_>, timetable: &Timetable) -> Intent {
    let now = input.now;
    // An edit to the schedule may bring the end of a manual sleep forward.
    let manual = record.live_manual_sleep(now).map(|sleep| {
        let end = timetable
            .next(sleep.issued, State::Awake)
            .map_or(sleep.until, |wake| wake.min(sleep.until));
        (end, Reason::ManualSleep(record.actor(&sleep.by)))
    });

    let (until, reason) = match manual {
        Some((end, reason)) if now < end => (Some(end), reason),
        _ if timetable.is_awake(now) => return awake(Reason::Schedule(timetable.why_awake(now))),
        _ => {
            let reason = match (&record.manual_sleep, input.policy.idle_after) {
                (Some(sleep), Some(_)) if ended_its_activity(record, now) => {
                    Reason::ManualSleep(record.actor(&sleep.by))
                }
                (_, Some(length)) => Reason::Idle(length),
                (_, None) if input.policy.asset.is_some() => Reason::UsersSleep,
                (_, None) => Reason::Schedule(timetable.why_asleep(now)),
            };
            (timetable.next(now, State::Awake), reason)
        }
    };
    let until = until.into_iter().chain(record.next_need(now)).min();
    if input.policy.dry_run {
        because(Goal::DryRun, Reason::DryRun)
    } else if input.pause.paused {
        because(Goal::Stay { until }, reason)
    } else if until.is_none() && installations::is_overruled(record, input) {
        awake(Reason::Overruled(record.installation.clone()))
    } else {
        because(Goal::Asleep { until }, reason)
    }
}

/// Whether activity would keep it awake now, but for a person's `sleep`.
fn ended_its_activity(record: &Record, now: Time) -> bool {
    record
        .needs
        .iter()
        .any(|need| need.holder.is_activity() && now < need.until)
}

/// Whether there is waking to do that no schedule could call off. Only that is done when the namespaces cannot be read.
pub(crate) fn wakes_whatever_its_schedule(record: &Record, input: &PlanInput<'_>) -> bool {
    if input.releasing {
        return true;
    }
    let is_called_up = (input.pause.paused && input.pause.wake) || !record.live_holds(input.now).is_empty();
    record.parts().any(|part| match part.phase {
        State::Asleep => is_called_up || part.wake_at.is_some_and(|wake| wake <= input.now),
        State::Waking => true,
        State::Awake => !part.entries.is_empty(),
    })
}

impl Intent {
    pub fn wakes(&self) -> bool {
        matches!(self.goal, Goal::Awake { .. } | Goal::DryRun)
    }

    pub(crate) fn begins_sleep(&self, record: &Record) -> bool {
        record.phase != State::Asleep && matches!(self.goal, Goal::Asleep { .. })
    }

    pub(crate) fn reading(&self, record: &Record) -> Reading {
        match self.goal {
            Goal::Asleep { .. } | Goal::Stay { .. } => Reading::Everything,
            _ if record.projection.is_some() => Reading::Everything,
            Goal::DryRun if record.entries.is_empty() => Reading::Everything,
            _ if record.entries.is_empty() => Reading::Nothing,
            _ => Reading::Recorded,
        }
    }

    /// Whether the plan may turn something off, and so may need the safety checks.
    pub(crate) fn needs_guards(&self, record: &Record) -> bool {
        match self.goal {
            Goal::Asleep { .. } => {
                let is_unfinished = record
                    .entries
                    .iter()
                    .any(|entry| matches!(entry.stage, Stage::Waiting | Stage::Stopping));
                self.begins_sleep(record) || !record.unread.is_empty() || is_unfinished
            }
            Goal::DryRun => record.projection.is_none(),
            Goal::Awake { .. } | Goal::Stay { .. } => false,
        }
    }
}
