//! `wakeEarly: auto`: times each wake, and works out how early the next must begin.

use chrono::TimeDelta;

use crate::model::status::State;
use crate::planner::input::plan_input::PlanInput;
use crate::record::{Record, Sleep, TimedWake, WakeTimes};

/// Every day of a week, so that a slow Monday is still known on the next Monday.
const WAKES_KEPT: usize = 7;
/// A wake that takes longer has met a fault, and says nothing of the next wake.
const LONGEST_WAKE: TimeDelta = TimeDelta::hours(1);
/// `maxWaking` holds a wake back for at most this long. A wake that begins later still was missed by the ticks.
const LONGEST_DELAY: TimeDelta = TimeDelta::minutes(31);

/// Brings the wake times in a planned record up to date. `before` is the namespace's sleep as the plan found it.
pub(crate) fn learn(before: &Sleep, record: &mut Record, input: &PlanInput<'_>) {
    let Some(timetable) = input.policy.timetable().filter(|it| it.learns_wake_early()) else {
        return;
    };
    let (now, sleep, times) = (input.now, &record.sleep, &mut record.wake_times);
    if before.phase == State::Asleep && sleep.phase != State::Asleep && !before.entries.is_empty() {
        // It is timed from when it was due, so that the wait for a tick and for its turn count too.
        let due = before.wake_at.filter(|due| *due <= now && now - *due <= LONGEST_DELAY);
        times.current = Some(TimedWake {
            began: due.unwrap_or(now),
            was_due: due.is_some(),
        });
    }
    if sleep.phase == State::Asleep || sleep.was_stuck {
        times.current = None;
    }
    let is_ready = sleep.phase == State::Awake && sleep.trouble.is_none();
    if let Some(wake) = times.current.take_if(|_| is_ready) {
        note(times, now - wake.began, wake.was_due, timetable.wake_early());
    }
    let Some(minutes) = minutes_needed(&times.seconds).filter(|it| Some(*it) != times.early_minutes) else {
        return;
    };
    // A shorter time must not put back to sleep what has just woken early, so it waits until the hours have begun.
    let changed = timetable.with_learnt_wake_early(TimeDelta::minutes(minutes.into()));
    if changed.is_awake(now) == timetable.is_awake(now) {
        times.early_minutes = Some(minutes);
    }
}

/// A wake that someone asks for often finds its nodes still up. So it counts only if it shows that more time is needed.
fn note(times: &mut WakeTimes, length: TimeDelta, was_due: bool, wake_early: TimeDelta) {
    if length > LONGEST_WAKE || (!was_due && length <= wake_early) {
        return;
    }
    times.seconds.extend(u32::try_from(length.num_seconds()));
    let surplus = times.seconds.len().saturating_sub(WAKES_KEPT);
    times.seconds.drain(..surplus);
}

/// The longest recent wake and a quarter more, and a minute for a tick that comes late.
fn minutes_needed(seconds: &[u32]) -> Option<u32> {
    let longest = (*seconds.iter().max()?).min(LONGEST_WAKE.num_seconds() as u32);
    Some((longest + longest / 4).div_ceil(60) + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_recent_wake_decides() {
        let ten_minutes = TimeDelta::minutes(10);
        for (wakes, minutes) in [
            (&[][..], None),
            (&[(30, true)], Some(2)),
            (&[(720, true), (60, true)], Some(16)),
            (&[(30, false)], None),
            (&[(60, true), (720, false)], Some(16)),
            (&[(60, true), (4000, true)], Some(3)),
            (&[&[(720, true)], &[(60, true); 7][..]].concat(), Some(3)),
        ] {
            let mut times = WakeTimes::default();
            for (seconds, was_due) in wakes {
                note(&mut times, TimeDelta::seconds(*seconds), *was_due, ten_minutes);
            }
            assert_eq!(minutes_needed(&times.seconds), minutes, "{wakes:?}");
        }
    }
}
