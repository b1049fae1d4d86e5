//! CronJobs that wake their namespace.

use chrono::{Datelike, Timelike};

use crate::lab::*;

fn backup(namespace: &str, schedule: &str) -> Value {
    annotated(
        with(cron_job(namespace, "backup"), "/spec/schedule", json!(schedule)),
        "clusternap/wake-for",
        "90m",
    )
}

#[test]
fn a_namespace_is_ready_before_a_run_and_sleeps_when_the_job_ends_or_its_time_is_up() {
    for does_the_job_end in [true, false] {
        with_lab(async |lab| {
            let ns = &lab.ns;
            let run = (Clock::default().now() + TimeDelta::hours(5))
                .with_second(0)
                .unwrap()
                .with_nanosecond(0)
                .unwrap();
            lab.add([
                deployment(ns, "web", 2),
                backup(ns, &run.format("%M %H * * *").to_string()),
            ])
            .await?;
            let product = lab.product("");
            let summary_at = async |minutes: i64| {
                product.reconciler.clock.jump_to(run + TimeDelta::minutes(minutes));
                product.summary(&product.finish().await)
            };
            let asleep = summary_at(-11).await;
            assert_eq!(
                (asleep.shortfall(), asleep.next.unwrap().at),
                (None, run - TimeDelta::minutes(10))
            );
            assert_eq!(
                (lab.web(ns).await, &lab.get("CronJob/backup").await["spec"]["suspend"]),
                (0, &json!(false))
            );
            let week = lab.ok("schedule --namespace NS --days 2 -o json").await.json();
            assert_eq!(
                week["transitions"][1],
                json!({"at": run + TimeDelta::minutes(90), "to": "asleep"})
            );

            let awake = summary_at(-10).await;
            assert!(
                awake.ready && awake.reason.to_string().contains("a run of CronJob/backup"),
                "{awake:?}"
            );
            // The controller's clock cannot be moved, so the run is begun here as it would begin it.
            lab.tool("kubectl create job backup-1 --from cronjob/backup").await?;
            let uid = &lab
                .kube
                .get(&format!("/apis/batch/v1/namespaces/{ns}/jobs/backup-1"))
                .await?["metadata"]["uid"];
            let active =
                json!([{"apiVersion": "batch/v1", "kind": "Job", "namespace": ns, "name": "backup-1", "uid": uid}]);
            lab.kube
                .patch(
                    &lab.path("CronJob/backup/status"),
                    &json!({"status": {"lastScheduleTime": run, "active": active}}),
                )
                .await?;
            assert!(summary_at(20).await.ready);
            if does_the_job_end {
                lab.tool("kubectl delete job backup-1").await?;
                eventually("the Job's end", async || {
                    lab.get("CronJob/backup").await["status"]["active"]
                        .is_null()
                        .then_some(())
                })
                .await?;
            } else {
                assert!(summary_at(89).await.ready);
            }
            let after = summary_at(if does_the_job_end { 21 } else { 90 }).await;
            assert_eq!(
                (after.state, after.next.unwrap().at),
                (State::Asleep, run + TimeDelta::minutes(1430))
            );
            Ok(())
        });
    }
}

#[test]
fn an_annotation_added_in_the_night_lifts_the_suspension_and_a_slip_in_it_is_named() {
    with_lab(async |lab| {
        // It is not due in this month, so the real controller starts no run.
        let month = if Clock::default().now().month() == 1 { 2 } else { 1 };
        let yearly = with(
            cron_job(&lab.ns, "backup"),
            "/spec/schedule",
            json!(format!("0 3 1 {month} *")),
        );
        lab.add([deployment(&lab.ns, "web", 2), yearly]).await?;
        let product = lab.product("");
        assert_eq!(product.at("2090-06-01T00:00").tick().await.turned_off, 2);
        lab.kube
            .annotate(&lab.path("CronJob/backup"), "clusternap/wake-for", Some("90"))
            .await?;
        assert_eq!(product.tick().await.turned_on, 1);
        let summary = product.summary(&product.tick().await);
        assert!(summary.problem.unwrap().contains("`90` is not a duration"));
        assert_eq!(summary.next.unwrap().at, at(&format!("2091-0{month}-01T02:50")));
        Ok(())
    });
}
