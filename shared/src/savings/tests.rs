use super::proof::Step;
use super::*;
use crate::config::{Config, Pricing};
use crate::model::node::Level;
use crate::model::time::at;

fn night(namespace: &str, team: Option<&str>, kind: UsageKind) -> Intervals {
    let span = Span {
        kind,
        from: at("2027-01-31T20:00"),
        to: at("2027-02-01T08:00"),
        usage: Resources {
            cpu: 2.0,
            gib: 4.0,
            gpu: 1.0,
        },
    };
    let labels = team
        .map(|team| ("team".to_string(), team.to_string()))
        .into_iter()
        .collect();
    Intervals {
        cluster: "dev".into(),
        namespace: namespace.into(),
        labels,
        spans: vec![span],
        no_requests: vec![],
    }
}

fn prices(yaml: &str) -> Pricing {
    Config::parse(&format!("prices: {yaml}"), "clusternap.yaml".as_ref(), "test").pricing
}

fn month(intervals: &[Intervals], month: &str, by: &str) -> Report {
    let by = by.parse().unwrap();
    let pricing = prices("{cpuHour: 1, gibHour: 0.5, gpuHour: 6, currency: EUR}");
    let mut builder = ReportBuilder::new(Period::parse_month(month).unwrap().0, &by, &pricing);
    for intervals in intervals.iter().cloned() {
        builder.add_intervals(&Rated { intervals, rate: None });
    }
    builder.finish()
}

#[test]
fn a_night_is_split_at_the_end_of_the_month() {
    let nights = [night("shop", None, UsageKind::Saved)];
    assert_eq!(
        [
            month(&nights, "2027-01", "cluster").total.saved,
            month(&nights, "2027-02", "cluster").total.saved
        ],
        [40.0, 80.0]
    );
    assert!(month(&nights, "2027-03", "cluster").rows.is_empty());
    let days: Vec<f64> = by_day(&nights[0].spans)
        .values()
        .map(|spans| hours(spans[0].to - spans[0].from))
        .collect();
    assert_eq!(days, [4.0, 8.0]);
}

#[test]
fn lost_and_projected_are_never_saved() {
    let nights = [
        night("a", Some("x"), UsageKind::Lost("flux".into())),
        night("b", None, UsageKind::Projected),
    ];
    let report = month(&nights, "2027-01", "label:team");
    assert_eq!(
        report.total,
        Money {
            saved: 0.0,
            lost: 40.0,
            lost_by: [("flux".into(), 40.0)].into(),
            projected: 40.0
        }
    );
    assert_eq!(
        report.rows.iter().map(|row| row.name.as_str()).collect::<Vec<_>>(),
        ["(no team)", "x"]
    );
}

#[test]
fn a_formula_stays_text_in_the_csv() {
    let csv = month(&[night("a", Some("=1+1"), UsageKind::Saved)], "2027-01", "label:team")
        .csv()
        .unwrap();
    assert_eq!(
        csv.lines().nth(1),
        Some(
            "'=1+1,40.0000,0.0000,0.0000,8.0000,16.0000,4.0000,,EUR,2027-01-01T00:00:00Z,2027-02-01T00:00:00Z,,\"the configured rates of 1 a core, 0.5 a GiB and 6 a GPU, in EUR an hour\",,,"
        )
    );
}

#[test]
fn a_dry_run_sorts_by_its_projection_and_an_empty_label_has_a_name() {
    let mut small = night("a", Some("x"), UsageKind::Saved);
    small.spans[0].usage.gpu = 0.0;
    let report = month(
        &[small, night("b", Some(""), UsageKind::Projected)],
        "2027-01",
        "label:team",
    );
    assert_eq!([&report.rows[0].name, &report.rows[1].name], ["(empty team)", "x"]);
}

#[test]
fn figures_have_separators_and_no_negative_zero() {
    for (value, expected) in [
        (1_234_567.891, "1,234,567.89"),
        (-0.001, "0.00"),
        (-1000.0, "-1,000.00"),
    ] {
        assert_eq!(figure(value, 2), expected);
    }
}

#[test]
fn a_period_includes_the_date_that_ends_it() {
    let now = at("2027-03-10T12:00");
    for (from, to, expected) in [
        (
            Some("2027-01-04"),
            Some("2027/01/05"),
            Ok(("2027-01-04T00:00", "2027-01-06T00:00")),
        ),
        (None, Some("2027-01-31"), Ok(("2027-01-01T00:00", "2027-02-01T00:00"))),
        (
            Some("2027-03-01T06:00+01"),
            None,
            Ok(("2027-03-01T05:00", "2027-03-11T00:00")),
        ),
        (Some("2027-01-05"), Some("2027-01-04"), Err("ends before")),
        (Some("01/02/2027"), None, Err("not a time like")),
        (Some("2001-01-01"), None, Err("limit of 3660 days")),
    ] {
        match (Period::between(from, to, now), expected) {
            (Ok(period), Ok((start, end))) => assert_eq!(period.0, at(start)..at(end)),
            (Err(cause), Err(part)) => assert!(cause.to_string().contains(part), "{cause}"),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn nights_are_set_against_the_working_hours_before_them() {
    // Each step is its hours, its nodes, and the namespaces asleep. A node costs 1 an hour.
    for (story, steps, cost, working_cost) in [
        ("a night", vec![(12, 4, 0), (12, 1, 3)], 60.0, 96.0),
        ("nodes that stay", vec![(12, 4, 0), (12, 4, 3)], 96.0, 96.0),
        ("a day that grows", vec![(6, 2, 0), (6, 6, 0), (12, 1, 3)], 60.0, 96.0),
        ("a night that comes first", vec![(1, 4, 3), (11, 1, 3)], 15.0, 48.0),
        (
            "a preview that always sleeps",
            vec![(12, 1, 9), (12, 4, 1), (12, 1, 9)],
            72.0,
            108.0,
        ),
        ("a dearer night", vec![(12, 1, 0), (12, 2, 1)], 36.0, 24.0),
    ] {
        let start = at("2027-01-04T00:00");
        let mut from = start;
        let step = |(length, nodes, asleep): (i64, u64, usize)| {
            let capacity = Resources {
                cpu: nodes as f64,
                ..Resources::default()
            };
            let level = Level {
                nodes,
                capacity,
                asleep,
                ..Level::default()
            };
            from += TimeDelta::hours(length);
            Step {
                cluster: "dev".into(),
                from: from - TimeDelta::hours(length),
                to: from,
                level,
            }
        };
        let steps: Vec<Step> = steps.into_iter().map(step).collect();
        let pricing = prices("{cpuHour: 1}");
        let proof = proof::account("dev", &steps, &(start..from), &pricing, &mut Default::default()).proof;
        assert_eq!((proof.cost, proof.working_cost), (cost, working_cost), "{story}");
    }
}
