//! Which scale-back-ups will repeat. They stay a problem by day, which is when someone can fix them.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;

use crate::config::{Policy, workloads};
use crate::model::status::advice::{Advice, Verdict};
use crate::model::status::{State, Summary};
use crate::model::{Ref, Time, Workload};
use crate::planner::input::workloads::Workloads;
use crate::planner::limits::NAMED;
use crate::schedule::Timetable;

/// Longer than the interval at which a deployer usually corrects drift.
const PROOF: TimeDelta = TimeDelta::hours(1);

/// The workloads whose hours have a sleep in them. In a namespace that is excluded or always awake, there are none.
pub(crate) fn ever_sleeping<'a>(listing: &'a Workloads, policy: &Policy, now: Time) -> HashSet<&'a Ref> {
    let Some(timetable) = policy.timetable() else {
        return HashSet::new();
    };
    let has_a_sleep = |it: &Timetable| !it.is_awake(now) || it.next(now, State::Asleep).is_some();
    let own_hours = workloads::own_schedules(&policy.workloads).into_iter();
    let mut by_schedule: HashMap<Option<&str>, bool> =
        own_hours.map(|(name, it)| (Some(name), has_a_sleep(it))).collect();
    by_schedule.insert(None, has_a_sleep(timetable));
    let sleeps = |workload: &&Workload| by_schedule.get(&workload.settings.schedule.as_deref()) == Some(&true);
    listing
        .workloads
        .iter()
        .filter(sleeps)
        .map(|workload| &workload.id)
        .collect()
}

/// `summary` has those that were known before. Where the verdict is unknown, what was seen last night decides.
pub(crate) fn will_be_reverted(summary: &Summary, advice: &[Advice], sleepers: &HashSet<&Ref>, now: Time) -> Vec<Ref> {
    let has_slept_on = summary.state == State::Asleep && summary.since.is_some_and(|since| now - since > PROOF);
    let has_drifted = |id: &Ref| summary.warnings.iter().any(|it| it.drift && it.workload == *id);
    let repeats = |advice: &&Advice| match advice.verdict {
        Verdict::Reverted => true,
        Verdict::Unknown => has_drifted(&advice.id) || (summary.will_be_reverted.contains(&advice.id) && !has_slept_on),
        Verdict::Holds | Verdict::RevertedOnDeploy => false,
    };
    advice
        .iter()
        .filter(|advice| sleepers.contains(&advice.id))
        .filter(repeats)
        .take(NAMED)
        .map(|advice| advice.id.clone())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::at;

    #[test]
    fn it_stays_until_a_verdict_or_a_sleep_shows_it_fixed() {
        let id = Ref::new("Deployment", "web");
        for (verdict, was_known, state, expected) in [
            (Verdict::Reverted, false, State::Awake, 1),
            (Verdict::Holds, true, State::Awake, 0),
            (Verdict::Unknown, false, State::Awake, 0),
            (Verdict::Unknown, true, State::Awake, 1),
            (Verdict::Unknown, true, State::Asleep, 0),
        ] {
            let summary = Summary {
                state,
                since: Some(at("2027-01-04T20:00")),
                will_be_reverted: Vec::from_iter(was_known.then(|| id.clone())),
                ..Summary::default()
            };
            let advice = Advice {
                namespace: String::new(),
                id: id.clone(),
                verdict,
                managed_by: None,
                reason: String::new(),
                fixes: vec![],
                requests: Default::default(),
            };
            assert_eq!(
                will_be_reverted(&summary, &[advice], &HashSet::from([&id]), at("2027-01-04T22:00")).len(),
                expected,
                "{verdict}"
            );
        }
    }
}
