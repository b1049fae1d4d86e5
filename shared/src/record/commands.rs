//! People's commands as they are stored. The latest issued wins, so order and repeats do not matter.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::holds::{Hold, Holds, ManualSleep};
use super::planned::Planned;
use crate::model::command::Deed;
use crate::model::status::{PlannedKind, State};
use crate::model::{Actor, Command, CommandKind, Time};
use crate::schedule::Timetable;

/// An ended hold outranks a late copy of an older command for this long. Lambda gives up after six hours.
const REMEMBERED: TimeDelta = TimeDelta::hours(7);
const MOST_HOLDS: usize = 500;
const MOST_PLANS: usize = 20;

/// Why a record does not take a command.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it has no schedule that could wake it")]
    NoSchedule,
    #[error("its schedule is always awake, so no scheduled wake would end this sleep")]
    AlwaysAwake,
    #[error("it has reached the limit of {MOST_HOLDS} holds")]
    TooManyHolds,
    #[error("it has reached the limit of {MOST_PLANS} planned holds and sleeps; cancel one first")]
    TooManyPlans,
    #[error("it has no planned hold or sleep with that ID; its status lists them")]
    NoSuchPlan,
    #[error("that hold is someone else's, and cancelling it needs the right to put the namespace to sleep")]
    AnothersHold,
    #[error(
        "nothing was changed, because that would end a hold or a sleep which you were not shown; look again, and repeat the command"
    )]
    NotSeen,
}

impl Holds {
    /// Stores a command. Returns what it did, or `None` if it is a repeat or a later command outranks it.
    pub(super) fn apply(
        &mut self,
        command: &Command,
        timetable: Option<&Timetable>,
        now: Time,
    ) -> Result<Option<Deed>, Refusal> {
        let by = command.by.clone();
        let issued = command.issued;
        if self.would_end_what_was_not_seen(command, now) {
            return Err(Refusal::NotSeen);
        }
        let did = match &command.kind {
            CommandKind::Wake { until, .. } => {
                let is_new = self.wake(command, *until, now)?;
                is_new.then(|| Deed::Held(*until, command.reason.clone()))
            }
            CommandKind::EndHold { .. } => self.end_own_holds(command, now)?.then_some(Deed::EndedHold),
            // A guest who leaves does not end a team's holiday.
            CommandKind::Resume { .. } if self.is_guest_leaving(command, now) => {
                self.end_own_holds(command, now)?.then_some(Deed::EndedHold)
            }
            CommandKind::Resume { .. } => {
                let ended = self
                    .personal_sleeps(now)
                    .find(|(sleeper, at)| *at < issued && **sleeper != by);
                let ended = ended.map(|(sleeper, _)| self.actor(sleeper));
                // The hold comes first, because a command that is refused must change nothing.
                let is_new = self.end_own_holds(command, now)?;
                self.resumed = self.resumed.max(Some(issued));
                is_new.then_some(Deed::Resumed(ended))
            }
            CommandKind::Sleep { .. } => {
                let timetable = timetable.ok_or(Refusal::NoSchedule)?;
                let until = match timetable.next(issued, State::Awake) {
                    Some(wake) => wake,
                    None if timetable.is_awake(issued) => return Err(Refusal::AlwaysAwake),
                    // The schedule keeps it asleep; all there is to do is end the holds.
                    None => issued,
                };
                self.sleep(command, until, now).map(Deed::Slept)
            }
            CommandKind::SleepUntil { until, .. } => {
                timetable.ok_or(Refusal::NoSchedule)?;
                self.plan(Planned::new(command, PlannedKind::Sleep, issued..*until), now)?;
                self.end_replaced_sleeps(&by);
                self.sleep(command, *until, now)
                    .map(|ended| Deed::SleptUntil(*until, ended))
            }
            CommandKind::Plan {
                planned: PlannedKind::Sleep,
                ..
            } if timetable.is_none() => {
                return Err(Refusal::NoSchedule);
            }
            CommandKind::Plan {
                planned, from, until, ..
            } => {
                let is_new = self.plan(Planned::new(command, *planned, *from..*until), now)?;
                is_new.then(|| Deed::Planned(*planned, *from, *until, command.reason.clone()))
            }
            CommandKind::Cancel { plan, any_holder, .. } => self.cancel(command, plan, *any_holder)?,
            CommandKind::SetHours { .. }
            | CommandKind::Pause { .. }
            | CommandKind::PauseUntil { .. }
            | CommandKind::Unpause
            | CommandKind::Release => None,
        };
        if did.is_some() {
            self.names.extend(command.name.clone().map(|name| (by.clone(), name)));
            let sleeper = self.manual_sleep.as_ref().map(|sleep| &sleep.by);
            self.names.retain(|id, _| {
                self.placed.contains_key(id) || sleeper == Some(id) || self.planned.iter().any(|it| it.by == *id)
            });
        }
        Ok(did)
    }

