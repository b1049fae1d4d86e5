//! The features of one random week. Each is drawn independently of the others, so that any of them can meet.

use chrono::TimeDelta;
use fastrand::Rng;

/// What a week's cluster and files have in them.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// The rule gives some workloads their own hours, at times.
    pub own_hours: bool,
    /// One workload sleeps to one replica.
    pub sleep_size: bool,
    pub idle_after: Option<TimeDelta>,
    /// The schedule of `front`, a namespace that depends on `shop`.
    pub dependent: Option<&'static str>,
    /// `shop` depends on the namespace `base`, which has this schedule or none.
    pub dependency: Option<Option<&'static str>>,
    /// How long a CronJob takes that wakes `shop` at night.
    pub backup_takes: Option<TimeDelta>,
    /// The file adds a kind with a `field`.
    pub added_kind: bool,
    /// A node group and a database sleep too.
    pub assets: bool,
    pub ledger: bool,
    /// Another installation runs with a different file.
    pub second_installation: bool,
    /// The file changes or breaks at times.
    pub changing_file: bool,
    /// People plan holds and sleeps, cancel them, and change the hours.
    pub plans: bool,
}

impl Features {
    pub fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed ^ 0x5eed_f00d);
        let one_in = |rng: &mut Rng, weeks: u8| rng.u8(..weeks) == 0;
        let minutes = |rng: &mut Rng, choices: [i64; 2]| TimeDelta::minutes(rng.choice(choices).unwrap());
        Self {
            own_hours: one_in(rng, 3),
            sleep_size: one_in(rng, 4),
            idle_after: one_in(rng, 4).then(|| minutes(rng, [30, 600])),
            dependent: one_in(rng, 4).then(|| rng.choice(["06:00-23:00 UTC", "never"]).unwrap()),
            dependency: one_in(rng, 4).then(|| rng.bool().then_some("10:00-16:00 UTC")),
            backup_takes: one_in(rng, 4).then(|| minutes(rng, [20, 200])),
            added_kind: one_in(rng, 4),
            assets: one_in(rng, 7),
            ledger: one_in(rng, 10),
            second_installation: one_in(rng, 4),
            changing_file: one_in(rng, 3),
            plans: one_in(rng, 3),
        }
    }
}
