//! The Event that tells a developer why a namespace has no pods, and how to wake it.
//!
//! An API server deletes an Event after an hour. So a new Event is posted shortly before each hour of a sleep ends.

use chrono::TimeDelta;

use crate::config::Config;
use crate::model::Time;
use crate::model::status::State;
use crate::model::text::fingerprint;
use crate::record::{Record, Sleep};
use crate::schedule::Zone;

/// An hour, less the time in which a tick comes.
const EVERY: TimeDelta = TimeDelta::minutes(58);

/// An Event to post in a sleeping namespace.
#[derive(Debug, PartialEq)]
pub(crate) struct Reminder {
    /// The same for every run that posts it, so that only one Event is stored.
    pub id: String,
    pub message: String,
}

/// Where the namespace is, and in which zone its people read times.
pub(crate) struct Audience<'a> {
    pub config: &'a Config,
    pub cluster: &'a str,
    pub zone: Zone,
}

/// The sleep to tell of, and whether it is the whole namespace's.
fn sleep_in(record: &Record) -> Option<(&Sleep, bool)> {
    let is_off = |sleep: &Sleep| sleep.phase == State::Asleep && sleep.entries.iter().any(|it| it.stage.may_be_off());
    record
        .groups()
        .find(|(_, sleep)| is_off(sleep))
        .map(|(schedule, sleep)| (sleep, schedule.is_none()))
}

/// What decides whether an Event that has been posted is still true and still there.
fn state_at(record: &Record, time: Time) -> Option<(Option<Time>, Option<Time>, i64)> {
    let (sleep, _) = sleep_in(record)?;
    let age = (time - sleep.since?).max(TimeDelta::zero());
    Some((sleep.since, sleep.wake_at, age.num_seconds() / EVERY.num_seconds()))
}

/// The reminder that is due after a run has changed the record from `before` to `after`.
///
/// `last_look` is the time of the last tick. With no ledger that is unknown, and the API server turns a repeat down.
pub(crate) fn due(
    before: &Record,
    after: &Record,
    audience: &Audience<'_>,
    last_look: Option<Time>,
    now: Time,
) -> Option<Reminder> {
    let state = state_at(after, now)?;
    if state_at(before, last_look.unwrap_or(Time::UNIX_EPOCH)) == Some(state) {
        return None;
    }
    let (sleep, is_whole) = sleep_in(after)?;
    Some(Reminder {
        id: fingerprint(format!("{state:?}")),
        message: message(&after.namespace, is_whole, sleep.wake_at, audience),
    })
}

fn message(name: &str, is_whole: bool, wake_at: Option<Time>, audience: &Audience<'_>) -> String {
    let Audience { config, cluster, zone } = audience;
    let what = if is_whole {
        name.into()
    } else {
        format!("some workloads of {name}")
    };
    let until = wake_at.map_or("it is used or woken".into(), |time| zone.show_labelled(time));
    let is_the_only_cluster = config.clusters.len() <= 1 && config.discover.is_empty();
    let target = if is_the_only_cluster {
        name.into()
    } else {
        format!("{cluster}/{name}")
    };
    let mut ways = Vec::new();
    if config.slack.workspace.is_some() || config.slack.channel.is_some() {
        ways.push(format!("type `/nap wake {target}` in Slack"));
    }
    match &config.dashboard {
        Some(url) => {
            ways.push(format!("open {url}/namespaces/{cluster}/{name}"));
            ways.push(format!(
                "run `clusternap wake {target}` (with no rights in the cluster, add `--server {url}`)"
            ));
        }
        None => ways.push(format!("run `clusternap wake {target}`")),
    }
    let help = config.help.as_ref().map(|help| format!(" {help}")).unwrap_or_default();
    format!(
        "ClusterNap has {what} asleep until {until}. To wake it now, {}.{help}",
        ways.join(", or ")
    )
}