    /// Whether a `resume` is from someone who holds the namespace during another person's planned sleep, or repeats one.
    fn is_guest_leaving(&self, Command { by, issued, .. }: &Command, now: Time) -> bool {
        let is_repeat = self.placed.get(by).is_some_and(|hold| hold.issued == *issued) && self.resumed != Some(*issued);
        let holds_it = self
            .personal_holds(now)
            .any(|(holder, at)| holder == by && at < *issued);
        (holds_it || is_repeat) && self.under_way(PlannedKind::Sleep, now).any(|plan| plan.by != *by)
    }

    /// A person's latest `sleep --until` replaces their own sleeps that had begun by then.
    fn end_replaced_sleeps(&mut self, by: &str) {
        let is_own = |plan: &Planned| plan.kind == PlannedKind::Sleep && plan.by == by;
        let immediate = self
            .planned
            .iter()
            .filter(|plan| is_own(plan) && plan.from == plan.issued);
        let Some(latest) = immediate.map(|plan| plan.issued).max() else {
            return;
        };
        for plan in self
            .planned
            .iter_mut()
            .filter(|plan| is_own(plan) && plan.had_begun_at(latest))
        {
            plan.cancelled.get_or_insert(latest);
        }
    }

    /// Whether the command would end a hold or a sleep that its giver had not been shown.
    fn would_end_what_was_not_seen(&self, command: &Command, now: Time) -> bool {
        let Some(seen) = &command.seen else { return false };
        let is_own = |(by, _): &(&String, Time)| **by == command.by;
        let mut ended: Vec<(&String, Time)> = match command.kind {
            _ if command.is_sleep() => self.personal_holds(now).collect(),
            CommandKind::EndHold { .. } => self.personal_holds(now).filter(is_own).collect(),
            CommandKind::Resume { .. } => {
                let own_holds = self.personal_holds(now).filter(is_own);
                own_holds.chain(self.personal_sleeps(now)).collect()
            }
            _ => vec![],
        };
        ended.retain(|it| seen.is_from_a_button || !is_own(it));
        let was_not_seen = |issued: Time| issued < command.issued && !seen.stamps.contains(&issued.timestamp_millis());
        ended.into_iter().any(|(_, issued)| was_not_seen(issued))
    }

    /// Places the hold of a `wake`, and returns whether it is new. A button only ever makes its holder's hold longer.
    fn wake(&mut self, command: &Command, until: Time, now: Time) -> Result<bool, Refusal> {
        let is_from_a_button = command.seen.as_ref().is_some_and(|seen| seen.is_from_a_button);
        let is_live = |old: &&Hold| now < old.until && !self.was_ended_by_a_sleep(old.issued);
        let mut hold = Hold {
            issued: command.issued,
            until,
        };
        let mut reason = command.reason.clone();
        if let Some(old) = self
            .placed
            .get(&command.by)
            .filter(is_live)
            .filter(|_| is_from_a_button)
        {
            if until <= old.until {
                return Ok(false);
            }
            // A hold that has become longer must get a new stamp, even if its command arrives late.
            hold.issued = hold.issued.max(old.issued + TimeDelta::milliseconds(1));
            reason = reason.or(self.reasons.get(&command.by).cloned());
        }
        self.hold(&command.by, hold, reason.as_deref(), now)
    }

    /// Ends the giver's hold, and their planned holds that have begun. Returns whether the command is new.
    fn end_own_holds(&mut self, Command { by, issued, .. }: &Command, now: Time) -> Result<bool, Refusal> {
        let is_new = self.hold(
            by,
            Hold {
                issued: *issued,
                until: *issued,
            },
            None,
            now,
        )?;
        for plan in &mut self.planned {
            if plan.kind == PlannedKind::Hold && plan.by == *by && plan.had_begun_at(*issued) {
                plan.cancelled.get_or_insert(*issued);
            }
        }
        Ok(is_new)
    }

