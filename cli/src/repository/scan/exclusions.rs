//! The folders and files that `--exclude` leaves out.

use std::path::Path;

use clusternap_core::model::Invalid;
use globset::{GlobBuilder, GlobMatcher};

use super::manifest::shown;

/// One `--exclude`. As in `.gitignore`, a glob with no slash in it matches a name at any depth.
#[derive(Clone)]
pub(crate) struct Exclusion {
    pub text: String,
    glob: GlobMatcher,
}

impl Exclusion {
    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        let bare = text.trim().trim_end_matches("/**").trim_end_matches('/');
        let pattern = match bare.contains('/') {
            true => bare.trim_start_matches("./").to_string(),
            false => format!("**/{bare}"),
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        Ok(Self {
            text: text.into(),
            glob: glob.map_err(|error| error.kind().to_string())?.compile_matcher(),
        })
    }

    /// The glob may start at the folder that was given, at the current folder, or at the root.
    pub(crate) fn matches(&self, given: &Path, path: &Path) -> bool {
        let below_given = path.strip_prefix(given).unwrap_or(path);
        path != given
            && [below_given, Path::new(&shown(path)), path]
                .iter()
                .any(|it| self.glob.is_match(it))
    }
}
