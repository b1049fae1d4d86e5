//! Gathers from a cluster what `forecast` needs. Its namespaces need not be managed.

use std::collections::BTreeSet;

use super::doctor::examine_namespace;
use super::nodes::{market, quotes_for};
use crate::config::Scope;
use crate::model::status::advice::Verdict;
use crate::model::text::{count, some_of};
use crate::planner::{Reading, Reads, Snapshot, Workloads};
use crate::reconciler::observe::reader::Reader;
use crate::reconciler::pass::Pass;
use crate::savings::forecast::{self, Outlook, Subject};
use crate::savings::nodes::pricing;
use crate::savings::requests;
use crate::schedule::{Schedule, Timetable, Window, Zone};

/// With a `trial`, every namespace that could sleep has that schedule.
pub(crate) async fn forecast_of(pass: &Pass<'_>, mut snapshots: Vec<Snapshot>, trial: Option<&Timetable>) -> Outlook {
    snapshots.retain(|it| !it.is_gone && !it.namespace.is_protected() && it.is_namespace());
    let any_hours = Timetable::single("", Schedule::awake_in(vec![Window::NEVER], Zone::UTC));
    for snapshot in &mut snapshots {
        let tried =
            pass.env
                .config
                .policy_on_trial(&pass.cluster.name, &snapshot.namespace, trial.unwrap_or(&any_hours));
        // A namespace that is excluded lacks more than a schedule.
        if trial.is_some() || matches!(tried.scope, Scope::Excluded(_)) {
            snapshot.policy = tried;
        }
    }
    let reader = Reader::new(pass, &snapshots);
    let all_reads = reader.workloads(&Vec::from_iter(&snapshots), Reading::Everything).await;
    let mut subjects = Vec::new();
    for (snapshot, reads) in snapshots.iter().zip(all_reads) {
        subjects.push(subject(&reader, snapshot, reads).await);
    }

    let failures: BTreeSet<String> = subjects
        .iter()
        .flat_map(|subject| failed_reads(&subject.listing))
        .collect();
    let mut outlook = Outlook {
        cluster: pass.cluster.name.clone(),
        is_incomplete: !failures.is_empty(),
        warnings: failures.into_iter().chain(doubts(&subjects)).take(10).collect(),
        ..Outlook::default()
    };
    match pass.api.nodes().await {
        Ok(nodes) => {
            let quotes = quotes_for(pass, &nodes, &[], &Default::default()).await;
            outlook.rate = market(pass, &quotes).level(&nodes).rate;
            outlook.warnings.extend(pricing::failure(&outlook.cluster, &quotes));
        }
        Err(error) => outlook
            .warnings
            .push(format!("cannot list the nodes, so their prices are not used: {error}")),
    }
    for (subject, sleep) in subjects.iter().zip(forecast::sleeps(&subjects, pass.now())) {
        if !subject.listing.workloads.is_empty() {
            outlook.namespaces.push(forecast::assess(subject, &sleep));
        }
    }
    outlook
}

async fn subject<'a>(reader: &Reader<'_>, snapshot: &'a Snapshot, Reads { mut listing, .. }: Reads) -> Subject<'a> {
    let mut advice = Vec::new();
    if !listing.workloads.is_empty() {
        listing.backends = reader.backends(snapshot).await;
        advice = examine_namespace(reader, snapshot, &listing, &Default::default())
            .await
            .workloads;
        listing.workloads = requests::by_day(snapshot.record(), &listing.workloads);
        reader.note_minimums(snapshot, &mut listing).await;
    }
    Subject {
        namespace: &snapshot.namespace,
        policy: &snapshot.policy,
        listing,
        advice,
    }
}

fn failed_reads(listing: &Workloads) -> Vec<String> {
    let unlisted = listing
        .unreadable
        .iter()
        .map(|(kind, cause)| format!("cannot list {kind} objects: {cause}"));
    let guards = listing.backends.failure().into_iter();
    unlisted
        .chain(guards.map(|cause| format!("cannot read a safety check: {cause}")))
        .collect()
}

/// What makes the forecast an upper bound.
fn doubts(subjects: &[Subject<'_>]) -> Vec<String> {
    let scheduled = || {
        subjects
            .iter()
            .filter(|it| it.policy.timetable().is_some() && !it.listing.workloads.is_empty())
    };
    let mut doubts = Vec::new();
    let used: Vec<&String> = scheduled()
        .filter(|it| it.policy.idle_after.is_some())
        .map(|it| &it.namespace.name)
        .collect();
    if !used.is_empty() {
        doubts.push(format!(
            "these also stay awake when they are used, and so will save less: {}",
            some_of(used.iter())
        ));
    }
    let unknown = scheduled()
        .flat_map(|it| &it.advice)
        .filter(|advice| advice.verdict == Verdict::Unknown)
        .count();
    if unknown > 0 {
        doubts.push(format!(
            "it is not known whether GitOps would undo the sleep of {}, counted here as saved",
            count(unknown, "workload")
        ));
    }
    doubts
}
