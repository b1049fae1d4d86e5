//! Names the window, holiday or exception that decides a moment.

use chrono::{NaiveDate, NaiveTime, TimeDelta};

use super::{Schedule, Timetable, Window};
use crate::model::time::format_duration;
use crate::model::{Sentence, Time};
use crate::sentence;

impl Timetable {
    /// Its name with its windows, as in `office (Mon-Fri 08:00-20:00 Europe/Berlin)`. Inline windows are their own name.
    pub(crate) fn describe(&self) -> String {
        if self.name.contains(':') || ["always", "never"].contains(&self.name.as_str()) {
            return self.name.clone();
        }
        let spell = |it: &Schedule| format!("{}{}", if it.inverted { "asleep " } else { "" }, it.spell(&it.windows));
        format!(
            "{} ({})",
            self.name,
            Vec::from_iter(self.schedules.iter().map(|it| spell(it))).join("; ")
        )
    }

    /// For a moment at which it is awake.
    pub(crate) fn why_awake(&self, time: Time) -> Sentence {
        let on_time = self.schedules.iter().find_map(|schedule| schedule.why_awake(time));
        let early = |schedule: &Schedule| {
            let why = schedule.why_awake(time + schedule.wake_early)?;
            Some(sentence![
                why,
                ", and it wakes ",
                format_duration(schedule.wake_early),
                " early"
            ])
        };
        on_time
            .or_else(|| self.schedules.iter().find_map(|it| early(it)))
            .unwrap_or(self.name.as_str().into())
    }

    /// For a moment at which it is asleep, as all of its schedules then are.
    pub(crate) fn why_asleep(&self, time: Time) -> Sentence {
        let mut each: Vec<Sentence> = self
            .schedules
            .iter()
            .map(|schedule| schedule.why_asleep(time))
            .collect();
        each.dedup();
        Sentence::join(each, "; ")
    }
}

impl Schedule {
    fn why_awake(&self, time: Time) -> Option<Sentence> {
        if let Some(exception) = self.exception(time, true) {
            return Some(exception);
        }
        if self.exception(time, false).is_some() {
            return None;
        }
        let window = self
            .windows_at(time)
            .find(|(day, _)| self.inverted || !self.is_holiday(*day));
        match (self.inverted, window) {
            (false, Some((_, window))) => Some(sentence!["awake ", self.spell(&[*window])]),
            (true, None) if !self.is_holiday(self.zone.local(time).date()) => {
                Some(sentence!["awake except ", self.spell(&self.windows)])
            }
            _ => None,
        }
    }

    fn why_asleep(&self, time: Time) -> Sentence {
        if let Some(exception) = self.exception(time, false) {
            return exception;
        }
        let today = self.zone.local(time).date();
        let why = match (self.inverted, self.windows_at(time).next()) {
            (true, Some((_, window))) => format!("asleep {}", self.spell(&[*window])),
            (true, None) => self.holiday(today),
            // Only a holiday keeps it asleep within a window.
            (false, Some((day, _))) => self.holiday(day),
            (false, None) if self.is_holiday(today) => self.holiday(today),
            (false, None) if self.windows == [Window::NEVER] => "never awake".into(),
            (false, None) => format!("awake only {}", self.spell(&self.windows)),
        };
        why.into()
    }

    fn exception(&self, time: Time, awake: bool) -> Option<Sentence> {
        let during = &self
            .exceptions
            .iter()
            .find(|it| it.awake == awake && it.during.contains(&time))?
            .during;
        let state = if awake { "awake" } else { "asleep" };
        Some(sentence![
            "an exception keeps it ",
            state,
            " from ",
            during.start,
            " to ",
            during.end
        ])
    }

    /// Each with the day on which it began.
    fn windows_at(&self, time: Time) -> impl Iterator<Item = (NaiveDate, &Window)> {
        let today = self.zone.local(time).date();
        [Some(today), today.pred_opt()]
            .into_iter()
            .flatten()
            .flat_map(move |day| {
                let at = move |minutes: u32| {
                    self.zone
                        .instant(day.and_time(NaiveTime::MIN) + TimeDelta::minutes(minutes.into()))
                };
                let covers = move |it: &&Window| it.starts_on(day) && (at(it.start)..at(it.reach())).contains(&time);
                self.windows.iter().filter(covers).map(move |window| (day, window))
            })
    }

    fn is_holiday(&self, day: NaiveDate) -> bool {
        self.holidays.iter().any(|days| days.contains(&day))
    }

    fn holiday(&self, day: NaiveDate) -> String {
        let name = self.holiday_names.iter().find_map(|names| names.get(&day));
        format!(
            "{} is a holiday{}",
            day.format("%a %-d %b"),
            name.map(|name| format!(", {name}")).unwrap_or_default()
        )
    }

    fn spell(&self, windows: &[Window]) -> String {
        if windows == [Window::ALWAYS] || windows == [Window::NEVER] {
            return windows.iter().map(Window::to_string).collect();
        }
        let mut words: Vec<String> = windows.iter().take(5).map(Window::to_string).collect();
        words.extend((windows.len() > 5).then(|| "…".into()));
        format!("{} {}", words.join(", "), self.zone)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::time::at;
    use crate::schedule::Exception;

    #[test]
    fn a_reason_names_what_decides() {
        let day = at("2027-01-06T00:00").date_naive();
        let office = Schedule {
            holidays: vec![Arc::new([day].into())],
            holiday_names: vec![Arc::new([(day, "Epiphany".into())].into())],
            exceptions: vec![Exception {
                awake: true,
                during: at("2027-01-09T09:00")..at("2027-01-09T12:00"),
            }],
            wake_early: TimeDelta::minutes(15),
            ..Schedule::parse_inline("Mon-Fri 08:00-20:00 Europe/Berlin").unwrap()
        };
        let nights = Schedule {
            inverted: true,
            ..Schedule::parse_inline("Mon-Fri 22:00-06:00 UTC").unwrap()
        };
        for (schedule, time, expected) in [
            (&office, "2027-01-04T12:00", "awake Mon-Fri 08:00-20:00 Europe/Berlin"),
            (
                &office,
                "2027-01-04T06:50",
                "awake Mon-Fri 08:00-20:00 Europe/Berlin, and it wakes 15m early",
            ),
            (
                &office,
                "2027-01-04T19:00",
                "awake only Mon-Fri 08:00-20:00 Europe/Berlin",
            ),
            (&office, "2027-01-06T12:00", "Wed 6 Jan is a holiday, Epiphany"),
            (
                &office,
                "2027-01-09T10:00",
                "an exception keeps it awake from Sat 9 Jan 09:00 UTC to Sat 9 Jan 12:00 UTC",
            ),
            (&nights, "2027-01-09T05:00", "asleep Mon-Fri 22:00-06:00 UTC"),
            (&nights, "2027-01-09T06:00", "awake except Mon-Fri 22:00-06:00 UTC"),
        ] {
            let timetable = Timetable::single("any", schedule.clone());
            let why = if timetable.is_awake(at(time)) {
                Timetable::why_awake
            } else {
                Timetable::why_asleep
            };
            assert_eq!(why(&timetable, at(time)).to_string(), expected);
        }
    }
}
