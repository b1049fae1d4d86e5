//! Dependencies, where they meet other features.

use clusternap_core::model::status::Transition;
use clusternap_core::model::{EventKind, Trigger};
use http::Method;

use super::api::Fault;
use super::installations::{OTHER, handle, installation, stack};
use super::story::Story;
use super::uses::{BASE, FRONT};

/// `shop` depends on `base`, which is awake from 10:00 to 16:00.
fn shop_on_base(has_own_hours: bool) -> Story {
    Story::new(|world| {
        world.uses.base = Some(Some("10:00-16:00 UTC"));
        world.file.depends_on_base = true;
        world.has_own_hours = has_own_hours.then_some(true);
    })
}

#[tokio::test(start_paused = true)]
async fn a_workload_with_its_own_hours_wakes_its_dependency_and_keeps_it_awake() {
    let story = shop_on_base(true);
    for (time, replicas, is_base_asleep) in [("20:00", 0, true), ("05:00", 2, false), ("06:30", 2, false)] {
        story.settle_at(time).await;
        story.expect("db", replicas);
        story.expect("web", 0);
        assert_eq!(story.world().is_asleep(BASE), is_base_asleep, "{time}");
    }
}

#[tokio::test(start_paused = true)]
async fn own_hours_that_no_workload_has_keep_no_dependency_awake() {
    let story = shop_on_base(true);
    story.world().subjects.retain(|it| !["db", "api"].contains(&it.name));
    for time in ["20:00", "06:30"] {
        story.settle_at(time).await;
        assert!(story.world().is_asleep(BASE), "{time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wake_with_a_broken_file_wakes_the_dependency_and_waits_no_longer_than_that_takes() {
    let mut story = shop_on_base(false);
    story.settle_at("20:00").await;
    assert!(story.world().is_asleep(BASE));
    story.world().file.is_broken = true;
    story.stack = stack(&story.world);
    story.wake_at("22:00", "shop").await;
    story.settle_at("22:00:05").await;
    story.expect("web", 3);
    assert!(!story.world().is_asleep(BASE));
}

#[tokio::test(start_paused = true)]
async fn a_wake_goes_on_with_its_dependency_while_the_namespaces_cannot_be_listed() {
    let story = shop_on_base(false);
    story.settle_at("20:00").await;
    story.cue(Method::GET, "/namespaces", |_| Fault::Refuse(403));
    story.tick_at("21:00").await;
    assert!(story.world().is_asleep(BASE), "one failed list must wake nothing");
    for _ in 0..5 {
        story.cue(Method::GET, "/namespaces", |_| Fault::Refuse(403));
    }
    story.wake_at("22:00", "shop").await;
    for time in ["22:00:10", "22:00:20", "22:00:30", "22:00:40"] {
        story.tick_at(time).await;
        story.world().run_controllers();
    }
    story.expect("web", 3);
    assert!(!story.world().is_asleep(BASE));
}

#[tokio::test(start_paused = true)]
async fn a_former_dependency_is_not_woken_when_the_namespaces_cannot_be_listed() {
    let mut story = shop_on_base(false);
    for time in ["20:00", "08:00"] {
        story.settle_at(time).await;
    }
    story.world().file.depends_on_base = false;
    story.stack = stack(&story.world);
    story.settle_at("17:00").await;
    story.cue(Method::GET, "/namespaces", |_| Fault::Refuse(403));
    story.tick_at("17:30").await;
    story.check();
    assert!(story.world().is_asleep(BASE));
}

#[tokio::test(start_paused = true)]
async fn an_installation_that_knows_of_no_dependency_wakes_it_all_the_same() {
    let mut story = shop_on_base(false);
    story.settle_at("20:00").await;
    story.stack = installation(OTHER, &story.world, Default::default());
    story.wake_at("22:00", "shop").await;
    story.tick_at("22:00:05").await;
    assert!(!story.world().is_asleep(BASE));
}

#[tokio::test(start_paused = true)]
async fn a_dependency_that_only_another_installation_schedules_never_sleeps_while_it_is_needed() {
    let story = shop_on_base(false);
    story.world().uses.base = Some(None);
    let other = installation(OTHER, &story.world, Default::default());
    for (time, is_asleep) in [("14:59", false), ("15:00", false), ("19:59", false), ("20:00", true)] {
        story.settle_at(time).await;
        handle(&other, Trigger::Tick, 0).await;
        assert_eq!(story.world().is_asleep(BASE), is_asleep, "{time}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dependency_gives_the_time_at_which_its_dependent_will_wake_it() {
    let story = Story::new(|world| world.uses.front = Some("06:00-23:00 UTC"));
    story.settle_at("23:00").await;
    assert!(story.world().is_asleep(FRONT));
    let six = "2027-01-05T06:00:00Z".parse().unwrap();
    let report = story.tick_at("23:05").await;
    let shop = report.summaries().find(|it| it.name == "shop").unwrap();
    assert!(
        matches!(shop.next, Some(Transition { at, .. }) if at == six),
        "{shop:?}"
    );
    let events = story.world().record.clone().unwrap().events;
    assert!(
        events
            .iter()
            .any(|it| matches!(it.event.what, EventKind::Slept { until, .. } if until == Some(six)))
    );
}
