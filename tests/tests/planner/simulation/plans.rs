//! Planned holds, planned sleeps and changed hours: the commands of a random week, and calm weeks with a model of them.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{TimeDelta, Timelike};
use clusternap_core::model::status::PlannedKind;
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_core::record::Planned;
use clusternap_tests::process::lock;
use fastrand::Rng;
use tokio::time::sleep;

use super::holders::tick;
use super::installations::{handle, stack};
use super::on_a_paused_clock;
use super::story::Story;
use super::world::World;

/// The hours that people choose, each with the hours of the day that it comes to.
const HOURS: [(&str, Range<u32>); 2] = [("06:00-14:00 UTC", 6..14), ("09:00-23:00 UTC", 9..23)];

/// A random command for `shop`.
pub fn draw(rng: &mut Rng, world: &World) -> CommandKind {
    let namespace = "shop".to_string();
    let from = world.now() + TimeDelta::minutes(rng.i64(1..1800));
    let until = from + TimeDelta::minutes(rng.i64(10..900));
    let plan = |planned: PlannedKind| CommandKind::Plan {
        namespace: "shop".into(),
        planned,
        from,
        until,
    };
    let stored = world.record.as_ref().and_then(|it| rng.choice(&it.holds.planned));
    match (rng.u8(..12), stored) {
        (0..2, Some(stored)) => CommandKind::Cancel {
            namespace,
            plan: stored.id.clone(),
            any_holder: true,
        },
        (0..6, _) => plan(PlannedKind::Hold),
        (6 | 7, _) => plan(PlannedKind::Sleep),
        (8, _) => CommandKind::SleepUntil { namespace, until },
        (9, _) => CommandKind::SetHours { namespace, hours: None },
        _ => CommandKind::SetHours {
            namespace,
            hours: rng.choice(HOURS).map(|(text, _)| text.into()),
        },
    }
}

/// The stored plans of this kind that are under way, and that nobody has cancelled.
pub fn under_way(world: &World, kind: PlannedKind, now: Time) -> impl Iterator<Item = &Planned> {
    let all = world.record.iter().flat_map(|it| &it.holds.planned);
    all.filter(move |it| it.kind == kind && it.cancelled.is_none() && (it.from..it.until).contains(&now))
}

/// The hours of the day that a command has given `shop`.
pub fn chosen_hours(world: &World) -> Option<Range<u32>> {
    hours_of(world.record.as_ref()?.chosen_hours.as_ref()?.hours.as_deref())
}

fn hours_of(text: Option<&str>) -> Option<Range<u32>> {
    HOURS
        .into_iter()
        .find(|(known, _)| Some(*known) == text)
        .map(|(_, hours)| hours)
}

/// What people have been promised, from their commands alone.
#[derive(Default)]
struct Promises {
    plans: Vec<(PlannedKind, Range<Time>)>,
    hours: Option<Range<u32>>,
}

impl Promises {
    fn note(&mut self, kind: &CommandKind, world: &World) {
        let now = world.now();
        match kind {
            CommandKind::Plan {
                planned, from, until, ..
            } => self.plans.push((*planned, *from..*until)),
            CommandKind::SleepUntil { until, .. } => {
                self.plans.retain(|(_, during)| now < during.start);
                self.plans.push((PlannedKind::Sleep, now..*until));
            }
            CommandKind::Cancel { plan, .. } => {
                let stored = &world.record.as_ref().unwrap().holds.planned;
                let stored = stored.iter().find(|it| it.id == *plan).unwrap();
                self.plans
                    .retain(|(kind, during)| (*kind, during.end) != (stored.kind, stored.until));
            }
            CommandKind::SetHours { hours, .. } => self.hours = hours_of(hours.as_deref()),
            other => panic!("{other:?}"),
        }
    }

    fn is_awake(&self, time: Time) -> bool {
        let has = |wanted: PlannedKind| {
            self.plans
                .iter()
                .any(|(kind, during)| *kind == wanted && during.contains(&time))
        };
        let is_in_its_hours = self.hours.clone().unwrap_or(8..20).contains(&time.hour());
        has(PlannedKind::Hold) || (is_in_its_hours && !has(PlannedKind::Sleep))
    }
}

/// Returns how often the plans and the chosen hours made a difference.
async fn live_a_calm_week(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let start: Time = "2027-01-04T12:00:00Z".parse().unwrap();
    let world = Arc::new(Mutex::new(World::new(seed, start)));
    let reconciler = stack(&world);
    let mut promises = Promises::default();
    let mut differences = 0;
    while lock(&world).now() < start + TimeDelta::weeks(1) {
        sleep(Duration::from_secs(rng.u64(60..3 * 3600))).await;
        tick(&world, &reconciler).await;
        let now = lock(&world).now();
        if rng.u8(..5) == 0 {
            let kind = draw(&mut rng, &lock(&world));
            promises.note(&kind, &lock(&world));
            let report = handle(&reconciler, Trigger::Command(Command::new(kind, "dev", now)), 0).await;
            assert_eq!(report.error, None, "SEED={seed}");
        }
        tick(&world, &reconciler).await;

        let world = lock(&world);
        assert_eq!(world.violation, None, "SEED={seed}");
        if promises.is_awake(now) == promises.is_awake(world.now()) {
            for name in ["web", "db"] {
                let is_awake = !world.subject(name).is_off();
                assert_eq!(
                    is_awake,
                    promises.is_awake(now),
                    "SEED={seed}: {name} at {now}: {:?}",
                    world.record
                );
            }
            differences += usize::from(promises.is_awake(now) != Promises::default().is_awake(now));
        }
    }
    differences
}

#[test]
fn a_namespace_keeps_to_its_plans_and_its_chosen_hours() {
    let differences: usize = (0..12).map(|seed| on_a_paused_clock(live_a_calm_week(seed))).sum();
    assert!(differences > 200, "{differences}");
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_was_planned_earlier_begins_during_a_holiday_and_the_holiday_goes_on() {
    let story = Story::new(|_| {});
    let noon = story.at("12:00").await;
    let (from, until) = (noon + TimeDelta::hours(22), noon + TimeDelta::hours(24));
    let namespace = || "shop".to_string();
    let hold = CommandKind::Plan {
        namespace: namespace(),
        planned: PlannedKind::Hold,
        from,
        until,
    };
    story.command_at("12:01", hold).await;
    let until = noon + TimeDelta::hours(50);
    story
        .command_at(
            "12:02",
            CommandKind::SleepUntil {
                namespace: namespace(),
                until,
            },
        )
        .await;
    for (time, is_awake) in [
        ("12:10", false),
        ("09:00", false),
        ("10:00", true),
        ("12:00", false),
        ("09:00", false),
        ("14:00", true),
    ] {
        story.settle_at(time).await;
        story.check();
        assert_eq!(!story.world().subject("web").is_off(), is_awake, "{time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_holiday_that_ends_at_midnight_names_the_mornings_wake() {
    let story = Story::new(|_| {});
    let until = story.at("12:00").await + TimeDelta::hours(36);
    let report = story
        .command_at(
            "12:01",
            CommandKind::SleepUntil {
                namespace: "shop".into(),
                until,
            },
        )
        .await;
    let next = report
        .summaries()
        .find(|it| it.name == "shop")
        .unwrap()
        .next
        .as_ref()
        .map(|it| it.at);
    assert_eq!(next, Some(until + TimeDelta::hours(8)));
}
