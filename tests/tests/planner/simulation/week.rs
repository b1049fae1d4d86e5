//! One random week: runs by several installations, people's commands, deploys, and accidents.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{TimeDelta, Timelike};
use clusternap_core::config::Pricing;
use clusternap_core::ledger::Ledger;
use clusternap_core::model::status::State;
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_core::reconciler::Reconciler;
use clusternap_core::savings::Grouping;
use clusternap_tests::process::lock;
use fastrand::Rng;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::api::{SharedWorld, delete_config_map};
use super::checkpoint::{self, WAKING_HOURS};
use super::cloud::Aws;
use super::features::Features;
use super::installations::{LAPTOP, OTHER, STACK, handle, installation};
use super::ledger::MemoryLedger;
use super::others::{Source, restore_namespace, sync, take_events};
use super::plans;
use super::reports::watch_run;
use super::uses::Uses;
use super::world::{Bug, OFFICE, RECORD, World, entries};

/// A Wednesday, so that the week has Europe's change to summer time in it.
const START: &str = "2027-03-24T12:00:00Z";
const SCHEDULES: [Option<&str>; 6] = [
    Some(OFFICE),
    Some(OFFICE),
    Some("Mon-Fri 06:00-14:00 Europe/Berlin"),
    Some("never"),
    Some("Mon-Fir 8-20 UTC"),
    None,
];
/// In seconds.
const CLOCK_ERRORS: [i64; 6] = [0, 0, 45, -45, 3 * 86_400, -3 * 86_400];

/// By then, every run and every late request has ended.
const CALM_AFTER: Duration = Duration::from_secs(480);

struct Week {
    rng: Rng,
    features: Features,
    world: SharedWorld,
    stack: Arc<Reconciler>,
    stack_clock_error: TimeDelta,
    /// How many times a checkpoint has found a workload awake that had to be.
    checked: usize,
    runs: Vec<JoinHandle<()>>,
    commands: u32,
}

impl Week {
    fn start_run(&mut self, kind: Option<CommandKind>) {
        let reconciler = match self.rng.u8(..4) {
            0 => {
                let clock_error = TimeDelta::seconds(self.rng.choice(CLOCK_ERRORS).unwrap());
                Arc::new(installation(LAPTOP, &self.world, clock_error))
            }
            1 if self.features.second_installation => Arc::new(installation(OTHER, &self.world, TimeDelta::zero())),
            _ => self.stack.clone(),
        };
        let now = reconciler.clock.now();
        self.commands += 1;
        let trigger = match kind {
            Some(CommandKind::Wake { namespace, .. }) => {
                let until = now + TimeDelta::minutes(self.rng.i64(1..240));
                Trigger::Command(Command::new(
                    CommandKind::Wake { namespace, until },
                    &format!("p{}", self.commands),
                    now,
                ))
            }
            Some(kind) => Trigger::Command(Command::new(kind, &format!("p{}", self.commands), now)),
            None => Trigger::Tick,
        };
        let follow = if self.rng.u8(..6) == 0 { 1 } else { 0 };
        self.runs.retain(|run| !run.is_finished());
        let is_alone = self.runs.is_empty();
        self.runs.push(tokio::spawn(watch_run(
            self.world.clone(),
            reconciler,
            trigger,
            follow,
            is_alone,
        )));
    }

