//! What the file and a namespace's annotations say about that namespace.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::TimeDelta;

use super::matching::Matched;
use super::settings::{Config, Rule, valid_channel};
use super::{WorkloadRule, workloads};
use crate::model::asset::Unit;
use crate::model::namespace::{
    DEPENDS_ON, DRY_RUN, EXCLUDE, IDLE_AFTER, PEER_EXCLUDE, SAFE_TO_SLEEP, SCHEDULE, SLACK_CHANNEL, exclusion,
    is_excluded_by_label, is_ours, is_safe_to_sleep, is_valid_name,
};
use crate::model::node::rate::Rate;
use crate::model::status::State;
use crate::model::text::{did_you_mean, fingerprint, nearest, shorten};
use crate::model::time::parse_duration;
use crate::model::{Invalid, Labels, Namespace, Sentence, Time};
use crate::schedule::{Schedule, Timetable, Window, Zone};

const DEFAULT_WAIT_FOR_JOBS: TimeDelta = TimeDelta::hours(1);
const KNOWN_ANNOTATIONS: [&str; 7] = [
    SCHEDULE,
    EXCLUDE,
    SLACK_CHANNEL,
    IDLE_AFTER,
    DEPENDS_ON,
    DRY_RUN,
    SAFE_TO_SLEEP,
];

/// Whether a namespace is managed, and by which schedules.
#[derive(Clone, Debug)]
pub enum Scope {
    /// Nothing opts it in.
    Unmanaged,
    /// It is opted in, but must not sleep.
    Excluded(Sentence),
    /// Its schedule cannot be known.
    Broken(String),
    /// It sleeps by these schedules.
    Scheduled(Timetable),
    /// It has `idleAfter` and no schedule, so only holds keep it awake. The timetable has the file's exceptions.
    OnDemand(Timetable),
    /// It is an asset that may sleep now. The namespaces that use it hold it awake.
    FollowsUsers,
    /// It is an asset that this run may wake but not put to sleep, for this reason.
    WakeOnly(String),
}

impl Scope {
    /// The schedules that it sleeps by, if any.
    pub fn timetable(&self) -> Option<&Timetable> {
        match self {
            Self::Scheduled(timetable) | Self::OnDemand(timetable) => Some(timetable),
            _ => None,
        }
    }

    /// Whether it sleeps when its hours, if it has any, and its holds allow that.
    pub(crate) fn may_sleep(&self) -> bool {
        matches!(self, Self::Scheduled(_) | Self::OnDemand(_) | Self::FollowsUsers)
    }

    /// Whether its hours keep it awake at this time.
    pub(crate) fn is_awake(&self, time: Time) -> bool {
        self.timetable().is_some_and(|it| it.is_awake(time))
    }

    /// When its hours next call for this state.
    pub(crate) fn next(&self, after: Time, state: State) -> Option<Time> {
        self.timetable()?.next(after, state)
    }
}

/// All the settings that apply to one namespace, from the file and from its annotations.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Whether it sleeps, and when.
    pub scope: Scope,
    /// Its savings are counted, but nothing is turned off.
    pub dry_run: bool,
    /// This process has `--dry-run`. A real installation may be at work, so a sleep is left as it is until its wake.
    pub(crate) leaves_sleeps_alone: bool,
    /// There is no file, so this follows from the annotations alone.
    pub(crate) has_no_file: bool,
    /// Its owners accept that a sleep loses data which has no other copy.
    pub(crate) is_safe_to_sleep: bool,
    /// An annotation or its exact name opts it in, and no mere glob or label. Shared infrastructure in it then sleeps too.
    pub(crate) is_chosen_by_name: bool,
    /// Some added kind has an off value that only ClusterNap writes, and that is looked for by day too.
    pub(crate) looks_for_stray_off_values: bool,
    /// The Slack channel for its messages.
    pub channel: Option<String>,
    /// A slip that changes nothing about sleeping.
    pub warning: Option<String>,
    /// The longest that a scheduled sleep waits for running Jobs and first installs.
    pub(crate) wait_for_jobs: TimeDelta,
    /// How long it stays awake after its last activity.
    pub idle_after: Option<TimeDelta>,
    /// The wake page needs no sign-in.
    pub wake_on_visit: bool,
    /// The namespaces that must be awake while it is.
    pub depends_on: Vec<String>,
    /// Those of `depends_on` that only its annotation names.
    pub(crate) annotated_dependencies: Vec<String>,
    /// An `access.wake` list says who may keep it awake.
    pub(crate) has_wake_list: bool,
    /// The rules for single workloads.
    pub workloads: Arc<[WorkloadRule]>,
    /// A fingerprint of the annotations that decide whether it sleeps, which every installation reads alike.
    pub annotations: String,
    /// What its savings are grouped by. `None` when the namespace could not be read.
    pub labels: Option<Labels>,
    /// What requests cost on its cluster's nodes, as the last tick saw them.
    pub rate: Option<Rate>,
}

