//! Carries plans out: store the record, send the writes, store what came of them.

use std::time::Duration;

use futures::future::OptionFuture;
use futures::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::observe::{Case, Run};
use crate::cluster::{Api, ApiError, Failure, REQUEST_DEADLINE, Stored};
use crate::config::Scope;
use crate::model::status::State;
use crate::model::{Command, Order, Task, Time};
use crate::plan::{self, Action, Outcome, Plan, Reading, Verb};
use crate::record::{LEASE, Lease, Record};

pub const NAMESPACES_AT_ONCE: usize = 16;
/// A quarter of the requests in flight, so that a namespace whose writes hang leaves room for the rest.
const WRITES_AT_ONCE: usize = 8;
/// Rounds that get nothing done before the namespace is left to the next tick.
const FRUITLESS_ROUNDS: u32 = 4;

enum Next {
    Stop,
    /// Something moved underneath; read the namespace again.
    Again {
        progressed: bool,
    },
    /// Another run holds the lease.
    Wait,
}

impl Run<'_> {
    /// Wakes go first, and are not held up even by the reads that sleeps need.
    pub async fn apply(&self, cases: &mut [Case]) {
        // A dry run's look at everything belongs with the sleeps.
        let is_wake =
            |case: &Case| self.intent(case).wakes() && self.intent(case).reading(case.record()) < Reading::Everything;
        let (wakes, rest): (Vec<&mut Case>, Vec<&mut Case>) = cases.iter_mut().partition(|case| is_wake(case));
        for (mut wave, reading) in [(wakes, Reading::Recorded), (rest, Reading::Everything)] {
            let is_addressed = self.command().is_some_and(|command| command.order.namespace().is_some());
            let mut reads: Vec<&mut Case> = wave
                .iter_mut()
                .map(|case| &mut **case)
                .filter(|case| !is_addressed && self.intent(case).reading(case.record()) >= reading)
                .collect();
            let needs_guards = reads.iter().any(|case| self.intent(case).needs_guards(case.record()));
            let guards = OptionFuture::from((needs_guards && reading == Reading::Everything).then(|| self.callees()));
            futures::join!(self.read(&mut reads, reading), guards);
            self.tell(0, wave.len());
            // Deployers can be slow to read, so the namespaces that need them come after those that do not.
            let (mut watching, plain): (Vec<&mut Case>, Vec<&mut Case>) = wave
                .into_iter()
                .partition(|case| case.reading > Reading::Nothing && plan::needs_deployers(case.record(), &case.seen));
            stream::iter(plain).for_each_concurrent(NAMESPACES_AT_ONCE, |case| self.step(case)).await;
            self.read_after_deployers(&mut watching).await;
            stream::iter(watching).for_each_concurrent(NAMESPACES_AT_ONCE, |case| self.step(case)).await;
        }
    }

    fn tell(&self, done: usize, found: usize) {
        self.reconciler.progress.iter().for_each(|progress| progress(done as u64, found as u64));
    }

    async fn step(&self, case: &mut Case) {
        // A tick leaves a busy namespace to its holder. A command or a hint has news that the holder lacks.
        let give_up = if *self.task == Task::Tick {
            Instant::now()
        } else {
            self.cutoff.min(Instant::now() + LEASE.to_std().unwrap_or_default() + Duration::from_secs(5))
        };
        let mut fruitless = 0;
        case.refusal = self.command().map(|_| "another run is working on it; try again".into());
        loop {
            match self.round(case).boxed().await {
                Next::Stop => break,
                Next::Wait if Instant::now() < give_up => sleep(Duration::from_millis(200)).await,
                Next::Again { progressed } if fruitless < FRUITLESS_ROUNDS && Instant::now() < self.cutoff => {
                    fruitless += u32::from(!progressed)
                }
                Next::Wait | Next::Again { .. } => break case.unfinished = true,
            }
            match self.api.record(&case.namespace.name).await {
                Ok(stored) => {
                    case.stored = stored.unwrap_or_else(|| {
                        Stored::unwritten(Record::new(
                            &case.namespace.name,
                            &case.namespace.uid,
                            &self.reconciler.config.installation,
                        ))
                    })
                }
                Err(error) => break self.fail(case, &error),
            }
            (case.reading, case.looked_at) = (Reading::Nothing, self.now());
        }
        self.tell(1, 0);
    }

    fn fail(&self, case: &mut Case, error: &ApiError) {
        case.unfinished = true;
        if error.failure != Failure::NotSent {
            case.problem = Some(error.to_string());
        }
        case.refusal = case.refusal.take().map(|_| error.to_string());
    }

    /// Reads whatever the plan still lacks, and makes it. `record` is the stored one with the command applied.
    pub async fn prepare(&self, case: &mut Case, record: &Record, now: impl Fn() -> Time) -> Plan {
        let intent = plan::intent(record, &self.situation(case, now()));
        let reading = if self.situation(case, now()).gone { Reading::Nothing } else { intent.reading(record) };
        if case.reading < reading {
            self.read(&mut [case], reading).await;
        }
        if reading > Reading::Nothing && case.seen.gitops.is_none() && plan::needs_deployers(record, &case.seen) {
            self.read_after_deployers(&mut [case]).await;
        }
        if intent.needs_guards(record) && case.seen.backends.is_none() {
            self.read_guards(case).await;
        }
        if !intent.wakes() && plan::has_scale_back_up(record, &case.seen.workloads) {
            case.seen.gitops = Some(self.gitops().await);
        }
        plan::plan(record, &self.situation(case, now()), &intent, &case.seen)
    }

    async fn round(&self, case: &mut Case) -> Next {
        let mut record = match &case.stored.value {
            Ok(record) if record.is_leased_to_another(&self.id, self.now()) => return Next::Wait,
            Ok(record) => record.clone(),
            Err(error) => {
                case.refusal = Some(format!("its sleep record is left alone, as {error}"));
                return Next::Stop;
            }
        };
        let was_replaced = case.exists && record.uid != case.namespace.uid;
        let refusal =
            self.command().filter(|_| !was_replaced).and_then(|command| self.obey(command, case, &mut record).err());
        let Plan { record: mut next, actions, blocked, waiting } = self.prepare(case, &record, || self.now()).await;
        if Instant::now() >= self.cutoff {
            return Next::Again { progressed: false };
        }
        (case.problem, case.waiting) = (blocked, waiting);
        next.uid.clone_from(&case.namespace.uid);
        next.lease = (!actions.is_empty()).then(|| Lease { holder: self.id.clone(), until: self.now() + LEASE });
        // No write starts unless it must end inside the lease.
        let leased = self
            .api
            .until(Instant::now() + LEASE.to_std().unwrap_or_default() - REQUEST_DEADLINE - Duration::from_secs(2));
        let news: Vec<_> = next
            .events
            .iter()
            .filter(|pending| !record.events.contains(pending))
            .map(|pending| pending.event.clone())
            .collect();
        if let Some(next) = self.store(case, next, &self.api).await {
            return next;
        }
        if was_replaced {
            return Next::Again { progressed: true };
        }
        case.refusal = refusal;
        let announce = futures::future::join_all(news.iter().map(|event| self.api.post_event(&case.namespace, event)));
        let writes: Vec<_> = actions.into_iter().map(|action| perform(&leased, action)).collect();
        // An Event is a courtesy: its failure is no reason to hold anything up.
        let (results, _) =
            futures::join!(stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).collect::<Vec<_>>(), announce);
        if results.is_empty() {
            return Next::Stop;
        }
        self.settle(case, &results).await
    }

    async fn settle(&self, case: &mut Case, results: &[(Action, Outcome)]) -> Next {
        let mut settled = Record { lease: None, ..case.record().clone() };
        plan::settle(&mut settled, results, self.now());
        for (action, _) in results.iter().filter(|(_, outcome)| *outcome == Outcome::Done) {
            case.turned_off += usize::from(matches!(action.verb, Verb::TurnOff { .. }));
            case.turned_on += usize::from(matches!(action.verb, Verb::Restore(_)));
        }
        // What was seen is out of date now.
        (case.reading, case.looked_at) = (Reading::Nothing, self.now());
        case.seen.workloads = Vec::new();
        case.problem = results.iter().find_map(|(action, outcome)| match (&action.verb, outcome) {
            // That shows as a skip, with its reason.
            (Verb::TurnOff { .. }, Outcome::Failed { lasting: true, .. })
                if !action.workload.kind.switch.is_scale() =>
            {
                None
            }
            _ => Some(format!("{}: {}", action.workload.id, outcome.error()?)),
        });
        if let Some(next) = self.store(case, settled, &self.late_api).await {
            return next;
        }
        let any = |wanted: fn(&Outcome) -> bool| results.iter().any(|(_, outcome)| wanted(outcome));
        // A write that hung has had its share of this run's time.
        let is_worth_another_round = any(|outcome| {
            *outcome == Outcome::Stale
                || matches!(outcome, Outcome::Unknown(cause) if !cause.ends_with(&Failure::Silent.to_string()))
        });
        if is_worth_another_round {
            Next::Again { progressed: any(|outcome| *outcome == Outcome::Done) }
        } else {
            Next::Stop
        }
    }

    fn obey(&self, command: &Command, case: &Case, record: &mut Record) -> Result<(), String> {
        match (&command.order, &case.policy.scope) {
            (Order::Sleep { .. }, _) if self.pause.paused => {
                Err(format!("ClusterNap is paused by {}; unpause it first", self.pause.by))
            }
            (Order::Sleep { .. }, Scope::Broken(why) | Scope::Excluded(why)) => Err(why.clone()),
            _ => record.obey(command, case.policy.timetable(), self.now()),
        }
    }

    /// Writes `record` if it differs from the stored one. `Some` when that did not work.
    async fn store(&self, case: &mut Case, mut record: Record, api: &Api) -> Option<Next> {
        if record == *case.record() {
            return None;
        }
        let encoded = match record.encode() {
            Ok(encoded) => encoded,
            Err(error) => {
                case.problem = Some(format!("its sleep record cannot be written, as {error}"));
                case.refusal.clone_from(&case.problem);
                return Some(Next::Stop);
            }
        };
        match api.write_record(&record, encoded, case.stored.version.as_deref()).await {
            Ok(version) => {
                case.stored = Stored { value: Ok(record), version: Some(version), ..case.stored };
                None
            }
            Err(error) if matches!(error.code(), Some(404 | 409)) => Some(Next::Again { progressed: false }),
            Err(error) => {
                let may_have_landed = error.may_have_landed();
                self.fail(case, &error);
                case.unfinished = !may_have_landed;
                Some(if may_have_landed { Next::Again { progressed: false } } else { Next::Stop })
            }
        }
    }

    pub async fn store_pause(&self, command: &Command) -> Result<(), String> {
        let mut failure = String::new();
        for _ in 0..FRUITLESS_ROUNDS {
            let stored = self.api.pause().await.map_err(|error| error.to_string())?;
            let pause = stored.value.map_err(|error| format!("the pause is left alone, as {error}"))?;
            let Some(next) = pause.after(command) else {
                let is_as_asked = pause.paused != (command.order == Order::Unpause);
                let overridden =
                    format!("a later command by {} stands; if there was none, check this machine's clock", pause.by);
                return if is_as_asked { Ok(()) } else { Err(overridden) };
            };
            match self.api.write_pause(&next, stored.version.as_deref()).await {
                Ok(_) => return Ok(()),
                Err(error) => failure = error.to_string(),
            }
        }
        Err(failure)
    }

    /// Drops the events that the ledger has taken from a record. Failing is harmless: they are written again.
    pub async fn acknowledge(&self, case: &mut Case) {
        let (mut record, ours) = (case.record().clone(), &self.reconciler.config.installation);
        record.events.retain(|pending| pending.installation != *ours);
        let before = (case.problem.clone(), case.refusal.clone(), case.unfinished);
        if !record.is_leased_to_another(&self.id, self.now()) {
            self.store(case, record, &self.late_api).await;
        }
        (case.problem, case.refusal, case.unfinished) = before;
    }

    /// Deletes the records that have nothing left to do.
    pub async fn tidy(&self, cases: &mut [Case]) {
        let is_spent = |case: &&mut Case| {
            let (record, situation) = (case.record(), self.situation(case, self.now()));
            let is_ours = record.installation == situation.installation;
            let is_reported = record.events.is_empty() || (is_ours && self.reconciler.book.is_none());
            let is_unwanted = !case.exists
                || (is_ours
                    && matches!(case.policy.scope, Scope::Unmanaged)
                    && record.live_holds(situation.now).is_empty());
            let is_finished = case.stored.value.is_ok() && record.phase == State::Awake && record.entries.is_empty();
            is_finished && (situation.releasing || (is_unwanted && is_reported))
        };
        let spent: Vec<&mut Case> = cases.iter_mut().filter(is_spent).collect();
        stream::iter(spent).for_each_concurrent(NAMESPACES_AT_ONCE, |case| self.remove(case)).await;
    }

    async fn remove(&self, case: &mut Case) {
        let Some(version) = &case.stored.version else { return };
        if self.late_api.delete_record(&case.namespace.name, version).await.is_ok() {
            case.stored.version = None;
        }
    }
}

async fn perform(api: &Api, action: Action) -> (Action, Outcome) {
    let outcome = api.perform(&action).await;
    (action, outcome)
}
