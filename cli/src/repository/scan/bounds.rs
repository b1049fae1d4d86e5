//! The part of the disk that `doctor -f` may read.
//!
//! A repository can come from a stranger's pull request. So every path that a file names is read through `Bounds`,
//! and `kubectl` and `helm` see only copies of what was read that way.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::MANIFEST_LIMIT_MIB;
use clusternap_core::model::Invalid;
use clusternap_core::model::text::read_file;

use super::manifest::shown;

/// How a message says that a path is missing or out of bounds. It is one phrase, so that a report does not tell
/// which files the machine has.
pub(crate) const NOT_HERE: &str = "not in the checkout or the folders given";

/// The paths that were given and the Git checkouts that hold them, with symbolic links resolved.
#[derive(Clone, Default)]
pub(crate) struct Bounds(Vec<PathBuf>);

impl Bounds {
    pub(crate) fn around<'a>(given: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let real = given.into_iter().filter_map(|path| path.canonicalize().ok());
        let widen = |path: PathBuf| git_root(&path).unwrap_or(&path).to_path_buf();
        Self(real.map(widen).collect())
    }

    /// Whether the path exists, and leads to a place within the bounds. `.git` is outside them, because CI systems
    /// keep their token there.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else {
            return false;
        };
        let mut below_roots = self.0.iter().filter_map(|root| real.strip_prefix(root).ok());
        below_roots.any(|below| !below.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }

    pub(crate) fn has_file(&self, path: &Path) -> bool {
        self.contains(path) && path.is_file()
    }

    pub(crate) fn has_folder(&self, path: &Path) -> bool {
        self.contains(path) && path.is_dir()
    }

    pub(crate) fn read_text(&self, file: &Path) -> Result<String, Invalid> {
        self.require(file)?;
        read_file(file, MANIFEST_LIMIT_MIB)
    }

    pub(crate) fn read_bytes(&self, file: &Path) -> Result<Vec<u8>, Invalid> {
        self.require(file)?;
        std::fs::read(file).map_err(|error| format!("{}: {error}", shown(file)).into())
    }

    fn require(&self, file: &Path) -> Result<(), Invalid> {
        match self.has_file(file) {
            true => Ok(()),
            false => Err(format!("the file {} is {NOT_HERE}", shown(file)).into()),
        }
    }
}

pub(crate) fn git_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}