impl Policy {
    /// A policy with this scope, and the default of every other setting.
    pub fn of(scope: Scope) -> Self {
        Self {
            scope,
            dry_run: false,
            leaves_sleeps_alone: false,
            has_no_file: false,
            is_safe_to_sleep: false,
            is_chosen_by_name: false,
            looks_for_stray_off_values: false,
            channel: None,
            warning: None,
            wait_for_jobs: DEFAULT_WAIT_FOR_JOBS,
            idle_after: None,
            wake_on_visit: false,
            depends_on: vec![],
            annotated_dependencies: vec![],
            has_wake_list: false,
            workloads: Arc::default(),
            annotations: String::new(),
            labels: None,
            rate: None,
        }
    }

    /// Its schedules, if it sleeps by any.
    pub fn timetable(&self) -> Option<&Timetable> {
        self.scope.timetable()
    }

    /// The zone in which its people mean their times.
    pub fn zone(&self) -> Zone {
        self.timetable().map_or(Zone::UTC, Timetable::zone)
    }
}

impl Config {
    /// Works out a namespace's policy from the rules that match it and from its annotations.
    pub fn policy(&self, cluster: &str, namespace: &Namespace) -> Policy {
        // No rule is about an asset, whose scope follows from the namespaces that use it.
        if Unit::of(&namespace.name) != Unit::Namespace {
            return Policy {
                leaves_sleeps_alone: self.dry_run,
                channel: self.slack.channel.clone(),
                wait_for_jobs: TimeDelta::zero(),
                labels: Some(namespace.labels.clone()),
                ..Policy::of(Scope::Unmanaged)
            };
        }
        let matched = self.matched(cluster, namespace);
        let rule = matched.first;
        let is_dry_run = matched.is_dry_run || self.file_says_dry_run || namespace.asks_for_a_dry_run();
        let annotated = namespace.annotations.get(SLACK_CHANNEL).map(|text| valid_channel(text));
        let bad_channel = annotated
            .clone()
            .and_then(Result::err)
            .map(|cause| format!("annotation {SLACK_CHANNEL}: {cause}"));
        let idle_after = idle_after(namespace, rule);
        let (depends_on, bad_dependency) = depends_on(namespace, rule);
        let is_in_the_rule = |name: &&String| rule.is_some_and(|rule| rule.depends_on.contains(name));
        let mut slips = Vec::from_iter(bad_dependency.into_iter().chain(bad_channel));
        slips.extend(unknown_annotations(namespace).map(describe_unknown).take(10));
        slips.extend(
            self.ignored_labels(namespace)
                .map(|key| format!("the label `{key}` has no effect; ClusterNap reads annotations"))
                .take(10),
        );
        Policy {
            scope: self.scope(namespace, &matched, &idle_after),
            idle_after: idle_after.unwrap_or_default(),
            wake_on_visit: rule.is_some_and(|rule| rule.wake_on_visit),
            workloads: rule.map(|rule| rule.workloads.clone()).unwrap_or_default(),
            annotated_dependencies: depends_on
                .iter()
                .filter(|name| !is_in_the_rule(name))
                .cloned()
                .collect(),
            depends_on,
            has_wake_list: self.access.wake.is_some() || rule.is_some_and(|rule| rule.access.wake.is_some()),
            dry_run: is_dry_run || self.dry_run,
            has_no_file: self.has_no_file,
            leaves_sleeps_alone: self.dry_run,
            is_safe_to_sleep: is_safe_to_sleep(&namespace.annotations)
                .unwrap_or(rule.is_some_and(|rule| rule.safe_to_sleep)),
            is_chosen_by_name: namespace.is_annotated() || rule.is_some_and(|rule| rule.names_exactly(&namespace.name)),
            looks_for_stray_off_values: self.field_kinds.iter().any(|kind| kind.has_our_own_off_value()),
            channel: annotated
                .and_then(Result::ok)
                .or_else(|| rule?.channel.clone())
                .or_else(|| self.slack.channel.clone()),
            warning: (!slips.is_empty()).then(|| slips.join(". ")),
            wait_for_jobs: rule
                .and_then(|rule| rule.wait_for_jobs)
                .unwrap_or(DEFAULT_WAIT_FOR_JOBS),
            annotations: deciding_annotations(namespace),
            labels: Some(namespace.labels.clone()),
            rate: None,
        }
    }

