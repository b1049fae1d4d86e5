//! `Mon-Fri 08:00-20:00`, in the ways that people write it.

use std::fmt;
use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::Regex;

use super::monthly::Monthly;
use crate::model::Invalid;
use crate::model::text::did_you_mean;

pub(crate) const DAY: u32 = 24 * 60;
pub(crate) const EVERY_DAY: u8 = 0b111_1111;
const DAY_NAMES: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];
const TIME: &str = r"([0-9]{1,2})(?:[:.]([0-9]{2}))? ?(am|pm)?";
const EXAMPLE: &str =
    "write it like `Mon-Fri 08:00-20:00`, or like `Sat#1 04:00-12:00` for the first Saturday of each month";

static WINDOW: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(&format!(
        r"^[ ,;]*(?:(always|never)|([a-z](?:[a-z, -]|#[a-z0-9]+\b)*?)? ?{TIME} ?- ?{TIME})(?:[ ,;]+|$)"
    ))
});

/// `Mon 08:00-Fri 20:00`, which runs straight through.
static STRETCH: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(&format!(
        r"^[ ,;]*([a-z]+) {TIME}(?: ?- ?| to )([a-z]+) {TIME}(?:[ ,;]+|$)"
    ))
});

/// One time of day, such as `18:00` or `6pm`.
static TIME_ALONE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| Regex::new(&format!("^{TIME}$")));

/// Some hours on some days of the week, such as `Mon-Fri 08:00-20:00`. An end before the start is on the next day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// One bit a day, Monday lowest.
    pub days: u8,
    /// Narrows it to one of those days in each month.
    pub monthly: Option<Monthly>,
    /// The minute of the day at which it begins.
    pub start: u32,
    /// The minute of the day at which it ends.
    pub end: u32,
}

impl Window {
    pub(crate) const ALWAYS: Self = Self {
        days: EVERY_DAY,
        monthly: None,
        start: 0,
        end: DAY,
    };
    pub(crate) const NEVER: Self = Self {
        days: 0,
        monthly: None,
        start: 0,
        end: DAY,
    };

    /// Whether it begins on this date.
    pub fn starts_on(&self, date: NaiveDate) -> bool {
        self.days & (1 << date.weekday().num_days_from_monday()) != 0 && self.monthly.is_none_or(|it| it.includes(date))
    }

    /// Minutes from the midnight before its start.
    pub fn reach(&self) -> u32 {
        if self.end < self.start {
            self.end + DAY
        } else {
            self.end
        }
    }

    /// Reads one window, or several separated by commas or semicolons.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Invalid> {
        let pattern = WINDOW.as_ref().map_err(ToString::to_string)?;
        let plain = text
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase()
            .replace(['–', '—', '−', '‑'], "-");
        let mut rest = plain.as_str();
        let mut windows = Vec::new();
        while !rest.is_empty() || windows.is_empty() {
            if let Some(found) = STRETCH.as_ref().map_err(ToString::to_string)?.captures(rest) {
                windows.extend(Self::straight_through(&found).map_err(|cause| cause.within(format!("in `{text}`")))?);
                rest = &rest[found[0].len()..];
                continue;
            }
            let found = pattern
                .captures(rest)
                .ok_or_else(|| format!("`{text}` is not a window; {EXAMPLE}"))?;
            let part = |i: usize| found.get(i).map(|part| part.as_str());
            let found_windows = match part(1) {
                Some("always") => Ok(vec![Self::ALWAYS]),
                Some(_) => Ok(vec![Self::NEVER]),
                None => Self::from_parts(part(2), [part(3), part(4), part(5)], [part(6), part(7), part(8)]),
            };
            windows.extend(found_windows.map_err(|cause| cause.within(format!("in `{text}`")))?);
            rest = &rest[found[0].len()..];
        }
        Ok(windows)
    }

    /// One window for each day that the stretch touches.
    fn straight_through(found: &regex::Captures<'_>) -> Result<Vec<Self>, Invalid> {
        let minute_of_week = |first: usize| -> Result<u32, Invalid> {
            let time = [1, 2, 3].map(|offset| found.get(first + offset).map(|part| part.as_str()));
            if time[1].is_none() && time[2].is_none() && minutes(time)? <= 12 * 60 {
                return Err("it is unclear whether these times are am or pm; write Mon 08:00-Fri 20:00".into());
            }
            Ok(day(&found[first])? as u32 * DAY + minutes(time)?)
        };
        let start = minute_of_week(1)?;
        let length = (minute_of_week(5)? + 7 * DAY - start) % (7 * DAY);
        if length == 0 {
            return Err("it starts and ends at the same time; the whole week is `always`".into());
        }
        let on = |day: u32| Self {
            days: 1 << (day % 7),
            monthly: None,
            start: start.saturating_sub(day * DAY),
            end: (start + length - day * DAY).min(DAY),
        };
        Ok((start / DAY..(start + length).div_ceil(DAY)).map(on).collect())
    }

    /// One window for the weekly days, and one for each monthly day.
    fn from_parts(days: Option<&str>, start: [Option<&str>; 3], end: [Option<&str>; 3]) -> Result<Vec<Self>, Invalid> {
        // `9-5` and `1-5pm` could each mean two things.
        let is_bare = |[_, minute, half]: [Option<&str>; 3]| minute.is_none() && half.is_none();
        let needs_half = |a: [Option<&str>; 3], b: [Option<&str>; 3]| {
            let is_24_hour =
                a[0].is_some_and(|hour| hour.starts_with('0') || hour.parse().is_ok_and(|hour: u32| hour > 12));
            a[2].is_none() && b[2].is_some() && !is_24_hour
        };
        let is_unclear = needs_half(start, end) || needs_half(end, start);
        let from = minutes(start)?;
        let to = minutes(end)?;
        if is_unclear || (is_bare(start) && is_bare(end) && to < from && from <= 12 * 60) {
            return Err("it is unclear whether these times are am or pm; write 09:00-17:00 or 9am-5pm".into());
        }
        let to = if to == 0 && from > 0 { DAY } else { to };
        if from == DAY {
            return Err("a window cannot start at 24:00; use 00:00 on the next day".into());
        }
        if from == to {
            return Err("it starts and ends at the same time; a whole day is 00:00-24:00".into());
        }
        let on = |(days, monthly)| Self {
            days,
            monthly,
            start: from,
            end: to,
        };
        Ok(day_sets(days.unwrap_or("daily"))?.into_iter().map(on).collect())
    }
}

