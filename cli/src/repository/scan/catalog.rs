//! The files that `doctor -f` was given: plain manifests, overlays and charts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clusternap_core::gitops::system_wide_rules;
use clusternap_core::manifest::{FileError, MANIFEST_LIMIT_MIB, documents};
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::text::{read_file, read_text};
use path_clean::PathClean;
use rayon::prelude::*;
use serde_json::Value;
use walkdir::DirEntry;

use super::bounds::{Bounds, NOT_HERE, git_root};
use super::exclusions::Exclusion;
use super::kustomization;
use super::manifest::{Deployer, Manifest, Place, STANDARD_INPUT, shown};
use super::obstacle::{Gap, ObstacleKind};
use super::parts::Parts;
use super::unreadable::Unreadable;
use crate::files;
use crate::repository::render::rendered::Rendered;

/// A field that every whole object of a kind has, and that a patch usually has not.
const ESSENTIALS: [(&str, &[&str]); 9] = [
    ("Deployment", &["/spec/selector"]),
    ("StatefulSet", &["/spec/selector"]),
    ("Rollout", &["/spec/selector", "/spec/workloadRef"]),
    ("CronJob", &["/spec/schedule"]),
    ("ScaledObject", &["/spec/triggers"]),
    ("Application", &["/spec/destination"]),
    ("ApplicationSet", &["/spec/generators"]),
    ("Kustomization", &["/spec/sourceRef"]),
    ("HelmRelease", &["/spec/chart/spec/sourceRef", "/spec/chartRef"]),
];

/// All paths are absolute.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub bounds: Bounds,
    pub folders: Vec<PathBuf>,
    /// Those that were named one by one. They may be the output of any tool.
    pub named: BTreeSet<PathBuf>,
    pub files: BTreeMap<PathBuf, Vec<Manifest>>,
    pub overlays: BTreeSet<PathBuf>,
    pub charts: BTreeSet<PathBuf>,
    /// The files and folders that some overlay names.
    pub in_overlays: BTreeSet<PathBuf>,
    /// Texts that stand in for those on the disk.
    pub edited: BTreeMap<PathBuf, String>,
    /// A file that gives Argo CD's system-wide ignore rules in a form other than `argocd-cm`.
    pub settings_in_values: Option<PathBuf>,
    /// Argo CD's system-wide ignore rules, in whatever form a file gives them.
    pub system_wide_rules: Vec<Value>,
    /// The overlays that have an Application, an ApplicationSet or a Flux Kustomization among their resources.
    pub overlays_of_deployers: BTreeSet<PathBuf>,
    /// What `--exclude` has left out.
    pub excluded: BTreeSet<PathBuf>,
    pub gaps: Vec<Gap>,
    /// These are among `files` too, with no manifests. One of them hides no other file.
    pub unreadable: BTreeMap<PathBuf, Unreadable>,
}

/// What one file holds.
#[derive(Default)]
struct Content {
    manifests: Vec<Manifest>,
    unreadable: Option<Unreadable>,
    has_settings_in_values: bool,
    system_wide_rules: Vec<Value>,
}

impl Content {
    fn of(file: &Path, text: Result<String, Invalid>) -> Self {
        let failed = |error: FileError, text: &str| Self {
            unreadable: Some(Unreadable::new(error, text)),
            ..Self::default()
        };
        let text = match text {
            Ok(text) => text,
            Err(cause) => return failed(FileError::new(shown(file), None, cause), ""),
        };
        let manifests = match Manifest::read_all(file, &text) {
            Ok(manifests) => manifests,
            Err(error) => return failed(error, &text),
        };
        let has_rules = text.contains("resource.customizations.ignoreDifferences") && text.contains("replicas");
        let mut content = Self {
            has_settings_in_values: has_rules && !manifests.iter().any(|manifest| manifest.name == "argocd-cm"),
            manifests,
            ..Self::default()
        };
        if text.contains("resource.customizations") || text.contains("resourceIgnoreDifferences") {
            let all = documents("", &text).unwrap_or_default();
            content.system_wide_rules.extend(all.iter().flat_map(system_wide_rules));
        }
        content
    }
}

