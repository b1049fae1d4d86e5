//! Holidays from iCalendar files.

mod event;
mod repeats;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::{NaiveDate, TimeDelta};
use event::{Event, Occurrence};
use icalendar::parser::{self, Component};
use repeats::Search;

use super::zone::Zone;
use crate::model::Invalid;

const MOST_DAYS: u64 = 500_000;
/// A calendar holds events, which hold alarms. The parser recurses once for each level.
const MOST_DEPTH: usize = 8;

/// The days off in an iCalendar file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calendar {
    /// The days off.
    pub days: BTreeSet<NaiveDate>,
    /// What the calendar calls them.
    pub names: super::HolidayNames,
    /// The last day of an event that does not repeat for ever. `None` when they all do.
    pub(crate) runs_out: Option<NaiveDate>,
    /// Events that cover no whole day.
    pub ignored: usize,
    /// Events that are marked as days on which people work.
    pub observances: usize,
    /// It has times in UTC, whose days are others in another zone.
    pub(crate) depends_on_zone: bool,
}

/// What other events of the same UID say of a series.
#[derive(Default)]
struct Changes {
    /// Occurrences that were moved or cancelled. One that was moved is an event of its own.
    replaced: HashSet<NaiveDate>,
    /// From each of these days on, the occurrences are moved as the first was, or with `None` cancelled.
    from_then_on: Vec<(NaiveDate, Option<Occurrence>)>,
}

impl Changes {
    fn apply(&self, occurrence: Occurrence) -> Option<Occurrence> {
        let day = occurrence.start.date();
        if self.replaced.contains(&day) {
            return None;
        }
        match self
            .from_then_on
            .iter()
            .filter(|(from, _)| *from < day)
            .max_by_key(|(from, _)| *from)
        {
            Some((from, first)) => first.map(|first| Occurrence {
                start: first.start + (day - *from),
                ..first
            }),
            None => Some(occurrence),
        }
    }
}

/// What is left of the limits while one file is read.
struct Budget {
    days: u64,
    search: Search,
}

impl Calendar {
    /// Parses a calendar, and takes its days in UTC.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        Self::parse_in(text, &Zone::UTC)
    }

    /// `zone` is where the days are meant.
    pub(crate) fn parse_in(text: &str, zone: &Zone) -> Result<Self, Invalid> {
        let lines = text
            .split(['\r', '\n'])
            .map(str::trim_end)
            .filter(|line| !line.is_empty());
        let unfolded = parser::unfold(&lines.map(|line| format!("{line}\r\n")).collect::<String>());
        let broken = "not a whole iCalendar file, from BEGIN:VCALENDAR to END:VCALENDAR; export it again";
        if depth(&unfolded) > MOST_DEPTH {
            return Err(broken.into());
        }
        let mut roots = Vec::new();
        for calendar in calendars(&unfolded) {
            roots.extend(parser::read_calendar_simple(calendar).map_err(|_| broken)?);
        }
        if roots.is_empty() {
            return Err(broken.into());
        }
        let mut events = Vec::new();
        for root in &roots {
            let is_event = |part: &&Component<'_>| part.name.as_str().eq_ignore_ascii_case("VEVENT");
            events.extend(
                root.components
                    .iter()
                    .filter(is_event)
                    .map(|event| Event::new(event, root, zone)),
            );
        }
        let changes = changes(&events);
        let mut calendar = Self::default();
        let mut budget = Budget {
            days: MOST_DAYS,
            search: Search::default(),
        };
        for event in &events {
            let own = event.series().and_then(|uid| changes.get(uid));
            calendar
                .add(event, own, &mut budget)
                .map_err(|cause| format!("event `{}`: {cause}", event.title()))?;
        }
        Ok(calendar)
    }

    fn add(&mut self, event: &Event<'_>, changes: Option<&Changes>, budget: &mut Budget) -> Result<(), Invalid> {
        if event.is_cancelled() {
            return Ok(());
        }
        if event.is_observance() {
            self.observances += 1;
            return Ok(());
        }
        self.depends_on_zone |= event.is_in_utc();
        let name: std::sync::Arc<str> = crate::model::text::shorten(&event.title().replace("\\,", ","), 80).into();
        let mut is_ignored = true;
        for occurrence in event.occurrences(&mut budget.search)? {
            let changed = changes.map_or(Some(occurrence), |changes| changes.apply(occurrence));
            let (first, count) = changed.map(Occurrence::whole_days).unwrap_or_default();
            is_ignored &= changed.is_some() && count == 0;
            budget.days = budget
                .days
                .checked_sub(count)
                .ok_or(format!("the calendar passes the limit of {MOST_DAYS} days"))?;
            self.days.extend(first.iter_days().take(count as usize));
            self.names
                .extend(first.iter_days().take(count as usize).map(|day| (day, name.clone())));
            if count > 0 && !event.repeats_for_ever() {
                self.runs_out = self
                    .runs_out
                    .max(first.checked_add_signed(TimeDelta::days(count as i64 - 1)));
            }
        }
        self.ignored += usize::from(is_ignored);
        Ok(())
    }
}

fn changes<'a>(events: &'a [Event<'_>]) -> HashMap<&'a str, Changes> {
    let mut changes: HashMap<&str, Changes> = HashMap::new();
    for event in events {
        let Some((uid, day)) = event.replaces() else { continue };
        let own = changes.entry(uid).or_default();
        own.replaced.insert(day);
        if event.replaces_the_rest() {
            let moved = if event.is_cancelled() {
                None
            } else {
                event.first().ok().flatten()
            };
            own.from_then_on.push((day, moved));
        }
    }
    changes
}

/// Each calendar in a file, which may hold several in a row.
fn calendars(text: &str) -> Vec<&str> {
    const END: &str = "\nEND:VCALENDAR\r\n";
    let upper_case = text.to_ascii_uppercase();
    let mut rest = text;
    let mut found = Vec::new();
    for part in upper_case.split_inclusive(END) {
        let (calendar, later) = rest.split_at(part.len());
        // Files that were joined with `cat` each keep their byte-order mark.
        found.push(calendar.trim_start_matches('\u{feff}'));
        rest = later;
    }
    found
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