/// Reads a time of day as a window has it. A bare hour up to 12 could be am or pm, and is refused.
pub(super) fn minute_of_day(text: &str) -> Option<u32> {
    let found = TIME_ALONE.as_ref().ok()?.captures(text)?;
    let parts = [1, 2, 3].map(|group| found.get(group).map(|part| part.as_str()));
    let is_bare = parts[1].is_none() && parts[2].is_none();
    minutes(parts).ok().filter(|minutes| !is_bare || *minutes > 12 * 60)
}

fn minutes([hour, minute, half]: [Option<&str>; 3]) -> Result<u32, Invalid> {
    let number = |text: Option<&str>| text.and_then(|text| text.parse::<u32>().ok()).unwrap_or_default();
    let hour = number(hour);
    let minute = number(minute);
    match half {
        Some(half) if (1..=12).contains(&hour) && minute < 60 => {
            Ok((hour % 12 + if half == "pm" { 12 } else { 0 }) * 60 + minute)
        }
        None if minute < 60 && hour * 60 + minute <= DAY => Ok(hour * 60 + minute),
        _ => Err(format!("{hour}:{minute:02}{} is not a time of day", half.unwrap_or_default()).into()),
    }
}

/// The weekly days as one set, and then each monthly day.
fn day_sets(text: &str) -> Result<Vec<(u8, Option<Monthly>)>, Invalid> {
    let text = text.replace(" -", "-").replace("- ", "-");
    let mut weekly = 0;
    let mut sets = Vec::new();
    for item in text.split([',', ' ']).filter(|item| !item.is_empty()) {
        match item.split_once('#') {
            Some(("day", number)) => sets.push((EVERY_DAY, Some(Monthly::parse(number, true)?))),
            Some((weekday, number)) => sets.push((1 << day(weekday)?, Some(Monthly::parse(number, false)?))),
            None if ["first", "second", "third", "fourth", "last"].contains(&item) => {
                return Err("write the first Saturday of each month as `Sat#1`, and the last as `Sat#last`".into());
            }
            None => weekly |= day_range(item)?,
        }
    }
    if weekly != 0 {
        sets.insert(0, (weekly, None));
    }
    Ok(sets)
}

fn day_range(item: &str) -> Result<u8, Invalid> {
    let (first, last) = match item {
        "daily" => (0, 6),
        "weekdays" => (0, 4),
        "weekend" | "weekends" => (5, 6),
        _ => {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            (day(first)?, day(last)?)
        }
    };
    Ok((0..=(last + 7 - first) % 7).fold(0, |days, step| days | 1 << ((first + step) % 7)))
}

