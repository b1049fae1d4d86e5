//! Instants, durations and the one place that reads the clock.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};

use crate::model::Invalid;
use crate::model::text::shorten;

/// An instant, in UTC.
pub type Time = DateTime<Utc>;

/// Keeps `time + duration` far from overflowing.
const LONGEST: TimeDelta = TimeDelta::days(366);

/// What a clock reads the time from.
type TimeSource = Arc<dyn Fn() -> Time + Send + Sync>;

/// The machine's clock. Tests and the demo move it, and its clones move with it.
#[derive(Clone, Default)]
pub struct Clock {
    /// `None` for the operating system's.
    source: Option<TimeSource>,
    offset_ms: Arc<AtomicI64>,
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Clock({})", self.now())
    }
}

impl Clock {
    /// The clock of a simulated machine, which may disagree with its cluster.
    pub fn driven_by(source: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self {
            source: Some(Arc::new(source)),
            ..Self::default()
        }
    }

    /// The current time.
    pub fn now(&self) -> Time {
        self.unmoved() + TimeDelta::milliseconds(self.offset_ms.load(Ordering::Relaxed))
    }

    /// The time to compare with a cluster's. `advance` stands for time passing everywhere, so it is left out.
    #[allow(clippy::disallowed_methods)]
    pub(crate) fn unmoved(&self) -> Time {
        self.source
            .as_ref()
            .map_or_else(Utc::now, |source| source())
            .trunc_subsecs(3)
    }

    /// Moves this clock and its clones.
    pub fn advance(&self, by: TimeDelta) {
        self.offset_ms.fetch_add(by.num_milliseconds(), Ordering::Relaxed);
    }

    /// Moves this clock and its clones to `time`. They run on from there.
    pub fn jump_to(&self, time: Time) {
        self.advance(time - self.now());
    }

    /// How long it is until `time`; zero once it has passed.
    pub fn until(&self, time: Time) -> std::time::Duration {
        (time - self.now()).to_std().unwrap_or_default()
    }
}

/// Reads `90m`, `2h`, `1h 30m`, `1.5 hours` or `7d`, in any letter case.
pub fn parse_duration(text: &str) -> Result<TimeDelta, Invalid> {
    let quoted = || shorten(text, 100);
    let parsed = humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| {
        format!(
            "`{}` is not a duration; write a number and a unit, such as 30m, 2h or 7d",
            quoted()
        )
    })?;
    TimeDelta::from_std(parsed)
        .ok()
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| format!("`{}` is longer than the limit of {} days", quoted(), LONGEST.num_days()).into())
}

/// Prints whole seconds in a form that `parse_duration` reads: `1d 2h 30m`.
pub fn format_duration(duration: TimeDelta) -> String {
    let total = duration.num_seconds().max(0);
    let parts = [
        (total / 86_400, "d"),
        (total / 3600 % 24, "h"),
        (total / 60 % 60, "m"),
        (total % 60, "s"),
    ];
    let words: Vec<String> = parts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, unit)| format!("{n}{unit}"))
        .collect();
    if words.is_empty() { "0s".into() } else { words.join(" ") }
}

/// A fixed-width form that sorts as text in time order.
pub fn sortable(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Writes a time as `Mon 4 Jan 20:00 UTC`.
pub fn in_utc(time: Time) -> String {
    time.format("%a %-d %b %H:%M UTC").to_string()
}

#[cfg(test)]
pub(crate) fn at(text: &str) -> Time {
    format!("{text}:00Z").parse().unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_durations_as_people_type_them() {
        for (text, minutes) in [
            ("2h", 120),
            ("2H", 120),
            (" 1h 30m ", 90),
            ("90M", 90),
            ("1.5 hours", 90),
            ("1d", 1440),
        ] {
            assert_eq!(parse_duration(text), Ok(TimeDelta::minutes(minutes)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_unclear_or_too_long() {
        for (text, cause) in [
            ("2", "a number and a unit"),
            ("-1h", "not a duration"),
            ("400d", "limit of 366 days"),
        ] {
            assert!(parse_duration(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
