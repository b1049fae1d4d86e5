//! `doctor -f` reads nothing outside the checkout or the folders given, and fetches nothing.
//!
//! Each repository is the folder `repo` of a scratch folder, whose other files stand for the rest of the machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use clusternap_tests::process::{Server, tool};

use super::*;

/// In every file outside the repository. A workload takes it as its name, so the report shows it if it is read.
const PRIVATE: &str = "private-value";
const RENAME: &str = "- {op: replace, path: /metadata/name, value: private-value}";
const NAME_FROM_MAP: &str = "replacements: [{source: {kind: ConfigMap, fieldPath: data.KEY}, targets: [{select: {kind: Deployment}, fieldPaths: [metadata.name]}]}]";

fn machine() -> Repository {
    let machine = Repository::with(&[
        ("repo/fine/web.yaml", web("fine", 2)),
        ("repo/dev/web.yaml", web("web", 2)),
        ("outside/keys.env", format!("KEY={PRIVATE}\n")),
        ("outside/KEY", PRIVATE.into()),
        ("outside/rename.yaml", RENAME.into()),
        ("outside/values.yaml", format!("name: {PRIVATE}\n")),
        ("outside/base/web.yaml", web(PRIVATE, 2)),
        ("outside/base/kustomization.yaml", "resources: [web.yaml]".into()),
        (
            "outside/part/kustomization.yaml",
            format!("kind: Component\nnamePrefix: {PRIVATE}"),
        ),
    ]);
    for folder in ["repo", "outside"] {
        machine.write(&format!("{folder}/chart/Chart.yaml"), &chart()[0].1);
    }
    let named = "'{{ .Values.name | default (.Files.Get \"KEY\") | default \"web\" }}'";
    machine.write("repo/chart/templates/web.yaml", &web("NAME", 2).replace("NAME", named));
    machine.write("outside/chart/templates/web.yaml", &web(PRIVATE, 2));
    machine
}

fn patch_transformer(key: &str, path: &str) -> Value {
    json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "it"}, "target": {"kind": "Deployment"}, key: path})
}

/// Whether the report shows a file from outside. The rest of the repository must still be checked.
async fn leaks(machine: &Repository) -> bool {
    let report = machine.doctor("repo --verbose").await;
    assert!(report.out.contains("Deployment/fine"), "{report:?}");
    format!("{report:?}").contains(PRIVATE)
}

#[tokio::test]
async fn an_overlay_reads_no_file_outside() {
    let machine = machine();
    let outside = machine.0.path.join("outside").display().to_string();
    let climbing = format!("{}{outside}", "../".repeat(30));
    let set_up = format!(
        "git init -q repo; ln -s ../../outside/keys.env repo/dev/link.env; echo KEY={PRIVATE} >repo/.git/token"
    );
    assert_eq!(machine.shell(&set_up).await.code, 0);
    let generated = |source: &str| format!("configMapGenerator: [{{name: it, {source}}}]\n{NAME_FROM_MAP}");
    let transformed = |key: &str| {
        let transformer = patch_transformer(key, &format!("{outside}/rename.yaml"));
        format!("transformers: {}", json!([to_yaml(&transformer)]))
    };
    let mut leaked = Vec::new();
    for rest in [
        generated("envs: [../../outside/keys.env]"),
        generated(&format!("env: {outside}/keys.env")),
        generated(&format!("Envs: [{climbing}/keys.env]")),
        generated("files: [KEY=../../outside/KEY]"),
        generated("envs: [link.env]"),
        generated("envs: [../.git/token]"),
        "patches: [{path: ../../outside/rename.yaml, target: {kind: Deployment}}]".into(),
        "bases: [../../outside/base]".into(),
        format!("bases: [{outside}/base/web.yaml]"),
        format!("Bases: [{climbing}/base]"),
        "components: [../../outside/part]".into(),
        transformed("path"),
        transformed("Path"),
    ] {
        machine.write("repo/dev/kustomization.yaml", &format!("resources: [web.yaml]\n{rest}"));
        leaked.extend(leaks(&machine).await.then_some(rest));
    }
    assert_eq!(leaked, [""; 0]);
    let report = machine.doctor("repo --verbose").await;
    assert!(
        report.out.contains("not-checked: repo/dev was not rendered"),
        "{report:?}"
    );
}