impl Catalog {
    pub(crate) fn read(paths: &[PathBuf], exclusions: &[Exclusion]) -> Self {
        let mut catalog = Self {
            bounds: Bounds::around(paths),
            ..Self::default()
        };
        for path in paths {
            if let Some(folder) = path
                .canonicalize()
                .ok()
                .filter(|path| path.is_dir())
                .filter(|_| path != Path::new("-"))
            {
                catalog.add_folder(folder, exclusions);
                continue;
            }
            let (file, text) = match path == Path::new("-") {
                true => (STANDARD_INPUT.into(), read_text(std::io::stdin(), MANIFEST_LIMIT_MIB)),
                false => (
                    std::path::absolute(path).unwrap_or(path.clone()).clean(),
                    read_file(path, MANIFEST_LIMIT_MIB),
                ),
            };
            catalog.add(&file, Content::of(&file, text));
            catalog.named.insert(file);
        }
        catalog.note_parts_of_overlays();
        catalog
    }

    fn add_folder(&mut self, folder: PathBuf, exclusions: &[Exclusion]) {
        let is_taken = |entry: &DirEntry| {
            let path = entry.path();
            if exclusions.iter().any(|it| it.matches(&folder, path)) {
                self.excluded.insert(path.into());
                return false;
            }
            let leads_out = entry.path_is_symlink() && !self.bounds.contains(path);
            if leads_out {
                let message = format!("{} leads to a place that is {NOT_HERE}", shown(path));
                self.gaps
                    .push(ObstacleKind::MissingPath.because(message).at(Place::whole(path)));
            }
            !leads_out
        };
        let entries: Vec<_> = files::walk(&folder, is_taken).collect();
        let mut files = Vec::new();
        for entry in entries {
            match entry {
                Ok(path) if path.is_dir() => {
                    if self.bounds.has_file(&path.join("Chart.yaml")) {
                        self.charts.insert(path.clone());
                    }
                    if kustomization::read(&self.bounds, &path).is_some() {
                        self.overlays.insert(path);
                    }
                }
                Ok(file) if self.files.contains_key(&file) => {}
                Ok(file) => files.push(file),
                Err(error) if exclusions.iter().any(|it| it.matches(&folder, Path::new(&error.file))) => {}
                Err(error) => self.add(
                    Path::new(&error.file),
                    Content::of(Path::new(&error.file), Err(error.cause.into())),
                ),
            }
        }
        self.add_files(files);
        self.folders.push(folder);
    }

    fn add_files(&mut self, files: Vec<PathBuf>) {
        let read = |file: &PathBuf| Content::of(file, self.bounds.read_text(file));
        let contents: Vec<Content> = files.par_iter().map(read).collect();
        for (file, content) in files.iter().zip(contents) {
            self.add(file, content);
        }
    }

    fn add(&mut self, file: &Path, content: Content) {
        if content
            .manifests
            .iter()
            .any(|manifest| manifest.kind.starts_with("ENC["))
        {
            let message = format!("{} is encrypted", shown(file));
            self.gaps
                .push(ObstacleKind::Unreadable.because(message).at(Place::whole(file)));
        }
        if content.has_settings_in_values {
            self.settings_in_values = Some(file.into());
        }
        self.unreadable.extend(content.unreadable.map(|it| (file.into(), it)));
        self.system_wide_rules.extend(content.system_wide_rules);
        self.files.insert(file.into(), content.manifests);
    }

