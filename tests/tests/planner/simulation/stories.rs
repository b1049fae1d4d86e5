//! Rare coincidences that random weeks have found. Each is scripted here, so that no new random draw can lose it.

use clusternap_core::model::asset::Sizes;
use clusternap_core::model::status::State;
use http::Method;
use serde_json::Value;

use super::api::Fault;
use super::cloud::Aws;
use super::installations::stack;
use super::others::{Source, restore_namespace};
use super::story::Story;
use super::subject::{Kind, Subject};
use super::world::{Bug, RECORD};

/// A sync during the sleep makes Flux the owner of the count of `api`. The wake then has to scale `api` through zero to
/// give that count up, and this write of zero is held back.
async fn hold_the_pass_through_zero(story: &Story, sync_time: &str) {
    story.sync_at(sync_time, 5).await;
    story.cue(Method::PATCH, "api/scale", |_| Fault::None);
    story.cue(Method::PATCH, "api/scale", |_| Fault::Held);
}

/// Lets the held request land just before `api` is next read.
fn land_the_held_request_at_the_next_read_of_api(story: &Story) {
    story.cue(Method::GET, "deployments/api", |world| {
        world.land_held_requests();
        Fault::None
    });
}

#[tokio::test(start_paused = true)]
async fn a_run_with_no_ledger_claims_no_saving_for_what_it_cannot_list() {
    let story = Story::new(|_| {});
    story.settle_at("20:00").await;
    story.at("21:00").await;
    story.world().turn_on("web", "kubectl", 3);
    story.cue(Method::GET, "deployments", |_| Fault::Refuse(403));
    story.tick_at("03:00").await;
    story.settle_at("03:01").await;
    story.settle_at("08:00").await;
    story.expect("web", 3);
    assert!(story.world().claimed.values().sum::<f64>() > 0.0);
}

#[tokio::test(start_paused = true)]
async fn a_database_that_a_person_stops_a_moment_before_clusternap_is_not_started() {
    let story = Story::new(|world| world.aws = Some(Aws::new()));
    story.cue(Method::PATCH, "rds.db", |world| {
        let now = world.now();
        world.database().stop(now).unwrap();
        Fault::None
    });
    for time in ["20:00", "20:10", "20:30", "07:45", "08:00", "08:30"] {
        story.settle_at(time).await;
    }
    story.expect("web", 3);
    assert_eq!(story.world().database().status, "stopped");
}

#[tokio::test(start_paused = true)]
async fn a_shrink_that_was_never_confirmed_is_undone_although_someone_has_added_a_node() {
    let story = Story::new(|world| world.aws = Some(Aws::new()));
    story.cue(Method::PATCH, "nodegroup.apps", |_| {
        Fault::Late(std::time::Duration::from_secs(50))
    });
    for minute in 0..30 {
        if !story.world().cues.is_empty() {
            story.tick_at(&format!("20:{minute:02}")).await;
            story.world().run_controllers();
        }
    }
    let now = story.at("07:00").await;
    assert_eq!(story.world().node_group().sizes, Sizes { min: 0, desired: 0 });
    story
        .world()
        .node_group()
        .resize(Sizes { min: 0, desired: 1 }, None, now)
        .unwrap();
    for time in ["08:00", "08:10"] {
        story.settle_at(time).await;
    }
    story.check();
    assert_eq!(story.world().node_group().sizes, Sizes { min: 1, desired: 3 });
}

