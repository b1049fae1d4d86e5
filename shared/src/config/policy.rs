//! What the file and a namespace's annotations say about that namespace.

use chrono::TimeDelta;
use wildmatch::WildMatch;

use super::{Config, Rule, valid_channel};
use crate::model::Namespace;
use crate::model::namespace::{EXCLUDE, PEER_EXCLUDE, SCHEDULE, SLACK_CHANNEL, exclusion};
use crate::model::text::{did_you_mean, fingerprint, nearest};
use crate::schedule::Timetable;

const DEFAULT_WAIT_FOR_JOBS: TimeDelta = TimeDelta::hours(1);
const KNOWN_ANNOTATIONS: [&str; 3] = [SCHEDULE, EXCLUDE, SLACK_CHANNEL];

#[derive(Clone, Debug)]
pub enum Scope {
    /// Nothing opts it in.
    Unmanaged,
    /// It is opted in, but must not sleep.
    Excluded(String),
    /// Its schedule cannot be known.
    Broken(String),
    Scheduled(Timetable),
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub scope: Scope,
    pub dry_run: bool,
    pub channel: Option<String>,
    /// A slip that changes nothing about sleeping.
    pub warning: Option<String>,
    /// The longest that a scheduled sleep waits for running Jobs and first installs.
    pub wait_for_jobs: TimeDelta,
    /// A fingerprint of the annotations that decide whether it sleeps, which every installation reads alike.
    pub annotations: String,
}

impl Policy {
    pub fn of(scope: Scope) -> Self {
        Self {
            scope,
            dry_run: false,
            channel: None,
            warning: None,
            wait_for_jobs: DEFAULT_WAIT_FOR_JOBS,
            annotations: String::new(),
        }
    }

    pub fn timetable(&self) -> Option<&Timetable> {
        match &self.scope {
            Scope::Scheduled(timetable) => Some(timetable),
            _ => None,
        }
    }
}

impl Rule {
    pub(super) fn matches_name(&self, cluster: &str, namespace: &str) -> bool {
        let any = |globs: &Option<Vec<WildMatch>>, name: &str| {
            globs
                .as_ref()
                .is_none_or(|globs| globs.iter().any(|glob| glob.matches(name)))
        };
        any(&self.names, namespace) && any(&self.clusters, cluster)
    }
}

impl Config {
    pub(super) fn rule(&self, cluster: &str, namespace: &Namespace) -> Option<&Rule> {
        self.rules.iter().find(|rule| {
            rule.matches_name(cluster, &namespace.name)
                && rule
                    .labels
                    .as_ref()
                    .is_none_or(|selector| selector.matches(&namespace.labels))
        })
    }

    pub fn policy(&self, cluster: &str, namespace: &Namespace) -> Policy {
        let rule = self.rule(cluster, namespace);
        let annotated = namespace.annotations.get(SLACK_CHANNEL).map(|text| valid_channel(text));
        let bad_channel = annotated
            .clone()
            .and_then(Result::err)
            .map(|cause| format!("annotation {SLACK_CHANNEL}: {cause}"));
        Policy {
            scope: self.scope(namespace, rule),
            dry_run: rule.is_some_and(|rule| rule.dry_run),
            channel: annotated
                .and_then(Result::ok)
                .or_else(|| rule?.channel.clone())
                .or_else(|| self.slack.channel.clone()),
            warning: bad_channel.or_else(|| unknown_annotations(namespace).next().map(describe_unknown)),
            wait_for_jobs: rule
                .and_then(|rule| rule.wait_for_jobs)
                .unwrap_or(DEFAULT_WAIT_FOR_JOBS),
            annotations: deciding_annotations(namespace),
        }
    }

    fn scope(&self, namespace: &Namespace, rule: Option<&Rule>) -> Scope {
        let annotation = namespace.annotations.get(SCHEDULE).map(|text| text.trim());
        let from_file = rule.and_then(|rule| rule.timetable.clone());
        if annotation.is_none() && from_file.is_none() && self.error.is_none() {
            return Scope::Unmanaged;
        }
        if let Some(key) = exclusion(&namespace.annotations) {
            return Scope::Excluded(format!("excluded by the annotation {key}"));
        }
        if namespace.is_protected() {
            return Scope::Excluded("a system namespace never sleeps".into());
        }
        if rule.is_some_and(|rule| rule.exclude) {
            return Scope::Excluded("excluded in the configuration".into());
        }
        if let Some(error) = &self.error {
            return Scope::Broken(format!("the configuration is broken: {error}"));
        }
        // A misspelt exclusion must not let a namespace sleep.
        if let Some(key) = unknown_annotations(namespace).find(|key| is_slip_for_exclude(key)) {
            return Scope::Broken(describe_unknown(key));
        }
        let Some(text) = annotation else {
            return from_file.map_or(Scope::Unmanaged, Scope::Scheduled);
        };
        let is_list =
            text.contains(',') && !text.contains(':') && text.split(',').all(|name| !name.trim().contains(' '));
        let found = if is_list {
            self.timetable(text.split(',').map(str::trim))
        } else {
            self.timetable([text].into_iter())
        };
        found.map_or_else(
            |cause| Scope::Broken(format!("annotation {SCHEDULE}: {cause}")),
            Scope::Scheduled,
        )
    }
}

fn deciding_annotations(namespace: &Namespace) -> String {
    let schedule = namespace.annotations.get(SCHEDULE).map_or("", |text| text.trim());
    fingerprint(format!(
        "{schedule}\n{}",
        exclusion(&namespace.annotations).unwrap_or_default()
    ))
}

fn unknown_annotations(namespace: &Namespace) -> impl Iterator<Item = &str> {
    let keys = namespace.annotations.keys().map(String::as_str);
    keys.filter(|key| !KNOWN_ANNOTATIONS.contains(key) && *key != PEER_EXCLUDE)
}

fn last_part(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or_default()
}

fn is_slip_for_exclude(key: &str) -> bool {
    nearest(last_part(key), KNOWN_ANNOTATIONS).first() == Some(&EXCLUDE)
}

fn describe_unknown(key: &str) -> String {
    format!(
        "unknown annotation `{key}`{}",
        did_you_mean(last_part(key), KNOWN_ANNOTATIONS)
    )
}
