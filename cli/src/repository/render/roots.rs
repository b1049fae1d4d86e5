//! The files, overlays and charts that are no part of another, and what each comes to with no deployer's settings.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::documents;
use clusternap_core::model::fields::Fields;
use rayon::prelude::*;
use serde_json::Value;
use walkdir::WalkDir;

use super::chart::{self, Release};
use super::overlay;
use super::rendered::Rendered;
use super::sources::Sources;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::unreadable::names_a_deployer;

/// A file, overlay or chart that may be deployed by hand, or by one of the deployers in the files.
pub(crate) struct Root<'a> {
    pub path: &'a PathBuf,
    /// Those of one rank are rendered together. A lower rank is likelier to deploy the others, and so goes first.
    pub rank: usize,
    /// For a chart that makes deployers, the values file of each environment.
    environments: Vec<&'a PathBuf>,
}

pub(crate) fn roots(catalog: &Catalog) -> Vec<Root<'_>> {
    let root = |path, rank| Root {
        path,
        rank,
        environments: vec![],
    };
    let rank_of = |folder: &Path, has_deployers: bool| {
        if has_deployers {
            folder.components().count()
        } else {
            usize::MAX
        }
    };
    let files = catalog.files.keys().filter(|file| !catalog.in_overlays.contains(*file));
    let mut roots: Vec<Root<'_>> = files.map(|file| root(file, 0)).collect();
    for folder in catalog.overlays.difference(&catalog.in_overlays) {
        roots.push(root(
            folder,
            rank_of(folder, catalog.overlays_of_deployers.contains(folder)),
        ));
    }
    let is_dependency = |chart: &Path| {
        chart
            .parent()
            .is_some_and(|it| it.ends_with("charts") && it.with_file_name("Chart.yaml").exists())
    };
    for chart in catalog
        .charts
        .difference(&catalog.overlays)
        .filter(|chart| !is_dependency(chart))
    {
        let has_deployers = makes_deployers(catalog, chart);
        roots.push(Root {
            environments: if has_deployers {
                values_of_environments(catalog, chart)
            } else {
                vec![]
            },
            ..root(chart, rank_of(chart, has_deployers))
        });
    }
    roots
}

fn makes_deployers(catalog: &Catalog, chart: &Path) -> bool {
    let mut templates = WalkDir::new(chart.join("templates")).into_iter().flatten();
    templates.any(|entry| {
        catalog
            .bounds
            .read_text(entry.path())
            .is_ok_and(|text| names_a_deployer(&text))
    })
}

/// Files such as `values-dev.yaml`, `dev.values.yaml` and `values/dev.yaml`.
fn values_of_environments<'a>(catalog: &'a Catalog, chart: &'a Path) -> Vec<&'a PathBuf> {
    let is_one = |file: &&PathBuf| {
        let inside = file.strip_prefix(chart).unwrap_or(file).to_string_lossy();
        let is_yaml = inside.ends_with(".yaml") || inside.ends_with(".yml");
        let is_for_one = match inside.split_once('/') {
            Some((folder, _)) => ["values", "envs", "environments"].contains(&folder),
            None => inside.contains("values") && inside != "values.yaml",
        };
        is_yaml && is_for_one
    };
    catalog.files_under(chart).filter(is_one).collect()
}

impl Root<'_> {
    /// What it comes to in each of its environments, with the file or folder that stands for that environment.
    pub(crate) fn render(&self, sources: &Sources<'_>) -> Vec<(&PathBuf, Rendered)> {
        let Sources { catalog, tools, .. } = sources;
        if catalog.overlays.contains(self.path) {
            return vec![(self.path, overlay::render(catalog, tools, self.path, &Value::Null))];
        }
        if !catalog.charts.contains(self.path) {
            let mut rendered = catalog.plain([self.path]);
            rendered.manifests.retain(|manifest| !catalog.is_fragment(manifest));
            // Only the file's place among the others shows whether anything reads it.
            rendered.needed.clear();
            return vec![(self.path, rendered)];
        }
        let text = catalog
            .bounds
            .read_text(&self.path.join("Chart.yaml"))
            .unwrap_or_default();
        let about = documents("", &text).unwrap_or_default().pop().unwrap_or_default();
        if about["type"] == "library" {
            return vec![];
        }
        let with_values = |value_files: Vec<PathBuf>| {
            let name = about.optional("/name").unwrap_or("release".into());
            let release = Release {
                name: name.to_lowercase().replace('_', "-"),
                value_files,
                ..Release::default()
            };
            chart::render(&catalog.bounds, tools, self.path, &release)
        };
        if self.environments.is_empty() {
            return vec![(self.path, with_values(vec![]))];
        }
        self.environments
            .par_iter()
            .map(|file| (*file, with_values(vec![(*file).clone()])))
            .collect()
    }
}
