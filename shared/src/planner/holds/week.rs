//! A namespace's real week: its schedule, with all that is known today to change it.

use std::ops::Range;
use std::sync::Arc;

use super::cronjobs::{CronWake, LEAD};
use crate::config::Scope;
use crate::model::Time;
use crate::model::time::{format_duration, in_utc};
use crate::planner::input::plan_input::PlanInput;
use crate::planner::input::workloads::Workloads;
use crate::record::Record;
use crate::schedule::{Exception, Schedule, Timetable, Window, Zone};

/// Enough for a run every quarter of an hour for a month. Later ones are left out.
const MOST_RUNS: usize = 3000;

/// The hours that a namespace will really keep, with its holds, CronJobs and dependents.
pub struct Week {
    /// Its schedules, with those changes.
    pub timetable: Timetable,
    /// What it is made of, and what may still change it.
    pub notes: Vec<String>,
}

impl Week {
    pub(crate) fn always(zone: Zone, why: &str) -> Self {
        Self {
            timetable: Timetable::single("", Schedule::awake_in(vec![Window::ALWAYS], zone)),
            notes: vec![format!("It does not sleep: {why}")],
        }
    }

    pub(crate) fn of(record: &Record, input: &PlanInput<'_>, listing: &Workloads, range: &Range<Time>) -> Self {
        let PlanInput { now, policy, pause, .. } = *input;
        let always = |why: &str| Self::always(policy.zone(), why);
        let timetable = match &policy.scope {
            Scope::Unmanaged => return always("it has no schedule"),
            Scope::Excluded(why) => return always(&why.to_string()),
            Scope::Broken(why) | Scope::WakeOnly(why) => return always(why),
            _ if policy.dry_run => return always("it is a dry run"),
            Scope::Scheduled(timetable) | Scope::OnDemand(timetable) => timetable.clone(),
            Scope::FollowsUsers => Timetable::single(
                "that of its namespaces",
                Schedule::awake_in(vec![Window::NEVER], Zone::UTC),
            ),
        };
        let mut week = Self {
            notes: vec![format!("Its schedule is {}", timetable.name)],
            timetable,
        };
        if let Some(sleep) = record.holds.live_manual_sleep(now) {
            week.notes
                .push(format!("{} put it to sleep until {}", sleep.by, in_utc(sleep.until)));
            for schedule in &mut week.timetable.schedules {
                let schedule = Arc::make_mut(schedule);
                let during = sleep.issued..sleep.until + schedule.wake_early;
                schedule.exceptions.push(Exception { awake: false, during });
            }
        }
        for hold in record.holds.live(now) {
            week.notes.push(format!("Kept awake by {}", hold.sentence()));
            week.keep_awake(vec![range.start.min(now)..hold.until]);
        }
        if pause.paused {
            week.notes.push(format!("{} has paused the cluster", pause.by));
            let is_asleep = record.must_restore() && !pause.wake;
            let start = if is_asleep {
                record.sleep.wake_at.unwrap_or(range.end)
            } else {
                range.start.min(now)
            };
            week.keep_awake(vec![start..pause.until.unwrap_or(range.end)]);
        }
        week.add_runs(listing, range);
        if let Some(length) = policy.idle_after {
            week.notes.push(format!(
                "It also stays awake for {} after each wake, deploy or request",
                format_duration(length)
            ));
        }
        week
    }

    /// With no holds and no pause, which pass. `None` is always awake.
    pub(crate) fn by_schedule(timetable: Option<&Timetable>, listing: &Workloads, range: &Range<Time>) -> Self {
        let Some(timetable) = timetable else {
            return Self::always(Zone::UTC, "it has no schedule");
        };
        let mut week = Self {
            timetable: timetable.clone(),
            notes: vec![],
        };
        week.add_runs(listing, range);
        week
    }

    fn add_runs(&mut self, listing: &Workloads, range: &Range<Time>) {
        for workload in &listing.workloads {
            let Some(Ok(work)) = CronWake::of(workload) else {
                continue;
            };
            let runs = work.cron.runs_from(range.start);
            let spans = runs.take(MOST_RUNS).map(|run| run - LEAD..run + work.length);
            self.keep_awake(spans.take_while(|span| span.start < range.end).collect());
            self.notes.push(format!(
                "It wakes for each run of {}, for at most {}",
                workload.id,
                format_duration(work.length)
            ));
        }
    }

    fn keep_awake(&mut self, spans: Vec<Range<Time>>) {
        let mut schedule = Schedule::awake_in(vec![Window::NEVER], self.timetable.zone());
        schedule.exceptions = spans
            .into_iter()
            .map(|during| Exception { awake: true, during })
            .collect();
        self.timetable.schedules.push(Arc::new(schedule));
    }

    pub(crate) fn add_dependent(&mut self, name: &str, week: Self) {
        self.timetable.schedules.extend(week.timetable.schedules);
        self.notes.push(format!("It is awake whenever {name} is"));
    }
}
