//! Follows commands to their outcome in the ledger, and has the outbox delivered. It ends each pass.

use std::collections::HashMap;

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
                let deliver: Vec<Notice> = own.iter().filter_map(|own| reply(&report.cluster, own, now)).collect();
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
        for (request, refusal) in own.iter().zip(refusals) {
            // A repeat of a command that has ended changes nothing, and one that was applied is not refused later.
            let is_news = match known.remove(&request.command.id).map(|before| before.progress) {
                None | Some(Progress::Pending) => true,
                Some(Progress::Waking) => refusal.is_none() && request.progress != Progress::Waking,
                Some(Progress::Done(_) | Progress::Failed(_)) => false,
            };
            if is_news {
                updates.push(request.clone());
            }
        }
        for before in known.into_values() {
            if let Some(progress) = progress_of_known(&before, cluster, summary_for(&before.command, report), now) {
                updates.push(Request { progress, ..before });
            }
        }
        let mut writes = Vec::new();
        for request in &updates {
            writes.push(store_request(book, cluster, request, now));
        }
        at_once(writes).await?;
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

async fn store_request(book: &Book, cluster: &str, request: &Request, now: Time) -> Result<(), LedgerError> {
    if let Some(notice) = reply(cluster, request, now) {
        book.enqueue(&notice).await?;
    }
    book.put_request(cluster, request).await
}

fn reply(cluster: &str, request: &Request, now: Time) -> Option<Notice> {
    let text = match &request.progress {
        Progress::Done(text) => text.clone(),
        Progress::Failed(cause) => format!("That failed. {cause}"),
        Progress::Pending | Progress::Waking => return None,
    };
    Some(Notice {
        id: format!("reply-{cluster}-{}", request.command.id),
        at: now,
        to: request.command.reply_to.clone()?,
        cluster: cluster.into(),
        namespace: None,
        topic: Topic::Reply(text),
    })
}
