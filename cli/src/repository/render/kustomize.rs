//! Runs `kubectl kustomize` on a copy, in such a way that it can read nothing else and fetch nothing.
//!
//! Neither guarantee depends on knowing which of kustomize's fields name a file:
//!
//! - Its own load restrictor keeps each kustomization to the files in its own folder of the copy.
//! - It has no flag against fetching, so every `://` in the copy is masked, which leaves no URL with a host.
//!   Kustomizations and the settings of plugins are written anew as JSON, so no YAML escape can hide one.
//!
//! The restrictor does not apply to folders. `Parts` writes every list that can name one.

use std::path::Path;

use clusternap_core::manifest::{documents, visit_objects};
use clusternap_core::model::fields::Fields;
use serde_json::{Value, json};

use crate::repository::scan::manifest::{Manifest, Place};
use crate::repository::scan::obstacle::{Obstacle, ObstacleKind};
use crate::repository::scan::tools::{Files, Objects, Tools};

const ORIGIN: &str = "config.kubernetes.io/origin";
const URL_MARK: &str = "://";
/// It keeps the colon and the slashes, at which a replacement may split a value.
const MASKED_URL_MARK: &str = ":_not_fetched_//";

/// A kustomization as a file, with the setting that makes each object name the file that it came from.
pub(crate) fn traced(mut kustomization: Value) -> Vec<u8> {
    if kustomization["kind"] != "Component" {
        kustomization["buildMetadata"] = json!(["originAnnotations"]);
    }
    kustomization.to_string().into_bytes()
}

/// Each object, with the path of its file from `folder`.
pub(crate) fn build(tools: &Tools, folder: &Path, files: Files) -> Result<Objects, Obstacle> {
    let folder = folder.to_string_lossy();
    let arguments = ["kustomize", "--load-restrictor=LoadRestrictionsRootOnly", &folder].map(String::from);
    let files = files.into_iter().map(|(name, content)| (name, mask(content))).collect();
    let built = tools.render("kubectl", &arguments, &files, parse);
    built.map_err(|obstacle| obstacle.kind.because(unmask(&obstacle.message)))
}

fn parse(output: &str) -> Result<Objects, Obstacle> {
    let nowhere = Place::whole(Path::new(""));
    let mut objects = Vec::new();
    let read = visit_objects("its output", &unmask(output), |object, _| {
        let origin = object["metadata"]["annotations"][ORIGIN].as_str().unwrap_or_default();
        let origin = documents("", origin).unwrap_or_default().pop().unwrap_or_default();
        objects.push((
            Manifest::new(&object, nowhere.clone()),
            origin.text("/path").to_string(),
        ));
    });
    read.map_err(|error| ObstacleKind::RenderFailed.because(error))?;
    Ok(objects.into())
}

/// What is not UTF-8 is data, which kustomize takes no paths from.
fn mask(content: Vec<u8>) -> Vec<u8> {
    match String::from_utf8(content) {
        Ok(text) => text.replace(URL_MARK, MASKED_URL_MARK).into_bytes(),
        Err(binary) => binary.into_bytes(),
    }
}

fn unmask(text: &str) -> String {
    text.replace(MASKED_URL_MARK, URL_MARK)
}
