//! Decides which changes deserve a message. Ids come from the news itself, so that repeats collapse.

use std::collections::BTreeSet;

use chrono::{Datelike, TimeDelta};

use crate::config::Config;
use crate::config::notify::Subscriber;
use crate::model::command::Deed;
use crate::model::notice::Alarm;
use crate::model::status::problem::{Problem, ProblemStatus, Severity};
use crate::model::status::{PlannedKind, State, Summary};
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
    match &event.what {
        EventKind::Commanded { did, .. } => for_oversight(config, summary, did, notice),
        _ => addressed(config, summary.channel.as_ref().filter(|_| is_for_slack), &notice),
    }
}

/// Changed hours and dated sleeps go to the team's channel and to the platform's. A bulk hold is one message to the
/// platform's, however many records it is in.
fn for_oversight(config: &Config, summary: &Summary, did: &Deed, notice: Notice) -> Vec<Notice> {
    let platform = config.slack.channel.iter();
    let (channels, key): (BTreeSet<&String>, &String) = match did {
        Deed::InBulk(_, bulk) => (platform.collect(), &bulk.id),
        Deed::SetHours(_)
        | Deed::ResetHours
        | Deed::SleptUntil(..)
        | Deed::Planned(PlannedKind::Sleep, ..)
        | Deed::Cancelled(PlannedKind::Sleep, ..) => (platform.chain(&summary.channel).collect(), &notice.id),
        _ => return vec![],
    };
    let copy = |channel: &String| Notice {
        id: fingerprint(format!("{key}/{channel}")),
        to: channel.clone(),
        ..notice.clone()
    };
    channels.into_iter().map(copy).collect()
}

/// The notice that someone has paused or unpaused a cluster.
pub(crate) fn pause(config: &Config, cluster: &str, event: &Event, now: Time) -> Vec<Notice> {
    about_cluster(config, cluster, &event.id, event.what.clone(), now)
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
/// `cleared` is the time of the namespace's last all-clear.
pub(crate) fn new_problems(
    config: &Config,
    summary: &Summary,
    before: Option<&Summary>,
    takes_events: bool,
    cleared: Option<Time>,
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
        let is_new = match code.as_str() {
            // Their words follow the kubelet's, which change while the cause does not.
            Problem::CANNOT_START | Problem::DEPENDENCY_FAILED => before.is_none_or(|before| !before.has_problem(code)),
            _ => !known.contains(&message.as_str()) || (has_changed_state && *severity == Severity::Error),
        };
        // A record's trouble comes as an event, and a broken file is one message for the whole cluster.
        let is_an_event = [Problem::TROUBLE, Problem::CANNOT_START].contains(&code.as_str());
        let is_told_elsewhere =
            (is_an_event && takes_events) || (code == Problem::BROKEN_SCHEDULE && config.error.is_some());
        if is_new && !is_told_elsewhere {
            let topic = Topic::Event(EventKind::Trouble {
                message: message.clone(),
                is_final: false,
                is_warning: *severity == Severity::Warning,
            });
            let notice = about(summary, &problem_key(*severity, message, cleared, now), now, topic);
            notices.extend(addressed(config, summary.channel.as_ref(), &notice));
        }
    }
    notices
}

/// The same problem is told once a day. An alarm is told again after an all-clear, but one that keeps coming and going
/// is told only about once an hour.
fn problem_key(severity: Severity, message: &str, cleared: Option<Time>, now: Time) -> String {
    match cleared.filter(|_| severity == Severity::Alarm) {
        Some(cleared) => format!("{}/{}/{message}", now.date_naive(), cleared.format("%F %H")),
        None => format!("{}/{message}", now.date_naive()),
    }
}

/// The alarm that a namespace is owed an all-clear for. `raised` is the alarm that was owed one before, and `events`
/// are those that are being announced now.
pub(crate) fn alarm(
    summary: &Summary,
    raised: Option<Alarm>,
    cleared: Option<Time>,
    events: &[&Event],
    now: Time,
) -> Option<Alarm> {
    let is_an_alarm = |event: &&&Event| {
        matches!(
            event.what,
            EventKind::Trouble { is_final: false, .. } | EventKind::NeverReady { .. }
        )
    };
    let from_event = events.iter().rfind(is_an_alarm).map(|event| Alarm {
        key: event.id.clone(),
        at: event.at,
        message: event.what.to_string(),
    });
    let from_problem = summary.problem_of(Severity::Alarm).map(|message| Alarm {
        key: fingerprint(problem_key(Severity::Alarm, message, cleared, now)),
        at: now,
        message: message.into(),
    });
    from_event.or(raised).or(from_problem)
}

/// The notices that an alarm is over. Returns `None` while it is not. A new sleep hides a wake's fault without mending
/// it, so that alarm lasts until the namespace is next ready.
pub(crate) fn all_clear(config: &Config, summary: &Summary, alarm: &Alarm, now: Time) -> Option<Vec<Notice>> {
    let message = match summary.state {
        _ if summary.problem_of(Severity::Alarm).is_some() => return None,
        _ if summary.ready => "it is ready".into(),
        State::Asleep if summary.since <= Some(alarm.at) => format!("it is {}", summary.state_in_words()),
        _ => return None,
    };
    let topic = Topic::Event(EventKind::AllClear {
        message,
        alarm: alarm.message.clone(),
    });
    let notice = about(summary, &format!("all-clear/{}", alarm.key), now, topic);
    Some(addressed(config, summary.channel.as_ref(), &notice))
}

/// Trouble with a whole cluster, once a day at most.
pub(crate) fn cluster_trouble(config: &Config, cluster: &str, key: &str, message: String, now: Time) -> Vec<Notice> {
    about_cluster(config, cluster, key, EventKind::trouble(message), now)
}

/// The all-clear for a cluster that could not be reached. `key` is that of its trouble, and `alarm` is what that said.
pub(crate) fn cluster_is_back(config: &Config, cluster: &str, key: &str, alarm: String, now: Time) -> Vec<Notice> {
    let message = "the cluster can be reached again".into();
    about_cluster(
        config,
        cluster,
        &format!("all-clear/{key}"),
        EventKind::AllClear { message, alarm },
        now,
    )
}

fn about_cluster(config: &Config, cluster: &str, key: &str, what: EventKind, now: Time) -> Vec<Notice> {
    let notice = Notice {
        id: fingerprint(format!("{cluster}/{}/{key}", now.date_naive())),
        at: now,
        to: String::new(),
        cluster: cluster.into(),
        namespace: None,
        topic: Topic::Event(what),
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
