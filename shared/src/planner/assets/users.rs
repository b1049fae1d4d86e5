//! The namespaces that use an asset, and what each is doing.

use std::collections::BTreeMap;

use crate::model::asset::{AssetKind, USERS_TAG};
use crate::model::namespace::is_valid_name;
use crate::model::status::State;
use crate::model::text::{did_you_mean, shorten};
use crate::model::{Invalid, Time};
use crate::planner::goal::intent::Goal;
use crate::planner::groups::Groups;
use crate::planner::input::plan_input::PlanInput;
use crate::record::{Record, Stage};

/// A namespace that uses an asset, reduced to what bears on the asset's sleep.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct User {
    /// It has a schedule by which it sleeps at times, or is asleep anyway.
    pub has_a_bedtime: bool,
    /// Some part of it is awake, or is about to be.
    pub is_awake: bool,
    pub wakes_at: Option<Time>,
    /// Its sleep could not turn something off, or something was scaled back up.
    pub has_pods_left: bool,
    pub is_dry_run: bool,
}

impl User {
    /// A sleep counts once it is stored, since it may yet wait for a Job. In a preview it counts once it is due.
    pub(crate) fn of(record: &Record, input: &PlanInput<'_>, is_preview: bool) -> Self {
        let PlanInput { now, policy, .. } = *input;
        let sleeps_at_times = policy
            .timetable()
            .is_some_and(|it| !it.is_awake(now) || it.next(now, State::Asleep).is_some());
        let mut user = Self {
            has_a_bedtime: sleeps_at_times || !record.is_at_rest(),
            is_dry_run: policy.dry_run,
            ..Self::default()
        };
        for (group, intent) in Groups::of(record, input).with_workloads() {
            let is_stored = group.sleep.phase == State::Asleep || group.sleep.dry_run.meter.is_some() || is_preview;
            let until = match intent.goal {
                Goal::Asleep { until } | Goal::Stay { until } if is_stored => until,
                Goal::DryRun if is_stored => group.scope.next(now, State::Awake),
                _ => {
                    user.is_awake = true;
                    continue;
                }
            };
            user.wakes_at = user.wakes_at.into_iter().chain(until).min();
            let is_left = |stage: Stage| matches!(stage, Stage::Waiting | Stage::Stopping | Stage::LeftRunning);
            user.has_pods_left |=
                !group.sleep.unread.is_empty() || group.sleep.entries.iter().any(|it| is_left(it.stage));
        }
        user
    }
}

/// The namespaces that an asset's tag names.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Users {
    /// Every namespace that has a bedtime.
    All,
    Named(Vec<String>),
}

/// Each word of a tag, as a cluster if it has one, and a namespace. RDS allows no commas in a tag, but EKS does.
fn words(tag: &str) -> impl Iterator<Item = (Option<&str>, String)> {
    let words = tag
        .split(|c: char| c.is_whitespace() || c == ',')
        .filter(|word| !word.is_empty());
    words.map(|word| match word.split_once('/') {
        Some((cluster, name)) => (Some(cluster), name.to_lowercase()),
        None => (None, word.to_lowercase()),
    })
}

/// Whether the tag is meant for this cluster. Every cluster of an account and region sees the same databases.
pub(crate) fn is_for(tag: &str, cluster: &str) -> bool {
    let is_withdrawn = words(tag).eq([(None, "none".into())]);
    let is_anothers =
        |(named, _): (Option<&str>, String)| named.is_some_and(|named| !named.eq_ignore_ascii_case(cluster));
    !is_withdrawn && (words(tag).next().is_none() || !words(tag).all(is_anothers))
}

impl Users {
    /// `has_peers` when the installation has other clusters, which may have namespaces of the same names.
    pub(crate) fn parse(tag: &str, kind: AssetKind, cluster: &str, has_peers: bool) -> Result<Self, Invalid> {
        let mut names = Vec::new();
        for (named, name) in words(tag) {
            match named {
                _ if !is_valid_name(&name) => {
                    return Err(format!(
                        "`{}` in its tag {USERS_TAG} is not a namespace's name",
                        shorten(&name, 100)
                    )
                    .into());
                }
                Some(other) if !other.eq_ignore_ascii_case(cluster) => {
                    return Err(format!(
                        "its tag {USERS_TAG} also names the cluster {other}, and it can follow only one"
                    )
                    .into());
                }
                None if has_peers && kind.is_database() => {
                    return Err(
                        format!("its tag {USERS_TAG} must say which cluster it means, as in {cluster}/{name}").into(),
                    );
                }
                _ => names.push(name),
            }
        }
        match names.as_slice() {
            [] => Err(format!("its tag {USERS_TAG} is empty; name its namespaces, or write `all`").into()),
            [only] if only == "all" => Ok(Self::All),
            _ => Ok(Self::Named(names)),
        }
    }

    /// For an installation that only wakes the asset, and may have another name for its cluster.
    pub(crate) fn parse_for_any_cluster(tag: &str) -> Result<Self, Invalid> {
        let names: Vec<String> = words(tag).map(|(_, name)| name).collect();
        Self::parse(&names.join(" "), AssetKind::NodeGroup, "", false)
    }

    pub(crate) fn includes(&self, name: &str, user: &User) -> bool {
        match self {
            Self::All => user.has_a_bedtime,
            Self::Named(names) => names.iter().any(|it| it == name),
        }
    }

    /// The namespaces that use the asset. An unknown name is an error, as it may be a typo for one that is awake.
    pub(super) fn among<'a>(&self, namespaces: &'a BTreeMap<&str, User>) -> Result<Vec<(&'a str, &'a User)>, Invalid> {
        if let Self::Named(names) = self
            && let Some(name) = names.iter().find(|name| !namespaces.contains_key(name.as_str()))
        {
            let hint = did_you_mean(name, namespaces.keys().copied());
            return Err(format!("its tag {USERS_TAG} names {name}, which does not exist{hint}").into());
        }
        Ok(namespaces
            .iter()
            .map(|(name, user)| (*name, user))
            .filter(|(name, user)| self.includes(name, user))
            .collect())
    }
}
