//! Promise 7 to the cent: the real reconciler and ledger through a month, against an independent count.

mod cluster;
mod count;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::TimeDelta;
use cluster::{App, Cluster, Network};
use clusternap_core::config::Config;
use clusternap_core::ledger::{Ledger, Sqlite};
use clusternap_core::model::{Clock, Time, Trigger};
use clusternap_core::reconciler::{Limits, Reconciler};
use clusternap_core::savings::forecast::forecast;
use clusternap_core::savings::{Grouping, Report};
use clusternap_tests::aws::no_aws;
use clusternap_tests::process::lock;
use count::{CORE_HOUR, Count};
use fastrand::Rng;
use serde_json::json;

const START: &str = "2027-01-04T08:00:00Z";
const CONFIG: &str = "clusters: [{name: dev, kubeconfig: {path: unused}}]
prices: {nodes: {dear: 15, cheap: 4}}
namespaces:
  - {match: {labels: dry=true}, schedule: '08:00-20:00 UTC', dryRun: true}
  - {match: {labels: weekly}, schedule: 'Mon-Fri 07:00-19:00 Europe/Berlin', workloads: [{match: {names: [app-0]}, schedule: '10:00-12:00 UTC'}, {match: {names: [app-1]}, sleepReplicas: 1}]}
  - {match: {names: ['*']}, schedule: '08:00-20:00 UTC'}";

struct Month {
    cluster: Arc<Mutex<Cluster>>,
    reconciler: Reconciler,
    ledger: Ledger,
    start: Time,
}

impl Month {
    fn new(rng: &mut Rng) -> Self {
        let start = START.parse().unwrap();
        let mut cluster = Cluster::default();
        cluster.now = start;
        cluster.nodes = vec!["dear"];
        for n in 0..8 {
            let namespace = format!("ns-{n}");
            let labels = json!({"team": format!("team-{}", n % 3), "dry": (n % 4 == 3).to_string()});
            cluster.namespaces.insert(namespace.clone(), labels);
            cluster.apps.extend((0..3).map(|n| App {
                namespace: namespace.clone(),
                name: format!("app-{n}"),
                cores: rng.choice([0.25, 1.0, 3.0]).unwrap(),
                replicas: rng.i64(2..11),
                written: None,
                generation: 1,
                hpa_minimum: (rng.u8(..4) == 0).then_some(2),
                is_excluded: rng.u8(..10) == 0,
            }));
        }
        let cluster = Arc::new(Mutex::new(cluster));
        let config = Config::parse(CONFIG, "clusternap.yaml".as_ref(), "local");
        assert_eq!(config.error, None);
        let source = cluster.clone();
        let mut reconciler = Reconciler::new(Arc::new(config), no_aws(), Clock::driven_by(move || lock(&source).now))
            .with_transport(Arc::new(Network(cluster.clone())));
        let ledger = Ledger::new(Sqlite::open(":memory:".as_ref()).unwrap());
        reconciler.ledger = Some(ledger.clone());
        Self {
            cluster,
            reconciler,
            ledger,
            start,
        }
    }

    async fn tick(&self) {
        let limits = Limits::within(Duration::from_secs(600), Duration::ZERO);
        let report = self
            .reconciler
            .run(&self.reconciler.config.clusters[0], &Trigger::Tick, limits)
            .await;
        let is_clean = report.is_clean() && report.warnings.is_empty();
        assert!(is_clean || lock(&self.cluster).refuses_to_list_apps, "{report:?}");
    }

    async fn report(&self, by: &str) -> Report {
        let all = self.start - TimeDelta::days(1)..self.start + TimeDelta::days(60);
        self.ledger
            .report(None, all, &by.parse().unwrap(), &self.reconciler.config.pricing)
            .await
            .unwrap()
    }
}

/// At most one thing happens between two ticks.
fn disturb(cluster: &mut Cluster, rng: &mut Rng, is_asleep: bool) {
    let now = cluster.now;
    let position = rng.usize(..cluster.apps.len());
    let app = &mut cluster.apps[position];
    let is_asleep = is_asleep && !app.is_excluded && cluster.namespaces[&app.namespace]["dry"] == "false";
    match rng.u16(..400) {
        0..160 if is_asleep => app.set(rng.i64(1..12), Some(now)),
        160..220 if is_asleep => {
            let is_up = |app: &&mut App| app.written.is_some_and(|written| now - written < TimeDelta::hours(4));
            cluster
                .apps
                .iter_mut()
                .filter(is_up)
                .take(1)
                .for_each(|app| app.set(0, None));
        }
        220..260 => cluster.nodes = (0..rng.u8(1..5)).map(|_| rng.choice(CORE_HOUR).unwrap().0).collect(),
        260..263 if cluster.apps.len() > 12 => drop(cluster.apps.remove(position)),
        263..267 if cluster.namespaces.len() > 5 => {
            let name = cluster.apps[position].namespace.clone();
            cluster.namespaces.remove(&name);
            cluster.apps.retain(|app| app.namespace != name);
        }
        _ => {}
    }
}

fn assert_same(what: &str, found: f64, expected: f64) {
    assert!((found - expected).abs() < 0.005, "{what}: {found} is not {expected}");
}

