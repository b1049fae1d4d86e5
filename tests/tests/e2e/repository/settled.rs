//! What the files settle, although it takes more than following a plain path.

use super::*;

fn set(name: &str, generator: Value, path: &str, namespace: &str) -> Value {
    let template = json!({"spec": application(namespace, path)["spec"]});
    object(
        "ApplicationSet",
        "argocd",
        name,
        json!({"generators": [generator], "template": template}),
    )
}

#[tokio::test]
async fn a_file_that_no_deployer_reads_never_fails_the_check() {
    let repository = Repository::with(&[
        ("app.yaml", yaml(&[application("shop", "shop")])),
        ("shop/web.yaml", web("web", 3)),
        (
            "scripts/new-team.yaml",
            "kind: Namespace\nmetadata:\n  name: %TEAM%\n".into(),
        ),
        ("docs/notes.yaml", "a: [".into()),
        ("docs/example.yaml", "kind: Deployment\n{{- if .On }}\n".into()),
        (
            "docs/team.yaml",
            yaml(&[annotated(namespace("team", None), "clusternap/shedule", "never")]),
        ),
    ]);
    let report = repository.doctor(". --fix --all --strict").await;
    assert!(
        report.code == 0 && report.out.contains("Edited Application"),
        "{report:?}"
    );

    repository.write("shop/broken.yaml", "a: [");
    let report = repository.doctor(".").await;
    assert!(
        report.code == 2 && report.err.contains("shop/broken.yaml") && !report.err.contains("docs/"),
        "{report:?}"
    );
}

#[tokio::test]
async fn an_excluded_folder_is_not_judged_and_not_reported() {
    let repository = Repository::with(&[
        (
            "apps.yaml",
            yaml(&[application("dev", "envs/dev"), application("prod", "envs/prod-eu")]),
        ),
        ("envs/dev/web.yaml", web("web", 1).replace("  replicas: 1\n", "")),
        ("envs/prod-eu/web.yaml", web("web", 3)),
        ("envs/prod-eu/broken.yaml", "a: [".into()),
    ]);
    assert_eq!(repository.doctor(".").await.code, 2);
    for glob in ["'prod*'", "envs/prod-eu/", "'./envs/prod-*/**'"] {
        let report = repository.doctor(&format!(". --strict --exclude {glob}")).await;
        assert!(
            report.code == 0 && report.err.is_empty() && !report.out.contains("prod"),
            "{glob}: {report:?}"
        );
    }
    assert!(
        repository
            .doctor(". --exclude prdo")
            .await
            .err
            .contains("--exclude prdo matches no folder")
    );
}

#[tokio::test]
async fn generators_are_followed_as_far_as_the_files_fill_in_their_paths() {
    let clusters = |folder: &str| json!({"clusters": {"values": {"folder": folder}}});
    let overrides = json!({"list": {"elements": [{"nameNormalized": "big", "values.folder": "c"}]}});
    let merged = json!({"merge": {"mergeKeys": ["nameNormalized"], "generators": [clusters("b"), overrides]}});
    let from_files = json!({"git": {"files": [{"path": "settings/*.json"}]}});
    let inner = json!({"git": {"directories": [{"path": "{{root}}/e"}]}});
    let matrix = json!({"matrix": {"generators": [{"list": {"elements": [{"root": "teams"}]}}, inner]}});
    let labelled = json!({"clusters": {"selector": {"matchLabels": {"team": "f"}}}});
    let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "team": "f"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "dev", "labels": labels}});
    let sets = [
        set("values", clusters("a"), "teams/{{values.folder}}", "{{values.folder}}"),
        set("merged", merged, "teams/{{values.folder}}", "{{values.folder}}"),
        set("files", from_files, "teams/{{ .team.name }}", "{{ .team.name }}"),
        set("matrix", matrix, "{{path}}", "{{path.basename}}"),
        set("secrets", labelled, "teams/{{metadata.labels.team}}", "f"),
        secret,
    ];
    let repository = Repository::with(&[
        ("sets.yaml", yaml(&sets)),
        ("settings/d.json", r#"{"team": {"name": "d"}}"#.into()),
    ]);
    let expected = [
        ("a", "values"),
        ("b", "merged"),
        ("c", "merged"),
        ("d", "files"),
        ("e", "matrix"),
        ("f", "secrets"),
    ];
    for (team, _) in expected {
        repository.write(&format!("teams/{team}/web.yaml"), &web("web", 2));
    }
    assert_eq!(
        repository.verdicts(".").await,
        expected.map(|(team, set)| format!("{team}/web reverted Application {set}"))
    );
}

