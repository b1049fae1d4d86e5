//! One day of each month: `Sat#1`, `Fri#last`, `day#15` or `day#last`.

use chrono::{Datelike, Days, NaiveDate};

use crate::model::Invalid;

/// Which day of each month a window is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Monthly {
    /// The first to the fifth of its weekday in the month.
    Week(u32),
    /// The last of its weekday in the month.
    LastWeek,
    /// This day of the month. A month that is too short has no such window.
    Day(u32),
    /// The last day of the month.
    LastDay,
}

impl Monthly {
    /// `number` is what follows the `#`. It counts days if `is_day`, and otherwise weeks.
    pub(super) fn parse(number: &str, is_day: bool) -> Result<Self, Invalid> {
        match (number, number.parse(), is_day) {
            ("l" | "last", _, true) => Ok(Self::LastDay),
            ("l" | "last", _, false) => Ok(Self::LastWeek),
            (_, Ok(day @ 1..=31), true) => Ok(Self::Day(day)),
            (_, Ok(week @ 1..=5), false) => Ok(Self::Week(week)),
            (_, _, true) => Err("after `day#` comes a number from 1 to 31, or `last`".into()),
            (_, _, false) => Err("after a weekday's `#` comes a number from 1 to 5, or `last`".into()),
        }
    }

    pub(super) fn includes(self, date: NaiveDate) -> bool {
        let month_ends_within = |days: u64| {
            date.checked_add_days(Days::new(days))
                .is_none_or(|it| it.month() != date.month())
        };
        match self {
            Self::Week(week) => date.day().div_ceil(7) == week,
            Self::LastWeek => month_ends_within(7),
            Self::Day(day) => date.day() == day,
            Self::LastDay => month_ends_within(1),
        }
    }

    /// As it is written, given the name of its weekday.
    pub(super) fn spell(self, weekday: &str) -> String {
        match self {
            Self::Week(week) => format!("{weekday}#{week}"),
            Self::LastWeek => format!("{weekday}#last"),
            Self::Day(day) => format!("day#{day}"),
            Self::LastDay => "day#last".into(),
        }
    }
}