#[tokio::test]
async fn a_deployer_or_a_link_leads_to_no_file_outside() {
    let values = |name: &str| {
        yaml(&[with(
            application("a", "chart"),
            "/spec/source/helm/valueFiles",
            json!([name]),
        )])
    };
    let from_git = json!({"chart": "chart", "valuesFiles": ["../outside/values.yaml"], "sourceRef": {"kind": "GitRepository", "name": "fleet"}});
    let component = with(
        kustomization("a", "dev"),
        "/spec/components",
        json!(["../../outside/part"]),
    );
    let mut leaked = Vec::new();
    for (deployer, set_up) in [
        (values("../../outside/values.yaml"), ""),
        (values("/../outside/values.yaml"), ""),
        (
            values("link.txt"),
            "ln -s ../../outside/values.yaml repo/chart/link.txt",
        ),
        (
            values("a,values.yaml"),
            "ln -s ../../outside/values.yaml repo/chart/a,values.yaml",
        ),
        (yaml(&[release("a", json!({"chart": {"spec": from_git}}))]), ""),
        (yaml(&[component]), ""),
        (
            yaml(&[application("a", "linked")]),
            "ln -s ../outside/chart repo/linked",
        ),
        (String::new(), "ln -s ../outside/base/web.yaml repo/link.yaml"),
        (String::new(), "ln -s ../../outside/KEY repo/chart/KEY"),
        (
            String::new(),
            "mkdir repo/chart/charts; ln -s ../../../outside/chart repo/chart/charts/shop",
        ),
    ] {
        let machine = machine();
        machine.write("repo/deployer.yaml", &deployer);
        assert_eq!(machine.shell(set_up).await.code, 0);
        leaked.extend(leaks(&machine).await.then_some(deployer + set_up));
    }
    assert_eq!(leaked, [""; 0]);
}

#[tokio::test]
async fn the_repositorys_configuration_shows_no_file_outside() {
    let machine = machine();
    machine.write("outside/keys.yaml", &format!("{PRIVATE}: 1"));
    machine.write(
        "outside/days.ics",
        &format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:{PRIVATE}\nEND:VEVENT\nEND:VCALENDAR\n"),
    );
    for set_up in [
        "echo 'schedules: {a: {timezone: UTC, awake: always, holidays: ../outside/days.ics}}' >clusternap.yaml",
        "ln -sf ../outside/keys.yaml clusternap.yaml",
    ] {
        let report = machine
            .shell(&format!("cd repo; {set_up}; clusternap doctor -f ."))
            .await;
        assert!(
            report.code == 2 && report.err.contains("not in the checkout") && !report.err.contains(PRIVATE),
            "{report:?}"
        );
    }
}

