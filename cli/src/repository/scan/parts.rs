//! The files that an overlay is made of, and its kustomizations rewritten for a copy that holds only those files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use clusternap_core::manifest::objects;
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use path_clean::PathClean;
use serde_json::Value;

use super::bounds::{Bounds, NOT_HERE};
use super::kustomization::{self, without_credentials};
use super::manifest::shown;
use super::obstacle::{Obstacle, ObstacleKind};

const RESOURCE_LISTS: [&str; 2] = ["resources", "bases"];
const COMPONENT_LIST: &str = "components";
const PLUGIN_LISTS: [&str; 3] = ["generators", "transformers", "validators"];

/// The fields of a kustomization that name a file which is not deployed itself. `*` is each item of a list. A file
/// that is named anywhere else is missing from the copy, and the render fails.
const FILE_FIELDS: [&str; 13] = [
    "patches/*/path",
    "patchesJson6902/*/path",
    "patchesStrategicMerge/*",
    "replacements/*/path",
    "configurations/*",
    "crds/*",
    "openapi/path",
    "configMapGenerator/*/files/*",
    "configMapGenerator/*/envs/*",
    "configMapGenerator/*/env",
    "secretGenerator/*/files/*",
    "secretGenerator/*/envs/*",
    "secretGenerator/*/env",
];
/// The same for the settings of kustomize's built-in plugins.
const PLUGIN_FILE_FIELDS: [&str; 7] = [
    "path",
    "paths/*",
    "replacements/*/path",
    "files/*",
    "envs/*",
    "env",
    "targetFilePath",
];

/// The folder, beside a kustomization in the copy, for the files that it takes from elsewhere.
const ADDED: &str = ".clusternap";
/// Far more than any overlay has. Symbolic links can give one folder endless names.
const MOST_FOLDERS: usize = 2000;

/// An overlay and all that it names, at any depth. Every path is within the bounds.
#[derive(Default)]
pub(crate) struct Parts {
    /// By folder, as the copy has them.
    pub kustomizations: BTreeMap<PathBuf, Value>,
    /// The settings of generators, transformers and validators, by their file in the copy.
    pub plugins: BTreeMap<PathBuf, Value>,
    /// The file on the disk for each other file in the copy.
    pub copies: BTreeMap<PathBuf, PathBuf>,
    pub resources: BTreeSet<PathBuf>,
    /// Patches, plugins with their folders, and the input of generators.
    pub other_files: BTreeSet<PathBuf>,
    /// The resources and generators that are left out of the copy, each with the folder that names it.
    pub absent: Vec<(PathBuf, Obstacle)>,
    /// The kustomizations, and the files that they take for patches or settings. Those must be YAML.
    pub settings_files: BTreeSet<PathBuf>,
    /// Why the rest cannot be rendered.
    pub fault: Option<Obstacle>,
}

impl Parts {
    pub(crate) fn of(bounds: &Bounds, folder: &Path, kustomization: Value) -> Self {
        let mut parts = Self::default();
        parts.add(bounds, folder, kustomization);
        parts
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.kustomizations
            .keys()
            .chain(&self.resources)
            .chain(&self.other_files)
    }

    fn add(&mut self, bounds: &Bounds, folder: &Path, mut kustomization: Value) {
        // Kustomize reports a cycle; here it only must not be followed.
        self.kustomizations.insert(folder.into(), Value::Null);
        for (key, list) in kustomization.as_object_mut().into_iter().flatten() {
            let names = list.texts("").into_iter();
            let rewritten: Vec<String> = match key.as_str() {
                key if RESOURCE_LISTS.contains(&key) => {
                    names.filter_map(|it| self.add_resource(bounds, folder, it)).collect()
                }
                key if PLUGIN_LISTS.contains(&key) => names
                    .flat_map(|it| self.add_plugins(bounds, folder, key, &it))
                    .collect(),
                COMPONENT_LIST => names.map(|it| self.add_folder(bounds, folder, &it)).collect(),
                key if could_pass_for_a_list_of_folders(key) => {
                    self.fail(format!("the key `{key}` in {} is misspelt", shown(folder)));
                    continue;
                }
                _ => continue,
            };
            if list.is_array() {
                *list = rewritten.into();
            }
        }
        let charts = kustomization
            .as_object_mut()
            .and_then(|fields| fields.remove("helmCharts"));
        for chart in charts.unwrap_or_default().list("") {
            self.leave_out_chart(folder, chart.text("/name"));
        }
        self.add_named_files(bounds, folder, &mut kustomization, &FILE_FIELDS);
        self.kustomizations.insert(folder.into(), kustomization);
    }

