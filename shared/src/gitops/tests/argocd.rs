//! What only a live Argo CD shows, and what depends on the hour.

use super::*;
use crate::schedule::{Schedule, Timetable};

const NOON: &str = "2027-01-04T12:00";

fn gitops_of(text: &str) -> GitOps {
    let mut gitops = GitOps::default();
    for object in objects("", text).unwrap() {
        gitops.add(&object);
    }
    gitops
}

fn tracked_web(more_annotations: Value) -> Workload {
    let mut annotations = json!({"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:dev/web"});
    paste(&mut annotations, more_annotations);
    live(
        json!({"annotations": annotations}),
        &[("argocd-controller", "Apply", true, NOON)],
    )
}

fn verdict_at_night(gitops: &GitOps) -> Advice {
    let office = Timetable::single("", Schedule::parse_inline("Mon-Sun 08:00-20:00 UTC").unwrap());
    advise_for(
        &tracked_web(json!({})),
        Some(true),
        gitops,
        &Default::default(),
        Some(&Outlook::new(at(NOON), Some(&office))),
    )
}

#[test]
fn automation_depends_on_where_the_source_stands() {
    for (policy, compared, synced, phase, expected) in [
        ("{}", "revision: a", "revision: a", "Succeeded", RevertedOnDeploy),
        ("{}", "revision: b", "revision: a", "Succeeded", Reverted),
        (
            "{}",
            "revisions: [a, b]",
            "revisions: [a, b]",
            "Succeeded",
            RevertedOnDeploy,
        ),
        ("{}", "revisions: [a, c]", "revisions: [a, b]", "Succeeded", Reverted),
        (
            "{}",
            "revision: a, comparedTo: {source: {path: x}}",
            "revision: a, source: {path: z}",
            "Succeeded",
            Reverted,
        ),
        ("{}", "", "", "Succeeded", Unknown),
        (
            "{selfHeal: true}",
            "revision: a",
            "revision: a",
            "Failed",
            RevertedOnDeploy,
        ),
        ("{selfHeal: true}", "revision: b", "revision: a", "Failed", Reverted),
    ] {
        let status = format!("{{sync: {{{compared}}}, operationState: {{phase: {phase}, syncResult: {{{synced}}}}}}}");
        let text =
            app(&format!("syncPolicy: {{automated: {policy}}}")).replace("spec:", &format!("status: {status}, spec:"));
        assert_eq!(verdict_at_night(&gitops_of(&text)).verdict, expected, "{text}");
    }
}

fn with_window(window: &str) -> String {
    let project = format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {{name: default, namespace: argocd}}, \
         spec: {{syncWindows: [{{{window}}}]}}}}"
    );
    format!("{}\n---\n{project}", app(HEAL))
}

#[test]
fn a_sync_window_protects_only_the_hours_that_it_closes() {
    let night = "schedule: 0 19 * * *, duration: 14h";
    for (window, expected, words) in [
        (format!("kind: deny, {night}, applications: ['s*']"), Holds, "no sync"),
        (
            format!("kind: deny, {night}, namespaces: [dev], manualSync: true"),
            RevertedOnDeploy,
            "by hand",
        ),
        (
            format!("kind: deny, {night}, applications: [other]"),
            Reverted,
            "within seconds",
        ),
        (
            format!("kind: deny, {night}, applications: [shop], namespaces: [prod]"),
            Holds,
            "no sync",
        ),
        (
            format!("kind: deny, {night}, applications: [shop], namespaces: [prod], andOperator: true"),
            Reverted,
            "",
        ),
        (
            format!("kind: deny, {night}, applications: [shop], timeZone: Asia/Tokyo"),
            Reverted,
            "00:00",
        ),
        (
            "kind: deny, schedule: 0 19 * * *, duration: 4h, applications: [shop]".into(),
            Reverted,
            "23:00",
        ),
        (
            "kind: allow, schedule: 0 9 * * *, duration: 8h, applications: [shop]".into(),
            Holds,
            "no sync",
        ),
        (
            "kind: allow, schedule: 0 6 * * *, duration: 8h, applications: [shop]".into(),
            Reverted,
            "06:00",
        ),
        (
            "kind: deny, schedule: soon, duration: 1h, applications: [shop]".into(),
            Unknown,
            "cannot be read",
        ),
    ] {
        let advice = verdict_at_night(&gitops_of(&with_window(&window)));
        assert!(
            advice.verdict == expected && advice.reason.contains(words),
            "{window}: {advice:?}"
        );
    }
}

