//! When a namespace should be awake.

mod adjust;
pub mod calendar;
pub(crate) mod cron;
mod explain;
mod hours;
pub mod moment;
mod monthly;
#[cfg(test)]
mod tests;
pub mod window;
pub mod zone;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime, TimeDelta};
pub use hours::Hours;
pub use monthly::Monthly;
pub use window::Window;
pub use zone::Zone;

use crate::model::status::{State, Transition};
use crate::model::{Invalid, Time};

/// A change further off than this is reported as none.
const HORIZON_DAYS: i64 = 400;

/// Stretches of time, in order. None overlaps or touches another.
pub type Spans = Vec<Range<Time>>;
/// The name of each holiday, by its day.
pub(crate) type HolidayNames = BTreeMap<NaiveDate, Arc<str>>;

/// A stretch of time in which a schedule is overridden.
#[derive(Clone, Debug)]
pub struct Exception {
    /// Whether the namespace is kept awake then, or asleep.
    pub awake: bool,
    pub(crate) during: Range<Time>,
}

/// Weekly hours in a time zone, with their holidays and exceptions.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The zone that its windows are in.
    pub zone: Zone,
    /// Its weekly windows.
    pub windows: Vec<Window>,
    /// The windows say when it sleeps, not when it is awake.
    pub inverted: bool,
    /// The days off of each of its calendars.
    pub holidays: Vec<Arc<BTreeSet<NaiveDate>>>,
    /// What the calendars call those days.
    pub(crate) holiday_names: Vec<Arc<HolidayNames>>,
    /// The times at which it is overridden.
    pub exceptions: Vec<Exception>,
    /// How long before its hours each wake begins.
    pub(crate) wake_early: TimeDelta,
    /// `wakeEarly` is `auto`, so each namespace replaces `wake_early` with what it has learnt.
    pub(crate) learns_wake_early: bool,
    /// The sleeps that people have planned. They outrank every window and exception.
    pub(crate) planned_sleeps: Vec<Range<Time>>,
}

impl Schedule {
    /// A schedule that is awake in these windows, with no holidays or exceptions.
    pub fn awake_in(windows: Vec<Window>, zone: Zone) -> Self {
        Self {
            zone,
            windows,
            inverted: false,
            holidays: vec![],
            holiday_names: vec![],
            exceptions: vec![],
            wake_early: TimeDelta::zero(),
            learns_wake_early: false,
            planned_sleeps: vec![],
        }
    }

    /// Reads an annotation's windows and zone: `Mon-Fri 08:00-20:00 Europe/Berlin`.
    pub(crate) fn parse_inline(text: &str) -> Result<Self, Invalid> {
        let mut hours = Hours::default();
        hours.add(text)?;
        let is_constant = |window: &Window| [Window::ALWAYS, Window::NEVER].contains(window);
        let zone = hours
            .zone
            .or(hours.windows.iter().all(is_constant).then_some(Zone::UTC));
        let zone = zone.ok_or_else(|| format!("`{text}` needs a time zone at its end, such as Europe/Berlin"))?;
        Ok(Self::awake_in(hours.windows, zone))
    }

    /// Right within `range`; what lies outside it may be cut short.
    fn awake(&self, range: &Range<Time>) -> Spans {
        // Wide enough for an overnight window, and for `wake_early`, which is at most a day.
        let wide = range.start - TimeDelta::days(2)..range.end + TimeDelta::days(2);
        let last = self.zone.local(wide.end).date();
        let mut windows = Vec::new();
        let mut holidays = Vec::new();
        for day in self
            .zone
            .local(wide.start)
            .date()
            .iter_days()
            .take_while(|day| *day <= last)
        {
            let at = |minutes: u32| {
                self.zone
                    .instant(day.and_time(NaiveTime::MIN) + TimeDelta::minutes(minutes.into()))
            };
            let is_holiday = self.holidays.iter().any(|days| days.contains(&day));
            if is_holiday {
                holidays.push(at(0)..at(window::DAY));
            }
            if self.inverted || !is_holiday {
                let today = self.windows.iter().filter(|window| window.starts_on(day));
                windows.extend(today.map(|window| at(window.start)..at(window.reach())));
            }
        }
        let (awake_exceptions, asleep_exceptions): (Vec<_>, Vec<_>) = self.exceptions.iter().partition(|it| it.awake);
        let mut asleep = if self.inverted {
            [windows, holidays].concat()
        } else {
            gaps(&merge(windows), &wide)
        };
        asleep.extend(asleep_exceptions.iter().map(|it| it.during.clone()));
        let awake = gaps(&merge(asleep), &wide)
            .into_iter()
            .chain(awake_exceptions.iter().map(|it| it.during.clone()));
        let mut awake = merge(awake.collect());
        if !self.planned_sleeps.is_empty() {
            let asleep = [gaps(&awake, &wide), self.planned_sleeps.clone()].concat();
            awake = gaps(&merge(asleep), &wide);
        }
        merge(
            awake
                .into_iter()
                .map(|span| span.start - self.wake_early..span.end)
                .collect(),
        )
    }
}