    /// Whether a namespace that is known only from manifests may sleep. `cluster` and `labels` are `None` where those
    /// do not say, and a rule that depends on them is then taken both ways.
    pub fn may_manage(&self, cluster: Option<&str>, namespace: &Namespace, labels: Option<&Labels>) -> bool {
        self.possible_matches(cluster, &namespace.name, labels)
            .iter()
            .any(|matched| {
                let scope = self.scope(namespace, matched, &idle_after(namespace, matched.first));
                matches!(scope, Scope::Scheduled(_) | Scope::OnDemand(_) | Scope::Broken(_))
            })
    }

    /// The policy that a namespace would have with this schedule. What is excluded stays so.
    pub(crate) fn policy_on_trial(&self, cluster: &str, namespace: &Namespace, timetable: &Timetable) -> Policy {
        let mut opted_in = namespace.clone();
        opted_in.annotations.insert(SCHEDULE.into(), "always".into());
        let mut policy = self.policy(cluster, &opted_in);
        policy.is_chosen_by_name = self.policy(cluster, namespace).is_chosen_by_name;
        if policy.timetable().is_some() {
            policy.scope = Scope::Scheduled(timetable.clone());
        }
        policy
    }

    fn ignored_labels<'a>(&'a self, namespace: &'a Namespace) -> impl Iterator<Item = &'a String> {
        let is_selected_on = |key: &str| {
            self.rules
                .iter()
                .any(|rule| rule.labels.as_ref().is_some_and(|it| it.mentions(key)))
        };
        namespace.labels.keys().filter(move |key| {
            is_ours(key) && key.contains('/') && ![EXCLUDE, DRY_RUN].contains(&key.as_str()) && !is_selected_on(key)
        })
    }

