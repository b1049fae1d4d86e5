//! Keeps a namespace awake for those that depend on it, and tells each what it still waits for.
//!
//! Only a namespace's own reasons to be awake are passed on. Otherwise two that depend on each other would keep each
//! other awake for ever.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use chrono::TimeDelta;

use crate::config::Policy;
use crate::model::Time;
use crate::model::actor::Holder;
use crate::model::namespace::DEPENDS_ON;
use crate::model::status::State;
use crate::model::status::problem::Problem;
use crate::planner::goal::group::Group;
use crate::planner::goal::intent::intent;
use crate::planner::input::plan_input::PlanInput;
use crate::planner::status::next_change;
use crate::record::{AutomaticHold, Awaited, Record};

/// A hold for a dependent with no end in sight lasts this long, and is renewed before it runs out.
const OPEN_ENDED: TimeDelta = TimeDelta::hours(1);
const RENEWED_WITHIN: TimeDelta = TimeDelta::minutes(10);

/// One namespace that exists.
pub(crate) struct Member<'a> {
    pub record: &'a Record,
    pub input: PlanInput<'a>,
    /// Why its record cannot be read.
    pub damage: Option<String>,
}

/// What becomes of a dependent whose sleep is due.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Bedtime {
    /// It may yet wait for a Job, or turn out to be in use. So it holds its dependencies until it is asleep.
    Awaited,
    /// For a preview of where a run ends.
    Assumed,
}

/// What the other namespaces mean for one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Links {
    /// Each namespace that depends on this one, directly or not, and how long it holds it.
    pub dependents: BTreeMap<String, Tenure>,
    /// All that this one depends on, directly or not.
    pub dependencies: Vec<String>,
    /// It keeps some of those awake.
    pub holds_others: bool,
    pub awaits: Vec<Awaited>,
    pub problems: Vec<Problem>,
}

/// How long a dependent keeps its dependency awake.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tenure {
    None,
    Until(Time),
    OpenEnded,
}

/// The namespaces that have an `access.wake` list, and those that the file makes depend on such a namespace.
pub(crate) fn guarded<'a>(policies: impl Iterator<Item = (&'a str, &'a Policy)>) -> HashSet<String> {
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut open = Vec::new();
    for (name, policy) in policies {
        open.extend(policy.has_wake_list.then_some(name));
        for dependency in policy
            .depends_on
            .iter()
            .filter(|it| !policy.annotated_dependencies.contains(it))
        {
            dependents.entry(dependency).or_default().push(name);
        }
    }
    let mut guarded = HashSet::new();
    while let Some(name) = open.pop() {
        if guarded.insert(name.to_string()) {
            open.extend(dependents.remove(name).unwrap_or_default());
        }
    }
    guarded
}

/// Drops the dependencies that only an annotation names, where they are `guarded`.
/// Otherwise anyone who can annotate one namespace could keep any other awake.
pub(crate) fn enforce_wake_lists(policy: &mut Policy, guarded: &HashSet<String>) {
    let refused: Vec<String> = policy
        .annotated_dependencies
        .extract_if(.., |name| guarded.contains(name))
        .collect();
    if refused.is_empty() {
        return;
    }
    policy.depends_on.retain(|name| !refused.contains(name));
    let warning = format!(
        "annotation {DEPENDS_ON}: it cannot keep {} awake, because an `access.wake` list says who may; ask for `dependsOn` in the configuration file",
        refused.join(", ")
    );
    policy.warning = Some(
        policy
            .warning
            .take()
            .map_or(warning.clone(), |other| format!("{warning}. {other}")),
    );
}

/// What a namespace would do if nothing depended on it. `None` when it would sleep.
fn own_tenure(member: &Member<'_>) -> Option<Tenure> {
    let mut alone = member.record.clone();
    alone.holds.automatic.retain(|need| !need.holder.is_dependent());
    if !intent(&alone, &member.input).wakes() {
        return None;
    }
    alone.sleep.phase = State::Awake;
    Some(
        match next_change(&Group::of_namespace(&alone, &member.input), &member.input) {
            Some(end) if end.at > member.input.now && !member.input.policy.dry_run => Tenure::Until(end.at),
            _ => Tenure::OpenEnded,
        },
    )
}

/// All that `start` depends on, each with the namespace through which it was first reached.
fn reach<'a>(start: &'a str, members: &BTreeMap<&'a str, Member<'a>>) -> BTreeMap<&'a str, &'a str> {
    let mut reached = BTreeMap::new();
    let mut next = VecDeque::from([start]);
    while let Some(name) = next.pop_front() {
        for dependency in members.get(name).iter().flat_map(|it| &it.input.policy.depends_on) {
            if let Entry::Vacant(entry) = reached.entry(dependency.as_str()) {
                entry.insert(name);
                next.push_back(dependency);
            }
        }
    }
    reached
}

/// The way from `start` back to itself.
fn cycle(start: &str, reached: &BTreeMap<&str, &str>) -> Option<Vec<String>> {
    let mut way = vec![start.to_string()];
    let mut name = *reached.get(start)?;
    while name != start {
        way.push(name.into());
        name = reached.get(name)?;
    }
    way.push(start.into());
    way.reverse();
    Some(way)
}

fn hold_for<'a>(dependent: &Record, dependency: &'a Record) -> Option<&'a AutomaticHold> {
    dependency
        .holds
        .automatic
        .iter()
        .find(|need| matches!(&need.holder, Holder::Dependent(name) if *name == dependent.namespace))
}

