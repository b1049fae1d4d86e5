//! The YAML of a fix: the object's type and name, and then what to merge into it.

use serde::Serialize;
use serde_json::Value;

use crate::manifest::{documents, to_yaml};
use crate::model::fields::Fields;
use crate::model::status::advice::Fix;

/// A change to one object, as a fix shows it. Maps are merged, lists are added to, and a null takes its key out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snippet {
    api_version: String,
    /// The kind of the object to change.
    pub kind: String,
    metadata: Value,
    #[serde(flatten)]
    rest: Value,
}

impl Snippet {
    pub(super) fn new(api_version: &str, kind: &str, (namespace, name): (&str, &str), mut change: Value) -> Self {
        let mut metadata = change
            .as_object_mut()
            .and_then(|fields| fields.remove("metadata"))
            .unwrap_or_default();
        metadata["name"] = name.into();
        if !namespace.is_empty() {
            metadata["namespace"] = namespace.into();
        }
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            metadata,
            rest: change,
        }
    }

    /// Reads the `yaml` of a fix.
    pub fn parse(yaml: &str) -> Option<Self> {
        let object: Value = documents("", yaml).ok()?.pop()?;
        let mut change = object.as_object()?.clone();
        change.remove("apiVersion");
        change.remove("kind");
        Some(Self::new(
            object.text("/apiVersion"),
            object["kind"].as_str()?,
            (object.namespace(), object.name()),
            change.into(),
        ))
    }

    /// Without the type and the name.
    pub fn change(&self) -> Value {
        let mut change = self.rest.clone();
        let mut metadata = self.metadata.as_object().cloned().unwrap_or_default();
        metadata.retain(|key, _| key != "name" && key != "namespace");
        if !metadata.is_empty() {
            change["metadata"] = metadata.into();
        }
        change
    }

    /// One snippet that makes all the changes of several to one object.
    pub fn join<'a>(snippets: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut snippets = snippets.into_iter();
        let mut joined = snippets.next()?.clone();
        for snippet in snippets {
            join_changes(&mut joined.metadata, &snippet.metadata);
            join_changes(&mut joined.rest, &snippet.rest);
        }
        drop_repeats(&mut joined.rest);
        Some(joined)
    }

    /// The snippet as YAML, with a comment on each line that is to be removed.
    pub fn yaml(&self) -> String {
        explained(&to_yaml(self))
    }

    /// The same without the type and the name, for a template that makes many objects.
    pub fn yaml_of_change(&self) -> String {
        explained(&to_yaml(&self.change()))
    }
}

fn explained(yaml: &str) -> String {
    let explain = |line: &str| match line.ends_with(": null") {
        true => format!("{line} # remove this line\n"),
        false => format!("{line}\n"),
    };
    yaml.lines().map(explain).collect()
}

/// One fix for each object that these fixes change, in the order in which the objects first come.
pub fn join_fixes<'a>(fixes: impl Iterator<Item = &'a Fix>) -> Vec<Fix> {
    let mut joined: Vec<Fix> = Vec::new();
    for fix in fixes {
        let Some(known) = joined.iter_mut().find(|known| known.object == fix.object) else {
            joined.push(fix.clone());
            continue;
        };
        let both = [&known.yaml, &fix.yaml].map(|yaml| Snippet::parse(yaml));
        known.yaml = Snippet::join(both.iter().flatten()).map_or(known.yaml.clone(), |it| it.yaml());
        if !known.title.contains(&fix.title) {
            known.title = format!("{}. {}", known.title, fix.title);
        }
    }
    joined
}

fn join_changes(joined: &mut Value, change: &Value) {
    match (joined, change) {
        (Value::Object(joined), Value::Object(change)) => {
            for (key, value) in change {
                join_changes(joined.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(joined), Value::Array(change)) => joined.extend(change.iter().cloned()),
        (joined, change) => *joined = change.clone(),
    }
}

fn drop_repeats(change: &mut Value) {
    match change {
        Value::Object(fields) => fields.values_mut().for_each(drop_repeats),
        Value::Array(items) => {
            let mut met = std::collections::HashSet::new();
            items.retain(|item| met.insert(item.to_string()));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::status::advice::Verdict;

    #[test]
    fn the_fixes_of_one_application_become_one_that_covers_every_workload() {
        let fix = |application: &str, workload: &str| {
            let change = json!({"spec": {"ignoreDifferences": [{"kind": "Deployment", "name": workload}]}});
            Fix {
                title: "Ignore the count".into(),
                object: application.into(),
                target: Default::default(),
                yaml: Snippet::new("argoproj.io/v1alpha1", "Application", ("argocd", application), change).yaml(),
                side_effect: String::new(),
                then: Verdict::Reverted,
            }
        };
        let fixes = [
            fix("shop", "web"),
            fix("blog", "cms"),
            fix("shop", "cart"),
            fix("shop", "search"),
        ];
        let joined = join_fixes(fixes.iter());
        let names = |fix: &Fix| {
            let change = Snippet::parse(&fix.yaml).unwrap().change();
            Vec::from_iter(
                change
                    .list("/spec/ignoreDifferences")
                    .iter()
                    .map(|it| it.text("/name").to_string()),
            )
        };
        assert_eq!(
            Vec::from_iter(joined.iter().map(names)),
            [vec!["web", "cart", "search"], vec!["cms"]]
        );
        assert_eq!(joined[0].title, "Ignore the count");
    }
}
