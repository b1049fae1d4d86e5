//! Decides which changes deserve a message. Ids come from the news itself, so that repeats collapse.

use chrono::{Datelike, TimeDelta};

use crate::config::Config;
use crate::config::notify::Subscriber;
use crate::model::status::Summary;
use crate::model::status::problem::{Problem, ProblemStatus, Severity};
use crate::model::text::fingerprint;
use crate::model::{Event, EventKind, Notice, Time, Topic};
use crate::savings::day_range;

/// After Monday's midnight in UTC.
const DIGEST_DELAY: TimeDelta = TimeDelta::hours(9);

/// A notice that has no address yet.
fn about(summary: &Summary, key: &str, at: Time, topic: Topic) -> Notice {
    Notice {
        id: fingerprint(format!("{}/{}/{key}", summary.cluster, summary.name)),
        at,
        to: String::new(),
        cluster: summary.cluster.clone(),
        namespace: Some(summary.name.clone()),
        topic,
    }
}

/// A copy for the Slack channel, if there is one, and one for each subscriber that wants it.
fn addressed(config: &Config, channel: Option<&String>, notice: &Notice) -> Vec<Notice> {
    let wants = |it: &&Subscriber| matches!(&notice.topic, Topic::Event(what) if it.wants(what));
    let for_slack = channel.map(|channel| Notice {
        to: channel.clone(),
        ..notice.clone()
    });
    let for_others = config.notify.iter().filter(wants).map(|it| Notice {
        id: fingerprint(format!("{}/{}", notice.id, it.address)),
        to: it.address.clone(),
        ..notice.clone()
    });
    for_slack.into_iter().chain(for_others).collect()
}

pub(crate) fn event(config: &Config, summary: &Summary, event: &Event) -> Vec<Notice> {
    let is_for_slack = matches!(event.what.event_type(), Some("scale-back-up" | "problem"));
    let notice = about(summary, &event.id, event.at, Topic::Event(event.what.clone()));
    addressed(config, summary.channel.as_ref().filter(|_| is_for_slack), &notice)
}

/// The time of the sleep for which a heads-up is due now. `announced` is the sleep that the last heads-up was for.
pub(crate) fn heads_up_due(config: &Config, summary: &Summary, announced: Option<Time>, now: Time) -> Option<Time> {
    let due = config.heads_up(summary).filter(|due| due.contains(&now))?;
    (announced != Some(due.end)).then_some(due.end)
}

/// The notice that a namespace will soon sleep. All that have the same channel and time share one notice.
pub(crate) fn heads_up(summary: &Summary, at: Time, now: Time) -> Option<Notice> {
    let channel = summary.channel.clone()?;
    Some(Notice {
        id: fingerprint(format!("heads-up/{channel}/{at}")),
        to: channel,
        ..about(summary, "", now, Topic::HeadsUp(at))
    })
}

/// A notice for each problem that was not there `before`, at most once a day. A failure that now meets a sleep or a
/// wake counts as new. `takes_events` when the record's events go to this installation's ledger.
pub(crate) fn new_problems(
    config: &Config,
    summary: &Summary,
    before: Option<&Summary>,
    takes_events: bool,
    now: Time,
) -> Vec<Notice> {
    let known = before.map(Summary::problem_messages).unwrap_or_default();
    let has_changed_state = before.is_some_and(|before| before.state != summary.state);
    let mut notices = Vec::new();
    for ProblemStatus {
        code,
        severity,
        message,
    } in &summary.problems
    {
        let is_new = !known.contains(&message.as_str()) || (has_changed_state && *severity == Severity::Error);
        // A record's trouble comes as an event, and a broken file is one message for the whole cluster.
        let is_told_elsewhere =
            (code == Problem::TROUBLE && takes_events) || (code == Problem::BROKEN_SCHEDULE && config.error.is_some());
        if is_new && !is_told_elsewhere {
            let topic = Topic::Event(EventKind::Trouble {
                message: message.clone(),
            });
            let notice = about(summary, &format!("{}/{message}", now.date_naive()), now, topic);
            notices.extend(addressed(config, summary.channel.as_ref(), &notice));
        }
    }
    notices
}

/// Trouble with a whole cluster, once a day at most.
pub(crate) fn cluster_trouble(config: &Config, cluster: &str, key: &str, message: String, now: Time) -> Vec<Notice> {
    let notice = Notice {
        id: fingerprint(format!("{cluster}/{}/{key}", now.date_naive())),
        at: now,
        to: String::new(),
        cluster: cluster.into(),
        namespace: None,
        topic: Topic::Event(EventKind::Trouble { message }),
    };
    addressed(config, config.slack.channel.as_ref(), &notice)
}

/// The latest digest that is due.
pub(crate) fn digest(config: &Config, now: Time) -> Option<Notice> {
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
