//! Decides which changes deserve a message. Ids come from the news itself, so that repeats collapse.

use chrono::{Datelike, TimeDelta};

use crate::config::Config;
use crate::ledger::{Book, LedgerError};
use crate::model::problem::{Harm, ProblemStatus};
use crate::model::status::{State, Summary};
use crate::model::text::fingerprint;
use crate::model::{Event, Happening, Notice, Time, Topic};
use crate::savings::day_range;

/// After Monday's midnight in UTC.
const DIGEST_DELAY: TimeDelta = TimeDelta::hours(9);

/// Queues a notice, unless it has been sent before.
pub async fn enqueue(book: &Book, notice: Option<Notice>) -> Result<(), LedgerError> {
    match notice {
        Some(notice) if !book.was_sent(&notice.id).await? => book.enqueue(&notice).await,
        _ => Ok(()),
    }
}

fn about(summary: &Summary, key: &str, at: Time, topic: Topic) -> Option<Notice> {
    let id = fingerprint(format!("{}/{}/{key}", summary.cluster, summary.name));
    Some(Notice {
        id,
        at,
        to: summary.channel.clone()?,
        cluster: summary.cluster.clone(),
        namespace: Some(summary.name.clone()),
        topic,
    })
}

pub fn event(summary: &Summary, event: &Event) -> Option<Notice> {
    let is_news = matches!(
        event.what,
        Happening::ScaledBackUp { .. } | Happening::NeverReady { .. } | Happening::Trouble { .. }
    );
    if !is_news {
        return None;
    }
    about(summary, &event.id, event.at, Topic::Event(event.what.clone()))
}

/// The sleep that is near enough to be announced. One that activity or another namespace may put off is not.
pub fn coming_sleep(summary: &Summary, config: &Config, now: Time) -> Option<Time> {
    let ends_an_automatic_hold = |at: Time| summary.holds.iter().any(|hold| hold.automatic && hold.until == at);
    if summary.idle_after.is_some() || summary.next.is_some_and(|next| ends_an_automatic_hold(next.at)) {
        return None;
    }
    let next = summary
        .next
        .filter(|next| next.to == State::Asleep && !summary.dry_run)?;
    (now < next.at && next.at - now <= config.slack.heads_up).then_some(next.at)
}

pub fn heads_up(summary: &Summary, at: Time, now: Time) -> Option<Notice> {
    about(summary, &format!("heads-up/{at}"), now, Topic::HeadsUp(at))
}

/// The problems that were not there before. A failure that now meets a sleep or a wake counts as new.
pub fn new_problems<'a>(summary: &'a Summary, before: Option<&Summary>) -> Vec<&'a ProblemStatus> {
    let known = before.map(Summary::problem_messages).unwrap_or_default();
    let has_changed_state = before.is_some_and(|before| before.state != summary.state);
    let is_new = |problem: &&ProblemStatus| {
        !known.contains(&problem.message.as_str()) || (has_changed_state && problem.severity == Harm::Error)
    };
    summary.problems.iter().filter(is_new).collect()
}

/// Once a day at most.
pub fn problem(summary: &Summary, problem: &ProblemStatus, now: Time) -> Option<Notice> {
    let message = problem.message.clone();
    about(
        summary,
        &format!("{}/{message}", now.date_naive()),
        now,
        Topic::Event(Happening::Trouble { message }),
    )
}

/// Trouble with a whole cluster, once a day at most.
pub fn cluster_trouble(config: &Config, cluster: &str, key: &str, message: String, now: Time) -> Option<Notice> {
    let id = fingerprint(format!("{cluster}/{}/{key}", now.date_naive()));
    Some(Notice {
        id,
        at: now,
        to: config.slack.channel.clone()?,
        cluster: cluster.into(),
        namespace: None,
        topic: Topic::Event(Happening::Trouble { message }),
    })
}

/// The latest digest that is due.
pub fn digest(config: &Config, now: Time) -> Option<Notice> {
    if !config.slack.digest {
        return None;
    }
    let day = (now - DIGEST_DELAY).date_naive();
    let week_end = day_range(day).start - TimeDelta::days(day.weekday().num_days_from_monday().into());
    let to = config.slack.channel.clone()?;
    Some(Notice {
        id: format!("digest-{}", week_end.date_naive()),
        at: week_end + DIGEST_DELAY,
        to,
        cluster: String::new(),
        namespace: None,
        topic: Topic::Digest(week_end),
    })
}