#[tokio::test(start_paused = true)]
async fn only_its_token_keeps_a_late_copy_of_a_shrink_from_undoing_a_persons_resize() {
    for (bug, is_undone) in [(Bug::None, false), (Bug::DropsItsToken, true)] {
        let story = Story::new(|world| (world.aws, world.bug) = (Some(Aws::new()), bug));
        story.cue(Method::PATCH, "nodegroup.apps", |_| {
            Fault::Late(std::time::Duration::from_secs(3600))
        });
        for minute in (0..40).step_by(2) {
            story.tick_at(&format!("20:{minute:02}")).await;
            story.world().run_controllers();
        }
        let now = story.at("20:45").await;
        assert_eq!(story.world().node_group().sizes, Sizes { min: 0, desired: 0 });
        let by_hand = Sizes { min: 0, desired: 2 };
        story.world().node_group().resize(by_hand, None, now).unwrap();
        story.at("22:00").await;
        let violation = story.world().violation.clone().unwrap_or_default();
        assert_eq!(
            violation.contains("twice in one sleep"),
            is_undone,
            "{bug:?}: {violation}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_a_persons_sleep_takes_in_does_not_join_the_sleep_twice() {
    let story = Story::new(|_| {});
    story.cue(Method::GET, "cronjobs", |_| Fault::Refuse(403));
    story.tick_at("20:00").await;
    story.sleep_at("20:01").await;
    assert!(story.world().subject("report").is_off());
    story.world().turn_on("report", "kubectl", 1);
    story.settle_at("20:02").await;
    story.check();
    assert!(!story.world().subject("report").is_off());
}

#[tokio::test(start_paused = true)]
async fn a_pass_through_zero_that_lands_late_is_undone() {
    let story = Story::new(|_| {});
    story.settle_at("20:00").await;
    hold_the_pass_through_zero(&story, "23:00").await;
    land_the_held_request_at_the_next_read_of_api(&story);
    story.settle_at("08:00").await;
    story.settle_at("08:01").await;
    story.expect("api", 4);
}

#[tokio::test(start_paused = true)]
async fn a_pass_through_zero_is_undone_after_its_workload_has_lost_its_own_hours() {
    let story = Story::new(|world| world.has_own_hours = Some(true));
    story.settle_at("12:01").await;
    story.expect("api", 0);
    hold_the_pass_through_zero(&story, "12:30").await;
    land_the_held_request_at_the_next_read_of_api(&story);
    story.world().has_own_hours = Some(false);
    story.settle_at("13:00").await;
    story.settle_at("13:01").await;
    story.expect("api", 4);
}

#[tokio::test(start_paused = true)]
async fn a_pass_through_zero_is_undone_in_a_sleep_that_leaves_its_workload_out() {
    let story = Story::new(|_| {});
    story.settle_at("20:00").await;
    hold_the_pass_through_zero(&story, "23:00").await;
    story.cue(Method::PUT, RECORD, |_| Fault::Refuse(403));
    story.tick_at("08:00").await;
    story.world().run_controllers();
    story.tick_at("08:01").await;
    // Neither of these is a write that the held request would conflict with.
    story.world().subjects[4].is_excluded = true;
    land_the_held_request_at_the_next_read_of_api(&story);
    story.sleep_at("08:03").await;
    story.settle_at("08:05").await;
    story.expect("api", 4);
}

#[tokio::test(start_paused = true)]
async fn a_dependency_that_is_created_anew_during_a_persons_sleep_stays_awake() {
    let story = Story::new(|world| world.uses.front = Some("06:00-23:00 UTC"));
    story.settle_at("14:00").await;
    story.cue(Method::PUT, RECORD, |world| {
        restore_namespace(world, Source::Manifests);
        Fault::Refuse(409)
    });
    story.sleep_at("14:05").await;
    story.expect("web", 3);
}

#[tokio::test(start_paused = true)]
async fn a_workload_can_sleep_by_its_new_hours_while_its_old_wake_goes_on() {
    let story = Story::new(|_| {});
    story.settle_at("20:00").await;
    // No pod becomes ready, so the wake keeps its entries.
    story.tick_at("12:30").await;
    story.tick_at("12:36").await;
    story.expect("db", 2);
    story.world().has_own_hours = Some(true);
    story.tick_at("12:37").await;
    story.settle_at("12:38").await;
    story.expect("db", 0);
    story.settle_at("05:00").await;
    story.expect("db", 2);
}

#[tokio::test(start_paused = true)]
async fn a_sleep_size_that_a_sync_writes_back_as_the_next_sleep_begins_is_restored() {
    let story = Story::new(|world| world.write("api", |api| api.size = 1));
    story.settle_at("20:00").await;
    story.sync_at("07:59", 200).await;
    story.settle_at("08:00").await;
    story.expect("api", 4);
    story.world().write("api", |api| api.is_rolling_out = true);
    story.sleep_at("08:02").await;
    story.settle_at("08:03").await;
    story.wake_at("09:00", "shop").await;
    story.settle_at("09:01").await;
    story.expect("api", 4);
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_is_stored_on_the_record_of_an_earlier_namespace_still_counts() {
    let story = Story::new(|_| {});
    story.settle_at("20:00").await;
    story.at("21:00").await;
    restore_namespace(&mut story.world(), Source::Backup);
    story.cue(Method::GET, "namespaces/shop", |_| Fault::Refuse(403));
    assert_eq!(story.wake_at("21:01", "shop").await.error, None);
    story.settle_at("21:02").await;
    story.expect("web", 3);
}

#[tokio::test(start_paused = true)]
async fn a_late_write_that_is_undone_after_the_wake_and_copied_by_a_sync_is_undone_again() {
    let story = Story::new(|_| {});
    story.cue(Method::PATCH, "api/scale", |_| Fault::Held);
    story.tick_at("20:00").await;
    story.wake_at("20:01", "shop").await;
    story.settle_at("20:02").await;
    assert_eq!(story.world().record.as_ref().unwrap().sleep.phase, State::Awake);
    story.world().land_held_requests();
    story.sync_at("20:03", 100).await;
    story.tick_at("20:04").await;
    story.expect("api", 4);
    // The next sleep must not take the sync's zero for a workload that is meant to be off.
    story.sleep_at("20:05").await;
    story.wake_at("20:10", "shop").await;
    story.settle_at("20:11").await;
    story.expect("api", 4);
}

#[tokio::test(start_paused = true)]
async fn a_new_field_is_used_for_one_group_while_another_still_sleeps_by_the_old_field() {
    let mut story = Story::new(|world| {
        world.has_own_hours = Some(true);
        world.add_widget();
        world.subjects.push(Subject::new("gadget", Kind::Widget, Value::Null));
    });
    story.settle_at("12:01").await;
    story.world().file.widget_field = Some("stopped");
    story.stack = stack(&story.world);
    story.settle_at("20:00").await;
    let fields = ["widget", "gadget"].map(|name| story.world().subject(name).field.clone());
    assert_eq!(fields, ["paused", "stopped"]);
    story.settle_at("08:00").await;
    story.check();
    assert!(
        story
            .world()
            .subjects
            .iter()
            .all(|it| it.kind != Kind::Widget || !it.is_off())
    );
}
