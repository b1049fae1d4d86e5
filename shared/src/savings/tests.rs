use super::*;
use crate::model::time::at;

fn night(namespace: &str, team: Option<&str>, tally: Tally) -> Intervals {
    let span = Span {
        tally,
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

fn month(intervals: &[Intervals], month: &str, by: &str) -> Report {
    let prices = Prices {
        cpu_hour: 1.0,
        gib_hour: 0.5,
        gpu_hour: 6.0,
        currency: "EUR".into(),
    };
    report(
        intervals,
        BTreeMap::new(),
        Period::parse_month(month).unwrap().0,
        &by.parse().unwrap(),
        &prices,
    )
}

#[test]
fn a_night_is_split_at_the_end_of_the_month() {
    let nights = [night("shop", None, Tally::Saved)];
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
        night("a", Some("x"), Tally::Lost("flux".into())),
        night("b", None, Tally::Projected),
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
    let csv = month(&[night("a", Some("=1+1"), Tally::Saved)], "2027-01", "label:team")
        .csv()
        .unwrap();
    assert_eq!(
        csv.lines().nth(1),
        Some("'=1+1,40.0000,0.0000,0.0000,8.0000,16.0000,4.0000,,EUR")
    );
}
