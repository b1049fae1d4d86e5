//! A database stops after its clients, and after the runs that use it.

use crate::lab::*;

const DATABASE: &str = "StatefulSet/db";

async fn add_app_and_database(lab: &Lab) -> Result<()> {
    lab.add([deployment(&lab.ns, "web", 2), workload("StatefulSet", &lab.ns, "db", 1)])
        .await
}

/// A finalizer keeps the pods of `web` in a namespace there once they are deleted, as a slow shutdown does.
async fn set_slow_to_stop(lab: &Lab, namespace: &str, is_slow: bool) -> Result<()> {
    let finalizers = if is_slow {
        json!(["example.com/stopping"])
    } else {
        Value::Null
    };
    for pod in lab
        .kube
        .items(&format!("{}?labelSelector=app%3Dweb", path(namespace, "Pod")))
        .await?
    {
        let place = path(namespace, &format!("Pod/{}", pod.name()));
        lab.kube
            .patch(&place, &json!({"metadata": {"finalizers": finalizers}}))
            .await?;
    }
    Ok(())
}

#[test]
fn a_database_stops_once_the_pods_of_its_clients_are_gone_or_after_five_minutes() {
    for do_the_pods_go in [true, false] {
        with_lab(async |lab| {
            add_app_and_database(lab).await?;
            set_slow_to_stop(lab, &lab.ns, true).await?;
            let plan = lab.ok("plan -o json").await.json();
            assert_eq!(named(&plan["namespaces"][0]["changes"], "db")["action"], "sleep");

            let product = lab.product("");
            assert_eq!(product.tick().await.turned_off, 1);
            // The Deployment's status no longer counts the pods that are stopping.
            lab.settle().await?;
            assert_eq!(product.later(4).tick().await.turned_off, 0);
            let database = named(&lab.status().await["workloads"], "db").clone();
            assert!(
                database["state"] == "awake" && database.text("/reason").contains("its clients"),
                "{database}"
            );
            if do_the_pods_go {
                set_slow_to_stop(lab, &lab.ns, false).await?;
                product.finish().await;
            } else {
                product.later(1).tick().await;
                set_slow_to_stop(lab, &lab.ns, false).await?;
            }
            assert_eq!(lab.replicas(DATABASE).await, 0);
            Ok(())
        });
    }
}

#[test]
fn a_database_waits_for_the_pods_of_a_namespace_that_depends_on_it() {
    with_lab(async |lab| {
        lab.add([workload("StatefulSet", &lab.ns, "db", 1)]).await?;
        let front = lab.neighbour("front", Some("never")).await?;
        lab.annotate(&front, "depends-on", &lab.ns).await?;
        set_slow_to_stop(lab, &front, true).await?;
        let product = lab.product("");
        for _ in 0..3 {
            product.tick().await;
        }
        assert_eq!((lab.web(&front).await, lab.replicas(DATABASE).await), (0, 1));
        set_slow_to_stop(lab, &front, false).await?;
        product.finish().await;
        assert_eq!(lab.replicas(DATABASE).await, 0);
        Ok(())
    });
}

/// A pod whose controller is of a kind that this cluster does not serve, so that nothing collects it as garbage.
fn step_of(kind: &str, namespace: &str) -> Value {
    let owner =
        json!({"apiVersion": "example.invalid/v1", "kind": kind, "name": "etl", "uid": "1", "controller": true});
    with(pod(namespace, "etl", ""), "/metadata/ownerReferences", json!([owner]))
}

#[test]
fn past_the_wait_the_rest_sleeps_and_the_database_follows_when_the_run_ends() {
    for (kind, has_only_a_pod) in [
        ("Job", false),
        ("Workflow", false),
        ("PipelineRun", false),
        ("Workflow", true),
        ("TaskRun", true),
    ] {
        with_lab(async |lab| {
            let ns = &lab.ns;
            add_app_and_database(lab).await?;
            let run = match kind {
                _ if has_only_a_pod => step_of(kind, ns),
                "Job" => with(
                    object(
                        kind,
                        ns,
                        "etl",
                        cron_job(ns, "etl")["spec"]["jobTemplate"]["spec"].clone(),
                    ),
                    "/apiVersion",
                    json!("batch/v1"),
                ),
                _ => {
                    lab.install(&[kind]).await?;
                    object(kind, ns, "etl", json!({}))
                }
            };
            lab.kube.apply(&run).await?;
            let product = lab.product("");
            let waiting = product.summary(&product.tick().await);
            assert!(
                waiting.reason.to_string().contains(&format!("waits for {kind}/etl")),
                "{waiting:?}"
            );

            assert_eq!(product.later(60).tick().await.turned_off, 1);
            let partly = product.summary(&product.later(120).tick().await);
            assert!(
                partly
                    .reason
                    .to_string()
                    .contains(&format!("stay up until the end of {kind}/etl")),
                "{partly:?}"
            );
            assert_eq!((lab.web(ns).await, lab.replicas(DATABASE).await), (0, 1));

            lab.kube.delete(&clusternap_tests::kube::path_of(&run)).await?;
            assert_eq!(product.later(1).tick().await.turned_off, 1);
            assert_eq!(lab.replicas(DATABASE).await, 0);
            Ok(())
        });
    }
}
