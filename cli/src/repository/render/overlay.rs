//! Renders with `kubectl kustomize`. It works on a copy, so that a deployer's settings and an edit can be tried.

use std::path::{Path, PathBuf};

use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use path_clean::PathClean;
use serde_json::{Value, json};

use super::kustomize::{build, traced};
use super::rendered::Rendered;
use crate::repository::scan::bounds::NOT_HERE;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::kustomization::{self, FILE_NAMES, without_credentials};
use crate::repository::scan::manifest::{Manifest, Place, shown};
use crate::repository::scan::parts::{Parts, without_root};
use crate::repository::scan::tools::{Files, Tools};

/// `settings` are added to the folder's kustomization, as Argo CD and Flux add theirs. They are all of it where the
/// folder has none.
pub(crate) async fn render(catalog: &Catalog, tools: &mut Tools, folder: &Path, settings: &Value) -> Rendered {
    let (file, own) = kustomization::read(&catalog.bounds, folder).unwrap_or((folder.into(), Ok(json!({}))));
    let mut root = own.clone().unwrap_or(json!({}));
    add_settings(&mut root, settings);
    let parts = Parts::of(&catalog.bounds, folder, root.clone());
    let built = match own.err().or(parts.fault.clone().map(Invalid::from)) {
        Some(fault) => Err(fault),
        None => build_parts(catalog, tools, folder, &parts).await,
    };

    let mut rendered = Rendered::default();
    match built {
        Ok(manifests) => rendered.manifests = manifests,
        Err(cause) => {
            rendered = catalog.plain(&parts.resources);
            rendered.force_namespace(root.text("/namespace"));
            rendered.doubt = Some(format!("the overlay {} was not rendered", shown(folder)));
            rendered.add_gap(
                &Place::whole(&file),
                format!("{} was not rendered: {cause}", shown(folder)),
            );
        }
    }
    for (folder, name) in &parts.absent {
        let file = kustomization::read(&catalog.bounds, folder).map_or(folder.clone(), |(file, _)| file);
        let message = format!(
            "{} names {}, which is {NOT_HERE}, and is not fetched",
            shown(folder),
            without_credentials(name)
        );
        rendered.add_gap(&Place::whole(&file), message);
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

async fn build_parts(
    catalog: &Catalog,
    tools: &mut Tools,
    folder: &Path,
    parts: &Parts,
) -> Result<Vec<Manifest>, Invalid> {
    let mut files = Files::new();
    for (copy, file) in &parts.copies {
        let content = match catalog.edited.get(file) {
            Some(text) => text.clone().into_bytes(),
            None => catalog.bounds.read_bytes(file)?,
        };
        files.insert(without_root(copy).into(), content);
    }
    for (file, plugin) in &parts.plugins {
        files.insert(without_root(file).into(), plugin.to_string().into_bytes());
    }
    for (folder, kustomization) in &parts.kustomizations {
        files.insert(without_root(folder).join(FILE_NAMES[0]), traced(kustomization.clone()));
    }
    let built = build(tools, &Path::new(".").join(without_root(folder)), files).await?;
    let placed = built.into_iter().map(|(object, origin)| {
        let copy = folder.join(origin).clean();
        let place = place_in(catalog, parts.copies.get(&copy).unwrap_or(&copy), &object);
        Manifest::new(&object, place)
    });
    Ok(placed.collect())
}

/// An overlay can put something before and after a name, and move an object to another namespace.
fn place_in(catalog: &Catalog, file: &Path, object: &Value) -> Place {
    let (kind, name) = (object.text("/kind"), object.name());
    let all = catalog.files.get(file).into_iter().flatten();
    let alike = all.filter(|it| it.kind == kind && name.contains(&it.name));
    let likeliest = alike.max_by_key(|it| (it.name.len(), it.namespace == object.namespace()));
    likeliest.map_or(Place::whole(file), |it| it.place.clone())
}

/// Applies the patches of a HelmRelease's post-renderer.
pub(crate) async fn patch(
    tools: &mut Tools,
    manifests: &[Manifest],
    patches: &[Value],
) -> Result<Vec<Manifest>, Invalid> {
    let names: Vec<String> = (0..manifests.len()).map(|number| format!("{number}.json")).collect();
    let texts = manifests.iter().map(|manifest| manifest.text.as_bytes().to_vec());
    let mut files: Files = names.iter().map(PathBuf::from).zip(texts).collect();
    files.insert(
        FILE_NAMES[0].into(),
        traced(json!({"resources": names, "patches": patches})),
    );
    let built = build(tools, Path::new("."), files).await?;
    let placed = built.into_iter().filter_map(|(object, origin)| {
        let number: usize = origin.strip_suffix(".json")?.parse().ok()?;
        Some(Manifest::new(&object, manifests.get(number)?.place.clone()))
    });
    Ok(placed.collect())
}
