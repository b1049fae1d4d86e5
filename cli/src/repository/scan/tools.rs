//! Runs `kubectl`, `helm` and `git`, with no cluster.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use clusternap_core::model::text::shorten;
use indicatif::ProgressBar;

use super::manifest::Manifest;
use super::obstacle::{Obstacle, ObstacleKind};

/// Kustomize says this for each base that it enters on its way to an error.
const ENTERS_A_BASE: &str = "recursed accumulation of path ";
const TOOL_TIMEOUT: Duration = Duration::from_secs(120);

/// The contents of some files, by relative path.
pub(crate) type Files = BTreeMap<PathBuf, Vec<u8>>;

/// The objects that a tool has rendered, each with the name that the tool gives its file.
pub(crate) type Objects = Arc<[(Manifest, String)]>;
/// The result of one render, which the first thread that needs it fills in.
type Answer = Arc<OnceLock<Result<Objects, Obstacle>>>;

/// The renderer of overlays and charts. It runs each command once for the same input, however many deployers share it.
pub(crate) struct Tools {
    answers: Mutex<HashMap<u64, Answer>>,
    hasher: RandomState,
    progress: ProgressBar,
}

impl Tools {
    pub(crate) fn new(progress: ProgressBar) -> Self {
        Self {
            answers: Mutex::default(),
            hasher: RandomState::new(),
            progress,
        }
    }

    /// `parse` reads what the program has printed.
    pub(crate) fn render(
        &self,
        program: &str,
        arguments: &[String],
        files: &Files,
        parse: impl FnOnce(&str) -> Result<Objects, Obstacle>,
    ) -> Result<Objects, Obstacle> {
        let key = self.hasher.hash_one((program, arguments, files));
        let answer = self
            .answers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_default()
            .clone();
        let render = || {
            let objects = run(program, arguments, files).and_then(|output| parse(&output));
            self.progress.inc(1);
            self.progress.set_message(format!(
                "Rendering overlays and charts: {} done",
                self.progress.position()
            ));
            objects
        };
        answer.get_or_init(render).clone()
    }
}

/// Runs a program in a new folder that holds only `files`, and returns what it printed. It blocks its thread.
pub(crate) fn run(program: &str, arguments: &[String], files: &Files) -> Result<String, Obstacle> {
    let failed = |error: std::io::Error| {
        ObstacleKind::RenderFailed.because(format!("cannot prepare to run `{program}`: {error}"))
    };
    let folder = lay_out(files).map_err(failed)?;
    // Tokio's processes can have a time limit, which those of the standard library cannot.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(failed)?;
    runtime.block_on(run_in(folder.path(), program, arguments))
}

fn lay_out(files: &Files) -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    for (name, content) in files {
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap_or(folder.path()))?;
        // Where names differ only in case, one file must not replace another.
        std::fs::File::create_new(file)?.write_all(content)?;
    }
    Ok(folder)
}

/// The variables by which a tool, or a version manager's shim for it, finds its own files. The others may hold secrets,
/// and some versions of kustomize fill in an env file from them.
fn is_passed_on(variable: &str) -> bool {
    let prefixes = ["XDG_", "ASDF_", "MISE_", "AQUA_"];
    let is_a_setting = prefixes.iter().any(|it| variable.starts_with(it)) && !variable.contains("TOKEN");
    is_a_setting || ["PATH", "HOME", "TMPDIR"].contains(&variable)
}

async fn run_in(folder: &Path, program: &str, arguments: &[String]) -> Result<String, Obstacle> {
    let mut command = tokio::process::Command::new(program);
    // Git only lists the remotes, and a CI job may mark its checkout as safe through a variable.
    if program != "git" {
        let passed_on = std::env::vars_os().filter(|(name, _)| is_passed_on(&name.to_string_lossy()));
        command.env_clear().envs(passed_on);
    }
    command
        .args(arguments)
        .current_dir(folder)
        .env("GIT_ALLOW_PROTOCOL", "none")
        .env("KUBERC", "off")
        .env("KUBECONFIG", folder.join("no-cluster"))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let failed = |message: String| Err(ObstacleKind::RenderFailed.because(message));
    let output = match tokio::time::timeout(TOOL_TIMEOUT, command.output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
            return Err(ObstacleKind::MissingTool.because(format!("`{program}` is needed, and is not on the PATH")));
        }
        Ok(Err(error)) => return failed(format!("cannot run `{program}`: {error}")),
        Err(_) => return failed(format!("`{program}` did not end in {} s", TOOL_TIMEOUT.as_secs())),
    };
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let said = String::from_utf8_lossy(&output.stderr).replace(&*folder.to_string_lossy(), "");
    let here = std::env::current_dir().unwrap_or_default().join("");
    let said = if here.parent().is_some() {
        said.replace(&*here.to_string_lossy(), "")
    } else {
        said
    };
    failed(format!("`{program}` says: {}", cause_in(&said)))
}

/// The lines of a tool's error that give its cause. Warnings come before them, and the middle of a long error quotes
/// the tool's input, which may be a Secret.
fn cause_in(said: &str) -> String {
    let mut lines = said
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.contains("--debug"));
    let first = lines
        .find(|line| line.to_lowercase().starts_with("error"))
        .or(said.lines().next());
    let innermost = |line: &str| match line.rsplit_once(ENTERS_A_BASE) {
        Some((_, cause)) => shorten(&format!("in {cause}"), 500),
        None => shorten(line.trim(), 500),
    };
    Vec::from_iter([first, lines.next_back()].into_iter().flatten().map(innermost)).join(" … ")
}