    fn scope(
        &self,
        namespace: &Namespace,
        matched: &Matched<'_>,
        idle_after: &Result<Option<TimeDelta>, Invalid>,
    ) -> Scope {
        let rule = matched.first;
        let annotation = namespace.annotations.get(SCHEDULE).map(|text| text.trim());
        let from_file = rule.and_then(|rule| rule.timetable.clone());
        let has_own_hours = rule.is_some_and(|rule| !workloads::own_schedules(&rule.workloads).is_empty());
        if annotation.is_none()
            && from_file.is_none()
            && *idle_after == Ok(None)
            && !has_own_hours
            && self.error.is_none()
        {
            return Scope::Unmanaged;
        }
        if let Some(key) = exclusion(&namespace.annotations) {
            return Scope::Excluded(format!("excluded by the annotation {key}").into());
        }
        if is_excluded_by_label(&namespace.labels) {
            return Scope::Excluded(format!("excluded by the label {EXCLUDE}").into());
        }
        if namespace.is_protected() {
            return Scope::Excluded("a system namespace never sleeps".into());
        }
        if matched.is_excluded {
            return Scope::Excluded("excluded in the configuration".into());
        }
        if let Some(error) = &self.error {
            return Scope::Broken(format!("the configuration is broken: {error}"));
        }
        // A misspelt exclusion or dry run must not let a namespace sleep.
        if let Some(key) = unknown_annotations(namespace).find(|key| is_meant_to_spare(key)) {
            return Scope::Broken(describe_unknown(key));
        }
        if let Err(cause) = idle_after {
            return Scope::Broken(cause.clone().to_string());
        }
        let text = match (annotation, from_file) {
            (Some(text), _) => text,
            (None, Some(timetable)) => return Scope::Scheduled(timetable),
            // Only its activity keeps it awake.
            (None, None) if *idle_after != Ok(None) => return Scope::OnDemand(self.only_exceptions()),
            // Only the workloads with a schedule of their own sleep.
            (None, None) => {
                return Scope::Scheduled(Timetable::single(
                    "always",
                    Schedule::awake_in(vec![Window::ALWAYS], Zone::UTC),
                ));
            }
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

    /// A timetable with no waking hours but those of the file's exceptions.
    fn only_exceptions(&self) -> Timetable {
        let schedule = Schedule::awake_in(vec![Window::NEVER], Zone::UTC);
        Timetable {
            name: "when used".into(),
            schedules: vec![self.with_exceptions(schedule.into())],
        }
    }
}

pub(super) fn idle_length(text: &str) -> Result<TimeDelta, Invalid> {
    let length = parse_duration(text)?;
    if length.is_zero() {
        return Err("it must be longer than nothing".into());
    }
    Ok(length)
}

fn idle_after(namespace: &Namespace, rule: Option<&Rule>) -> Result<Option<TimeDelta>, Invalid> {
    match namespace.annotations.get(IDLE_AFTER) {
        Some(text) => idle_length(text)
            .map(Some)
            .map_err(|cause| cause.within(format!("annotation {IDLE_AFTER}"))),
        None => Ok(rule.and_then(|rule| rule.idle_after)),
    }
}

/// Namespaces' names, of which an item may hold several. An annotation is often written like a YAML list.
fn names_in<'a>(items: impl Iterator<Item = &'a str>) -> Vec<String> {
    let words = items.flat_map(|item| item.split(|c: char| c.is_whitespace() || ",;[]\"'".contains(c)));
    let names: BTreeSet<String> = words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect();
    names.into_iter().collect()
}

pub(super) fn dependencies<'a>(items: impl Iterator<Item = &'a str>) -> Result<Vec<String>, Invalid> {
    let names = names_in(items);
    match names.iter().find(|name| !is_valid_name(name)) {
        Some(name) => Err(format!(
            "`{}` is not the name of a namespace in the same cluster",
            shorten(name, 100)
        )
        .into()),
        None => Ok(names),
    }
}

/// The annotation adds to the rule. A slip in it is a warning, and the other names still count.
fn depends_on(namespace: &Namespace, rule: Option<&Rule>) -> (Vec<String>, Option<String>) {
    let annotated = namespace.annotations.get(DEPENDS_ON).map(String::as_str);
    let warning = dependencies(annotated.into_iter())
        .err()
        .map(|cause| format!("annotation {DEPENDS_ON}: {cause}"));
    // A rule for `staging*` may well name `staging-data`, which is no cycle of that namespace's making.
    let from_rule = rule
        .iter()
        .flat_map(|rule| &rule.depends_on)
        .filter(|name| **name != namespace.name);
    let mut names = names_in(from_rule.map(String::as_str).chain(annotated));
    names.retain(|name| is_valid_name(name));
    (names, warning)
}

fn deciding_annotations(namespace: &Namespace) -> String {
    let schedule = namespace.annotations.get(SCHEDULE).map_or("", |text| text.trim());
    let idle_after = namespace.annotations.get(IDLE_AFTER).map_or("", |text| text.trim());
    let dry_run = if namespace.asks_for_a_dry_run() { DRY_RUN } else { "" };
    fingerprint(format!(
        "{schedule}\n{}{idle_after}{dry_run}",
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

fn is_meant_to_spare(key: &str) -> bool {
    matches!(
        nearest(last_part(key), KNOWN_ANNOTATIONS).first(),
        Some(&(EXCLUDE | DRY_RUN))
    )
}

fn describe_unknown(key: &str) -> String {
    format!(
        "unknown annotation `{key}`{}",
        did_you_mean(last_part(key), KNOWN_ANNOTATIONS)
    )
}
