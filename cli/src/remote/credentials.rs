//! The file in which `login` keeps a token for each server. Only its owner can read it.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use clusternap_core::runtime::setting;
use serde::{Deserialize, Serialize};

use crate::session::CommandError;

const VERSION: u32 = 1;

/// The content of the file.
#[derive(Serialize, Deserialize)]
pub(super) struct Credentials {
    version: u32,
    /// By the server's address.
    #[serde(default)]
    pub tokens: BTreeMap<String, String>,
}

fn folder() -> Result<PathBuf, CommandError> {
    let config = setting("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".config")));
    let config = config.ok_or(CommandError::Usage(
        "there is no home folder to keep a token in; set XDG_CONFIG_HOME".into(),
    ))?;
    Ok(config.join("clusternap"))
}

impl Credentials {
    pub(super) fn read() -> Result<Self, CommandError> {
        let path = folder()?.join("credentials.json");
        let failed = |cause: String| CommandError::Failed(format!("cannot read {}: {cause}", path.display()));
        match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self {
                version: VERSION,
                tokens: BTreeMap::new(),
            }),
            Err(error) => Err(failed(error.to_string())),
            Ok(text) => Self::parse(&text).map_err(|cause| failed(cause.into())),
        }
    }

    /// The parser's own message is left out, because it may quote a token.
    fn parse(text: &str) -> Result<Self, &'static str> {
        match serde_json::from_str::<Self>(text) {
            Ok(credentials) if credentials.version > VERSION => Err("a later release wrote it; upgrade clusternap"),
            Ok(credentials) => Ok(credentials),
            Err(_) => Err("it is damaged; delete it, and run `clusternap login` again"),
        }
    }

    pub(super) fn write(&self) -> Result<(), CommandError> {
        let folder = folder()?;
        let path = folder.join("credentials.json");
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(&folder)?;
            // A temporary file is private from the start, and replaces the old file whole.
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| CommandError::Failed(format!("cannot write {}: {error}", path.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_and_a_later_format_is_left_alone() {
        let first = include_str!("../../../shared/fixtures/credentials-v1.json");
        assert_eq!(
            Credentials::parse(first).unwrap().tokens["https://nap.example.com"],
            "napu.example"
        );
        assert!(Credentials::parse(&first.replace(": 1", ": 2")).is_err_and(|cause| cause.contains("later release")));
    }
}