    fn give_command(&mut self) {
        let namespace = "shop".to_string();
        let is_paused = lock(&self.world)
            .config_maps
            .get("pause")
            .is_some_and(|it| it.text.contains(r#""paused":true"#));
        let kind = match self.rng.u8(..12) {
            0..6 if is_paused => CommandKind::Unpause,
            0..4 => CommandKind::Wake {
                namespace,
                until: Time::UNIX_EPOCH,
            },
            4..8 => CommandKind::Sleep { namespace },
            8 | 9 => CommandKind::Resume { namespace },
            10 => CommandKind::Pause { wake: self.rng.bool() },
            _ => CommandKind::Release,
        };
        self.start_run(Some(kind));
    }

    fn disturb(&mut self) {
        let world = &mut *lock(&self.world);
        let names = ["web", "db", "report", "worker", "widget"];
        let name = names[self.rng.usize(..4 + usize::from(world.has_widget()))];
        world.disturbances += 1;
        let Some(namespace) = &mut world.namespace else {
            return restore_namespace(world, self.rng.choice([Source::Manifests, Source::Backup]).unwrap());
        };
        match self.rng.u8(..24) {
            0..8 => world.turn_on(name, "kubectl", self.rng.i64(1..6)),
            8..10 => world.deploy(name),
            10..12 => world.write(name, |subject| {
                subject.is_rolling_out = !subject.is_rolling_out && !subject.is_off()
            }),
            12 => world.write(name, |subject| subject.is_excluded = !subject.is_excluded),
            // `kubectl replace --force`
            13 => world.write(name, |subject| {
                subject.uid += 1;
                subject.generation = 1;
            }),
            14..16 => world.write(name, |_| {}),
            16 => world.runs_a_job = !world.runs_a_job,
            17..21 => namespace.schedule = self.rng.choice(SCHEDULES).unwrap(),
            21 => namespace.is_dry_run = !namespace.is_dry_run && self.rng.bool(),
            22 => {
                world.resets += 1;
                delete_config_map(world, RECORD);
            }
            _ => {
                world.count_savings();
                world.resets += 1;
                world.namespace = None;
                world.trace(|| "the namespace is deleted".into());
            }
        }
    }

    /// Mostly so little that runs overlap.
    async fn pass_time(&mut self) {
        let seconds = match self.rng.u8(..10) {
            0..4 => self.rng.f64() * 0.4,
            4 => self.rng.f64() * 30.0,
            5..7 => self.rng.f64() * 480.0,
            _ => self.rng.f64() * 16.0 * 3600.0,
        };
        sleep(Duration::from_secs_f64(seconds)).await;
        let world = &mut *lock(&self.world);
        if self.rng.u8(..4) > 0 && world.namespace.is_some() {
            world.run_controllers();
        }
        if seconds > 600.0 && self.stack.ledger.is_none() {
            take_events(world);
        }
    }

    /// What the features bring with them.
    fn use_it(&mut self) {
        let world = &mut *lock(&self.world);
        if let Some(has_own_hours) = &mut world.has_own_hours
            && self.rng.u8(..30) == 0
        {
            *has_own_hours = !*has_own_hours;
            world.disturbances += 1;
        }
        if world.aws.is_some() {
            world.disturb_aws(&mut self.rng);
        }
        if world.uses.idle_after.is_none() {
            return;
        }
        match self.rng.u8(..20) {
            0..4 => world.uses.last_request = Some(world.now()),
            4 => world.uses.is_prometheus_down = !world.uses.is_prometheus_down && self.rng.bool(),
            _ => {}
        }
    }

    /// Someone edits the file, or mends it, and the stack starts again with the new file.
    fn change_the_file(&mut self) {
        {
            let world = &mut *lock(&self.world);
            let file = &mut world.file;
            match self.rng.u8(..4) {
                _ if file.is_broken => file.is_broken = false,
                0 => file.is_broken = true,
                1 => file.starts_earlier = !file.starts_earlier,
                2 => file.depends_on_base = self.features.dependency.is_some() && !file.depends_on_base,
                _ => {
                    file.widget_field = self
                        .rng
                        .choice([None, Some("paused"), Some("stopped")])
                        .unwrap()
                        .filter(|_| self.features.added_kind)
                }
            }
            world.disturbances += 1;
            world.trace(|| format!("the file is now {:?}", world.file));
        }
        let mut stack = installation(STACK, &self.world, self.stack_clock_error);
        stack.ledger.clone_from(&self.stack.ledger);
        self.stack = Arc::new(stack);
    }

    /// Lets the faults die down, waits for an hour at which something may become needed, and checks that moment.
    async fn checkpoint(&mut self) {
        let fault_rate = std::mem::take(&mut lock(&self.world).fault_rate);
        sleep(CALM_AFTER).await;
        let now = lock(&self.world).now();
        let hour = self.rng.choice(WAKING_HOURS).unwrap();
        let seconds = (i64::from(hour) * 3600 - i64::from(now.num_seconds_from_midnight())).rem_euclid(86_400);
        // Half of them come at once, while the holds of the last hours still last.
        if self.rng.bool() {
            sleep(Duration::from_secs(seconds as u64 + 2)).await;
        }
        if lock(&self.world).aws.is_some() {
            lock(&self.world).calm_aws();
        }
        let names = [LAPTOP, OTHER]
            .into_iter()
            .take(1 + usize::from(self.features.second_installation));
        let others = Vec::from_iter(names.map(|name| installation(name, &self.world, TimeDelta::zero())));
        let mut installations = Vec::from_iter(others.iter().chain([&*self.stack]));
        self.rng.shuffle(&mut installations);
        if lock(&self.world).namespace.is_some() {
            self.checked += checkpoint::check(&self.world, &installations).await;
        }
        lock(&self.world).fault_rate = fault_rate;
    }

    async fn step(&mut self) {
        self.use_it();
        if self.features.changing_file && self.rng.u8(..8) == 0 {
            self.change_the_file();
        }
        // An asset follows its namespace by a tick, and takes several more to wake.
        while lock(&self.world).aws.is_some() && self.rng.bool() {
            self.start_run(None);
            sleep(Duration::from_secs(self.rng.u64(1..150))).await;
        }
        match self.rng.u8(..100) {
            0..12 if self.features.plans => {
                let kind = plans::draw(&mut self.rng, &lock(&self.world));
                self.start_run(Some(kind));
            }
            0..45 => self.start_run(None),
            45..60 => self.give_command(),
            60..65 => self.runs.pop().iter().for_each(JoinHandle::abort),
            65..77 => drop(tokio::spawn(sync(
                self.world.clone(),
                Duration::from_secs(self.rng.u64(1..240)),
            ))),
            _ => self.disturb(),
        }
        self.pass_time().await;
    }

    /// With no more faults and a person's hold, everything comes back. Returns the core-hours saved.
    async fn recover(&mut self) -> Result<f64, String> {
        lock(&self.world).fault_rate = 0;
        sleep(CALM_AFTER).await;
        if lock(&self.world).file.is_broken {
            self.change_the_file();
        }
        {
            let world = &mut *lock(&self.world);
            if world.namespace.is_none() {
                restore_namespace(world, Source::Backup);
            }
            world.namespace.as_mut().unwrap().schedule = Some(OFFICE);
            if world.aws.is_some() {
                world.calm_aws();
            }
        }
        for _ in 0..8 {
            let now = self.stack.clock.now();
            let kind = CommandKind::Wake {
                namespace: "shop".into(),
                until: now + TimeDelta::hours(2),
            };
            handle(&self.stack, Trigger::Command(Command::new(kind, "z", now)), 0).await;
            // A command looks only at the assets that it has to wait for.
            if lock(&self.world).aws.is_some() {
                handle(&self.stack, Trigger::Tick, 0).await;
            }
            sleep(Duration::from_secs(480)).await;
            let world = &mut *lock(&self.world);
            world.run_controllers();
            if world
                .record
                .as_ref()
                .is_some_and(|record| record.sleep.phase == State::Awake && entries(&world.record).is_empty())
                && world.what_is_down_in_aws().is_none()
            {
                break;
            }
        }
        let in_the_ledger = self.core_seconds_in_the_ledger().await;
        let world = &mut *lock(&self.world);
        world.count_savings();
        let claimed = world.claimed.values().sum::<f64>().max(in_the_ledger);
        if let Some(subject) = world.subjects.iter().find(|subject| subject.owed.is_some()) {
            world.fail(format!("{} is still off", subject.name));
        } else if world
            .record
            .as_ref()
            .is_none_or(|it| it.sleep.phase != State::Awake || !entries(&world.record).is_empty())
        {
            world.fail("the record never settled".into());
        } else if let Some(state) = world.what_is_down_in_aws() {
            world.fail(format!("after a hold, {state}"));
        } else if claimed > world.claimable {
            world.fail(format!(
                "{claimed} core-seconds were claimed, and {} were off",
                world.claimable
            ));
        }
        world.violation.take().map_or(Ok(claimed / 3600.0), Err)
    }

    async fn core_seconds_in_the_ledger(&self) -> f64 {
        let Some(ledger) = &self.stack.ledger else { return 0.0 };
        let start: Time = START.parse().unwrap();
        let always = start - TimeDelta::weeks(1)..start + TimeDelta::weeks(3);
        let report = ledger
            .report(None, always, &Grouping::Cluster, &Pricing::default())
            .await
            .unwrap();
        report.rows.iter().map(|row| row.saved_hours.cpu * 3600.0).sum()
    }
}

/// What a week that kept every promise came to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lived {
    pub core_hours_saved: f64,
    /// How many times a checkpoint found a workload awake that had to be.
    pub checked: usize,
}

/// Lives the week of this seed. The error is the first promise that was broken.
pub async fn live_a_week(seed: u64, bug: Bug) -> Result<Lived, String> {
    // The reconciler's own jitter comes from this generator.
    fastrand::seed(seed);
    let mut rng = Rng::with_seed(seed);
    let start: Time = START.parse().unwrap();
    let features = Features::of(seed);
    let mut world = World::new(rng.u64(..), start);
    world.trace(|| format!("{features:?}"));
    world.bug = bug;
    world.uses = Uses::of(&features, start);
    world.has_own_hours = features.own_hours.then_some(true);
    world.has_second_installation = features.second_installation;
    world.file.depends_on_base = features.dependency.is_some();
    world.aws = features.assets.then(Aws::new);
    if features.sleep_size {
        world.write("api", |api| api.size = 1);
    }
    if features.added_kind {
        world.add_widget();
    }
    world.fault_rate = rng.choice([0, 20, 50, 120]).unwrap();
    let world = Arc::new(Mutex::new(world));
    let clock_error = if rng.u8(..4) == 0 {
        rng.choice(CLOCK_ERRORS).unwrap()
    } else {
        0
    };
    let stack_clock_error = TimeDelta::seconds(clock_error);
    let mut stack = installation(STACK, &world, stack_clock_error);
    stack.ledger = features.ledger.then(|| Ledger::new(MemoryLedger::new(world.clone())));
    // Each half of the week has one checkpoint.
    let mut checkpoints = vec![
        start + TimeDelta::hours(rng.i64(84..150)),
        start + TimeDelta::hours(rng.i64(1..60)),
    ];
    let mut week = Week {
        rng,
        features,
        world: world.clone(),
        stack: Arc::new(stack),
        stack_clock_error,
        checked: 0,
        runs: vec![],
        commands: 0,
    };
    while lock(&world).now() < start + TimeDelta::weeks(1) && lock(&world).violation.is_none() {
        week.step().await;
        let now = lock(&world).now();
        if checkpoints.pop_if(|due| *due <= now).is_some() {
            week.checkpoint().await;
        }
    }
    let core_hours_saved = week.recover().await?;
    Ok(Lived {
        core_hours_saved,
        checked: week.checked,
    })
}
