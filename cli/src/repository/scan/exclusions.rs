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
    /// For a glob that starts with a slash, the same glob from the folder that was given.
    anchored: Option<GlobMatcher>,
}

impl Exclusion {
    pub(crate) fn parse(text: &str) -> Result<Self, Invalid> {
        let bare = text.trim().trim_end_matches("/**").trim_end_matches('/');
        let pattern = match bare.contains('/') {
            true => bare.trim_start_matches("./").to_string(),
            false => format!("**/{bare}"),
        };
        let compile = |pattern: &str| {
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            glob.map(|it| it.compile_matcher())
                .map_err(|error| error.kind().to_string())
        };
        Ok(Self {
            text: text.into(),
            glob: compile(&pattern)?,
            anchored: pattern.strip_prefix('/').map(compile).transpose()?,
        })
    }

    /// The glob may start at the folder that was given, at the current folder, or at the root.
    pub(crate) fn matches(&self, given: &Path, path: &Path) -> bool {
        let below_given = path.strip_prefix(given).unwrap_or(path);
        let spellings = [below_given, Path::new(&shown(path)), path].map(Path::to_path_buf);
        let is_anchored_match = self.anchored.as_ref().is_some_and(|glob| glob.is_match(below_given));
        path != given && (is_anchored_match || spellings.iter().any(|it| self.glob.is_match(it)))
    }
}
