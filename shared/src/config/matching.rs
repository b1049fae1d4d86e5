//! Finds the rules that apply to a namespace.
//!
//! The first rule that matches gives the settings. A later rule still counts if it spares the namespace: someone who
//! adds an exclusion at the end of the file means it, whatever glob stands above.

use super::patterns;
use super::settings::{Config, Rule};
use crate::model::{Labels, Namespace};

/// What the file's rules say of one namespace.
#[derive(Clone, Copy, Default)]
pub(super) struct Matched<'a> {
    /// The rule that gives its settings.
    pub first: Option<&'a Rule>,
    pub is_excluded: bool,
    pub is_dry_run: bool,
}

impl<'a> Matched<'a> {
    /// `rules` are those that match the namespace, in the order of the file.
    fn of(name: &str, rules: impl Iterator<Item = &'a Rule>) -> Self {
        let mut matched = Self::default();
        for rule in rules {
            let is_first = matched.first.is_none();
            let is_exact = rule.names_exactly(name);
            matched.first.get_or_insert(rule);
            matched.is_excluded |= rule.exclude && (is_first || !rule.is_catch_all());
            matched.is_dry_run |= rule.dry_run && (is_first || is_exact);
            if is_exact {
                break;
            }
        }
        matched
    }
}

impl Rule {
    pub(super) fn matches_name(&self, cluster: &str, namespace: &str) -> bool {
        patterns::matches(&self.names, namespace) && patterns::matches(&self.clusters, cluster)
    }

    pub(super) fn names_exactly(&self, namespace: &str) -> bool {
        patterns::names_exactly(&self.names, namespace)
    }

    /// Whether its `match` is a bare `*`. With `exclude`, such a rule means "and nothing else sleeps".
    pub(super) fn is_catch_all(&self) -> bool {
        patterns::is_everything(&self.names) && patterns::is_everything(&self.clusters) && self.labels.is_none()
    }

    /// `None` when the answer depends on a cluster or on labels that are not known.
    fn matches(&self, cluster: Option<&str>, name: &str, labels: Option<&Labels>) -> Option<bool> {
        if !patterns::matches(&self.names, name) {
            return Some(false);
        }
        let by_cluster = match &self.clusters {
            Some(_) => cluster.map(|cluster| patterns::matches(&self.clusters, cluster)),
            None => Some(true),
        };
        let by_labels = match &self.labels {
            Some(selector) => labels.map(|labels| selector.matches(labels)),
            None => Some(true),
        };
        match (by_cluster, by_labels) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (Some(true), Some(true)) => Some(true),
            _ => None,
        }
    }
}

impl Config {
    fn matching_rules(&self, cluster: &str, namespace: &Namespace) -> impl Iterator<Item = &Rule> {
        let matches = move |rule: &&Rule| rule.matches(Some(cluster), &namespace.name, Some(&namespace.labels));
        self.rules.iter().filter(move |rule| matches(rule) == Some(true))
    }

    /// The rule that gives a namespace its settings.
    pub(super) fn rule(&self, cluster: &str, namespace: &Namespace) -> Option<&Rule> {
        self.matching_rules(cluster, namespace).next()
    }

