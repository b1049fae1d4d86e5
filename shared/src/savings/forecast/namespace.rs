//! One namespace's month: what its workloads request, what of that would sleep, and why the rest would not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use chrono::TimeDelta;

use super::{Hindrance, USUAL_HOURS};
use crate::config::{Policy, Scope, workloads};
use crate::model::status::advice::{Advice, Verdict};
use crate::model::{Labels, Namespace, Ref, Resources, Skip, Time, Workload};
use crate::planner::{Week, WorkloadIndex, Workloads};
use crate::savings::{hours, requests};
use crate::schedule::{Schedule, Timetable};

const MONTH_HOURS: f64 = 730.0;
const HORIZON: TimeDelta = TimeDelta::weeks(4);

/// One namespace whose month is to be assessed.
pub(crate) struct Subject<'a> {
    pub namespace: &'a Namespace,
    pub policy: &'a Policy,
    /// As they are by day.
    pub listing: Workloads,
    pub advice: Vec<Advice>,
}

/// What would not be saved, in resource-hours a month.
pub(crate) struct Miss {
    pub hindrance: Hindrance,
    /// `None` for the whole namespace.
    pub workload: Option<Ref>,
    pub hours: Resources,
    pub reason: String,
}

/// One namespace's forecast, in resource-hours a month.
pub(crate) struct Prospect {
    pub name: String,
    pub labels: Labels,
    pub requested: Resources,
    pub saved: Resources,
    pub misses: Vec<Miss>,
}

/// How many of a month's hours a namespace sleeps, and each group with its own hours.
pub(crate) struct Sleep {
    own: f64,
    own_hours: BTreeMap<String, f64>,
    /// On `USUAL_HOURS`, for what has no schedule that it could follow.
    usual: f64,
}

fn hours_asleep(timetable: &Timetable, range: &Range<Time>) -> f64 {
    let asleep: TimeDelta = timetable
        .asleep(range.clone())
        .into_iter()
        .map(|span| span.end - span.start)
        .sum();
    MONTH_HOURS * hours(asleep) / hours(range.end - range.start)
}

/// For each subject, with its night work and all that depends on it.
pub(crate) fn sleeps(subjects: &[Subject<'_>], now: Time) -> Vec<Sleep> {
    let range = now..now + HORIZON;
    let usual = Schedule::parse_inline(&format!("{USUAL_HOURS} UTC"));
    let usual = usual.map_or(0.0, |schedule| hours_asleep(&Timetable::single("", schedule), &range));
    let mut dependents: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, subject) in subjects.iter().enumerate() {
        for name in &subject.policy.depends_on {
            dependents.entry(name).or_default().push(position);
        }
    }
    let week =
        |subject: &Subject<'_>, timetable: Option<&Timetable>| Week::by_schedule(timetable, &subject.listing, &range);
    let weeks: Vec<Timetable> = subjects
        .iter()
        .map(|it| week(it, it.policy.timetable()).timetable)
        .collect();

    let sleep = |subject: &Subject<'_>| {
        let mut needed_by = BTreeSet::new();
        let mut open = vec![subject.namespace.name.as_str()];
        while let Some(name) = open.pop() {
            for position in dependents.get(name).into_iter().flatten() {
                if needed_by.insert(*position) {
                    open.push(&subjects[*position].namespace.name);
                }
            }
        }
        let length = |timetable: Option<&Timetable>| {
            let mut together = week(subject, timetable).timetable;
            together
                .schedules
                .extend(needed_by.iter().flat_map(|position| weeks[*position].schedules.clone()));
            hours_asleep(&together, &range)
        };
        let own_hours = workloads::own_schedules(&subject.policy.workloads).into_iter();
        Sleep {
            own: length(subject.policy.timetable()),
            own_hours: own_hours
                .map(|(name, timetable)| (name.into(), length(Some(timetable))))
                .collect(),
            usual,
        }
    };
    subjects.iter().map(sleep).collect()
}

pub(crate) fn assess(subject: &Subject<'_>, sleep: &Sleep) -> Prospect {
    let workloads = &subject.listing.workloads;
    let mut prospect = Prospect {
        name: subject.namespace.name.clone(),
        labels: subject.namespace.labels.clone(),
        requested: requests::with_pods(workloads).map(Workload::usage).sum::<Resources>() * MONTH_HOURS,
        saved: Resources::default(),
        misses: vec![],
    };
    let (hindrance, reason) = match &subject.policy.scope {
        Scope::Scheduled(_) | Scope::OnDemand(_) => {
            add_workloads(&mut prospect, subject, |it| match &it.settings.schedule {
                Some(name) => sleep.own_hours.get(name).copied().unwrap_or_default(),
                None => sleep.own,
            });
            return prospect;
        }
        Scope::Unmanaged | Scope::FollowsUsers | Scope::WakeOnly(_) => {
            (Hindrance::NoSchedule, "it has no schedule".into())
        }
        Scope::Broken(cause) => (Hindrance::NoSchedule, cause.clone()),
        Scope::Excluded(why) => (Hindrance::Skipped, why.to_string()),
    };
    // What a schedule would save there is one miss, and what would still stand in the way is listed beside it.
    add_workloads(&mut prospect, subject, |_| sleep.usual);
    let hours = std::mem::take(&mut prospect.saved);
    if hindrance == Hindrance::Skipped {
        prospect.misses.clear();
    }
    if !hours.is_zero() {
        prospect.misses.push(Miss {
            hindrance,
            workload: None,
            hours,
            reason,
        });
    }
    prospect
}

fn add_workloads(prospect: &mut Prospect, subject: &Subject<'_>, hours_asleep: impl Fn(&Workload) -> f64) {
    let index = WorkloadIndex::new(&subject.listing);
    let reverted = subject
        .advice
        .iter()
        .filter(|advice| advice.verdict == Verdict::Reverted);
    let reverted: HashMap<&Ref, &str> = reverted.map(|advice| (&advice.id, advice.reason.as_str())).collect();
    for workload in subject.listing.workloads.iter().filter(|it| it.replicas_saved() > 0) {
        let length = hours_asleep(workload);
        let hours = workload.saving() * length;
        let undone = workload
            .target
            .iter()
            .chain([&workload.id])
            .find_map(|id| reverted.get(id));
        let (hindrance, reason) = match (index.skip(workload), undone) {
            _ if length == 0.0 => continue,
            // Another workload sleeps in its place, or says why not.
            (Some(Skip::ScaledBy(_)), _) => continue,
            (Some(Skip::Excluded(_)), _) if index.scaler(workload).is_some() => continue,
            (Some(Skip::Owned(owner)), _) if index.get(&owner).is_some_and(|it| !it.requests.is_zero()) => continue,
            (Some(skip), _) if skip != Skip::RollingOut => (Hindrance::Skipped, skip.to_string()),
            (_, Some(reason)) => (Hindrance::GitOps, reason.to_string()),
            _ if hours.is_zero() => (Hindrance::NoRequests, "it has no requests".into()),
            _ => {
                prospect.saved += hours;
                continue;
            }
        };
        prospect.misses.push(Miss {
            hindrance,
            workload: Some(workload.id.clone()),
            hours,
            reason,
        });
    }
}
