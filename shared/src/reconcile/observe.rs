//! Opens a run: reads the records, then the namespaces, and makes a case of each namespace that is managed.

use std::collections::HashSet;

use tokio::time::Instant;

use super::Reconciler;
use super::read::Shared;
use crate::cluster::{Api, Home, MOST_NAMESPACES, Stored};
use crate::config::{Cluster, Policy, Scope};
use crate::model::command::new_id;
use crate::model::namespace::SCHEDULE;
use crate::model::status::{State, Summary};
use crate::model::{Command, Namespace, Order, Task, Time};
use crate::plan::{self, Intent, QUEUE_PATIENCE, Reading, Seen, Situation, TIER_PATIENCE};
use crate::record::{Pause, Record};

/// One namespace within a run.
pub struct Case {
    pub namespace: Namespace,
    pub policy: Policy,
    pub stored: Stored<Record>,
    /// Stands in for a record that cannot be read.
    blank: Record,
    pub exists: bool,
    pub queued: bool,
    pub seen: Seen,
    pub reading: Reading,
    pub looked_at: Time,
    pub problem: Option<String>,
    /// Why the run's command was not applied here.
    pub refusal: Option<String>,
    pub waiting: bool,
    pub unfinished: bool,
    pub turned_off: usize,
    pub turned_on: usize,
}

impl Case {
    pub fn record(&self) -> &Record {
        self.stored.value.as_ref().unwrap_or(&self.blank)
    }

    /// Whether it belongs in a list of managed namespaces.
    pub fn is_shown(&self) -> bool {
        self.exists
            && (!matches!(self.policy.scope, Scope::Unmanaged)
                || self.record().phase != State::Awake
                || self.problem.is_some())
    }
}

/// One pass over one cluster.
pub struct Run<'a> {
    pub reconciler: &'a Reconciler,
    pub cluster: &'a Cluster,
    pub task: &'a Task,
    pub id: String,
    /// Starts no request after the cutoff.
    pub api: Api,
    /// For the write that ends a lease, which is worth making even then.
    pub late_api: Api,
    pub cutoff: Instant,
    pub pause: Pause,
    pub last_look: Option<Time>,
    /// Why the namespaces could not be listed.
    blind: Option<String>,
    pub shared: Shared,
}

impl<'a> Run<'a> {
    pub fn new(reconciler: &'a Reconciler, cluster: &'a Cluster, task: &'a Task, cutoff: Instant) -> Self {
        let late_api = reconciler.connector.api(cluster);
        Self {
            reconciler,
            cluster,
            task,
            id: new_id(),
            api: late_api.until(cutoff),
            late_api,
            cutoff,
            pause: Pause::default(),
            last_look: None,
            blind: None,
            shared: Shared::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.reconciler.clock.now()
    }

    pub fn command(&self) -> Option<&'a Command> {
        match self.task {
            Task::Command(command) => Some(command),
            _ => None,
        }
    }

    /// Whether a namespace that has no case is known not to be managed.
    pub fn sees_everything(&self) -> bool {
        self.blind.is_none() && self.reconciler.config.error.is_none() && !matches!(self.task, Task::Hint { .. })
    }

    /// Reads the records and namespaces: all of them, or `only` some.
    pub async fn open(&mut self, only: Option<&[String]>) -> Result<Vec<Case>, String> {
        if let Some(command) = self.command().filter(|command| command.order.namespace().is_none()) {
            self.store_pause(command).await?;
        }
        // Records first: one that is newer than the list of namespaces would look orphaned.
        let (mut home, namespaces) = match only.filter(|_| self.cluster.max_waking.is_none()) {
            Some([name]) => {
                let (record, pause) =
                    futures::try_join!(self.api.record(name), self.api.pause()).map_err(|error| error.to_string())?;
                let records = record.map(|record| (name.clone(), record)).into_iter().collect();
                (Home { records, pause }, self.api.namespace(name).await.map(Vec::from_iter))
            }
            _ => (self.api.home().await.map_err(|error| error.to_string())?, self.api.namespaces().await),
        };
        self.pause = home.pause.value.unwrap_or_else(|error| Pause {
            paused: true,
            by: format!("a pause that cannot be read, as {error}"),
            ..Pause::default()
        });
        self.blind = match &namespaces {
            Ok(all) if all.len() > MOST_NAMESPACES => {
                Some(format!("the cluster has {} namespaces, past the limit of {MOST_NAMESPACES}", all.len()))
            }
            Ok(_) => None,
            Err(error) => Some(format!("the namespaces cannot be read: {error}")),
        };
        let mut cases = Vec::new();
        for namespace in namespaces.ok().filter(|_| self.blind.is_none()).unwrap_or_default() {
            let stored = home.records.remove(&namespace.name);
            let is_addressed = self.command().and_then(|command| command.order.namespace()) == Some(&namespace.name);
            let case = self.case(namespace, stored, true);
            let is_opted_in = match case.policy.scope {
                Scope::Scheduled(_) => true,
                Scope::Unmanaged => false,
                Scope::Broken(_) | Scope::Excluded(_) if self.reconciler.config.error.is_none() => {
                    !case.namespace.is_protected() || case.namespace.annotations.contains_key(SCHEDULE)
                }
                Scope::Broken(_) | Scope::Excluded(_) => {
                    is_addressed || case.namespace.annotations.contains_key(SCHEDULE)
                }
            };
            cases.extend((case.stored.version.is_some() || (is_opted_in && case.exists)).then_some(case));
        }
        for (name, stored) in home.records {
            let uid = stored.value.as_ref().map(|record| record.uid.clone()).unwrap_or_default();
            cases.push(self.case(Namespace { name, uid, ..Namespace::default() }, Some(stored), self.blind.is_some()));
        }
        self.queue(&mut cases);
        let is_hint = matches!(self.task, Task::Hint { .. });
        let named: Option<HashSet<&String>> = only.map(|names| names.iter().collect());
        cases.retain(|case| {
            named.as_ref().is_none_or(|named| named.contains(&case.namespace.name))
                && (!is_hint || case.record().phase != State::Awake || !case.record().entries.is_empty())
        });
        Ok(cases)
    }

