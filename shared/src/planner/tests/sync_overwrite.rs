//! A wake beside a sync that read the sleep's zero.

use super::*;
use crate::manifest::objects;
use crate::model::observed::Observed;

/// What the Application shows of its latest sync. The numbers are when it began, in seconds after the wake.
#[derive(Clone, Copy, Debug)]
enum Sync {
    Running(i64),
    /// It runs since before the wake, lists the workload as synced, and has these further fields.
    WithResults(&'static str),
    Ended(i64),
    Unreadable,
}

const ARGOCD: &str = "argocd-controller";

fn after_the_wake(seconds: i64) -> Time {
    at(MORNING) + TimeDelta::seconds(seconds)
}

fn deployed(replicas: i64, author: &str) -> Workload {
    let owner = json!({"manager": author, "operation": "Apply", "fieldsV1": {"f:spec": {"f:replicas": {}}}});
    let annotations = json!({"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/web"});
    let metadata = json!({"name": "web", "namespace": "shop", "annotations": annotations, "managedFields": [owner]});
    let object = json!({"metadata": metadata, "spec": {"replicas": replicas}, "status": {"readyReplicas": replicas}});
    Workload::parse(&Kind::named("Deployment").unwrap(), &object)
}

fn application(sync: Sync, ignored: &str) -> GitOps {
    let mut gitops = GitOps::default();
    let results = "syncResult: {resources: [{kind: Deployment, namespace: shop, name: web, status: Synced}]}";
    let (state, began) = match sync {
        Sync::Running(began) => ("phase: Running".into(), after_the_wake(began)),
        Sync::WithResults(fields) => (format!("phase: Running, {results}, {fields}"), after_the_wake(-5)),
        Sync::Ended(began) => ("phase: Succeeded".into(), after_the_wake(began)),
        Sync::Unreadable => return gitops,
    };
    let text = format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: shop}}, spec: {{
            syncPolicy: {{syncOptions: [RespectIgnoreDifferences=true]}},
            ignoreDifferences: [{{group: apps, kind: Deployment, jsonPointers: [{ignored}]}}]}},
          status: {{operationState: {{{state}, startedAt: '{}'}}}}}}",
        began.to_rfc3339()
    );
    gitops.add(&objects("", &text).unwrap()[0]);
    gitops
}

/// One look, whose writes all succeed. Returns them.
fn look_beside(record: &mut Record, gitops: GitOps, now: Time, workload: Workload) -> Vec<Verb> {
    let gitops = Some(Arc::new(gitops));
    let listing = Workloads {
        workloads: vec![workload],
        backends: Observed::Known(vec![]),
        gitops,
        ..Workloads::default()
    };
    let plan = decide_on(record, office(), &Pause::default(), now, &listing);
    let results: Vec<_> = plan.actions.into_iter().map(|action| (action, Outcome::Done)).collect();
    *record = plan.record;
    settle(record, &results, now);
    results.into_iter().map(|(action, _)| action.verb).collect()
}

fn look(record: &mut Record, sync: Sync, seconds: i64, workload: Workload) -> Vec<Verb> {
    look_beside(
        record,
        application(sync, "/spec/replicas"),
        after_the_wake(seconds),
        workload,
    )
}

fn restored(sync: Sync) -> Record {
    let mut record = asleep(Stage::Off);
    assert_eq!(
        look(&mut record, sync, 0, deployed(0, ARGOCD)),
        [Verb::Restore(json!(3))]
    );
    record
}

#[test]
fn a_wake_waits_only_for_a_sync_that_began_before_it() {
    for (sync, phase, keeps_the_count) in [
        (Sync::Running(-5), State::Waking, true),
        (Sync::Running(1), State::Waking, true),
        (Sync::Running(8), State::Awake, false),
        (Sync::Ended(-5), State::Awake, false),
        (Sync::Unreadable, State::Awake, true),
    ] {
        let mut record = restored(sync);
        look(&mut record, sync, 10, deployed(3, ARGOCD));
        assert_eq!(
            (record.sleep.phase, !record.sleep.entries.is_empty()),
            (phase, keeps_the_count),
            "{sync:?}"
        );
    }
}

#[test]
fn the_results_of_an_earlier_attempt_do_not_end_a_wake() {
    for (fields, phase) in [
        ("message: successfully synced (all tasks run)", State::Waking),
        ("message: one or more objects failed to apply", State::Waking),
        ("message: 'Retrying operation. Attempt #1'", State::Waking),
        (
            "message: waiting for healthy state of apps/Deployment/web",
            State::Awake,
        ),
        ("message: waiting for completion of hook batch/Job/test", State::Awake),
        ("message: one or more tasks are running", State::Awake),
        // Between two attempts. The next one reads the live count anew.
        ("finishedAt: '2027-01-05T08:00:05Z'", State::Awake),
    ] {
        let sync = Sync::WithResults(fields);
        let mut record = restored(sync);
        look(&mut record, sync, 10, deployed(3, ARGOCD));
        assert_eq!(record.sleep.phase, phase, "{fields}");
    }
}

