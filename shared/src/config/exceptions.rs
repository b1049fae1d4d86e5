//! Dates and times as people write them, and the exceptions that they bound.

use std::ops::Range;

use chrono::{DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use crate::model::text::shorten;
use crate::model::{Invalid, Time};
use crate::schedule::{Exception, Zone};

/// An exception as it is written. With no zone of its own, it takes that of each schedule.
#[derive(Clone, Debug)]
pub struct LocalException {
    pub(super) awake: bool,
    pub(super) during: Range<NaiveDateTime>,
    pub(super) zone: Option<Zone>,
}

impl LocalException {
    pub(super) fn in_zone(&self, of_schedule: &Zone) -> Exception {
        let zone = self.zone.as_ref().unwrap_or(of_schedule);
        Exception {
            awake: self.awake,
            during: zone.instant(self.during.start)..zone.instant(self.during.end),
        }
    }
}

/// Year first only: `01/02/2027` is two different days.
pub(super) fn date(text: &str) -> Option<NaiveDate> {
    let text = text.replace(['/', '.'], "-");
    if text.find('-') == Some(4) {
        text.parse().ok()
    } else {
        None
    }
}

/// A local date with an optional time. A date alone is its midnight, plus `whole_day`.
pub(crate) fn local_time(text: &str, whole_day: TimeDelta) -> Result<NaiveDateTime, Invalid> {
    let parsed = match text.trim().split_once([' ', 'T']) {
        None => date(text.trim()).map(|day| day.and_time(NaiveTime::MIN) + whole_day),
        Some((day, "24:00")) => date(day).map(|day| day.and_time(NaiveTime::MIN) + TimeDelta::days(1)),
        Some((day, time)) => date(day)
            .zip(time.trim().parse().ok())
            .map(|(day, time)| day.and_time(time)),
    };
    parsed.ok_or_else(|| {
        format!("`{text}` is not a date like 2027-01-09, or a date and time like 2027-01-09 18:00").into()
    })
}

/// RFC 3339, or a local time in `zone`.
pub fn instant(text: &str, zone: &Zone, whole_day: TimeDelta) -> Result<Time, Invalid> {
    let with_offset = text
        .parse::<Time>()
        .or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%dT%H:%M%#z").map(|time| time.to_utc()));
    let time = match with_offset {
        Ok(time) => time,
        Err(_) => zone.instant(local_time(text, whole_day)?),
    };
    if (0..32_503_680_000).contains(&time.timestamp()) {
        Ok(time)
    } else {
        Err(format!("`{text}` is not between 1970 and 2999").into())
    }
}

/// Reads `--until`. A time of day alone is the next such time, and a date alone includes that day.
pub fn end_of_hold(text: &str, zone: &Zone, now: Time) -> Result<Time, Invalid> {
    let end = match text.trim().parse::<NaiveTime>() {
        Ok(time_of_day) => {
            let today = zone.local(now).date().and_time(time_of_day);
            zone.instant(if zone.instant(today) > now {
                today
            } else {
                today + Days::new(1)
            })
        }
        Err(_) => instant(text.trim(), zone, TimeDelta::days(1)).map_err(|_| {
            format!(
                "`{}` is not a time like 18:00, 2027-01-09 or 2027-01-09T18:00",
                shorten(text, 60)
            )
        })?,
    };
    if end <= now {
        return Err(format!("`{text}` has passed already").into());
    }
    if end - now > TimeDelta::days(366) {
        return Err(format!("`{text}` is further off than the limit of 366 days").into());
    }
    Ok(end)
}
