//! Stored times that cannot be true. An earlier release with a wrong clock, or an edit by hand, may have left them.

use std::ops::RangeInclusive;

use chrono::{Datelike, TimeDelta};

use super::document::Record;
use super::format::FormatError;
use crate::model::Time;

/// Arithmetic on dates and zones is safe well beyond these.
const YEARS: RangeInclusive<i32> = 1970..=2999;
/// Two runs that both go by the cluster's clock never differ by this much.
const LEEWAY: TimeDelta = TimeDelta::minutes(1);

impl Record {
    /// Fails if any stored time is so far off that arithmetic on it would not be safe.
    pub(crate) fn check_times(&self) -> Result<(), FormatError> {
        let holds = &self.holds;
        let mut times = vec![holds.resumed, self.waits.assets_up_at];
        times.push(self.lease.as_ref().map(|lease| lease.until));
        times.push(self.templates.as_ref().map(|templates| templates.since));
        times.extend(
            holds
                .manual_sleep
                .iter()
                .flat_map(|it| [Some(it.issued), Some(it.until)]),
        );
        times.extend(holds.placed.values().flat_map(|it| [Some(it.issued), Some(it.until)]));
        times.extend(
            holds
                .automatic
                .iter()
                .flat_map(|it| [Some(it.at), Some(it.until), it.from]),
        );
        times.extend(
            holds
                .planned
                .iter()
                .flat_map(|it| [Some(it.issued), Some(it.from), Some(it.until), it.cancelled]),
        );
        times.push(self.chosen_hours.as_ref().map(|it| it.issued));
        times.push(self.wake_times.current.map(|it| it.began));
        times.extend(self.evidence.values().flat_map(|it| [Some(it.seen), it.applied]));
        for sleep in self.sleeps() {
            times.extend([sleep.since, sleep.wake_at, sleep.dry_run.ends]);
            times.push(sleep.deferral.as_ref().map(|deferral| deferral.since));
            times.push(sleep.dry_run.meter.as_ref().map(|meter| meter.since));
        }
        for entry in self.all_entries() {
            times.push(Some(entry.since));
            times.extend(entry.meters().map(|meter| Some(meter.since)));
        }
        times.extend(self.events.iter().flat_map(|pending| pending.event.times()).map(Some));
        match times.into_iter().flatten().find(|time| !YEARS.contains(&time.year())) {
            Some(time) => Err(FormatError::Damaged(format!(
                "it has a time in the year {}",
                time.year()
            ))),
            None => Ok(()),
        }
    }

    /// The latest command wins, so one that is stamped in the future would outrank every command until then. When
    /// it was really given is unknown, so it is taken to have been given at `given_at`.
    pub(crate) fn correct_future_times(&mut self, now: Time, given_at: Time) {
        let holds = &mut self.holds;
        let latest = holds.last_command().unwrap_or(now);
        // The latest alone lands on `given_at`, so that it still outranks the others.
        let corrected = |issued: Time| match issued {
            past if past <= now => past,
            newest if newest == latest => given_at,
            _ => given_at - TimeDelta::milliseconds(1),
        };
        for hold in holds.placed.values_mut() {
            let error = hold.issued - corrected(hold.issued);
            hold.issued -= error;
            hold.until -= error;
        }
        if let Some(sleep) = &mut holds.manual_sleep {
            sleep.issued = corrected(sleep.issued);
        }
        holds.resumed = holds.resumed.map(corrected);
        for plan in &mut holds.planned {
            plan.issued = corrected(plan.issued);
        }
        if let Some(chosen) = &mut self.chosen_hours {
            chosen.issued = corrected(chosen.issued);
        }

        // A wait that begins in the future would not run out until then.
        for sleep in self.sleeps_mut() {
            let deferred_since = sleep.deferral.as_mut().map(|deferral| &mut deferral.since);
            let stages_since = sleep.entries.iter_mut().map(|entry| &mut entry.since);
            for since in sleep.since.iter_mut().chain(deferred_since).chain(stages_since) {
                if *since > now + LEEWAY {
                    *since = now;
                }
            }
        }
    }
}