#[test]
fn files_settle_only_a_window_that_never_opens() {
    for (duration, expected) in [("14h", Unknown), ("24h", Holds)] {
        let window = format!("kind: deny, schedule: 0 19 * * *, duration: {duration}, applications: [shop]");
        let all = objects("", &format!("{WEB}\n---\n{}", with_window(&window))).unwrap();
        assert_eq!(judge(all).verdict, expected, "{duration}");
    }
}

#[test]
fn projects_that_cannot_be_read_leave_a_self_heal_unknown() {
    let mut gitops = gitops_of(&app(HEAL));
    gitops.unreadable.insert(ARGOCD_PROJECTS.into(), "403".into());
    let advice = verdict_at_night(&gitops);
    assert!(
        advice.verdict == Unknown && advice.reason.contains("403") && !advice.fixes.is_empty(),
        "{advice:?}"
    );
}

#[test]
fn each_argo_cd_is_judged_by_its_own_settings() {
    let settings = |namespace: &str, data: Value| {
        let metadata = json!({"name": "argocd-cm", "namespace": namespace});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    };
    let ignoring = json!({"installationID": "blue", "resource.customizations.ignoreDifferences.all": POINTER});
    let gitops = gitops_of(&format!(
        "{}\n---\n{}\n---\n{}\n---\n{}",
        app(RESPECT),
        app(RESPECT).replace("argocd}", "blue}"),
        settings("argocd", json!({})),
        settings("blue", ignoring),
    ));
    for (annotations, expected) in [
        (json!({}), Reverted),
        (json!({"argocd.argoproj.io/installation-id": "blue"}), Holds),
    ] {
        assert_eq!(advise(&tracked_web(annotations), Some(true), &gitops).verdict, expected);
    }
}

#[test]
fn a_destination_only_chooses_among_namesakes() {
    let on = |cluster: &str, spec: &str| app(spec).replace("destination: {", &format!("destination: {{{cluster}, "));
    let root = on("name: in-cluster", "").replace("shop", "root");
    let arn = "server: 'arn:aws:eks:eu-west-1:111122223333:cluster/dev'";
    for (text, expected) in [
        (format!("{root}\n---\n{}", on(arn, HEAL)), Reverted),
        (
            format!("{}\n---\n{}", on("name: in-cluster", ""), on(arn, HEAL)),
            RevertedOnDeploy,
        ),
    ] {
        let mut gitops = gitops_of(&text);
        gitops.prefer_local();
        assert_eq!(verdict_at_night(&gitops).verdict, expected, "{text}");
    }
}

#[test]
fn a_template_patch_matters_only_where_it_could_change_the_answer() {
    let holding = format!("{RESPECT}, ignoreDifferences: [{{group: apps, kind: Deployment, {POINTER}}}]");
    for (spec, patch, expected) in [
        ("", "spec: {syncPolicy: {automated: {selfHeal: true}}}", Unknown),
        (HEAL, "metadata: {labels: {team: a}}", Reverted),
        (&holding, "spec: {syncPolicy: {automated: {prune: true}}}", Holds),
        (&holding, "spec: {ignoreDifferences: []}", Unknown),
        (&holding, "spec: {{ toYaml .more }}", Unknown),
    ] {
        let set = format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {{name: all}}, \
             spec: {{templatePatch: '{patch}', template: {{spec: {{{spec}}}}}}}}}"
        );
        assert_eq!(
            judge(objects("", &format!("{WEB}\n---\n{set}")).unwrap()).verdict,
            expected,
            "{set}"
        );
    }
}

