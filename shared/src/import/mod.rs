//! Translates kube-green and kube-downscaler settings into a `clusternap.yaml`.

mod downscaler;
mod downscaler_settings;
mod kube_green;
#[cfg(test)]
mod tests;
mod week;

use std::collections::BTreeMap;
use std::str::FromStr;

pub use downscaler_settings::is_controller;
use serde::Serialize;
use serde_json::{Value, json};
use week::Week;

use crate::model::Ref;
use crate::model::manifest::to_yaml;

/// The two downscalers read the same annotations differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Python,
    Go,
}

impl FromStr for Dialect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "py" | "python" | "py-kube-downscaler" | "hjacobs" => Ok(Self::Python),
            "go" | "gokubedownscaler" => Ok(Self::Go),
            _ => Err(format!(
                "`{text}` is not a dialect; use py (py-kube-downscaler) or go (GoKubeDownscaler)"
            )),
        }
    }
}

/// A workload that the old tool has asleep, and the value that it would restore.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sleeper {
    pub namespace: String,
    #[serde(flatten)]
    pub id: Ref,
    pub original: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Import {
    pub config: String,
    pub untranslated: Vec<String>,
    pub asleep: Vec<Sleeper>,
}

/// When a namespace is awake, by zone. It is awake when any of these says so.
type Awake = BTreeMap<String, Week>;

#[derive(Clone, Debug, Default)]
struct Findings {
    namespaces: BTreeMap<String, Awake>,
    untranslated: Vec<String>,
    asleep: Vec<Sleeper>,
}

/// Fails when the result depends on a dialect that was neither given nor evident.
pub fn translate(objects: &[Value], dialect: Option<Dialect>) -> Result<Import, String> {
    let mut found = match dialect.or_else(|| downscaler_settings::detect(objects)) {
        Some(dialect) => downscaler::translate(objects, dialect),
        None => {
            let [mut python, go] =
                [Dialect::Python, Dialect::Go].map(|dialect| downscaler::translate(objects, dialect));
            let names = || python.namespaces.keys().chain(go.namespaces.keys());
            if let Some(name) = names().find(|name| python.namespaces.get(*name) != go.namespaces.get(*name)) {
                return Err(format!(
                    "the two downscalers read the settings of {name} differently; pass --dialect py or --dialect go"
                ));
            }
            python.untranslated.extend(go.untranslated);
            python
        }
    };
    kube_green::translate(objects, &mut found);
    found.untranslated.sort();
    found.untranslated.dedup();
    Ok(Import {
        config: write(&found.namespaces),
        untranslated: found.untranslated,
        asleep: found.asleep,
    })
}

/// Namespaces with the same hours share one rule, and rules share schedules.
fn write(namespaces: &BTreeMap<String, Awake>) -> String {
    let mut known = Vec::<(&String, &Week)>::new();
    let mut schedules = BTreeMap::new();
    let mut rules: BTreeMap<Vec<String>, Vec<&String>> = BTreeMap::new();
    for (namespace, awake) in namespaces {
        let name = |(zone, week)| {
            let position = known.iter().position(|it| *it == (zone, week)).unwrap_or_else(|| {
                known.push((zone, week));
                known.len() - 1
            });
            let name = format!("imported-{}", position + 1);
            schedules.insert(name.clone(), json!({"timezone": zone, "awake": week.windows()}));
            name
        };
        rules
            .entry(awake.iter().map(name).collect())
            .or_default()
            .push(namespace);
    }
    let rules: Vec<Value> = rules
        .iter()
        .map(|(schedule, names)| json!({"match": {"names": names}, "schedule": schedule}))
        .collect();
    to_yaml(&json!({"schedules": schedules})) + &to_yaml(&json!({"namespaces": rules}))
}