#[tokio::test]
async fn an_overlay_is_rendered_without_its_remote_base_and_its_own_patches_still_apply() {
    let overlay = "
resources: ['https://downloads.invalid/ingress.yaml', all.yaml]
patches: [{path: both.yaml}]
patchesStrategicMerge: [remote.yaml]
replicas: [{name: controller, count: 2}, {name: counted, count: 4}]
configMapGenerator: [{name: ingress-settings, behavior: merge, literals: [a=b]}]
helmCharts: [{name: redis, repo: 'https://charts.invalid'}]";
    let patch = |name: &str| {
        format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: null}}}}")
    };
    let all = [
        web("web", 3),
        web("patched", 3),
        web("counted", 1).replace("  replicas: 1\n", ""),
    ];
    let repository = Repository::with(&[
        ("app.yaml", yaml(&[application("shop", "shop")])),
        ("shop/kustomization.yaml", overlay.into()),
        ("shop/all.yaml", all.join("---\n")),
        (
            "shop/both.yaml",
            format!("{}\n---\n{}", patch("controller"), patch("patched")),
        ),
        ("shop/remote.yaml", patch("webhook")),
    ]);
    let expected = ["counted reverted", "patched holds", "web reverted"];
    assert_eq!(
        repository.verdicts(".").await,
        expected.map(|it| format!("shop/{it} Application shop"))
    );
}

#[tokio::test]
async fn the_error_of_a_deep_base_is_shown_with_its_cause() {
    let repository = Repository::with(&[
        ("app.yaml", yaml(&[application("shop", "level-0")])),
        (
            "level-4/kustomization.yaml",
            "resources: [web.yaml]\nreplicas: [{name: gone, count: 1}]".into(),
        ),
        ("level-4/web.yaml", web("web", 3)),
    ]);
    for level in 0..4 {
        repository.write(
            &format!("level-{level}/kustomization.yaml"),
            &format!("resources: [../level-{}]", level + 1),
        );
    }
    let report = repository.doctor(".").await.out;
    assert!(
        report.contains("in 'level-4': resource with name gone does not match"),
        "{report}"
    );
}

#[tokio::test]
async fn sync_windows_are_compared_with_the_schedule_in_the_configuration() {
    let window = json!([{"kind": "deny", "schedule": "0 20 * * *", "duration": "12h", "applications": ["*"]}]);
    let project = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}, "spec": {"syncWindows": window}});
    let repository = Repository::with(&[
        ("app.yaml", yaml(&[application("shop", "shop"), project])),
        ("shop/web.yaml", web("web", 3)),
    ]);
    let every_day = "{match: {names: [shop]}, schedule: 08:00-20:00 UTC}";
    for (rules, verdict) in [
        (every_day.to_string(), "holds"),
        (
            "{match: {names: [shop]}, schedule: Mon-Fri 08:00-20:00 UTC}".into(),
            "reverted",
        ),
        (
            format!("{{match: {{labels: env=qa}}, schedule: never}}, {every_day}"),
            "unknown",
        ),
    ] {
        repository.write("clusternap.yaml", &format!("namespaces: [{rules}]"));
        assert_eq!(
            repository.verdicts(".").await,
            [format!("shop/web {verdict} Application shop")],
            "{rules}"
        );
    }
}

