//! Reads the manifests that `-f` names.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::{FileError, MANIFEST_LIMIT_MIB, each_object};
use clusternap_core::model::Invalid;
use clusternap_core::model::text::{read_file, read_text};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

/// A broken file is listed, and hides no other.
pub(crate) fn read(paths: &[PathBuf]) -> (impl Iterator<Item = Value> + use<>, Vec<FileError>) {
    let mut found = Vec::new();
    let mut errors = Vec::new();
    let mut take = |name: String, text: Result<String, Invalid>| match text
        .map_err(|cause| FileError::new(&name, None, cause))
        .and_then(|text| each_object(&name, &text))
    {
        Ok(objects) => found.push(objects),
        Err(error) => errors.push(error),
    };
    for path in paths {
        if path == Path::new("-") {
            take("standard input".into(), read_text(std::io::stdin(), MANIFEST_LIMIT_MIB));
            continue;
        }
        for entry in walk(path, |_| true) {
            match entry {
                Ok(folder) if folder.is_dir() => {}
                Ok(file) => take(file.display().to_string(), read_file(&file, MANIFEST_LIMIT_MIB)),
                Err(error) => take(error.file, Err(error.cause.into())),
            }
        }
    }
    let mut found = found.into_iter().flatten().peekable();
    if found.peek().is_none() && !paths.is_empty() && errors.is_empty() {
        crate::output::warning("the input holds no Kubernetes objects");
    }
    (found, errors)
}

/// The path itself, and the folders and manifests below it. `is_taken` is asked about each of those.
pub(crate) fn walk(
    path: &Path,
    mut is_taken: impl FnMut(&DirEntry) -> bool,
) -> impl Iterator<Item = Result<PathBuf, FileError>> {
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    entries
        .filter_entry(move |it| is_wanted(it) && is_taken(it))
        .map(move |entry| {
            entry.map(DirEntry::into_path).map_err(|error| {
                let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                FileError::new(error.path().unwrap_or(path).display(), None, cause)
            })
        })
}

/// Inside a folder: manifests, but not hidden folders or a chart's templates, which are not YAML until rendered.
fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    if entry.depth() == 0 || name.starts_with('.') {
        return entry.depth() == 0;
    }
    if entry.file_type().is_dir() {
        return !(name == "templates" && entry.path().with_file_name("Chart.yaml").exists());
    }
    [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending))
}