#[tokio::test]
async fn a_month_agrees_with_an_independent_count_to_the_cent() {
    let seeds = std::env::var("MONTHS").map_or(2, |text| text.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let month = Month::new(&mut rng);
        let mut count = Count::default();
        while lock(&month.cluster).now < month.start + TimeDelta::days(31) {
            count.look(&lock(&month.cluster));
            month.tick().await;
            let cluster = &mut *lock(&month.cluster);
            let is_asleep = count::is_night(cluster.now);
            let gap = if rng.u8(..60) == 0 {
                rng.i64(600..4000)
            } else {
                rng.i64(2..180)
            };
            let before = rng.i64(1..gap);
            cluster.now += TimeDelta::minutes(before);
            disturb(cluster, &mut rng, is_asleep);
            cluster.now += TimeDelta::minutes(gap - before);
        }
        let report = month.report("label:team").await;
        assert_eq!(report.rows.len(), count.teams.len());
        for row in &report.rows {
            let [saved, lost, projected] = count.teams[&row.name];
            assert_same(&format!("seed {seed}, saved by {}", row.name), row.money.saved, saved);
            assert_same(&format!("seed {seed}, lost by {}", row.name), row.money.lost, lost);
            assert_same(
                &format!("seed {seed}, projected for {}", row.name),
                row.money.projected,
                projected,
            );
        }
        assert!(report.total.saved > 1000.0 && report.total.lost > 100.0 && report.total.projected > 100.0);
        assert!(
            lock(&month.cluster).namespaces.len() < 8 || seed > 1,
            "no namespace was deleted"
        );
        assert_same("the nodes", report.proof[0].cost, count.node_cost);
        let wholes = report.rows.iter().map(|row| row.whole.unwrap());
        // A row is priced at its day's average rate, and the whole at the rate of each moment.
        assert!(
            (wholes.sum::<f64>() / report.whole.unwrap() - 1.0).abs() < 0.01,
            "seed {seed}"
        );
        assert_same("by day", month.report("day").await.total.saved, report.total.saved);

        let all = report.from..report.to;
        let overview = month.ledger.overview(all.clone()).await.unwrap();
        assert_same(
            "the overview",
            overview.report(all, &month.reconciler.config.pricing).total.saved,
            report.total.saved,
        );
    }
}

#[tokio::test]
async fn nothing_counts_while_the_workloads_cannot_be_listed() {
    let month = Month::new(&mut Rng::with_seed(1));
    {
        let cluster = &mut *lock(&month.cluster);
        cluster.apps.truncate(2);
        for app in &mut cluster.apps {
            (app.cores, app.replicas, app.hpa_minimum, app.is_excluded) = (1.0, 2, None, false);
        }
    }
    // The sleep is from hour 12 to hour 24, and a replica costs 1.50 an hour. One of the four runs from hour 13.
    for (hour, is_listed, saved, lost) in [
        (0, true, 0.0, 0.0),
        (12, true, 0.0, 0.0),
        (13, true, 6.0, 0.0),
        (14, true, 10.5, 1.5),
        (15, false, 10.5, 1.5),
        (19, false, 10.5, 1.5),
        (20, true, 10.5, 1.5),
        (22, true, 19.5, 4.5),
        (24, false, 19.5, 4.5),
        (26, true, 19.5, 4.5),
    ] {
        {
            let cluster = &mut *lock(&month.cluster);
            cluster.now = month.start + TimeDelta::hours(hour);
            cluster.refuses_to_list_apps = !is_listed;
            if hour == 13 {
                cluster.apps[0].set(1, Some(cluster.now));
            }
        }
        month.tick().await;
        let total = month.report("namespace").await.total;
        assert_same(&format!("saved at hour {hour}"), total.saved, saved);
        assert_same(&format!("lost at hour {hour}"), total.lost, lost);
    }
    assert_eq!(lock(&month.cluster).apps[1].replicas, 2);
}

#[tokio::test]
async fn a_forecast_agrees_with_the_week_that_then_runs() {
    let month = Month::new(&mut Rng::with_seed(7));
    for name in ["ns-0", "ns-1", "ns-2"] {
        lock(&month.cluster).namespaces.get_mut(name).unwrap()["weekly"] = "yes".into();
    }
    // A forecast is cut to what the nodes cost, so there must be enough of them.
    let node = lock(&month.cluster).nodes[0];
    lock(&month.cluster).nodes = vec![node; 100];
    let config = month.reconciler.config.clone();
    let forecast_of = async || {
        let outlook = month
            .reconciler
            .inspector()
            .outlook(&config.clusters[0], None)
            .await
            .unwrap();
        forecast(&[outlook], &Grouping::Namespace, &config.pricing)
    };
    let before = forecast_of().await;
    for hour in 0..=168 {
        lock(&month.cluster).now = month.start + TimeDelta::hours(hour);
        month.tick().await;
        if hour == 14 {
            assert_same(
                "a forecast made at night",
                forecast_of().await.total.saved,
                before.total.saved,
            );
        }
    }

    let week = month.report("namespace").await;
    assert_eq!(week.rows.len(), 8);
    for row in &before.rows {
        let ran = week.rows.iter().find(|it| it.name == row.name).unwrap();
        assert_same(
            &row.name,
            ran.money.saved + ran.money.projected,
            row.figures.saved * 168.0 / 730.0,
        );
        assert_same(
            &row.name,
            ran.percent.unwrap() + ran.projected_percent.unwrap(),
            row.figures.percent,
        );
    }
    assert_same("the whole", week.whole.unwrap(), before.total.cost * 168.0 / 730.0);
}
