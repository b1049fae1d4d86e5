//! Takes the set-ups through a night side by side: verdicts, a sleep, a deploy, and a wake in the middle of another.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::{Fix, Verdict};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::scene::Scene;
use super::stage::Stage;
use super::table::{self, Deploy, SetUp, Sleep, Verdicts, Wake};
use crate::kube::path;

/// Few enough for two cores to bring a sync to its gate, and to wake the namespace, in the 30 s that a gate holds.
const AT_ONCE: usize = 6;

/// Runs the set-ups whose names have `only` in them. Returns how many there were, and what did not match the table.
pub async fn run_table(stage: &Stage<'_>, only: &str) -> Result<(usize, Vec<String>)> {
    let mut set_ups = table::load()?;
    set_ups.retain(|set_up| set_up.name.contains(only));
    set_ups.extend(one_for_each_fix(stage, &set_ups).await?);
    let count = set_ups.len();
    // Settings reach every Application, so set-ups share a round only if they make the same sort of change.
    let mut rounds: BTreeMap<_, Vec<SetUp>> = BTreeMap::new();
    for set_up in set_ups {
        let takes_system_wide_fix = set_up.fix.as_ref().is_some_and(|title| title.ends_with("system-wide"));
        rounds
            .entry((takes_system_wide_fix, set_up.settings.clone()))
            .or_default()
            .push(set_up);
    }
    let mut mismatches = Vec::new();
    // The largest round is last, since nothing is cleared away between them but the Applications.
    for set_ups in rounds.into_values().rev() {
        let scenes = set_ups
            .into_iter()
            .map(|set_up| Scene::new(stage, set_up))
            .collect::<Result<_>>()?;
        let mut round = Round {
            stage,
            scenes,
            mismatches: vec![],
        };
        round.play().await?;
        mismatches.extend(round.mismatches);
        for kind in ["ApplicationSet", "Application"] {
            stage.kube.delete(&path("argocd", kind)).await?;
        }
        stage.configure_argocd(Value::Null).await?;
    }
    Ok((count, mismatches))
}

/// Copies of set-ups that take a fix, and expect what it promises: one for each different fix. The real controllers
/// also get one for every set-up that `doctor --fix` would edit.
async fn one_for_each_fix(stage: &Stage<'_>, set_ups: &[SetUp]) -> Result<Vec<SetUp>> {
    let mut met = HashSet::new();
    let mut fixed = Vec::new();
    for set_up in set_ups
        .iter()
        .filter(|set_up| matches!(set_up.sleep, Sleep::UndoneAtOnce | Sleep::UndoneOnDeploy))
    {
        let scene = Scene::new(stage, set_up.clone())?;
        let report = scene.doctor_on_repository("--diff --all").await?;
        for (position, fix) in scene.fixes(&report).into_iter().enumerate() {
            let kind = set_up.subject.split('/').next().unwrap_or_default().to_string();
            let replaces = set_up.spec.to_string().contains("Replace=true");
            let is_new = met.insert((set_up.via, kind, replaces, fix.title.clone(), fix.then.to_string()));
            let is_made = |edit: &Value| edit["object"] == fix.object && edit["refused"].is_null();
            let is_fixed_by_command = position == 0 && report.list("/edits").iter().any(is_made);
            if is_new || (is_fixed_by_command && stage.has_real_controllers) {
                fixed.push(SetUp {
                    is_fixed_by_command,
                    ..with_fix(set_up, position, fix)
                });
            }
        }
    }
    let by_command = fixed.iter().filter(|it| it.is_fixed_by_command).count();
    eprintln!("{} set-ups take a fix, {by_command} of them from --fix", fixed.len());
    Ok(fixed)
}

fn with_fix(set_up: &SetUp, position: usize, fix: Fix) -> SetUp {
    let holds = fix.then == Verdict::Holds;
    SetUp {
        name: format!("{}-fix-{}", set_up.name, position + 1),
        sleep: if holds { Sleep::Holds } else { Sleep::UndoneOnDeploy },
        copies: holds && !fix.yaml.contains("remove this line"),
        fix: Some(fix.title),
        verdict: Verdicts::default(),
        fix_says: None,
        ..set_up.clone()
    }
}

struct Round<'a> {
    stage: &'a Stage<'a>,
    /// Those that have matched the table so far.
    scenes: Vec<Scene<'a>>,
    mismatches: Vec<String>,
}