/// Monday is 0. Any beginning of the name counts, from two letters.
pub fn day(word: &str) -> Result<usize, Invalid> {
    let word = word.to_lowercase();
    DAY_NAMES
        .iter()
        .position(|name| word.len() >= 2 && name.to_lowercase().starts_with(&word))
        .ok_or_else(|| {
            let spellings = DAY_NAMES.iter().flat_map(|name| [&name[..3], name]);
            format!("`{word}` is not a day of the week{}", did_you_mean(&word, spellings)).into()
        })
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ALWAYS || self.days == 0 {
            return f.write_str(if self.days == 0 { "never" } else { "always" });
        }
        let chosen: Vec<usize> = (0..7).filter(|day| self.days & (1 << day) != 0).collect();
        let ranges = chosen.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{}-{}", &DAY_NAMES[*first][..3], &DAY_NAMES[*last][..3]),
            _ => DAY_NAMES[run[0]][..3].to_string(),
        });
        let clock = |minutes: u32| format!("{:02}:{:02}", minutes / 60, minutes % 60);
        let weekdays = ranges.collect::<Vec<_>>().join(",");
        let days = self.monthly.map_or(weekdays.clone(), |it| it.spell(&weekdays));
        write!(f, "{days} {}-{}", clock(self.start), clock(self.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_other_spellings() {
        for (text, expected) in [
            ("Mon-Fri 08:00-20:00", "Mon-Fri 08:00-20:00"),
            ("  MONDAY – friday\u{a0}8:00 – 20:00 ", "Mon-Fri 08:00-20:00"),
            ("weekdays 8am-8:30 PM", "Mon-Fri 08:00-20:30"),
            ("Mon, Wed 12am-12pm", "Mon,Wed 00:00-12:00"),
            ("Fri-Mon 22:00-06:00", "Mon,Fri-Sun 22:00-06:00"),
            ("Tues-Thurs 9-17", "Tue-Thu 09:00-17:00"),
            ("Sat 18:00-00:00", "Sat 18:00-24:00"),
            ("08:00-20:00", "Mon-Sun 08:00-20:00"),
            ("Always", "always"),
            (
                "Monday 8am to Wed 20:00",
                "Mon 08:00-24:00|Tue 00:00-24:00|Wed 00:00-20:00",
            ),
            (
                "Sun 22:00 - Mon 06:00, Fri 9-17",
                "Sun 22:00-24:00|Mon 00:00-06:00|Fri 09:00-17:00",
            ),
            ("NEVER", "never"),
            ("Sat#1 04:00-12:00", "Sat#1 04:00-12:00"),
            (
                "sat#L,Mon-Fri,day#15 4am-12pm",
                "Mon-Fri 04:00-12:00|Sat#last 04:00-12:00|day#15 04:00-12:00",
            ),
            (
                "Mon 08:00-20:00, day#last 22:00-02:00",
                "Mon 08:00-20:00|day#last 22:00-02:00",
            ),
            (
                "Mon,Tue 08:00-20:00, Sat 10:00-14:00",
                "Mon-Tue 08:00-20:00|Sat 10:00-14:00",
            ),
        ] {
            let windows: Vec<String> = Window::parse_all(text).unwrap().iter().map(Window::to_string).collect();
            assert_eq!(windows.join("|"), expected, "{text}");
        }
    }

    #[test]
    fn a_monthly_window_starts_on_its_day_of_each_month() {
        for (days, expected) in [
            ("Sat#1", "01-02 02-06 03-06"),
            ("Sat#5", "01-30"),
            ("Sun#last", "01-31 02-28 03-28"),
            ("day#30", "01-30 03-30"),
            ("day#last", "01-31 02-28 03-31"),
        ] {
            let window = Window::parse_all(&format!("{days} 04:00-12:00")).unwrap()[0];
            let quarter = NaiveDate::from_ymd_opt(2027, 1, 1).unwrap().iter_days().take(90);
            let found = quarter
                .filter(|day| window.starts_on(*day))
                .map(|day| day.format("%m-%d").to_string());
            assert_eq!(Vec::from_iter(found).join(" "), expected, "{days}");
        }
    }

    #[test]
    fn names_the_cause_of_a_refusal() {
        for (text, cause) in [
            ("", "not a window"),
            ("Mon-Fri", "not a window"),
            ("Mon-Fir 08:00-20:00", "did you mean `Fri`"),
            ("Mon 08:00-25:00", "25:00 is not a time"),
            ("Mon 08:60-20:00", "8:60 is not a time"),
            ("Mon 13pm-2pm", "not a time"),
            ("Mon 9-5", "am or pm"),
            ("Sat#6 04:00-12:00", "from 1 to 5"),
            ("day#32 04:00-12:00", "from 1 to 31"),
            ("first Saturday 04:00-12:00", "`Sat#1`"),
            ("1st Sat 04:00-12:00", "`Sat#1 04:00-12:00`"),
            ("Mon 1-5pm", "am or pm"),
            ("Mon 08:00-08:00", "same time"),
            ("Mon 24:00-08:00", "cannot start at 24:00"),
        ] {
            let error = Window::parse_all(text).unwrap_err();
            assert!(error.to_string().contains(cause), "{text}: {error}");
        }
    }
}
