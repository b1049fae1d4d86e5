//! People's commands as they are stored. The latest issued wins, so order and repeats do not matter.

use chrono::TimeDelta;

use super::document::{Hold, ManualSleep, Record};
use crate::model::status::{HoldStatus, State};
use crate::model::time::in_utc;
use crate::model::{Command, Happening, Order, Time};
use crate::schedule::Timetable;

/// An ended hold outranks a late copy of an older command for this long. Lambda gives up after six hours.
const REMEMBERED: TimeDelta = TimeDelta::hours(7);
const MOST_HOLDS: usize = 500;

impl Record {
    /// The holds that last, the longest first.
    pub fn live_holds(&self, now: Time) -> Vec<HoldStatus> {
        let is_live = |hold: &Hold| {
            now < hold.until
                && self
                    .manual_sleep
                    .as_ref()
                    .is_none_or(|sleep| hold.issued >= sleep.issued)
        };
        let mut holds: Vec<HoldStatus> = self
            .holds
            .iter()
            .filter(|(_, hold)| is_live(hold))
            .map(|(by, hold)| HoldStatus {
                by: by.clone(),
                until: hold.until,
            })
            .collect();
        holds.sort_by_key(|hold| std::cmp::Reverse(hold.until));
        holds
    }

    pub fn live_manual_sleep(&self, now: Time) -> Option<&ManualSleep> {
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
    pub fn obey(&mut self, command: &Command, timetable: Option<&Timetable>, now: Time) -> Result<(), String> {
        let by = command.by.clone();
        let issued = command.issued;
        let did = match &command.order {
            Order::Wake { until, .. } => self
                .hold(&by, Hold { issued, until: *until }, now)?
                .then(|| format!("kept it awake until {}", in_utc(*until))),
            Order::Resume { .. } => {
                self.resumed = self.resumed.max(Some(issued));
                self.hold(&by, Hold { issued, until: issued }, now)?
                    .then(|| "returned it to its schedule".into())
            }
            Order::Sleep { .. } => {
                let timetable = timetable.ok_or("it has no schedule that could wake it")?;
                let until = match timetable.next(issued, State::Awake) {
                    Some(wake) => wake,
                    None if timetable.is_awake(issued) => {
                        return Err("its schedule is always awake, so no scheduled wake would end this sleep".into());
                    }
                    // The schedule keeps it asleep; all there is to do is end the holds.
                    None => issued,
                };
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
                is_newer.then(|| "put it to sleep".into())
            }
            Order::Pause { .. } | Order::Unpause | Order::Release => None,
        };
        if let Some(did) = did {
            self.note(now, Happening::Commanded { by, did });
        }
        Ok(())
    }

    /// Takes back a `sleep` that failed, so that no later tick carries it out. `earlier` is the one that it replaced.
    pub(crate) fn withdraw_sleep(&mut self, failed: &ManualSleep, earlier: Option<&ManualSleep>, now: Time) {
        if self.manual_sleep.as_ref() == Some(failed) {
            self.manual_sleep = earlier.filter(|earlier| *earlier != failed).cloned();
            let did = "could not put it to sleep, so that command was dropped".into();
            self.note(
                now,
                Happening::Commanded {
                    by: failed.by.clone(),
                    did,
                },
            );
        }
    }

    /// Returns whether it was news.
    fn hold(&mut self, by: &str, hold: Hold, now: Time) -> Result<bool, String> {
        self.holds
            .retain(|_, old| now < old.until || now - old.issued < REMEMBERED);
        if self.holds.len() >= MOST_HOLDS && !self.holds.contains_key(by) {
            let ended = self
                .holds
                .iter()
                .filter(|(_, old)| old.until <= now)
                .min_by_key(|(_, old)| old.issued);
            let oldest = ended
                .map(|(by, _)| by.clone())
                .ok_or(format!("it has reached the limit of {MOST_HOLDS} holds"))?;
            self.holds.remove(&oldest);
        }
        let is_newer = self
            .holds
            .get(by)
            .is_none_or(|old| (hold.issued, hold.until) > (old.issued, old.until));
        if is_newer {
            self.holds.insert(by.into(), hold);
        }
        Ok(is_newer)
    }
}
