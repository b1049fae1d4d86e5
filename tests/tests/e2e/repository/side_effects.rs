//! `--fix` changes only what it says, and only where something sleeps.

use super::*;

const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn shop_with(files: &[(&str, String)]) -> Repository {
    Repository::with(&[&[("shop/web.yaml", web("web", 3))], files].concat())
}

/// Returns the report, once it has seen that nothing changed and that an edit was refused with these words.
async fn refused(repository: &Repository, flags: &str, words: &str) -> Value {
    let before = repository.snapshot().await;
    let report = repository.doctor(&format!(". {flags} -o json")).await.json();
    assert_eq!(repository.snapshot().await, before, "{words}");
    let mut refusals = report.list("/edits").iter().map(|it| it.text("/refused"));
    assert!(refusals.any(|it| it.contains(words)), "{words}: {report}");
    report
}

fn promises_to_hold(report: &Value) -> bool {
    let mut fixes = report.list("/workloads").iter().flat_map(|it| it.list("/fixes"));
    fixes.any(|fix| fix["then"] == "holds")
}

#[tokio::test]
async fn the_sync_option_is_not_added_where_another_field_would_stop_deploying() {
    let app = application("shop", "shop");
    let ignoring = |pointers: Value| {
        let rule = json!({"group": "apps", "kind": "Deployment", "jsonPointers": pointers});
        yaml(&[with(app.clone(), "/spec/ignoreDifferences", json!([rule]))])
    };
    let values = |kind: &str| {
        format!("configs:\n  cm:\n    resource.customizations.ignoreDifferences.{kind}: 'jsonPointers: [{IMAGE}]'")
    };
    for files in [
        vec![("app.yaml", ignoring(json!([IMAGE])))],
        vec![("app.yaml", ignoring(json!([IMAGE, "/spec/replicas"])))],
        vec![
            ("app.yaml", to_yaml(&app)),
            ("argo/values.yaml", values("apps_Deployment")),
        ],
    ] {
        let report = refused(&shop_with(&files), "--fix --all", IMAGE).await;
        assert!(!promises_to_hold(&report), "{report}");
        assert!(report["workloads"][0].text("/reason").contains(IMAGE), "{report}");
    }

    let for_another_kind = shop_with(&[
        ("app.yaml", to_yaml(&app)),
        ("argo/values.yaml", values("apps_DaemonSet")),
    ]);
    assert_eq!(for_another_kind.doctor(". --fix --all --strict").await.code, 0);
}

#[tokio::test]
async fn an_edit_that_reaches_further_than_its_workload_is_refused() {
    let rule = json!([{"kind": "ConfigMap", "jsonPointers": ["/data"]}]);
    let patch = json!([
        {"op": "add", "path": "/spec/ignoreDifferences", "value": rule},
        {"op": "replace", "path": "/spec/source/path", "value": "settings"},
    ]);
    let other =
        json!({"resources": ["../base"], "patches": [{"target": {"kind": "Application"}, "patch": patch.to_string()}]});
    let shared_base = shop_with(&[
        ("base/app.yaml", yaml(&[application("shop", "shop")])),
        ("base/kustomization.yaml", "resources: [app.yaml]".into()),
        ("one/kustomization.yaml", "resources: [../base]".into()),
        ("other/kustomization.yaml", other.to_string()),
        (
            "settings/it.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}".into(),
        ),
    ]);
    refused(&shared_base, "--fix --all", "stop changes to /data of ConfigMap").await;
}

#[tokio::test]
async fn a_rule_leaves_out_the_workloads_and_namespaces_that_do_not_sleep() {
    let template = json!({"spec": application("{{name}}", "{{name}}")["spec"]});
    let set = json!({"generators": [{"git": {"directories": [{"path": "*"}]}}], "template": template});
    let set = yaml(&[object("ApplicationSet", "argocd", "all", set)]).replace("{{name}}", "{{path}}");
    let flux = yaml(&[
        kustomization("all", "shop"),
        with(kustomization("prod", "prod"), "/spec/targetNamespace", json!("prod")),
    ]);
    let gate = deployment("shop", "gate", 2);
    let only_shop = "namespaces: [{match: {names: [shop]}, schedule: never}]";
    for (deployers, flags, later) in [
        (&set, "", "holds"),
        (&set, "--exclude prod", "holds"),
        (&set, "--exclude 'prod/*'", "holds"),
        (&set, "--exclude prod/web.yaml", "holds"),
        (&set, "--exclude gate.yaml", "reverted"),
        (&flux, "", "reverted"),
    ] {
        let repository = Repository::with(&[
            ("all.yaml", deployers.clone()),
            ("clusternap.yaml", only_shop.into()),
            ("shop/web.yaml", yaml(&[deployment("shop", "web", 3)])),
            (
                "shop/gate.yaml",
                yaml(&[annotated(gate.clone(), "clusternap/exclude", "true")]),
            ),
            ("prod/web.yaml", web("web", 3)),
        ]);
        let report = repository.doctor(&format!(". --fix {flags}")).await;
        assert_eq!(report.code, 0, "{report:?}");

        // With nothing left out any more, the verdicts show how far the rules reach.
        repository.write("clusternap.yaml", "{}");
        repository.write("shop/gate.yaml", &yaml(&[gate.clone(), deployment("shop", "later", 2)]));
        let verdicts = repository.verdicts(".").await;
        let verdicts = Vec::from_iter(
            verdicts
                .iter()
                .map(|it| Vec::from_iter(it.split(' ').take(2)).join(" ")),
        );
        assert_eq!(
            verdicts,
            [
                "prod/web reverted",
                "shop/gate reverted",
                &format!("shop/later {later}"),
                "shop/web holds"
            ]
        );
    }
}

