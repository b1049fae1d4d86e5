//! What all the snapshots of one pass over one cluster have in common.

use std::collections::HashSet;
use std::sync::Arc;

use crate::config::{Cluster, Config};
use crate::model::node::Quotes;
use crate::model::node::rate::Rate;
use crate::model::{Command, Time};
use crate::record::{Pause, Stored};

/// Why a run was started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Tick,
    Hint,
    Command,
    Release,
    /// The process is ending for good, and wakes what its installation put to sleep.
    Leave,
}

/// The settings and the time of a pass.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub config: &'a Config,
    pub cluster: &'a Cluster,
    pub purpose: Purpose,
    /// The pass is for `status`, `doctor` or the like, and changes nothing.
    pub only_looks: bool,
    /// The pass shows what a run would do.
    pub is_preview: bool,
    /// The time by the cluster's clock.
    pub now: Time,
    /// The time to plan for. It is `now`, unless the pass is a preview of another time.
    pub planned_time: Time,
}

impl Context<'_> {
    /// The pause as it stands. A pause that cannot be decoded may be someone's emergency stop, so it counts as one.
    pub(crate) fn pause_in_force(&self, stored: Stored<Pause>) -> Arc<Pause> {
        let pause = stored.value.unwrap_or_else(|error| Pause {
            paused: true,
            by: format!("a pause that cannot be read, as {error}"),
            ..Pause::default()
        });
        Arc::new(pause.at(self.planned_time))
    }
}

/// A place in the order in which things happened in this process. No two are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Moment(pub u64);

/// What one look at a cluster found out about the cluster as a whole.
#[derive(Clone, Default)]
pub(crate) struct ClusterState {
    pub pause: Arc<Pause>,
    /// When a tick last looked at the cluster.
    pub last_look: Option<Time>,
    /// What requests cost on the nodes that it saw.
    pub rate: Option<Rate>,
    pub quotes: Arc<Quotes>,
    /// Why this run begins no sleep: it has no file, and an installation manages the cluster.
    pub guest: Option<Arc<str>>,
    pub calls: Calls,
    /// Why the namespaces could not be read.
    pub namespace_list_error: Option<String>,
    pub taken_at: Time,
    /// When this observation began. A shared read is reused for it only if that read began later.
    pub moment: Moment,
    /// Every namespace was read, and not only one.
    pub is_whole: bool,
}

/// The namespaces that this run's commands wake. Their assets are woken before those commands are stored.
#[derive(Clone, Default)]
pub(crate) struct Calls {
    names: Arc<HashSet<String>>,
    is_for_all: bool,
}

impl Calls {
    pub(crate) fn of(commands: &[Command]) -> Self {
        let wakes = commands.iter().filter(|command| command.is_wake());
        Self {
            names: Arc::new(
                wakes
                    .filter_map(|command| command.kind.namespace())
                    .map(String::from)
                    .collect(),
            ),
            is_for_all: commands.iter().any(|command| command.kind.wakes_the_cluster()),
        }
    }

    pub(crate) fn include(&self, name: &str) -> bool {
        self.is_for_all || self.names.contains(name)
    }
}
