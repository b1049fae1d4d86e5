//! The ordinary nights, write by write. After a change that is meant, `UPDATE_GOLDEN=1` rewrites the files.

use std::fmt::Write;
use std::time::Duration;

use chrono::TimeDelta;
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_tests::process::lock;
use serde_json::{Value, json};

use super::cloud::Aws;
use super::installations::handle;
use super::others::sync;
use super::story::Story;
use super::world::World;

enum Scene {
    Tick,
    Command(fn(String, Time) -> CommandKind),
    Happens(&'static str, fn(&mut World)),
    /// Flux begins a sync that takes this many seconds.
    Sync(u64),
}

/// Each scene has its time of day. One that is earlier than the last is on the next day.
async fn play(scenes: &[(&str, Scene)]) -> String {
    let story = Story::new(|_| {});
    let Story {
        world,
        stack: reconciler,
    } = &story;
    let mut text = String::new();
    for (time, scene) in scenes {
        let due = story.at(time).await;
        lock(world).run_controllers();
        let (title, trigger) = match scene {
            Scene::Tick => ("tick".into(), Trigger::Tick),
            Scene::Command(kind) => {
                let kind = kind("shop".into(), due);
                (
                    json!(kind)["verb"].to_string(),
                    Trigger::Command(Command::new(kind, "dev", due)),
                )
            }
            Scene::Happens(what, change) => {
                change(&mut lock(world));
                writeln!(text, "{time} {what}").unwrap();
                continue;
            }
            Scene::Sync(seconds) => {
                tokio::spawn(sync(world.clone(), Duration::from_secs(*seconds)));
                writeln!(text, "{time} a sync begins, and takes {seconds} s").unwrap();
                continue;
            }
        };
        let report = handle(reconciler, trigger, 0).await;
        let summary = report.summaries().next().unwrap();
        let caveat = summary.shortfall().unwrap_or(if summary.ready { "ready" } else { "" });
        let state = format!("{} {caveat}", summary.state);
        writeln!(
            text,
            "{time} {}: {} ({})",
            title.trim_matches('"'),
            state.trim(),
            summary.reason
        )
        .unwrap();
        let world = &mut *lock(world);
        world
            .writes
            .sort_by_key(|write| write.split(':').next().map(String::from));
        let mut lines = std::mem::take(&mut world.writes);
        lines.extend(
            summary
                .warnings
                .iter()
                .map(|it| format!("warning: {} by {}", it.workload, it.by)),
        );
        lines.extend(
            summary
                .problem
                .iter()
                .chain(&report.error)
                .map(|problem| format!("problem: {problem}")),
        );
        for line in lines {
            writeln!(text, "    {line}").unwrap();
        }
        assert_eq!(world.violation, None);
    }
    text
}

fn check(name: &str, scenes: &[(&str, Scene)]) {
    compare(&format!("{name}.txt"), &super::on_a_paused_clock(play(scenes)));
}

fn compare(file: &str, text: &str) {
    let path = format!("{}/tests/planner/simulation/golden/{file}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert_eq!(text, std::fs::read_to_string(&path).unwrap(), "{file}");
}

/// `middle` comes between an ordinary evening and an ordinary morning.
fn night(middle: Vec<(&'static str, Scene)>) -> Vec<(&'static str, Scene)> {
    let ticks = |times: &[&'static str]| times.iter().map(|time| (*time, Scene::Tick)).collect::<Vec<_>>();
    let evening = ticks(&["19:59", "20:00", "20:01"]);
    let morning = ticks(&["08:00", "08:01", "08:02", "08:03", "08:04"]);
    [evening, middle, morning].into_iter().flatten().collect()
}

#[test]
fn a_quiet_night() {
    check("quiet", &night(vec![("03:00", Scene::Tick)]));
}

#[test]
fn a_night_with_scale_back_ups() {
    let by_hand = Scene::Happens("someone scales web and worker up", |world| {
        world.turn_on("web", "kubectl", 5);
        world.turn_on("worker", "kubectl", 1);
    });
    check(
        "scaled-back-up",
        &night(vec![("23:00", by_hand), ("23:01", Scene::Tick), ("23:02", Scene::Tick)]),
    );
}

#[test]
fn a_night_with_a_hold() {
    let wake = Scene::Command(|namespace, now| CommandKind::Wake {
        namespace,
        until: now + TimeDelta::hours(1),
    });
    let ticks = ["22:01", "22:02", "22:03", "23:01", "23:02"].map(|time| (time, Scene::Tick));
    check("hold", &night([("22:00", wake)].into_iter().chain(ticks).collect()));
}

#[test]
fn a_sync_across_the_wake() {
    let mut scenes = night(vec![("07:59", Scene::Sync(150))]);
    scenes.push(("08:05", Scene::Tick));
    check("sync", &scenes);
}

#[test]
fn an_evening_with_a_job_and_a_rollout() {
    let busy = Scene::Happens("a Job starts, and web rolls out", |world| {
        world.runs_a_job = true;
        world.write("web", |web| web.is_rolling_out = true);
    });
    let rolled_out = Scene::Happens("the rollout ends", |world| {
        world.write("web", |web| web.is_rolling_out = false)
    });
    let scenes = [
        ("19:59", busy),
        ("20:00", Scene::Tick),
        ("20:59", Scene::Tick),
        ("21:01", Scene::Tick),
        ("21:02", rolled_out),
        ("21:03", Scene::Tick),
    ];
    check("job-and-rollout", &scenes);
}

/// Scripts read these fields, so none may change or go.
#[tokio::test(start_paused = true)]
async fn the_json_of_status() {
    let story = Story::new(|world| {
        world.aws = Some(Aws::new());
        world.has_own_hours = Some(true);
        world.uses.front = Some("06:00-21:00 UTC");
    });
    let mut lines = String::new();
    for time in ["20:00", "21:00", "21:10", "23:00", "01:00", "07:00"] {
        match time {
            "23:00" => story.world().turn_on("web", "kubectl", 5),
            "01:00" => drop(story.wake_at("00:59", "shop").await),
            _ => {}
        }
        story.settle_at(time).await;
        let cluster = &story.stack.config.clusters[0];
        let statuses = story.stack.inspector().status(cluster).await.unwrap().namespaces;
        for status in statuses {
            let mut status = json!(status);
            drop_seconds(&mut status);
            writeln!(lines, "{status}").unwrap();
        }
    }
    compare("status.jsonl", &lines);
}

/// How long each request takes is no part of the format.
fn drop_seconds(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_seconds),
        Value::Object(fields) => fields.values_mut().for_each(drop_seconds),
        Value::String(text) if text.parse::<Time>().is_ok() => text.truncate("2027-01-04T20:00".len()),
        _ => {}
    }
}
