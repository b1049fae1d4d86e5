//! A cluster with one namespace. It knows who really turned each workload off, and checks the promises at every write.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::LazyLock;

use chrono::TimeDelta;
use clusternap_core::model::event::UsageKind;
use clusternap_core::model::status::State;
use clusternap_core::model::{EventKind, Time};
use clusternap_core::record::{Entry, Record, Stage, decode};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::{Cue, HeldRequest};
use super::cloud::Aws;
use super::installations::File;
use super::subject::{FLUX, Kind, SleepId, Subject};
use super::uses::Uses;

pub const OFFICE: &str = "08:00-20:00 UTC";
pub const RECORD: &str = "sleep-shop";
/// What two runs may disagree about the time, at the two ends of a sleep.
const CLOCK_ERROR_SECONDS: f64 = 4.0;

/// Does to the reconciler what a bug in it would, to show that the simulation would notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    None,
    StoresStage {
        instead_of: Stage,
        stores: Stage,
    },
    HidesItsClock,
    HidesThePause,
    /// A group is shrunk with no token.
    DropsItsToken,
}

pub struct Namespace {
    pub uid: u64,
    pub schedule: Option<&'static str>,
    pub is_dry_run: bool,
}

pub struct ConfigMap {
    pub version: u64,
    pub text: String,
    pub has_finalizer: bool,
    pub is_deleting: bool,
}

/// The latest sync of the Kustomization that deploys `api`.
pub struct Sync {
    pub is_running: bool,
    pub since: Time,
}

pub struct World {
    pub rng: Rng,
    pub bug: Bug,
    /// Of a thousand requests, how many go wrong.
    pub fault_rate: u32,
    /// A story's faults, in the order in which they are due.
    pub cues: VecDeque<Cue>,
    pub held: Vec<HeldRequest>,
    start: (Instant, Time),
    versions: u64,
    pub namespace: Option<Namespace>,
    pub subjects: Vec<Subject>,
    pub config_maps: BTreeMap<String, ConfigMap>,
    pub record: Option<Record>,
    pub sync: Sync,
    pub runs_a_job: bool,
    /// Whether its rule gives some workloads their own hours. `None` in the weeks in which it never does.
    pub has_own_hours: Option<bool>,
    pub uses: Uses,
    pub file: File,
    /// An installation with another file runs too.
    pub has_second_installation: bool,
    /// In the weeks in which a node group and a database sleep too.
    pub aws: Option<Aws>,
    /// Workload writes by ClusterNap, for the golden plans.
    pub writes: Vec<String>,

    /// Counts what may rightly make a run's word untrue by the time that it ends.
    pub disturbances: u64,
    /// Counts what may rightly take a hold away.
    pub resets: u64,
    pub is_released: bool,
    pub last_unpause: Option<Time>,
    /// A run has asked about the namespace since it was deleted.
    pub has_been_seen_gone: bool,
    /// Core-seconds: what may be claimed, and what each event has claimed.
    pub claimable: f64,
    pub claimed: HashMap<String, f64>,
    counted_until: Time,
    latest_sleep: Option<Time>,
    pub violation: Option<String>,
}

impl World {
    pub fn new(seed: u64, start: Time) -> Self {
        let mut subjects = vec![
            Subject::new("web", Kind::Deployment, json!(3)),
            Subject::new("db", Kind::StatefulSet, json!(2)),
            Subject::new("report", Kind::CronJob, json!(false)),
            Subject::new("unused", Kind::Deployment, json!(0)),
            Subject::new("api", Kind::Deployment, json!(4)),
            Subject::new("worker", Kind::Deployment, json!(2)),
            Subject::new("scaler", Kind::ScaledObject, Value::Null),
        ];
        subjects[4].author = Some((FLUX, start));
        Self {
            rng: Rng::with_seed(seed),
            bug: Bug::None,
            fault_rate: 0,
            cues: VecDeque::new(),
            held: vec![],
            start: (Instant::now(), start),
            versions: 0,
            namespace: Some(Namespace {
                uid: 0,
                schedule: Some(OFFICE),
                is_dry_run: false,
            }),
            subjects,
            config_maps: BTreeMap::new(),
            record: None,
            sync: Sync {
                is_running: false,
                since: start,
            },
            runs_a_job: false,
            has_own_hours: None,
            uses: Uses::default(),
            file: File::default(),
            has_second_installation: false,
            aws: None,
            writes: vec![],
            disturbances: 0,
            resets: 0,
            is_released: false,
            last_unpause: None,
            has_been_seen_gone: false,
            claimable: 0.0,
            claimed: HashMap::new(),
            counted_until: start,
            latest_sleep: None,
            violation: None,
        }
    }

