//! A point in time as people write it, such as `18:00`, `tuesday 6pm` or `2027-01-09 18:00 Europe/Berlin`.
//!
//! The command, Slack, CI and the configuration file all read times here, so one spelling works in each of them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::window;
use super::zone::Zone;
use crate::model::text::shorten;
use crate::model::{Invalid, Time};

const EXAMPLES: &str = "18:00, 6pm, tuesday 09:00, 2027-01-09 or 2027-01-09 18:00 Europe/Berlin";
/// The start of the year 3000, in seconds.
const TOO_LATE: i64 = 32_503_680_000;

/// A time as it was written. It may leave out the day, the time of day or the zone.
#[derive(Clone, Debug)]
pub struct Moment {
    day: Day,
    /// From midnight.
    time_of_day: Option<TimeDelta>,
    zone: Option<Zone>,
}

/// How a time names its day.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    Date(NaiveDate),
    /// `today` is 0, and `tomorrow` is 1.
    FromToday(i64),
    /// Monday is 0.
    OfWeek(usize),
    Any,
}

/// Which end of a day is meant when a time names only the day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edge {
    /// The midnight at which the day begins.
    Start,
    /// The midnight at which it ends.
    End,
}

/// Which of its occurrences a time such as `18:00` or `tuesday` means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occurrence {
    /// The first after now.
    Next,
    /// The latest before now.
    Last,
}

impl Moment {
    /// Reads a time in any of its spellings.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let quoted = shorten(&text, 60);
        let in_rfc_3339 = text.to_uppercase().replacen(' ', "T", 1);
        let with_offset = (in_rfc_3339.parse::<Time>())
            .or_else(|_| DateTime::parse_from_str(&in_rfc_3339, "%Y-%m-%dT%H:%M%#z").map(|time| time.to_utc()));
        let moment = match with_offset {
            Ok(time) => Self {
                day: Day::Date(time.date_naive()),
                time_of_day: Some(time.time() - NaiveTime::MIN),
                zone: Some(Zone::UTC),
            },
            Err(_) => Self::parse_local(&text)?.ok_or_else(|| format!("`{quoted}` is not a time like {EXAMPLES}"))?,
        };
        match moment
            .date()
            .map(|date| date.and_time(NaiveTime::MIN).and_utc().timestamp())
        {
            Some(..0 | TOO_LATE..) => Err(format!("`{quoted}` is not between 1970 and 2999").into()),
            _ => Ok(moment),
        }
    }

    fn parse_local(text: &str) -> Result<Option<Self>, Invalid> {
        if let Some(moment) = Self::parse_without_zone(text) {
            return Ok(Some(moment));
        }
        let Some((rest, zone)) = text
            .rsplit_once(' ')
            .filter(|(_, last)| last.starts_with(char::is_alphabetic))
        else {
            return Ok(None);
        };
        let Some(moment) = Self::parse_without_zone(rest) else {
            return Ok(None);
        };
        Ok(Some(Self {
            zone: Some(zone.parse()?),
            ..moment
        }))
    }

    fn parse_without_zone(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace(" at ", " ");
        let is_date = |word: &str| date(word).is_some();
        let with_t = text.split_once('t').filter(|(day, _)| is_date(day));
        let (day, time_of_day) = match (day(&text), with_t.or(text.split_once(' '))) {
            (Some(day), _) => (day, None),
            _ if time_of_day(&text).is_some() => (Day::Any, time_of_day(&text)),
            (None, Some((first, rest))) if day(first).is_some() => (day(first)?, Some(time_of_day(rest)?)),
            (None, Some(_)) => {
                let (rest, last) = text.rsplit_once(' ')?;
                (day(last)?, Some(time_of_day(rest)?))
            }
            (None, None) => return None,
        };
        Some(Self {
            day,
            time_of_day,
            zone: None,
        })
    }

    /// The date that it names, unless its day depends on today.
    pub(crate) fn date(&self) -> Option<NaiveDate> {
        match self.day {
            Day::Date(date) => Some(date),
            _ => None,
        }
    }

    /// The instant that it means, unless that depends on today.
    pub(crate) fn fixed(&self, zone: &Zone, edge: Edge) -> Option<Time> {
        Some(
            self.zone
                .as_ref()
                .unwrap_or(zone)
                .instant(self.local(self.date()?, edge)),
        )
    }

    /// The same day and zone, with no time of day.
    pub(crate) fn whole_day(&self) -> Self {
        Self {
            time_of_day: None,
            ..self.clone()
        }
    }

    /// Whether it names a day and no time of day.
    pub(crate) fn is_a_whole_day(&self) -> bool {
        self.time_of_day.is_none()
    }

    /// Whether it is only the name of today's weekday, which may as well mean the same day next week.
    pub(crate) fn is_todays_weekday(&self, zone: &Zone, now: Time) -> bool {
        let today = self.zone.as_ref().unwrap_or(zone).local(now).weekday();
        self.is_a_whole_day() && self.day == Day::OfWeek(today.num_days_from_monday() as usize)
    }

    /// The end of a span that begins at `start`. `18:00` and `sunday` are the first such times after that start.
    pub(crate) fn end_after(&self, start: Time, zone: &Zone, now: Time) -> Time {
        let reference = if matches!(self.day, Day::FromToday(_)) {
            now
        } else {
            start
        };
        self.instant(zone, reference, Edge::End, Occurrence::Next)
    }

    /// The instant that it means. `zone` applies if it names no zone of its own.
    pub fn instant(&self, zone: &Zone, now: Time, edge: Edge, occurrence: Occurrence) -> Time {
        let zone = self.zone.as_ref().unwrap_or(zone);
        let today = zone.local(now).date();
        let on = |day: NaiveDate| zone.instant(self.local(day, edge));
        let weekday = match self.day {
            Day::Date(date) => return on(date),
            Day::FromToday(days) => return on(today + TimeDelta::days(days)),
            Day::OfWeek(weekday) => Some(weekday),
            Day::Any => None,
        };
        let fits = |day: &NaiveDate| weekday.is_none_or(|it| it == day.weekday().num_days_from_monday() as usize);
        let mut times = (-8..=8).map(|days| today + TimeDelta::days(days)).filter(fits).map(on);
        let found = match occurrence {
            Occurrence::Next => times.find(|time| *time > now),
            Occurrence::Last => times.rfind(|time| *time <= now),
        };
        found.unwrap_or(now)
    }

    fn local(&self, day: NaiveDate, edge: Edge) -> NaiveDateTime {
        let whole_day = TimeDelta::days((edge == Edge::End).into());
        day.and_time(NaiveTime::MIN) + self.time_of_day.unwrap_or(whole_day)
    }
}

