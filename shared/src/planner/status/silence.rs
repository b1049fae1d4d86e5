//! Whether a namespace shows that nothing is ticking. A tick with nothing to do writes nothing, so only work that was
//! left undone can show it.

use chrono::TimeDelta;

use crate::config::Policy;
use crate::model::Time;
use crate::model::status::{Reason, State, Summary};
use crate::model::time::in_utc;

const MISSED_TICK_TIMEOUT: TimeDelta = TimeDelta::minutes(5);

/// For a cluster that is not paused.
pub fn missed_tick(summary: &Summary, policy: &Policy, now: Time) -> Option<String> {
    let then = now - MISSED_TICK_TIMEOUT;
    let is_long_unchanged = summary
        .since
        .max(summary.metadata.created)
        .is_some_and(|since| since < then);
    let due = summary.next.filter(|next| next.to == State::Awake && next.at < then);
    if let Some(wake) = due.filter(|_| summary.state == State::Asleep && summary.reason != Reason::Queued) {
        return Some(format!("{} was due to wake on {}", summary.name, in_utc(wake.at)));
    }
    let has_no_excuse = summary.holds.is_empty() && summary.waiting_for.is_empty() && summary.problems.is_empty();
    let goes_by_hours = !summary.dry_run && summary.idle_after.is_none();
    let timetable = policy.timetable()?;
    let is_late = summary.state == State::Awake && !timetable.is_awake(now) && !timetable.is_awake(then);
    (is_late && is_long_unchanged && has_no_excuse && goes_by_hours)
        .then(|| format!("{} should be asleep", summary.name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Scope;
    use crate::model::status::Transition;
    use crate::model::time::at;
    use crate::schedule::{Schedule, Timetable};

    #[test]
    fn work_that_is_five_minutes_late_shows_it() {
        let policy = Policy::of(Scope::Scheduled(Timetable::single(
            "",
            Schedule::parse_inline("08:00-20:00 UTC").unwrap(),
        )));
        for (state, dry_run, now, expected) in [
            (State::Awake, false, "2027-01-04T20:04", false),
            (State::Awake, false, "2027-01-04T20:06", true),
            (State::Awake, true, "2027-01-04T20:06", false),
            (State::Asleep, false, "2027-01-05T08:04", false),
            (State::Asleep, false, "2027-01-05T08:06", true),
        ] {
            let next = Some(Transition {
                at: at("2027-01-05T08:00"),
                to: State::Awake,
            });
            let summary = Summary {
                state,
                dry_run,
                next,
                since: Some(at("2027-01-04T08:00")),
                ..Summary::default()
            };
            assert_eq!(
                missed_tick(&summary, &policy, at(now)).is_some(),
                expected,
                "{state} {now}"
            );
        }
    }
}
