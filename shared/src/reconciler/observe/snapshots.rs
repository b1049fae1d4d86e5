//! Reads the records, the pause and the namespaces, and makes a snapshot of each namespace that is managed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::time::timeout;

use super::assets::observe_assets;
use super::fresh::Moment;
use super::installations::why_it_is_a_guest;
use super::links::link;
use super::snapshot::{Calls, ClusterState, Presence, Snapshot};
use crate::config::Scope;
use crate::kubernetes::{Api, ApiError, Failure, Installations, MOST_NAMESPACES, Stored, StoredState};
use crate::model::asset::AssetKind;
use crate::model::status::Heartbeat;
use crate::model::{Command, Namespace, Time};
use crate::planner;
use crate::reconciler::pass::{Pass, Purpose};
use crate::record::{Pause, Record};

/// How long a wake may wait for the ledger to say when the last tick was.
const LEDGER_GLANCE: Duration = Duration::from_secs(1);

/// A whole cluster as it was observed, with a snapshot of each managed namespace.
pub(crate) struct ClusterView {
    pub snapshots: Vec<Snapshot>,
    pub cluster_state: ClusterState,
    /// Why the namespaces could not be read. The snapshots are then only those with a wake that cannot wait.
    pub namespace_list_error: Option<String>,
    /// Namespaces that are not managed, though they have a key of ClusterNap's, each with what is wrong.
    pub strays: Vec<(Namespace, String)>,
    /// As it is stored, if `cluster_state.is_whole`.
    pub installations: Stored<Installations>,
    /// The reads of AWS that failed.
    pub warnings: Vec<String>,
    /// After a look at one namespace: a node group or a database is not up, and it may be one of this namespace's.
    has_busy_assets: bool,
}

/// Observes all namespaces, or `only` some. `commands` are for those that are named, if any.
pub(crate) async fn observe(
    pass: &Pass<'_>,
    only: Option<&[String]>,
    commands: &[Command],
) -> Result<ClusterView, ApiError> {
    let calls = Calls::of(commands);
    // A cap on wakes needs every record.
    let mut view = match only {
        Some([name]) if pass.cluster.max_waking.is_none() && AssetKind::of(name).is_none() => {
            look(pass, Some(name), &calls).await?
        }
        _ => look(pass, None, &calls).await?,
    };
    let may_let_it_sleep = commands.iter().any(|command| !command.is_wake());
    let needs_more = |it: &Snapshot| view.has_busy_assets || may_let_it_sleep || needs_the_others(pass, it);
    if !view.cluster_state.is_whole && view.snapshots.iter().any(needs_more) {
        view = look(pass, None, &calls).await?;
    }
    let ClusterView {
        snapshots,
        cluster_state,
        namespace_list_error,
        strays,
        ..
    } = &mut view;
    for snapshot in snapshots
        .iter()
        .filter(|it| matches!(it.policy.scope, Scope::Unmanaged))
    {
        strays.extend(
            snapshot
                .policy
                .warning
                .clone()
                .map(|warning| (snapshot.namespace.clone(), warning)),
        );
    }
    snapshots.retain(|it| it.stored.version.is_some() || is_opted_in(pass, it, commands));
    queue(pass, cluster_state, snapshots);
    if let Some(only) = only {
        let mut wanted: HashSet<String> = only.iter().cloned().collect();
        // Dependencies follow in the next pass, once the commands that call for them are stored.
        if commands.is_empty() {
            let named = snapshots.iter().filter(|it| wanted.contains(it.name()));
            wanted.extend(named.flat_map(|it| it.links.dependencies.clone()).collect::<Vec<_>>());
        }
        // Assets do not wait for that, because without its nodes a cluster may store nothing.
        let named = snapshots.iter().filter(|it| wanted.contains(it.name()));
        wanted.extend(
            named
                .flat_map(|it| &it.assets_down)
                .map(|it| it.namespace.clone())
                .collect::<Vec<_>>(),
        );
        snapshots.retain(|snapshot| wanted.contains(snapshot.name()));
    }
    // A hint is about a scale-back-up, a sync overwrite or a deploy that wakes. A namespace that is fully awake has none.
    if pass.purpose == Purpose::Hint {
        snapshots.retain(|it| !it.record().is_at_rest() || it.is_linked());
    }
    if namespace_list_error.is_some() {
        let is_told_to_wake = |name: &str| {
            commands
                .iter()
                .any(|it| it.is_wake() && it.order.namespace() == Some(name))
        };
        snapshots.retain(|it| {
            is_told_to_wake(it.name()) || planner::wakes_whatever_its_schedule(it.record(), &it.input(pass, pass.now()))
        });
    }
    Ok(view)
}

