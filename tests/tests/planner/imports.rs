//! An imported schedule agrees with the documented meaning of its source, for every minute of a week.

use chrono::TimeDelta;
use clusternap_core::config::Config;
use clusternap_core::import::{Dialect, translate};
use clusternap_core::model::{Namespace, Time};
use proptest::prelude::*;
use serde_json::{Value, json};

const WEEK: usize = 7 * 1440;
const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/// Whether the namespace is awake in each minute from Monday 00:00 in Tokyo, going by the printed file.
fn imported(source: Value, dialect: Dialect) -> Vec<bool> {
    let config = Config::parse(
        &translate(&[source], Some(dialect)).unwrap().config,
        "import".as_ref(),
        "",
    );
    assert_eq!(config.error, None);
    let monday: Time = "2027-01-04T00:00:00+09:00".parse().unwrap();
    let policy = config.policy(
        "",
        &Namespace {
            name: "shop".into(),
            ..Namespace::default()
        },
    );
    let asleep = policy
        .timetable()
        .map(|timetable| timetable.asleep(monday..monday + TimeDelta::weeks(1)))
        .unwrap_or_default();
    (0..WEEK)
        .map(|minute| {
            !asleep
                .iter()
                .any(|span| span.contains(&(monday + TimeDelta::minutes(minute as i64))))
        })
        .collect()
}

fn clock(minute: usize) -> String {
    format!("{:02}:{:02}", minute / 60, minute % 60)
}

/// The first and last day, the start and the end.
type Span = (usize, usize, usize, usize);

fn downscaler(key: &str, spans: &[Span], dialect: Dialect) -> Vec<bool> {
    let items: Vec<String> = spans
        .iter()
        .map(|(first, last, start, end)| {
            format!(
                "{}-{} {}-{} Asia/Tokyo",
                DAYS[*first],
                DAYS[*last],
                clock(*start),
                clock(*end)
            )
        })
        .collect();
    imported(
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "annotations": {format!("downscaler/{key}"): items.join(",")}}}),
        dialect,
    )
}

fn matches(&(first, last, start, end): &Span, minute: usize, dialect: Dialect) -> bool {
    let day = minute / 1440;
    let time = minute % 1440;
    let is_listed = if first <= last {
        first <= day && day <= last
    } else {
        day >= first || day <= last
    };
    is_listed
        && if start <= end {
            start <= time && time < end
        } else {
            dialect == Dialect::Go && (time < end || time >= start)
        }
}

/// `days` count from Sunday, as in cron.
fn kube_green(days: &[usize], sleep: usize, wake: usize) -> Vec<bool> {
    let weekdays = days.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
    let spec =
        json!({"weekdays": weekdays, "sleepAt": clock(sleep), "wakeUpAt": clock(wake), "timeZone": "Asia/Tokyo"});
    imported(
        json!({"apiVersion": "kube-green.com/v1alpha1", "kind": "SleepInfo", "metadata": {"name": "s", "namespace": "shop"}, "spec": spec}),
        Dialect::Go,
    )
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn downscaler_spans(spans in prop::collection::vec((0..7_usize, 0..7_usize, 0..1440_usize, 0..=1440_usize), 1..4), is_uptime: bool, is_go: bool) {
        let dialect = if is_go { Dialect::Go } else { Dialect::Python };
        let expected: Vec<bool> = (0..WEEK).map(|minute| spans.iter().any(|span| matches(span, minute, dialect)) == is_uptime).collect();
        let found = downscaler(if is_uptime { "uptime" } else { "downtime" }, &spans, dialect);
        prop_assert!(found == expected);
    }

    #[test]
    fn kube_green_alternates(days in prop::sample::subsequence((0..7).collect::<Vec<usize>>(), 1..=7), sleep in 0..1440_usize, wake in 0..1440_usize) {
        prop_assume!(sleep != wake);
        let mut awake = true;
        let mut states = Vec::new();
        for minute in 0..2 * WEEK {
            let next_operation = if awake { sleep } else { wake };
            awake ^= days.contains(&((minute / 1440 + 1) % 7)) && minute % 1440 == next_operation;
            states.push(awake);
        }
        prop_assert!(kube_green(&days, sleep, wake) == states[WEEK..]);
    }
}

#[test]
fn the_cases_that_surprise_people() {
    let saturday_noon = 5 * 1440 + 720;
    let monday_2am = 120;
    let saturday_2am = 5 * 1440 + 120;
    assert!(!kube_green(&[1, 2, 3, 4, 5], 20 * 60, 8 * 60)[saturday_noon]);
    assert!(kube_green(&[1, 2, 3, 4, 5], 3 * 60, 9 * 60)[saturday_noon]);
    let nights = [(0, 4, 20 * 60, 8 * 60)];
    assert!(
        downscaler("downtime", &nights, Dialect::Python)
            .iter()
            .all(|awake| *awake)
    );
    let go = downscaler("downtime", &nights, Dialect::Go);
    assert_eq!([go[monday_2am], go[saturday_2am]], [false, true]);
}
