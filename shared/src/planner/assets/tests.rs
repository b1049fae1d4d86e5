use serde_json::{Value, json};

use super::*;
use crate::model::asset::Sizes;
use crate::model::node::{Node, PlacedPod};
use crate::model::time::at;
use crate::model::workload::pod::LivePod;
use crate::savings::nodes::{AutoscaledGroup, Budget, NodeInventory};

const NOW: &str = "2027-01-04T20:00";

fn asleep_until(time: Option<&str>) -> User {
    User {
        has_a_bedtime: true,
        wakes_at: time.map(at),
        ..User::default()
    }
}

/// Why it stays up, or when it is to wake.
fn outcome(asset: &Asset, tag: &str, user: User, inventory: NodeInventory) -> Result<Option<Time>, String> {
    let live = |pod: &PlacedPod| {
        (
            pod.namespace.clone(),
            vec![LivePod {
                maker: Default::default(),
                name: pod.name.clone(),
                owner: None,
                is_stopping: pod.is_deleting,
            }],
        )
    };
    let is_for_whole_cluster = asset.id == "system";
    let input = AssetInput {
        kind: asset.kind,
        asset: Some(asset),
        record: &Record::default(),
        users: Users::parse(tag, asset.kind, "dev", false),
        is_for_whole_cluster,
        restraint: None,
        installation: "local",
        now: at(NOW),
    };
    let always = User {
        is_awake: true,
        ..User::default()
    };
    let around = Surroundings {
        namespaces: [("shop", user), ("tools", always.clone()), ("kube-system", always)].into(),
        reads: &AssetReads {
            pods: Observed::Known(inventory.pods.iter().map(live).collect()),
            inventory: Observed::Known(inventory),
            nodes: Observed::NotRead,
        },
        last_groups: vec!["system"],
        is_preview: false,
    };
    let decision = decide(&input, &around).unwrap();
    match decision.scope {
        Scope::Excluded(why) => Err(why.to_string()),
        _ => Ok(decision.hold.and_then(|hold| hold.from)),
    }
}

fn check(story: &str, found: Result<Option<Time>, String>, expected: Result<Option<&str>, &str>) {
    match (found, expected) {
        (Ok(wake), Ok(time)) => assert_eq!(wake, time.map(at), "{story}"),
        (Err(why), Err(part)) => assert!(why.contains(part), "{story}: {why}"),
        other => panic!("{story}: {other:?}"),
    }
}

#[test]
fn a_database_stops_only_when_all_its_namespaces_sleep_for_long_enough() {
    let up = Asset::new(AssetKind::DbInstance, "db", Status::Running);
    let night = || asleep_until(Some("2027-01-05T08:00"));
    let with_status = |status| Asset { status, ..up.clone() };
    let replica = Asset {
        hindrance: Some("a read replica".into()),
        ..up.clone()
    };
    for (story, asset, tag, user, expected) in [
        ("a night", &up, "shop", night(), Ok(Some("2027-01-05T07:40"))),
        (
            "as people write it",
            &up,
            " Dev/Shop,shop ",
            night(),
            Ok(Some("2027-01-05T07:40")),
        ),
        ("no end", &up, "all", asleep_until(None), Ok(None)),
        (
            "two hours",
            &up,
            "shop",
            asleep_until(Some("2027-01-04T22:00")),
            Err("within 2h"),
        ),
        (
            "a little more",
            &up,
            "shop",
            asleep_until(Some("2027-01-04T22:01")),
            Ok(Some("2027-01-04T21:41")),
        ),
        ("one is awake", &up, "shop tools", night(), Err("tools is awake")),
        (
            "a pod is left",
            &up,
            "shop",
            User {
                has_pods_left: true,
                ..night()
            },
            Err("left running in shop"),
        ),
        ("a slip", &up, "shpo", night(), Err("did you mean `shop`")),
        (
            "two clusters",
            &up,
            "dev/shop qa/shop",
            night(),
            Err("also names the cluster qa"),
        ),
        ("an empty tag", &up, "", night(), Err("is empty")),
        (
            "someone else's stop",
            &with_status(Status::Stopped),
            "shop",
            night(),
            Err("will not be woken"),
        ),
        (
            "a backup",
            &with_status(Status::Busy("backing-up".into())),
            "shop",
            night(),
            Err("backing-up"),
        ),
        ("a replica", &replica, "shop", night(), Err("read replica")),
    ] {
        check(story, outcome(asset, tag, user, NodeInventory::default()), expected);
    }
    assert!(
        Users::parse("shop", AssetKind::DbInstance, "dev", true)
            .unwrap_err()
            .to_string()
            .contains("as in dev/shop")
    );
    assert_eq!(
        ["shop", "dev/shop", "qa/shop", "None"].map(|tag| is_for(tag, "dev")),
        [true, true, false, false]
    );
}

