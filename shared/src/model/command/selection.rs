//! The namespaces that a command names: by name, by glob and by label.

use std::fmt;

use wildmatch::WildMatch;

use super::selector::Selector;
use crate::model::Invalid;
use crate::model::asset::Unit;
use crate::model::namespace::Namespace;
use crate::model::text::shorten;

/// One name in a command: `NAMESPACE` or `CLUSTER/NAMESPACE`. Either part may have `*` and `?`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// The part before the slash, if there is one.
    pub cluster: Option<String>,
    /// The part that matches namespaces.
    pub name: String,
}

pub(crate) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?'])
}

fn fits(glob: &str, text: &str) -> bool {
    WildMatch::new_case_insensitive(glob).matches(text)
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let (cluster, name) = match text.split_once('/') {
            Some((cluster, name)) => (Some(cluster.to_string()), name.to_lowercase()),
            None => (None, text.to_lowercase()),
        };
        if !Unit::is_valid_name(&name.replace(['*', '?'], "x")) {
            return Err(format!("`{}` is not a namespace's name", shorten(&name, 100)).into());
        }
        Ok(Self { cluster, name })
    }

    /// Whether it is meant for just one namespace.
    pub(crate) fn is_exact(&self) -> bool {
        !is_glob(&self.name) && !self.cluster.as_deref().is_some_and(is_glob)
    }

    fn reaches(&self, cluster: &str) -> bool {
        self.cluster.as_ref().is_none_or(|glob| fits(glob, cluster))
    }

    /// Whether it selects this namespace of this cluster.
    pub fn matches(&self, cluster: &str, name: &str) -> bool {
        // `sleep '*'` is meant for the namespaces, so an asset is selected only by a name with a dot.
        self.reaches(cluster) && fits(&self.name, name) && self.name.contains('.') == name.contains('.')
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cluster {
            Some(cluster) => write!(f, "{cluster}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A namespace must match one of the patterns, if there are any, and the labels. The default selects them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    patterns: Vec<Pattern>,
    /// With the text that it was read from.
    labels: Option<(String, Selector)>,
}

impl Selection {
    /// Parses the names and globs of a command, and its label selector.
    pub fn parse<'a>(names: impl IntoIterator<Item = &'a str>, labels: Option<&str>) -> Result<Self, Invalid> {
        let labels = match labels.map(str::trim) {
            // A script's unset variable must not select everything.
            Some("") => return Err("the label selector is empty".into()),
            Some(text) => Some((text.into(), text.parse()?)),
            None => None,
        };
        Ok(Self {
            patterns: names.into_iter().map(Pattern::parse).collect::<Result<_, _>>()?,
            labels,
        })
    }

    /// Whether it has neither a name nor a label selector.
    pub fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    /// The one exact name, if that is all there is.
    pub fn single(&self) -> Option<&Pattern> {
        match self.exact_names()? {
            [one] => Some(one),
            _ => None,
        }
    }

    /// The patterns, if it takes no list of namespaces to tell what they select.
    pub(crate) fn exact_names(&self) -> Option<&[Pattern]> {
        (self.labels.is_none() && self.patterns.iter().all(Pattern::is_exact)).then_some(&self.patterns)
    }

    /// The cluster that every pattern names, if they agree on one.
    pub fn only_cluster(&self) -> Option<&str> {
        let first = self.patterns.first()?.cluster.as_deref()?;
        let is_shared = self.patterns.iter().all(|it| it.cluster.as_deref() == Some(first));
        (is_shared && !is_glob(first)).then_some(first)
    }

    /// Whether any of that cluster's namespaces could match.
    pub fn reaches(&self, cluster: &str) -> bool {
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| pattern.reaches(cluster))
    }

    /// Whether a namespace matches one of the names, and the labels too.
    pub fn matches(&self, cluster: &str, namespace: &Namespace) -> bool {
        let takes_any = self.patterns.is_empty() && (self.labels.is_none() || !namespace.name.contains('.'));
        let is_named = takes_any || self.patterns.iter().any(|it| it.matches(cluster, &namespace.name));
        let has_labels = self
            .labels
            .as_ref()
            .is_none_or(|(_, selector)| selector.matches(&namespace.labels));
        is_named && has_labels
    }

    /// A sentence for each part that matched nothing. `found` are the clusters and names that were selected.
    pub fn misses(&self, found: &[(&str, &str)]) -> Vec<String> {
        let with_labels = match &self.labels {
            Some((text, _)) => format!(" with the labels {}", shorten(text, 100)),
            None => String::new(),
        };
        if self.patterns.is_empty() && self.labels.is_some() && found.is_empty() {
            return vec![format!("there is no managed namespace{with_labels}")];
        }
        let is_missing = |pattern: &&Pattern| !found.iter().any(|(cluster, name)| pattern.matches(cluster, name));
        let describe = |pattern: &Pattern| {
            let verb = if pattern.is_exact() { "is named" } else { "matches" };
            format!("no managed namespace{with_labels} {verb} {pattern}")
        };
        self.patterns.iter().filter(is_missing).map(describe).collect()
    }

    /// Fails when an exact name is in several clusters. Only a glob may reach across them.
    pub fn check_for_ambiguity(&self, found: &[(&str, &str)]) -> Result<(), Invalid> {
        for pattern in self.patterns.iter().filter(|pattern| pattern.is_exact()) {
            let places = found.iter().filter(|(cluster, name)| pattern.matches(cluster, name));
            let choices: Vec<String> = places.map(|(cluster, name)| format!("{cluster}/{name}")).collect();
            if choices.len() > 1 {
                return Err(format!("{pattern} is in several clusters; write {}", choices.join(" or ")).into());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_by_name_glob_cluster_and_label() {
        let preview = Namespace {
            name: "pr-12".into(),
            labels: [("team".into(), "shop".into())].into(),
            ..Namespace::default()
        };
        for (names, labels, expected) in [
            ("", None, true),
            ("staging PR-12", None, true),
            ("pr-?", None, false),
            ("*/pr-*", None, true),
            ("qa/pr-*", None, false),
            ("", Some("team=shop"), true),
            ("pr-*", Some("team!=shop"), false),
        ] {
            let selection = Selection::parse(names.split_whitespace(), labels).unwrap();
            assert_eq!(selection.matches("dev", &preview), expected, "{names} {labels:?}");
        }
        assert!(Selection::parse([], Some(" ")).is_err() && Selection::parse(["a/../b"], None).is_err());
    }

    #[test]
    fn names_what_matched_nothing_or_too_much() {
        let found = [("dev", "shop"), ("qa", "shop")];
        let selection = Selection::parse(["shop", "pr-*"], None).unwrap();
        assert_eq!(selection.misses(&found), ["no managed namespace matches pr-*"]);
        assert!(
            selection
                .check_for_ambiguity(&found)
                .unwrap_err()
                .to_string()
                .contains("qa/shop")
        );
        assert_eq!(
            Selection::parse(["sh*"], None).unwrap().check_for_ambiguity(&found),
            Ok(())
        );
    }
}