impl<'a> Round<'a> {
    async fn each(&mut self, phase: &str, step: impl AsyncFn(&mut Scene<'a>) -> Result<()>) {
        eprintln!("{} set-ups: {phase}", self.scenes.len());
        let step = &step;
        let played = stream::iter(std::mem::take(&mut self.scenes)).map(|mut scene| async move {
            let result = step(&mut scene).await;
            (scene, result)
        });
        for (scene, result) in played.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Ok(()) => self.scenes.push(scene),
                Err(error) => self.mismatches.push(format!("{}, at {phase}: {error:#}", scene.name())),
            }
        }
    }

    async fn output(&self, command: &str) -> Result<Value> {
        Ok(self.stage.clusternap(command).await?.1)
    }

    /// A tick, and what `status` says after it.
    async fn tick(&self) -> Result<Value> {
        self.output("run").await?;
        self.output("status").await
    }

    async fn play(&mut self) -> Result<()> {
        self.each("preparing", Scene::prepare).await;
        self.each("the first deploy", async |scene| {
            scene.install().await?;
            scene.take_steps(scene.set_up.before.clone()).await
        })
        .await;
        let doctor = self.output("doctor").await?;
        self.each("the fix", async |scene| take_the_fix(scene, &doctor).await)
            .await;

        let doctor = self.output("doctor").await?;
        self.each("the verdicts by day", async |scene| {
            let verdicts = &scene.set_up.verdict;
            scene
                .check_verdict(&scene.doctor_on_files().await?, verdicts.files.as_ref())
                .context("from files")?;
            scene
                .check_verdict(&scene.doctor_on_repository("").await?, verdicts.files.as_ref())
                .context("from the repository")?;
            scene.check_verdict(&doctor, verdicts.awake.as_ref())?;
            scene.check_warnings(&doctor)
        })
        .await;

        self.output("run").await?;
        self.each("the sleep", fall_asleep).await;
        let status = self.tick().await?;
        let doctor = self.output("doctor").await?;
        self.each("what is said of the sleep", async |scene| {
            scene.check_verdict(&doctor, scene.set_up.verdict.asleep.as_ref())?;
            check_the_sleep(scene, &status, &doctor, scene.set_up.sleep == Sleep::UndoneAtOnce).await
        })
        .await;

        self.each("a deploy during the sleep", deploy).await;
        let status = self.tick().await?;
        self.each("what is said of the deploy", async |scene| {
            check_the_sleep(scene, &status, &doctor, is_undone_by_now(&scene.set_up)).await
        })
        .await;

        self.each("the wake", wake).await;
        let status = self.tick().await?;
        self.each("what is said of the wake", async |scene| {
            check_the_wake(scene, &status).await
        })
        .await;
        Ok(())
    }
}

async fn take_the_fix(scene: &mut Scene<'_>, doctor: &Value) -> Result<()> {
    if let Some(title) = scene.set_up.fix.clone() {
        let fix = scene.fixes(doctor).into_iter().find(|fix| fix.title == title);
        let fix = fix.with_context(|| format!("doctor does not print `{title}` for the cluster"))?;
        match scene.set_up.is_fixed_by_command {
            true => scene.fix_by_command().await?,
            false => scene.apply_fix(&fix).await?,
        }
    }
    scene.by_day = Some(scene.until_running().await?);
    Ok(())
}

fn is_undone_by_now(set_up: &SetUp) -> bool {
    set_up.sleep == Sleep::UndoneAtOnce || (set_up.sleep == Sleep::UndoneOnDeploy && set_up.deploy == Deploy::Lands)
}

async fn fall_asleep(scene: &mut Scene<'_>) -> Result<()> {
    scene.take_steps(scene.set_up.night.clone()).await?;
    // KEDA acts a moment after the pause, and the deployer must get its turn after that.
    if scene.is_paused_through_keda().await? {
        let has_acted = |scaler: &Value| scaler["status"]["pausedReplicaCount"] == 0;
        scene
            .until(
                "KEDA to act on the pause",
                &path(scene.name(), "ScaledObject/web"),
                has_acted,
            )
            .await?;
    }
    scene.let_deployer_act().await?;
    watch_the_subject(scene, scene.set_up.sleep == Sleep::UndoneAtOnce).await
}

async fn deploy(scene: &mut Scene<'_>) -> Result<()> {
    let expected = scene.set_up.deploy;
    if expected == Deploy::None {
        return Ok(());
    }
    scene.manifests.release += 1;
    scene.push(expected).await?;
    // The ConfigMap is in the wave after those that the table calls early.
    let witness = if expected == Deploy::WaitsForTheWake {
        "ConfigMap/release"
    } else {
        &scene.set_up.subject
    };
    let has_landed = scene.is_deployed(witness).await?;
    ensure!(
        has_landed == (expected == Deploy::Lands),
        "expected {expected:?}, but {witness} says otherwise"
    );
    watch_the_subject(scene, is_undone_by_now(&scene.set_up)).await
}

/// What really happens, which the product has no say in.
async fn watch_the_subject(scene: &Scene<'_>, is_undone: bool) -> Result<()> {
    let sighting = match scene.set_up.sleep {
        _ if is_undone => scene.until_subject("on again", |it| !it.is_off).await,
        Sleep::Skipped(_) => {
            scene
                .until_subject("left running", |it| !it.is_off && it.pods > 0)
                .await
        }
        Sleep::NeverStops(_) => {
            scene
                .until_subject("off with pods", |it| it.is_off && it.pods > 0)
                .await
        }
        _ => {
            scene
                .until_subject("off with no pods", |it| it.is_off && it.pods == 0)
                .await
        }
    };
    sighting.map(drop)
}

