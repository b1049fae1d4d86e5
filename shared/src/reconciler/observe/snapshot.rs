//! One namespace as it was observed: all that decides what should be true of it.

use std::collections::HashSet;
use std::sync::Arc;

use super::fresh::Moment;
use super::installations::{GUEST, restrict_to_waking};
use crate::config::{Policy, Scope};
use crate::kubernetes::Stored;
use crate::model::asset::Asset;
use crate::model::node::Quotes;
use crate::model::node::rate::Rate;
use crate::model::status::problem::Problem;
use crate::model::status::{State, Summary};
use crate::model::{Command, Namespace, Time};
use crate::planner::groups::Groups;
use crate::planner::holds::activity;
use crate::planner::holds::dependencies::Links;
use crate::planner::{self, Intent, PlanInput, Workloads};
use crate::reconciler::pass::{Pass, Purpose};
use crate::record::{Awaited, Pause, Record};

/// What the snapshots of one observation have in common.
#[derive(Clone)]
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
    /// Whatever else a decision reads must be newer than this.
    pub moment: Moment,
    /// Every namespace was read, and not only one.
    pub is_whole: bool,
}

impl ClusterState {
    /// Whose sleeps this run takes for its own.
    pub(crate) fn installation<'a>(&self, pass: &'a Pass<'_>) -> &'a str {
        match self.guest {
            Some(_) => GUEST,
            None => &pass.env.config.installation,
        }
    }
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
                    .filter_map(|command| command.order.namespace())
                    .map(String::from)
                    .collect(),
            ),
            is_for_all: commands.iter().any(|command| command.order.wakes_the_cluster()),
        }
    }

    pub(crate) fn include(&self, name: &str) -> bool {
        self.is_for_all || self.names.contains(name)
    }
}

/// What reading a namespace gave.
pub(crate) enum Presence {
    Found(Namespace),
    Gone,
    /// Why it could not be read.
    Unknown(String),
}

/// One namespace as it was observed: its metadata, its policy and its record.
pub(crate) struct Snapshot {
    pub namespace: Namespace,
    pub policy: Policy,
    pub stored: Stored<Record>,
    /// Takes the place of a stored record that cannot be read, is of an earlier namespace of this name, or lacks a hold.
    stand_in: Option<Box<Record>>,
    pub is_gone: bool,
    /// The cluster's cap on waking namespaces holds it back.
    pub is_queued: bool,
    pub links: Links,
    /// The node groups and databases that it uses, and that are not up.
    pub assets_down: Vec<Awaited>,
    /// Set when it stands for one of those: what AWS said, or why that is unknown.
    pub asset: Option<Result<Asset, String>>,
    pub cluster_state: ClusterState,
}

/// Takes a namespace out of scope. A sleep of this installation ends with a reason that the history can show.
fn retire(policy: &mut Policy, record: Option<&Record>, installation: &str) {
    let sleeps = record
        .into_iter()
        .flat_map(Record::sleeps)
        .filter(|sleep| sleep.phase == State::Asleep);
    let owners: HashSet<&str> = sleeps.map(|sleep| sleep.installation.as_str()).collect();
    policy.scope = if owners == HashSet::from([installation]) {
        Scope::Excluded("ClusterNap has stopped managing this cluster".into())
    } else {
        Scope::Unmanaged
    };
    policy.idle_after = None;
    policy.depends_on.clear();
}

impl Snapshot {
    pub(crate) fn new(
        pass: &Pass<'_>,
        name: &str,
        presence: Presence,
        stored: Option<Stored<Record>>,
        cluster_state: ClusterState,
    ) -> Self {
        let config = pass.env.config;
        let recorded_uid = stored
            .as_ref()
            .and_then(|it| it.value.as_ref().ok())
            .map(|record| record.uid.clone());
        let as_recorded = Namespace {
            name: name.into(),
            uid: recorded_uid.unwrap_or_default(),
            ..Namespace::default()
        };
        let (namespace, is_gone, unreadable) = match presence {
            Presence::Found(namespace) => {
                let is_going = namespace.terminating;
                (namespace, is_going, None)
            }
            Presence::Gone => (as_recorded, true, None),
            Presence::Unknown(cause) => (as_recorded, false, Some(cause)),
        };
        let mut policy = config.policy(&pass.cluster.name, &namespace);
        policy.rate.clone_from(&cluster_state.rate);
        let installation = cluster_state.installation(pass);
        let blank = || Record::new(name, &namespace.uid, installation);
        let stored = stored.unwrap_or_else(|| Stored::unwritten(blank()));
        let stand_in = stored.value.is_err().then(|| Box::new(blank()));
        if let Some(cause) = unreadable {
            policy.scope = Scope::Broken(cause);
            policy.labels = None;
        } else if pass.cluster.retired {
            retire(&mut policy, stored.value.as_ref().ok(), installation);
        } else if let (Some(why), Ok(record)) = (&cluster_state.guest, &stored.value)
            && (!pass.env.only_looks || pass.preview_at.is_some())
        {
            restrict_to_waking(&mut policy, record, why, pass.planned_time());
        }
        let mut snapshot = Self {
            namespace,
            policy,
            stored,
            stand_in,
            is_gone,
            is_queued: false,
            links: Links::default(),
            assets_down: vec![],
            asset: None,
            cluster_state,
        };
        if !is_gone && snapshot.record().uid != snapshot.namespace.uid {
            let input = snapshot.input(pass, pass.now());
            snapshot.suppose(planner::record_for_successor(
                snapshot.record(),
                &snapshot.namespace,
                &input,
            ));
        }
        if snapshot.policy.idle_after.is_some() || !snapshot.record().holds.automatic.is_empty() {
            let mut record = snapshot.record().clone();
            activity::note_what_is_known(
                &mut record,
                &snapshot.input(pass, pass.now()),
                snapshot.namespace.created,
            );
            snapshot.suppose(record);
        }
        snapshot
    }

