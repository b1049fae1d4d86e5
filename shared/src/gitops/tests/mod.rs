mod argocd;

use Verdict::{Holds, Reverted, RevertedOnDeploy, Unknown};
use serde_json::{Value, json};

use super::doctor::tests::examine_manifests;
use super::*;
use crate::manifest::{documents, objects};
use crate::model::fields::Fields;
use crate::model::status::advice::{Advice, Fix, Verdict};
use crate::model::time::at;
use crate::model::{Cause, Kind, Workload};
use crate::record::Evidence;

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: dev, labels: {tier: front}}, spec: {replicas: 3}}";
const HEAL: &str = "syncPolicy: {automated: {selfHeal: true}}";
const RESPECT: &str = "syncPolicy: {automated: {selfHeal: true}, syncOptions: [RespectIgnoreDifferences=true]}";
const POINTER: &str = "jsonPointers: [/spec/replicas]";

fn app(spec: &str) -> String {
    format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: shop, namespace: argocd}}, spec: {{destination: {{namespace: dev}}, {spec}}}}}"
    )
}

fn ignoring(rule: &str) -> String {
    app(&format!("{RESPECT}, ignoreDifferences: [{{{rule}}}]"))
}

fn settings(data: Value) -> String {
    format!(
        "{}\n---\n{}",
        app(RESPECT),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": data})
    )
}

fn kustomization(spec: &str) -> String {
    format!(
        "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: apps, namespace: flux-system}}, spec: {{{spec}}}}}"
    )
}

fn release(drift: &str) -> String {
    format!(
        "{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: shop, namespace: dev}}, spec: {{driftDetection: {{{drift}}}}}}}"
    )
}

