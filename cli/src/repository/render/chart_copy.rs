//! The copy of a chart that Helm renders. It holds nothing from outside the bounds, and nothing is fetched for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clusternap_core::manifest::documents;
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::namespace::is_valid_name;
use path_clean::PathClean;
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use crate::repository::scan::bounds::{Bounds, NOT_HERE};
use crate::repository::scan::manifest::shown;
use crate::repository::scan::tools::Files;

/// The kind of the one object that the stand-in for a missing dependency renders. Helm itself then works out whether
/// the values turn that dependency on.
pub(crate) const MISSING_DEPENDENCY: &str = "MissingDependency";
const STAND_IN_VERSION: &str = "0.0.0";
/// The chart's folder in the copy.
pub(crate) const COPY: &str = "chart";
/// Helm's own limit for a packed chart.
const LIMIT_MIB: u64 = 100;
/// Symbolic links can give a few files endless names.
const MOST_FILES: usize = 50_000;

/// A chart's files, with its dependencies in its folder `charts`.
#[derive(Default)]
pub(crate) struct ChartCopy {
    pub files: Files,
    /// The folder of each dependency that is elsewhere in the repository, by the name that it has in the chart.
    pub local: BTreeMap<String, PathBuf>,
    /// The names of the dependencies that would have to be fetched.
    pub missing: Vec<String>,
}

impl ChartCopy {
    pub(crate) fn of(bounds: &Bounds, chart: &Path) -> Result<Self, Invalid> {
        let mut copy = Self::default();
        copy.add_folder(bounds, chart, Path::new(COPY))?;
        // Charts of the first API version list their dependencies in a file of their own.
        for name in ["Chart.yaml", "requirements.yaml"] {
            let file = Path::new(COPY).join(name);
            let mut about = copy.document(&file);
            let Some(dependencies) = about.get_mut("dependencies").and_then(Value::as_array_mut) else {
                continue;
            };
            for dependency in dependencies {
                copy.add_dependency(bounds, chart, dependency)?;
            }
            if !copy.missing.is_empty() {
                copy.files.insert(file, about.to_string().into_bytes());
            }
        }
        Ok(copy)
    }

    fn document(&self, file: &Path) -> Value {
        let text = String::from_utf8_lossy(self.files.get(file).map_or(&[], Vec::as_slice));
        documents("", &text).unwrap_or_default().pop().unwrap_or_default()
    }

    /// Does what `helm dependency build` would, or puts a stand-in in the dependency's place.
    fn add_dependency(&mut self, bounds: &Bounds, chart: &Path, dependency: &mut Value) -> Result<(), Invalid> {
        let name = dependency.text("/name").to_string();
        // The name becomes a folder in the copy.
        if !is_valid_name(&name.to_lowercase().replace(['_', '.'], "-")) {
            return Ok(());
        }
        let in_copy = Path::new(COPY).join("charts").join(&name);
        let folder = dependency
            .text("/repository")
            .strip_prefix("file://")
            .map(|path| chart.join(path).clean());
        let folder = folder.filter(|folder| bounds.has_file(&folder.join("Chart.yaml")));
        match &folder {
            _ if self.has_dependency(&name) => {}
            Some(folder) => self.add_folder(bounds, folder, &in_copy)?,
            None => {
                let about = json!({"apiVersion": "v2", "name": name, "version": STAND_IN_VERSION});
                let object = json!({"apiVersion": "v1", "kind": MISSING_DEPENDENCY, "metadata": {"name": name}});
                self.files
                    .insert(in_copy.join("Chart.yaml"), about.to_string().into_bytes());
                self.files
                    .insert(in_copy.join("templates/missing.yaml"), object.to_string().into_bytes());
                self.missing.push(name.clone());
            }
        }
        if self.missing.contains(&name) {
            dependency["version"] = STAND_IN_VERSION.into();
        }
        self.local
            .extend(folder.map(|folder| (dependency.optional("/alias").unwrap_or(name), folder)));
        Ok(())
    }

    fn has_dependency(&self, name: &str) -> bool {
        let charts = Path::new(COPY).join("charts");
        let is_its_archive = |file: &Path| {
            let version = file.to_str().and_then(|it| it.strip_suffix(".tgz")?.strip_prefix(name));
            let digits = version.map(|it| it.trim_start_matches(['-', 'v']));
            digits.is_some_and(|it| it.is_empty() || it.starts_with(|c: char| c.is_ascii_digit()))
        };
        self.files.keys().any(|file| {
            let Ok(inside) = file.strip_prefix(&charts) else {
                return false;
            };
            let is_a_chart = inside.ends_with("Chart.yaml") && inside.iter().count() == 2;
            is_its_archive(inside) || (is_a_chart && self.document(file)["name"] == name)
        })
    }

    /// Copies a chart's files, without its hidden folders. Helm itself would follow a symbolic link to any place.
    fn add_folder(&mut self, bounds: &Bounds, chart: &Path, in_copy: &Path) -> Result<(), Invalid> {
        let is_hidden = |it: &DirEntry| it.depth() > 0 && it.file_name().to_string_lossy().starts_with('.');
        let is_left_out = |it: &DirEntry| is_hidden(it) && (it.file_type().is_dir() || it.file_name() == ".git");
        let entries = WalkDir::new(chart).follow_links(true).into_iter();
        let leads_out = |path: &Path| format!("{} leads to a place that is {NOT_HERE}", shown(path));
        let mut size: u64 = self.files.values().map(|content| content.len() as u64).sum();
        for (number, entry) in entries.filter_entry(|it| !is_left_out(it)).enumerate() {
            let entry = entry.map_err(|error| match error.path() {
                Some(path) if !bounds.contains(path) => leads_out(path),
                _ => error.to_string(),
            })?;
            let path = entry.path();
            if !bounds.contains(path) {
                return Err(leads_out(path).into());
            }
            size += entry.metadata().map_or(0, |it| it.len());
            if size > LIMIT_MIB << 20 || number.max(self.files.len()) > MOST_FILES {
                return Err(format!("its folder holds more than {LIMIT_MIB} MiB or {MOST_FILES} files").into());
            }
            if entry.file_type().is_file() {
                let name = in_copy.join(path.strip_prefix(chart).unwrap_or(Path::new("")));
                self.files.insert(name, bounds.read_bytes(path)?);
            }
        }
        Ok(())
    }
}
