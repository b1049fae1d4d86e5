//! Reads Kubernetes objects from YAML or JSON, and fields from those objects.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::Invalid;
use crate::model::fields::Fields;
use crate::model::text::{did_you_mean, shorten};

/// The largest file of manifests that is read.
pub const MANIFEST_LIMIT_MIB: u64 = 16;

/// A fault in a file, with the place to look.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct FileError {
    /// The file's path.
    pub file: String,
    /// The line, counted from 1, where it is known.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl FileError {
    /// Shortens a long cause, since it may quote the file.
    pub fn new(file: impl ToString, line: Option<u64>, cause: impl ToString) -> Self {
        Self {
            file: file.to_string(),
            line,
            cause: shorten(&cause.to_string(), 600),
        }
    }
}

/// Each level takes stack, and `serde_json` reads no more than 127.
const MOST_LEVELS: usize = 120;
/// Enough for `MOST_LEVELS`, which a thread's usual 2 MiB is not. Only what is used takes memory.
const STACK_BYTES: usize = 32 << 20;
/// How many nodes aliases may add to a file. An alias bomb passes this at once.
const MOST_ALIASED_NODES: usize = 1_000_000;

/// The library's defaults refuse much valid YAML. The caller has capped the bytes, so only nesting and what aliases
/// can multiply need a limit here.
fn options(text: &str) -> serde_saphyr::Options {
    let most_nodes = 2 * text.len() + MOST_ALIASED_NODES;
    let mut budget = serde_saphyr::Budget::default();
    budget.max_documents = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_anchors = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    budget.max_depth = MOST_LEVELS;
    budget.max_nodes = most_nodes;
    budget.max_events = 2 * most_nodes;
    budget.max_recorded_anchor_events = 2 * most_nodes;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = text.len() + MOST_ALIASED_NODES;
    options.alias_limits.max_replay_stack_depth = MOST_LEVELS;
    // Comments that are kept have budgets of their own, such as 32 in a row.
    options.emit_comments = false;
    // A short commit hash such as 12e4567 reads as a number that overflows.
    options.non_finite_float_policy = serde_saphyr::options::NonFiniteFloatPolicy::AsString;
    options.ignore_binary_tag_for_string = true;
    options.with_snippet = false;
    options
}

/// Every document of a YAML stream that is not empty.
pub fn documents<T: DeserializeOwned + Send>(file: &str, text: &str) -> Result<Vec<T>, FileError> {
    on_a_deep_stack(file, || {
        let mut options = options(text);
        // `null` and `~` are valid keys.
        options.null_as_string = true;
        read(file, text, options)
    })
}

/// The same for a file of settings, in which a string that is left empty is a mistake.
pub(crate) fn documents_of_settings<T: DeserializeOwned + Send>(file: &str, text: &str) -> Result<Vec<T>, FileError> {
    on_a_deep_stack(file, || read(file, text, options(text)))
}

fn on_a_deep_stack<T: Send>(file: &str, parse: impl FnOnce() -> Result<T, FileError> + Send) -> Result<T, FileError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, parse);
        thread
            .map_err(|error| FileError::new(file, None, format!("cannot start a thread to read it: {error}")))?
            .join()
            .unwrap_or_else(|_| Err(FileError::new(file, None, "the YAML parser crashed on it")))
    })
}

fn read<T: DeserializeOwned>(file: &str, text: &str, options: serde_saphyr::Options) -> Result<Vec<T>, FileError> {
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let cause = match error.without_snippet() {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                match did_you_mean(field, expected.iter().copied()) {
                    hint if hint.is_empty() => {
                        format!("unknown key `{field}`; the keys here are {}", expected.join(", "))
                    }
                    hint => format!("unknown key `{field}`{hint}"),
                }
            }
            other => {
                let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                text.rsplit_once(" at line ")
                    .map_or(text.as_str(), |(cause, _)| cause)
                    .to_string()
            }
        };
        FileError::new(file, error.location().map(|location| location.line()), cause)
    })
}

/// One document's objects as JSON text, which is far smaller than their trees.
struct Packed(Result<Vec<String>, Invalid>);

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut found = Vec::new();
        collect(Value::deserialize(deserializer)?, &mut found);
        Ok(Self(found.iter().find_map(misspelt_kind).map_or_else(
            || Ok(found.iter().map(Value::to_string).collect()),
            |slip| Err(slip.into()),
        )))
    }
}

