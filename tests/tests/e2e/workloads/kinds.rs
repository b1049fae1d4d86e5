//! KEDA, Argo Rollouts, CloudNativePG and a kind of the user's own, with small CRDs and stand-in operators.

use clusternap_tests::operators::operators;

use crate::lab::*;
use crate::safety::faults::{CRASHES, cut_everywhere};

const KINDS: [&str; 5] = ["ScaledObject", "ScaledJob", "Rollout", "Cluster", "Widget"];
const WIDGETS: &str = "kinds: [{apiVersion: example.com/v1, kind: Widget}]\n";
const ALL: [&str; 7] = [
    "ScaledObject/worker",
    "Deployment/worker",
    "ScaledJob/batch",
    "Rollout/canary",
    "Rollout/borrower",
    "Cluster/pg",
    "Widget/gadget",
];

fn scaler(ns: &str, name: &str, least: i64) -> Value {
    object(
        "ScaledObject",
        ns,
        name,
        json!({"scaleTargetRef": {"name": name}, "minReplicaCount": least}),
    )
}

async fn furnish(lab: &Lab) -> Result<()> {
    let ns = &lab.ns;
    lab.install(&KINDS).await?;
    lab.grant(WIDGETS).await?;
    let objects = [
        deployment(ns, "worker", 2),
        scaler(ns, "worker", 2),
        object(
            "ScaledJob",
            ns,
            "batch",
            json!({"jobTargetRef": {"template": template("batch")}}),
        ),
        workload("Rollout", ns, "canary", 3),
        deployment(ns, "lender", 0),
        object(
            "Rollout",
            ns,
            "borrower",
            json!({"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "lender"}}),
        ),
        object(
            "Cluster",
            ns,
            "pg",
            json!({"instances": 2, "resources": {"requests": {"cpu": "1"}}}),
        ),
        object(
            "Widget",
            ns,
            "gadget",
            json!({"size": 4, "template": template("gadget")}),
        ),
    ];
    lab.add(objects.map(|it| annotated(it, "clusternap/wake-order", "0")))
        .await
}

/// Waits until the operators have acted on the pauses, or on their end.
async fn operated(lab: &Lab, state: State) -> Result<()> {
    let paused = state == State::Asleep;
    let mut reports = vec![("ScaledObject/worker", "Paused"), ("Cluster/pg", "cnpg.io/hibernation")];
    // A ScaledJob can go on reporting a pause that has ended.
    if paused {
        reports.push(("ScaledJob/batch", "Paused"));
    }
    for (id, condition) in reports {
        let has_acted = |object: &Value| {
            object["status"].is_object() && (object.condition(condition)["status"] == "True") == paused
        };
        eventually(id, async || Some(lab.get(id).await).filter(has_acted)).await?;
    }
    for id in ["Rollout/canary", "Rollout/borrower", "Widget/gadget"] {
        let has_acted = |object: &Value| {
            object
                .number("/status/replicas")
                .is_some_and(|pods| (pods == 0) == paused)
        };
        eventually(id, async || Some(lab.get(id).await).filter(has_acted)).await?;
    }
    lab.settle().await
}

#[test]
fn every_kind_sleeps_counts_and_wakes() {
    with_lab(async |lab| {
        furnish(lab).await?;
        lab.schedule(OFFICE).await?;
        let _operators = operators(lab.kube, &lab.ns);
        operated(lab, State::Awake).await?;
        let before = lab.trace(&ALL).await;
        let product = lab.product(WIDGETS);
        assert_eq!(product.at("2027-01-04T20:00").tick().await.turned_off, 6);
        assert!(
            !lab.proxy
                .take()
                .iter()
                .any(|call| call.path.contains("deployments/worker"))
        );
        operated(lab, State::Asleep).await?;
        let summary = product.summary(&product.later(1).tick().await);
        // Half a core each for 2 workers, 3 + 1 rollout pods and 4 gadgets, and a core each for 2 databases.
        assert_eq!(
            (
                summary.asleep,
                summary.meters.iter().map(|meter| meter.usage.cpu).sum::<f64>()
            ),
            (6, 7.0)
        );
        assert_eq!(
            [
                lab.replicas("Deployment/worker").await,
                lab.replicas("Rollout/borrower").await
            ],
            [0, 0]
        );
        assert_eq!(lab.get("Widget/gadget").await["spec"]["size"], 0);

        // The list of kinds is gone by morning, and the record does without it.
        let forgetful = lab.product("");
        assert!(
            forgetful
                .summary(&forgetful.at("2027-01-05T08:00").finish().await)
                .ready
        );
        assert_eq!(lab.trace(&ALL).await, before);
        assert_eq!(lab.replicas("Deployment/lender").await, 0);
        Ok(())
    });
}

#[test]
fn every_kind_survives_a_crash() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let _operators = operators(lab.kube, &lab.ns);
        operated(lab, State::Awake).await?;
        cut_everywhere(lab, &lab.product(WIDGETS), &ALL, &CRASHES, async || {
            operated(lab, State::Awake).await
        })
        .await
    });
}

