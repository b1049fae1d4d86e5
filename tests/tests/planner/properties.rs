//! No input panics, and printing then parsing gives the same value.

use chrono::{TimeDelta, Timelike};
use clusternap_core::config::Config;
use clusternap_core::model::time::{format_duration, parse_duration};
use clusternap_core::model::{Time, resources};
use clusternap_core::record::{Record, decode};
use clusternap_core::schedule::calendar::Calendar;
use clusternap_core::schedule::{Schedule, Timetable, Window, Zone};
use clusternap_slack::slash::Slash;
use proptest::prelude::*;

fn window() -> impl Strategy<Value = Window> {
    (1..128_u8, 0..1440_u32, 1..=1440_u32)
        .prop_filter("it is empty", |(_, start, end)| start != end)
        .prop_map(|(days, start, end)| Window {
            days,
            monthly: None,
            start,
            end,
        })
}

/// `text` with a stretch replaced, which gets further into a parser than noise does.
fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    (
        0..text.len(),
        0..12_usize,
        r#"[-0-9a-zA-Z:,;=\[\]{}"'#*& \n\r\té–]{0,8}|[0-9]{5,22}"#,
    )
        .prop_map(move |(at, length, noise)| {
            text.chars()
                .take(at)
                .chain(noise.chars())
                .chain(text.chars().skip(at + length))
                .collect()
        })
}

const CALENDAR: &str = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\nDURATION:P2D\nRRULE:FREQ=YEARLY;INTERVAL=1;COUNT=3;BYMONTH=1\nEXDATE:20280101\nEND:VEVENT\nEND:VCALENDAR\n";

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn windows_survive_printing(window in window()) {
        prop_assert_eq!(Window::parse_all(&window.to_string()), Ok(vec![window]));
    }

    #[test]
    fn durations_survive_printing(seconds in 0..366 * 86_400_i64) {
        prop_assert_eq!(parse_duration(&format_duration(TimeDelta::seconds(seconds))), Ok(TimeDelta::seconds(seconds)));
    }

    #[test]
    fn whatever_text_parses_survives_printing(text in prop_oneof![".{0,40}", damaged("Mon-Fri 08:00-8pm, Sat 9-17"), damaged("wake dev/shop for 1h 30m"), damaged("1d 2h")]) {
        for window in Window::parse_all(&text).unwrap_or_default() {
            prop_assert_eq!(Window::parse_all(&window.to_string()), Ok(vec![window]));
        }
        if let Ok(slash) = text.parse::<Slash>() {
            prop_assert_eq!(slash.to_string().parse(), Ok(slash));
        }
        if let Ok(duration) = parse_duration(&text) {
            prop_assert_eq!(parse_duration(&format_duration(duration)).map(|it| it.num_seconds()), Ok(duration.num_seconds()));
        }
    }

    #[test]
    fn a_damaged_record_is_refused_or_survives_printing(text in damaged(include_str!("../../../shared/fixtures/record-v1.json"))) {
        if let Ok(mut record) = decode::<Record>(&text) {
            prop_assert_eq!(decode(&record.encode().unwrap()), Ok(record));
        }
    }

    #[test]
    fn a_damaged_file_is_refused_with_a_cause_or_works(config in damaged(include_str!("../../../clusternap.example.yaml")), calendar in damaged(CALENDAR)) {
        let config = Config::parse(&config, "clusternap.yaml".as_ref(), "local");
        prop_assert!(config.error.as_ref().is_none_or(|error| !error.cause.is_empty() && config.rules.is_empty()));
        prop_assert!(Calendar::parse(&calendar).err().is_none_or(|cause| !cause.to_string().is_empty()));
    }

    #[test]
    fn any_quantity_is_a_number_or_nothing(text in "[0-9]{1,30}(\\.[0-9]{1,30})?([EPTGMK]i?|[munk]|e-?[0-9]{1,3})?") {
        prop_assert!(resources::quantity(&text.into()).is_none_or(f64::is_finite));
    }

    /// Against the definition, away from the hours around a clock change.
    #[test]
    fn a_schedule_is_awake_just_when_a_window_says_so(
        windows in prop::collection::vec(window(), 1..4),
        zone in prop::sample::select(vec!["UTC", "Europe/Berlin", "America/Vancouver", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Kiritimati"]),
        minute in 0..525_600_i64,
    ) {
        let (zone, time): (Zone, Time) = (zone.parse().unwrap(), "2027-01-01T00:00:00Z".parse::<Time>().unwrap() + TimeDelta::minutes(minute));
        let hours = TimeDelta::hours(3);
        prop_assume!(zone.local(time + hours) - zone.local(time - hours) == hours * 2);
        let day = zone.local(time).date();
        let clock = zone.local(time).num_seconds_from_midnight() / 60;
        let covers = |it: &Window| match it.start < it.end {
            true => it.starts_on(day) && (it.start..it.end).contains(&clock),
            false => (it.starts_on(day) && clock >= it.start) || (it.starts_on(day.pred_opt().unwrap()) && clock < it.end),
        };
        let timetable = Timetable::single("", Schedule::awake_in(windows.clone(), zone));
        prop_assert_eq!(timetable.is_awake(time), windows.iter().any(covers));
        for change in timetable.transitions(time..time + TimeDelta::days(8)) {
            prop_assert_ne!(timetable.is_awake(change.at), timetable.is_awake(change.at - TimeDelta::seconds(1)));
        }
    }
}
