//! Wakes a namespace for each run of a CronJob that has the annotation `clusternap/wake-for`.
//!
//! The next run is kept in the record as a hold that has yet to begin. So it is a recorded wake time like any other,
//! which needs no read of the CronJob and survives a broken configuration.

use std::collections::HashSet;

use chrono::{SubsecRound, TimeDelta};

use crate::model::holder::Holder;
use crate::model::namespace::WAKE_FOR;
use crate::model::observed::Observed;
use crate::model::problem::Problem;
use crate::model::time::{format_duration, parse_duration};
use crate::model::{Ref, Time, Workload};
use crate::plan::intent::{Goal, Intent};
use crate::plan::seen::Seen;
use crate::plan::situation::Situation;
use crate::record::{Need, Record};
use crate::schedule::Zone;
use crate::schedule::cron::Cron;

/// How long before a run the wake begins. It is twice as long as the tiers may wait for each other.
pub const LEAD: TimeDelta = TimeDelta::minutes(10);
/// For an annotation that cannot be read: the run is better served by a guess than by a sleeping database.
const DEFAULT_LENGTH: TimeDelta = TimeDelta::hours(1);

pub struct NightWork {
    pub cron: Cron,
    pub length: TimeDelta,
}

fn length(workload: &Workload) -> Result<TimeDelta, String> {
    parse_duration(workload.annotations.get(WAKE_FOR).map_or("", String::as_str))
}

impl NightWork {
    /// `None` when the namespace is not to wake for this workload.
    pub fn of(workload: &Workload) -> Option<Result<Self, String>> {
        if !workload.wakes_its_namespace() || workload.is_off() {
            return None;
        }
        let spec = workload.cron.as_ref()?;
        let zone = spec.zone.as_deref().map_or(Ok(Zone::UTC), str::parse);
        let cron = zone.and_then(|zone| Cron::new(&spec.expression, zone));
        Some(cron.map(|cron| Self {
            cron,
            length: length(workload).unwrap_or(DEFAULT_LENGTH),
        }))
    }

    /// The run that is under way, or else the next.
    fn run_to_wake_for(&self, workload: &Workload, record: &Record, now: Time) -> Option<Time> {
        let timeline = &workload.timeline;
        let second = TimeDelta::seconds(1);
        let mut earliest = (now - self.length).trunc_subsecs(0) + second;
        earliest = earliest.max(timeline.created.unwrap_or(earliest));
        if let Some(last) = timeline.last_run {
            earliest = earliest.max(if timeline.active_jobs.is_empty() {
                last + second
            } else {
                last
            });
        }
        // A person's `sleep` ends the hold for a run that has begun. The next run still gets one.
        if let Some(sleep) = &record.manual_sleep {
            earliest = earliest.max(sleep.issued.trunc_subsecs(0) + second);
        }
        self.cron.first_from(earliest)
    }
}

/// Whether a look at the CronJobs could change what should be true.
pub fn is_due(record: &Record, situation: &Situation<'_>, intent: &Intent) -> bool {
    let now = situation.now;
    let may_have_ended = |need: &Need| need.holder.is_run() && need.at <= now && record.is_live(need, now);
    match intent.goal {
        Goal::Awake { at_once } => {
            let is_night = || situation.policy.timetable().is_some_and(|it| !it.is_awake(now));
            !at_once && record.needs.iter().any(may_have_ended) && is_night()
        }
        Goal::Pretend => record.projection.is_none(),
        Goal::Asleep { .. } | Goal::Stay { .. } => true,
    }
}

pub fn is_in_use(record: &Record, seen: &Seen) -> bool {
    record.needs.iter().any(|need| need.holder.is_run()) || seen.workloads.iter().any(Workload::wakes_its_namespace)
}

/// Replaces the holds for runs with those that the CronJobs call for now.
pub fn note_runs(record: &mut Record, situation: &Situation<'_>, seen: &Seen) {
    let mut needs: Vec<Need> = Vec::new();
    for workload in &seen.workloads {
        if let Some(Ok(work)) = NightWork::of(workload)
            && let Some(at) = work.run_to_wake_for(workload, record, situation.now)
        {
            needs.push(Need {
                holder: Holder::Run(workload.id.clone()),
                at,
                until: at + work.length,
                from: Some(at - LEAD),
                installation: record.installation.clone(),
            });
        }
    }
    let is_unlisted = |need: &Need| matches!(&need.holder, Holder::Run(id) if seen.unreadable.contains_key(&id.kind));
    record.needs.retain(|need| !need.holder.is_run() || is_unlisted(need));
    record.needs.extend(needs);
    record.needs.sort_by(|a, b| a.holder.cmp(&b.holder));
}

/// The running Jobs that a sleep waits for. One that has had its own time from `wake-for` gets no more.
pub fn without_night_work(jobs: Observed<Vec<Ref>>, seen: &Seen) -> Observed<Vec<Ref>> {
    let Observed::Known(mut running) = jobs else {
        return jobs;
    };
    let cron_jobs = seen
        .workloads
        .iter()
        .filter(|it| matches!(NightWork::of(it), Some(Ok(_))));
    let timed: HashSet<&String> = cron_jobs.flat_map(|it| &it.timeline.active_jobs).collect();
    running.retain(|job| !timed.contains(&job.name));
    Observed::Known(running)
}

pub fn problems(seen: &Seen) -> impl Iterator<Item = Problem> {
    seen.workloads.iter().filter_map(|workload| {
        let fault = match NightWork::of(workload)? {
            Err(cause) => format!("nothing wakes for its runs, as {cause}"),
            Ok(_) => format!(
                "{}, so each run gets {}",
                length(workload).err()?,
                format_duration(DEFAULT_LENGTH)
            ),
        };
        Some(Problem::BadAnnotation(format!(
            "annotation {WAKE_FOR} on {}: {fault}",
            workload.id
        )))
    })
}