#[tokio::test]
async fn a_chart_of_applications_is_rendered_for_each_environment_and_gets_one_snippet() {
    let template = yaml(&[application("NAME", "web")]).replace("NAME", "{{ . }}");
    let repository = Repository::with(&[
        ("apps/Chart.yaml", chart()[0].1.clone()),
        (
            "apps/templates/all.yaml",
            format!("{{{{ range .Values.teams }}}}\n---\n{template}{{{{ end }}}}"),
        ),
        ("apps/values-dev.yaml", "teams: [a, b]".into()),
        ("apps/values-prod.yaml", "teams: [a]".into()),
        ("web/web.yaml", web("web", 3)),
    ]);
    let report = repository.doctor(". -o json").await.json();
    let environments = Vec::from_iter(
        report
            .list("/workloads")
            .iter()
            .map(|it| json!([it["namespace"], it["verdict"], it["environments"]])),
    );
    let expected = json!([
        ["a", "reverted", ["apps/values-dev.yaml", "apps/values-prod.yaml"]],
        ["b", "reverted", ["apps/values-dev.yaml"]]
    ]);
    assert_eq!(json!(environments), expected);
    let verbose = repository.doctor(". --verbose").await.out;
    assert_eq!(verbose.matches("ignoreDifferences:").count(), 1, "{verbose}");
}

#[tokio::test]
async fn a_chart_is_rendered_with_its_local_dependencies_and_without_its_remote_ones() {
    let dependencies = "dependencies:
- {name: shop, version: 0.1.0, repository: 'file://../chart'}
- {name: redis, version: ^18.0.0, repository: 'https://charts.invalid', condition: redis.enabled}
";
    let repository = Repository::with(&chart());
    repository.write("app.yaml", &yaml(&[application("shop", "outer")]));
    repository.write(
        "outer/Chart.yaml",
        &format!("apiVersion: v2\nname: outer\nversion: 1.0.0\n{dependencies}"),
    );
    for (is_enabled, gaps) in [(false, 0), (true, 1)] {
        repository.write("outer/values.yaml", &format!("redis: {{enabled: {is_enabled}}}"));
        let report = repository.doctor(". -o json").await.json();
        let [web] = report.list("/workloads") else {
            panic!("{report}")
        };
        assert_eq!(
            (web.text("/verdict"), web.text("/file")),
            ("reverted", "chart/templates/web.yaml")
        );
        assert_eq!(
            report["findings"]
                .to_string()
                .matches("lacks its dependency redis")
                .count(),
            gaps,
            "{report}"
        );
    }
}

#[tokio::test]
async fn an_application_for_another_namespace_may_deploy_a_manifest_that_names_its_own() {
    let repository = Repository::with(&[
        ("app.yaml", yaml(&[application("default", "gone")])),
        ("web.yaml", yaml(&[deployment("shop", "web", 3)])),
    ]);
    assert_eq!(repository.verdicts(".").await, ["shop/web unknown Application default"]);
    assert_eq!(repository.verdicts("web.yaml").await, ["shop/web reverted-on-deploy"]);
}

#[tokio::test]
async fn one_clusters_argocd_settings_do_not_govern_a_cluster_with_its_own_argocd() {
    let rule = json!({"resource.customizations.ignoreDifferences.all": "jsonPointers: [/spec/replicas]"});
    let settings = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm", "namespace": "argocd"}, "data": rule,
    });
    let from_chart = json!({"repoURL": "https://charts.invalid", "chart": "argo-cd"});
    let from_chart = with(application("argocd", ""), "/spec/source", from_chart);
    let repository = Repository::with(&[
        (
            "east/apps.yaml",
            yaml(&[application("argocd", "argocd"), application("east", "web")]),
        ),
        ("west/apps.yaml", yaml(&[from_chart, application("west", "web")])),
        ("argocd/settings.yaml", yaml(&[settings])),
        ("web/web.yaml", web("web", 2)),
    ]);
    assert_eq!(
        repository.verdicts(".").await,
        [
            "east/web reverted-on-deploy Application east",
            "west/web reverted Application west"
        ]
    );
}

#[tokio::test]
async fn a_workload_whose_deployer_may_be_in_a_remote_chart_is_unknown() {
    let repository = Repository::with(&[
        (
            "boot/kustomization.yaml",
            "helmCharts: [{name: apps, repo: 'https://charts.invalid', version: 1.0.0}]".into(),
        ),
        ("web/web.yaml", yaml(&[deployment("shop", "web", 2)])),
    ]);
    assert_eq!(repository.verdicts(".").await, ["shop/web unknown"]);
    assert_eq!(
        repository.verdicts(". --exclude /boot").await,
        ["shop/web reverted-on-deploy"]
    );
}