    fn note_parts_of_overlays(&mut self) {
        let beside_named: BTreeSet<&Path> = self.named.iter().filter_map(|file| file.parent()).collect();
        for folder in beside_named {
            if let Some((_, Ok(content))) = kustomization::read(&self.bounds, folder) {
                self.in_overlays
                    .extend(Parts::of(&self.bounds, folder, content).other_files);
            }
        }
        let take_apart = |folder: &PathBuf| {
            let (file, content) = kustomization::read(&self.bounds, folder)?;
            let content = content.unwrap_or_default();
            // A component is only ever part of an overlay.
            let is_component = content["kind"] == "Component";
            let parts = Parts::of(&self.bounds, folder, content);
            let mut used = Vec::from_iter(parts.paths().filter(|path| is_component || *path != folder).cloned());
            used.push(file);
            Some((folder.clone(), used, parts.resources))
        };
        let all: Vec<_> = self.overlays.par_iter().filter_map(take_apart).collect();
        // A base may be elsewhere in the checkout, or excluded.
        let resources = all.iter().flat_map(|(_, _, resources)| resources);
        let unread: BTreeSet<&PathBuf> = resources.filter(|file| !self.files.contains_key(*file)).collect();
        self.add_files(unread.into_iter().cloned().collect());
        for (folder, used, resources) in all {
            let mut manifests = resources.iter().filter_map(|file| self.files.get(file)).flatten();
            if manifests.any(|it| it.deployer.is_some_and(|it| it != Deployer::HelmRelease)) {
                self.overlays_of_deployers.insert(folder);
            }
            self.in_overlays.extend(used);
        }
    }

    pub(crate) fn with_edits(&self, edited: &BTreeMap<PathBuf, String>) -> Self {
        let mut catalog = self.clone();
        for (file, text) in edited {
            catalog.add(file, Content::of(file, Ok(text.clone())));
        }
        catalog.edited = edited.clone();
        catalog
    }

    pub(crate) fn is_given(&self, path: &Path) -> bool {
        self.named.contains(path) || self.folders.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether all of the repository that holds this file was given. Without Git, that takes one folder with all the files.
    pub(crate) fn has_whole_checkout_of(&self, file: &Path) -> bool {
        match git_root(file) {
            Some(root) => self.is_given(root),
            None => self.folders.len() == 1 && self.named.is_empty(),
        }
    }

    /// The exclusions that have left nothing out, which are likely to be slips.
    pub(crate) fn unused<'a>(&'a self, exclusions: &'a [Exclusion]) -> impl Iterator<Item = &'a Exclusion> {
        let has_matched = |it: &Exclusion| {
            self.folders
                .iter()
                .any(|given| self.excluded.iter().any(|path| it.matches(given, path)))
        };
        exclusions.iter().filter(move |it| !has_matched(it))
    }

    pub(crate) fn is_excluded(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.excluded.contains(it))
    }

    pub(crate) fn files_under<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
        let from_there = self.files.range(folder.to_path_buf()..).map(|(file, _)| file);
        from_there.take_while(move |file| file.starts_with(folder))
    }

    /// The files as they are.
    pub(crate) fn plain<'a>(&self, files: impl IntoIterator<Item = &'a PathBuf>) -> Rendered {
        let mut rendered = Rendered::default();
        for file in files {
            rendered
                .manifests
                .extend(self.files.get(file).into_iter().flatten().cloned());
            rendered.used.push(file.clone());
            rendered.needed.push(file.clone());
        }
        rendered
    }

    /// Whether it looks like a kustomize patch that no overlay among the files names.
    pub(crate) fn is_fragment(&self, manifest: &Manifest) -> bool {
        let Some((_, fields)) = ESSENTIALS.iter().find(|(kind, _)| *kind == manifest.kind) else {
            return false;
        };
        let file = &manifest.place.file;
        let is_near_overlay = file
            .ancestors()
            .skip(1)
            .take(2)
            .any(|folder| self.overlays.contains(folder));
        let is_called_patch = file
            .iter()
            .rev()
            .take(2)
            .any(|name| name.to_string_lossy().to_lowercase().contains("patch"));
        (is_near_overlay || is_called_patch) && {
            let object = manifest.object();
            fields.iter().all(|field| object.field(field).is_null())
        }
    }
}
