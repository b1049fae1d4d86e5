use super::*;
use crate::model::Invalid;

fn calendar(events: &[&str]) -> Result<Calendar, Invalid> {
    let events: String = events
        .iter()
        .map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n"))
        .collect();
    Calendar::parse(&format!("BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n"))
}

#[test]
fn finds_the_days_of_each_shape_of_event() {
    let cases: [(&[&str], &str); 10] = [
        (
            &["DTSTART;VALUE=DATE:20271225\nDTEND;VALUE=DATE:20271226"],
            "2027-12-25",
        ),
        (
            &["DTSTART;VALUE=DATE:20271230\nDTEND;VALUE=DATE:20280102"],
            "2027-12-30 2027-12-31 2028-01-01",
        ),
        (
            &["DTSTART;VALUE=DATE:20271225\nDURATION:P2D\nSUMMARY:A long\n  title"],
            "2027-12-25 2027-12-26",
        ),
        (
            &[
                "DTSTART;TZID=\"W. Europe Standard Time\":20271225T000000\nDTEND;TZID=\"W. Europe Standard Time\":20271226T000000",
            ],
            "2027-12-25",
        ),
        (
            &["DTSTART;VALUE=DATE:20271125\nRRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=2"],
            "2027-11-25 2028-11-23",
        ),
        (
            &["DTSTART;VALUE=DATE:20270101\nRRULE:FREQ=YEARLY;UNTIL=20290101\nEXDATE;VALUE=DATE:20280101"],
            "2027-01-01 2029-01-01",
        ),
        (
            &[
                "UID:a\nDTSTART;VALUE=DATE:20270501\nRRULE:FREQ=YEARLY;COUNT=2",
                "UID:a\nRECURRENCE-ID;VALUE=DATE:20270501\nDTSTART;VALUE=DATE:20270503",
            ],
            "2027-05-03 2028-05-01",
        ),
        (&["DTSTART:20270104T090000Z\nDTEND:20270104T100000Z"], ""),
        (&["DTSTART;VALUE=DATE:20270104\nSTATUS:CANCELLED"], ""),
        (&["DTSTART;VALUE=DATE:20270214\nDESCRIPTION:Observance\\nTo hide"], ""),
    ];
    for (events, expected) in cases {
        let days: Vec<String> = calendar(events)
            .unwrap()
            .days
            .iter()
            .map(NaiveDate::to_string)
            .collect();
        assert_eq!(days.join(" "), expected, "{events:?}");
    }
}

#[test]
fn stray_spaces_and_other_line_endings_change_nothing() {
    let clean = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\nEND:VEVENT\nEND:VCALENDAR\n";
    for ending in ["\r", " \r\n", "\n\n"] {
        assert_eq!(
            Calendar::parse(&clean.replace('\n', ending)).unwrap().days.len(),
            1,
            "{ending:?}"
        );
    }
}

#[test]
fn endless_repeats_do_not_hide_that_the_dated_events_run_out() {
    let yearly = "DTSTART;VALUE=DATE:20001225\nRRULE:FREQ=YEARLY";
    assert_eq!(calendar(&[yearly]).unwrap().runs_out, None);
    let both = calendar(&[yearly, "DTSTART;VALUE=DATE:20270326"]).unwrap();
    assert_eq!(both.runs_out, "2027-03-26".parse().ok());
    assert!(both.days.contains(&"2040-12-25".parse().unwrap()));
}

#[test]
fn what_would_crash_or_hang_the_parser_is_refused() {
    for opening in ["BEGIN:VEVENT\n", "begin:VEVENT\r\n", "BEGIN:VEVENT\nEND:OTHER\n"] {
        assert!(
            Calendar::parse(&format!("BEGIN:VCALENDAR\n{}", opening.repeat(50_000))).is_err(),
            "{opening}"
        );
    }
    let every = |limit: u8| (0..limit).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let each_second = format!(
        "FREQ=YEARLY;BYHOUR={};BYMINUTE={};BYSECOND={}",
        every(24),
        every(60),
        every(60)
    );
    for rule in ["FREQ=SECONDLY;BYSETPOS=2;BYSECOND=1", "FREQ=HOURLY", &each_second] {
        let refusal = calendar(&[&format!("DTSTART:20270101\nRRULE:{rule}")]).unwrap_err();
        assert!(refusal.to_string().contains("more than once a day"), "{refusal}");
    }
    let never = "DTSTART:20270101\nRRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30";
    assert!(
        calendar(&[never; 1000])
            .unwrap_err()
            .to_string()
            .contains("limit on repeating events")
    );
}

