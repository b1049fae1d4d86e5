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

use clusternap_core::manifest::each_object;
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use serde_json::{Value, json};

use crate::repository::scan::tools::{Files, Tools};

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
pub(crate) async fn build(tools: &mut Tools, folder: &Path, files: Files) -> Result<Vec<(Value, String)>, Invalid> {
    let folder = folder.to_string_lossy();
    let arguments = ["kustomize", "--load-restrictor=LoadRestrictionsRootOnly", &folder].map(String::from);
    let files = files.into_iter().map(|(name, content)| (name, mask(content))).collect();
    let output = tools.run("kubectl", &arguments, &files).await;
    let output = unmask(&output.map_err(|error| unmask(&error.to_string()))?);
    let objects = each_object("its output", &output).map_err(|error| error.to_string())?;
    let with_origin = |object: Value| {
        let origin = object["metadata"]["annotations"][ORIGIN].as_str().unwrap_or_default();
        let origin: Value = serde_saphyr::from_str(origin).unwrap_or_default();
        (object, origin.text("/path").to_string())
    };
    Ok(objects.map(with_origin).collect())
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
