//! Reads a cluster's node groups and databases, makes a snapshot of each, and ties them to the namespaces that use them.

use std::collections::BTreeMap;

use futures::future::OptionFuture;
use tokio::time::timeout;

use super::snapshot::{ClusterState, Presence, Snapshot};
use crate::config::Scope;
use crate::config::endpoint::Eks;
use crate::kubernetes::{REQUEST_DEADLINE, Stored};
use crate::model::asset::{Address, Asset, AssetKind, Status, USERS_TAG, WHOLE_CLUSTER_TAG};
use crate::model::status::State;
use crate::model::status::problem::Problem;
use crate::planner::assets::{self, AssetDecision, AssetInput, Surroundings, User, Users};
use crate::reconciler::pass::Pass;
use crate::record::Record;
use crate::savings::nodes::NodeInventory;
use crate::savings::nodes::pricing::Market;

/// How to reach a cluster's assets. A laptop that has only a kubeconfig goes by the record, with its own credentials.
pub(crate) fn account(pass: &Pass<'_>, address: Option<&Address>) -> Option<Eks> {
    // The region becomes part of a host name.
    let is_plain = |region: &str| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let recorded = address.filter(|it| is_plain(&it.region)).map(|it| Eks {
        name: it.eks_cluster.clone(),
        region: it.region.clone(),
        role_arn: None,
        external_id: None,
    });
    pass.cluster.eks().cloned().or(recorded)
}

/// What AWS has, or why it did not say. A kind that was not asked about has neither.
struct Holdings {
    groups: Option<Result<Vec<Asset>, String>>,
    databases: Option<Result<Vec<Asset>, String>>,
}

impl Holdings {
    async fn read(pass: &Pass<'_>, records: &BTreeMap<String, Stored<Record>>) -> Self {
        let readable = || records.values().filter_map(|stored| stored.value.as_ref().ok());
        let account = account(pass, readable().find_map(|record| record.address.as_deref()));
        let is_wanted = |kind: AssetKind| {
            let is_of_kind = |record: &Record| {
                AssetKind::of(&record.namespace).is_some_and(|it| it.is_database() == kind.is_database())
            };
            is_turned_on(pass, kind) || readable().any(|record| is_of_kind(record) && !record.is_at_rest())
        };
        let read = async |kind: AssetKind| {
            let eks = account.as_ref().ok_or("its record does not say where it is")?;
            let cloud = &pass.env.connector.cloud;
            let now = pass.env.clock.now();
            let listing = if kind.is_database() {
                cloud.databases(eks, now)
            } else {
                cloud.node_groups(eks, now)
            };
            timeout(REQUEST_DEADLINE, listing)
                .await
                .map_err(|_| "AWS did not answer in time")?
        };
        let (groups, databases) = futures::join!(
            OptionFuture::from(is_wanted(AssetKind::NodeGroup).then(|| read(AssetKind::NodeGroup))),
            OptionFuture::from(is_wanted(AssetKind::DbInstance).then(|| read(AssetKind::DbInstance)))
        );
        Self { groups, databases }
    }

    fn all(&self) -> impl Iterator<Item = &Result<Vec<Asset>, String>> {
        self.groups.iter().chain(&self.databases)
    }

    /// For a record whose asset is not among those that were read.
    fn absence(&self, name: &str) -> Presence {
        let listing = if AssetKind::of(name).is_some_and(AssetKind::is_database) {
            &self.databases
        } else {
            &self.groups
        };
        match listing {
            Some(Err(cause)) => Presence::Unknown(cause.clone()),
            Some(Ok(_)) => Presence::Gone,
            None => Presence::Unknown("this installation does not put its kind to sleep".into()),
        }
    }
}

fn is_turned_on(pass: &Pass<'_>, kind: AssetKind) -> bool {
    pass.env.config.assets.contains(&kind) && pass.cluster.eks().is_some()
}

