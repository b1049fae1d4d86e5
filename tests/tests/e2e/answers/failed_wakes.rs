//! A wake that cannot succeed by waiting: every surface has the same cause and fix, and an all-clear follows.

use clusternap_tests::kube::path_of;
use clusternap_tests::operators::{BROKEN_TAG, CRASHING_TAG, TOO_LARGE_TAG};

use super::refuse_pods;
use crate::lab::*;
use crate::safety::claims::{post_wake, readiness};

async fn events(lab: &Lab, reason: &str) -> Vec<Value> {
    let all = lab.kube.items(&lab.path("Event")).await.unwrap();
    all.into_iter().filter(|event| event["reason"] == reason).collect()
}

#[test]
fn a_refused_pod_has_one_cause_on_every_surface_and_then_an_all_clear() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.add([deployment(ns, "web", 2)]).await?;
        // With no further tick, only the runs of the wakes themselves can find the cause.
        let serve = lab.serve(SLACK, "1h").await?;
        lab.settle().await?;
        let quota = refuse_pods(lab).await?;
        let url = lab.slack.response_url();
        answer(serve.endpoints.slash("U1", &format!("wake {ns}"), &url)).await?;
        assert_eq!(post_wake(lab, &serve, "job".into()).await?, 202);

        let reply = lab.slack.reply(&url).await?;
        let status = lab.status().await;
        let problem = &status["problems"][0];
        let message = problem.text("/message");
        assert_eq!(
            (problem.text("/code"), problem.text("/severity")),
            ("cannot-start", "alarm")
        );
        for part in [
            "Deployment/web cannot start",
            "must specify limits.memory",
            "Change the quota",
        ] {
            assert!(message.contains(part), "{part} in {message}");
        }
        // Each try to create a pod has another name for that pod.
        let cause_and_fix = message.split_once("is forbidden").unwrap().1;
        let has_failed = async || Some(readiness(lab, &serve, "?as=job").await).filter(|it| it["failed"] != json!({}));
        let for_ci = eventually("the failure", has_failed).await?;
        assert_eq!(
            (&for_ci["ready"], &for_ci["notReady"][0]["name"]),
            (&json!(false), &json!("web"))
        );
        let waited = lab.cli("wake NS --wait").await;
        assert_eq!(waited.code, 1);
        let alarms = events(lab, "Alarm").await;
        assert_eq!((alarms.len(), alarms[0].text("/type")), (1, "Warning"));
        for (surface, text) in [
            ("the reply", reply),
            ("the channel", lab.slack.message("cannot start").await?.to_string()),
            ("CI", for_ci["failed"].to_string()),
            ("--wait", waited.err),
            (
                "the namespace's page",
                answer(serve.page(&format!("/namespaces/dev/{ns}"))).await?.1,
            ),
            ("the Problems page", answer(serve.page("/problems")).await?.1),
            ("the history", lab.ok("history NS").await.out),
            ("the event", alarms[0].to_string()),
        ] {
            assert!(text.contains(cause_and_fix), "{surface}: {cause_and_fix} in {text}");
        }

        lab.kube.delete(&path_of(&quota)).await?;
        lab.tool("kubectl rollout restart deployment web").await?;
        lab.settle().await?;
        // This stands for the next tick.
        assert_eq!(post_wake(lab, &serve, "other".into()).await?, 202);
        assert!(
            lab.slack
                .message("All clear")
                .await?
                .to_string()
                .contains("it is ready")
        );
        let is_ready = async || Some(readiness(lab, &serve, "?as=job").await).filter(|it| it["ready"] == true);
        let for_ci = eventually("readiness", is_ready).await?;
        assert_eq!(
            json!([for_ci["failed"], for_ci["problem"], for_ci["notReady"]]),
            json!([{}, null, []])
        );
        assert_eq!(lab.slack.saying("").len(), 2);
        Ok(())
    });
}