    pub fn now(&self) -> Time {
        self.start.1 + TimeDelta::from_std(self.start.0.elapsed()).unwrap()
    }

    pub fn next_version(&mut self) -> u64 {
        self.versions += 1;
        self.versions
    }

    pub fn fail(&mut self, what: String) {
        let now = self.now();
        let record = self.config_maps.get(RECORD).map(|map| map.text.as_str());
        self.violation
            .get_or_insert_with(|| format!("at {now}, {what}. The record: {}", record.unwrap_or("none")));
    }

    /// A single week, chosen with `SEED`, tells its story.
    pub fn trace(&self, line: impl FnOnce() -> String) {
        static IS_WANTED: LazyLock<bool> =
            LazyLock::new(|| std::env::var_os("SEED").is_some() && std::env::var_os("WEEKS").is_none());
        if *IS_WANTED && self.violation.is_none() {
            println!("{} {}", self.now().format("%a %T%.3f"), line());
        }
    }

    /// Adds an object of the kind that the file adds.
    pub fn add_widget(&mut self) {
        self.subjects.push(Subject::new("widget", Kind::Widget, Value::Null));
        self.file.widget_field = Some("paused");
    }

    pub fn has_widget(&self) -> bool {
        self.subjects.iter().any(|subject| subject.kind == Kind::Widget)
    }

    /// The stored record of a namespace.
    pub fn record_of(&self, namespace: &str) -> Option<Record> {
        self.config_maps
            .get(&format!("sleep-{namespace}"))
            .map(|map| decode(&map.text).unwrap())
    }

    pub fn is_asleep(&self, namespace: &str) -> bool {
        self.record_of(namespace)
            .is_some_and(|record| record.sleep.phase == State::Asleep)
    }

    pub fn subject(&self, name: &str) -> &Subject {
        self.subjects.iter().find(|subject| subject.name == name).unwrap()
    }

    /// Any write moves the version.
    pub fn write(&mut self, name: &str, edit: impl FnOnce(&mut Subject)) {
        self.count_savings();
        let version = self.next_version();
        let subject = self.subjects.iter_mut().find(|subject| subject.name == name).unwrap();
        edit(subject);
        subject.version = version;
        let Subject {
            value,
            author,
            owed,
            generation,
            uid,
            ..
        } = self.subject(name);
        self.trace(|| format!("{name} is {value} by {author:?}, owed {owed:?}, generation {generation} of {uid}"));
    }

    /// Someone else applies a manifest that turns it on.
    pub fn turn_on(&mut self, name: &str, manager: &'static str, count: i64) {
        let now = self.now();
        self.disturbances += 1;
        self.write(name, |subject| {
            subject.set(match subject.kind {
                Kind::Deployment | Kind::StatefulSet => json!(count),
                Kind::CronJob => json!(false),
                Kind::ScaledObject | Kind::Widget => Value::Null,
            });
            subject.author = (subject.kind != Kind::Widget).then_some((manager, now));
            subject.is_owned_by_clusternap = false;
            subject.owed = None;
            subject.foreign_writes += 1;
        });
    }

    /// KEDA and the kubelet catch up.
    pub fn run_controllers(&mut self) {
        let is_paused = self.subject("scaler").is_off();
        let is_below_minimum = !is_paused && self.subject("worker").replicas() < 2;
        if is_paused != self.subject("scaler").reports_pause || is_below_minimum {
            self.disturbances += 1;
            self.write("worker", |worker| {
                worker.set(json!(if is_paused { 0 } else { worker.replicas().max(2) }));
                worker.author = None;
                // A run that listed no scaler has put the target itself to sleep, and KEDA undoes that.
                if !is_paused && worker.owed.take().is_some() {
                    worker.foreign_writes += 2;
                }
            });
            self.write("scaler", |scaler| scaler.reports_pause = is_paused);
        }
        for position in 0..self.subjects.len() {
            let subject = &self.subjects[position];
            if subject.ready != subject.replicas() {
                self.write(subject.name, |subject| subject.ready = subject.replicas());
            }
        }
    }

    pub fn sleep_id(&self, name: &str) -> Option<SleepId> {
        let record = self.record.as_ref()?;
        let is_stopping = |entry: &Entry| entry.id.name == name && entry.stage == Stage::Stopping;
        let part = record
            .own_hours
            .values()
            .find(|sleep| sleep.entries.iter().any(is_stopping))
            .unwrap_or(&record.sleep);
        Some((
            part.since?,
            record.holds.manual_sleep.as_ref().map(|sleep| sleep.issued),
        ))
    }

