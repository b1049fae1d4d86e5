//! Follows commands to their outcome in the ledger, and has the outbox delivered. It ends each pass.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;

use super::heartbeat::note_failed_tick;
use super::pass::Environment;
use super::run_report::RunReport;
use super::status_rows::at_once;
use crate::dispatch::{Delivery, Work};
use crate::ledger::{Book, LedgerError};
use crate::model::command::{Progress, Request};
use crate::model::{Command, Notice, Time, Topic};
use crate::plan::commands::Refusals;
use crate::plan::progress::{LOST_AFTER, progress_of_applied, progress_of_known};

/// A command that has not been heard of for `LOST_AFTER` is reported as failed, so it must never be applied after
/// that. Before it come this much for its run to store it.
const TIME_TO_APPLY: TimeDelta = TimeDelta::seconds(60);

pub fn why_too_late(command: &Command, now: Time) -> Option<String> {
    let is_too_late = now - command.issued > LOST_AFTER - TIME_TO_APPLY;
    is_too_late.then(|| "the command was given over four minutes ago, so it was not applied; give it again".into())
}

pub struct Tracker<'a> {
    pub env: Environment<'a>,
    pub is_tick: bool,
}

impl Tracker<'_> {
    /// `commands` are the run's own. Returns a warning if the outbox could not be set going.
    pub async fn follow_up(&self, commands: &[Command], refusals: &Refusals, report: &RunReport) -> Option<String> {
        let book = self.env.book?;
        let now = self.env.clock.now();
        let request = |(command, refusal): (&Command, &Option<String>)| {
            let progress = match refusal {
                Some(cause) => Progress::Failed(cause.clone()),
                None => progress_of_applied(command, &report.cluster, summary_for(command, report), now),
            };
            Request {
                command: command.clone(),
                progress,
            }
        };
        let own: Vec<Request> = commands.iter().zip(refusals).map(request).collect();
        let delivery = match self.update_ledger(book, &own, refusals, report).await {
            Ok(Outbox::Empty) => return None,
            Ok(Outbox::HasMail) => Delivery::default(),
            // People are still owed their answers.
            Err(_) => {
                let deliver = replies(&report.cluster, &own, &own, now);
                if deliver.is_empty() {
                    return None;
                }
                Delivery { deliver }
            }
        };
        self.env.dispatch?.send(Work::Deliver(delivery)).await.err()
    }

    async fn update_ledger(
        &self,
        book: &Book,
        own: &[Request],
        refusals: &Refusals,
        report: &RunReport,
    ) -> Result<Outbox, LedgerError> {
        let cluster = report.cluster.as_str();
        let now = self.env.clock.now();
        if self.is_tick
            && let Some(error) = &report.error
        {
            note_failed_tick(self.env, book, cluster, error).await?;
        }
        let known = book.requests(cluster, now).await?;
        let mut known: HashMap<String, Request> = known.into_iter().map(|it| (it.command.id.clone(), it)).collect();
        let mut updates = Vec::new();
        let mut current = Vec::new();
        for (request, refusal) in own.iter().zip(refusals) {
            // A repeat of a command that has ended changes nothing, and one that was applied is not refused later.
            let before = known.remove(&request.command.id);
            let is_news = match before.as_ref().map(|before| &before.progress) {
                None | Some(Progress::Pending) => true,
                Some(Progress::Waking) => refusal.is_none() && request.progress != Progress::Waking,
                Some(Progress::Done(_) | Progress::Failed(_)) => false,
            };
            if is_news {
                updates.push(request.clone());
            } else {
                current.extend(before);
            }
        }
        for before in known.into_values() {
            match progress_of_known(&before, cluster, summary_for(&before.command, report), now) {
                Some(progress) => updates.push(Request { progress, ..before }),
                None => current.push(before),
            }
        }
        current.extend(updates.iter().cloned());
        // The replies go first: a request that has ended is not looked at again.
        let notices = replies(cluster, &updates, &current, now);
        at_once(notices.iter().map(|notice| book.enqueue(notice)).collect()).await?;
        at_once(
            updates
                .iter()
                .map(|request| book.put_request(cluster, request))
                .collect(),
        )
        .await?;
        Ok(if book.outbox().await?.is_empty() {
            Outbox::Empty
        } else {
            Outbox::HasMail
        })
    }
}

enum Outbox {
    Empty,
    HasMail,
}

fn summary_for<'a>(command: &Command, report: &'a RunReport) -> Option<&'a crate::model::status::Summary> {
    let name = command.order.namespace()?;
    report.summaries().find(|summary| summary.name == name)
}

/// What to tell the people whose requests have `changed`. Commands that were given together get one reply, once they
/// have all ended, because a `response_url` takes only five.
fn replies(cluster: &str, changed: &[Request], all: &[Request], now: Time) -> Vec<Notice> {
    let key = |request: &Request| request.command.batch().unwrap_or(&request.command.id).to_string();
    let outcome = |request: &Request| match &request.progress {
        Progress::Done(text) => Some(text.clone()),
        Progress::Failed(cause) => Some(format!("That failed. {cause}")),
        Progress::Pending | Progress::Waking => None,
    };
    let addresses: BTreeMap<String, &String> = changed
        .iter()
        .filter_map(|it| Some((key(it), it.command.reply_to.as_ref()?)))
        .collect();
    let reply = |(batch, to): (String, &String)| {
        let together = all.iter().filter(|request| key(request) == batch);
        // Failures sort first, and so are never the part that a long message loses.
        let lines: BTreeSet<String> = together.map(outcome).collect::<Option<_>>()?;
        Some(Notice {
            id: format!("reply-{cluster}-{batch}"),
            at: now,
            to: to.clone(),
            cluster: cluster.into(),
            namespace: None,
            topic: Topic::Reply(Vec::from_iter(lines).join("\n")),
        })
    };
    addresses.into_iter().filter_map(reply).collect()
}
