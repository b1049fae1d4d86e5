//! What `status`, the history and the dashboard say of a namespace is what is so.

use clusternap_tests::ingress::apply_served;

use super::add_foreign_pod;
use crate::lab::*;

#[test]
fn a_sleep_is_not_whole_while_a_vclusters_pods_run_on() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.add([workload("StatefulSet", ns, "vc", 1)]).await?;
        lab.add_node(&node("a", "big", json!({}))).await?;
        let service = core_object("Service", ns, "vc", json!({"ports": [{"port": 443}]}));
        add_foreign_pod(lab, &service, json!({"vcluster.loft.sh/managed-by": "vc"})).await?;
        lab.ok("run").await;
        lab.settle().await?;
        let status = lab.status().await;
        let advice = status["stillRunning"].to_string();
        assert!(
            status["extent"] == "partial" && advice.contains("vCluster") && !advice.contains("`kinds`"),
            "{status}"
        );
        Ok(())
    });
}

#[test]
fn what_never_sleeps_is_not_said_to_be_scaled_back_up() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.install(&["Kustomization"]).await?;
        lab.kube
            .apply_as("kustomize-controller", &flux_deployment(ns, "api", 2))
            .await?;
        lab.add([object("Kustomization", ns, "apps", json!({}))]).await?;
        let (product, ledger) = lab.with_ledger("");
        product.at("2027-01-11T09:00");
        for (schedule, is_excluded, expected) in [
            (OFFICE, false, 1),
            ("always", false, 0),
            (OFFICE, false, 1),
            (OFFICE, true, 0),
        ] {
            lab.schedule(schedule).await?;
            let exclusion = is_excluded.then_some("true");
            lab.kube
                .annotate(&lab.path("Deployment/api"), "clusternap/exclude", exclusion)
                .await?;
            product.later(1).tick().await;
            let summary = ledger.status("dev", ns).await?.unwrap().summary;
            assert_eq!(summary.will_be_reverted.len(), expected, "{schedule} {is_excluded}");
        }
        Ok(())
    });
}

#[test]
fn a_key_that_has_no_effect_is_named_by_status_and_on_the_problems_page() {
    with_lab(async |lab| {
        lab.schedule(&awake_now()).await?;
        lab.add([annotated(deployment(&lab.ns, "web", 1), "clusternap/exclud", "true")])
            .await?;
        let misspelt = lab.neighbour("misspelt", None).await?;
        lab.annotate(&misspelt, "shedule", OFFICE).await?;
        let labelled = format!("{}-labelled", lab.ns);
        lab.kube
            .apply(&with(
                namespace(&labelled, None),
                "/metadata/labels",
                json!({"clusternap/schedule": "never"}),
            ))
            .await?;
        let serve = lab.serve(SLACK, "1h").await?;
        let slack = serve.endpoints.slash("U1", "status", &lab.slack.response_url());
        for text in [
            lab.cli("status").await.err,
            answer(serve.page("/problems")).await?.1,
            answer(slack).await?.1,
        ] {
            for part in [&misspelt, "clusternap/shedule", &labelled, "clusternap/exclud"] {
                assert!(text.contains(part), "{part} in {text}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_sleep_that_was_refused_ends_no_hold_in_the_history_and_wakes_nothing() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let (product, ledger) = lab.with_ledger("");
        product.handle(&product.wake_request(60)).await;
        let earlier = ledger.history("dev", &lab.ns, Time::UNIX_EPOCH).await?.len();
        lab.proxy
            .fail(usize::MAX, Fault::Status(422), |call| call.path.contains("/scale"));
        assert_eq!(lab.cli("sleep NS").await.code, 1);
        lab.proxy.heal();
        assert_eq!(product.summary(&product.later(1).finish().await).holds.len(), 1);
        let history = ledger.history("dev", &lab.ns, Time::UNIX_EPOCH).await?;
        let since: Vec<String> = history[earlier..].iter().map(|event| event.what.to_string()).collect();
        assert!(
            matches!(&since[..], [only] if only.contains("could not put it to sleep")),
            "{since:?}"
        );
        Ok(())
    });
}

#[test]
fn before_any_tick_status_says_that_nothing_runs_clusternap() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let status = lab.ok("status").await;
        assert!(
            status.err.contains("nothing is running ClusterNap yet") && status.out.contains("due"),
            "{status:?}"
        );
        lab.ok("run").await;
        assert_eq!(lab.ok("status").await.err, "");
        Ok(())
    });
}

#[test]
fn over_two_clusters_each_workload_has_its_cluster() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        lab.configure(&LOCAL.replace("}]", "}, {name: qa, kubeconfig: {path: kubeconfig.yaml}}]"))?;
        let table = lab.ok("status NS*").await.out;
        let rows = table.lines().filter(|line| line.contains("Deployment/web"));
        assert_eq!(
            Vec::from_iter(rows.filter_map(|line| line.split_whitespace().next())),
            ["dev", "qa"],
            "{table}"
        );
        Ok(())
    });
}

#[test]
fn the_wake_page_does_not_blame_the_app_while_a_workload_sleeps_by_its_own_hours() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.schedule("always").await?;
        lab.add([deployment(ns, "web", 2)]).await?;
        apply_served(lab.kube, &ingress(ns, "shop.test", "/")).await?;
        let rule = "namespaces: [{match: {names: ['t*']}, wakeOnVisit: true, workloads: [{match: {names: [web]}, schedule: never}]}]";
        let serve = lab.serve(rule, "1h").await?;
        let request = serve
            .endpoints
            .http
            .get(format!("{}/asleep?url=https://shop.test/", serve.endpoints.dashboard));
        let page = answer(request.header("accept", "text/html")).await?.1;
        assert!(
            page.contains("Part of this environment is asleep") && !page.contains("application itself"),
            "{page}"
        );
        Ok(())
    });
}