    /// One of ClusterNap's writes to a switch lands. `sleep` is the one that the record was in when it was sent.
    pub fn land(&mut self, name: &str, value: Value, sleep: Option<SleepId>) {
        let before = self.subject(name).clone();
        let turns_off = value == before.off();
        // Giving up the ownership of a count passes through zero, and is no sleep.
        let gives_up_ownership = turns_off && before.goes_through_scale() && before.is_owned_by_clusternap;
        let begins_sleep = turns_off && !gives_up_ownership;
        if begins_sleep && before.stopped_in.is_some() && before.stopped_in == sleep {
            self.fail(format!("{name} was turned off twice in one sleep"));
        }
        if !turns_off && before.owed.as_ref() != Some(&value) {
            self.fail(format!("{name} was woken to {value}, but is owed {:?}", before.owed));
        }
        self.writes.push(format!("{name}: {} -> {value}", before.value));
        self.claimable += CLOCK_ERROR_SECONDS * before.replicas().max(2) as f64;
        self.write(name, |subject| {
            subject.owed = turns_off.then(|| before.value.clone());
            subject.is_echoed = false;
            // `/scale` makes its writer an owner only where the count had one, and a zero has none.
            let had_owner = subject.author.take().is_some();
            subject.is_owned_by_clusternap = !subject.goes_through_scale() || (had_owner && !turns_off);
            subject.set(value);
            if begins_sleep {
                // KEDA is quick to see a pause end, however slow it is to act.
                subject.reports_pause = false;
                subject.stopped_in = sleep;
                subject.foreign_writes = 0;
            }
        });
        if name == "scaler" && turns_off {
            self.write("worker", |worker| worker.foreign_writes = 0);
        }
        self.check_nothing_is_forgotten();
    }

    /// The record has been written or deleted.
    pub fn record_changed(&mut self) {
        self.count_savings();
        let before = self.record.take();
        self.record = self.config_maps.get(RECORD).map(|map| decode(&map.text).unwrap());
        if let Bug::StoresStage { instead_of, stores } = self.bug
            && let Some(record) = &mut self.record
        {
            record
                .sleep
                .entries
                .iter_mut()
                .filter(|entry| entry.stage == instead_of)
                .for_each(|entry| entry.stage = stores);
            self.config_maps.get_mut(RECORD).unwrap().text = record.encode().unwrap();
        }
        self.trace(|| self.record.as_ref().map_or("no record".into(), describe));
        let Some(record) = self.record.clone() else {
            self.resets += 1;
            return self.check_nothing_is_forgotten();
        };
        // A plan that is taken back restores a sleep that began earlier.
        let is_new_sleep = record.sleep.phase == State::Asleep && record.sleep.since > self.latest_sleep;
        if is_new_sleep {
            self.latest_sleep = record.sleep.since;
            self.check_it_was_not_needed(before.as_ref().and_then(|it| it.sleep.since));
        }
        let is_new = |id: &String| {
            before
                .iter()
                .flat_map(|it| &it.events)
                .all(|known| known.event.id != *id)
        };
        for event in record.events.iter().map(|pending| &pending.event) {
            match &event.what {
                EventKind::ScaledBackUp { workloads, .. } if is_new(&event.id) => {
                    for revert in workloads {
                        if self.subject(&revert.id.name).foreign_writes == 0 {
                            self.fail(format!(
                                "someone was blamed for {}, which nobody scaled back up",
                                revert.id
                            ));
                        }
                    }
                }
                // Past its limit on sync overwrites, ClusterNap gives the count to a person.
                EventKind::Trouble { message, .. } if is_new(&event.id) && message.contains("keeps turning") => {
                    self.write("api", |api| api.owed = None);
                }
                // A ledger takes nothing from a record that is under a lease.
                EventKind::Metered { spans, .. } if record.lease.is_none() => {
                    let saved = spans.iter().filter(|span| span.kind == UsageKind::Saved);
                    let seconds = saved
                        .map(|span| span.usage.cpu * (span.to - span.from).as_seconds_f64())
                        .sum();
                    if self.claimed.insert(event.id.clone(), seconds).is_none() {
                        let times = spans
                            .iter()
                            .map(|it| format!("{} from {} to {}", it.usage.cpu, it.from, it.to));
                        self.trace(|| format!("metered {}", times.collect::<Vec<_>>().join(", ")));
                        self.check_savings();
                    }
                }
                _ => {}
            }
        }
        self.check_nothing_is_forgotten();
    }