/// Every namespace, be it managed or not.
pub(crate) async fn observe_unmanaged_too(pass: &Pass<'_>) -> Result<ClusterView, ApiError> {
    look(pass, None, &Calls::default()).await
}
/// Before a namespace sleeps, it must be known that no other depends on it.
fn needs_the_others(pass: &Pass<'_>, snapshot: &Snapshot) -> bool {
    snapshot.is_linked() || snapshot.intent(pass).begins_sleep(&snapshot.record().sleep)
}

/// A snapshot of one namespace, or of each, be it managed or not.
async fn look(pass: &Pass<'_>, only: Option<&String>, calls: &Calls) -> Result<ClusterView, ApiError> {
    let moment = Moment::now();
    let busy_assets = OptionFuture::from(only.map(|_| pass.api.has_busy_assets()));
    let (read, last_tick, busy_assets) = futures::join!(read_cluster(pass, only), last_tick(pass), busy_assets);
    let (
        StoredState {
            mut records,
            pause,
            installations,
        },
        namespaces,
    ) = read?;
    let namespace_list_error = namespaces.as_ref().err().cloned();
    let watch = last_tick.as_ref().and_then(|tick| tick.node_watch.as_ref());
    let cluster_state = ClusterState {
        pause: in_force(pause, pass),
        last_look: last_tick.as_ref().and_then(|tick| tick.seen),
        rate: watch.and_then(|watch| watch.level.rate.clone()),
        quotes: Arc::new(watch.map(|watch| watch.quotes.clone()).unwrap_or_default()),
        guest: why_it_is_a_guest(pass, &installations).map(Arc::from),
        calls: calls.clone(),
        namespace_list_error: namespace_list_error.clone(),
        taken_at: pass.now(),
        moment,
        is_whole: only.is_none(),
    };
    let snapshot = |name: &str, presence: Presence, stored: Option<Stored<Record>>| {
        Snapshot::new(pass, name, presence, stored, cluster_state.clone())
    };
    let of_assets = records
        .extract_if(.., |name, _| AssetKind::of(name).is_some())
        .collect();
    let mut snapshots = Vec::new();
    for namespace in namespaces.unwrap_or_default() {
        let name = namespace.name.clone();
        snapshots.push(snapshot(&name, Presence::Found(namespace), records.remove(&name)));
    }
    for (name, stored) in records {
        snapshots.push(snapshot(
            &name,
            namespace_list_error.clone().map_or(Presence::Gone, Presence::Unknown),
            Some(stored),
        ));
    }
    // With the file broken, its `dependsOn` rules are unknown, and the links that are stored stand.
    if only.is_none() && namespace_list_error.is_none() && pass.env.config.error.is_none() {
        link(pass, &mut snapshots);
    }
    let mut warnings = Vec::new();
    if only.is_none() {
        let (assets, failures) = observe_assets(pass, of_assets, &mut snapshots, &cluster_state)
            .boxed()
            .await;
        snapshots.extend(assets);
        warnings = failures;
    }
    Ok(ClusterView {
        snapshots,
        cluster_state,
        namespace_list_error,
        installations,
        strays: vec![],
        warnings,
        has_busy_assets: busy_assets.is_some_and(|read| read.unwrap_or(true)),
    })
}

/// After a conflict, anything that the last decision rested on may have changed.
pub(crate) async fn observe_again(pass: &Pass<'_>, api: &Api, before: &Snapshot) -> Result<Snapshot, ApiError> {
    if before.is_asset() {
        return among_the_others(pass, api, before).await;
    }
    let moment = Moment::now();
    let (stored, pause) = futures::try_join!(api.record(before.name()), api.pause())?;
    let presence = api
        .namespace(before.name())
        .await?
        .map_or(Presence::Gone, Presence::Found);
    let cluster_state = ClusterState {
        pause: in_force(pause, pass),
        taken_at: pass.now(),
        moment,
        ..before.cluster_state.clone()
    };
    let mut snapshot = Snapshot::new(pass, before.name(), presence, stored, cluster_state);
    let is_known_to_stand_alone = before.cluster_state.is_whole && !snapshot.is_linked();
    // Its record may have lost their holds since, as a new namespace's of the same name has.
    let had_dependents = !before.links.dependents.is_empty();
    if had_dependents || (!is_known_to_stand_alone && needs_the_others(pass, &snapshot)) {
        snapshot = among_the_others(pass, api, &snapshot).await?;
    } else {
        snapshot.assets_down.clone_from(&before.assets_down);
    }
    snapshot.is_queued = before.is_queued;
    Ok(snapshot)
}

