//! The stretch of time that a report covers. Months are in UTC.

use std::ops::Range;

use chrono::{Datelike, Months, NaiveDate};

use super::day_range;
use crate::model::Time;

#[derive(Clone, Debug, PartialEq)]
pub struct Period(pub Range<Time>);

impl Period {
    pub fn month_of(day: NaiveDate) -> Self {
        let first = day.with_day(1).unwrap_or(day);
        Self(day_range(first).start..day_range(first.checked_add_months(Months::new(1)).unwrap_or(first)).start)
    }

    pub fn parse_month(text: &str) -> Result<Self, String> {
        let first = format!("{}-01", text.trim())
            .parse::<NaiveDate>()
            .ok()
            .filter(|day| (2000..3000).contains(&day.year()));
        first
            .map(Self::month_of)
            .ok_or_else(|| format!("`{text}` is not a month like 2027-01"))
    }
}