fn set_ups() -> Vec<(String, String, Verdict)> {
    let split =
        |key: &str, rule: &str| settings(json!({format!("resource.customizations.ignoreDifferences.{key}"): rule}));
    let legacy = |key: &str| format!("'{key}':\n  ignoreDifferences: |\n    {POINTER}\n");
    let flux_rule =
        |target: &str| kustomization(&format!("ignore: [{{paths: [/spec/replicas], target: {{{target}}}}}]"));
    let template = app(HEAL)
        .replace("Application", "ApplicationSet")
        .replace("spec: {", "spec: {template: {spec: {")
        .replace("dev", "'{{path}}'")
        + "}}";
    let plain = [
        (String::new(), RevertedOnDeploy),
        (app(HEAL), Reverted),
        (app(HEAL).replace("dev", "elsewhere"), Unknown),
        (app("syncPolicy: {automated: {}}"), Unknown),
        (
            app("syncPolicy: {automated: {selfHeal: true, enabled: false}}"),
            RevertedOnDeploy,
        ),
        (app(RESPECT), Reverted),
        (
            app(&format!(
                "{HEAL}, ignoreDifferences: [{{group: apps, kind: Deployment, {POINTER}}}]"
            )),
            RevertedOnDeploy,
        ),
        (ignoring(&format!("group: apps, kind: Deployment, {POINTER}")), Holds),
        (
            ignoring(&format!("group: '*', kind: '*', name: web, namespace: dev, {POINTER}")),
            Holds,
        ),
        (ignoring(&format!("kind: Deployment, {POINTER}")), Reverted),
        (ignoring(&format!("group: apps, kind: deployment, {POINTER}")), Reverted),
        (
            ignoring(&format!("group: apps, kind: Deployment, name: 'w*', {POINTER}")),
            Reverted,
        ),
        (
            ignoring(&format!("group: apps, kind: Deployment, namespace: prod, {POINTER}")),
            Reverted,
        ),
        (ignoring("group: apps, kind: Deployment, jsonPointers: [/spec]"), Holds),
        (
            ignoring("group: apps, kind: Deployment, jsonPointers: [/spec/replica]"),
            Reverted,
        ),
        (
            ignoring("group: apps, kind: Deployment, jqPathExpressions: [.spec.replicas]"),
            Holds,
        ),
        (
            ignoring("group: apps, kind: Deployment, jqPathExpressions: ['.spec | select(.paused) | .replicas']"),
            Unknown,
        ),
        (
            ignoring("group: apps, kind: Deployment, jqPathExpressions: ['.spec.template.spec.containers[].image']"),
            Reverted,
        ),
        (
            ignoring(
                "group: apps, kind: Deployment, managedFieldsManagers: [kube-controller-manager, controlplane-kcm]",
            ),
            Reverted,
        ),
        (split("all", POINTER), Holds),
        (split("apps_Deployment", POINTER), Holds),
        (split("apps_Deployment", "jsonPointers: [/spec/paused]"), Reverted),
        (split("Deployment", POINTER), Reverted),
        (split("apps_StatefulSet", POINTER), Reverted),
        (
            settings(json!({"resource.customizations.ignoreResourceUpdates.all": POINTER})),
            Reverted,
        ),
        (
            settings(json!({"resource.customizations": legacy("apps/Deployment")})),
            Holds,
        ),
        (settings(json!({"resource.customizations": legacy("*/*")})), Holds),
        (
            settings(
                json!({"resource.customizations": legacy("*/*"), "resource.customizations.ignoreDifferences.all": "jsonPointers: [/x]"}),
            ),
            Reverted,
        ),
        (template, Reverted),
        (kustomization(""), Reverted),
        (kustomization("suspend: true"), RevertedOnDeploy),
        (flux_rule(""), Holds),
        (flux_rule("kind: Deploy.*, labelSelector: tier=front"), Holds),
        (flux_rule("kind: Deploy"), Reverted),
        (flux_rule("labelSelector: tier=back"), Reverted),
        (release(""), RevertedOnDeploy),
        (release("mode: warn"), RevertedOnDeploy),
        (release("mode: enabled"), Reverted),
        (
            release("mode: enabled, ignore: [{paths: [/spec/replicas]}]"),
            RevertedOnDeploy,
        ),
    ];
    let omitting = WEB.replace("replicas: 3", "");
    let marked = |label: &str| WEB.replace("tier: front", label);
    let cron =
        "{apiVersion: batch/v1, kind: CronJob, metadata: {name: report, namespace: dev}, spec: {suspend: false}}";
    let others = [
        (omitting.clone(), app(HEAL), Holds),
        (
            omitting.clone(),
            app("syncPolicy: {syncOptions: [Replace=true]}"),
            RevertedOnDeploy,
        ),
        (
            omitting.replace(
                "labels: {tier: front}",
                "annotations: {argocd.argoproj.io/sync-options: 'Prune=false,Replace=true'}",
            ),
            app(HEAL),
            RevertedOnDeploy,
        ),
        (omitting, kustomization(""), Holds),
        (
            marked("app.kubernetes.io/managed-by: Helm"),
            String::new(),
            RevertedOnDeploy,
        ),
        (
            marked("kustomize.toolkit.fluxcd.io/reconcile: disabled"),
            kustomization(""),
            Holds,
        ),
        (
            marked("kustomize.toolkit.fluxcd.io/ssa: Merge"),
            kustomization(""),
            Reverted,
        ),
        (
            marked("helm.toolkit.fluxcd.io/driftDetection: disabled"),
            release("mode: enabled"),
            RevertedOnDeploy,
        ),
        (
            cron.into(),
            ignoring(&format!("group: '*', kind: '*', {POINTER}")),
            Reverted,
        ),
        (
            cron.into(),
            ignoring("group: batch, kind: CronJob, jsonPointers: [/spec/suspend]"),
            Holds,
        ),
        (cron.replace("suspend: false", ""), app(HEAL), Holds),
        (
            WEB.replace("apps/v1, kind: Deployment", "argoproj.io/v1alpha1, kind: Rollout"),
            split("argoproj.io_Rollout", POINTER),
            Holds,
        ),
    ];
    plain
        .into_iter()
        .map(|(deployer, verdict)| (WEB.into(), deployer, verdict))
        .chain(others)
        .collect()
}

fn judge(objects: Vec<Value>) -> Advice {
    examine_manifests(objects, None).workloads.remove(0)
}

/// As a person pastes: maps are merged, and lists are added to.
fn paste(target: &mut Value, snippet: Value) {
    match (target, snippet) {
        (Value::Object(target), Value::Object(snippet)) => snippet
            .into_iter()
            .for_each(|(key, value)| paste(target.entry(key).or_insert(Value::Null), value)),
        (Value::Array(target), Value::Array(snippet)) => target.extend(snippet),
        (target, snippet) => *target = snippet,
    }
}

fn apply(fix: &Fix, mut all: Vec<Value>) -> Vec<Value> {
    if let Some((above, _)) = fix.yaml.split_once(": null # remove this line") {
        all[0]["spec"]
            .as_object_mut()
            .unwrap()
            .remove(above.rsplit(' ').next().unwrap())
            .unwrap();
        return all;
    }
    all.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}}));
    let is_named = |object: &Value| {
        fix.object.starts_with(&format!("{} ", object.text("/kind"))) && fix.object.ends_with(object.name())
    };
    let position = all.iter().position(is_named).unwrap();
    paste(&mut all[position], documents("", &fix.yaml).unwrap().remove(0));
    all.retain(|object| object["kind"] != "ConfigMap" || object["data"].is_object());
    all
}

