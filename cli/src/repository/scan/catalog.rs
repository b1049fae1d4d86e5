//! The files that `doctor -f` was given: plain manifests, overlays and charts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clusternap_core::gitops::system_wide_rules;
use clusternap_core::manifest::{FileError, MANIFEST_LIMIT_MIB, documents};
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::text::{read_file, read_text};
use path_clean::PathClean;
use serde_json::Value;

use super::bounds::{Bounds, NOT_HERE};
use super::kustomization;
use super::manifest::{Manifest, Place, STANDARD_INPUT, shown};
use super::parts::Parts;
use crate::files;
use crate::repository::render::rendered::{Gap, Rendered};

/// A field that every whole object of a kind has, and that a patch usually has not.
const ESSENTIALS: [(&str, &[&str]); 8] = [
    ("Deployment", &["/spec/selector"]),
    ("StatefulSet", &["/spec/selector"]),
    ("Rollout", &["/spec/selector", "/spec/workloadRef"]),
    ("CronJob", &["/spec/schedule"]),
    ("ScaledObject", &["/spec/triggers"]),
    ("Application", &["/spec/destination"]),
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
    pub gaps: Vec<Gap>,
    /// A broken file is listed, and hides no other.
    pub errors: Vec<FileError>,
}

impl Catalog {
    pub(crate) fn read(paths: &[PathBuf]) -> Self {
        let mut catalog = Self {
            bounds: Bounds::around(paths),
            ..Self::default()
        };
        for path in paths {
            if path == Path::new("-") {
                catalog.named.insert(STANDARD_INPUT.into());
                catalog.add(
                    Path::new(STANDARD_INPUT),
                    read_text(std::io::stdin(), MANIFEST_LIMIT_MIB),
                );
            } else if let Some(folder) = path.canonicalize().ok().filter(|path| path.is_dir()) {
                catalog.add_folder(folder);
            } else {
                let file = std::path::absolute(path).unwrap_or(path.clone()).clean();
                catalog.add(&file, read_file(path, MANIFEST_LIMIT_MIB));
                catalog.named.insert(file);
            }
        }
        catalog.note_parts_of_overlays();
        catalog
    }

    fn add_folder(&mut self, folder: PathBuf) {
        let mut links_out = Vec::new();
        let may_follow = |link: &Path| {
            let is_inside = self.bounds.contains(link);
            links_out.extend((!is_inside).then(|| link.to_path_buf()));
            is_inside
        };
        let entries: Vec<_> = files::walk(&folder, may_follow).collect();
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
                Ok(file) => self.add(&file, self.bounds.read_text(&file)),
                Err(error) => self.errors.push(error),
            }
        }
        self.gaps.extend(links_out.iter().map(|link| Gap {
            place: Place::whole(link),
            message: format!("{} leads to a place that is {NOT_HERE}", shown(link)),
        }));
        self.folders.push(folder);
    }

    fn add(&mut self, file: &Path, text: Result<String, Invalid>) {
        let text = match text {
            Ok(text) => text,
            Err(cause) => return self.errors.push(FileError::new(shown(file), None, cause)),
        };
        let mut pass_over = |why: &str| {
            self.gaps.push(Gap {
                place: Place::whole(file),
                message: format!("{} {why}", shown(file)),
            });
        };
        let manifests = match Manifest::read_all(file, &text) {
            Ok(manifests) => manifests,
            Err(_) if is_template(&text) => return pass_over("is a template, and not YAML until it is rendered"),
            Err(error) => return self.errors.push(error),
        };
        if manifests.iter().any(|manifest| manifest.kind.starts_with("ENC[")) {
            pass_over("is encrypted");
        }
        let has_rules = text.contains("resource.customizations.ignoreDifferences") && text.contains("replicas");
        if has_rules && !manifests.iter().any(|manifest| manifest.name == "argocd-cm") {
            self.settings_in_values = Some(file.into());
        }
        if text.contains("resource.customizations") || text.contains("resourceIgnoreDifferences") {
            let all: Vec<Value> = documents("", &text).unwrap_or_default();
            self.system_wide_rules.extend(all.iter().flat_map(system_wide_rules));
        }
        self.files.insert(file.into(), manifests);
    }

    fn note_parts_of_overlays(&mut self) {
        let beside_named: BTreeSet<&Path> = self.named.iter().filter_map(|file| file.parent()).collect();
        for folder in beside_named {
            if let Some((_, Ok(content))) = kustomization::read(&self.bounds, folder) {
                self.in_overlays
                    .extend(Parts::of(&self.bounds, folder, content).other_files);
            }
        }
        for folder in self.overlays.clone() {
            let Some((file, content)) = kustomization::read(&self.bounds, &folder) else {
                continue;
            };
            self.in_overlays.insert(file);
            let content = content.unwrap_or_default();
            // A component is only ever part of an overlay.
            if content["kind"] == "Component" {
                self.in_overlays.insert(folder.clone());
            }
            let parts = Parts::of(&self.bounds, &folder, content);
            self.in_overlays
                .extend(parts.paths().filter(|path| **path != folder).cloned());
            // A base may be elsewhere in the checkout. If it is broken, the render says so.
            for file in parts.resources {
                self.files.entry(file).or_insert_with_key(|file| {
                    let text = self.bounds.read_text(file).unwrap_or_default();
                    Manifest::read_all(file, &text).unwrap_or_default()
                });
            }
        }
    }

    pub(crate) fn with_edits(&self, edited: &BTreeMap<PathBuf, String>) -> Self {
        let mut catalog = self.clone();
        for (file, text) in edited {
            catalog.add(file, Ok(text.trim_start_matches('\u{feff}').into()));
        }
        catalog.edited = edited.clone();
        catalog
    }

    pub(crate) fn is_given(&self, path: &Path) -> bool {
        self.named.contains(path) || self.folders.iter().any(|folder| path.starts_with(folder))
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

/// The marks must stand where YAML has no use for them: a broken file may well have some inside a string.
fn is_template(text: &str) -> bool {
    text.lines().any(|line| {
        let line = line.trim_start_matches([' ', '-']);
        let value = line.split_once(": ").map_or(line, |(_, value)| value.trim_start());
        [line, value]
            .iter()
            .any(|it| it.starts_with("{{") || it.starts_with("{%"))
    })
}
