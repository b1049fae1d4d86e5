//! A scripted night in the simulated cluster, in which the test chooses every fault and when it happens.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use chrono::TimeDelta;
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_core::reconciler::{Reconciler, RunReport};
use clusternap_tests::process::lock;
use http::Method;
use tokio::time::sleep;

use super::api::{Cue, Fault, SharedWorld};
use super::holders;
use super::installations::{handle, stack};
use super::others::sync;
use super::world::World;

/// A cluster and one installation. The story begins at noon on a Monday.
pub struct Story {
    pub world: SharedWorld,
    pub stack: Reconciler,
}

impl Story {
    pub fn new(set_up: impl FnOnce(&mut World)) -> Self {
        let mut world = World::new(0, "2027-01-04T12:00:00Z".parse().unwrap());
        set_up(&mut world);
        let world = Arc::new(Mutex::new(world));
        let stack = stack(&world);
        Self { world, stack }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }

    /// Waits for a time of day. A time that has passed is on the next day.
    pub async fn at(&self, time: &str) -> Time {
        let now = self.world().now();
        let mut due = now.with_time(time.parse().unwrap()).unwrap();
        if due < now {
            due += TimeDelta::days(1);
        }
        sleep((due - now).to_std().unwrap()).await;
        due
    }

    /// One tick, after which no pod has started or stopped yet.
    pub async fn tick_at(&self, time: &str) -> RunReport {
        self.at(time).await;
        handle(&self.stack, Trigger::Tick, 0).await
    }

    /// Ticks until nothing changes any more.
    pub async fn settle_at(&self, time: &str) {
        self.at(time).await;
        holders::tick(&self.world, &self.stack).await;
    }

    pub async fn command_at(&self, time: &str, kind: CommandKind) -> RunReport {
        let now = self.at(time).await;
        handle(&self.stack, Trigger::Command(Command::new(kind, "dev", now)), 0).await
    }

    pub async fn sleep_at(&self, time: &str) -> RunReport {
        self.command_at(
            time,
            CommandKind::Sleep {
                namespace: "shop".into(),
            },
        )
        .await
    }

    /// Holds a namespace for two hours.
    pub async fn wake_at(&self, time: &str, namespace: &str) -> RunReport {
        let until = self.at(time).await + TimeDelta::hours(2);
        self.command_at(
            time,
            CommandKind::Wake {
                namespace: namespace.into(),
                until,
            },
        )
        .await
    }

    /// Flux reads the count of `api`, and applies that count this many seconds later.
    pub async fn sync_at(&self, time: &str, seconds: u64) {
        self.at(time).await;
        tokio::spawn(sync(self.world.clone(), Duration::from_secs(seconds)));
    }

    /// Decides what becomes of the next request of this method whose path ends in `path`.
    pub fn cue(&self, method: Method, path: &'static str, act: fn(&mut World) -> Fault) {
        self.world().cues.push_back(Cue { method, path, act });
    }

    /// Fails if a promise was broken, or if a request that the story waited for never came.
    pub fn check(&self) {
        let world = self.world();
        assert_eq!(world.violation, None);
        assert_eq!(world.cues.front().map(|cue| cue.path), None);
    }

    /// Checks the promises, and that a workload has this many replicas.
    #[track_caller]
    pub fn expect(&self, name: &str, replicas: i64) {
        self.check();
        let world = self.world();
        assert_eq!(world.subject(name).replicas(), replicas, "{name}: {:?}", world.record);
    }
}
