//! People's commands as they are stored. The latest issued wins, so order and repeats do not matter.

use chrono::TimeDelta;

use super::holds::{Hold, Holds, ManualSleep};
use crate::model::command::Deed;
use crate::model::status::State;
use crate::model::{Actor, Command, CommandKind, Time};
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
        let did = match &command.kind {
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
        if did.is_some() {
            self.names.extend(command.name.clone().map(|name| (by.clone(), name)));
            let sleeper = self.manual_sleep.as_ref().map(|sleep| &sleep.by);
            self.names
                .retain(|id, _| self.placed.contains_key(id) || sleeper == Some(id));
        }
        Ok(did)
    }

    /// The other holders whose holds this `sleep` ends.
    fn holds_ended_by(&self, sleep: &Command, now: Time) -> Vec<Actor> {
        let is_ended =
            |hold: &Hold| now < hold.until && hold.issued < sleep.issued && !self.was_ended_by_a_sleep(hold.issued);
        let others = self
            .placed
            .iter()
            .filter(|(by, hold)| **by != sleep.by && is_ended(hold));
        others.map(|(by, _)| self.actor(by)).collect()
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
