//! Tells the ledger what a run found. It comes after the work, and its failure changes nothing in a cluster.

use std::collections::{BTreeSet, HashMap};

use chrono::{NaiveDate, TimeDelta};
use futures::{StreamExt, TryStreamExt, stream};

use super::apply::NAMESPACES_AT_ONCE;
use super::observe::{Case, Run};
use super::{announce, chores};
use crate::ledger::{Book, LedgerError, Posted, WHOLE_CLUSTER};
use crate::model::status::{Detail, Heartbeat, State, Summary};
use crate::model::text::fingerprint;
use crate::model::{Event, Happening, Notice, Time};

const INVENTORY_EVERY: TimeDelta = TimeDelta::hours(1);

async fn at_once<T>(work: Vec<impl Future<Output = Result<T, LedgerError>>>) -> Result<Vec<T>, LedgerError> {
    stream::iter(work).buffer_unordered(NAMESPACES_AT_ONCE).try_collect().await
}

pub async fn enqueue(book: &Book, notice: Option<Notice>) -> Result<(), LedgerError> {
    match notice {
        Some(notice) if !book.was_sent(&notice.id).await? => book.enqueue(&notice).await,
        _ => Ok(()),
    }
}

impl Run<'_> {
    /// `is_whole` says that `cases` are all the managed namespaces there are.
    pub async fn report(&self, cases: &mut [Case], is_tick: bool, is_whole: bool) -> Result<(), LedgerError> {
        let Some(book) = &self.reconciler.book else { return Ok(()) };
        let (cluster, now) = (self.cluster.name.as_str(), self.now());
        let before = book.heartbeat(cluster).await?.unwrap_or_default();
        let posted = match &*cases {
            [one] if !is_whole => Vec::from_iter(book.status(cluster, &one.namespace.name).await?),
            _ => book.statuses(Some(cluster)).await?,
        };
        let mut posted: HashMap<String, Posted> =
            posted.into_iter().map(|posted| (posted.summary.name.clone(), posted)).collect();
        let takes_inventory = is_tick && before.inventory_at.is_none_or(|last| now - last >= INVENTORY_EVERY);
        let summaries: Vec<Summary> = cases.iter().map(|case| self.summary(case)).collect();
        let wants_advice =
            |case: &Case| takes_inventory || case.seen.gitops.is_some() || !posted.contains_key(&case.namespace.name);
        let advised: Vec<bool> = cases.iter().map(wants_advice).collect();

        // An awake namespace in which nothing has changed is not read.
        let is_worth_reading = |((case, summary), advised): &((&mut Case, &Summary), &bool)| {
            let has_changed = posted
                .get(&summary.name)
                .is_none_or(|before| (before.summary.state, before.summary.ready) != (summary.state, summary.ready));
            case.is_shown() && (**advised || has_changed || case.turned_on > 0 || summary.state == State::Asleep)
        };
        let mut read: Vec<&mut Case> = cases
            .iter_mut()
            .zip(&summaries)
            .zip(&advised)
            .filter(is_worth_reading)
            .map(|((case, _), _)| case)
            .collect();
        let mut details = self.details(&mut read).await;

        let mut writes = Vec::new();
        for ((case, summary), advised) in
            cases.iter().zip(&summaries).zip(advised).filter(|((case, _), _)| case.is_shown())
        {
            writes.push(self.post(
                book,
                case,
                summary,
                posted.remove(&summary.name),
                details.remove(&summary.name),
                advised,
            ));
        }
        at_once(writes).await?;
        let is_unmanaged = |name: &&String| is_whole || cases.iter().any(|case| case.namespace.name == **name);
        at_once(posted.keys().filter(is_unmanaged).map(|name| book.forget(cluster, name)).collect()).await?;
        self.hand_over_events(book, cases, &summaries).await?;

        let paused_by = self.pause.paused.then(|| self.pause.by.clone());
        if paused_by != before.paused_by && self.pause.version > 0 {
            let did = if self.pause.paused { "paused the cluster" } else { "unpaused the cluster" };
            book.put_event(
                cluster,
                WHOLE_CLUSTER,
                &Event::new(self.pause.issued, Happening::Commanded { by: self.pause.by.clone(), did: did.into() }),
            )
            .await?;
        }
        let mut heartbeat = Heartbeat { cluster: cluster.into(), paused_by, removed: false, ..before.clone() };
        if is_tick {
            heartbeat.nodes = self.count_nodes(book, &before, now).await?;
            (heartbeat.seen, heartbeat.error, heartbeat.failed_ticks) = (Some(now), None, 0);
            heartbeat.sleeping = cases.iter().filter(|case| case.record().owes()).count();
        }
        if takes_inventory {
            chores::hourly(book, &self.reconciler.config, cluster, now).await?;
            heartbeat.inventory_at = Some(now);
        }
        if heartbeat != before { book.put_heartbeat(&heartbeat).await } else { Ok(()) }
    }

    async fn post(
        &self,
        book: &Book,
        case: &Case,
        summary: &Summary,
        before: Option<Posted>,
        detail: Option<Detail>,
        advised: bool,
    ) -> Result<(), LedgerError> {
        // An overlapping run has posted something newer.
        if before.as_ref().is_some_and(|before| before.as_of > case.looked_at && before.as_of <= self.now()) {
            return Ok(());
        }
        let (config, now) = (&self.reconciler.config, self.now());
        let blank = || Posted {
            summary: Summary::default(),
            as_of: case.looked_at,
            detail: String::new(),
            advice: String::new(),
            heads_up: None,
        };
        let mut next = Posted { summary: summary.clone(), ..before.clone().unwrap_or_else(blank) };
        if let Some(detail) = &detail {
            let digest = fingerprint(serde_json::json!(detail).to_string());
            if digest != std::mem::replace(&mut next.detail, digest.clone()) {
                book.put_detail(&summary.cluster, &summary.name, detail).await?;
            }
        }
        if advised && detail.is_some() {
            let advice = self.examine(case, &[], &[], None).await.workloads;
            let digest = fingerprint(serde_json::json!(advice).to_string());
            if digest != std::mem::replace(&mut next.advice, digest.clone()) {
                book.put_advice(&summary.cluster, &summary.name, &advice).await?;
            }
        }
        if let Some(at) = announce::coming_sleep(summary, config, now).filter(|at| next.heads_up != Some(*at)) {
            enqueue(book, announce::heads_up(summary, at, now)).await?;
            next.heads_up = Some(at);
        }
        // A record's own trouble comes as an event, and a broken file is one message for the cluster.
        if case.record().trouble.is_none() && (config.error.is_none() || summary.overdue) {
            enqueue(book, announce::problem(summary, before.as_ref(), now)).await?;
        }
        if before.as_ref() == Some(&next) {
            Ok(())
        } else {
            book.put_status(&Posted { as_of: case.looked_at, ..next }).await
        }
    }

    async fn hand_over_events(
        &self,
        book: &Book,
        cases: &mut [Case],
        summaries: &[Summary],
    ) -> Result<(), LedgerError> {
        let ours = &self.reconciler.config.installation;
        let has_events = |case: &Case| case.record().events.iter().any(|pending| pending.installation == *ours);
        let writes: Vec<_> = cases
            .iter()
            .zip(summaries)
            .filter(|(case, _)| has_events(case))
            .map(|(case, summary)| self.store_events(book, case, summary))
            .collect();
        for day in at_once(writes).await?.into_iter().flatten().collect::<BTreeSet<_>>() {
            book.roll_up(&self.cluster.name, day).await?;
        }
        let taken: Vec<&mut Case> = cases.iter_mut().filter(|case| has_events(case)).collect();
        stream::iter(taken).for_each_concurrent(NAMESPACES_AT_ONCE, |case| self.acknowledge(case)).await;
        Ok(())
    }

    /// Returns the days whose savings have changed.
    async fn store_events(&self, book: &Book, case: &Case, summary: &Summary) -> Result<Vec<NaiveDate>, LedgerError> {
        let mut days = Vec::new();
        for pending in
            case.record().events.iter().filter(|pending| pending.installation == self.reconciler.config.installation)
        {
            book.put_event(&summary.cluster, &summary.name, &pending.event).await?;
            days.extend(book.put_intervals(&summary.cluster, &case.namespace, &pending.event).await?);
            enqueue(book, announce::event(summary, &pending.event)).await?;
        }
        Ok(days)
    }

    async fn count_nodes(&self, book: &Book, before: &Heartbeat, now: Time) -> Result<Option<u64>, LedgerError> {
        let Ok(count) = self.api.node_count().await else { return Ok(None) };
        if before.nodes != Some(count) || before.seen.map(|seen| seen.date_naive()) != Some(now.date_naive()) {
            book.put_nodes(&self.cluster.name, now.date_naive(), count).await?;
        }
        Ok(Some(count))
    }
}
