//! When a node group or a database should sleep. The rest of the planner then treats it as it does a namespace.

mod clients;
mod pods;
mod surroundings;
#[cfg(test)]
mod tests;
mod users;

use chrono::TimeDelta;

use crate::config::{Policy, Scope};
use crate::model::Time;
use crate::model::actor::Holder;
use crate::model::asset::{Asset, AssetKind, DRY_RUN_TAG, Status};
use crate::model::status::State;
use crate::model::time::{format_duration, in_utc};
use crate::record::{AutomaticHold, Awaited, Record, Stage};
use crate::schedule::{Schedule, Timetable, Window, Zone};
pub(crate) use surroundings::Surroundings;
pub(crate) use users::is_for;
pub(crate) use users::{User, Users};

/// The group that the rest of the cluster needs wakes this much before the others.
const FIRST_UP: TimeDelta = TimeDelta::minutes(5);
/// The hold of a namespace that is awake has no end of its own. It needs one only until the asset's wake has begun.
const HOLD: TimeDelta = TimeDelta::hours(1);

/// One asset, and all that decides whether it sleeps.
pub(crate) struct AssetInput<'a> {
    pub kind: AssetKind,
    /// `None` when AWS could not be asked.
    pub asset: Option<&'a Asset>,
    pub record: &'a Record,
    /// Or what is wrong with its tag.
    pub users: Result<Users, String>,
    pub is_for_whole_cluster: bool,
    /// Why this installation may only wake it.
    pub restraint: Option<String>,
    pub installation: &'a str,
    pub now: Time,
}

/// What is decided about an asset before it is planned as a namespace is.
pub(crate) struct AssetDecision {
    pub scope: Scope,
    pub dry_run: bool,
    pub need: Option<AutomaticHold>,
    /// A fault in its tag, or in what it is, that keeps it from ever sleeping.
    pub fault: Option<String>,
    /// It would sleep if nothing on its nodes stood in the way, and those have not been read.
    pub needs_scene: bool,
    /// It would sleep if no pod in its namespaces stood in the way, and those have not been read.
    pub needs_pods: bool,
}

impl AssetDecision {
    fn of(scope: Scope) -> Self {
        Self {
            scope,
            dry_run: false,
            need: None,
            fault: None,
            needs_scene: false,
            needs_pods: false,
        }
    }

    pub(crate) fn apply(self, policy: &mut Policy, record: &mut Record) {
        policy.scope = self.scope;
        policy.dry_run = self.dry_run;
        record.holds.automatic = Vec::from_iter(self.need);
    }
}

/// What its namespaces ask of an asset.
enum Demand<'a> {
    Now(&'a str),
    At(Time, &'a str),
    None,
}

fn demand<'a>(users: &[(&'a str, &User)], now: Time) -> Demand<'a> {
    if let Some((name, _)) = users.iter().find(|(_, user)| user.is_awake) {
        return Demand::Now(name);
    }
    match users
        .iter()
        .filter_map(|(name, user)| Some((user.wakes_at?, *name)))
        .min()
    {
        Some((at, name)) if at <= now => Demand::Now(name),
        Some((at, name)) => Demand::At(at, name),
        None => Demand::None,
    }
}