async fn check_the_sleep(scene: &Scene<'_>, status: &Value, doctor: &Value, is_undone: bool) -> Result<()> {
    match &scene.set_up.sleep {
        _ if is_undone => {
            scene.check_state(status, "left-running", "scaled back up by")?;
            scene.check_blame(doctor).await
        }
        Sleep::AlreadyOff => scene.check_state(status, "skipped", "already off"),
        Sleep::Skipped(words) => scene.check_state(status, "skipped", words),
        Sleep::NeverStops(words) => scene.check_state(status, "awake", words),
        _ => scene.check_state(status, "asleep", ""),
    }
}

async fn wake(scene: &mut Scene<'_>) -> Result<()> {
    let SetUp {
        sleep, deploy, wake, ..
    } = scene.set_up.clone();
    let timeout = if matches!(wake, Wake::NotReady(_)) {
        "8s"
    } else {
        "100s"
    };
    let line = format!("wake {} --wait --timeout {timeout}", scene.name());
    let (is_ready, answer) = if sleep == Sleep::Holds && deploy == Deploy::Lands {
        scene.manifests.release += 1;
        wake_during_a_deploy(scene, &line).await?
    } else {
        scene.stage.clusternap(&line).await?
    };
    ensure!(
        is_ready != matches!(wake, Wake::NotReady(_)),
        "`{line}` answers {answer}"
    );
    if deploy == Deploy::WaitsForTheWake {
        scene.let_deployer_act().await?;
        ensure!(
            scene.is_deployed("ConfigMap/release").await?,
            "the sync did not go on after the wake"
        );
    }
    Ok(())
}

/// The deploy reads the sleeping subject and stops at the gate. It goes on only once the wake has written.
async fn wake_during_a_deploy(scene: &Scene<'_>, line: &str) -> Result<(bool, Value)> {
    let stage = scene.stage;
    let name = scene.name();
    let waking = async {
        stage.gates.reached(name).await?;
        let command = stage.clusternap(line);
        if !scene.set_up.copies {
            let answer = command.await;
            stage.gates.open(name);
            return answer;
        }
        let mut command = std::pin::pin!(command);
        tokio::select! {
            answer = &mut command => bail!("the wake ended while the sync could still undo it: {answer:?}"),
            held = hold_the_sync(scene) => held?,
        }
        if scene.set_up.wake == Wake::ScaledToZeroByHand {
            stage.kube.scale(&path(name, &scene.set_up.subject), 0).await?;
            stage.clusternap(&format!("wake {name}")).await?;
        }
        stage.gates.open(name);
        command.await
    };
    stage.gates.shut(name);
    let (pushed, woken) = futures::join!(scene.push(Deploy::Lands), waking);
    stage.gates.open(name);
    let answer = woken?;
    pushed.map(|()| answer)
}

/// Lasts until the subject runs, and long enough after that for a wake that ignored the sync to have ended.
async fn hold_the_sync(scene: &Scene<'_>) -> Result<()> {
    let pods = scene.by_day.as_ref().map_or(0, |by_day| by_day.ready_pods);
    scene
        .until_subject("woken", |it| !it.is_off && it.ready_pods >= pods)
        .await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(())
}

async fn check_the_wake(scene: &Scene<'_>, status: &Value) -> Result<()> {
    let namespace = scene.status(status)?;
    let by_day = scene.by_day.as_ref().context("it was not seen by day")?;
    match &scene.set_up.wake {
        Wake::ScaledToZeroByHand => ensure!(scene.sight().await?.is_off, "a person's zero did not stay"),
        Wake::NotReady(words) => {
            ensure!(namespace["ready"] == false, "it is called ready: {namespace}");
            scene.check_state(status, "awake", words)?;
        }
        Wake::BrokenBefore => {
            let is_told = namespace["problems"][0]["code"] == "broken-before";
            ensure!(namespace["ready"] == true && is_told, "status says {namespace}");
        }
        Wake::Restores => {
            ensure!(
                namespace["ready"] == true && namespace["problem"].is_null(),
                "it is not ready: {namespace}"
            );
            let after = scene.until_running().await?;
            let was = (&by_day.switch, by_day.ready_pods);
            let is = (&after.switch, after.ready_pods);
            ensure!(was == is, "its switch and pods were {was:?}, and are {is:?}");
            for field in &scene.set_up.keeps {
                ensure!(
                    after.object.field(field) == by_day.object.field(field),
                    "{field} has changed"
                );
            }
        }
    }
    // Otherwise the wake would pass just as well beside a deployer that never writes the sleep's value back.
    let restores_itself = scene.set_up.subject == "Deployment/web" && scene.set_up.git.contains_key("ScaledObject/web");
    let expects_echo = scene.set_up.copies && scene.set_up.wake == Wake::Restores && !restores_itself;
    let history = scene.stage.record(scene.name()).await?["events"].to_string();
    let has_seen_echo = history.contains("wrote the sleep's value back");
    // Now and then Argo CD follows a sync with a self-heal from its stale cache, which puts the count back first.
    let was_undone_first = expects_echo && scene.has_just_healed().await?;
    ensure!(
        has_seen_echo == expects_echo || was_undone_first,
        "its history is {history}"
    );
    Ok(())
}