#[test]
fn a_wait_ends_at_once_with_the_cause_of_each_workload_that_cannot_start() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.add([
            deployment(ns, "pull", 1),
            deployment(ns, "crash", 1),
            deployment(ns, "fine", 1),
        ])
        .await?;
        lab.ok("run").await;
        lab.settle().await?;
        for (name, tag) in [("pull", BROKEN_TAG), ("crash", CRASHING_TAG)] {
            lab.tool(&format!(
                "kubectl set image deployment/{name} main=example.invalid/app{tag}"
            ))
            .await?;
        }
        let waited = lab.cli("wake NS --wait --timeout 60s").await;
        assert_eq!(waited.code, 1);
        for part in [
            "Deployment/pull cannot start: ImagePullBackOff",
            "Correct the image's name",
            "Deployment/crash cannot start: CrashLoopBackOff: the container main keeps stopping (Error, exit code 1)",
            "kubectl logs --previous",
        ] {
            assert!(waited.err.contains(part), "{part} in {waited:?}");
        }
        assert!(!waited.err.contains("fine"), "{waited:?}");
        Ok(())
    });
}

#[test]
fn a_crash_loop_raises_one_alarm_and_ends_only_once_the_pods_stay_ready() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.schedule(OFFICE).await?;
        lab.add([deployment(ns, "web", 1)]).await?;
        let (product, ledger) = lab.with_ledger(SLACK);
        product.at("2027-01-11T20:00").tick().await;
        lab.settle().await?;
        lab.tool(&format!(
            "kubectl set image deployment/web main=example.invalid/app{CRASHING_TAG}"
        ))
        .await?;
        product.at("2027-01-12T08:00").tick().await;
        let look = async |time: &str| product.summary(&product.at(&format!("2027-01-12T{time}")).tick().await);
        eventually("the alarm", async || look("08:01").await.problem).await?;
        assert_eq!(look("08:20").await.problems.len(), 1);

        let pod = lab.kube.items(&lab.path("Pod")).await?.remove(0);
        let set_ready = async |status: &str| {
            let patch = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
            lab.kube
                .patch(&lab.path(&format!("Pod/{}/status", pod.name())), &patch)
                .await?;
            let count = (status == "True").then_some(1);
            let is_seen =
                async || (lab.get("Deployment/web").await.number("/status/readyReplicas") == count).then_some(());
            eventually("the Deployment's status", is_seen).await
        };
        for (status, time, is_ready) in [
            ("True", "08:21", false),
            ("False", "08:22", false),
            ("True", "08:23", false),
            ("True", "08:24", true),
        ] {
            set_ready(status).await?;
            assert_eq!(look(time).await.ready, is_ready, "{time}");
        }
        let topics = Vec::from_iter(
            ledger
                .outbox()
                .await?
                .iter()
                .filter_map(|it| json!(it.topic)["event"].optional("/type")),
        );
        assert_eq!(json!(topics), json!(["trouble", "allClear"]));
        Ok(())
    });
}

#[test]
fn the_refusal_of_a_stateful_sets_pod_is_read_from_its_event() {
    with_lab(async |lab| {
        lab.add([workload("StatefulSet", &lab.ns, "db", 1)]).await?;
        lab.ok("run").await;
        lab.settle().await?;
        lab.label(json!({"pod-security.kubernetes.io/enforce": "restricted"}))
            .await?;
        let waited = lab.cli("wake NS --wait --timeout 60s").await;
        assert!(
            waited.err.contains("StatefulSet/db cannot start") && waited.err.contains("violates PodSecurity"),
            "{waited:?}"
        );
        Ok(())
    });
}

#[test]
fn a_pod_with_no_node_is_waited_for_and_its_cause_is_given_when_the_time_is_up() {
    with_lab(async |lab| {
        lab.schedule(OFFICE).await?;
        lab.add([deployment(&lab.ns, "web", 1)]).await?;
        let (product, ledger) = lab.with_ledger(SLACK);
        product.at("2027-01-11T20:00").tick().await;
        lab.settle().await?;
        lab.tool(&format!(
            "kubectl set image deployment/web main=example.invalid/app{TOO_LARGE_TAG}"
        ))
        .await?;
        product.at("2027-01-12T08:00").tick().await;
        let has_its_cause = async || {
            let summary = product.summary(&product.at("2027-01-12T08:01").tick().await);
            summary.why_not_ready().contains("Insufficient cpu").then_some(summary)
        };
        assert_eq!(eventually("the cause", has_its_cause).await?.problem, None);
        assert!(!outbox(&ledger).await.contains("Insufficient cpu"));
        product.at("2027-01-12T08:17").tick().await;
        assert!(outbox(&ledger).await.contains("Insufficient cpu"));

        lab.add([deployment(&lab.ns, "web", 1)]).await?;
        assert!(product.summary(&product.later(1).tick().await).ready);
        assert_eq!(outbox(&ledger).await.matches("allClear").count(), 1);
        Ok(())
    });
}
