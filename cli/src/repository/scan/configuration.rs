//! Holds a repository's own `clusternap.yaml` to the bounds, since a pull request can change that file too.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::documents;
use clusternap_core::model::Invalid;
use serde_json::Value;

use super::bounds::{Bounds, NOT_HERE};

/// Fails if the file is a symbolic link out of the bounds, or names a calendar outside them. Its own folder counts as
/// given. A file that is named by an absolute path outside the repository is the user's own, and is not checked.
pub(crate) fn check_configuration(file: &Path, given: &[PathBuf]) -> Result<(), Invalid> {
    let folder = Path::new(".").join(file.parent().unwrap_or(Path::new("")));
    if file.is_absolute() && !Bounds::around(given).contains(&folder) {
        return Ok(());
    }
    let bounds = Bounds::around(given.iter().chain([&folder]));
    let text = bounds.read_text(file)?;
    let content: Vec<Value> = documents("", &text).unwrap_or_default();
    let mut calendars = content.iter().flat_map(|it| calendars_in(&it["schedules"]));
    match calendars.find(|name| !bounds.has_file(&folder.join(name))) {
        Some(name) => Err(format!("{}: the calendar {name} is {NOT_HERE}", file.display()).into()),
        None => Ok(()),
    }
}

fn calendars_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => fields.values().flat_map(calendars_in).collect(),
        Value::Array(items) => items.iter().flat_map(calendars_in).collect(),
        Value::String(text) if text.trim().to_lowercase().ends_with(".ics") => vec![text.trim()],
        _ => vec![],
    }
}