#[tokio::test]
async fn a_rule_names_its_namespace_when_a_generator_may_find_folders_that_were_not_given() {
    let template = json!({"spec": application("{{path}}", "{{path}}")["spec"]});
    let set = json!({"generators": [{"git": {"directories": [{"path": "*"}]}}], "template": template});
    let repository = Repository::with(&[
        (".git/HEAD", String::new()),
        (
            "argocd/all.yaml",
            yaml(&[object("ApplicationSet", "argocd", "all", set)]),
        ),
        ("shop/web.yaml", web("web", 3)),
        ("prod/web.yaml", web("web", 3)),
    ]);
    let report = repository.doctor("argocd shop --fix --all").await;
    assert_eq!(report.code, 0, "{report:?}");
    assert_eq!(
        repository.verdicts(".").await,
        ["prod/web reverted Application all", "shop/web holds Application all"]
    );
}

fn controller(namespace: &str, image: &str) -> String {
    let containers = json!([{"name": "manager", "image": image}]);
    yaml(&[with(
        deployment(namespace, "controller", 1),
        "/spec/template/spec/containers",
        containers,
    )])
}

#[tokio::test]
async fn nothing_is_written_that_the_repositorys_own_controller_lacks() {
    let flux = |version: &str| controller("flux-system", &format!("ghcr.io/fluxcd/kustomize-controller:{version}"));
    let by_flux = yaml(&[kustomization("shop", "shop")]);
    for (deployer, controller, words) in [
        (by_flux.clone(), flux("v1.8.5"), "kustomize-controller 1.9"),
        (by_flux.replace("io/v1", "io/v1beta2"), String::new(), "API v1"),
        (
            yaml(&[application("shop", "shop")]),
            controller("argocd", "quay.io/argoproj/argocd:v2.2.5"),
            "older than 2.3",
        ),
    ] {
        let repository = shop_with(&[("cluster/shop.yaml", deployer), ("system/it.yaml", controller)]);
        let report = refused(&repository, "--fix --all", words).await;
        assert_eq!(named(&report["workloads"], "web")["verdict"], "reverted");
        assert!(
            !promises_to_hold(&json!({"workloads": [named(&report["workloads"], "web")]})),
            "{report}"
        );
    }

    let two_clusters = shop_with(&[
        ("new/shop.yaml", by_flux.clone()),
        ("new/flux-system/it.yaml", flux("v1.9.0")),
        ("old/shop.yaml", by_flux.clone()),
        ("old/flux-system/it.yaml", flux("v1.8.5")),
    ]);
    two_clusters.doctor(". --fix --all").await;
    assert!(two_clusters.read("new/shop.yaml").contains("ignore:"));
    assert_eq!(two_clusters.read("old/shop.yaml"), by_flux);
}

#[tokio::test]
async fn only_the_deployers_of_namespaces_that_are_said_to_sleep_are_edited() {
    let files = ["dev", "prod"].map(|name| yaml(&[application(name, "shop")]));
    let repository = shop_with(&[("dev.yaml", files[0].clone()), ("prod.yaml", files[1].clone())]);
    refused(&repository, "--fix", "--all").await;
    assert_eq!(refused(&repository, "--diff", "--all").await["diff"], "");
    let by_label = "namespaces: [{match: {labels: env=dev}, schedule: never}]";
    for config in ["installation: acme", by_label] {
        repository.write("clusternap.yaml", config);
        refused(&repository, "--fix", "--all").await;
    }

    let labelled = with(namespace("dev", None), "/metadata/labels", json!({"env": "dev"}));
    repository.write("namespace.yaml", &yaml(&[labelled]));
    let edited = || {
        [
            repository.read("dev.yaml") != files[0],
            repository.read("prod.yaml") != files[1],
        ]
    };
    repository.doctor(". --fix").await;
    assert_eq!(edited(), [true, false]);
    repository.doctor(". --fix --all").await;
    assert_eq!(edited(), [true, true]);
}

#[tokio::test]
async fn a_namespace_of_one_name_in_two_clusters_is_edited_only_in_the_folder_that_is_given() {
    let file = yaml(&[application("shop", "shop")]);
    let repository = shop_with(&[("dev/shop.yaml", file.clone()), ("prod/shop.yaml", file.clone())]);
    repository.write(
        "clusternap.yaml",
        "namespaces: [{match: {names: [shop]}, schedule: never}]",
    );
    refused(&repository, "--fix", "several clusters").await;
    repository.doctor("dev shop --fix").await;
    assert_eq!(
        ["dev", "prod"].map(|it| repository.read(&format!("{it}/shop.yaml")) == file),
        [false, true]
    );
}
