//! One event of a calendar, in local time.

use std::collections::HashSet;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use icalendar::parser::Component;

use super::repeats::Search;
use crate::model::Invalid;
use crate::schedule::zone::Zone;

/// One occurrence of a calendar's event, in local time.
#[derive(Clone, Copy)]
pub(crate) struct Occurrence {
    pub start: NaiveDateTime,
    pub length: TimeDelta,
}

impl Occurrence {
    /// The first of the days that it covers from midnight to midnight, and their number. Some exporters end at 23:59.
    pub(crate) fn whole_days(self) -> (NaiveDate, u64) {
        let first = (self.start + TimeDelta::days(1) - TimeDelta::seconds(1)).date();
        let end = (self.start + self.length + TimeDelta::minutes(1)).date();
        (first, (end - first).num_days().max(0).unsigned_abs())
    }
}

/// One event of a calendar, with what is needed to read its times.
pub(crate) struct Event<'a> {
    own: &'a Component<'a>,
    calendar: &'a Component<'a>,
    zone: &'a Zone,
}

/// Some exporters write a property with no value where they mean none.
fn values<'a>(part: &'a Component<'_>, name: &'a str) -> impl Iterator<Item = &'a str> {
    let named = part
        .properties
        .iter()
        .filter(move |property| property.name.as_str().eq_ignore_ascii_case(name));
    named
        .map(|property| property.val.as_str().trim())
        .filter(|value| !value.is_empty())
}

fn duration(text: &str) -> Result<TimeDelta, Invalid> {
    let length = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    match length {
        Ok(length) if length.as_hours().abs() < 24 * 366 * 10_000 => Ok(TimeDelta::seconds(length.as_secs())),
        _ => Err(format!("`{text}` is not a duration like P1D").into()),
    }
}

impl<'a> Event<'a> {
    pub(crate) fn new(own: &'a Component<'a>, calendar: &'a Component<'a>, zone: &'a Zone) -> Self {
        Self { own, calendar, zone }
    }

