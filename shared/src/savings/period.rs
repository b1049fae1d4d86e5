//! The stretch of time that a report covers. Months are in UTC.

use std::ops::Range;

use chrono::{Datelike, Months, NaiveDate, TimeDelta};

use super::day_range;
use crate::model::{Invalid, Time};
use crate::schedule::Zone;
use crate::schedule::moment::{Edge, Moment, Occurrence};

const MOST_DAYS: i64 = 3660;

/// The stretch of time that a report covers.
#[derive(Clone, Debug, PartialEq)]
pub struct Period(pub Range<Time>);

impl Period {
    /// The month that this day is in.
    pub fn month_of(day: NaiveDate) -> Self {
        let first = day.with_day(1).unwrap_or(day);
        Self(day_range(first).start..day_range(first.checked_add_months(Months::new(1)).unwrap_or(first)).start)
    }

    /// Dates or times in UTC. A date alone as the end includes that day. The start defaults to that of the end's month.
    pub fn between(from: Option<&str>, to: Option<&str>, now: Time) -> Result<Self, Invalid> {
        let read =
            |text: &str, edge: Edge| Moment::parse(text).map(|it| it.instant(&Zone::UTC, now, edge, Occurrence::Last));
        let end = to.map_or(Ok(day_range(now.date_naive()).end), |text| read(text, Edge::End))?;
        let last_month = Self::month_of((end - TimeDelta::milliseconds(1)).date_naive());
        let start = from.map_or(Ok(last_month.0.start), |text| read(text, Edge::Start))?;
        if end <= start {
            return Err("the period ends before it starts".into());
        }
        if end - start > TimeDelta::days(MOST_DAYS) {
            return Err(format!("the period is longer than the limit of {MOST_DAYS} days").into());
        }
        Ok(Self(start..end))
    }

    /// The period that someone has asked for. Dates outrank a month, and with neither it is this month.
    pub fn chosen(month: Option<&str>, from: Option<&str>, to: Option<&str>, now: Time) -> Result<Self, Invalid> {
        match month {
            _ if from.or(to).is_some() => Self::between(from, to, now),
            Some(month) => Self::parse_month(month),
            None => Ok(Self::month_of(now.date_naive())),
        }
    }

    /// Parses a month such as `2027-01`.
    pub fn parse_month(text: &str) -> Result<Self, Invalid> {
        let first = format!("{}-01", text.trim())
            .parse::<NaiveDate>()
            .ok()
            .filter(|day| (2000..3000).contains(&day.year()));
        first
            .map(Self::month_of)
            .ok_or_else(|| format!("`{text}` is not a month like 2027-01").into())
    }
}
