//! Which of a cluster's namespaces and assets a pass works on.

use std::collections::HashSet;

use super::context::{Context, Purpose};
use super::snapshot::Snapshot;
use crate::config::Scope;
use crate::model::{Command, CommandKind, Time};
use crate::planner::goal::intent::wakes_whatever_its_schedule;
use crate::planner::goal::queue;
use crate::record::Record;

/// Whether a decision on a namespace is known to depend on other namespaces.
pub(crate) fn is_linked(snapshot: &Snapshot) -> bool {
    let record = snapshot.record();
    let is_needed = record
        .holds
        .automatic
        .iter()
        .any(|hold| hold.holder.is_dependent() && hold.from.is_none());
    let has_dependencies =
        !snapshot.policy.depends_on.is_empty() || record.sleeps().any(|sleep| !sleep.depends_on.is_empty());
    is_needed || has_dependencies || !record.waits.awaited.is_empty()
}

/// Whether a look at this namespace alone is too little. Before a sleep, it must be known that nothing depends on it.
pub(crate) fn needs_the_others(snapshot: &Snapshot, commands: &[Command], now: Time) -> bool {
    let may_let_it_sleep = commands.iter().any(|command| !command.is_wake());
    may_let_it_sleep || is_linked(snapshot) || snapshot.begins_a_sleep(now)
}

/// The same for a namespace that is read again after a conflict. `before` is its earlier snapshot.
pub(crate) fn needs_the_others_again(before: &Snapshot, snapshot: &Snapshot, now: Time) -> bool {
    let is_known_to_stand_alone = before.cluster_state.is_whole && !is_linked(snapshot);
    // Its record may have lost their holds since, as a new namespace's of the same name has.
    let had_dependents = !before.links.dependents.is_empty();
    had_dependents || (!is_known_to_stand_alone && needs_the_others(snapshot, &[], now))
}

/// Keeps the snapshots that a pass is for: all that are managed, or `only` some and what their wakes wait for.
pub(crate) fn select(
    context: &Context<'_>,
    snapshots: &mut Vec<Snapshot>,
    only: Option<&[String]>,
    commands: &[Command],
) {
    snapshots.retain(|it| it.stored.version.is_some() || needs_a_record(context, it, commands));
    queue(context, snapshots);
    if let Some(only) = only {
        let mut wanted: HashSet<String> = only.iter().cloned().collect();
        // Dependencies follow in the next pass, once the commands that call for them are stored.
        if commands.is_empty() {
            let named = snapshots.iter().filter(|it| wanted.contains(it.name()));
            wanted.extend(Vec::from_iter(named.flat_map(|it| it.links.dependencies.clone())));
        }
        // Assets do not wait for that, because without its nodes a cluster may store nothing.
        let named = snapshots.iter().filter(|it| wanted.contains(it.name()));
        wanted.extend(Vec::from_iter(
            named.flat_map(|it| &it.assets_down).map(|it| it.namespace.clone()),
        ));
        snapshots.retain(|it| wanted.contains(it.name()));
    }
    // A hint is about a scale-back-up, a sync overwrite or a deploy that wakes. A namespace that is fully awake has none.
    if context.purpose == Purpose::Hint {
        snapshots.retain(|it| !it.record().is_at_rest() || is_linked(it));
    }
    // If the namespaces cannot be read, only the wakes that cannot wait go on.
    snapshots.retain(|it| {
        let is_told_to_wake = || {
            commands
                .iter()
                .any(|command| command.is_wake() && command.kind.namespace() == Some(it.name()))
        };
        it.cluster_state.namespace_list_error.is_none()
            || is_told_to_wake()
            || wakes_whatever_its_schedule(it.record(), &it.input(context.now))
    });
}

/// Whether a namespace or an asset that has no record is worked on all the same.
fn needs_a_record(context: &Context<'_>, snapshot: &Snapshot, commands: &[Command]) -> bool {
    let is_annotated = snapshot.namespace.is_annotated();
    match snapshot.policy.scope {
        _ if snapshot.is_gone => false,
        Scope::Scheduled(_) | Scope::OnDemand(_) | Scope::FollowsUsers | Scope::WakeOnly(_) => true,
        Scope::Broken(_) | Scope::Excluded(_) if !snapshot.is_namespace() => true,
        // Another installation may schedule it, and learns of its dependents only from their holds.
        Scope::Unmanaged => !snapshot.record().holds.automatic.is_empty() && !snapshot.cluster_state.pause.paused,
        // With the file broken, there is no telling which namespaces its rules would have matched.
        Scope::Broken(_) | Scope::Excluded(_) if context.config.error.is_some() => {
            is_annotated || commands.iter().any(|it| it.kind.namespace() == Some(snapshot.name()))
        }
        Scope::Broken(_) | Scope::Excluded(_) => is_annotated || !snapshot.namespace.is_protected(),
    }
}

/// Marks the namespaces whose scheduled wake must wait for the cluster's cap.
fn queue(context: &Context<'_>, snapshots: &mut [Snapshot]) {
    let Some(cap) = context.cluster.max_waking else { return };
    let wakes_everything = snapshots.iter().any(|it| it.cluster_state.pause.wake);
    if wakes_everything || !matches!(context.purpose, Purpose::Tick | Purpose::Hint) {
        return;
    }
    let staying = snapshots
        .iter()
        .filter(|it| !it.is_gone && !it.stored.deleting && it.is_namespace());
    let records: Vec<&Record> = staying.map(Snapshot::record).collect();
    let held_back = queue::held_back(cap, &records, context.now);
    for snapshot in snapshots {
        snapshot.is_queued = held_back.contains(snapshot.name());
    }
}

/// Whether a run may write for a snapshot. A run that only wakes keeps away from another installation's work.
/// `commands` are all that the run was given.
pub(crate) fn may_work_on(context: &Context<'_>, snapshot: &Snapshot, commands: &[Command]) -> bool {
    let record = snapshot.record();
    match context.purpose {
        // After `release`, an installation has yet to put its name back, so this run could not know of it.
        Purpose::Command if context.config.has_no_file && commands.iter().any(|it| it.kind == CommandKind::Unpause) => {
            false
        }
        Purpose::Command | Purpose::Release => true,
        Purpose::Leave => snapshot.is_ours(),
        Purpose::Tick | Purpose::Hint if context.cluster.retired => snapshot.is_namespace() || snapshot.is_ours(),
        Purpose::Tick | Purpose::Hint => {
            let has_only_notes =
                record.is_at_rest() && (record.sleep.dry_run.meter.is_some() || record.sleep.deferral.is_some());
            snapshot.cluster_state.guest.is_none() || !has_only_notes
        }
    }
}
