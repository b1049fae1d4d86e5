//! Renders with `kubectl kustomize`. It works on a copy, so that a deployer's settings and an edit can be tried.

use std::path::{Path, PathBuf};

use clusternap_core::model::fields::Fields;
use path_clean::PathClean;
use serde_json::{Value, json};

use super::kustomize::{build, traced};
use super::partial::allow_missing_objects;
use super::rendered::Rendered;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::kustomization::{self, FILE_NAMES};
use crate::repository::scan::manifest::{Manifest, Place, shown};
use crate::repository::scan::obstacle::{Obstacle, ObstacleKind};
use crate::repository::scan::parts::{Parts, without_root};
use crate::repository::scan::tools::{Files, Tools};

/// `settings` are added to the folder's kustomization, as Argo CD and Flux add theirs. They are all of it where the
/// folder has none.
pub(crate) fn render(catalog: &Catalog, tools: &Tools, folder: &Path, settings: &Value) -> Rendered {
    let (file, own) = kustomization::read(&catalog.bounds, folder).unwrap_or((folder.into(), Ok(json!({}))));
    let mut root = own.clone().unwrap_or(json!({}));
    add_settings(&mut root, settings);
    let parts = Parts::of(&catalog.bounds, folder, root.clone());
    let broken = own.err().map(|cause| ObstacleKind::RenderFailed.because(cause));
    let built = match broken.or(parts.fault.clone()) {
        Some(fault) => Err(fault),
        None => build_parts(catalog, tools, folder, &parts),
    };

    let mut rendered = Rendered::default();
    match built {
        Ok(manifests) => rendered.manifests = manifests,
        Err(cause) => {
            rendered = catalog.plain(&parts.resources);
            rendered
                .needed
                .extend(parts.settings_files.iter().chain([&file]).cloned());
            rendered.force_namespace(root.text("/namespace"));
            rendered.doubt = Some(
                cause
                    .kind
                    .because(format!("the overlay {} was not rendered", shown(folder))),
            );
            rendered.gaps.push(
                cause
                    .after(&format!("{} was not rendered", shown(folder)))
                    .at(Place::whole(&file)),
            );
        }
    }
    for (folder, obstacle) in &parts.absent {
        let file = kustomization::read(&catalog.bounds, folder).map_or(folder.clone(), |(file, _)| file);
        rendered.gaps.push(obstacle.clone().at(Place::whole(&file)));
    }
    rendered.used = parts.paths().cloned().collect();
    rendered
}

fn add_settings(kustomization: &mut Value, settings: &Value) {
    for (key, value) in settings.as_object().into_iter().flatten() {
        match (&mut kustomization[key], value) {
            (Value::Array(own), Value::Array(more)) => own.extend(more.iter().cloned()),
            (Value::Object(own), Value::Object(more)) => own.extend(more.clone()),
            (own, value) => *own = value.clone(),
        }
    }
}

/// Those of an object's fields that it has.
pub(crate) fn settings(object: &Value, keys: &[&str]) -> Value {
    let present = keys.iter().filter(|key| !object[**key].is_null());
    Value::Object(present.map(|key| (key.to_string(), object[*key].clone())).collect())
}

fn build_parts(catalog: &Catalog, tools: &Tools, folder: &Path, parts: &Parts) -> Result<Vec<Manifest>, Obstacle> {
    let mut files = Files::new();
    for (copy, file) in &parts.copies {
        let content = match catalog.edited.get(file) {
            Some(text) => text.clone().into_bytes(),
            None => catalog
                .bounds
                .read_bytes(file)
                .map_err(|cause| ObstacleKind::RenderFailed.because(cause))?,
        };
        files.insert(without_root(copy).into(), content);
    }
    for (file, plugin) in &parts.plugins {
        files.insert(without_root(file).into(), plugin.to_string().into_bytes());
    }
    for (folder, kustomization) in &parts.kustomizations {
        let mut kustomization = kustomization.clone();
        if !parts.absent.is_empty() {
            let read =
                |name: &str| String::from_utf8(files.get(without_root(&folder.join(name).clean()))?.clone()).ok();
            allow_missing_objects(&mut kustomization, read);
        }
        files.insert(without_root(folder).join(FILE_NAMES[0]), traced(kustomization));
    }
    let built = build(tools, &Path::new(".").join(without_root(folder)), files)?;
    let placed = built.iter().map(|(manifest, origin)| {
        let copy = folder.join(origin).clean();
        manifest.placed(place_in(catalog, parts.copies.get(&copy).unwrap_or(&copy), manifest))
    });
    Ok(placed.collect())
}

/// An overlay can put something before and after a name, and move an object to another namespace.
fn place_in(
    catalog: &Catalog,
    file: &Path,
    Manifest {
        kind, name, namespace, ..
    }: &Manifest,
) -> Place {
    let all = catalog.files.get(file).into_iter().flatten();
    let alike = all.filter(|it| it.kind == *kind && name.contains(&it.name));
    let likeliest = alike.max_by_key(|it| (it.name.len(), it.namespace == *namespace));
    likeliest.map_or(Place::whole(file), |it| it.place.clone())
}

/// Applies the patches of a HelmRelease's post-renderer.
pub(crate) fn patch(tools: &Tools, manifests: &[Manifest], patches: &[Value]) -> Result<Vec<Manifest>, Obstacle> {
    let names: Vec<String> = (0..manifests.len()).map(|number| format!("{number}.json")).collect();
    let texts = manifests.iter().map(|manifest| manifest.text.as_bytes().to_vec());
    let mut files: Files = names.iter().map(PathBuf::from).zip(texts).collect();
    files.insert(
        FILE_NAMES[0].into(),
        traced(json!({"resources": names, "patches": patches})),
    );
    let built = build(tools, Path::new("."), files)?;
    let placed = built.iter().filter_map(|(patched, origin)| {
        let number: usize = origin.strip_suffix(".json")?.parse().ok()?;
        Some(patched.placed(manifests.get(number)?.place.clone()))
    });
    Ok(placed.collect())
}