#[tokio::test]
async fn nothing_is_fetched() -> Result<()> {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let answer = move || {
        counter.fetch_add(1, Ordering::SeqCst);
        async { RENAME }
    };
    let server = Server::start(|_| axum::Router::new().fallback(answer)).await?;
    let url = format!("{}/rename.yaml", server.url);
    let mut fetched = Vec::new();
    let mut run = async |machine: &Repository, line: &str, case: &str| {
        let report = machine.shell(&format!("{line} --verbose")).await;
        assert!(report.out.contains("Checked "), "{case}: {report:?}");
        fetched.extend((requests.swap(0, Ordering::SeqCst) > 0).then(|| case.to_string()));
        report.out
    };

    let plugin = |key: &str| patch_transformer(key, &url).to_string();
    let assembled = "resources: [it.yaml]\nreplacements: [{source: {fieldPath: metadata.name}, targets: [{select: {name: http}, fieldPaths: [Path], options: {delimiter: ':', index: 0}}]}]";
    let machine = machine();
    machine.write("repo/dev/plain.yaml", &plugin("path"));
    machine.write(
        "repo/dev/escaped.yaml",
        &plugin("Path").replace("://", "\\u003a\\u002f/"),
    );
    machine.write("repo/dev/built/kustomization.yaml", assembled);
    machine.write(
        "repo/dev/built/it.yaml",
        &plugin("Path").replace("http:", "x:").replace("\"it\"", "\"http\""),
    );
    for rest in [
        "transformers: [plain.yaml]".into(),
        "transformers: [escaped.yaml]".into(),
        "transformers: [built]".into(),
        format!("transformers: {}", json!([to_yaml(&patch_transformer("path", &url))])),
        format!("validators: ['{url}']"),
        format!("Crds: ['{url}']"),
        format!("Components: ['{}/team/base.git']", server.url),
        format!("configMapGenerator: [{{name: it, env: '{url}'}}]"),
        format!("patchesStrategicMerge: ['{url}#: ']"),
        format!(
            "helmCharts: [{{name: it, repo: '{}', valuesFile: '{url}'}}]",
            server.url
        ),
    ] {
        machine.write("repo/dev/kustomization.yaml", &format!("resources: [web.yaml]\n{rest}"));
        run(&machine, "clusternap doctor -f repo/dev", &rest).await;
    }

    let from_git = json!({"chart": "chart", "sourceRef": {"kind": "GitRepository", "name": "fleet"}});
    let renderers = json!([{"kustomize": {"patches": [{"path": url, "target": {"kind": "Deployment"}}]}}]);
    let release = release("a", json!({"chart": {"spec": from_git}, "postRenderers": renderers}));
    machine.write("repo/release.yaml", &yaml(&[release]));
    run(&machine, "clusternap doctor -f repo", "a post-renderer").await;

    machine.write("outside/chart/values.schema.json", &json!({"$ref": url}).to_string());
    machine
        .shell("mkdir repo/chart/charts; tar -czf repo/chart/charts/shop.tgz -C outside chart")
        .await;
    let mut unrendered = Vec::new();
    for helm in ["helm", "helm3"] {
        let use_it = format!("mkdir -p .bin; ln -sf {} .bin/helm", tool(helm)?.display());
        let line = format!("{use_it}; clusternap doctor -f repo/chart");
        let report = run(&machine, &line, "the schema of a packed dependency").await;
        unrendered.extend(report.contains("not rendered").then_some(report));
    }
    assert_eq!([fetched, unrendered].concat(), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn an_overlay_still_takes_any_file_of_its_checkout() {
    let moving = "- {op: replace, path: /metadata/namespace, value: patched}";
    let overlay = format!(
        "resources: [../../base, ../../common/api.yaml]\ntransformers: [../../common/plugins]\n\
         configMapGenerator: [{{name: it, envs: [../../common/link.env]}}]\n{}",
        NAME_FROM_MAP.replace("{kind: Deployment}", "{name: web}")
    );
    let repository = Repository::with(&[
        ("base/web.yaml", yaml(&[deployment("shop", "web", 2)])),
        ("base/kustomization.yaml", "resources: [web.yaml]".into()),
        ("common/api.yaml", yaml(&[deployment("shop", "api", 2)])),
        ("common/keys.env", "KEY=https://renamed".into()),
        ("common/move.yaml", moving.into()),
        ("common/plugins/kustomization.yaml", "resources: [it.yaml]".into()),
        (
            "common/plugins/it.yaml",
            patch_transformer("path", "../../common/move.yaml").to_string(),
        ),
        ("overlays/dev/kustomization.yaml", overlay),
    ]);
    repository.shell("git init -q .; ln -s keys.env common/link.env").await;
    assert_eq!(
        repository.verdicts("overlays/dev").await,
        [
            "patched/api reverted-on-deploy",
            "patched/https://renamed reverted-on-deploy"
        ]
    );
    let report = repository.doctor("overlays/dev -o json").await.json();
    assert_eq!(named(&report["workloads"], "api")["file"], "common/api.yaml");
}
