//! Who may wake, and for how long, as far as a broken file still says. Only wakes are taken while it is broken.

use std::path::Path;
use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::blocks::blocks;
use super::build;
use crate::config::access::member;
use crate::config::settings::{Config, Rule};
use crate::config::{Access, file};
use crate::manifest::settings::{documents, documents_of_settings};
use crate::model::fields::scalar;
use crate::model::text::nearest;
use crate::model::time::{format_duration, parse_duration};

/// In place of a `maxWake` that cannot be read. A hold outlasts the repair of the file, so it is short.
const MAX_WAKE_IN_DOUBT: TimeDelta = TimeDelta::hours(1);

/// The parts of a file that restrict wakes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum AccessLists {
    /// In the file's own form. Each of `namespaces` has only its `match` and its `access`.
    Known { access: Value, namespaces: Vec<Value> },
    /// The file may restrict wakes, and does not say how. Then nobody is on the list.
    Unknown,
}

impl AccessLists {
    /// A misspelt key is read as the key that it resembles.
    pub(crate) fn read(text: &str) -> Self {
        let known = || {
            let file = with_keys(&top_level(text)?, &["access", "namespaces"])?;
            Some(Self::Known {
                access: access(&file["access"])?,
                namespaces: rules(&file["namespaces"])?,
            })
        };
        known().unwrap_or(Self::Unknown)
    }

    /// A valid file has no list out of place, whatever its schedules and tags are called.
    pub(crate) fn of_valid(text: &str) -> Self {
        let file: Value = documents("", text)
            .ok()
            .and_then(|mut found| found.pop())
            .unwrap_or_default();
        Self::read(&json!({"access": file["access"], "namespaces": file["namespaces"]}).to_string())
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Known { access, namespaces } if *access == json!({}) && namespaces.is_empty())
    }

    pub(crate) fn put_in_force(&self, config: &mut Config) {
        let nobody = Access {
            wake: Some(vec![]),
            max_wake: Some(MAX_WAKE_IN_DOUBT),
            ..Access::default()
        };
        (config.access, config.rules) = self.build().unwrap_or((nobody, vec![]));
    }

    fn build(&self) -> Option<(Access, Vec<Rule>)> {
        let Self::Known { access, namespaces } = self else {
            return None;
        };
        // With `discover`, a rule may name clusters that are not listed.
        let text = json!({"access": access, "namespaces": namespaces, "discover": [{"region": "", "tags": {}}]});
        let file = documents_of_settings::<file::File>("", &text.to_string()).ok()?.pop()?;
        let mut config = Config::default();
        build::build(file, Path::new(""), &mut config).ok()?;
        Some((config.access, config.rules))
    }
}

/// The rule without the settings that a broken file could still act on.
pub(crate) fn only_its_access(rule: Rule) -> Rule {
    Rule {
        exclude: false,
        dry_run: false,
        safe_to_sleep: false,
        wake_on_visit: false,
        idle_after: None,
        depends_on: vec![],
        workloads: Arc::default(),
        ..rule
    }
}

/// The top-level keys that can be read. `None` if a part that cannot be read may hold a restriction.
fn top_level(text: &str) -> Option<Value> {
    if let Ok([whole @ Value::Object(_)]) = documents::<Value>("", text).as_deref() {
        return Some(whole.clone());
    }
    let mut keys = Map::new();
    for block in blocks(text) {
        let Some(Value::Object(read)) = documents("", &block).ok().and_then(|mut found| found.pop()) else {
            if may_restrict(&block) {
                return None;
            }
            continue;
        };
        for (key, value) in read {
            let is_a_restriction = may_restrict(&format!("{key}: {value}"));
            let earlier = keys.insert(key, value);
            if earlier.is_some_and(|earlier| is_a_restriction || may_restrict(&earlier.to_string())) {
                return None;
            }
        }
    }
    Some(keys.into())
}

/// Whether YAML or JSON text has one of the keys that restrict wakes.
fn may_restrict(text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(|line| line.split([' ', '\t', ':', ',', '{', '[', '"', '\'']));
    words.any(|word| ["access", "wake", "maxwake"].contains(&word.to_lowercase().as_str()))
}

/// The values of the `wanted` keys. `None` if a restriction may stand under another key, where it would be missed.
fn with_keys(map: &Value, wanted: &[&str]) -> Option<Value> {
    let Some(map) = map.as_object() else {
        return (!may_restrict(&map.to_string())).then(|| json!({}));
    };
    let mut found = Map::new();
    for (key, value) in map {
        let meant = nearest(key, wanted.iter().copied()).first().copied();
        match meant {
            Some(meant) if meant == key || !map.contains_key(meant) => drop(found.insert(meant.into(), value.clone())),
            _ if may_restrict(key) || has_restricting_key(value) => return None,
            _ => {}
        }
    }
    Some(found.into())
}

fn has_restricting_key(value: &Value) -> bool {
    match value {
        Value::Object(map) => map
            .iter()
            .any(|(key, value)| may_restrict(key) || has_restricting_key(value)),
        Value::Array(items) => items.iter().any(has_restricting_key),
        _ => false,
    }
}

/// `wake` without the items that name nobody, and `maxWake`.
fn access(written: &Value) -> Option<Value> {
    let mut access = json!({});
    if written.is_null() {
        return Some(access);
    }
    for (key, value) in written.as_object()? {
        match *nearest(key, ["wake", "maxWake", "sleep", "pause"]).first()? {
            meant if !access[meant].is_null() => return None,
            _ if value.is_null() => {}
            "wake" => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                access["wake"] = items.iter().filter_map(|it| member(it.as_str()?.trim()).ok()).collect();
            }
            "maxWake" => {
                let length = scalar(value).filter(|text| parse_duration(text.trim()).is_ok());
                access["maxWake"] = length.unwrap_or(format_duration(MAX_WAKE_IN_DOUBT)).into();
            }
            _ => {}
        }
    }
    Some(access)
}

/// The rules up to the last that restricts wakes. Those before it count too, because the first that matches applies.
fn rules(written: &Value) -> Option<Vec<Value>> {
    let Some(written) = written.as_array() else {
        return (!has_restricting_key(written)).then(Vec::new);
    };
    let mut rules = Vec::new();
    let mut needed = 0;
    for rule in written {
        let rule = with_keys(rule, &["match", "access"])?;
        let access = access(&rule["access"])?;
        let restricts = access != json!({});
        match matcher(&rule["match"]) {
            Some(matcher) => rules.push(json!({"match": matcher, "access": access})),
            None if restricts => return None,
            // Without it, a later rule may restrict more namespaces, and never fewer.
            None => {}
        }
        if restricts {
            needed = rules.len();
        }
    }
    rules.truncate(needed);
    Some(rules)
}

fn matcher(written: &Value) -> Option<Value> {
    let matcher = with_keys(written, &["names", "labels", "clusters"])?;
    let is_whole = matcher.as_object()?.len() == written.as_object()?.len();
    let alone = AccessLists::Known {
        access: json!({}),
        namespaces: vec![json!({"match": matcher})],
    };
    (is_whole && alone.build().is_some()).then_some(matcher)
}