#[test]
fn only_the_sleeps_own_zero_is_restored_again() {
    for (author, ignored, is_restored) in [
        (ARGOCD, "/spec/replicas", true),
        ("argocd-application-controller", "/spec/replicas", true),
        ("kubectl-edit", "/spec/replicas", false),
        // It does not ignore the count, so the zero is from Git.
        (ARGOCD, "/spec/paused", false),
    ] {
        let mut record = restored(Sync::Running(-5));
        let gitops = application(Sync::Ended(-5), ignored);
        let verbs = look_beside(&mut record, gitops, after_the_wake(10), deployed(0, author));
        assert_eq!(verbs == [Verb::Restore(json!(3))], is_restored, "{author} {ignored}");
        let is_in_history = record
            .events
            .iter()
            .any(|it| it.event.what.to_string().contains("wrote the sleep's value"));
        assert_eq!(
            (is_in_history, record.sleep.entries.is_empty()),
            (is_restored, !is_restored),
            "{author} {ignored}"
        );
    }
}

#[test]
fn a_deployer_that_keeps_writing_zero_is_not_fought() {
    for (sync, expected) in [(Sync::Ended(-5), 5), (Sync::Unreadable, 1)] {
        let mut record = restored(sync);
        let restores: usize = (1..10)
            .map(|n| look(&mut record, sync, n * 10, deployed(0, ARGOCD)).len())
            .sum();
        let gave_the_count = record
            .events
            .iter()
            .any(|it| it.event.what.to_string().ends_with("its value was 3"));
        assert_eq!((restores, gave_the_count), (expected, true), "{sync:?}");
    }
}

#[test]
fn the_count_outlives_the_wake_for_a_while_where_the_deployer_cannot_be_read() {
    for (minutes, is_restored) in [(14, true), (16, false)] {
        let mut record = restored(Sync::Unreadable);
        look(&mut record, Sync::Unreadable, minutes * 60, deployed(3, ARGOCD));
        let verbs = look(&mut record, Sync::Unreadable, minutes * 60 + 10, deployed(0, ARGOCD));
        assert_eq!(verbs == [Verb::Restore(json!(3))], is_restored, "{minutes}");
    }
}

#[test]
fn a_failed_read_of_the_deployers_loses_no_count() {
    let mut failed = GitOps::default();
    failed.unreadable.insert("Argo CD's Applications".into(), "503".into());
    let mut record = restored(Sync::Running(-5));
    look_beside(&mut record, failed, after_the_wake(10), deployed(3, ARGOCD));
    assert!(record.sleep.phase == State::Awake && record.is_needed());
    // By now the deployer shows only a later sync.
    assert_eq!(
        look(&mut record, Sync::Ended(60), 3600, deployed(0, ARGOCD)),
        [Verb::Restore(json!(3))]
    );
}

#[test]
fn an_echo_that_meets_the_next_sleep_keeps_its_count() {
    let mut record = restored(Sync::Running(-5));
    assert_eq!(look(&mut record, Sync::Ended(-5), 13 * 3600, deployed(0, ARGOCD)), []);
    assert_eq!(
        look(&mut record, Sync::Ended(-5), 24 * 3600, deployed(0, ARGOCD)),
        [Verb::Restore(json!(3))]
    );
}

#[test]
fn what_is_excluded_in_the_night_outlasts_a_sync_too() {
    let excluded = |replicas: i64| {
        let mut workload = deployed(replicas, ARGOCD);
        workload.annotations.insert("clusternap/exclude".into(), "true".into());
        workload
    };
    let mut record = asleep(Stage::Off);
    for (sync, seconds, replicas, restores) in [
        (Sync::Running(-3605), -3600, 0, 1),
        (Sync::Running(-3605), -3590, 3, 0),
        (Sync::Ended(-3605), -3500, 0, 1),
        (Sync::Ended(-3605), -3400, 3, 0),
        // No sync from before that restore is left, so this zero is meant.
        (Sync::Ended(-3000), -2900, 0, 0),
    ] {
        assert_eq!(
            look(&mut record, sync, seconds, excluded(replicas)),
            vec![Verb::Restore(json!(3)); restores],
            "{seconds}"
        );
    }
}

#[test]
fn a_sync_that_never_ends_is_reported_and_still_watched() {
    let mut record = restored(Sync::Running(-5));
    look(&mut record, Sync::Running(-5), 16 * 60, deployed(3, ARGOCD));
    assert!(
        record
            .sleep
            .trouble
            .as_ref()
            .unwrap()
            .contains("a sync of Application shop began before the wake")
    );
    assert_eq!(
        look(&mut record, Sync::Ended(-5), 3600, deployed(0, ARGOCD)),
        [Verb::Restore(json!(3))]
    );
}
