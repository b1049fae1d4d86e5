//! Runs `kubectl`, `helm` and `git`, with no cluster.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use clusternap_core::model::Invalid;
use clusternap_core::model::text::shorten;

const TOOL_TIMEOUT: Duration = Duration::from_secs(120);

/// The contents of some files, by relative path.
pub(crate) type Files = BTreeMap<PathBuf, Vec<u8>>;

/// The runner of `kubectl`, `helm` and `git`. It runs each command once for the same input, however many deployers
/// share it.
#[derive(Default)]
pub(crate) struct Tools {
    answers: HashMap<u64, Result<Rc<str>, Invalid>>,
    hasher: RandomState,
}

impl Tools {
    /// Runs it in a new folder that holds only `files`, and returns what it printed.
    pub(crate) async fn run(&mut self, program: &str, arguments: &[String], files: &Files) -> Result<Rc<str>, Invalid> {
        let key = self.hasher.hash_one((program, arguments, files));
        if let Some(answer) = self.answers.get(&key) {
            return answer.clone();
        }
        let answer = match lay_out(files) {
            Ok(folder) => run_in(folder.path(), program, arguments).await,
            Err(error) => Err(format!("cannot make a temporary folder for `{program}`: {error}").into()),
        };
        self.answers.insert(key, answer.clone());
        answer
    }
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

async fn run_in(folder: &Path, program: &str, arguments: &[String]) -> Result<Rc<str>, Invalid> {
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
    let output = match tokio::time::timeout(TOOL_TIMEOUT, command.output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {
            return Err(format!("`{program}` is needed, and is not on the PATH").into());
        }
        Ok(Err(error)) => return Err(format!("cannot run `{program}`: {error}").into()),
        Err(_) => return Err(format!("`{program}` did not end in {} s", TOOL_TIMEOUT.as_secs()).into()),
    };
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let said = String::from_utf8_lossy(&output.stderr).replace(&*folder.to_string_lossy(), "");
    // Warnings come first. The middle of a long error quotes its input, which may be a Secret.
    let mut lines = said
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.contains("--debug"));
    let first = lines
        .find(|line| line.to_lowercase().starts_with("error"))
        .or(said.lines().next());
    let told: Vec<String> = [first, lines.next_back()]
        .iter()
        .flatten()
        .map(|line| shorten(line, 250))
        .collect();
    Err(format!("`{program}` says: {}", told.join(" … ")).into())
}