#[test]
fn a_group_shrinks_only_when_its_pods_may_go() {
    let pod = |namespace: &str, app: &str, owner: Option<&str>, annotations: Value| {
        let owners = Vec::from_iter(owner.map(|kind| json!({"kind": kind, "name": "o", "controller": true})));
        let metadata = json!({"name": app, "namespace": namespace, "labels": {"k8s-app": app}, "annotations": annotations, "ownerReferences": owners});
        PlacedPod::parse(&json!({"metadata": metadata, "spec": {"nodeName": "n"}}))
    };
    let managed = |namespace: &str, app: &str| pod(namespace, app, Some("ReplicaSet"), json!({}));
    let evictable = |owner| {
        pod(
            "tools",
            "cache",
            owner,
            json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}),
        )
    };
    let node = |name: &str, group: &str| Node {
        name: name.into(),
        group: Some(group.into()),
        is_managed: true,
        ..Node::default()
    };
    let on = |group: &str, pods: Vec<PlacedPod>| NodeInventory {
        nodes: vec![node("n", group)],
        pods,
        ..NodeInventory::default()
    };
    let budget = |allowed: i64| {
        vec![Budget::parse(
            &json!({"metadata": {"name": "b", "namespace": "kube-system"}, "spec": {"selector": {}}, "status": {"disruptionsAllowed": allowed}}),
        )]
    };
    let two = || vec![managed("kube-system", "metrics"), managed("kube-system", "metrics")];
    let dns = || vec![managed("kube-system", "kube-dns")];
    let autoscaled = |name: &str| {
        Some(vec![AutoscaledGroup {
            name: name.into(),
            minimum: 0,
        }])
    };
    let usual = Ok(Some("2027-01-05T07:50"));
    for (story, group, inventory, expected) in [
        (
            "a DaemonSet",
            "apps",
            on("apps", vec![pod("logs", "agent", Some("DaemonSet"), json!({}))]),
            usual,
        ),
        (
            "another's pod",
            "apps",
            on("apps", vec![managed("tools", "wiki")]),
            Err("the pod tools/wiki runs on it"),
        ),
        (
            "a pod elsewhere",
            "apps",
            on("other", vec![managed("tools", "wiki")]),
            usual,
        ),
        (
            "a pod that may go",
            "apps",
            on("apps", vec![evictable(Some("ReplicaSet"))]),
            usual,
        ),
        (
            "a bare pod",
            "apps",
            on("apps", vec![evictable(None)]),
            Err("runs on it"),
        ),
        (
            "a Job",
            "apps",
            on("apps", vec![evictable(Some("Job"))]),
            Err("runs on it"),
        ),
        (
            "ClusterNap itself",
            "apps",
            on("apps", vec![managed("clusternap", "serve")]),
            Err("runs on it"),
        ),
        (
            "a pod that is stopping",
            "apps",
            on(
                "apps",
                vec![PlacedPod {
                    is_deleting: true,
                    ..managed("shop", "web")
                }],
            ),
            Err("still stopping"),
        ),
        (
            "a budget for one of two",
            "apps",
            NodeInventory {
                budgets: budget(1),
                ..on("apps", two())
            },
            Err("budget kube-system/b"),
        ),
        (
            "a budget for both",
            "apps",
            NodeInventory {
                budgets: budget(2),
                ..on("apps", two())
            },
            usual,
        ),
        (
            "an autoscaler",
            "apps",
            NodeInventory {
                autoscaled: autoscaled("eks-apps-1"),
                ..on("apps", vec![])
            },
            Err("Cluster Autoscaler manages it"),
        ),
        (
            "another's autoscaler",
            "apps",
            NodeInventory {
                autoscaled: autoscaled("eks-db-1"),
                ..on("apps", vec![])
            },
            usual,
        ),
        (
            "its own pod, even for the whole cluster",
            "system",
            on("system", vec![managed("clusternap", "clusternap")]),
            Err("ClusterNap itself"),
        ),
        ("CoreDNS", "apps", on("apps", dns()), Err("runs CoreDNS")),
        (
            "the whole cluster",
            "system",
            NodeInventory {
                budgets: budget(0),
                ..on("system", dns())
            },
            Ok(Some("2027-01-05T07:45")),
        ),
        (
            "not yet the last",
            "system",
            NodeInventory {
                nodes: vec![node("n", "system"), node("m", "apps")],
                ..on("system", dns())
            },
            Err("the node m is still up"),
        ),
    ] {
        let asset = Asset {
            sizes: Sizes { min: 1, desired: 2 },
            ..Asset::new(AssetKind::NodeGroup, group, Status::Running)
        };
        check(
            story,
            outcome(&asset, "all", asleep_until(Some("2027-01-05T08:00")), inventory),
            expected,
        );
    }
}

#[test]
fn a_database_stays_up_while_any_pod_runs_in_its_namespaces() {
    let database = Asset::new(AssetKind::DbInstance, "db", Status::Running);
    for (tag, namespace, is_deleting, expected) in [
        ("shop", "shop", false, Err("the pod shop/web runs")),
        ("shop", "shop", true, Err("is still stopping")),
        ("shop", "tools", false, Ok(None)),
        ("all", "tools", false, Err("if tools does not use it")),
        ("all", "kube-system", false, Ok(None)),
    ] {
        let pod = PlacedPod {
            namespace: namespace.into(),
            name: "web".into(),
            is_deleting,
            ..PlacedPod::default()
        };
        let inventory = NodeInventory {
            pods: vec![pod],
            ..NodeInventory::default()
        };
        check(
            &format!("{tag} {namespace}"),
            outcome(&database, tag, asleep_until(None), inventory),
            expected,
        );
    }
}