/// The snapshots of the assets, and what could not be read. `records` are theirs, and `namespaces` are all of the
/// cluster's, which learn here what they wait for.
pub(crate) async fn observe_assets(
    pass: &Pass<'_>,
    mut records: BTreeMap<String, Stored<Record>>,
    namespaces: &mut [Snapshot],
    cluster_state: &ClusterState,
) -> (Vec<Snapshot>, Vec<String>) {
    if records.is_empty() && !AssetKind::ALL.iter().any(|kind| is_turned_on(pass, *kind)) {
        return (vec![], vec![]);
    }
    let holdings = Holdings::read(pass, &records).await;
    let mut failures: Vec<String> = holdings.all().filter_map(|read| read.as_ref().err().cloned()).collect();
    let mut snapshots = Vec::new();
    for asset in holdings.all().flatten().flatten() {
        let name = asset.name();
        let recorded = records.get(&name).and_then(|stored| stored.value.as_ref().ok());
        let is_tagged = asset
            .tags
            .get(USERS_TAG)
            .is_some_and(|tag| assets::is_for(tag, &pass.cluster.name));
        let presence = match &asset.status {
            Status::Unreadable(cause) if records.contains_key(&name) => Presence::Unknown(cause.clone()),
            Status::Unreadable(cause) => {
                failures.push(cause.clone());
                continue;
            }
            // Nothing is owed to a new one of the same name.
            _ if recorded.is_some_and(|record| record.uid != asset.uid) => Presence::Gone,
            _ if records.contains_key(&name) || (is_tagged && is_turned_on(pass, asset.kind)) => {
                Presence::Found(asset.as_namespace())
            }
            _ => continue,
        };
        let mut snapshot = new_snapshot(pass, &name, presence, records.remove(&name), cluster_state);
        if snapshot.asset.is_none() && !snapshot.is_gone {
            snapshot.asset = Some(Ok(asset.clone()));
        }
        snapshots.push(snapshot);
    }
    for (name, stored) in records {
        let presence = holdings.absence(&name);
        let is_idle_and_unread =
            matches!(presence, Presence::Unknown(_)) && stored.value.as_ref().is_ok_and(Record::is_at_rest);
        let was_asked = holdings.all().any(Result::is_err);
        if !is_idle_and_unread || was_asked {
            snapshots.push(new_snapshot(pass, &name, presence, Some(stored), cluster_state));
        }
    }
    tie(pass, &mut snapshots, namespaces, cluster_state).await;
    (snapshots, failures)
}

fn new_snapshot(
    pass: &Pass<'_>,
    name: &str,
    presence: Presence,
    stored: Option<Stored<Record>>,
    cluster_state: &ClusterState,
) -> Snapshot {
    let failure = match &presence {
        Presence::Unknown(cause) => Some(Err(cause.clone())),
        Presence::Found(_) | Presence::Gone => None,
    };
    let mut snapshot = Snapshot::new(pass, name, presence, stored, cluster_state.clone());
    snapshot.asset = failure;
    snapshot.policy.rate = None;
    snapshot
}

/// As its tags are now, or else as its record has them. `None` once it has been taken out of scope.
fn address_of(pass: &Pass<'_>, snapshot: &Snapshot) -> Option<Address> {
    let recorded = snapshot.record().address.as_deref();
    let Some(Ok(asset)) = &snapshot.asset else {
        return recorded.cloned();
    };
    let tag = asset.tags.get(USERS_TAG)?;
    // An installation that only wakes it may have another name for the cluster.
    let is_unchanged = recorded.is_some_and(|it| it.users == *tag);
    let eks = account(pass, recorded)?;
    let is_for_here = assets::is_for(tag, &pass.cluster.name) || (is_unchanged && !is_turned_on(pass, asset.kind));
    is_for_here.then(|| Address {
        id: asset.id.clone(),
        eks_cluster: eks.name,
        region: eks.region,
        users: tag.clone(),
        is_for_whole_cluster: !asset.kind.is_database() && asset.says_yes_to(WHOLE_CLUSTER_TAG),
    })
}

fn matter<'a>(pass: &'a Pass<'_>, snapshot: &'a Snapshot, address: &Address) -> Option<AssetInput<'a>> {
    let config = pass.env.config;
    let kind = snapshot.policy.asset?;
    let restraint = match &snapshot.asset {
        _ if config.error.is_some() => Some("the configuration is broken".into()),
        _ if !is_turned_on(pass, kind) => Some("this installation does not put its kind to sleep".into()),
        Some(Err(cause)) => Some(cause.clone()),
        _ => snapshot.cluster_state.namespace_list_error.clone(),
    };
    let has_peers = config.clusters.len() > 1 || !config.discover.is_empty();
    let users = match Users::parse(&address.users, kind, &pass.cluster.name, has_peers) {
        Ok(_) if address.is_for_whole_cluster => Ok(Users::All),
        _ if !is_turned_on(pass, kind) => Users::parse_for_any_cluster(&address.users),
        users => users,
    };
    Some(AssetInput {
        kind,
        asset: snapshot.asset.as_ref().and_then(|read| read.as_ref().ok()),
        record: snapshot.record(),
        users,
        is_for_whole_cluster: address.is_for_whole_cluster,
        restraint,
        installation: &config.installation,
        now: pass.planned_time(),
    })
}

fn user(pass: &Pass<'_>, snapshot: &Snapshot) -> User {
    let input = snapshot.input(pass, pass.planned_time());

    let mut user = User::of(snapshot.record(), &input, pass.preview_at.is_some());
    user.is_awake |= snapshot.cluster_state.calls.include(snapshot.name()) || snapshot.stored.value.is_err();
    user
}

