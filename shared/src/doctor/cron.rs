//! A CronJob that misses a run while suspended starts it as soon as it is resumed.

use chrono::TimeDelta;

use super::{Finding, Severity, place};
use crate::model::{Time, Workload};
use crate::schedule::cron::Cron;
use crate::schedule::{Timetable, Zone};

/// Long enough to meet a monthly job.
const LOOK_AHEAD: TimeDelta = TimeDelta::days(35);

/// The first time that a cron expression fires during a sleep.
pub fn first_run_asleep(expression: &str, zone: &Zone, timetable: &Timetable, now: Time) -> Option<Time> {
    let cron = Cron::new(expression, zone.clone()).ok()?;
    timetable.asleep(now..now + LOOK_AHEAD).into_iter().find_map(|sleep| {
        let next = cron.first_from(sleep.start)?;
        (next < sleep.end).then_some(next)
    })
}

pub fn late_start(workload: &Workload, timetable: &Timetable, now: Time) -> Option<Finding> {
    let spec = workload.cron.as_ref().filter(|spec| !spec.has_deadline)?;
    let zone: Zone = spec.zone.as_deref().map_or(Ok(Zone::UTC), str::parse).ok()?;
    let missed = first_run_asleep(&spec.expression, &zone, timetable, now)?;
    let message = format!(
        "{} is due at {} {zone}, during a sleep, and will then run late, at the wake. Set spec.startingDeadlineSeconds to skip the missed run, or exclude it",
        place(workload),
        zone.show(missed),
    );
    Some(Finding::new("cronjob-fires-at-wake", Severity::Warning, message))
}
