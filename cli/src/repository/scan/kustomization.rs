//! Reads `kustomization.yaml` files.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::documents;
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use serde_json::Value;

use super::bounds::Bounds;
use super::manifest::shown;

pub(crate) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The file of a folder that is an overlay, and what it says. People also give that name to a Flux Kustomization.
pub(crate) fn read(bounds: &Bounds, folder: &Path) -> Option<(PathBuf, Result<Value, Invalid>)> {
    let file = FILE_NAMES
        .iter()
        .map(|name| folder.join(name))
        .find(|file| bounds.has_file(file))?;
    let parse = |text: String| documents(&shown(&file), &text).map_err(|error| error.to_string().into());
    let content = bounds.read_text(&file).and_then(parse);
    let content = content.map(|all| all.into_iter().find(Value::is_object).unwrap_or(serde_json::json!({})));
    let is_flux = content
        .as_ref()
        .is_ok_and(|it| it.text("/apiVersion").contains("fluxcd.io"));
    (!is_flux).then_some((file, content))
}

/// An address can have a token before its host, or in its query.
pub(crate) fn without_credentials(address: &str) -> &str {
    let address = address.split('?').next().unwrap_or_default();
    address.rsplit('@').next().unwrap_or_default()
}