#[test]
fn a_sync_waits_only_where_a_step_follows_what_is_unhealthy_asleep() {
    let database = "apiVersion: postgresql.cnpg.io/v1, kind: Cluster";
    let early = "argocd.argoproj.io/sync-wave: '-1'";
    let late = "argocd.argoproj.io/sync-wave: '2'";
    for (kind, own, of_another, waits) in [
        (database, "", "", false),
        (database, early, "", true),
        (database, "", late, true),
        (database, late, late, false),
        (database, "", "argocd.argoproj.io/hook: PostSync", true),
        (database, "", "helm.sh/hook: 'post-install,post-upgrade'", true),
        (
            database,
            "",
            &format!("argocd.argoproj.io/hook: PreSync, {late}"),
            false,
        ),
        ("apiVersion: apps/v1, kind: Deployment", early, "", false),
    ] {
        let text = format!(
            "{{{kind}, metadata: {{name: it, namespace: dev, annotations: {{{own}}}}}}}\n---\n\
             {{apiVersion: batch/v1, kind: Job, metadata: {{name: job, namespace: dev, annotations: {{{of_another}}}}}}}\n\
             ---\n{}",
            app(HEAL)
        );
        let findings = examine_manifests(objects("", &text).unwrap(), None).findings;
        assert_eq!(
            findings.iter().any(|finding| finding.code == "sync-waits-on-sleep"),
            waits,
            "{text}"
        );
    }
}

#[test]
fn the_sync_option_is_withheld_where_another_rule_would_stop_a_deploy() {
    let own = |rule: &str| app(&format!("{HEAL}, ignoreDifferences: [{{{rule}}}]"));
    let on_deployments = |lists: &str| own(&format!("group: apps, kind: Deployment, {lists}"));
    let system_wide =
        |rule: &str| settings(json!({"resource.customizations.ignoreDifferences.all": rule})).replace(RESPECT, HEAL);
    for (deployer, frozen) in [
        (
            on_deployments("jsonPointers: [/spec/template]"),
            Some("/spec/template of Deployment"),
        ),
        (on_deployments("jsonPointers: [/spec]"), Some("/spec of Deployment")),
        (
            on_deployments("jqPathExpressions: ['.spec | .replicas, .template']"),
            Some(".template"),
        ),
        (
            on_deployments("managedFieldsManagers: [kubectl-set]"),
            Some("kubectl-set's fields"),
        ),
        (
            own("kind: Secret, jsonPointers: [/data, /type]"),
            Some("/data of Secret and 1 other field"),
        ),
        (
            own(&format!("group: a.io, kind: Broker, {POINTER}")),
            Some("/spec/replicas of Broker"),
        ),
        (
            system_wide("jsonPointers: [/metadata/labels]"),
            Some("/metadata/labels of any kind"),
        ),
        (on_deployments(&format!("name: api, {POINTER}")), None),
        (
            on_deployments("jqPathExpressions: ['select(.kind == \"Deployment\") | .spec.replicas']"),
            None,
        ),
        (on_deployments("managedFieldsManagers: [kube-controller-manager]"), None),
        (own("group: batch, kind: CronJob, jsonPointers: [/spec/suspend]"), None),
        (system_wide("jsonPointers: [/status]"), None),
    ] {
        let all = objects("", &format!("{WEB}\n---\n{deployer}")).unwrap();
        let advice = judge(all.clone());
        let adds_option = advice
            .fixes
            .iter()
            .any(|fix| fix.yaml.contains("RespectIgnoreDifferences"));
        assert_eq!(adds_option, frozen.is_none(), "{deployer}");
        assert!(advice.reason.contains(frozen.unwrap_or_default()), "{advice:?}");
        for fix in &advice.fixes {
            assert_eq!(
                judge(apply(fix, all.clone())).verdict,
                fix.then,
                "{deployer} with {fix:?}"
            );
        }
    }
}

#[test]
fn system_wide_rules_are_found_in_values_and_in_the_operators_object() {
    let rule = json!({"jsonPointers": ["/data"]});
    let values = json!({"configs": {"cm": {"resource.customizations.ignoreDifferences.Secret": rule.to_string()}}});
    let of_operator = json!({"resourceIdentifiers": [{"kind": "Secret", "customization": rule}]});
    for document in [
        values.clone(),
        json!({"spec": {"source": {"helm": {"values": values.to_string()}}}}),
        json!({"spec": {"resourceIgnoreDifferences": of_operator}}),
    ] {
        let expected = json!({"group": "", "kind": "Secret", "jsonPointers": ["/data"]});
        assert_eq!(system_wide_rules(&document), [expected], "{document}");
    }
}