#[test]
fn a_broken_calendar_is_never_an_empty_one() {
    assert!(
        calendar(&["SUMMARY:May Day\nDTSTART:2027-05-01"])
            .unwrap_err()
            .to_string()
            .contains("event `May Day`")
    );
    assert!(
        calendar(&["DTSTART:00010101\nDTEND:99990101"])
            .unwrap_err()
            .to_string()
            .contains("limit")
    );
    for text in [
        "",
        "<html>Sign in</html>",
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270101\n",
    ] {
        assert!(Calendar::parse(text).is_err(), "{text}");
    }
}

#[test]
fn reads_what_the_standard_allows_and_what_exporters_write() {
    let yearly = "UID:a\nDTSTART:20270501\nRRULE:FREQ=YEARLY;COUNT=3";
    let cases: &[(&[&str], &str)] = &[
        (&["DTSTART:20270208\nDTEND:20270208\nRRULE:\nEXDATE:"], "2027-02-08"),
        (
            &["DTSTART;TZID=Europe/Berlin:20270208T000000\nDTEND;TZID=Europe/Berlin:20270209T235900"],
            "2027-02-08 2027-02-09",
        ),
        (&["DTSTART:20270207T230000Z\nDTEND:20270208T230000Z"], "2027-02-08"),
        (&["DTSTART:20270208T000000Z\nDTEND:20270208T235959Z"], "2027-02-08"),
        (
            &["DTSTART:20270208T080000Z\nDTEND:20270209T080000Z\nX-MICROSOFT-CDO-ALLDAYEVENT:TRUE"],
            "2027-02-08",
        ),
        (
            &["DTSTART:20271223T140000\nDTEND:20271226T080000"],
            "2027-12-24 2027-12-25",
        ),
        (&["DTSTART:20270208T000000\nDURATION:PT48H"], "2027-02-08 2027-02-09"),
        (&["dtstart:20270208\nduration:+P1DT0H0M0S"], "2027-02-08"),
        (
            &["DTSTART:20270208\nRDATE;VALUE=PERIOD:20270301T000000/P2D,20270401T000000/20270402T000000"],
            "2027-02-08 2027-03-01 2027-03-02 2027-04-01",
        ),
        (
            &["DTSTART:20270208\nRRULE:FREQ=YEARLY;X-A=1;BYDAY=;WKST=SU;UNTIL=20280208T000000Z;"],
            "2027-02-08 2028-02-08",
        ),
        (&["DTSTART:20270208\nRRULE:FREQ=YEARLY;UNTIL=20200101"], "2027-02-08"),
        (
            &["DTSTART:20270208\nRRULE:FREQ=DAILY;COUNT=2\nRRULE:FREQ=WEEKLY;COUNT=2\nEXRULE:FREQ=YEARLY;COUNT=1"],
            "2027-02-09 2027-02-15",
        ),
        (
            &[
                "DTSTART;TZID=Europe/Berlin:20270208T000000\nDURATION:P1D\nRRULE:FREQ=DAILY;UNTIL=20270209T230000Z\nEXDATE:20270208T230000Z",
            ],
            "2027-02-08 2027-02-10",
        ),
        (
            &[
                yearly,
                "UID:a\nRECURRENCE-ID;RANGE=THISANDFUTURE:20280501\nDTSTART:20280503",
            ],
            "2027-05-01 2028-05-03 2029-05-03",
        ),
        (
            &[
                yearly,
                "UID:a\nRECURRENCE-ID;RANGE=THISANDFUTURE:20280501\nSTATUS:CANCELLED",
            ],
            "2027-05-01",
        ),
        (
            &["DTSTART:20270208\nDESCRIPTION:Gedenktag\\nEinstellungen > Feiertage"],
            "",
        ),
        (
            &[
                "DTSTART:20270208\nDESCRIPTION:Gesetzlicher Feiertag\nATTENDEE;CN=\"a:b;c\":mailto:a@example.invalid\nBEGIN:VALARM\nDURATION:PT5M\nEND:VALARM",
            ],
            "2027-02-08",
        ),
    ];
    let berlin = "Europe/Berlin".parse().unwrap();
    for (events, expected) in cases {
        let body: String = events
            .iter()
            .map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n"))
            .collect();
        let read = Calendar::parse_in(&format!("BEGIN:VCALENDAR\n{body}END:VCALENDAR\n"), &berlin);
        let days = read.map(|it| it.days.iter().map(NaiveDate::to_string).collect::<Vec<_>>().join(" "));
        assert_eq!(days.as_deref(), Ok(*expected), "{events:?}");
    }
}

#[test]
fn a_file_may_hold_several_calendars() {
    let one =
        |day: &str| format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART;VALUE=DATE:{day}\nEND:VEVENT\nEND:VCALENDAR\n");
    let both = format!("{}\n\u{feff}{}", one("20271224"), one("20271231"));
    assert_eq!(Calendar::parse(&both).unwrap().days.len(), 2);
    assert!(Calendar::parse(both.trim_end_matches("END:VCALENDAR\n")).is_err());
}