    fn fail(&mut self, cause: impl ToString) {
        self.fault = Some(ObstacleKind::RenderFailed.because(cause));
    }

    /// Kustomize would fetch the chart, and run Helm with no limit on what it reads.
    fn leave_out_chart(&mut self, from: &Path, name: &str) {
        let message = format!(
            "{} has kustomize render the chart {name}, which is not fetched",
            shown(from)
        );
        self.absent
            .push((from.into(), ObstacleKind::RemoteChart.because(message)));
    }

    /// Returns its name in the copy, as the next three do.
    fn add_resource(&mut self, bounds: &Bounds, from: &Path, name: String) -> Option<String> {
        let path = from.join(&name).clean();
        if bounds.has_folder(&path) {
            Some(self.add_folder(bounds, from, &name))
        } else if bounds.has_file(&path) {
            self.resources.insert(path.clone());
            Some(self.add_copy(from, path))
        } else {
            let message = format!(
                "{} names {}, which is {NOT_HERE}, and is not fetched",
                shown(from),
                without_credentials(&name)
            );
            self.absent.push((from.into(), lack_of(&name).because(message)));
            None
        }
    }

    fn add_folder(&mut self, bounds: &Bounds, from: &Path, name: &str) -> String {
        let folder = from.join(name).clean();
        match kustomization::read(bounds, &folder) {
            _ if self.kustomizations.contains_key(&folder) => {}
            _ if self.kustomizations.len() >= MOST_FOLDERS => {
                self.fail(format!("it is made of more than {MOST_FOLDERS} folders"));
            }
            Some((_, Ok(kustomization))) => self.add(bounds, &folder, kustomization),
            Some((file, Err(cause))) => {
                self.settings_files.insert(file);
                self.fail(cause);
            }
            None if bounds.has_folder(&folder) => {
                self.fail(format!("{} has no kustomization.yaml", shown(&folder)));
            }
            None => self.fault = Some(lack_of(name).because(needs(name))),
        }
        relative(from, &folder)
    }

    fn add_copy(&mut self, from: &Path, file: PathBuf) -> String {
        let copy = match file.starts_with(from) {
            true => file.clone(),
            false => from.join(ADDED).join(without_root(&file)),
        };
        let name = relative(from, &copy);
        self.copies.insert(copy, file);
        name
    }

    fn add_plugins(&mut self, bounds: &Bounds, from: &Path, list: &str, entry: &str) -> Vec<String> {
        let mut names = Vec::new();
        let found = match objects("", entry) {
            Ok(inline) if !inline.is_empty() => Ok(inline),
            _ => self.read_plugins(bounds, from, entry),
        };
        for mut plugin in found.map_err(|cause| self.fail(cause)).unwrap_or_default() {
            let is_built_in = plugin["apiVersion"] == "builtin";
            // What a generator would add is missing then, but it changes no other object.
            if list == "generators" && plugin["kind"] == "HelmChartInflationGenerator" {
                self.leave_out_chart(from, plugin.text("/name"));
                continue;
            }
            if list == "generators" && !is_built_in {
                let message = format!(
                    "{} runs the generator {}, which is a plugin",
                    shown(from),
                    plugin.text("/kind")
                );
                self.absent.push((from.into(), ObstacleKind::Plugin.because(message)));
                continue;
            }
            if is_built_in {
                self.add_named_files(bounds, from, &mut plugin, &PLUGIN_FILE_FIELDS);
            }
            let file = from.join(ADDED).join(format!("plugin-{}.json", self.plugins.len()));
            names.push(relative(from, &file));
            self.plugins.insert(file, plugin);
        }
        names
    }

