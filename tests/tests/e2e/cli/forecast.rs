//! `forecast`, on a cluster that has never heard of ClusterNap.

use crate::lab::*;

pub fn near(found: &Value, expected: f64) -> bool {
    (found.as_f64().unwrap() - expected).abs() < 0.01
}

#[test]
fn a_forecast_changes_nothing_and_ranks_what_stands_in_the_way() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.kube.apply(&namespace(ns, None)).await?;
        lab.label(json!({"team": "shop"})).await?;
        lab.install(&["Kustomization"]).await?;
        lab.kube
            .apply(&object("Kustomization", ns, "apps", json!({"interval": "10m"})))
            .await?;
        lab.kube
            .apply_as("kustomize-controller", &flux_deployment(ns, "api", 3))
            .await?;
        let bare = json!([{"name": "main", "image": "example.invalid/app:1"}]);
        lab.add([
            deployment(ns, "web", 4),
            annotated(deployment(ns, "status", 1), "clusternap/exclude", "true"),
            with(deployment(ns, "bare", 1), "/spec/template/spec/containers", bare),
        ])
        .await?;
        let other = lab.neighbour("other", Some(OFFICE)).await?;
        // A replica costs 1.00 an hour, less a fifth.
        lab.configure(&format!("{LOCAL}prices: {{cpuHour: 2, gibHour: 0, discount: 20%}}"))?;
        let month = |replicas: f64| replicas * 0.8 * 730.0;
        lab.proxy.take();

        let as_it_is = lab.ok("forecast -o json").await.json();
        assert!(near(&as_it_is["total"]["cost"], month(10.0)), "{as_it_is}");
        assert!(near(&as_it_is["total"]["saved"], month(2.0) / 2.0) && near(&as_it_is["total"]["percent"], 10.0));
        assert!(near(
            &named(&as_it_is["rows"], &format!("dev/{other}"))["percent"],
            50.0
        ));
        let kinds: Vec<&str> = as_it_is.list("/obstacles").iter().map(|it| it.text("/kind")).collect();
        assert_eq!(kinds, ["no-schedule", "gitops", "skipped", "no-requests"]);
        assert!(near(&as_it_is["obstacles"][0]["amount"], month(4.0) * 108.0 / 168.0));

        let tried = lab
            .ok("forecast --by label:team --awake 06:00-12:00 --timezone Asia/Tokyo -o json")
            .await
            .json();
        assert!(
            near(&named(&tried["rows"], "shop")["saved"], month(4.0) * 0.75),
            "{tried}"
        );
        assert!(near(&named(&tried["rows"], "(no team)")["percent"], 75.0));
        assert!(near(&tried["obstacles"][0]["amount"], month(3.0) * 0.75));
        let table = lab.ok("forecast").await.out;
        for expected in [
            "The requests cost 5,840.00 USD a month.",
            "584.00 USD a month today, or 10.0% of what the requests cost",
            "GitOps would undo it",
            "less a discount of 20%",
        ] {
            assert!(table.contains(expected), "{expected} in {table}");
        }
        assert!(!lab.proxy.take().iter().any(Call::is_write) && !lab.ledger_path().exists());

        lab.proxy.fail(usize::MAX, Fault::Status(403), |call| {
            call.path.contains("statefulsets")
        });
        let partial = lab.cli("forecast").await;
        assert!(
            partial.code == 1 && partial.err.contains("cannot list StatefulSet"),
            "{partial:?}"
        );
        Ok(())
    });
}
