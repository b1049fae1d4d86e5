use super::*;
use crate::config::{Config, Policy, Scope};
use crate::manifest::objects;
use crate::model::time::at;
use crate::model::{Kind, Namespace};
use crate::planner::Workloads;
use crate::planner::holds::cronjobs;
use crate::record::Record;
use crate::schedule::{Schedule, Timetable};

/// Examines manifests as `doctor -f` does: each namespace on its own, with the deployers of all namespaces.
pub(crate) fn examine_manifests(objects: Vec<Value>, kube_minor: Option<u32>) -> Report {
    let mut gitops = GitOps {
        offline: true,
        ..GitOps::default()
    };
    let mut namespaces: std::collections::BTreeMap<String, Vec<Value>> = Default::default();
    for object in objects {
        gitops.add(&object);
        namespaces.entry(object.namespace().into()).or_default().push(object);
    }
    let mut report = Report::default();
    for (name, objects) in namespaces {
        let destination = Destination {
            config: &Config::default(),
            cluster: "",
            namespace: &Namespace {
                name,
                ..Namespace::default()
            },
            is_rule_known: true,
            kube_minor,
            now: at("2027-01-04T12:00"),
        };
        report.extend(destination.examine(objects, &gitops));
    }
    report
}

fn hpa(version: &str, spec: &str, rest: &str) -> String {
    format!(
        "{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, spec: {{scaleTargetRef: {{kind: Deployment, name: web}}, {spec}}}, {rest}}}"
    )
}

fn at_load(current: u32, behavior: &str) -> String {
    let spec = format!(
        "metrics: [{{type: Resource, resource: {{name: cpu, target: {{averageUtilization: 90}}}}}}], {behavior}"
    );
    hpa(
        "v2",
        &spec,
        &format!(
            "status: {{currentMetrics: [{{type: Resource, resource: {{name: cpu, current: {{averageUtilization: {current}}}}}}}]}}"
        ),
    )
}

#[test]
fn hpa_findings_and_their_near_misses() {
    let with_web = |spec: &str| {
        format!(
            "{}\n---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{{spec}}}}}",
            hpa("v2", "", "")
        )
    };
    let ignored = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {ignore: [{paths: [/spec/replicas]}]}}";
    let applied = r#"metadata: {name: web, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "autoscaling/v2beta2"}'}}"#;
    let beta = (
        "metrics: [{resource: {name: cpu, targetAverageUtilization: 90}}]",
        "status: {currentMetrics: [{resource: {name: cpu, currentAverageUtilization: 95}}]}",
    );
    let tolerance = "behavior: {scaleUp: {tolerance: 200m}}";
    for (text, minor, code, words, fails) in [
        (
            with_web("replicas: 1"),
            30,
            "hpa-gitops-conflict",
            "Leave spec.replicas out",
            true,
        ),
        (
            with_web("replicas: 4"),
            30,
            "hpa-gitops-conflict",
            "Leave spec.replicas out",
            true,
        ),
        (with_web(""), 30, "", "", false),
        (
            format!("{}\n---\n{ignored}", with_web("replicas: 4")),
            30,
            "",
            "",
            false,
        ),
        (
            at_load(95, ""),
            30,
            "hpa-within-tolerance",
            "10% tolerance. It would scale up above 99%",
            false,
        ),
        (at_load(85, ""), 30, "hpa-within-tolerance", "down below 81%", false),
        (at_load(100, ""), 30, "", "", false),
        (
            at_load(100, tolerance),
            35,
            "hpa-within-tolerance",
            "20% tolerance. It would scale up above 108%",
            false,
        ),
        (at_load(95, "behavior: {scaleUp: {tolerance: 0.01}}"), 35, "", "", false),
        (
            hpa(
                "v1",
                "targetCPUUtilizationPercentage: 90",
                "status: {currentCPUUtilizationPercentage: 95}",
            ),
            30,
            "hpa-within-tolerance",
            "above 99%",
            false,
        ),
        (
            hpa("v2beta1", beta.0, beta.1),
            20,
            "hpa-within-tolerance",
            "above 99%",
            false,
        ),
        (
            hpa("v2beta2", "behavior: {}", ""),
            17,
            "hpa-field-too-new",
            "--horizontal-pod-autoscaler-downscale-stabilization",
            true,
        ),
        (hpa("v2beta2", "behavior: {}", ""), 18, "", "", false),
        (
            hpa("v2", tolerance, ""),
            34,
            "hpa-field-too-new",
            "drops it silently",
            true,
        ),
        (
            hpa("v2", "", ""),
            22,
            "hpa-version-not-served",
            "Use autoscaling/v2beta2",
            true,
        ),
        (
            hpa("v2beta1", "", ""),
            25,
            "hpa-version-not-served",
            "Use autoscaling/v2",
            true,
        ),
        (hpa("v2beta2", "", ""), 25, "", "", false),
        (hpa("v2beta2", "", ""), 26, "hpa-version-not-served", "1.26", true),
        (
            hpa("v1", "", applied),
            22,
            "hpa-shown-as-other-version",
            "kubectl get hpa.v2beta2.autoscaling web",
            false,
        ),
        (
            hpa(
                "v2",
                "",
                "status: {conditions: [{type: ScalingActive, reason: ScalingDisabled}]}",
            ),
            30,
            "hpa-idle-asleep",
            "expected",
            false,
        ),
    ] {
        let report = examine_manifests(objects("", &text).unwrap(), Some(minor));
        let found = report
            .findings
            .iter()
            .map(|finding| format!("{} {}", finding.code, finding.message))
            .collect::<Vec<_>>()
            .join("\n");
        assert!(
            found.split(' ').next() == Some(code) && found.contains(words) && report.findings.len() <= 1,
            "{text} on 1.{minor}: {found}"
        );
        let is_more_than_a_note = report.findings.iter().any(|it| it.severity > Severity::Info);
        assert_eq!(is_more_than_a_note, fails, "{text}");
    }
}

