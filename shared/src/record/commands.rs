//! People's commands as they are stored. The latest issued wins, so order and repeats do not matter.

use chrono::TimeDelta;

use super::document::{Hold, ManualSleep, Record};
use super::holders::AutomaticHold;
use crate::model::command::Deed;
use crate::model::status::{HoldStatus, State};
use crate::model::{Actor, Command, CommandKind, EventKind, Time};
use crate::schedule::Timetable;

/// An ended hold outranks a late copy of an older command for this long. Lambda gives up after six hours.
const REMEMBERED: TimeDelta = TimeDelta::hours(7);
const MOST_HOLDS: usize = 500;

/// Why a record does not take a command.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it has no schedule that could wake it")]
    NoSchedule,
    #[error("its schedule is always awake, so no scheduled wake would end this sleep")]
    AlwaysAwake,
    #[error("it has reached the limit of {MOST_HOLDS} holds")]
    TooManyHolds,
}

impl Record {
    /// The holder with this ID, or whoever put the namespace to sleep.
    pub(crate) fn actor(&self, id: &str) -> Actor {
        Actor::of(id, self.names.get(id))
    }

    /// The holds that last, the longest first.
    pub(crate) fn live_holds(&self, now: Time) -> Vec<HoldStatus> {
        let mut holds = Vec::new();
        for (by, hold) in &self.holds {
            if now < hold.until && !self.was_ended_by_a_sleep(hold.issued) {
                holds.push(HoldStatus {
                    by: self.actor(by),
                    until: hold.until,
                    reason: self.reasons.get(by).cloned(),
                    automatic: false,
                });
            }
        }
        for need in self.needs.iter().filter(|need| self.is_live(need, now)) {
            holds.push(HoldStatus {
                by: Actor::Automatic(need.holder.clone()),
                until: need.until,
                reason: None,
                automatic: true,
            });
        }
        holds.sort_by_key(|hold| std::cmp::Reverse(hold.until));
        holds
    }

    pub(crate) fn was_ended_by_a_sleep(&self, issued: Time) -> bool {
        self.manual_sleep.as_ref().is_some_and(|sleep| issued < sleep.issued)
    }

    pub(crate) fn is_live(&self, need: &AutomaticHold, now: Time) -> bool {
        // Putting one namespace to sleep must not break another that is awake.
        let was_ended = !need.holder.is_dependent() && self.was_ended_by_a_sleep(need.at);
        need.from.is_none_or(|from| from <= now) && now < need.until && !was_ended
    }

    /// When the first of the holds that have yet to begin does.
    pub(crate) fn next_need(&self, now: Time) -> Option<Time> {
        self.needs
            .iter()
            .filter_map(|need| need.from)
            .filter(|from| now < *from)
            .min()
    }

    pub(crate) fn live_manual_sleep(&self, now: Time) -> Option<&ManualSleep> {
        self.manual_sleep
            .as_ref()
            .filter(|sleep| now < sleep.until && self.resumed.is_none_or(|resumed| resumed < sleep.issued))
    }

    /// Whether the last thing that anyone asked since it woke was that it sleep.
    pub(crate) fn was_told_to_sleep(&self) -> bool {
        let Some(sleep) = &self.manual_sleep else { return false };
        let latest_hold = self.holds.values().map(|hold| hold.issued).max();
        Some(sleep.issued) > latest_hold.max(self.resumed).max(self.since)
    }