pub(crate) fn rule(matter: &AssetInput<'_>, around: &Surroundings<'_>) -> AssetDecision {
    let AssetInput { kind, record, now, .. } = *matter;
    let users = matter.users.clone().and_then(|users| users.among(&around.namespaces));
    let users = match users {
        Ok(users) if users.is_empty() => {
            return AssetDecision::of(Scope::Excluded("no namespace with a bedtime uses it".into()));
        }
        Ok(users) => users,
        Err(fault) => {
            return AssetDecision {
                fault: Some(fault.clone()),
                ..AssetDecision::of(Scope::Excluded(fault))
            };
        }
    };
    let lead = kind.lead()
        + if matter.is_for_whole_cluster {
            FIRST_UP
        } else {
            TimeDelta::zero()
        };
    let need = |name: &str, from: Option<Time>, until: Time| AutomaticHold {
        holder: Holder::Dependent(name.into()),
        at: from.unwrap_or(now),
        until,
        from,
        installation: matter.installation.into(),
    };
    let demand = demand(&users, now);
    let never = Timetable::single("", Schedule::awake_in(vec![Window::NEVER], Zone::UTC));
    let mut ruling = AssetDecision::of(matter.restraint.clone().map_or(Scope::Scheduled(never), Scope::Broken));
    ruling.dry_run =
        users.iter().any(|(_, user)| user.is_dry_run) || matter.asset.is_some_and(|it| it.says_yes_to(DRY_RUN_TAG));
    // A hold ends the sleep whichever installation began it. By day none is stored, which spares the record a write.
    let is_under_way = record.sleep.phase == State::Asleep || record.sleep.dry_run.meter.is_some();
    ruling.need = match demand {
        Demand::Now(name) if is_under_way => Some(need(name, None, now + HOLD)),
        Demand::Now(name) => {
            return AssetDecision {
                fault: hindrance(matter),
                ..AssetDecision::of(Scope::Excluded(format!("{name} is awake")))
            };
        }
        Demand::At(at, name) => Some(need(name, Some(at - lead), at + HOLD)),
        Demand::None => None,
    };
    let is_to_be_turned_off = |stage: Stage| matches!(stage, Stage::Waiting | Stage::Stopping);
    let has_a_write_left = record
        .sleep
        .entries
        .iter()
        .any(|entry| is_to_be_turned_off(entry.stage));
    let may_have_landed = matter
        .asset
        .is_none_or(|it| it.is_off() || it.status == Status::Changing);
    if matter.restraint.is_some() || (is_under_way && (!has_a_write_left || may_have_landed)) {
        return ruling;
    }

    let mut obstacle = hindrance(matter).or_else(|| passing_obstacle(matter, &demand, &users));
    if obstacle.is_none()
        && let Some(group) = matter.asset.filter(|_| !kind.is_database())
    {
        ruling.needs_scene = around.scene.is_none();
        obstacle = pods::obstacle(group, matter.is_for_whole_cluster, ruling.dry_run, around, now);
    }
    if obstacle.is_none()
        && kind.is_database()
        && let Ok(users) = &matter.users
    {
        ruling.needs_pods = around.pods.is_none();
        obstacle = clients::obstacle(users, ruling.dry_run, around);
    }
    match obstacle {
        Some(why) => AssetDecision {
            fault: hindrance(matter),
            needs_scene: ruling.needs_scene,
            needs_pods: ruling.needs_pods,
            ..AssetDecision::of(Scope::Excluded(why))
        },
        None => ruling,
    }
}

fn hindrance(matter: &AssetInput<'_>) -> Option<String> {
    matter.asset?.hindrance.clone()
}

fn passing_obstacle(matter: &AssetInput<'_>, demand: &Demand<'_>, users: &[(&str, &User)]) -> Option<String> {
    let Some(asset) = matter.asset else {
        return Some("AWS could not be asked about it".into());
    };
    if let Demand::At(at, name) = demand
        && *at - matter.now <= matter.kind.shortest_sleep()
    {
        return Some(format!(
            "{name} wakes at {}, which is within {}",
            in_utc(*at),
            format_duration(matter.kind.shortest_sleep())
        ));
    }
    if matter.record.sleep.phase == State::Waking {
        return Some("its last wake has not ended".into());
    }
    if matter.kind.is_database()
        && let Some((name, _)) = users.iter().find(|(_, user)| user.has_pods_left)
    {
        return Some(format!("something is left running in {name}"));
    }
    match &asset.status {
        _ if asset.is_off() => Some("someone else has it off, so it will not be woken".into()),
        Status::Running => None,
        Status::Busy(word) => Some(format!("AWS has it as {word}")),
        Status::Unreadable(cause) => Some(format!("it cannot be read: {cause}")),
        Status::Starting | Status::Stopping | Status::Stopped | Status::Changing => Some("AWS is changing it".into()),
    }
}

/// What its namespaces wait for, if it is not up. `record` is the asset's.
pub(crate) fn awaited(kind: AssetKind, asset: Option<&Asset>, record: &Record, now: Time) -> Option<Awaited> {
    let is_off = asset.is_some_and(Asset::is_off);
    let is_ours_to_wake = record.sleep.entries.iter().any(|entry| match entry.stage {
        Stage::LeftRunning => !kind.is_database() || asset.is_some_and(|it| it.status == Status::Starting),
        Stage::Lingering => is_off,
        stage => stage.may_be_off(),
    });
    let is_overdue =
        record.sleep.phase != State::Asleep && record.sleep.since.is_some_and(|since| now - since >= kind.patience());
    let failure = match &record.sleep.trouble {
        _ if !is_ours_to_wake && is_off && kind.is_database() => {
            Some("someone else stopped it, so ClusterNap does not start it".into())
        }
        _ if !is_ours_to_wake => return None,
        Some(trouble) if record.sleep.phase != State::Asleep => Some(trouble.clone()),
        _ => is_overdue.then(|| format!("it has not come up in {}", format_duration(kind.patience()))),
    };
    Some(Awaited {
        namespace: record.namespace.clone(),
        is_mutual: false,
        failure,
    })
}

/// Writes into a namespace's record which of its assets are not up. One that sleeps on waits for none.
pub(crate) fn note_awaited(record: &mut Record, assets: &[Awaited], is_to_wake: bool, now: Time) {
    let was_waiting = record.waits.has_an_asset();
    record.waits.awaited.retain(|it| !it.is_asset());
    if is_to_wake {
        record.waits.awaited.extend_from_slice(assets);
    }
    if was_waiting && !record.waits.has_an_asset() {
        record.waits.assets_up_at = Some(now);
    }
}
