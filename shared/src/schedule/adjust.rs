//! Changes to a timetable for one namespace: its planned sleeps, and how early it wakes.

use std::ops::Range;
use std::sync::Arc;

use chrono::{NaiveDate, TimeDelta};

use super::{Schedule, Timetable};
use crate::model::Time;
use crate::model::status::State;

/// Monday 1 February 2027. That month is exactly four weeks long, so it has each monthly window once.
const PLAIN_MONTH: i64 = 1_801_440_000;

impl Timetable {
    fn changed(&self, change: impl Fn(&mut Schedule)) -> Self {
        let mut changed = self.clone();
        for schedule in &mut changed.schedules {
            change(Arc::make_mut(schedule));
        }
        changed
    }

    /// The same timetable, asleep during each of these spans.
    pub(crate) fn with_planned_sleeps(&self, sleeps: &[Range<Time>]) -> Self {
        if sleeps.is_empty() {
            return self.clone();
        }
        self.changed(|schedule| schedule.planned_sleeps.extend_from_slice(sleeps))
    }

    /// Whether any of its schedules has `wakeEarly: auto`.
    pub fn learns_wake_early(&self) -> bool {
        self.schedules.iter().any(|schedule| schedule.learns_wake_early)
    }

    /// The same timetable, with this length in place of each `wakeEarly: auto`.
    pub(crate) fn with_learnt_wake_early(&self, length: TimeDelta) -> Self {
        self.changed(|schedule| {
            if schedule.learns_wake_early {
                schedule.wake_early = length;
            }
        })
    }

    /// How long before its hours a wake begins. With several schedules, it is the longest.
    pub fn wake_early(&self) -> TimeDelta {
        self.schedules.iter().map(|it| it.wake_early).max().unwrap_or_default()
    }

    /// When the hours begin that a wake at this time is for. If the wake is late, they have begun already.
    pub(crate) fn start_of_hours(&self, wake: Time) -> Option<Time> {
        let on_time = self.changed(|schedule| schedule.wake_early = TimeDelta::zero());
        if !on_time.is_awake(wake) {
            return on_time.next(wake, State::Awake);
        }
        let last_day = wake - TimeDelta::days(1)..wake;
        on_time.asleep(last_day).last().map(|sleep| sleep.end)
    }

    /// How long its windows keep it awake in an average week, with no holidays and no early wakes.
    pub(crate) fn hours_a_week(&self) -> TimeDelta {
        let start = Time::UNIX_EPOCH + TimeDelta::seconds(PLAIN_MONTH);
        let month = TimeDelta::weeks(4);
        let windows_only = self.ordinary().changed(|it| it.wake_early = TimeDelta::zero());
        let sleeps = windows_only.asleep(start..start + month);
        (month - sleeps.iter().map(|it| it.end - it.start).sum::<TimeDelta>()) / 4
    }

    /// Whether this day is a holiday, with the holiday's name. The name is empty if no calendar gives one.
    pub fn holiday_on(&self, day: NaiveDate) -> Option<&str> {
        let has_it = |schedule: &&Arc<Schedule>| schedule.holidays.iter().any(|days| days.contains(&day));
        let schedule = self.schedules.iter().find(has_it)?;
        let name = schedule.holiday_names.iter().find_map(|names| names.get(&day));
        Some(name.map_or("", |name| name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::at;
    use crate::schedule::Exception;

    fn timetable(text: &str) -> Timetable {
        Timetable::single("", Schedule::parse_inline(text).unwrap())
    }

    #[test]
    fn a_planned_sleep_outranks_an_exception_and_its_wake_is_early_too() {
        let office = timetable("Mon-Fri 08:00-20:00 UTC").changed(|schedule| {
            schedule.wake_early = TimeDelta::minutes(10);
            schedule.exceptions = vec![Exception {
                awake: true,
                during: at("2027-01-09T00:00")..at("2027-01-10T00:00"),
            }];
        });
        let holiday = office.with_planned_sleeps(&[at("2027-01-04T12:00")..at("2027-01-12T14:00")]);
        let sleeps = holiday.asleep(at("2027-01-04T09:00")..at("2027-01-12T19:00"));
        assert_eq!(sleeps, [at("2027-01-04T12:00")..at("2027-01-12T13:50")]);
    }

    #[test]
    fn the_hours_of_a_week_are_those_of_its_windows() {
        for (text, hours) in [
            ("Mon-Fri 08:00-20:00 Europe/Berlin", 60),
            ("Mon-Fri 08:00-20:00, Sat#1 04:00-12:00 Pacific/Auckland", 62),
            ("22:00-06:00 UTC", 56),
            ("always", 168),
            ("never", 0),
        ] {
            assert_eq!(timetable(text).hours_a_week(), TimeDelta::hours(hours), "{text}");
        }
    }

    #[test]
    fn an_early_wake_and_a_late_wake_are_for_the_same_hours() {
        let office = timetable("Mon-Fri 08:00-20:00 UTC").changed(|it| it.wake_early = TimeDelta::minutes(10));
        for wake in ["2027-01-04T07:50", "2027-01-04T08:00", "2027-01-04T11:00"] {
            assert_eq!(office.start_of_hours(at(wake)), Some(at("2027-01-04T08:00")), "{wake}");
        }
    }
}
