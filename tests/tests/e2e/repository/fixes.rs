use super::*;

const BY_HAND: &str = "\u{feff}# The shop.\r
apiVersion: argoproj.io/v1alpha1\r
kind: Application\r
metadata: {name: shop, namespace: argocd}\r
spec:\r
  syncPolicy: {automated: {selfHeal: true}, syncOptions: [CreateNamespace=true]} # on purpose\r
  source: {path: shop}\r
  destination:\r
    namespace: 'shop'\r
";

#[tokio::test]
async fn a_fix_keeps_the_files_form_and_is_made_once_and_a_diff_is_the_same_edit() {
    let files = [("app.yaml", BY_HAND.into()), ("shop/web.yaml", web("web", 20))];
    let expected = BY_HAND.replace("Namespace=true]", "Namespace=true, RespectIgnoreDifferences=true]")
        + "  ignoreDifferences:\r\n    - group: apps\r\n      jsonPointers:\r\n        - /spec/replicas\r\n      kind: Deployment\r\n"
        + "    - group: apps\r\n      jsonPointers:\r\n        - /spec/replicas\r\n      kind: StatefulSet\r\n";

    let repository = Repository::with(&files);
    let before = repository.snapshot().await;
    assert_eq!(repository.doctor(". --diff --all >.patch").await.code, 1);
    assert_eq!(repository.snapshot().await, before);
    assert_eq!(repository.shell("git apply .patch").await.code, 0);
    assert_eq!(repository.read("app.yaml"), expected);

    let repository = Repository::with(&files);
    for edits in [1, 0] {
        let report = repository.doctor(". --fix --all --strict -o json").await;
        assert_eq!(
            (report.code, report.json().list("/edits").len()),
            (0, edits),
            "{report:?}"
        );
        assert_eq!(
            (repository.read("app.yaml"), repository.read("shop/web.yaml")),
            (expected.clone(), web("web", 20))
        );
    }
}

#[tokio::test]
async fn flux_objects_are_fixed_where_an_overlay_takes_them_from() {
    let drifting = without_namespace(release("", json!({"driftDetection": {"mode": "enabled"}})));
    let repository = Repository::with(&[
        ("cluster/kustomization.yaml", yaml(&[kustomization("apps", "dev")])),
        ("base/all.yaml", format!("{}---\n{}", web("api", 3), yaml(&[drifting]))),
        ("base/kustomization.yaml", "resources: [all.yaml]".into()),
        ("dev/kustomization.yaml", "resources: [../base]\nnamespace: dev".into()),
    ]);
    assert_eq!(repository.doctor(". --fix --all").await.code, 0);
    let expected = [
        "dev/api holds Kustomization flux-system/apps",
        "dev/web reverted-on-deploy HelmRelease dev/web",
    ];
    assert_eq!(repository.verdicts(".").await, expected);
}

#[tokio::test]
async fn a_count_is_left_out_only_where_that_keeps_it() {
    let repository = Repository::with(&[("one.yaml", web("one", 1)), ("many.yaml", web("many", 20))]);
    repository.doctor(". --fix --all").await;
    assert_eq!(
        repository.read("one.yaml"),
        web("one", 1).replace("  replicas: 1\n", "")
    );
    assert_eq!(repository.read("many.yaml"), web("many", 20));
}

#[tokio::test]
async fn what_is_unsafe_to_edit_is_refused_with_its_snippet() {
    let app = yaml(&[application("shop", "shop")]);
    let overriding = "resources: [app.yaml]\npatches: [{target: {kind: Application}, patch: '- {op: add, path: /spec/ignoreDifferences, value: []}'}]";
    let cases: [(&str, Vec<(&str, String)>); 7] = [
        (
            "encrypted",
            vec![("app.yaml", format!("{app}sops:\n  mac: ENC[AES256_GCM,data:AA==]\n"))],
        ),
        (
            "generated",
            vec![("app.yaml", format!("# Generated. DO NOT EDIT.\n{app}"))],
        ),
        (
            "anchor",
            vec![("app.yaml", app.replace("syncPolicy:", "syncPolicy: &policy"))],
        ),
        (
            "a template",
            vec![
                ("apps/Chart.yaml", chart()[0].1.clone()),
                ("apps/templates/app.yaml", app.clone()),
            ],
        ),
        (
            "overrides",
            vec![
                ("argo/app.yaml", app.clone()),
                ("argo/kustomization.yaml", overriding.into()),
            ],
        ),
        ("a guess", vec![("app.yaml", yaml(&[application("shop", "gone")]))]),
        (
            "other overlays",
            vec![
                ("shop/web.yaml", web("web", 1)),
                (
                    "a/kustomization.yaml",
                    "resources: [../shop/web.yaml]\nnamespace: a".into(),
                ),
                (
                    "b/kustomization.yaml",
                    "resources: [../shop/web.yaml]\nreplicas: [{name: web, count: 5}]".into(),
                ),
            ],
        ),
    ];
    for (words, files) in cases {
        let repository = Repository::with(&[vec![("shop/web.yaml", web("web", 3))], files].concat());
        let before = repository.snapshot().await;
        let report = repository.doctor(". --fix --all --strict").await;
        let refusal = report.out.lines().find(|line| line.starts_with("Did not edit"));
        assert!(refusal.is_some_and(|it| it.contains(words)), "{words}: {}", report.out);
        assert!(
            report.code == 1 && report.out.contains("apiVersion: "),
            "{words}: {}",
            report.out
        );
        assert_eq!(repository.snapshot().await, before, "{words}");
    }
}

#[tokio::test]
async fn a_fix_covers_the_workloads_that_are_added_later() {
    let flux = with(kustomization("shop", "shop"), "/spec/targetNamespace", json!("shop"));
    for deployer in [application("shop", "shop"), flux] {
        let repository = Repository::with(&[("app.yaml", yaml(&[deployer])), ("shop/web.yaml", web("web", 3))]);
        repository.doctor(". --fix --all").await;
        let later = [
            deployment("shop", "cart", 2),
            workload("StatefulSet", "shop", "queue", 3),
        ];
        repository.write("shop/later.yaml", &yaml(&later));
        let verdicts = repository.verdicts(".").await;
        assert!(
            verdicts.len() == 3 && verdicts.iter().all(|it| it.contains(" holds ")),
            "{verdicts:?}"
        );
    }
}
