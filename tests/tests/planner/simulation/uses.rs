//! What the namespace is used for: deploys, requests, a nightly backup, and another namespace that depends on it.

use chrono::{NaiveTime, TimeDelta};
use clusternap_core::model::Time;
use serde_json::json;

use super::features::Features;
use super::world::World;

pub const FRONT: &str = "front";
pub const BASE: &str = "base";
pub const WAKE_FOR: TimeDelta = TimeDelta::minutes(90);
/// A run acts on what it read up to this long ago, if its write is held up for as long as it can be.
const STALENESS: TimeDelta = TimeDelta::minutes(10);

#[derive(Default)]
pub struct Uses {
    pub idle_after: Option<TimeDelta>,
    /// The schedule of the namespace that depends on this one, if there is one.
    pub front: Option<&'static str>,
    /// The namespace that this one may depend on, with its schedule if it has one.
    pub base: Option<Option<&'static str>>,
    /// How long the backup at 02:00 takes, if the namespace wakes for it.
    pub backup_takes: Option<TimeDelta>,
    pub created: Time,
    pub last_deploy: Option<Time>,
    pub last_request: Option<Time>,
    pub last_sleep_order: Option<Time>,
    pub is_prometheus_down: bool,
    front_awake_since: Option<Time>,
}

impl Uses {
    pub fn of(features: &Features, now: Time) -> Self {
        Self {
            idle_after: features.idle_after,
            front: features.dependent,
            base: features.dependency,
            backup_takes: features.backup_takes,
            created: now,
            front_awake_since: Some(now),
            ..Self::default()
        }
    }

    pub fn last_activity(&self) -> Time {
        self.last_deploy
            .max(self.last_request)
            .unwrap_or(self.created)
            .max(self.created)
    }
}

pub fn latest_backup(now: Time) -> Time {
    let two = TimeDelta::hours(2);
    (now - two).date_naive().and_time(NaiveTime::MIN).and_utc() + two
}

impl World {
    pub fn deploy(&mut self, name: &str) {
        let now = self.now();
        let is_timed = self.uses.idle_after.is_some();
        // A Widget has no pod template, so a change to it is no deploy.
        if name != "widget" {
            self.uses.last_deploy = Some(now);
        }
        self.write(name, |subject| {
            subject.image += 1;
            subject.generation += 1;
            subject.deployed = is_timed.then_some(now);
        });
    }

    /// The CronJob controller catches up.
    pub fn run_backups(&mut self) {
        let Some(takes) = self.uses.backup_takes else { return };
        let now = self.now();
        let run = latest_backup(now);
        let report = self.subjects.iter_mut().find(|it| it.name == "report").unwrap();
        report.backup = Some((run, now < run + takes));
    }

    pub fn front_changed(&mut self) {
        let is_asleep = self.is_asleep(FRONT);
        let now = self.now();
        self.uses.front_awake_since = (!is_asleep).then(|| self.uses.front_awake_since.unwrap_or(now));
    }

    /// Answers as Prometheus would, for each length of history that the query asks about.
    pub fn answer_query(&self, query: &str) -> (u16, String) {
        if self.uses.is_prometheus_down {
            return (400, "{}".into());
        }
        let parts = query.split("%22clusternap_part%22%2C+%22").skip(1);
        let steps = parts.map(|part| part.split('%').next().unwrap().parse::<i64>().unwrap());
        let age = self.uses.last_request.map(|at| (self.now() - at).num_seconds());
        let series = |step: i64| {
            let age = age.filter(|age| *age < step * 128)?;
            Some(
                json!({"metric": {"namespace": "shop", "clusternap_part": step.to_string()}, "value": [0, age.to_string()]}),
            )
        };
        let result: Vec<_> = steps.filter_map(series).collect();
        (
            200,
            json!({"status": "success", "data": {"resultType": "vector", "result": result}}).to_string(),
        )
    }

    /// A sleep has begun, after a wake at `awake_since`. No fault may let it begin while the namespace is needed.
    pub fn check_it_was_not_needed(&mut self, awake_since: Option<Time>) {
        let now = self.now();
        let uses = &self.uses;
        if uses.front.is_some() && uses.front_awake_since.is_some_and(|since| now - since > STALENESS) {
            return self.fail("it fell asleep while a namespace that depends on it is awake".into());
        }
        // A person's sleep outlasts a release that is taken back.
        let standing = self
            .record
            .as_ref()
            .and_then(|record| record.holds.manual_sleep.as_ref());
        let was_told_to = standing.is_some_and(|sleep| now < sleep.until && uses.last_activity() < sleep.issued)
            || uses
                .last_sleep_order
                .is_some_and(|at| Some(at + STALENESS) > awake_since);
        let idle_for = now - uses.last_activity();
        if !was_told_to
            && uses
                .idle_after
                .is_some_and(|length| idle_for > STALENESS && idle_for < length - TimeDelta::minutes(1))
        {
            self.fail(format!(
                "it fell asleep after only {} idle minutes",
                idle_for.num_minutes()
            ));
        }
    }
}