    fn case(&self, namespace: Namespace, stored: Option<Stored<Record>>, exists: bool) -> Case {
        let config = &self.reconciler.config;
        let mut policy = config.policy(&self.cluster.name, &namespace);
        if let Some(cause) = &self.blind {
            policy.scope = Scope::Broken(cause.clone());
        } else if self.cluster.retired {
            policy.scope = Scope::Unmanaged;
        }
        let blank = Record::new(&namespace.name, &namespace.uid, &config.installation);
        Case {
            exists: exists && !namespace.terminating,
            stored: stored.unwrap_or_else(|| Stored::unwritten(blank.clone())),
            namespace,
            policy,
            blank,
            queued: false,
            seen: Seen::default(),
            reading: Reading::Nothing,
            looked_at: self.now(),
            problem: None,
            refusal: None,
            waiting: false,
            unfinished: false,
            turned_off: 0,
            turned_on: 0,
        }
    }

    /// Holds back the scheduled wakes past the cluster's cap. A person's wake never waits.
    fn queue(&self, cases: &mut [Case]) {
        let Some(cap) = self.cluster.max_waking.filter(|_| !self.pause.wake) else { return };
        let now = self.now();
        let is_waking = |case: &&Case| {
            case.record().phase == State::Waking && case.record().since.is_some_and(|since| now - since < TIER_PATIENCE)
        };
        let free = cap.saturating_sub(cases.iter().filter(is_waking).count());
        let is_due = |case: &&mut Case| {
            let record = case.record();
            let is_recent = record.wake_at.is_some_and(|wake| wake <= now && now - wake < QUEUE_PATIENCE);
            record.phase == State::Asleep
                && is_recent
                && record.live_holds(now).is_empty()
                && self.command().is_none()
                && !case.stored.deleting
                && case.exists
        };
        let mut due: Vec<&mut Case> = cases.iter_mut().filter(is_due).collect();
        due.sort_by_key(|case| case.record().wake_at);
        due.into_iter().skip(free).for_each(|case| case.queued = true);
    }

    pub fn situation<'b>(&'b self, case: &'b Case, now: Time) -> Situation<'b> {
        Situation {
            now,
            installation: &self.reconciler.config.installation,
            policy: &case.policy,
            pause: &self.pause,
            gone: !case.exists || case.record().uid != case.namespace.uid,
            releasing: case.stored.deleting || self.command().is_some_and(|command| command.order == Order::Release),
            queued: case.queued,
            last_look: self.last_look,
        }
    }

    pub fn intent(&self, case: &Case) -> Intent {
        plan::intent(case.record(), &self.situation(case, self.now()))
    }

    pub fn summary(&self, case: &Case) -> Summary {
        let unreadable =
            case.stored.value.as_ref().err().map(|error| format!("its sleep record is left alone, as {error}"));
        let situation = self.situation(case, self.now());
        let problem = unreadable.clone().or(case.problem.clone());
        let mut summary = plan::status::summary(
            &self.cluster.name,
            &case.namespace,
            case.record(),
            &situation,
            &self.intent(case),
            &case.seen,
            problem,
        );
        // What such a record holds cannot be woken, which is what the alarm is for.
        summary.overdue |= unreadable.is_some();
        summary
    }

    /// Why the run did not do what it was asked.
    pub fn verdict(&self, cases: &[Case]) -> Option<String> {
        let Some(name) = self.command().and_then(|command| command.order.namespace()) else {
            return self.blind.clone();
        };
        match cases.first() {
            Some(case) if case.exists => case.refusal.as_ref().map(|cause| format!("{name}: {cause}")),
            _ => self
                .blind
                .clone()
                .or_else(|| Some(format!("{} has no managed namespace named {name}", self.cluster.name))),
        }
    }
}