    /// Stores a person's sleep, unless a later sleep outranks it. Returns the other holders whose holds it ends.
    fn sleep(&mut self, Command { by, issued, .. }: &Command, until: Time, now: Time) -> Option<Vec<Actor>> {
        let ended = self
            .personal_holds(now)
            .filter(|(holder, at)| *holder != by && at < issued);
        let ended: BTreeSet<&String> = ended.map(|(holder, _)| holder).collect();
        let ended = ended.into_iter().map(|holder| self.actor(holder)).collect();
        if self
            .manual_sleep
            .as_ref()
            .is_some_and(|sleep| (*issued, by) <= (sleep.issued, &sleep.by))
        {
            return None;
        }
        self.manual_sleep = Some(ManualSleep {
            by: by.clone(),
            issued: *issued,
            until,
        });
        Some(ended)
    }

    /// Adds or replaces a plan. Returns whether this plan is newer than the stored plan.
    fn plan(&mut self, mut plan: Planned, now: Time) -> Result<bool, Refusal> {
        let stored = self.planned.iter().find(|old| old.id == plan.id);
        if stored.is_some_and(|old| {
            (plan.issued, plan.until) <= (old.issued, old.until) || Some(plan.issued) <= old.cancelled
        }) {
            return Ok(false);
        }
        plan.reason = plan.reason.or(stored.and_then(|old| old.reason.clone()));
        let coming = self.coming(now);
        if coming.iter().filter(|old| old.id != plan.id).count() >= MOST_PLANS {
            return Err(Refusal::TooManyPlans);
        }
        if self.planned.len() >= MOST_HOLDS {
            self.planned.retain(|old| coming.iter().any(|it| it.id == old.id));
        }
        self.planned.retain(|old| old.id != plan.id);
        self.planned.push(plan);
        self.planned.sort_by(|a, b| (a.from, &a.id).cmp(&(b.from, &b.id)));
        Ok(true)
    }

    fn cancel(&mut self, command: &Command, id: &str, any_holder: bool) -> Result<Option<Deed>, Refusal> {
        let plan = self
            .planned
            .iter_mut()
            .find(|plan| plan.id == id)
            .ok_or(Refusal::NoSuchPlan)?;
        if plan.kind == PlannedKind::Hold && plan.by != command.by && !any_holder {
            return Err(Refusal::AnothersHold);
        }
        if plan.cancelled.is_some() || command.issued < plan.issued {
            return Ok(None);
        }
        plan.cancelled = Some(command.issued);
        // `sleep --until` is both a plan and a manual sleep. So is a `sleep` that was given during the plan.
        if plan.kind == PlannedKind::Sleep
            && let Some(manual) = &mut self.manual_sleep
            && (plan.from..plan.until).contains(&manual.issued)
        {
            manual.until = manual.until.min(command.issued);
        }
        Ok(Some(Deed::Cancelled(plan.kind, plan.from, plan.until)))
    }

    /// Drops the plans that ended so long ago that no copy of their commands can still arrive.
    pub(crate) fn forget_old_plans(&mut self, now: Time) {
        self.planned
            .retain(|plan| now - plan.cancelled.unwrap_or(plan.until).min(plan.until) < REMEMBERED);
    }

    /// Adds or replaces a holder's hold. Returns whether this hold is newer than the stored hold.
    fn hold(&mut self, by: &str, hold: Hold, reason: Option<&str>, now: Time) -> Result<bool, Refusal> {
        self.placed
            .retain(|_, old| now < old.until || now - old.issued < REMEMBERED);
        if self.placed.len() >= MOST_HOLDS && !self.placed.contains_key(by) {
            let ended = self
                .placed
                .iter()
                .filter(|(_, old)| old.until <= now)
                .min_by_key(|(_, old)| old.issued);
            let oldest = ended.map(|(by, _)| by.clone()).ok_or(Refusal::TooManyHolds)?;
            self.placed.remove(&oldest);
        }
        let is_newer = self
            .placed
            .get(by)
            .is_none_or(|old| (hold.issued, hold.until) > (old.issued, old.until));
        if is_newer {
            self.placed.insert(by.into(), hold);
            self.reasons.remove(by);
            self.reasons.extend(reason.map(|reason| (by.into(), reason.into())));
        }
        self.reasons
            .retain(|by, _| self.placed.get(by).is_some_and(|hold| now < hold.until));
        Ok(is_newer)
    }
}