/// A new snapshot of it, from a look at the whole cluster.
async fn among_the_others(pass: &Pass<'_>, api: &Api, before: &Snapshot) -> Result<Snapshot, ApiError> {
    let whole = api
        .await_in_turn(look(pass, None, &before.cluster_state.calls).boxed())
        .await?;
    if let Some(cause) = whole.namespace_list_error.filter(|_| !before.is_asset()) {
        return Err(ApiError {
            request: "its dependencies".into(),
            failure: Failure::Transport(cause),
        });
    }
    let found = whole.snapshots.into_iter().find(|it| it.name() == before.name());
    Ok(found.unwrap_or_else(|| Snapshot::new(pass, before.name(), Presence::Gone, None, whole.cluster_state)))
}

/// A pause that cannot be decoded may be someone's emergency stop, so it counts as one.
pub(crate) fn in_force(stored: Stored<Pause>, pass: &Pass<'_>) -> Arc<Pause> {
    let pause = stored.value.unwrap_or_else(|error| Pause {
        paused: true,
        by: format!("a pause that cannot be read, as {error}"),
        ..Pause::default()
    });
    Arc::new(pause.at(pass.planned_time()))
}

/// The records are read first: one that is newer than the list of namespaces would look orphaned.
async fn read_cluster(
    pass: &Pass<'_>,
    only: Option<&String>,
) -> Result<(StoredState, Result<Vec<Namespace>, String>), ApiError> {
    let api = &pass.api;
    let (home, namespaces) = match only {
        Some(name) => {
            let installations = async {
                if pass.env.config.has_no_file {
                    api.installations().await
                } else {
                    Ok(Stored::unwritten(Installations::default()))
                }
            };
            let (record, pause, installations) = futures::try_join!(api.record(name), api.pause(), installations)?;
            let records = record.map(|record| (name.clone(), record)).into_iter().collect();
            (
                StoredState {
                    records,
                    pause,
                    installations,
                },
                api.namespace(name).await.map(Vec::from_iter),
            )
        }
        None => (api.home().await?, api.namespaces().await),
    };
    let namespaces = match namespaces {
        Ok(all) if all.len() > MOST_NAMESPACES => Err(format!(
            "the cluster has {} namespaces, past the limit of {MOST_NAMESPACES}",
            all.len()
        )),
        other => other.map_err(|error| format!("the namespaces cannot be read: {error}")),
    };
    Ok((home, namespaces))
}

async fn last_tick(pass: &Pass<'_>) -> Option<Heartbeat> {
    match timeout(LEDGER_GLANCE, pass.env.ledger?.heartbeat(&pass.cluster.name)).await {
        Ok(Ok(heartbeat)) => heartbeat,
        // No look is known of, so no saving may rest on one.
        Ok(Err(_)) | Err(_) => Some(Heartbeat {
            seen: Some(Time::UNIX_EPOCH),
            ..Heartbeat::default()
        }),
    }
}

fn is_opted_in(pass: &Pass<'_>, snapshot: &Snapshot, commands: &[Command]) -> bool {
    let is_annotated = snapshot.namespace.is_annotated();
    match snapshot.policy.scope {
        _ if snapshot.is_gone => false,
        Scope::Broken(_) | Scope::Excluded(_) if snapshot.is_asset() => true,
        Scope::Scheduled(_) => true,
        Scope::Unmanaged => false,
        // With the file broken, there is no telling which namespaces its rules would have matched.
        Scope::Broken(_) | Scope::Excluded(_) if pass.env.config.error.is_some() => {
            is_annotated
                || commands
                    .iter()
                    .any(|command| command.order.namespace() == Some(snapshot.name()))
        }
        Scope::Broken(_) | Scope::Excluded(_) => is_annotated || !snapshot.namespace.is_protected(),
    }
}

fn queue(pass: &Pass<'_>, cluster_state: &ClusterState, snapshots: &mut [Snapshot]) {
    let Some(cap) = pass.cluster.max_waking else { return };
    if cluster_state.pause.wake || matches!(pass.purpose, Purpose::Command | Purpose::Release | Purpose::Leave) {
        return;
    }
    let staying = snapshots
        .iter()
        .filter(|snapshot| !snapshot.is_gone && !snapshot.stored.deleting && !snapshot.is_asset());
    let records: Vec<&Record> = staying.map(Snapshot::record).collect();
    let held_back = planner::goal::queue::held_back(cap, &records, pass.now());
    for snapshot in snapshots {
        snapshot.is_queued = held_back.contains(snapshot.name());
    }
}