    /// Promise 1, at every write: whatever ClusterNap has off is in the stored record, with its original value.
    pub fn check_nothing_is_forgotten(&mut self) {
        if self.namespace.is_none() {
            return;
        }
        let entries = entries(&self.record);
        let is_remembered = |subject: &Subject| {
            let Some(owed) = &subject.owed else { return true };
            let mut own = entries
                .iter()
                .filter(|entry| entry.id.name == subject.name && entry.original == *owed);
            own.any(|entry| entry.stage.is_owed() || subject.is_echoed)
        };
        if let Some(subject) = self.subjects.iter().find(|subject| !is_remembered(subject)) {
            self.fail(format!(
                "{} is off, and the record does not owe it {:?}",
                subject.name, subject.owed
            ));
        }
    }

    fn check_savings(&mut self) {
        let claimed: f64 = self.claimed.values().sum();
        if claimed > self.claimable {
            self.fail(format!(
                "{claimed} core-seconds were claimed, and {} were off",
                self.claimable
            ));
        }
    }

    /// Promise 7. A workload that runs again counts as saved only while nothing could have shown since when: the time
    /// of one foreign write is in its `managedFields`, but a second write or a deletion wipes that out.
    pub fn count_savings(&mut self) {
        let now = self.now();
        let seconds = (now - std::mem::replace(&mut self.counted_until, now)).as_seconds_f64();
        let entries = entries(&self.record);
        let is_leased = self.record.as_ref().is_some_and(|record| record.lease.is_some());
        let is_target_off = self.subject("worker").is_off();
        let target_replicas = self.subject("worker").replicas();
        for subject in &mut self.subjects {
            // One that has changed its hours can be in both records for a while.
            let own = entries.iter().copied().filter(|entry| entry.id.name == subject.name);
            let entry = own.max_by_key(|entry| (entry.meter.is_some(), entry.stage.is_owed()));
            let meter = entry
                .and_then(|entry| entry.meter.as_ref())
                .filter(|meter| meter.kind == UsageKind::Saved);
            // The write of the record that starts a meter can itself land late.
            let is_unsettled = |entry: &&Entry| is_leased && entry.stage == Stage::Stopping;
            let cores = meter
                .map(|it| it.usage)
                .or(entry.filter(is_unsettled).map(|it| it.usage))
                .map(|it| it.cpu);
            // A scaler's saving is its target's pods.
            let is_off = subject.owed.is_some() && (subject.kind != Kind::ScaledObject || is_target_off);
            let owed = entry
                .filter(|entry| entry.stage.is_owed())
                .map_or(0.0, |entry| entry.usage.cpu);
            // After a scale-back-up, the replicas that it did not bring back are off still.
            let has_landed = |entry: &&Entry| match entry.stage {
                Stage::LeftRunning | Stage::Off => true,
                Stage::Stopping => subject.owed.is_some(),
                _ => false,
            };
            if let Some(entry) = entry.filter(has_landed)
                && !is_off
            {
                let running = if subject.kind == Kind::ScaledObject {
                    target_replicas
                } else {
                    subject.replicas()
                };
                let metered = entry.still_off.as_ref().map_or(0.0, |meter| meter.usage.cpu);
                let really = (entry.replicas - running).max(0) as f64;
                self.claimable += seconds
                    * if subject.foreign_writes == 1 {
                        really
                    } else {
                        really.max(metered)
                    };
            }
            match cores {
                _ if is_off => {
                    self.claimable += seconds * owed.max(subject.owed.as_ref().and_then(Value::as_f64).unwrap_or(0.0))
                }
                Some(cores) => subject.unnoticed += seconds * cores,
                // A plan under a lease can still be taken back, and its meters with it.
                None if is_leased => {}
                None => subject.unnoticed = 0.0,
            }
            if subject.foreign_writes != 1 || self.namespace.is_none() {
                self.claimable += std::mem::take(&mut subject.unnoticed);
            }
        }
    }
}

pub fn entries(record: &Option<Record>) -> Vec<&Entry> {
    record.iter().flat_map(Record::all_entries).collect()
}

fn describe(record: &Record) -> String {
    let lease = if record.lease.is_some() { "leased" } else { "free" };
    let mut line = format!("record of {}, {lease}", record.uid);
    for sleep in record.sleeps() {
        line += &format!("; {} by {}:", sleep.phase, sleep.installation);
        line.extend(
            sleep
                .entries
                .iter()
                .map(|entry| format!(" {}:{:?}", entry.id.name, entry.stage)),
        );
    }
    line
}
