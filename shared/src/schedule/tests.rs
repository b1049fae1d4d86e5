use super::*;
use crate::model::time::at;

fn inline(text: &str) -> Schedule {
    Schedule::parse_inline(text).unwrap()
}

fn holiday(day: &str) -> Vec<Arc<BTreeSet<NaiveDate>>> {
    vec![Arc::new([day.parse().unwrap()].into())]
}

/// Changes in UTC, as `+04 07:00` for a wake on the 4th and `-04 19:00` for a sleep.
fn changes(schedules: Vec<Schedule>, from: &str, days: i64) -> String {
    let timetable = Timetable {
        name: String::new(),
        schedules: schedules.into_iter().map(Arc::new).collect(),
    };
    let sign = |to: State| if to == State::Awake { '+' } else { '-' };
    let found = timetable.transitions(at(from)..at(from) + TimeDelta::days(days));
    found
        .iter()
        .map(|change| format!("{}{}", sign(change.to), change.at.format("%d %H:%M")))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn windows_become_transitions() {
    for (text, from, days, expected) in [
        (
            "Mon-Fri 08:00-20:00 Europe/Berlin",
            "2027-01-08T12:00",
            3,
            "-08 19:00, +11 07:00",
        ),
        ("Fri 22:00-06:00 UTC", "2027-01-07T00:00", 4, "+08 22:00, -09 06:00"),
        ("Mon-Fri 00:00-24:00 UTC", "2027-01-03T00:00", 7, "+04 00:00, -09 00:00"),
        (
            "Mon 08:00-12:00, Mon 12:00-14:00 UTC",
            "2027-01-04T00:00",
            1,
            "+04 08:00, -04 14:00",
        ),
        (
            "Sat-Sun 08:00-20:00 Europe/Berlin",
            "2027-03-27T12:00",
            1,
            "-27 19:00, +28 06:00",
        ),
        (
            "Sun 02:30-04:00 Europe/Berlin",
            "2027-03-27T12:00",
            1,
            "+28 01:00, -28 02:00",
        ),
        ("Sun 02:10-02:50 Europe/Berlin", "2027-03-27T12:00", 1, ""),
        (
            "Sun 01:00-02:30 Europe/Berlin",
            "2027-10-30T12:00",
            1,
            "+30 23:00, -31 00:30",
        ),
        (
            "Mon-Fri 08:00-20:00 America/Vancouver",
            "2027-01-04T12:00",
            1,
            "+04 15:00, -05 03:00",
        ),
        ("always", "2027-01-04T00:00", 30, ""),
    ] {
        assert_eq!(changes(vec![inline(text)], from, days), expected, "{text}");
    }
}

#[test]
fn the_start_is_included_and_the_end_is_not() {
    let timetable = Timetable::single("", inline("Mon 08:00-20:00 UTC"));
    assert!(timetable.is_awake(at("2027-01-04T08:00")));
    assert!(!timetable.is_awake(at("2027-01-04T20:00")));
}

#[test]
fn several_schedules_are_awake_when_any_is() {
    let teams = vec![
        inline("Mon 08:00-18:00 Europe/Berlin"),
        inline("Mon 08:00-18:00 America/New_York"),
    ];
    assert_eq!(changes(teams, "2027-01-04T00:00", 1), "+04 07:00, -04 23:00");
}

#[test]
fn a_holiday_stops_windows_from_starting_but_not_from_ending() {
    let nights = Schedule {
        holidays: holiday("2027-01-05"),
        ..inline("Mon-Wed 22:00-06:00 UTC")
    };
    assert_eq!(
        changes(vec![nights], "2027-01-04T00:00", 3),
        "+04 22:00, -05 06:00, +06 22:00"
    );
}

#[test]
fn with_asleep_windows_a_holiday_is_one_day_of_sleep() {
    let weekends = Schedule {
        inverted: true,
        holidays: holiday("2027-01-04"),
        ..inline("Sat-Sun 00:00-24:00 UTC")
    };
    assert_eq!(changes(vec![weekends], "2027-01-01T00:00", 7), "-02 00:00, +05 00:00");
}

#[test]
fn exceptions_beat_windows_and_awake_beats_asleep() {
    let exceptions = vec![
        Exception {
            awake: true,
            during: at("2027-01-09T00:00")..at("2027-01-10T00:00"),
        },
        Exception {
            awake: false,
            during: at("2027-01-08T00:00")..at("2027-01-12T00:00"),
        },
    ];
    let schedule = Schedule {
        exceptions,
        ..inline("Mon-Fri 08:00-20:00 UTC")
    };
    assert_eq!(
        changes(vec![schedule], "2027-01-07T12:00", 5),
        "-07 20:00, +09 00:00, -10 00:00, +12 08:00"
    );
}

#[test]
fn waking_early_moves_only_the_wake() {
    let schedule = Schedule {
        wake_early: TimeDelta::minutes(10),
        ..inline("Mon 00:00-20:00 UTC")
    };
    assert_eq!(changes(vec![schedule], "2027-01-03T12:00", 2), "+03 23:50, -04 20:00");
}

#[test]
fn the_next_wake_is_found_past_a_long_break() {
    let exceptions = vec![Exception {
        awake: false,
        during: at("2027-01-01T00:00")..at("2027-03-01T00:00"),
    }];
    let timetable = Timetable::single(
        "",
        Schedule {
            exceptions,
            ..inline("Mon-Fri 08:00-20:00 UTC")
        },
    );
    assert_eq!(
        timetable.next(at("2027-01-02T00:00"), State::Awake),
        Some(at("2027-03-01T08:00"))
    );
}

#[test]
fn an_inline_schedule_needs_a_real_zone() {
    for (text, cause) in [
        ("Mon-Fri 08:00-20:00", "needs a time zone"),
        ("Mon-Fri 08:00-20:00 Europe/Berln", "did you mean `Europe/Berlin`"),
        ("Mon-Fri 08:00-29:00", "29:00 is not a time"),
    ] {
        assert!(
            Schedule::parse_inline(text).unwrap_err().to_string().contains(cause),
            "{text}"
        );
    }
}