/// The objects in a file, one at a time, with lists opened. Documents that are no Kubernetes object are left out.
pub fn each_object(file: &str, text: &str) -> Result<impl Iterator<Item = Value> + use<>, FileError> {
    let packed: Result<Vec<Vec<String>>, Invalid> = documents::<Packed>(file, text)?
        .into_iter()
        .map(|packed| packed.0)
        .collect();
    Ok(packed
        .map_err(|cause| FileError::new(file, None, cause))?
        .into_iter()
        .flatten()
        .filter_map(|text| serde_json::from_str(&text).ok()))
}

/// Parses the Kubernetes objects in a YAML or JSON text. `file` names the text in errors.
pub fn objects(file: &str, text: &str) -> Result<Vec<Value>, FileError> {
    each_object(file, text).map(Iterator::collect)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_shape_of_file() {
        for text in [
            "kind: A\n---\nkind: B\n",
            "---\n---\n# Source: empty\n---\r\nkind: A\r\n---\r\nkind: B\r\n---\n",
            "kind: List\nitems: [{kind: A}, {kind: List, items: [{kind: B}]}]",
            r#"{"kind": "List", "items": [{"kind": "A"}, {"kind": "B"}]}"#,
            r#"[{"kind": "A"}, {"kind": "B"}]"#,
            "replicaCount: 3\n---\njust words\n---\nkind: AList\nitems: [{}]\n---\nkind: B",
        ] {
            let found = objects("f", text).unwrap();
            assert_eq!(
                found.iter().map(|object| object.text("/kind")).collect::<Vec<_>>(),
                ["A", "B"],
                "{text}"
            );
        }
    }

    #[test]
    fn a_broken_file_gets_its_name_and_line() {
        let error = objects("web.yaml", "kind: A\n---\nkind: B\nspec:\n  a: 1\n b: 2\n").unwrap_err();
        assert!(error.to_string().starts_with("web.yaml:6: "), "{error}");
    }

    #[test]
    fn a_slip_in_a_known_kind_is_not_taken_for_an_unknown_one() {
        assert!(
            objects("f", "{apiVersion: apps/v1, kind: deployment}")
                .unwrap_err()
                .cause
                .ends_with("did you mean `Deployment`?")
        );
    }

    #[test]
    fn valid_yaml_is_read_whatever_its_style() {
        let lines = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
        let comments = lines(200, &|n| format!("  # note {n}\n"));
        let cases = [
            ("comments before a list", format!("list:\n{comments}  - a\n")),
            ("comments in an item", format!("list:\n  -\n{comments}    a: 1\n")),
            ("comments in brackets", format!("list: [\n{comments}  a]\n")),
            (
                "one anchor, often used",
                format!("a: &a x\nlist:\n{}", lines(51_000, &|_| "- *a\n".into())),
            ),
            (
                "many anchors",
                format!("list:\n{}", lines(51_000, &|n| format!("- &a{n} x\n"))),
            ),
            (
                "many merges",
                format!("a: &a {{b: 1}}\nlist:\n{}", lines(10_100, &|_| "- <<: *a\n".into())),
            ),
            (
                "a deep schema",
                format!("a: {}1{}", "{a: ".repeat(118), "}".repeat(118)),
            ),
            ("numbers that JSON lacks", "list: [.inf, .nan, 12e4567]".into()),
            ("bytes that are no text", "a: !!binary /w==".into()),
            ("keys that are no strings", "a: {null: 1, 2: 2, true: 3}".into()),
            ("a tag of another tool", "a: !Ref b".into()),
        ];
        let is_read = |text: &str| objects("f", &format!("kind: A\n{text}")).map(|found| found.len());
        let refused: Vec<_> = cases
            .iter()
            .map(|(name, text)| (name, is_read(text)))
            .filter(|it| it.1 != Ok(1))
            .collect();
        assert_eq!(refused, []);
    }

    #[test]
    fn nesting_past_the_limit_is_refused_and_not_passed_over() {
        let text = format!("kind: A\na: {}1{}", "[".repeat(200), "]".repeat(200));
        assert!(objects("f", &text).is_err());
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
        let text = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
        assert!(objects("bomb.yaml", &text).is_err());
    }
}
