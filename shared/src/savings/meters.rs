//! Keeps each entry's meters in step with its replicas: saved while they are off, and lost while they are left running.

use crate::model::event::{Meter, Span, UsageKind};
use crate::model::{Event, EventKind, Ref, Time};
use crate::record::{Entry, Sleep, Stage};

/// What was seen of an entry's pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pods {
    Stopped,
    /// This many more than the sleep leaves running.
    Running(i64),
    /// The workload has been deleted, which is none of ClusterNap's saving.
    Gone,
}

/// One look at an entry, after its transition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Look {
    pub pods: Pods,
    /// Meters start only during a sleep. What is still off by day is an outage, and no saving.
    pub is_asleep: bool,
    /// The last moment at which the workload is known to have been off.
    pub last_off: Time,
    pub now: Time,
}

/// One look at a workload that was left running, before its transition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recount {
    pub pods: Pods,
    /// When its count was last written, if that is known.
    pub written: Option<Time>,
    pub last_look: Time,
    pub now: Time,
}

/// The spans that one plan ends, added up where their times agree.
#[derive(Default)]
pub(crate) struct Meters {
    /// When the sleep was due to end. Nothing is lost after that, however late the wake comes.
    sleep_ends: Option<Time>,
    spans: Vec<Span>,
    no_requests: Vec<Ref>,
}

impl Pods {
    fn count(self) -> i64 {
        match self {
            Self::Running(count) => count,
            Self::Stopped | Self::Gone => 0,
        }
    }
}

impl Meters {
    pub(crate) fn of(sleep: &Sleep) -> Self {
        Self {
            sleep_ends: sleep.wake_at,
            ..Self::default()
        }
    }

    pub(crate) fn follow(&mut self, entry: &mut Entry, look: Look) {
        let is_saving = matches!(entry.stage, Stage::Off | Stage::Restoring) && look.pods == Pods::Stopped;
        let is_losing = entry.stage == Stage::LeftRunning && look.is_asleep && look.pods != Pods::Gone;
        let was_saving = entry.meter.as_ref().is_some_and(|meter| meter.kind == UsageKind::Saved);
        if was_saving && !is_saving {
            self.stop(entry, look.last_off);
        } else if !was_saving && !is_losing {
            self.stop(entry, look.now);
        }

        if entry.meter.is_some() || entry.still_off.is_some() || !look.is_asleep {
            return;
        }
        if is_saving && entry.stage == Stage::Off {
            entry.meter = Some(Meter {
                kind: UsageKind::Saved,
                since: look.now,
                usage: entry.usage,
            });
        } else if is_losing {
            self.split(entry, look.pods, look.last_off, look.now);
        }
    }

    /// Ends the meters of a scale-back-up where its count changed, and starts them again at the new count.
    pub(crate) fn recount(&mut self, entry: &mut Entry, look: Recount) {
        let Some(since) = entry
            .meter
            .as_ref()
            .or(entry.still_off.as_ref())
            .map(|meter| meter.since)
        else {
            return;
        };
        if look.pods == Pods::Gone {
            return self.stop(entry, look.last_look);
        }
        let before = entry.running.unwrap_or(entry.credited());
        let after = look.pods.count().min(entry.credited());
        if before == after {
            return self.cut_at_a_missed_wake(entry, look.pods, look.now);
        }
        // With no timestamp, the time between the two looks counts as running.
        let unstamped = if after > before { look.last_look } else { look.now };
        let changed = look
            .written
            .filter(|written| *written > since)
            .unwrap_or(unstamped)
            .max(since);
        self.stop(entry, changed);
        self.split(entry, look.pods, changed, look.now);
    }

    /// Meters the replicas that run as lost, and the rest as saved.
    fn split(&mut self, entry: &mut Entry, pods: Pods, since: Time, now: Time) {
        // With nobody to blame, ClusterNap's own write may never have landed.
        let Some(blame) = &entry.blame else { return };
        let running = pods.count().min(entry.credited());
        let meter = |kind: UsageKind, count: i64| {
            (count > 0).then(|| Meter {
                kind,
                since,
                usage: entry.usage_of(count),
            })
        };
        let lost = meter(UsageKind::Lost(blame.by.clone()), running);
        entry.still_off = meter(UsageKind::Saved, entry.credited() - running);
        entry.meter = lost;
        entry.running = Some(running);
        self.cut_at_a_missed_wake(entry, pods, now);
    }

    /// With no tick all day, the next night finds the same sleep still under way. The day is no loss.
    fn cut_at_a_missed_wake(&mut self, entry: &mut Entry, pods: Pods, now: Time) {
        let has_run_over = entry.meter.as_ref().is_some_and(|lost| lost.since < now);
        if has_run_over && self.sleep_ends.is_some_and(|end| end < now) {
            self.stop(entry, now);
            self.split(entry, pods, now, now);
        }
    }

    pub(crate) fn stop(&mut self, entry: &mut Entry, until: Time) {
        entry.running = None;
        for meter in [entry.meter.take(), entry.still_off.take()].into_iter().flatten() {
            if meter.kind == UsageKind::Saved {
                self.no_requests
                    .extend(entry.lacks_requests().then(|| entry.id.clone()));
                self.add(meter.until(until));
            } else {
                self.add(meter.until(self.sleep_ends.map_or(until, |end| end.min(until))));
            }
        }
    }

    pub(crate) fn add_uncounted(&mut self, workloads: impl IntoIterator<Item = Ref>) {
        self.no_requests.extend(workloads);
    }

    pub(crate) fn add(&mut self, span: Span) {
        if span.usage.is_zero() || span.from == span.to {
            return;
        }
        match self
            .spans
            .iter_mut()
            .find(|it| (&it.kind, it.from, it.to) == (&span.kind, span.from, span.to))
        {
            Some(same) => same.usage += span.usage,
            None => self.spans.push(span),
        }
    }

    /// The event that hands the ended spans to the ledger, with what `sleep` is priced by. `None` if nothing has ended.
    pub(crate) fn into_event(self, sleep: &Sleep, now: Time) -> Option<Event> {
        let Self { spans, no_requests, .. } = self;
        (!spans.is_empty() || !no_requests.is_empty()).then(|| Event {
            pricing: sleep.pricing.clone(),
            ..Event::new(now, EventKind::Metered { spans, no_requests })
        })
    }
}
