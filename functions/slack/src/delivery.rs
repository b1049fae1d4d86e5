//! Posts the outbox. One claim per channel makes a sender exclusive, paces it and carries `Retry-After`.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use chrono::TimeDelta;
use clusternap_core::dispatch::Delivery;
use clusternap_core::intake::CommandIntake;
use clusternap_core::ledger::LedgerError;
use clusternap_core::model::command::new_id;
use clusternap_core::model::text::fingerprint;
use clusternap_core::model::{Happening, Notice, Topic};
use clusternap_core::savings::Grouping;
use clusternap_core::slack::SlackError;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::blocks::{Message, code};
use crate::messages::{self, Batch};

/// Slack allows about one message a second in a channel.
const PACE: TimeDelta = TimeDelta::milliseconds(1050);
/// Longer than any one send.
const SENDING: TimeDelta = TimeDelta::seconds(30);
/// With nothing sent for this long, another sender or a long pause has the channel, and the next tick tries again.
const IDLE: Duration = Duration::from_secs(4);
const REPLY_LIFE: TimeDelta = TimeDelta::minutes(30);
const BAD_CHANNEL: [&str; 3] = ["channel_not_found", "not_in_channel", "is_archived"];

enum Turn {
    Sent,
    NotYet,
    /// Slack is failing for this channel; leave it to the next tick.
    GiveUp,
}

/// Returns how many turns ended with a notice leaving the outbox.
pub async fn deliver(intake: &CommandIntake, delivery: Delivery, time: Duration) -> usize {
    for notice in &delivery.deliver {
        if let Topic::Reply(text) = &notice.topic {
            intake
                .slack
                .respond(&notice.to, &Message::reply(text).ephemeral())
                .await
                .unwrap_or_else(|error| tracing::warn!(%error, "a reply was lost"));
        }
    }
    drain(intake, Instant::now() + time)
        .await
        .inspect_err(|error| tracing::warn!(%error, "delivery stopped"))
        .unwrap_or_default()
}

async fn drain(intake: &CommandIntake, deadline: Instant) -> Result<usize, LedgerError> {
    let mut sent = 0;
    let mut last_sent = Instant::now();
    let mut failing = HashSet::new();
    while Instant::now() < deadline && last_sent.elapsed() < IDLE {
        let mut queues: BTreeMap<String, Vec<Notice>> = BTreeMap::new();
        for notice in intake
            .book
            .outbox()
            .await?
            .into_iter()
            .filter(|notice| !failing.contains(&notice.to))
        {
            queues.entry(notice.to.clone()).or_default().push(notice);
        }
        if queues.is_empty() {
            break;
        }
        let before = sent;
        for (to, turn) in queues
            .keys()
            .zip(join_all(queues.values().map(|queue| take_turn(intake, queue))).await)
        {
            match turn? {
                Turn::Sent => {
                    sent += 1;
                    last_sent = Instant::now();
                }
                Turn::NotYet => {}
                Turn::GiveUp => drop(failing.insert(to.clone())),
            }
        }
        if sent == before {
            sleep(Duration::from_millis(350)).await;
        }
    }
    Ok(sent)
}

