//! A rule's `workloads`: hours of their own, and exclusions.

use clusternap_core::model::event::UsageKind;

use crate::lab::*;

const RULES: &str = "\
schedules:
  office: {timezone: UTC, awake: ['08:00-20:00']}
  nights: {timezone: UTC, awake: ['22:00-06:00']}
namespaces:
  - match: {names: ['t*']}
    schedule: office
    workloads:
      - {match: {names: ['batch-*'], kinds: [Deployment]}, schedule: nights}
      - {match: {labels: role=gate}, exclude: true}
";
const ALL: [&str; 3] = ["Deployment/web", "Deployment/batch-1", "Deployment/gate"];

async fn furnish(lab: &Lab) -> Result<()> {
    let ns = &lab.ns;
    lab.kube.apply(&namespace(ns, None)).await?;
    lab.grant(RULES).await?;
    let gate = with(deployment(ns, "gate", 1), "/metadata/labels/role", json!("gate"));
    lab.add([deployment(ns, "web", 2), deployment(ns, "batch-1", 3), gate])
        .await
}

async fn counts(lab: &Lab) -> Vec<i64> {
    futures::future::join_all(ALL.map(|id| lab.replicas(id))).await
}

#[test]
fn a_workload_sleeps_and_wakes_by_its_own_schedule() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let before = lab.trace(&ALL).await;
        let product = lab.product(RULES);
        // Each replica requests half a core.
        for (time, expected, state, cores_off) in [
            ("2027-01-04T12:00", [2, 0, 1], State::Awake, 1.5),
            ("2027-01-04T20:00", [0, 0, 1], State::Asleep, 2.5),
            ("2027-01-04T22:00", [0, 3, 1], State::Asleep, 1.0),
            ("2027-01-05T06:00", [0, 0, 1], State::Asleep, 2.5),
            ("2027-01-05T08:00", [2, 0, 1], State::Awake, 1.5),
        ] {
            let report = product.at(time).finish().await;
            assert!(report.is_clean(), "{time}: {report:?}");
            let summary = product.summary(&report);
            let cores: f64 = summary.meters.iter().map(|meter| meter.usage.cpu).sum();
            assert_eq!(
                (counts(lab).await, summary.state, cores),
                (expected.to_vec(), state, cores_off),
                "{time}"
            );
            assert_eq!(summary.warnings, []);
            lab.settle().await?;
        }
        assert_eq!(lab.record().await["version"], 2);

        // Without its rule it is like any other, and the record is one that older releases read.
        let (product, _) = lab.with_ledger("");
        lab.schedule(OFFICE).await?;
        product.at("2027-01-05T09:00").finish().await;
        product.later(30).finish().await;
        assert_eq!(lab.trace(&ALL).await, before);
        assert_eq!(lab.record().await["version"], 1);
        Ok(())
    });
}

#[test]
fn a_hold_wakes_it_too_and_a_scale_back_up_is_left_alone() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let product = lab.product(RULES);
        product.at("2027-01-04T20:30").tick().await;
        assert!(product.summary(&product.run(&product.wake_request(30), 60).await).ready);
        assert_eq!(counts(lab).await, [2, 3, 1]);
        product.later(31).tick().await;
        assert_eq!(counts(lab).await, [0, 0, 1]);

        product.at("2027-01-05T09:00").finish().await;
        lab.tool("kubectl scale deployment batch-1 --replicas 1").await?;
        product.later(1).tick().await;
        let summary = product.summary(&product.later(1).tick().await);
        assert_eq!(counts(lab).await, [2, 1, 1]);
        assert_eq!(summary.warnings[0].workload.name, "batch-1");
        let cores: Vec<(bool, f64)> = summary
            .meters
            .iter()
            .map(|it| (it.kind == UsageKind::Saved, it.usage.cpu))
            .collect();
        assert_eq!(cores, [(true, 1.0), (false, 0.5)]);
        Ok(())
    });
}

#[test]
fn status_gives_each_workloads_terms_and_a_release_wakes_them_all() {
    with_lab(async |lab| {
        furnish(lab).await?;
        lab.grant(&RULES.replace("08:00-20:00", "always").replace("22:00-06:00", "never"))
            .await?;
        lab.ok("run").await;
        let workloads = &lab.status().await["workloads"];
        let batch = named(workloads, "batch-1");
        assert_eq!(
            (batch.text("/state"), batch.text("/reason")),
            ("asleep", "it has the schedule nights of its own")
        );
        assert!(
            named(workloads, "gate")
                .text("/reason")
                .contains("its namespace's rule")
        );
        lab.ok("release").await;
        assert_eq!(counts(lab).await, [2, 3, 1]);
        Ok(())
    });
}

#[test]
fn a_workloads_schedule_is_enough_to_opt_in_and_plan_shows_it() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let rules = RULES.replace("    schedule: office\n", "");
        lab.grant(&rules).await?;
        for (time, changed) in [("2030-01-01T21:00Z", vec!["batch-1"]), ("2030-01-01T23:00Z", vec![])] {
            let plan = lab.ok(&format!("plan NS --at {time} -o json")).await.json();
            let names: Vec<&str> = named(&plan["namespaces"], &lab.ns)
                .list("/changes")
                .iter()
                .map(|it| it.text("/name"))
                .collect();
            assert_eq!(names, changed, "{plan}");
        }
        let (product, _) = lab.with_ledger(&rules);
        product.at("2027-01-04T20:00").tick().await;
        assert_eq!(counts(lab).await, [2, 0, 1]);
        product.at("2027-01-04T22:00").finish().await;
        let savings = lab.ok("savings --month 2027-01 -o json").await.json();
        // One and a half cores and three GiB, for two hours.
        let expected = 2.0 * (1.5 * 0.031611 + 3.0 * 0.004237);
        assert!(
            (savings["total"]["saved"].as_f64().unwrap() - expected).abs() < 0.005,
            "{savings}"
        );
        Ok(())
    });
}