async fn tie(pass: &Pass<'_>, snapshots: &mut [Snapshot], namespaces: &mut [Snapshot], cluster_state: &ClusterState) {
    count_ready_nodes(pass, snapshots).await;
    let addresses: Vec<Option<Address>> = snapshots.iter().map(|it| address_of(pass, it)).collect();
    let present = namespaces.iter().filter(|it| !it.is_gone);
    let last = addresses.iter().flatten().filter(|it| it.is_for_whole_cluster);
    let mut around = Surroundings {
        namespaces: present.map(|it| (it.name(), user(pass, it))).collect(),
        scene: None,
        pods: None,
        last_groups: last.map(|it| it.id.as_str()).collect(),
        is_preview: pass.preview_at.is_some(),
    };
    let mut rulings: Vec<Option<AssetDecision>> = Vec::new();
    let mut awaited: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (snapshot, address) in snapshots.iter().zip(&addresses) {
        let Some(matter) = address
            .as_ref()
            .filter(|_| !snapshot.is_gone)
            .and_then(|it| matter(pass, snapshot, it))
        else {
            rulings.push(None);
            continue;
        };
        let AssetDecision {
            needs_scene,
            needs_pods,
            ..
        } = assets::rule(&matter, &around);
        if needs_scene {
            around.scene = Some(read_scene(pass).await);
        }
        if needs_pods {
            let pods = pass.api.pods(&around.namespaces.keys().copied().collect()).await;
            around.pods = Some(pods.map_err(|error| format!("the pods of its namespaces cannot be read: {error}")));
        }
        rulings.push(Some(assets::rule(&matter, &around)));
        if let (Some(wait), Ok(users)) = (
            assets::awaited(matter.kind, matter.asset, matter.record, matter.now),
            &matter.users,
        ) {
            for (name, _) in around
                .namespaces
                .iter()
                .filter(|(name, user)| users.includes(name, user))
            {
                awaited.entry(name.to_string()).or_default().push(wait.clone());
            }
        }
    }
    for namespace in namespaces {
        namespace.assets_down = awaited.remove(namespace.name()).unwrap_or_default();
    }
    for ((snapshot, ruling), address) in snapshots.iter_mut().zip(rulings).zip(addresses) {
        apply(pass, snapshot, ruling, address, cluster_state);
    }
}

fn apply(
    pass: &Pass<'_>,
    snapshot: &mut Snapshot,
    ruling: Option<AssetDecision>,
    address: Option<Address>,
    cluster_state: &ClusterState,
) {
    let mut record = snapshot.record().clone();
    match ruling.filter(|_| !pass.cluster.retired) {
        Some(ruling) => {
            snapshot
                .links
                .problems
                .extend(ruling.fault.clone().map(Problem::BadAsset));
            ruling.apply(&mut snapshot.policy, &mut record);
        }
        None => {
            snapshot.policy.scope = Scope::Unmanaged;
            record.holds.automatic.clear();
            // Leaving scope ends a sleep, whichever installation began it.
            snapshot.policy.annotations = "out of scope".into();
        }
    }
    if snapshot.policy.timetable().is_some() || record.sleep.phase == State::Asleep {
        record.address = address.map(Box::new).or(record.address);
    }
    if cluster_state.pause.paused && record.is_at_rest() {
        record.holds.automatic.clear();
        record.address.clone_from(&snapshot.record().address);
    }
    if let Some(Ok(asset)) = &snapshot.asset
        && asset.kind.is_database()
    {
        let region = pass.cluster.eks().map(|eks| eks.region.as_str());
        let market = Market {
            tariff: pass.env.config.pricing.of(&pass.cluster.name),
            region,
            quotes: &cluster_state.quotes,
        };
        snapshot.policy.rate = Some(market.database_rate(&asset.servers));
    }
    snapshot.suppose(record);
}

/// Only while a group may be waiting for its nodes. If they cannot be read, none is known to be ready.
async fn count_ready_nodes(pass: &Pass<'_>, snapshots: &mut [Snapshot]) {
    let is_group = |snapshot: &Snapshot| snapshot.policy.asset == Some(AssetKind::NodeGroup);
    if !snapshots.iter().any(|it| is_group(it) && !it.record().is_at_rest()) {
        return;
    }
    let nodes = pass.api.nodes().await.unwrap_or_default();
    for snapshot in snapshots {
        if let Some(Ok(asset)) = &mut snapshot.asset
            && !asset.kind.is_database()
        {
            let own = nodes
                .iter()
                .filter(|node| node.is_managed && node.group.as_ref() == Some(&asset.id));
            asset.ready_nodes = own.filter(|node| node.is_ready && !node.is_leaving).count() as i64;
        }
    }
}

/// Unlike an explanation of the nodes, a decision to remove them can do without none of this.
async fn read_scene(pass: &Pass<'_>) -> Result<NodeInventory, String> {
    let api = &pass.api;

    let (nodes, pods, budgets, autoscaled) =
        futures::try_join!(api.nodes(), api.placed_pods(), api.budgets(), api.autoscaled_groups())
            .map_err(|error| format!("what runs on it cannot be read: {error}"))?;
    Ok(NodeInventory {
        nodes,
        pods,
        budgets,
        autoscaled,
        ..NodeInventory::default()
    })
}