/// Of two that depend on each other, one must sleep first. That is the one which has been keeping the other awake,
/// and if each has, the first by name.
fn sleeps_first(one: &Record, other: &Record) -> bool {
    hold_for(one, other).is_some() && (hold_for(other, one).is_none() || one.namespace < other.namespace)
}

/// Why waiting for it will not help.
fn failure(member: &Member<'_>) -> Option<String> {
    match member.record.sleep.phase {
        State::Asleep => None,
        State::Waking | State::Awake => member.damage.clone().or(member
            .record
            .sleeps()
            .filter(|sleep| sleep.phase != State::Asleep)
            .find_map(|sleep| sleep.trouble.clone())),
    }
}

fn is_up(record: &Record) -> bool {
    record.sleeps().all(|sleep| sleep.phase == State::Awake)
        && !record.all_entries().any(|entry| entry.stage.may_be_off())
}

/// The links of each namespace that has any.
pub(crate) fn link<'a>(members: &BTreeMap<&'a str, Member<'a>>, bedtime: Bedtime) -> BTreeMap<String, Links> {
    let dependents = members.iter().filter(|(_, it)| !it.input.policy.depends_on.is_empty());
    let reaches: BTreeMap<&str, _> = dependents.map(|(name, _)| (*name, reach(name, members))).collect();
    let mut known_tenures = BTreeMap::new();
    let mut tenure_of =
        |name: &'a str, member: &Member<'_>| *known_tenures.entry(name).or_insert_with(|| own_tenure(member));
    let mut links: BTreeMap<String, Links> = BTreeMap::new();
    for (name, reached) in &reaches {
        let Some(member) = members.get(name) else { continue };
        let mut own = Links::default();
        own.problems.extend(cycle(name, reached).map(Problem::DependencyCycle));
        for other in reached.keys().filter(|other| *other != name) {
            let Some(dependency) = members.get(other) else {
                own.problems.push(Problem::MissingDependency(other.to_string()));
                continue;
            };
            let is_mutual = reaches.get(other).is_some_and(|back| back.contains_key(name));
            // A run that its sleep has stopped waiting for still needs the databases.
            let is_working = member.record.sleep.phase != State::Asleep || member.record.sleep.deferral.is_some();
            let is_still_up = is_working
                && bedtime == Bedtime::Awaited
                && (!is_mutual || sleeps_first(member.record, dependency.record));
            let tenure = tenure_of(name, member).unwrap_or(if is_still_up { Tenure::OpenEnded } else { Tenure::None });
            links
                .entry(other.to_string())
                .or_default()
                .dependents
                .insert(name.to_string(), tenure);
            own.holds_others |= tenure != Tenure::None;
            // A dependency whose own sleep is due counts only once the hold on it is stored. Another run may be about
            // to begin that sleep.
            let is_held = hold_for(member.record, dependency.record).is_some_and(|need| member.input.now < need.until);
            let stays_up = is_held || tenure == Tenure::None || tenure_of(other, dependency).is_some();
            let failure = failure(dependency);
            if !is_up(dependency.record) || !stays_up || failure.is_some() {
                own.awaits.push(Awaited {
                    namespace: other.to_string(),
                    is_mutual,
                    failure,
                });
            }
            own.dependencies.push(other.to_string());
        }
        let entry = links.entry(name.to_string()).or_default();
        *entry = Links {
            dependents: std::mem::take(&mut entry.dependents),
            ..own
        };
    }
    links
}

/// Writes a namespace's links into its record.
pub(crate) fn note_links(record: &mut Record, input: &PlanInput<'_>, links: &Links) {
    let now = input.now;
    let mut before = BTreeMap::new();
    record.holds.automatic.retain(|need| {
        let Holder::Dependent(name) = &need.holder else {
            return true;
        };
        before.insert(name.clone(), need.clone());
        !links.dependents.contains_key(name) && need.installation != input.installation && now < need.until
    });
    // A namespace that nobody schedules never sleeps, and needs no record for that. If its last sleep was another
    // installation's, that installation may begin the next, and learns of these dependents only from their holds.
    let was_slept_by_another = record
        .sleeps()
        .any(|sleep| sleep.since.is_some() && sleep.installation != input.installation);
    let is_scheduled = input.policy.timetable().is_some() || was_slept_by_another;
    if !is_scheduled && record.sleep.phase == State::Awake {
        record.waits.awaited.retain(Awaited::is_asset);
        return;
    }
    for (name, tenure) in &links.dependents {
        let known = before.remove(name);
        let until = match (tenure, &known) {
            (Tenure::None, _) => continue,
            (Tenure::Until(end), _) => *end,
            (Tenure::OpenEnded, Some(known)) if (RENEWED_WITHIN..=OPEN_ENDED).contains(&(known.until - now)) => {
                known.until
            }
            (Tenure::OpenEnded, _) => now + OPEN_ENDED,
        };
        let new = AutomaticHold {
            holder: Holder::Dependent(name.clone()),
            at: now,
            until,
            from: None,
            installation: input.installation.into(),
        };
        record.holds.automatic.push(AutomaticHold {
            until,
            ..known.unwrap_or(new)
        });
    }
    record.holds.automatic.sort_by(|a, b| a.holder.cmp(&b.holder));
    record.waits.awaited.retain(Awaited::is_asset);
    record.waits.awaited.splice(..0, links.awaits.iter().cloned());
}