    pub(super) fn matched(&self, cluster: &str, namespace: &Namespace) -> Matched<'_> {
        Matched::of(&namespace.name, self.matching_rules(cluster, namespace))
    }

    /// Whether the same rule gives a namespace its settings, whatever the cluster or labels that are not known.
    pub fn is_rule_known(&self, cluster: Option<&str>, name: &str, labels: Option<&Labels>) -> bool {
        let mut answers = self.rules.iter().map(|rule| rule.matches(cluster, name, labels));
        answers.find(|answer| *answer != Some(false)) != Some(None)
    }

    /// For a namespace whose cluster or labels are not known: the outcome if only the rules that surely match do, and
    /// the outcome with each doubtful rule added in turn.
    pub(super) fn possible_matches(
        &self,
        cluster: Option<&str>,
        name: &str,
        labels: Option<&Labels>,
    ) -> Vec<Matched<'_>> {
        let mut candidates = Vec::new();
        for rule in &self.rules {
            match rule.matches(cluster, name, labels) {
                Some(false) => {}
                answer => candidates.push((rule, answer.is_some())),
            }
        }
        let with = |added: Option<usize>| {
            let chosen = candidates
                .iter()
                .enumerate()
                .filter(|(position, (_, is_sure))| *is_sure || Some(*position) == added);
            Matched::of(name, chosen.map(|(_, (rule, _))| *rule))
        };
        let doubtful = candidates.iter().enumerate().filter(|(_, (_, is_sure))| !is_sure);
        doubtful
            .map(|(position, _)| with(Some(position)))
            .chain([with(None)])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Scope;

    const TEAMS: &str = "{match: {names: ['team-*']}, schedule: never}";
    const BY_NAME: &str = "{match: {names: [team-a]}, schedule: never}";

    fn config(rules: &[&str]) -> Config {
        let config = Config::parse(&format!("namespaces: [{}]", rules.join(",")), "file".as_ref(), "local");
        assert_eq!(config.error, None);
        config
    }

    fn team_a() -> Namespace {
        Namespace {
            name: "team-a".into(),
            labels: [("env".into(), "production".into())].into(),
            ..Namespace::default()
        }
    }

    #[test]
    fn a_rule_that_spares_a_namespace_counts_wherever_it_stands() {
        for (first, second, expected) in [
            (TEAMS, "{match: {names: [team-a]}, exclude: true}", "excluded"),
            (TEAMS, "{match: {names: ['*-a']}, exclude: true}", "excluded"),
            (TEAMS, "{match: {labels: env=production}, exclude: true}", "excluded"),
            (
                TEAMS,
                "{match: {names: ['*'], labels: env=production}, exclude: true}",
                "excluded",
            ),
            (TEAMS, "{match: {clusters: [default]}, exclude: true}", "excluded"),
            (TEAMS, "{match: {labels: env=dev}, exclude: true}", "sleeps"),
            (TEAMS, "{match: {names: ['*']}, exclude: true}", "sleeps"),
            (BY_NAME, "{match: {labels: env=production}, exclude: true}", "sleeps"),
            (TEAMS, "{match: {names: [team-a]}, dryRun: true}", "dry run"),
            (
                TEAMS,
                "{match: {names: [team-a], labels: env=dev}, dryRun: true}",
                "sleeps",
            ),
            (TEAMS, "{match: {names: ['*-a']}, dryRun: true}", "sleeps"),
            (BY_NAME, "{match: {names: [team-a]}, dryRun: true}", "sleeps"),
        ] {
            let config = config(&[first, second]);
            let policy = config.policy("default", &team_a());
            let outcome = match policy.scope {
                Scope::Excluded(_) => "excluded",
                Scope::Scheduled(_) if policy.dry_run => "dry run",
                Scope::Scheduled(_) => "sleeps",
                other => panic!("{other:?}"),
            };
            assert_eq!(outcome, expected, "{first} {second}");
            let may_sleep = config.may_manage(Some("default"), &team_a(), Some(&team_a().labels));
            assert_eq!(may_sleep, expected != "excluded", "{first} {second}");
        }
    }

    #[test]
    fn a_namespace_with_unknown_labels_may_sleep_unless_it_is_surely_excluded() {
        let by_label = "{match: {labels: env=dev}, schedule: never}";
        let exact_by_label = "{match: {names: [team-a], labels: env=dev}, schedule: never}";
        let exclusion = "{match: {names: ['*-a']}, exclude: true}";
        for (rules, expected) in [
            ([TEAMS, "{match: {labels: env=production}, exclude: true}"], true),
            ([by_label, exclusion], false),
            ([exact_by_label, exclusion], true),
        ] {
            assert_eq!(config(&rules).may_manage(None, &team_a(), None), expected, "{rules:?}");
        }
    }
}
