//! Holidays from iCalendar files.

use std::collections::{BTreeSet, HashSet};

use chrono::{Days, NaiveDate, NaiveTime, TimeZone};
use icalendar::parser::{self, Component};
use rrule::{Frequency, RRule, Tz, Unvalidated};

/// Repeats are worked out this far.
const HORIZON: NaiveDate = match NaiveDate::from_ymd_opt(2100, 1, 1) {
    Some(date) => date,
    None => NaiveDate::MAX,
};
const MOST_DAYS: u64 = 500_000;
/// Days looked at to work out repeats, which is about 1,800 rules that never end.
const MOST_SEARCHED_DAYS: u64 = 50_000_000;
/// The search for a rule that falls on no day goes on for thousands of years.
const FRUITLESS_SEARCH: u64 = 5_000_000;
/// A calendar holds events, which hold alarms. The parser recurses once for each level.
const MOST_DEPTH: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calendar {
    pub days: BTreeSet<NaiveDate>,
    /// The last day of an event that does not repeat for ever. `None` when they all do.
    pub runs_out: Option<NaiveDate>,
    /// Events that do not cover whole days.
    pub ignored: usize,
}

/// What is left of the limits while one file is read.
struct Budget {
    days: u64,
    searched_days: u64,
}

impl Calendar {
    pub fn parse(text: &str) -> Result<Self, String> {
        let lines = text
            .split(['\r', '\n'])
            .map(str::trim_end)
            .filter(|line| !line.is_empty());
        let unfolded = parser::unfold(&lines.map(|line| format!("{line}\r\n")).collect::<String>());
        let broken = "not a whole iCalendar file, from BEGIN:VCALENDAR to END:VCALENDAR; export it again";
        if depth(&unfolded) > MOST_DEPTH {
            return Err(broken.into());
        }
        let roots = parser::read_calendar_simple(&unfolded)
            .ok()
            .filter(|roots| !roots.is_empty())
            .ok_or(broken)?;
        let events: Vec<&Component<'_>> = roots
            .iter()
            .flat_map(|root| &root.components)
            .filter(|part| part.name.as_str().eq_ignore_ascii_case("VEVENT"))
            .collect();
        // One occurrence of a series that was moved or cancelled is an event of its own.
        let replaced: HashSet<(&str, NaiveDate)> = events
            .iter()
            .filter_map(|event| Some((value(event, "UID")?, date(value(event, "RECURRENCE-ID")?).ok()?)))
            .collect();
        let mut calendar = Self::default();
        let mut budget = Budget {
            days: MOST_DAYS,
            searched_days: MOST_SEARCHED_DAYS,
        };
        for event in events {
            let name = value(event, "SUMMARY").unwrap_or("with no title");
            calendar
                .add(event, &replaced, &mut budget)
                .map_err(|cause| format!("event `{name}`: {cause}"))?;
        }
        Ok(calendar)
    }

    fn add(
        &mut self,
        event: &Component<'_>,
        replaced: &HashSet<(&str, NaiveDate)>,
        budget: &mut Budget,
    ) -> Result<(), String> {
        // Google's holiday calendars also list days such as Valentine's, on which people work.
        let is_observance = value(event, "DESCRIPTION")
            .is_some_and(|text| text.starts_with("Observance") || text.contains("To hide observances"));
        if is_observance || value(event, "STATUS").is_some_and(|status| status.eq_ignore_ascii_case("CANCELLED")) {
            return Ok(());
        }
        let start = value(event, "DTSTART").ok_or("it has no DTSTART")?;
        let end = value(event, "DTEND");
        // Outlook writes some all-day events from midnight to midnight.
        let is_whole_day = |text: &str| !text.contains('T') || text.trim_end_matches('Z').ends_with("T000000");
        if !is_whole_day(start)
            || !end.is_none_or(is_whole_day)
            || value(event, "DURATION").is_some_and(|text| text.contains('T'))
        {
            self.ignored += 1;
            return Ok(());
        }
        let first = date(start)?;
        let length = match (end, value(event, "DURATION")) {
            (Some(end), _) => (date(end)? - first).num_days(),
            (None, Some(duration)) => {
                crate::model::time::parse_duration(duration.trim_start_matches(['+', 'P']))?.num_days()
            }
            (None, None) => 1,
        };
        let length = length.max(1).unsigned_abs();
        let rule = value(event, "RRULE");
        let mut starts = rule.map_or(Ok(vec![first]), |rule| repeats(rule, first, budget))?;
        starts.extend(dates(event, "RDATE")?);
        let excluded: HashSet<NaiveDate> = dates(event, "EXDATE")?.into_iter().collect();
        let series = if value(event, "RECURRENCE-ID").is_none() {
            value(event, "UID")
        } else {
            None
        };
        starts.retain(|day| !excluded.contains(day) && series.is_none_or(|uid| !replaced.contains(&(uid, *day))));
        budget.days = budget
            .days
            .checked_sub(length * starts.len() as u64)
            .ok_or(format!("the calendar passes the limit of {MOST_DAYS} days"))?;
        self.days
            .extend(starts.iter().flat_map(|start| start.iter_days().take(length as usize)));
        if rule.is_none_or(|rule| ["COUNT=", "UNTIL="].iter().any(|end| rule.to_uppercase().contains(end))) {
            self.runs_out = self.runs_out.max(
                starts
                    .iter()
                    .max()
                    .and_then(|last| last.checked_add_days(Days::new(length - 1))),
            );
        }
        Ok(())
    }
}

