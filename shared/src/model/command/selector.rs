//! Kubernetes label selectors, evaluated here so that one list of namespaces serves every rule.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::fields::Fields;
use crate::model::{Invalid, Labels};

static TERM: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"(?-u)^\s*(!)?\s*([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(?i:(in|notin))\s*\(([\w.,\s-]*)\))?\s*(?:,|$)",
    )
});

/// One requirement of a label selector, such as `tier in (web, api)`.
#[derive(Clone, Debug, PartialEq)]
struct Term {
    key: String,
    /// `None` asks only whether the key is there.
    values: Option<Vec<String>>,
    negated: bool,
}

/// A label selector. Labels match it when they meet all its terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Term>);

impl Selector {
    /// A `LabelSelector`, as objects have it.
    pub fn of_object(selector: &Value) -> Self {
        let equal = |(key, value): (String, String)| Term {
            key,
            values: Some(vec![value]),
            negated: false,
        };
        let expression = |it: &Value| {
            let operator = it.text("/operator");
            Term {
                key: it.text("/key").into(),
                values: matches!(operator, "In" | "NotIn").then(|| it.texts("/values")),
                negated: matches!(operator, "NotIn" | "DoesNotExist"),
            }
        };
        let labels = selector.pairs("/matchLabels").into_iter().map(equal);
        Self(
            labels
                .chain(selector.list("/matchExpressions").iter().map(expression))
                .collect(),
        )
    }

    pub(crate) fn mentions(&self, key: &str) -> bool {
        self.0.iter().any(|term| term.key == key)
    }

    /// Whether it matches all that `other` does, as far as their terms show.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.0.iter().all(|term| other.0.contains(term))
    }
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|term| {
            let value = labels.get(&term.key);
            value.is_some_and(|value| term.values.as_ref().is_none_or(|values| values.contains(value))) != term.negated
        })
    }
}

impl FromStr for Selector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let pattern = TERM.as_ref().map_err(ToString::to_string)?;
        let mut rest = text.trim();
        let mut terms = Vec::new();
        while !rest.is_empty() {
            let found = pattern
                .captures(rest)
                .filter(|found| found.get(1).is_none() || found.get(3).or(found.get(5)).is_none());
            let found = found.ok_or_else(|| {
                format!("`{text}` is not a label selector; write it as kubectl does, such as `env=dev,tier notin (db)`")
            })?;
            let operator = found
                .get(1)
                .or(found.get(3))
                .or(found.get(5))
                .map_or("", |part| part.as_str());
            let values = found.get(4).or(found.get(6));
            terms.push(Term {
                key: found[2].into(),
                values: values.map(|values| values.as_str().split(',').map(|value| value.trim().into()).collect()),
                negated: operator.starts_with('!') || operator.eq_ignore_ascii_case("notin"),
            });
            rest = &rest[found[0].len()..];
        }
        Ok(Self(terms))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_kubectl() {
        let labels = Labels::from([("env".into(), "dev".into()), ("a.io/team".into(), "shop".into())]);
        for (text, expected) in [
            ("env=dev", true),
            ("env == dev , a.io/team", true),
            ("env!=dev", false),
            ("tier!=db", true),
            ("env in (qa, dev),!tier", true),
            ("env notin (dev)", false),
            ("!env", false),
            ("env=dev,tier", false),
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().matches(&labels), expected, "{text}");
        }
        for text in ["env: dev", "env in dev", "!env=dev", "=dev"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