#[test]
fn every_set_up_gets_its_verdict_and_every_fix_keeps_its_promise() {
    for (workload, deployer, expected) in set_ups() {
        let all = objects("", &format!("{workload}\n---\n{deployer}")).unwrap();
        let advice = judge(all.clone());
        assert_eq!(advice.verdict, expected, "{workload} {deployer}: {}", advice.reason);
        let has_a_way_out = advice.fixes.iter().any(|fix| fix.then == Holds) || advice.reason.contains("stay at one");
        assert_eq!(has_a_way_out, expected != Holds, "{deployer}: {advice:?}");
        for fix in &advice.fixes {
            assert_eq!(
                judge(apply(fix, all.clone())).verdict,
                fix.then,
                "{deployer} with {fix:?}"
            );
            let is_untested = fix.then == Holds && advice.id.kind != "CronJob";
            assert!(!is_untested || fix.side_effect.contains("passes untested"), "{fix:?}");
            let snippet: Value = documents("", &fix.yaml).unwrap().remove(0);
            assert!(
                fix.object.contains(snippet.text("/kind")) && fix.object.ends_with(snippet.name()),
                "{fix:?}"
            );
        }
    }
}

#[test]
fn the_advice_says_what_a_reader_needs() {
    let advice =
        |workload: &str, deployer: String| judge(objects("", &format!("{workload}\n---\n{deployer}")).unwrap());
    assert!(
        advice(
            WEB,
            ignoring("group: apps, kind: '*', managedFieldsManagers: [controlplane-kcm]")
        )
        .reason
        .contains("protects an HPA's changes but not a sleep")
    );
    let places = |workload: &str| {
        advice(workload, app(HEAL))
            .fixes
            .into_iter()
            .map(|fix| fix.object)
            .collect::<Vec<_>>()
    };
    let ignoring_it = ["Application argocd/shop", "ConfigMap argocd/argocd-cm"];
    assert_eq!(places(WEB), ignoring_it);
    assert_eq!(places(&WEB.replace('3', "'${COUNT}'")), ignoring_it);
    let hpa = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: dev}, spec: {scaleTargetRef: {name: web}}}";
    let scaler = hpa.replace(
        "autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {",
        "keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web, ",
    );
    for safe in [
        WEB.replace('3', "1"),
        format!("{WEB}\n---\n{hpa}"),
        format!("{WEB}\n---\n{scaler}"),
    ] {
        assert_eq!(places(&safe)[..2], ignoring_it);
        assert_eq!(places(&safe)[2], "the manifest of Deployment/web");
    }
    let of_two = advice(
        WEB,
        format!("{}\n---\n{}", app(HEAL), app(HEAL).replace("shop", "billing")),
    );
    assert!(of_two.verdict == Reverted && of_two.fixes.is_empty(), "{of_two:?}");
    let kept = advice(
        WEB,
        settings(json!({"resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/paused]"})),
    );
    assert!(kept.fixes[1].yaml.contains("/spec/paused"));
    assert_eq!(advice(WEB, format!("{}\n---\n{}", app(HEAL), app(""))).verdict, Unknown);
}

#[test]
fn a_release_with_no_chart_at_hand_is_judged_by_its_drift_settings() {
    let rule = |rule: &str| format!("mode: enabled, ignore: [{{{rule}}}]");
    for (drift, expected) in [
        (String::new(), RevertedOnDeploy),
        ("mode: warn".into(), RevertedOnDeploy),
        ("mode: enabled".into(), Reverted),
        (rule("paths: [/spec/paused]"), Reverted),
        (rule("paths: [/spec/replicas]"), RevertedOnDeploy),
        (rule("paths: [/spec/replicas], target: {name: web}"), Unknown),
    ] {
        let object = objects("", &release(&drift)).unwrap().remove(0);
        let advice = advise_on_release(&object, "dev").unwrap();
        assert_eq!(
            (advice.verdict, advice.fixes.is_empty()),
            (expected, expected == RevertedOnDeploy),
            "{drift}"
        );
        for fix in &advice.fixes {
            let fixed = apply(fix, vec![object.clone()]).remove(0);
            assert_eq!(advise_on_release(&fixed, "dev").unwrap().verdict, fix.then);
        }
    }
}

fn live(metadata: Value, managers: &[(&str, &str, bool, &str)]) -> Workload {
    let entry = |(manager, operation, owns, time): &(&str, &str, bool, &str)| json!({"manager": manager, "operation": operation, "time": at(time), "fieldsV1": if *owns { json!({"f:spec": {"f:replicas": {}}}) } else { json!({}) }});
    let mut object = json!({"metadata": {"name": "web", "namespace": "dev", "managedFields": managers.iter().map(entry).collect::<Vec<_>>()}, "spec": {"replicas": 3}});
    paste(&mut object["metadata"], metadata);
    Workload::parse(&Kind::named("Deployment").unwrap(), &object)
}