/// Year first only: `01/02/2027` is two different days.
pub(crate) fn date(text: &str) -> Option<NaiveDate> {
    let text = text.replace(['/', '.'], "-");
    text.parse().ok().filter(|_| text.find('-') == Some(4))
}

fn day(word: &str) -> Option<Day> {
    match word {
        "yesterday" => Some(Day::FromToday(-1)),
        "today" => Some(Day::FromToday(0)),
        "tomorrow" => Some(Day::FromToday(1)),
        _ => date(word).map(Day::Date).or(window::day(word).ok().map(Day::OfWeek)),
    }
}

fn time_of_day(text: &str) -> Option<TimeDelta> {
    let text = if text == "noon" { "12:00" } else { text };
    let with_seconds = text.parse::<NaiveTime>().ok().map(|time| time - NaiveTime::MIN);
    with_seconds.or(window::minute_of_day(text).map(|minutes| TimeDelta::minutes(minutes.into())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::at;

    /// It is 13:00 on Monday 4 January in Berlin.
    fn read(text: &str, edge: Edge, occurrence: Occurrence) -> Result<Time, Invalid> {
        let berlin = "Europe/Berlin".parse().unwrap();
        Ok(Moment::parse(text)?.instant(&berlin, at("2027-01-04T12:00"), edge, occurrence))
    }

    #[test]
    fn a_hold_ends_at_the_next_such_time_or_with_the_day() {
        for (text, expected) in [
            ("18:00", "2027-01-04T17:00"),
            ("6 PM", "2027-01-04T17:00"),
            ("18.30", "2027-01-04T17:30"),
            ("24:00", "2027-01-04T23:00"),
            ("9:30", "2027-01-05T08:30"),
            ("18:00 America/New_York", "2027-01-04T23:00"),
            ("6pm utc", "2027-01-04T18:00"),
            ("tomorrow at 9am", "2027-01-05T08:00"),
            ("Monday", "2027-01-04T23:00"),
            ("mon 09:00", "2027-01-11T08:00"),
            ("tuesday", "2027-01-05T23:00"),
            ("9am tuesday", "2027-01-05T08:00"),
            ("friday noon", "2027-01-08T11:00"),
            ("2027-01-09", "2027-01-09T23:00"),
            ("2027/01/09\u{a0} 18:00", "2027-01-09T17:00"),
            ("2027-01-09T18:00:00", "2027-01-09T17:00"),
            ("2027-01-09T18:00Z", "2027-01-09T18:00"),
            ("2027-01-09 18:00+02:00", "2027-01-09T16:00"),
            ("2027-01-09 6pm Asia/Kolkata", "2027-01-09T12:30"),
        ] {
            assert_eq!(read(text, Edge::End, Occurrence::Next), Ok(at(expected)), "{text}");
        }
    }

    #[test]
    fn a_time_in_the_past_is_the_last_such_time() {
        for (text, expected) in [
            ("18:00", "2027-01-03T17:00"),
            ("9am", "2027-01-04T08:00"),
            ("friday", "2026-12-31T23:00"),
            ("yesterday", "2027-01-02T23:00"),
        ] {
            assert_eq!(read(text, Edge::Start, Occurrence::Last), Ok(at(expected)), "{text}");
        }
    }

    #[test]
    fn names_the_cause_of_a_refusal() {
        for (text, cause) in [
            ("6", "is not a time like"),
            ("", "is not a time like"),
            ("25:00", "is not a time like"),
            ("01/02/2027", "is not a time like"),
            ("18:00 Europe/Berln", "did you mean `Europe/Berlin`"),
            ("9999-01-01", "between 1970 and 2999"),
        ] {
            let error = read(text, Edge::End, Occurrence::Next).unwrap_err();
            assert!(error.to_string().contains(cause), "{text}: {error}");
        }
    }
}