/// Sends the oldest notice of one channel, with any that belong in the same message.
async fn take_turn(intake: &CommandIntake, queue: &[Notice]) -> Result<Turn, LedgerError> {
    let Some(first) = queue.first() else {
        return Ok(Turn::NotYet);
    };
    let book = &intake.book;
    let claim = format!("slack/{}", fingerprint(&first.to));
    let owner = new_id();
    let now = intake.clock.now();
    if !book.0.claim(&claim, &owner, now, now + SENDING).await? {
        return Ok(Turn::NotYet);
    }
    let batch_of = |notice: &Notice| match &notice.topic {
        Topic::Event(Happening::ScaledBackUp { sleep, .. }) => {
            Some((notice.cluster.clone(), notice.namespace.clone(), *sleep))
        }
        _ => None,
    };
    let together: Vec<&Notice> = queue
        .iter()
        .filter(|notice| notice.id == first.id || (batch_of(first).is_some() && batch_of(notice) == batch_of(first)))
        .collect();
    let mut unsent = Vec::new();
    for notice in &together {
        // The outbox was read before the claim, so another sender may have been here since.
        if !book.was_sent(&notice.id).await? {
            unsent.push(*notice);
        }
    }
    let (turn, pause) = match compose(intake, &unsent).await? {
        None => (Turn::Sent, TimeDelta::zero()),
        Some(message) => match send(intake, first, message).await {
            Ok(()) => (Turn::Sent, PACE),
            Err(SlackError::Throttled(pause)) => (Turn::NotYet, TimeDelta::from_std(pause).unwrap_or(PACE)),
            Err(error) => {
                tracing::warn!(cluster = first.cluster, namespace = first.namespace, %error, "a message stays in the outbox");
                (Turn::GiveUp, PACE)
            }
        },
    };
    if matches!(turn, Turn::Sent) {
        for notice in &together {
            book.mark_sent(notice, now).await?;
        }
    }
    book.0.claim(&claim, &owner, now, intake.clock.now() + pause).await?;
    Ok(turn)
}

/// `None` when there is nothing to say any more.
async fn compose(intake: &CommandIntake, notices: &[&Notice]) -> Result<Option<Message>, LedgerError> {
    let Some(notice) = notices.first() else { return Ok(None) };
    let book = &intake.book;
    let prices = &intake.config.prices;
    let now = intake.clock.now();
    let namespace = notice.namespace.as_deref().unwrap_or_default();
    Ok(match &notice.topic {
        Topic::Reply(text) => (now - notice.at < REPLY_LIFE).then(|| Message::reply(text)),
        Topic::HeadsUp(at) => (now < *at).then(|| messages::heads_up(notice, *at)),
        Topic::Digest(end) => {
            let report = book
                .savings(None, *end - TimeDelta::weeks(1)..*end, &Grouping::Namespace, prices)
                .await?;
            (!report.rows.is_empty()).then(|| messages::savings("Last week", &report))
        }
        Topic::Event(Happening::ScaledBackUp { sleep, until, .. }) => {
            let workloads = notices.iter().flat_map(|notice| match &notice.topic {
                Topic::Event(Happening::ScaledBackUp { workloads, .. }) => workloads.clone(),
                _ => vec![],
            });
            let batch = Batch {
                sleep: *sleep,
                until: *until,
                workloads: workloads.collect(),
            };
            let mut history = book
                .history(&notice.cluster, namespace, notice.at - TimeDelta::days(30))
                .await?;
            history.retain(|event| event.at <= notice.at);
            Some(messages::scaled_back_up(notice, &batch, &history, prices))
        }
        Topic::Event(what) => Some(messages::trouble(notice, what)),
    })
}

async fn send(intake: &CommandIntake, notice: &Notice, message: Message) -> Result<(), SlackError> {
    if let Topic::Reply(_) = notice.topic {
        // A response_url that is used up or expired never works again.
        return match intake.slack.respond(&notice.to, &message.ephemeral()).await {
            Err(SlackError::Refused(_)) => Ok(()),
            other => other,
        };
    }
    let mut body = message.to_channel(&notice.to);
    match (
        intake.slack.post(&body).await,
        intake
            .config
            .slack
            .channel
            .as_ref()
            .filter(|default| **default != notice.to),
    ) {
        (Err(SlackError::Refused(cause)), Some(default)) if BAD_CHANNEL.contains(&cause.as_str()) => {
            let note = format!(
                "This was meant for {}, where ClusterNap cannot post ({cause}). Invite it there.",
                code(&notice.to)
            );
            intake.slack.post(&message.note(&note).to_channel(default)).await
        }
        // One message that Slack dislikes must not block its channel for good.
        (Err(SlackError::Refused(cause)), _) if cause.starts_with("invalid_blocks") || cause.ends_with("too_long") => {
            body["blocks"] = serde_json::json!([]);
            intake.slack.post(&body).await
        }
        (other, _) => other,
    }
}
