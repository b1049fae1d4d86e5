//! Reads Kubernetes objects from YAML or JSON.

mod error;
pub mod outline;
pub(crate) mod settings;
#[cfg(test)]
mod tests;
mod values;

pub use error::FileError;
use outline::{Fault, Node};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::model::fields::Fields;

/// The largest file of manifests that is read.
pub const MANIFEST_LIMIT_MIB: u64 = 16;

/// Every document of a YAML or JSON stream that is not empty, as kubectl, Helm and kustomize read it.
pub fn documents(file: &str, text: &str) -> Result<Vec<Value>, FileError> {
    let mut found = Vec::new();
    visit_documents(file, text, |document, _| found.push(document))?;
    found.retain(|document| !document.is_null());
    Ok(found)
}

/// Visits each document, with the line of each Kubernetes object in it.
fn visit_documents(file: &str, text: &str, mut visit: impl FnMut(Value, Vec<usize>)) -> Result<(), FileError> {
    let text = text.trim_start_matches('\u{feff}');
    let lines_in = |document: &Node| Vec::from_iter(document.objects().iter().map(|object| object.line));
    // Kubectl takes JSON texts one after another, and JSON has escapes that YAML lacks.
    let as_json = || serde_json::Deserializer::from_str(text);
    if text.trim_start().starts_with('{') && as_json().into_iter::<IgnoredAny>().all(|it| it.is_ok()) {
        let mut lines = Vec::new();
        outline::visit(text, |document| {
            lines.push(lines_in(document));
            Ok(())
        })
        .ok();
        let mut lines = lines.into_iter();
        for document in as_json().into_iter::<Value>() {
            let document = document.map_err(|error| FileError::new(file, Some(error.line() as u64), error))?;
            visit(document, lines.next().unwrap_or_default());
        }
        return Ok(());
    }
    let mut reader = values::Reader::for_text(text);
    let result = outline::visit(text, |document| {
        visit(reader.value(document)?, lines_in(document));
        Ok(())
    });
    result.map_err(|fault| FileError::new(file, Some(fault.line as u64), with_hint(text, fault)))
}

/// A no-break space looks like a space, and comes with text that was copied from a web page.
fn with_hint(text: &str, fault: Fault) -> String {
    let mut nearby = text
        .lines()
        .zip(1..)
        .take(fault.line)
        .skip(fault.line.saturating_sub(2));
    match nearby.find(|(line, _)| line.contains('\u{a0}')) {
        Some((_, number)) => format!(
            "{}; line {number} has a no-break space, so type a plain space there",
            fault.cause
        ),
        None => fault.cause,
    }
}

/// Visits the Kubernetes objects in a file, with lists opened, and gives the line of each where that is known.
/// Documents that are no Kubernetes object are left out.
pub fn visit_objects(file: &str, text: &str, mut visit: impl FnMut(Value, Option<usize>)) -> Result<(), FileError> {
    let mut slip = None;
    visit_documents(file, text, |document, lines| {
        let mut found = Vec::new();
        collect(document, &mut found);
        // They differ only where an alias stands for an object or its kind.
        let lines = if lines.len() == found.len() { lines } else { vec![] };
        for (position, object) in found.into_iter().enumerate() {
            let line = lines.get(position).copied();
            if slip.is_none() {
                slip = misspelt_kind(&object).map(|cause| FileError::new(file, line.map(|it| it as u64), cause));
            }
            visit(object, line);
        }
    })?;
    slip.map_or(Ok(()), Err)
}

/// The objects in a file, one at a time. Those that wait are JSON text, which is far smaller than their trees.
pub fn each_object(file: &str, text: &str) -> Result<impl Iterator<Item = Value> + use<>, FileError> {
    let mut packed = Vec::new();
    visit_objects(file, text, |object, _| packed.push(object.to_string()))?;
    Ok(packed.into_iter().filter_map(|text| serde_json::from_str(&text).ok()))
}

/// Parses the Kubernetes objects in a YAML or JSON text. `file` names the text in errors.
pub fn objects(file: &str, text: &str) -> Result<Vec<Value>, FileError> {
    let mut found = Vec::new();
    visit_objects(file, text, |object, _| found.push(object))?;
    Ok(found)
}

/// Unknown kinds are passed over, so a slip in one that matters would pass for a clean result.
fn misspelt_kind(object: &Value) -> Option<String> {
    let others = [
        "Application",
        "ApplicationSet",
        "ConfigMap",
        "HelmRelease",
        "HorizontalPodAutoscaler",
        "Kustomization",
        "Namespace",
        "SleepInfo",
    ];
    let written = object.text("/kind");
    let mut known = crate::model::Kind::built_in()
        .iter()
        .map(|kind| kind.name.as_str())
        .chain(others);
    let meant = known.find(|kind| {
        *kind != written && kind.eq_ignore_ascii_case(written.trim_matches(|c: char| !c.is_alphanumeric()))
    });
    if !object["apiVersion"].is_string() {
        return None;
    }
    Some(format!(
        "`kind: {written}` of `{}` is not a kind; did you mean `{}`?",
        object.name(),
        meant?
    ))
}

fn collect(mut document: Value, found: &mut Vec<Value>) {
    if let Value::Array(items) = document {
        return items.into_iter().for_each(|item| collect(item, found));
    }
    let Some(item_kind) = document.text("/kind").strip_suffix("List").map(String::from) else {
        return found.extend(document["kind"].is_string().then_some(document));
    };
    let Value::Array(items) = document["items"].take() else {
        return;
    };
    for mut item in items {
        // The API server leaves the type off the items of a typed list.
        if let Some(fields) = item.as_object_mut() {
            fields.entry("kind").or_insert(item_kind.as_str().into());
            fields.entry("apiVersion").or_insert(document["apiVersion"].clone());
        }
        collect(item, found);
    }
}

/// Prints a value as YAML.
pub fn to_yaml(value: &impl serde::Serialize) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|error| format!("# cannot be shown as YAML: {error}\n"))
}
