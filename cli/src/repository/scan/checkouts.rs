//! Finds the folder that a deployer's source path names.

use std::path::{Path, PathBuf};

use path_clean::PathClean;

use super::bounds::git_root;
use super::catalog::Catalog;
use super::kustomization::without_credentials;
use super::manifest::has_placeholder;
use super::obstacle::{Obstacle, ObstacleKind};
use super::tools::{self, Files};

/// The places where a repository can be: one for each folder given.
pub(crate) struct Checkouts<'a> {
    all: Vec<Checkout>,
    catalog: &'a Catalog,
}

/// A folder that `doctor -f` was given, and the Git repository that it is in.
struct Checkout {
    folder: PathBuf,
    git_root: Option<PathBuf>,
    /// The repository's names at its remotes. Hosts and owners differ among mirrors and forks, so they do not count.
    names: Vec<String>,
}

/// The folder that a source path names, and the root of its checkout.
pub(crate) struct Located {
    pub root: PathBuf,
    pub folder: PathBuf,
}

fn repository_name(address: &str) -> String {
    let address = without_credentials(address)
        .trim_end_matches('/')
        .trim_end_matches(".git");
    address.rsplit(['/', ':']).next().unwrap_or_default().to_lowercase()
}

/// A path in a deployer is from the repository's root, with or without a slash.
pub(crate) fn inside(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/')).clean()
}

impl<'a> Checkouts<'a> {
    pub(crate) fn of(catalog: &'a Catalog) -> Self {
        let mut checkouts = Vec::new();
        for folder in &catalog.folders {
            let git_root = git_root(folder).map(PathBuf::from);
            let mut names = Vec::new();
            if let Some(root) = &git_root {
                let arguments = [
                    "-C",
                    &root.to_string_lossy(),
                    "config",
                    "--get-regexp",
                    r"^remote\..*\.url$",
                ];
                let remotes = tools::run("git", &arguments.map(String::from), &Files::new());
                names.extend(remotes.unwrap_or_default().lines().map(repository_name));
            }
            checkouts.push(Checkout {
                folder: folder.clone(),
                git_root,
                names,
            });
        }
        Self {
            all: checkouts,
            catalog,
        }
    }

    /// The folders that could be the root of the repository at `address`, the likeliest first. `from` is the
    /// deployer's own file.
    pub(crate) fn roots(&self, address: Option<&str>, from: &Path) -> Result<Vec<PathBuf>, Obstacle> {
        let name = address
            .filter(|it| !it.is_empty() && !has_placeholder(it))
            .map(repository_name);
        let is_named = |checkout: &Checkout| name.as_ref().is_some_and(|name| checkout.names.contains(name));
        let mut fitting: Vec<&Checkout> = self.all.iter().collect();
        fitting.retain(|it| is_named(it) || it.names.is_empty() || name.is_none());
        if let Some(name) = name.as_ref().filter(|_| fitting.is_empty() && !self.all.is_empty()) {
            return Err(ObstacleKind::OtherRepository.because(format!("its source is another repository, `{name}`")));
        }
        fitting.sort_by_key(|it| (!is_named(it), !from.starts_with(&it.folder)));
        let mut roots: Vec<&Path> = fitting.iter().filter_map(|it| it.git_root.as_deref()).collect();
        // An export has no `.git`, and an example can be a folder of another repository.
        for checkout in fitting.iter().filter(|it| !is_named(it)) {
            roots.extend(checkout.folder.ancestors());
            roots.extend(from.ancestors().skip(1).filter(|it| it.starts_with(&checkout.folder)));
        }
        Ok(roots.into_iter().map(PathBuf::from).collect())
    }

    pub(crate) fn locate(&self, address: Option<&str>, path: &str, from: &Path) -> Result<Located, Obstacle> {
        if has_placeholder(path) {
            return Err(ObstacleKind::Placeholder.because(format!("its path, {path}, is filled in by something else")));
        }
        let mut candidates = self.roots(address, from)?.into_iter().map(|root| Located {
            folder: inside(&root, path),
            root,
        });
        let is_given = |folder: &Path| self.all.iter().any(|it| folder.starts_with(&it.folder));
        // Where Git's root has the path, no other folder of that name is meant.
        let found = candidates.find(|it| {
            self.catalog.bounds.has_folder(&it.folder) && (is_given(&it.folder) || it.root.join(".git").exists())
        });
        let path = if path.is_empty() { "." } else { path };
        match found.filter(|it| is_given(&it.folder)) {
            Some(found) if self.catalog.is_excluded(&found.folder) => {
                Err(ObstacleKind::Excluded.because("its path is excluded"))
            }
            Some(found) => Ok(found),
            None => {
                Err(ObstacleKind::MissingPath.because(format!("its path, {path}, is not within the folders given")))
            }
        }
    }
}