#[test]
fn every_kind_yields_to_a_scale_back_up() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let ns = &lab.ns;
        let _operators = operators(lab.kube, &lab.ns);
        lab.configure(&format!("{LOCAL}{WIDGETS}"))?;
        lab.ok("run").await;
        operated(lab, State::Asleep).await?;
        lab.ok("run").await;
        for object in [
            deployment(ns, "worker", 2),
            workload("Rollout", ns, "canary", 3),
            object("Widget", ns, "gadget", json!({"size": 4})),
        ] {
            lab.kube.apply_as("kustomize-controller", &object).await?;
        }
        lab.tool("kubectl annotate clusters pg cnpg.io/hibernation=off --overwrite")
            .await?;
        lab.tool("kubectl annotate scaledjobs batch autoscaling.keda.sh/paused=false --overwrite")
            .await?;
        lab.proxy.take();
        lab.ok("run").await;
        lab.ok("run").await;
        assert!(!lab.proxy.take().iter().any(Call::turns_off));
        let workloads = &lab.status().await["workloads"];
        assert_eq!(
            ["worker", "canary", "gadget", "pg", "batch"].map(|name| named(workloads, name).text("/by")),
            ["flux", "flux", "flux", "kubectl", "kubectl"]
        );
        assert!(
            lab.get("ScaledObject/worker").await["metadata"]["annotations"]["autoscaling.keda.sh/paused-replicas"]
                .is_null()
        );
        assert_eq!(lab.cli("doctor -o json").await.json().list("/workloads").len(), 8);
        Ok(())
    });
}

#[test]
fn keda_keeps_a_users_pause_and_a_pause_that_does_not_take_is_reported() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        let key = "autoscaling.keda.sh/paused-replicas";
        lab.install(&["ScaledObject"]).await?;
        lab.add([
            deployment(ns, "idle", 0),
            scaler(ns, "idle", 0),
            deployment(ns, "deaf", 2),
            scaler(ns, "deaf", 2),
        ])
        .await?;
        lab.add([
            deployment(ns, "mine", 1),
            annotated(scaler(ns, "mine", 1), key, "1"),
            deployment(ns, "orphan", 3),
            scaler(ns, "orphan", 1),
        ])
        .await?;
        let product = lab.product("");
        product.tick().await;
        assert_eq!(lab.get("ScaledObject/idle").await["metadata"]["annotations"][key], "0");
        let summary = product.summary(&product.later(5).tick().await);
        assert!(summary.problem.unwrap().contains("pause of ScaledObject/deaf"));
        assert_eq!((summary.asleep, summary.left_running, summary.meters), (1, 0, vec![]));

        lab.kube.scale(&lab.path("Deployment/orphan"), 0).await?;
        lab.kube.delete(&lab.path("ScaledObject/orphan")).await?;
        lab.kube
            .patch(
                &lab.path("ScaledObject/deaf/status"),
                &json!({"status": {"conditions": [{"type": "Paused", "status": "True"}]}}),
            )
            .await?;
        product.run(&product.wake_request(60), 0).await;
        lab.settle().await?;
        assert!(
            product
                .summary(&product.later(15).tick().await)
                .problem
                .unwrap()
                .ends_with("never became ready: ScaledObject/deaf")
        );
        assert_eq!(
            (
                &lab.get("ScaledObject/mine").await["metadata"]["annotations"][key],
                lab.replicas("Deployment/orphan").await
            ),
            (&json!("1"), 3)
        );
        Ok(())
    });
}

#[test]
fn a_rollout_is_not_asleep_while_its_pods_run() {
    with_lab(async |lab| {
        lab.install(&["Rollout"]).await?;
        lab.add([workload("Rollout", &lab.ns, "canary", 3)]).await?;
        let controller = operators(lab.kube, &lab.ns);
        eventually("its pods", async || {
            lab.get("Rollout/canary").await.number("/status/replicas")
        })
        .await?;
        drop(controller);
        let product = lab.product("");
        assert_eq!(product.tick().await.turned_off, 1);
        let summary = product.summary(&product.later(5).tick().await);
        assert!(
            summary
                .problem
                .unwrap()
                .contains("Rollout/canary is at zero, but still has 3 pods")
        );
        assert_eq!((summary.asleep, summary.meters), (0, vec![]));
        Ok(())
    });
}

#[test]
fn an_absent_kind_costs_nothing_and_an_unlistable_one_is_reported() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2), cron_job(&lab.ns, "report")])
            .await?;
        lab.configure(&format!("{LOCAL}{WIDGETS}"))?;
        eventually("no CRDs", async || {
            lab.kube.get("/apis").await.ok().filter(|all| {
                !["keda", "argoproj", "cnpg", "example"]
                    .iter()
                    .any(|it| all.to_string().contains(it))
            })
        })
        .await?;
        lab.proxy
            .fail(usize::MAX, Fault::Status(403), |call| call.path.contains("cronjobs"));
        let output = lab.cli("run").await;
        assert!(
            output.code == 1 && output.err.contains("cannot list CronJob"),
            "{output:?}"
        );
        assert!(lab.proxy.take().iter().all(|call| call.status != Some(404)));
        assert_eq!(lab.web(&lab.ns).await, 0);
        lab.proxy.heal();
        lab.ok("run").await;
        assert_eq!(lab.get("CronJob/report").await["spec"]["suspend"], true);
        Ok(())
    });
}