    /// The settings in a file, or in a folder that lists such files. A folder that also changes them is refused,
    /// because it could put together a URL that none of its files shows.
    fn read_plugins(&mut self, bounds: &Bounds, from: &Path, name: &str) -> Result<Vec<Value>, Invalid> {
        let mut plugins = Vec::new();
        let mut folders = 0;
        let mut waiting = vec![(from.to_path_buf(), name.to_string())];
        while let Some((from, name)) = waiting.pop() {
            let path = from.join(&name).clean();
            if bounds.has_file(&path) {
                plugins.extend(objects(&shown(&path), &bounds.read_text(&path)?).map_err(|it| it.to_string())?);
            } else {
                let listing = kustomization::read(bounds, &path).ok_or_else(|| needs(&name))?.1?;
                folders += 1;
                if !only_lists_resources(&listing) || folders > MOST_FOLDERS {
                    let path = shown(&path);
                    return Err(format!("{path} builds the settings of plugins; list their files instead").into());
                }
                let names = [listing.texts("/resources"), listing.texts("/bases")].concat();
                waiting.extend(names.into_iter().rev().map(|name| (path.clone(), name)));
            }
            self.other_files.insert(path);
        }
        Ok(plugins)
    }

    fn add_named_files(&mut self, bounds: &Bounds, from: &Path, object: &mut Value, fields: &[&str]) {
        for field in fields {
            for text in texts_at(object, &Vec::from_iter(field.split('/'))) {
                // A generator can give a file another key, as `key=file`.
                let equals = text.find('=').filter(|_| field.ends_with("files/*"));
                let (key, name) = text.split_at(equals.map_or(0, |position| position + 1));
                let file = from.join(name).clean();
                if bounds.has_file(&file) {
                    self.other_files.insert(file.clone());
                    if field.starts_with("patches") {
                        self.settings_files.insert(file.clone());
                    }
                    *text = format!("{key}{}", self.add_copy(from, file));
                } else if !name.is_empty() && !is_inline_patch(name) {
                    self.fault = Some(lack_of(name).because(needs(name)));
                }
            }
        }
    }
}

/// Kustomize takes a URL, or a name that begins with a host, for a remote file or base.
fn lack_of(name: &str) -> ObstacleKind {
    let first = name.split('/').next().unwrap_or_default();
    let is_host = name.contains('/') && first.contains('.') && !first.starts_with('.');
    if is_host || first.contains(':') {
        ObstacleKind::RemoteBase
    } else {
        ObstacleKind::MissingPath
    }
}

fn needs(name: &str) -> String {
    format!("it needs {}, which is {NOT_HERE}", without_credentials(name))
}

fn only_lists_resources(kustomization: &Value) -> bool {
    let mut keys = kustomization.as_object().into_iter().flat_map(|it| it.keys());
    keys.all(|key| ["apiVersion", "kind", "metadata", "resources", "bases"].contains(&key.as_str()))
}

fn is_inline_patch(text: &str) -> bool {
    text.contains('\n') || text.contains(": ") || text.starts_with('{')
}

/// Kustomize matches keys whatever their case, by Unicode's rules.
fn could_pass_for_a_list_of_folders(key: &str) -> bool {
    let mut lists = RESOURCE_LISTS.iter().chain(&PLUGIN_LISTS).chain(&[COMPONENT_LIST]);
    !key.chars().all(|c| c.is_ascii_alphanumeric()) || lists.any(|list| list.eq_ignore_ascii_case(key))
}

fn texts_at<'a>(value: &'a mut Value, path: &[&str]) -> Vec<&'a mut String> {
    match (value, path) {
        (Value::String(text), []) => vec![text],
        (Value::Array(items), ["*", rest @ ..]) => items.iter_mut().flat_map(|it| texts_at(it, rest)).collect(),
        (Value::Object(fields), [key, rest @ ..]) => fields.get_mut(*key).map_or(vec![], |it| texts_at(it, rest)),
        _ => vec![],
    }
}

/// The shortest way from a folder to a path. It begins with a dot, so kustomize cannot take it for a Git address.
fn relative(from: &Path, to: &Path) -> String {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let mut way = PathBuf::from(".");
    way.extend(from.iter().skip(shared).map(|_| ".."));
    way.extend(to.iter().skip(shared));
    way.display().to_string()
}

/// Where an absolute path is in the copy.
pub(crate) fn without_root(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