/// Sorts spans, drops the empty ones, and joins those that touch or overlap.
pub fn merge(mut spans: Vec<Range<Time>>) -> Spans {
    spans.retain(|span| span.start < span.end);
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

/// The parts of `range` that `spans` leave uncovered.
pub fn gaps(spans: &[Range<Time>], range: &Range<Time>) -> Spans {
    let starts = std::iter::once(range.start).chain(spans.iter().map(|span| span.end));
    let ends = spans.iter().map(|span| span.start).chain([range.end]);
    starts
        .zip(ends)
        .map(|(start, end)| start.max(range.start)..end.min(range.end))
        .filter(|gap| gap.start < gap.end)
        .collect()
}

/// A namespace's schedules: it is awake when any of them is.
#[derive(Clone, Debug)]
pub struct Timetable {
    /// What to call it.
    pub name: String,
    /// The schedules.
    pub schedules: Vec<Arc<Schedule>>,
}

impl Timetable {
    /// A timetable of one schedule.
    pub fn single(name: &str, schedule: Schedule) -> Self {
        Self {
            name: name.into(),
            schedules: vec![Arc::new(schedule)],
        }
    }

    /// The same windows, with no holidays and no exceptions.
    pub(crate) fn ordinary(&self) -> Self {
        let plain = |schedule: &Arc<Schedule>| {
            Arc::new(Schedule {
                inverted: schedule.inverted,
                wake_early: schedule.wake_early,
                ..Schedule::awake_in(schedule.windows.clone(), schedule.zone.clone())
            })
        };
        Self {
            name: self.name.clone(),
            schedules: self.schedules.iter().map(plain).collect(),
        }
    }

    /// The zone to show times in.
    pub fn zone(&self) -> Zone {
        self.schedules
            .first()
            .map_or(Zone::UTC, |schedule| schedule.zone.clone())
    }

    /// The parts of `range` in which none of its schedules is awake.
    pub fn asleep(&self, range: Range<Time>) -> Spans {
        gaps(
            &merge(
                self.schedules
                    .iter()
                    .flat_map(|schedule| schedule.awake(&range))
                    .collect(),
            ),
            &range,
        )
    }

    /// Whether any of its schedules is awake at this time.
    pub fn is_awake(&self, time: Time) -> bool {
        self.asleep(time..time + TimeDelta::milliseconds(1)).is_empty()
    }

    /// The changes after `range.start` and before `range.end`.
    pub fn transitions(&self, range: Range<Time>) -> Vec<Transition> {
        let edges = |span: Range<Time>| {
            [
                Transition {
                    at: span.start,
                    to: State::Asleep,
                },
                Transition {
                    at: span.end,
                    to: State::Awake,
                },
            ]
        };
        self.asleep(range.clone())
            .into_iter()
            .flat_map(edges)
            .filter(|change| range.start < change.at && change.at < range.end)
            .collect()
    }

    /// When it next changes to the state `to`. Returns `None` if that is not within about a year.
    pub fn next(&self, after: Time, to: State) -> Option<Time> {
        if self.never_changes() {
            return None;
        }
        // Nearly every change is within days, and looking a year ahead costs a hundred times as much.
        [4, HORIZON_DAYS].into_iter().find_map(|days| {
            self.transitions(after..after + TimeDelta::days(days))
                .iter()
                .find(|change| change.to == to)
                .map(|change| change.at)
        })
    }

    fn never_changes(&self) -> bool {
        self.schedules.iter().all(|schedule| {
            let is_constant = |window: &Window| [Window::ALWAYS, Window::NEVER].contains(window);
            let has_dates =
                !schedule.holidays.is_empty() || !schedule.exceptions.is_empty() || !schedule.planned_sleeps.is_empty();
            !has_dates && schedule.windows.iter().all(is_constant)
        })
    }
}