    /// Whether a decision on it is known to depend on other namespaces.
    pub(crate) fn is_linked(&self) -> bool {
        let record = self.record();
        let is_needed = record.holds.automatic.iter().any(|need| need.holder.is_dependent());
        is_needed || !self.policy.depends_on.is_empty() || !record.waits.awaited.is_empty()
    }

    /// The record to plan from.
    pub(crate) fn record(&self) -> &Record {
        static NONE: std::sync::LazyLock<Record> = std::sync::LazyLock::new(Record::default);
        self.stand_in
            .as_deref()
            .or(self.stored.value.as_ref().ok())
            .unwrap_or(&NONE)
    }

    /// Goes on from a record that has not been stored.
    pub(crate) fn suppose(&mut self, record: Record) {
        if *self.record() != record {
            self.stand_in = Some(Box::new(record));
        }
    }

    /// The same, after a write of the record.
    pub(crate) fn with_stored(self, stored: Stored<Record>) -> Self {
        Self {
            stored,
            stand_in: None,
            ..self
        }
    }

    /// An asset's one workload. `None` for a namespace.
    pub(crate) fn asset_as_seen(&self) -> Option<Workloads> {
        let kind = self.policy.asset?;
        let mut seen = Workloads {
            backends: Some(Ok(vec![])),
            ..Workloads::default()
        };
        match &self.asset {
            Some(Ok(asset)) => seen.workloads.push(asset.as_workload()),
            Some(Err(cause)) => drop(seen.unreadable.insert(kind.title().into(), cause.clone())),
            None => {}
        }
        Some(seen)
    }

    pub(crate) fn is_asset(&self) -> bool {
        self.policy.asset.is_some()
    }

    /// Whether this run's installation began its current or last sleep, or that of one of its shifts.
    pub(crate) fn is_ours(&self, pass: &Pass<'_>) -> bool {
        let installation = self.cluster_state.installation(pass);
        self.record().sleeps().any(|sleep| sleep.installation == installation)
    }

    pub(crate) fn name(&self) -> &str {
        &self.namespace.name
    }

    pub(crate) fn input<'a>(&'a self, pass: &'a Pass<'_>, now: Time) -> PlanInput<'a> {
        PlanInput {
            now,
            installation: self.cluster_state.installation(pass),
            policy: &self.policy,
            pause: &self.cluster_state.pause,
            gone: self.is_gone,
            releasing: self.stored.deleting || pass.purpose == Purpose::Release,
            queued: self.is_queued,
            last_look: self.cluster_state.last_look,
        }
    }

    pub(crate) fn intent(&self, pass: &Pass<'_>) -> Intent {
        planner::intent(self.record(), &self.input(pass, pass.now()))
    }

    pub(crate) fn record_problem(&self) -> Option<Problem> {
        self.stored
            .value
            .as_ref()
            .err()
            .map(|error| Problem::UnreadableRecord(error.to_string()))
    }

    /// Whether it belongs in a list of managed namespaces.
    pub(crate) fn is_shown(&self) -> bool {
        let is_managed = !matches!(self.policy.scope, Scope::Unmanaged);
        self.stored.value.is_err()
            || (!self.is_gone && (is_managed || self.record().sleeps().any(|sleep| sleep.phase != State::Awake)))
    }

    /// `met` are the problems that the run itself ran into.
    pub(crate) fn summary(&self, pass: &Pass<'_>, seen: &Workloads, met: &[Problem]) -> Summary {
        let input = self.input(pass, pass.now());

        let met: Vec<Problem> = self
            .record_problem()
            .into_iter()
            .chain(met.iter().chain(&self.links.problems).cloned())
            .collect();
        planner::status::summarize(
            &pass.cluster.name,
            &self.namespace,
            &Groups::of(self.record(), &input),
            seen,
            &met,
        )
    }
}
