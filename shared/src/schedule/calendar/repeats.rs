//! The days on which a rule repeats an event, within a limit on the work for one file.

use chrono::{NaiveDate, NaiveTime, TimeZone};
use rrule::{Frequency, RRule, Tz, Unvalidated};

use crate::model::Invalid;

/// Repeats are worked out this far.
const HORIZON: NaiveDate = match NaiveDate::from_ymd_opt(2100, 1, 1) {
    Some(date) => date,
    None => NaiveDate::MAX,
};
/// Days looked at to work out repeats, which is about 1,800 rules that never end.
const MOST_SEARCHED_DAYS: u64 = 50_000_000;
/// The search for a rule that falls on no day goes on for thousands of years.
const FRUITLESS_SEARCH: u64 = 5_000_000;

/// How many days have been looked at so far.
#[derive(Default)]
pub(crate) struct Search(u64);

impl Search {
    /// `last_day` reads the rule's UNTIL. The library would read a date in this machine's zone.
    pub(crate) fn days(
        &mut self,
        rule: &str,
        first: NaiveDate,
        last_day: impl Fn(&str) -> Result<NaiveDate, Invalid>,
    ) -> Result<Vec<NaiveDate>, Invalid> {
        let unreadable = |error: rrule::RRuleError| format!("cannot read its RRULE: {error}");
        let midnight = |day: NaiveDate| Tz::UTC.from_utc_datetime(&day.and_time(NaiveTime::MIN));
        let upper = rule.to_uppercase();
        let mut until = HORIZON;
        let mut parts = Vec::new();
        for part in upper.split(';').map(str::trim) {
            match part.split_once('=') {
                Some(("UNTIL", end)) => until = until.min(last_day(end)?),
                // Extensions, empty parts and the default calendar say nothing of the days.
                Some((key, value)) if !key.starts_with("X-") && !value.is_empty() && part != "RSCALE=GREGORIAN" => {
                    parts.push(part)
                }
                _ => {}
            }
        }
        let rule: RRule<Unvalidated> = parts.join(";").parse().map_err(unreadable)?;
        let times_a_day = [rule.get_by_hour(), rule.get_by_minute(), rule.get_by_second()].map(<[u8]>::len);
        let is_finer_than_daily = matches!(
            rule.get_freq(),
            Frequency::Hourly | Frequency::Minutely | Frequency::Secondly
        );
        // Working such a rule out can take gigabytes, or for ever.
        if is_finer_than_daily || times_a_day.iter().any(|count| *count > 1) {
            return Err("its RRULE repeats more than once a day, and a holiday is a whole day".into());
        }
        if until < first {
            return Ok(vec![]);
        }
        let end = midnight(until) + chrono::TimeDelta::seconds(86_399);
        let series = rule.until(end).build(midnight(first)).map_err(unreadable)?;
        let days: Vec<NaiveDate> = series
            .all(u16::MAX)
            .dates
            .iter()
            .map(|start| start.date_naive())
            .collect();
        self.0 += days
            .last()
            .map_or(FRUITLESS_SEARCH, |last| (*last - first).num_days().unsigned_abs());
        if self.0 > MOST_SEARCHED_DAYS {
            return Err("the calendar passes the limit on repeating events; export only the holidays".into());
        }
        Ok(days)
    }
}
