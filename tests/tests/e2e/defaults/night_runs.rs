//! What runs only at night wakes its namespace, with no setting.

use chrono::Datelike;

use crate::lab::*;

#[test]
fn a_cron_job_that_runs_only_in_sleeps_wakes_its_namespace_unless_that_is_turned_off() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        // These are not due in this month, so the real controller starts no run.
        let month = if Clock::default().now().month() == 3 { 4 } else { 3 };
        let due = |name: &str, hours: &str| {
            with(
                cron_job(ns, name),
                "/spec/schedule",
                json!(format!("0 {hours} 9 {month} *")),
            )
        };
        let on = |day_and_time: &str| format!("2092-0{month}-{day_and_time}");
        lab.schedule(OFFICE).await?;
        lab.add([
            deployment(ns, "web", 2),
            with(due("backup", "3"), "/spec/startingDeadlineSeconds", json!(60)),
            annotated(due("reset", "1"), "clusternap/wake-for", "off"),
            due("report", "1,12"),
        ])
        .await?;
        let product = lab.product("");
        let asleep = product.summary(&product.at(&on("08T20:00")).tick().await);
        assert_eq!((asleep.next.unwrap().at, asleep.problem), (at(&on("09T02:50")), None));
        for (name, is_suspended) in [("backup", false), ("reset", true), ("report", true)] {
            assert_eq!(
                lab.get(&format!("CronJob/{name}")).await["spec"]["suspend"],
                is_suspended,
                "{name}"
            );
        }
        let awake = product.summary(&product.at(&on("09T02:50")).finish().await);
        assert!(
            awake.ready && awake.reason.to_string().contains("a run of CronJob/backup"),
            "{awake:?}"
        );
        assert_eq!(lab.web(ns).await, 2);
        product.at(&on("09T04:00")).tick().await;
        assert_eq!(lab.web(ns).await, 0);
        Ok(())
    });
}

#[test]
fn a_database_is_awake_for_its_nightly_backup_until_that_has_ended() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.install(&["Cluster", "ScheduledBackup", "Backup"]).await?;
        let _operator = clusternap_tests::operators::operators(lab.kube, ns);
        lab.schedule(OFFICE).await?;
        let backup = |name: &str, schedule: &str| {
            object(
                "ScheduledBackup",
                ns,
                name,
                json!({"cluster": {"name": "pg"}, "schedule": schedule}),
            )
        };
        lab.add([
            object("Cluster", ns, "pg", json!({"instances": 1})),
            backup("nightly", "0 0 3 * * *"),
            annotated(backup("spare", "0 0 1 * * *"), "clusternap/wake-for", "off"),
        ])
        .await?;
        let before = lab.trace(&["ScheduledBackup/spare"]).await;
        let product = lab.product("");
        let asleep = product.summary(&product.at("2090-01-04T20:00").tick().await);
        assert_eq!(
            (asleep.state, asleep.next.unwrap().at),
            (State::Asleep, at("2090-01-05T02:50"))
        );
        assert_eq!(lab.get("ScheduledBackup/spare").await["spec"]["suspend"], true);
        assert!(product.summary(&product.at("2090-01-05T02:50").finish().await).ready);
        assert_eq!(lab.trace(&["ScheduledBackup/spare"]).await, before);

        lab.add([object("Backup", ns, "nightly-20900105030000", json!({}))])
            .await?;
        let ran = json!({"status": {"lastScheduleTime": at("2090-01-05T03:00")}});
        lab.kube
            .patch(&lab.path("ScheduledBackup/nightly/status"), &ran)
            .await?;
        assert!(product.summary(&product.at("2090-01-05T03:10").tick().await).ready);
        let ended = json!({"status": {"phase": "completed"}});
        lab.kube
            .patch(&lab.path("Backup/nightly-20900105030000/status"), &ended)
            .await?;
        assert_eq!(product.summary(&product.later(1).tick().await).state, State::Asleep);
        Ok(())
    });
}

#[test]
fn a_run_wakes_the_workloads_that_have_their_own_hours() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.schedule("always").await?;
        let month = if Clock::default().now().month() == 3 { 4 } else { 3 };
        let backup = with(
            cron_job(ns, "backup"),
            "/spec/schedule",
            json!(format!("0 3 9 {month} *")),
        );
        lab.add([deployment(ns, "web", 2), backup]).await?;
        let product = lab.product(&format!(
            "namespaces: [{{match: {{names: [{ns}]}}, workloads: [{{match: {{names: ['*']}}, schedule: '{OFFICE}'}}]}}]"
        ));
        for (time, replicas) in [("08T20:00", 0), ("09T02:50", 2), ("09T04:00", 0)] {
            product.at(&format!("2092-0{month}-{time}")).finish().await;
            assert_eq!(lab.web(ns).await, replicas, "{time}");
        }
        Ok(())
    });
}
