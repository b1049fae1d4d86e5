//! Which fields of an object the stand-in deployers ignore, and how: by taking over the live value.

use clusternap_core::manifest::documents;
use clusternap_core::model::fields::{Fields, nested};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars, data};
use serde_json::{Value, json};

use crate::manifests::merge;

/// The JSON pointers that an Application's rules and those in `argocd-cm` ignore in `live`.
pub fn by_argocd(application: &Value, settings: &Value, manifest: &Value, live: &Value) -> Vec<String> {
    let group = manifest.text("/apiVersion").rsplit_once('/').unwrap_or_default().0;
    let kind = manifest.text("/kind");
    let matches = |pattern: &str, text: &str| {
        pattern == text || globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
    };
    let selects = |rule: &&Value| {
        matches(rule.text("/kind"), kind)
            && matches(rule.text("/group"), group)
            && ["", manifest.name()].contains(&rule.text("/name"))
    };
    let mut rules: Vec<Value> = application
        .list("/spec/ignoreDifferences")
        .iter()
        .filter(selects)
        .cloned()
        .collect();
    for suffix in ["all".into(), format!("{group}_{kind}")] {
        let text = settings["data"][format!("resource.customizations.ignoreDifferences.{suffix}")].as_str();
        rules.extend(documents("argocd-cm", text.unwrap_or_default()).unwrap_or_default());
    }
    let mut pointers = Vec::new();
    for rule in rules {
        pointers.extend(rule.texts("/jsonPointers"));
        for expression in rule.texts("/jqPathExpressions") {
            let object = json!({"kind": kind, "metadata": live["metadata"], "spec": live["spec"]});
            pointers.extend(paths_of(&expression, &object).unwrap_or_default());
        }
    }
    pointers
}

/// Runs a jq expression for the paths that it selects.
fn paths_of(expression: &str, object: &Value) -> Option<Vec<String>> {
    let code = format!("path({expression})");
    let arena = Arena::default();
    let modules = Loader::new(jaq_core::defs())
        .load(
            &arena,
            File {
                code: code.as_str(),
                path: (),
            },
        )
        .ok()?;
    let filter = Compiler::default().with_funs(jaq_core::funs()).compile(modules).ok()?;
    let input = jaq_json::read::parse_single(object.to_string().as_bytes()).ok()?;
    let context = Ctx::<data::JustLut<jaq_json::Val>>::new(&filter.lut, Vars::new([]));
    let pointer = |path: jaq_json::Val| {
        let keys: Value = serde_json::from_str(&path.to_string()).ok()?;
        Some(
            keys.texts("")
                .iter()
                .map(|key| format!("/{}", key.replace('/', "~1")))
                .collect(),
        )
    };
    filter
        .id
        .run((context, input))
        .map(|path| pointer(path.ok()?))
        .collect()
}

/// The JSON pointers that a Kustomization's or HelmRelease's rules ignore.
pub fn by_flux(rules: &[Value], manifest: &Value) -> Vec<String> {
    let selects = |rule: &&Value| {
        ["", manifest.text("/kind")].contains(&rule.text("/target/kind"))
            && ["", manifest.name()].contains(&rule.text("/target/name"))
    };
    rules
        .iter()
        .filter(selects)
        .flat_map(|rule| rule.texts("/paths"))
        .collect()
}

/// `manifest` with the live value at each pointer.
pub fn with_live_values(manifest: &Value, live: &Value, pointers: &[String]) -> Value {
    let mut patched = manifest.clone();
    if live.is_null() {
        return patched;
    }
    for pointer in pointers {
        let keys: Vec<String> = pointer.split('/').skip(1).map(|key| key.replace("~1", "/")).collect();
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        merge(&mut patched, &nested(&keys, live.field(pointer).clone()));
    }
    patched
}