/// The most components that are open at once.
fn depth(text: &str) -> usize {
    let mut open: usize = 0;
    let mut deepest = 0;
    for line in text.lines().map(str::to_uppercase) {
        open += usize::from(line.trim_start().starts_with("BEGIN:"));
        deepest = deepest.max(open);
        if line.starts_with("END:") {
            open = open.saturating_sub(1);
        }
    }
    deepest
}

fn values<'a>(event: &'a Component<'_>, name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = event
        .properties
        .iter()
        .filter(move |property| property.name.as_str().eq_ignore_ascii_case(name));
    named.map(|property| property.val.as_str().trim())
}

fn value<'a>(event: &'a Component<'_>, name: &'a str) -> Option<&'a str> {
    values(event, name).next()
}

fn dates(event: &Component<'_>, name: &str) -> Result<Vec<NaiveDate>, String> {
    values(event, name).flat_map(|list| list.split(',')).map(date).collect()
}

fn date(text: &str) -> Result<NaiveDate, String> {
    let day = text.split('T').next().filter(|day| day.len() == 8);
    day.and_then(|day| NaiveDate::parse_from_str(day, "%Y%m%d").ok())
        .ok_or_else(|| format!("`{text}` is not a date like 20261225"))
}

fn repeats(rule: &str, first: NaiveDate, budget: &mut Budget) -> Result<Vec<NaiveDate>, String> {
    let unreadable = |error: rrule::RRuleError| format!("cannot read its RRULE: {error}");
    let midnight = |day: NaiveDate| Tz::UTC.from_utc_datetime(&day.and_time(NaiveTime::MIN));
    let mut rule: RRule<Unvalidated> = rule.to_uppercase().parse().map_err(unreadable)?;
    let times_a_day = [rule.get_by_hour(), rule.get_by_minute(), rule.get_by_second()].map(<[u8]>::len);
    let is_finer_than_daily = matches!(
        rule.get_freq(),
        Frequency::Hourly | Frequency::Minutely | Frequency::Secondly
    );
    // Working such a rule out can take gigabytes, or for ever.
    if is_finer_than_daily || times_a_day.iter().any(|count| *count > 1) {
        return Err("its RRULE repeats more than once a day, and a holiday is a whole day".into());
    }
    // A date-only UNTIL is parsed in this machine's zone, which must not matter.
    if let Some(until) = rule.get_until().map(|until| until.date_naive()) {
        rule = rule.until(midnight(until));
    }
    let series = rule
        .build(midnight(first))
        .map_err(unreadable)?
        .before(midnight(HORIZON));
    let days: Vec<NaiveDate> = series
        .all(u16::MAX)
        .dates
        .iter()
        .map(|start| start.date_naive())
        .collect();
    let searched = days
        .last()
        .map_or(FRUITLESS_SEARCH, |last| (*last - first).num_days().unsigned_abs());
    budget.searched_days = budget
        .searched_days
        .checked_sub(searched)
        .ok_or("the calendar passes the limit on repeating events; export only the holidays")?;
    Ok(days)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendar(events: &[&str]) -> Result<Calendar, String> {
        let events: String = events
            .iter()
            .map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n"))
            .collect();
        Calendar::parse(&format!("BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n"))
    }

    #[test]
    fn finds_the_days_of_each_shape_of_event() {
        let cases: [(&[&str], &str); 10] = [
            (
                &["DTSTART;VALUE=DATE:20271225\nDTEND;VALUE=DATE:20271226"],
                "2027-12-25",
            ),
            (
                &["DTSTART;VALUE=DATE:20271230\nDTEND;VALUE=DATE:20280102"],
                "2027-12-30 2027-12-31 2028-01-01",
            ),
            (
                &["DTSTART;VALUE=DATE:20271225\nDURATION:P2D\nSUMMARY:A long\n  title"],
                "2027-12-25 2027-12-26",
            ),
            (
                &[
                    "DTSTART;TZID=\"W. Europe Standard Time\":20271225T000000\nDTEND;TZID=\"W. Europe Standard Time\":20271226T000000",
                ],
                "2027-12-25",
            ),
            (
                &["DTSTART;VALUE=DATE:20271125\nRRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=2"],
                "2027-11-25 2028-11-23",
            ),
            (
                &["DTSTART;VALUE=DATE:20270101\nRRULE:FREQ=YEARLY;UNTIL=20290101\nEXDATE;VALUE=DATE:20280101"],
                "2027-01-01 2029-01-01",
            ),
            (
                &[
                    "UID:a\nDTSTART;VALUE=DATE:20270501\nRRULE:FREQ=YEARLY;COUNT=2",
                    "UID:a\nRECURRENCE-ID;VALUE=DATE:20270501\nDTSTART;VALUE=DATE:20270503",
                ],
                "2027-05-03 2028-05-01",
            ),
            (&["DTSTART:20270104T090000Z\nDTEND:20270104T100000Z"], ""),
            (&["DTSTART;VALUE=DATE:20270104\nSTATUS:CANCELLED"], ""),
            (&["DTSTART;VALUE=DATE:20270214\nDESCRIPTION:Observance\\nTo hide"], ""),
        ];
        for (events, expected) in cases {
            let days: Vec<String> = calendar(events)
                .unwrap()
                .days
                .iter()
                .map(NaiveDate::to_string)
                .collect();
            assert_eq!(days.join(" "), expected, "{events:?}");
        }
    }

    #[test]
    fn stray_spaces_and_other_line_endings_change_nothing() {
        let clean = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\nEND:VEVENT\nEND:VCALENDAR\n";
        for ending in ["\r", " \r\n", "\n\n"] {
            assert_eq!(
                Calendar::parse(&clean.replace('\n', ending)).unwrap().days.len(),
                1,
                "{ending:?}"
            );
        }
    }

    #[test]
    fn endless_repeats_do_not_hide_that_the_dated_events_run_out() {
        let yearly = "DTSTART;VALUE=DATE:20001225\nRRULE:FREQ=YEARLY";
        assert_eq!(calendar(&[yearly]).unwrap().runs_out, None);
        let both = calendar(&[yearly, "DTSTART;VALUE=DATE:20270326"]).unwrap();
        assert_eq!(both.runs_out, "2027-03-26".parse().ok());
        assert!(both.days.contains(&"2040-12-25".parse().unwrap()));
    }

    #[test]
    fn what_would_crash_or_hang_the_parser_is_refused() {
        for opening in ["BEGIN:VEVENT\n", "begin:VEVENT\r\n", "BEGIN:VEVENT\nEND:OTHER\n"] {
            assert!(
                Calendar::parse(&format!("BEGIN:VCALENDAR\n{}", opening.repeat(50_000))).is_err(),
                "{opening}"
            );
        }
        let every = |limit: u8| (0..limit).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
        let each_second = format!(
            "FREQ=YEARLY;BYHOUR={};BYMINUTE={};BYSECOND={}",
            every(24),
            every(60),
            every(60)
        );
        for rule in ["FREQ=SECONDLY;BYSETPOS=2;BYSECOND=1", "FREQ=HOURLY", &each_second] {
            let refusal = calendar(&[&format!("DTSTART:20270101\nRRULE:{rule}")]).unwrap_err();
            assert!(refusal.contains("more than once a day"), "{refusal}");
        }
        let never = "DTSTART:20270101\nRRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30";
        assert!(
            calendar(&[never; 1000])
                .unwrap_err()
                .contains("limit on repeating events")
        );
    }

    #[test]
    fn a_broken_calendar_is_never_an_empty_one() {
        assert!(
            calendar(&["SUMMARY:May Day\nDTSTART:2027-05-01"])
                .unwrap_err()
                .contains("event `May Day`")
        );
        assert!(
            calendar(&["DTSTART:00010101\nDTEND:99990101"])
                .unwrap_err()
                .contains("limit")
        );
        for text in [
            "",
            "<html>Sign in</html>",
            "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\n",
        ] {
            assert!(Calendar::parse(text).is_err(), "{text}");
        }
    }
}
