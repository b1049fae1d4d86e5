//! Keeps each entry's meter in step with its stage: saved while it is off, and lost while it is left running.

use crate::model::event::{Meter, Span, Tally};
use crate::model::{Happening, Ref, Time};
use crate::record::{Entry, Record, Stage};

/// What was seen of an entry's pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pods {
    Stopped,
    Running,
    /// The workload has been deleted, which is none of ClusterNap's saving.
    Gone,
}

/// One look at an entry, after its transition.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub pods: Pods,
    /// Meters start only during a sleep. What is still off by day is an outage, and no saving.
    pub is_asleep: bool,
    /// The last moment at which the workload is known to have been off.
    pub last_off: Time,
    pub now: Time,
}

/// The spans that one plan ends, added up where their times agree.
#[derive(Default)]
pub struct Meters {
    spans: Vec<Span>,
    no_requests: Vec<Ref>,
}

impl Meters {
    pub fn follow(&mut self, entry: &mut Entry, look: Look) {
        let is_saving = matches!(entry.stage, Stage::Off | Stage::Restoring) && look.pods == Pods::Stopped;
        let is_losing = entry.stage == Stage::LeftRunning && look.is_asleep;
        match entry.meter.as_ref().map(|meter| &meter.tally) {
            Some(_) if look.pods == Pods::Gone => self.stop(entry, look.last_off),
            Some(Tally::Saved) if !is_saving => self.stop(entry, look.last_off),
            Some(Tally::Lost(_)) if !is_losing => self.stop(entry, look.now),
            _ => {}
        }
        if entry.meter.is_some() || !look.is_asleep {
            return;
        }
        let usage = entry.usage;
        if is_saving && entry.stage == Stage::Off {
            entry.meter = Some(Meter {
                tally: Tally::Saved,
                since: look.now,
                usage,
            });
        } else if is_losing && look.pods == Pods::Running {
            let tally = entry.blame.as_ref().map(|blame| Tally::Lost(blame.by.clone()));
            entry.meter = tally.map(|tally| Meter {
                tally,
                since: look.last_off,
                usage,
            });
        }
    }

    pub fn stop(&mut self, entry: &mut Entry, until: Time) {
        let Some(meter) = entry.meter.take() else { return };
        if meter.usage.is_zero() && entry.replicas > 0 && meter.tally == Tally::Saved {
            self.no_requests.push(entry.id.clone());
        }
        self.add(meter.until(until));
    }

    pub fn add(&mut self, span: Span) {
        if span.usage.is_zero() || span.from == span.to {
            return;
        }
        match self
            .spans
            .iter_mut()
            .find(|it| (&it.tally, it.from, it.to) == (&span.tally, span.from, span.to))
        {
            Some(same) => same.usage += span.usage,
            None => self.spans.push(span),
        }
    }

    pub fn report(self, record: &mut Record, now: Time) {
        if !self.spans.is_empty() || !self.no_requests.is_empty() {
            record.note(
                now,
                Happening::Metered {
                    spans: self.spans,
                    no_requests: self.no_requests,
                },
            );
        }
    }
}