    /// `timetable` is `None` when the namespace has no schedule that can be followed.
    pub(crate) fn apply_command(
        &mut self,
        command: &Command,
        timetable: Option<&Timetable>,
        now: Time,
    ) -> Result<(), Refusal> {
        let by = command.by.clone();
        let issued = command.issued;
        let did = match &command.order {
            CommandKind::Wake { until, .. } => {
                let reason = command.reason.as_deref();

                self.hold(&by, Hold { issued, until: *until }, reason, now)?
                    .then(|| Deed::Held(*until, command.reason.clone()))
            }
            CommandKind::EndHold { .. } => self
                .hold(&by, Hold { issued, until: issued }, None, now)?
                .then_some(Deed::EndedHold),
            CommandKind::Resume { .. } => {
                let ended = self
                    .live_manual_sleep(now)
                    .filter(|sleep| sleep.issued < issued && sleep.by != by);
                let ended = ended.map(|sleep| self.actor(&sleep.by));
                // The hold comes first, because a command that is refused must change nothing.
                let is_new = self.hold(&by, Hold { issued, until: issued }, None, now)?;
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
                let ended = self.holds_ended_by(command, now);
                let is_newer = self
                    .manual_sleep
                    .as_ref()
                    .is_none_or(|sleep| (issued, &by) > (sleep.issued, &sleep.by));
                if is_newer {
                    self.manual_sleep = Some(ManualSleep {
                        by: by.clone(),
                        issued,
                        until,
                    });
                }
                is_newer.then_some(Deed::Slept(ended))
            }
            CommandKind::Pause { .. }
            | CommandKind::PauseUntil { .. }
            | CommandKind::Unpause
            | CommandKind::Release => None,
        };
        if let Some(did) = did {
            self.names.extend(command.name.clone().map(|name| (by.clone(), name)));
            let sleeper = self.manual_sleep.as_ref().map(|sleep| &sleep.by);
            self.names
                .retain(|id, _| self.holds.contains_key(id) || sleeper == Some(id));
            self.note(
                now,
                EventKind::Commanded {
                    by: command.actor(),
                    did,
                },
            );
        }
        Ok(())
    }

    /// The other holders whose holds this `sleep` ends.
    fn holds_ended_by(&self, sleep: &Command, now: Time) -> Vec<Actor> {
        let is_ended =
            |hold: &Hold| now < hold.until && hold.issued < sleep.issued && !self.was_ended_by_a_sleep(hold.issued);
        let others = self
            .holds
            .iter()
            .filter(|(by, hold)| **by != sleep.by && is_ended(hold));
        others.map(|(by, _)| self.actor(by)).collect()
    }

    /// Takes back a `sleep` that failed, so that no later tick carries it out. `earlier` is the one that it replaced.
    pub(crate) fn withdraw_sleep(&mut self, failed: &ManualSleep, earlier: Option<&ManualSleep>, now: Time) {
        if self.manual_sleep.as_ref() == Some(failed) {
            self.manual_sleep = earlier.filter(|earlier| *earlier != failed).cloned();
            let by = self.actor(&failed.by);
            self.note(
                now,
                EventKind::Commanded {
                    by,
                    did: Deed::FailedToSleep,
                },
            );
        }
    }

    /// Adds or replaces a holder's hold. Returns whether this hold is newer than the stored hold.
    fn hold(&mut self, by: &str, hold: Hold, reason: Option<&str>, now: Time) -> Result<bool, Refusal> {
        self.holds
            .retain(|_, old| now < old.until || now - old.issued < REMEMBERED);
        if self.holds.len() >= MOST_HOLDS && !self.holds.contains_key(by) {
            let ended = self
                .holds
                .iter()
                .filter(|(_, old)| old.until <= now)
                .min_by_key(|(_, old)| old.issued);
            let oldest = ended.map(|(by, _)| by.clone()).ok_or(Refusal::TooManyHolds)?;
            self.holds.remove(&oldest);
        }
        let is_newer = self
            .holds
            .get(by)
            .is_none_or(|old| (hold.issued, hold.until) > (old.issued, old.until));
        if is_newer {
            self.holds.insert(by.into(), hold);
            self.reasons.remove(by);
            self.reasons.extend(reason.map(|reason| (by.into(), reason.into())));
        }
        self.reasons
            .retain(|by, _| self.holds.get(by).is_some_and(|hold| now < hold.until));
        Ok(is_newer)
    }
}