#[test]
fn evidence_trusts_only_applies_and_outlives_the_owner() {
    let monday = "2027-01-04T12:00";
    let tuesday = "2027-01-05T12:00";
    let known = Evidence {
        was_synced_unasked: false,
        declared: Some(true),
        seen: at(monday),
        applied: Some(at(monday)),
    };
    let last_applied =
        |manifest: &str| json!({"annotations": {crate::model::workload::ownership::LAST_APPLIED: manifest}});
    for (metadata, managers, before, expected) in [
        (json!({}), vec![("flux", "Apply", true, monday)], None, Some(true)),
        (json!({}), vec![("flux", "Apply", false, monday)], None, Some(false)),
        (
            json!({}),
            vec![("flux", "Apply", false, monday)],
            Some(&known),
            Some(true),
        ),
        (
            json!({}),
            vec![("flux", "Apply", false, tuesday)],
            Some(&known),
            Some(false),
        ),
        (
            json!({}),
            vec![("flux", "Apply", false, tuesday), ("hpa", "Update", true, tuesday)],
            Some(&known),
            Some(true),
        ),
        (json!({}), vec![("helm", "Update", true, monday)], None, None),
        (
            last_applied(r#"{"spec": {}}"#),
            vec![("kubectl", "Update", true, monday)],
            None,
            Some(false),
        ),
        (last_applied(r#"{"spec": {"replicas": 3}}"#), vec![], None, Some(true)),
    ] {
        assert_eq!(
            evidence(&live(metadata, &managers), before, at(tuesday))
                .unwrap()
                .declared,
            expected,
            "{managers:?} {before:?}"
        );
    }
}

#[test]
fn attribution_tells_drift_from_intent() {
    let now = "2027-01-04T21:00";
    let tracked = |name: &str| json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("argocd_shop:apps/Deployment:dev/{name}")}});
    let from_release =
        json!({"labels": {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "dev"}});
    let operating = |operation: &str| {
        app(HEAL).replace(
            "spec:",
            &format!("status: {{operationState: {{operation: {operation}}}}}, spec:"),
        )
    };
    for (manager, metadata, deployer, redeployed, by, cause, act) in [
        (
            "argocd-controller",
            tracked("web"),
            operating("{sync: {autoHealAttemptsCount: 2}}"),
            false,
            "argocd",
            Cause::Drift,
            "self-heal of Application shop",
        ),
        (
            "argocd-controller",
            tracked("web"),
            operating("{initiatedBy: {username: sam}}"),
            false,
            "argocd",
            Cause::Deploy,
            "sync of Application shop",
        ),
        (
            "argocd-controller",
            tracked("web"),
            operating("{initiatedBy: {username: sam, automated: true}, sync: {autoHealAttemptsCount: 2}}"),
            false,
            "argocd",
            Cause::Deploy,
            "sync of Application shop",
        ),
        (
            "argocd-application-controller",
            tracked("web"),
            operating("{sync: {autoHealAttemptsCount: 1}}"),
            false,
            "argocd",
            Cause::Drift,
            "self-heal of Application shop",
        ),
        (
            "argocd-controller",
            tracked("web"),
            operating("{initiatedBy: {automated: true}}").replace("selfHeal: true", ""),
            false,
            "argocd",
            Cause::Drift,
            "sync of Application shop",
        ),
        (
            "argocd-controller",
            tracked("web"),
            operating("{initiatedBy: {automated: true}}").replace("selfHeal: true", ""),
            true,
            "argocd",
            Cause::Deploy,
            "sync of Application shop",
        ),
        (
            "argocd-controller",
            tracked("copied"),
            app(HEAL),
            false,
            "argocd",
            Cause::Drift,
            "self-heal",
        ),
        (
            "kustomize-controller",
            json!({}),
            String::new(),
            true,
            "flux",
            Cause::Deploy,
            "deploy",
        ),
        (
            "helm-controller",
            from_release.clone(),
            release("mode: enabled"),
            false,
            "flux",
            Cause::Drift,
            "correction of HelmRelease dev/shop",
        ),
        (
            "helm-controller",
            from_release,
            release(""),
            false,
            "flux",
            Cause::Deploy,
            "deploy of HelmRelease dev/shop",
        ),
        (
            "kubectl-edit",
            json!({}),
            String::new(),
            false,
            "kubectl",
            Cause::Manual,
            "kubectl",
        ),
        (
            "terraform",
            json!({}),
            String::new(),
            false,
            "terraform",
            Cause::Unknown,
            "terraform",
        ),
    ] {
        let mut gitops = GitOps::default();
        objects("", &deployer)
            .unwrap()
            .iter()
            .for_each(|object| gitops.add(object));
        let blame = attribute(
            &live(metadata, &[(manager, "Apply", true, now)]),
            redeployed,
            Some(&gitops),
            at(now),
            at(now),
        );
        assert!(
            blame.by == by && blame.cause == cause && blame.act.ends_with(act),
            "{blame:?}"
        );
    }
}
