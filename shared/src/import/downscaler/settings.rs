//! A downscaler's own settings, from its Deployment and ConfigMap.

use serde_json::Value;

use super::dialect::Dialect;
use crate::model::Labels;
use crate::model::fields::Fields;

fn container(object: &Value) -> Option<&Value> {
    let is_it = |container: &&Value| {
        container
            .text("/image")
            .to_lowercase()
            .replace('-', "")
            .contains("kubedownscaler")
    };
    object.list("/spec/template/spec/containers").iter().find(is_it)
}

/// Whether this object is a downscaler's own controller.
pub fn is_controller(object: &Value) -> bool {
    container(object).is_some()
}

pub(crate) fn detect(objects: &[Value]) -> Option<Dialect> {
    let image = objects.iter().find_map(container)?.text("/image").to_lowercase();
    Some(if image.contains("gokubedownscaler") {
        Dialect::Go
    } else {
        Dialect::Python
    })
}

/// A downscaler's flags and environment, both keyed like its annotations: `uptime`, `exclude-namespaces`.
#[derive(Default)]
pub(crate) struct Settings {
    pub flags: Labels,
    pub env: Labels,
    /// Its Deployment is among the objects.
    pub is_known: bool,
}

impl Settings {
    pub(crate) fn read(objects: &[Value]) -> Self {
        let Some((controller, container)) = objects.iter().find_map(|object| Some((object, container(object)?))) else {
            return Self::default();
        };
        let config_map = |name: &str| {
            let is_it = |object: &&Value| {
                object.is("", "ConfigMap") && object.name() == name && object.namespace() == controller.namespace()
            };
            objects
                .iter()
                .find(is_it)
                .map(|object| object.pairs("/data"))
                .unwrap_or_default()
        };
        let mut env: Labels = container
            .list("/envFrom")
            .iter()
            .flat_map(|source| config_map(source.text("/configMapRef/name")))
            .collect();
        for variable in container.list("/env") {
            let reference = variable.field("/valueFrom/configMapKeyRef");
            let value = variable
                .optional("/value")
                .or_else(|| config_map(reference.text("/name")).remove(reference.text("/key")));
            env.extend(value.map(|value| (variable.text("/name").to_string(), value)));
        }
        let key = |name: &str| {
            name.to_lowercase()
                .replace('_', "-")
                .trim_start_matches('-')
                .trim_start_matches("default-")
                .to_string()
        };
        let words = [container.texts("/command"), container.texts("/args")].concat();
        let flag = |(position, word): (usize, &String)| {
            let next = words
                .get(position + 1)
                .filter(|next| !next.starts_with("--"))
                .map_or("true", String::as_str);
            let (name, value) = word.strip_prefix("--")?.split_once('=').unwrap_or((word, next));
            Some((key(name), value.trim_matches('"').to_string()))
        };
        Self {
            is_known: true,
            flags: words.iter().enumerate().filter_map(flag).collect(),
            env: env.into_iter().map(|(name, value)| (key(&name), value)).collect(),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.flags
            .get(key)
            .or(self.env.get(key))
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// The plurals of the kinds that it scales.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &str> {
        self.get("include-resources")
            .unwrap_or("deployments")
            .split(',')
            .map(str::trim)
    }

    /// Whether the downscaler looks at this namespace at all.
    pub(crate) fn watches(&self, namespace: &str, dialect: Dialect) -> bool {
        let is_listed = self
            .get("namespace")
            .is_none_or(|only| only.split(',').any(|name| name.trim() == namespace));
        is_listed
            && !any_matches(
                self.get("exclude-namespaces").unwrap_or("^kube-system$"),
                namespace,
                dialect,
            )
    }

    /// Whether its filters on names and labels let this workload through.
    pub(crate) fn selects(&self, workload: &Value, dialect: Dialect) -> bool {
        let is_excluded = self.get("exclude-deployments").is_some_and(|names| match dialect {
            Dialect::Python => names.split(',').any(|name| name.trim() == workload.name()),
            Dialect::Go => any_matches(names, workload.name(), dialect),
        });
        let has_label = |patterns: &str| {
            workload
                .pairs("/metadata/labels")
                .iter()
                .any(|(key, value)| any_matches(patterns, &format!("{key}={value}"), dialect))
        };
        !is_excluded && self.get("matching-labels").is_none_or(has_label)
    }
}

/// Python's patterns match the whole text, and Go's anywhere.
fn any_matches(patterns: &str, text: &str, dialect: Dialect) -> bool {
    let any = patterns
        .split(',')
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join("|");
    let pattern = if dialect == Dialect::Python {
        format!("^(?:{any})$")
    } else {
        any
    };
    regex::Regex::new(&pattern).is_ok_and(|it| it.is_match(text))
}