#[test]
fn a_cronjob_is_late_only_if_it_falls_in_a_sleep_with_no_deadline() {
    let office = Timetable::single("", Schedule::parse_inline("Mon-Fri 08:00-20:00 UTC").unwrap());
    for (spec, is_late) in [
        ("schedule: 0 3 * * *", true),
        ("schedule: '@daily'", true),
        ("schedule: 0 3 * * *, startingDeadlineSeconds: 60", false),
        ("schedule: 0 12 * * 1-5", false),
        ("schedule: 0 12 * * 1-5, timeZone: Asia/Tokyo", true),
        ("schedule: 0 12 * * SAT", true),
    ] {
        let object = objects("", &format!("{{kind: CronJob, spec: {{{spec}}}}}"))
            .unwrap()
            .remove(0);
        let job = Workload::parse(&Kind::named("CronJob").unwrap(), &object);
        assert_eq!(
            cron::late_start(&job, &office, at("2027-01-04T12:00")).is_some(),
            is_late,
            "{spec}"
        );
    }
}

/// The codes of the findings above a note, for these objects in a namespace that is awake from 08:00 to 20:00.
fn warnings_for(text: &str) -> Vec<&'static str> {
    let office = Timetable::single("", Schedule::parse_inline("Mon-Sun 08:00-20:00 UTC").unwrap());
    let now = at("2027-01-04T12:00");
    let parse = |object: &Value| Workload {
        namespace: "shop".into(),
        ..Workload::parse(&Kind::named(object.text("/kind")).unwrap(), object)
    };
    let mut listing = Workloads {
        workloads: objects("", text).unwrap().iter().map(parse).collect(),
        ..Workloads::default()
    };
    let policy = Policy::of(Scope::Scheduled(office.clone()));
    cronjobs::mark_runs_in_sleeps(&mut listing, &policy, &Record::default(), now);
    let report = examine(&Examination {
        listing: &listing,
        gitops: &GitOps::default(),
        spared: &Default::default(),
        record: None,
        hpas: &[],
        timetable: Some(&office),
        kube_minor: None,
        now,
    });
    report
        .findings
        .iter()
        .filter(|it| it.severity > Severity::Info)
        .map(|it| it.code)
        .collect()
}

const EXCLUDED: &str = "annotations: {clusternap/exclude: 'true'}";

#[test]
fn a_backup_is_woken_for_or_suspended_and_fails_only_if_it_is_neither() {
    let off = "annotations: {clusternap/wake-for: 'off'}";
    for (database, backup, spec, expected) in [
        ("", "", "schedule: 0 0 0 * * *", None),
        ("", "", "schedule: '@daily'", None),
        ("", off, "schedule: 0 0 0 * * *", Some("cronjob-fires-at-wake")),
        ("", "", "schedule: '0 0 0,12 * * *'", Some("cronjob-fires-at-wake")),
        ("", EXCLUDED, "schedule: '0 0 0,12 * * *'", Some("backup-fails-asleep")),
        ("", EXCLUDED, "schedule: '0 0 0,12 * * *', suspend: true", None),
        // Five fields still start with the second, so this is noon and not midnight.
        ("", off, "schedule: 0 0 12 * *", None),
        ("", off, "schedule: 0 12 3 * *", Some("cronjob-fires-at-wake")),
        (EXCLUDED, EXCLUDED, "schedule: '0 0 0,12 * * *'", None),
        (EXCLUDED, off, "schedule: 0 0 0 * * *", None),
    ] {
        let text = format!(
            "[{{kind: Cluster, metadata: {{name: pg, {database}}}}}, {{kind: ScheduledBackup, metadata: {{name: b, {backup}}}, spec: {{cluster: {{name: pg}}, {spec}}}}}]"
        );
        assert_eq!(warnings_for(&text), Vec::from_iter(expected), "{text}");
    }
}

#[test]
fn a_workload_that_cannot_sleep_while_its_database_does_is_a_warning() {
    let canary = "ownerReferences: [{kind: Canary, name: web, controller: true}]";
    for (web, database, expected) in [
        (canary, "", Some("runs-without-its-database")),
        (canary, EXCLUDED, None),
        (&format!("{canary}, {EXCLUDED}"), "", None),
        ("", "", None),
    ] {
        let text = format!(
            "[{{kind: Deployment, metadata: {{name: web-primary, {web}}}}}, {{kind: StatefulSet, metadata: {{name: db, {database}}}}}]"
        );
        assert_eq!(warnings_for(&text), Vec::from_iter(expected), "{text}");
    }
}
