//! What the weekly digest tells a platform team besides the savings: late mornings, and the longest holds.

use std::collections::HashMap;
use std::ops::Range;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{cost, hours};
use crate::config::{Config, Pricing};
use crate::model::status::Summary;
use crate::model::{Actor, Time};

/// A namespace that is ready within a tick of the start of its hours is on time.
const GRACE: TimeDelta = TimeDelta::minutes(1);
/// Shorter holds are not kept, as CI jobs place thousands.
const SHORTEST_HOLD: TimeDelta = TimeDelta::hours(1);

/// The start or the end of a wake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WakeMark {
    /// `CLUSTER/NAMESPACE`.
    pub place: String,
    pub at: Time,
    /// For the start of a scheduled wake: when the namespace's hours begin. `None` when it has become ready.
    pub hours_begin: Option<Time>,
}

/// How many scheduled wakes were ready when their hours began.
#[derive(Debug, Default, PartialEq)]
pub struct Mornings {
    /// All the scheduled wakes.
    pub count: usize,
    /// Each namespace that was late, with how often. The most often come first.
    pub late: Vec<(String, usize)>,
}

impl Mornings {
    /// Counts the mornings whose hours begin in `week`. `marks` are the oldest first.
    pub(crate) fn of(marks: &[WakeMark], week: &Range<Time>) -> Self {
        let mut ready: HashMap<&str, Vec<Time>> = HashMap::new();
        for mark in marks.iter().filter(|mark| mark.hours_begin.is_none()) {
            ready.entry(&mark.place).or_default().push(mark.at);
        }
        let mut count = 0;
        let mut late: HashMap<String, usize> = HashMap::new();
        for mark in marks {
            let Some(due) = mark.hours_begin.filter(|due| week.contains(due)) else {
                continue;
            };
            count += 1;
            let mut times = ready.get(mark.place.as_str()).into_iter().flatten();
            if !times.any(|time| (mark.at..=due + GRACE).contains(time)) {
                *late.entry(mark.place.clone()).or_default() += 1;
            }
        }
        let mut late = Vec::from_iter(late);
        late.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
        Self { count, late }
    }

    /// How many were ready on time.
    pub fn on_time(&self) -> usize {
        self.count - self.late.iter().map(|(_, times)| times).sum::<usize>()
    }
}

/// One holder's unbroken hold on a namespace, however often it was extended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldSpan {
    /// The holder.
    pub by: Actor,
    /// When it was first seen.
    pub from: Time,
    /// When it ended, or is due to.
    pub until: Time,
    /// What it is for.
    pub reason: Option<String>,
}

/// Follows the holds of people and CI jobs from one status to the next. Returns those in force, and the long ones that
/// have ended.
pub(crate) fn follow_holds(before: &[HeldSpan], summary: &Summary, now: Time) -> (Vec<HeldSpan>, Vec<HeldSpan>) {
    let mut ended = before.to_vec();
    let mut in_force = Vec::new();
    for hold in summary.holds.iter().filter(|hold| !hold.automatic) {
        let earlier = ended.extract_if(.., |span| span.by == hold.by).next();
        in_force.push(HeldSpan {
            by: hold.by.clone(),
            from: earlier.map_or(now, |span| span.from),
            until: hold.until,
            reason: hold.reason.clone(),
        });
    }
    for span in &mut ended {
        span.until = span.until.min(now);
    }
    ended.retain(|span| span.until - span.from >= SHORTEST_HOLD);
    (in_force, ended)
}

/// A hold, and what it cost within one week.
#[derive(Debug)]
pub struct CostlyHold {
    /// `CLUSTER/NAMESPACE`.
    pub place: String,
    /// The hold.
    pub span: HeldSpan,
    /// How long it kept the namespace awake when its schedule would have had it asleep.
    pub extra: TimeDelta,
    /// What the namespace's requests cost in that time. `None` if they are not known.
    pub cost: Option<f64>,
}

impl CostlyHold {
    /// Returns `None` for a hold that made no difference in this week.
    pub(crate) fn of(
        span: HeldSpan,
        summary: &Summary,
        config: &Config,
        pricing: &Pricing,
        week: &Range<Time>,
    ) -> Option<Self> {
        let during = span.from.max(week.start)..span.until.min(week.end);
        if during.is_empty() || summary.dry_run {
            return None;
        }
        let sleeps = config.policy_of(summary).timetable()?.asleep(during);
        let extra: TimeDelta = sleeps.iter().map(|sleep| sleep.end - sleep.start).sum();
        let prices = pricing.of(&summary.cluster).prices_at(summary.rate.as_ref());
        (extra >= SHORTEST_HOLD).then(|| Self {
            place: format!("{}/{}", summary.cluster, summary.name),
            cost: summary.requests.map(|requests| cost(requests * hours(extra), &prices)),
            span,
            extra,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::status::HoldStatus;
    use crate::model::time::at;

    #[test]
    fn a_morning_is_on_time_only_if_its_own_wake_was_ready_by_then() {
        let mark = |place: &str, time: &str, due: Option<&str>| WakeMark {
            place: place.into(),
            at: at(&format!("2027-01-{time}")),
            hours_begin: due.map(|due| at(&format!("2027-01-{due}"))),
        };
        let marks = [
            mark("before", "03T07:50", Some("03T08:00")),
            mark("never", "04T02:00", None),
            mark("quick", "04T07:50", Some("04T08:00")),
            mark("slow", "04T07:50", Some("04T08:00")),
            mark("never", "04T07:50", Some("04T08:00")),
            mark("quick", "04T08:01", None),
            mark("slow", "04T08:02", None),
            mark("slow", "05T07:50", Some("05T08:00")),
        ];
        let mornings = Mornings::of(&marks, &(at("2027-01-04T00:00")..at("2027-01-11T00:00")));
        assert_eq!((mornings.count, mornings.on_time()), (4, 1));
        assert_eq!(mornings.late, [("slow".into(), 2), ("never".into(), 1)]);
    }

    #[test]
    fn an_extended_hold_is_one_hold_and_ends_when_it_is_seen_to() {
        let held = |until: &str| Summary {
            holds: vec![HoldStatus {
                by: Actor::Named("sam".into()),
                until: at(until),
                reason: None,
                automatic: false,
            }],
            ..Summary::default()
        };
        let (first, _) = follow_holds(&[], &held("2027-01-04T22:00"), at("2027-01-04T20:00"));
        let (extended, ended) = follow_holds(&first, &held("2027-01-05T06:00"), at("2027-01-04T21:30"));
        assert_eq!(ended, []);
        let (left, ended) = follow_holds(&extended, &Summary::default(), at("2027-01-05T01:00"));
        assert_eq!(
            (left.len(), ended[0].from, ended[0].until),
            (0, at("2027-01-04T20:00"), at("2027-01-05T01:00"))
        );
        assert_eq!(follow_holds(&first, &Summary::default(), at("2027-01-04T20:30")).1, []);
    }
}
