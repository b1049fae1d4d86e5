//! Tells each workload that is not ready what keeps its pods from starting.

use std::collections::HashMap;

use super::usage::PodsByWorkload;
use super::workloads::Workloads;
use crate::model::Workload;
use crate::model::kind::Runs;
use crate::model::workload::delay::{Delay, DelayKind};
use crate::model::workload::pod::Pod;
use crate::model::workload::share_pods;

/// Whether a workload lacks pods for a reason that only an Event can give. A StatefulSet or a DaemonSet has no
/// condition for a pod that it could not create.
fn lacks_pods_in_silence(workload: &Workload, pods: &[&Pod]) -> bool {
    let is_short = (pods.len() as i64) < workload.replicas && pods.iter().all(|pod| pod.delay.is_none());
    is_short && workload.kind.traits().runs == Runs::Pods && !workload.kind.needs_crd() && !workload.status_is_behind
}

/// Whether `note_delays` needs the namespace's `FailedCreate` Events.
pub(crate) fn needs_events(listing: &Workloads, pods: &[Pod]) -> bool {
    let owned = PodsByWorkload::of(listing, pods).owned;
    let mut starting = listing.workloads.iter().filter(|it| !it.is_ready());
    starting.any(|it| lacks_pods_in_silence(it, owned.get(&it.id).map_or(&[], Vec::as_slice)))
}

/// `failed_creates` has the message of the latest `FailedCreate` Event of each workload, by its UID.
pub(crate) fn note_delays(listing: &mut Workloads, pods: &[Pod], failed_creates: &HashMap<String, String>) {
    let owned = PodsByWorkload::of(listing, pods).owned;
    let has_stopping_pods = pods.iter().any(|pod| pod.live.is_stopping);
    for workload in listing.workloads.iter_mut().filter(|it| !it.is_ready()) {
        let own = owned.get(&workload.id).map_or(&[][..], Vec::as_slice);
        let from_event = failed_creates
            .get(&workload.uid)
            .filter(|_| lacks_pods_in_silence(workload, own))
            .map(|message| Delay::of_failed_create(message));
        let from_condition = workload.delay.take().map(|delay| *delay);
        let all = from_condition
            .into_iter()
            .chain(from_event)
            .chain(delays_of_newest(own));
        let Some(mut delay) = all.rev().max_by_key(|delay| delay.kind) else {
            continue;
        };
        // A new spec may be the fix. And pods that are still stopping give their quota back when they have gone.
        if workload.status_is_behind || (has_stopping_pods && delay.is_a_full_quota()) {
            delay.kind = DelayKind::Starting;
        }
        workload.delay = Some(Box::new(delay));
    }
    share_pods(&mut listing.workloads);
    listing.has_delays = true;
}

/// After a deploy, the pods of the old ReplicaSet say nothing of whether the workload will start.
fn delays_of_newest(pods: &[&Pod]) -> Vec<Delay> {
    let newest = pods.iter().max_by_key(|pod| pod.created).map(|pod| &pod.live.owner);
    let current = pods.iter().filter(|pod| Some(&pod.live.owner) == newest);
    current.filter_map(|pod| pod.delay.clone()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Kind;

    #[test]
    fn a_delay_lasts_only_where_waiting_cannot_end_it() {
        let pod = |owner: &str, second: u8, reason: &str| {
            let owner = json!({"controller": true, "kind": "ReplicaSet", "name": owner});
            let metadata =
                json!({"ownerReferences": [owner], "creationTimestamp": format!("2027-01-04T08:00:0{second}Z")});
            let status = json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
            Pod::parse(&json!({"metadata": metadata, "status": status}))
        };
        let mut stopping = pod("other-1", 0, "");
        stopping.live.is_stopping = true;
        let quota = "pods \"web-0\" is forbidden: exceeded quota: cap";
        let events = HashMap::from([("u".to_string(), quota.to_string())]);
        let broken = || pod("web-1", 1, "ErrImagePull");
        for (story, kind, observed, pods, is_lasting) in [
            (
                "a failed pull",
                "Deployment",
                2,
                vec![pod("web-1", 2, "ContainerCreating"), broken()],
                true,
            ),
            (
                "a deploy since",
                "Deployment",
                2,
                vec![broken(), pod("web-2", 2, "ContainerCreating")],
                false,
            ),
            ("a spec that is not seen yet", "Deployment", 1, vec![broken()], false),
            ("an Event", "StatefulSet", 2, vec![], true),
            ("a quota that is being freed", "StatefulSet", 2, vec![stopping], false),
        ] {
            let metadata = json!({"name": "web", "uid": "u", "generation": 2});
            let object =
                json!({"metadata": metadata, "spec": {"replicas": 2}, "status": {"observedGeneration": observed}});
            let mut listing = Workloads {
                workloads: vec![Workload::parse(&Kind::named(kind).unwrap(), &object)],
                ..Workloads::default()
            };
            assert_eq!(needs_events(&listing, &pods), kind == "StatefulSet", "{story}");
            note_delays(&mut listing, &pods, &events);
            assert_eq!(
                listing.workloads[0]
                    .delay
                    .as_ref()
                    .unwrap()
                    .is_lasting(crate::model::Time::UNIX_EPOCH),
                is_lasting,
                "{story}"
            );
        }
    }
}