    fn value(&self, name: &'a str) -> Option<&'a str> {
        values(self.own, name).next()
    }

    fn says(&self, name: &'a str, word: &str) -> bool {
        self.value(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }

    pub(crate) fn title(&self) -> &str {
        self.value("SUMMARY").unwrap_or("with no title")
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.says("STATUS", "CANCELLED")
    }

    /// Google's holiday calendars also list days such as Valentine's, on which people work. In every language their
    /// description is a word for that, and a line with the way through its menus to hide them.
    pub(crate) fn is_observance(&self) -> bool {
        let text = self.value("DESCRIPTION").unwrap_or_default().replace("\\n", "\n");
        let may_be_googles = values(self.calendar, "PRODID").all(|product| product.contains("Google"));
        let has_its_form = match text.lines().collect::<Vec<_>>().as_slice() {
            [word, way] => word.split_whitespace().count() <= 4 && way.contains(['>', '＞', '›', '→']),
            _ => false,
        };
        text.starts_with("Observance") || text.contains("To hide observances") || (may_be_googles && has_its_form)
    }

    /// The UID of the series that it is the rule of.
    pub(crate) fn series(&self) -> Option<&str> {
        if self.value("RECURRENCE-ID").is_some() {
            None
        } else {
            self.value("UID")
        }
    }

    /// The series, and the day in it that this event takes the place of.
    pub(crate) fn replaces(&self) -> Option<(&str, NaiveDate)> {
        Some((
            self.value("UID")?,
            self.local(self.value("RECURRENCE-ID")?).ok()?.date(),
        ))
    }

    pub(crate) fn replaces_the_rest(&self) -> bool {
        let ids = self
            .own
            .properties
            .iter()
            .filter(|it| it.name.as_str().eq_ignore_ascii_case("RECURRENCE-ID"));
        ids.flat_map(|id| &id.params)
            .any(|parameter| parameter.key.as_str().eq_ignore_ascii_case("RANGE"))
    }

    pub(crate) fn repeats_for_ever(&self) -> bool {
        values(self.own, "RRULE").any(|rule| !["COUNT=", "UNTIL="].iter().any(|end| rule.to_uppercase().contains(end)))
    }

    /// Whether its times are instants. From midnight UTC, a day is meant as a date.
    pub(crate) fn is_in_utc(&self) -> bool {
        self.value("DTSTART")
            .is_some_and(|start| start.ends_with(['Z', 'z']) && !start.to_uppercase().ends_with("T000000Z"))
    }

    /// A time with a TZID is taken as it is written, since a holiday is the same date everywhere.
    fn local(&self, text: &str) -> Result<NaiveDateTime, Invalid> {
        let upper = text.trim().to_uppercase();
        let bare = upper.trim_end_matches('Z');
        let parsed = match bare.len() {
            8 => NaiveDate::parse_from_str(bare, "%Y%m%d")
                .ok()
                .map(|day| day.and_time(NaiveTime::MIN)),
            15 => NaiveDateTime::parse_from_str(bare, "%Y%m%dT%H%M%S").ok(),
            _ => None,
        };
        let written = parsed.ok_or_else(|| format!("`{text}` is not a date like 20261225"))?;
        let is_of_a_zone =
            self.value("DTSTART").is_some_and(|start| start.len() == 15) && written.time() != NaiveTime::MIN;
        let is_instant = upper.ends_with('Z') && (self.is_in_utc() || is_of_a_zone);
        Ok(if is_instant {
            self.zone.local(written.and_utc())
        } else {
            written
        })
    }

    /// `None` for an event with no start, which a message such as an invitation may have.
    pub(crate) fn first(&self) -> Result<Option<Occurrence>, Invalid> {
        let Some(text) = self.value("DTSTART") else {
            return values(self.calendar, "METHOD")
                .next()
                .map(|_| None)
                .ok_or("it has no DTSTART".into());
        };
        let start = self.local(text)?;
        let length = match (self.value("DTEND"), self.value("DURATION")) {
            (Some(end), _) => self.local(end)? - start,
            (None, Some(text)) => duration(text)?,
            (None, None) => TimeDelta::zero(),
        };
        // A date with no end, or with itself as its end, is that one day.
        let is_one_day = start.time() == NaiveTime::MIN && length <= TimeDelta::zero();
        let occurrence = Occurrence {
            start,
            length: if is_one_day { TimeDelta::days(1) } else { length },
        };
        // Outlook marks an all-day event, and may give it the times of another zone's midnight.
        if self.says("X-MICROSOFT-CDO-ALLDAYEVENT", "TRUE") {
            let half_a_day = TimeDelta::hours(12);
            let days = TimeDelta::days((length + half_a_day).num_days().max(1));
            return Ok(Some(Occurrence {
                start: (start + half_a_day).date().and_time(NaiveTime::MIN),
                length: days,
            }));
        }
        Ok(Some(occurrence))
    }

    /// An RDATE is a start, or a period with an end or a length of its own.
    fn extra(&self, text: &str, first: Occurrence) -> Result<Occurrence, Invalid> {
        let Some((start, end)) = text.split_once('/') else {
            return Ok(Occurrence {
                start: self.local(text)?,
                ..first
            });
        };
        let start = self.local(start)?;
        let length = if end.contains(['P', 'p']) {
            duration(end)?
        } else {
            self.local(end)? - start
        };
        Ok(Occurrence { start, length })
    }

    pub(crate) fn occurrences(&self, search: &mut Search) -> Result<Vec<Occurrence>, Invalid> {
        let Some(first) = self.first()? else { return Ok(vec![]) };
        let listed = |name: &'a str| {
            values(self.own, name)
                .flat_map(|list| list.split(','))
                .filter(|it| !it.is_empty())
        };
        let mut all = vec![first];
        for text in listed("RDATE") {
            all.push(self.extra(text, first)?);
        }
        let mut excluded = HashSet::new();
        for text in listed("EXDATE") {
            excluded.insert(self.local(text)?.date());
        }
        // The repeats of a meeting need not be worked out.
        if first.whole_days().1 > 0 {
            let last_day = |until: &str| self.local(until).map(|time| time.date());
            for rule in values(self.own, "RRULE") {
                let later = search
                    .days(rule, first.start.date(), last_day)?
                    .into_iter()
                    .filter(|day| *day != first.start.date());
                all.extend(later.map(|day| Occurrence {
                    start: day.and_time(first.start.time()),
                    ..first
                }));
            }
            for rule in values(self.own, "EXRULE") {
                excluded.extend(search.days(rule, first.start.date(), last_day)?);
            }
        }
        all.retain(|occurrence| !excluded.contains(&occurrence.start.date()));
        Ok(all)
    }
}
