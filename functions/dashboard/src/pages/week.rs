//! When a namespace really slept in the past week, in the reader's zone.

use std::ops::Range;

use chrono::{Days, NaiveDate, NaiveTime};
use clusternap_core::model::status::{Heartbeat, Reason, State, Summary};
use clusternap_core::model::{Event, EventKind, Time};
use clusternap_core::schedule::Spans;
use maud::{Markup, html};

use crate::charts::{self, Band, Timeline};
use crate::view::View;

pub(crate) fn card(view: &View<'_>, summary: &Summary, history: &[Event], heartbeat: Option<&Heartbeat>) -> Markup {
    let (now, zone) = (view.now, &view.visitor.zone);
    let first_day = zone.local(now).date() - Days::new(6);
    let days: Vec<NaiveDate> = first_day.iter_days().take(7).collect();
    let start = zone.instant(first_day.and_time(NaiveTime::MIN));
    let known_until = heartbeat
        .filter(|it| it.is_stale(now))
        .and_then(|it| it.seen)
        .unwrap_or(now);
    let (actual, partial) = sleeps(history, summary, start..known_until);
    let bands = [
        Band::wide("saved", "Asleep", actual),
        Band::thin("lost", "Left running", partial),
    ];
    html! {
        section #week .card {
            header {
                h2 { "The past week " span.muted { "in " (zone) } }
                (charts::legend(&[("saved", "Asleep"), ("lost", "Something left running")]))
            }
            (charts::timeline(&Timeline { zone, days: &days, bands: &bands, note: &|_| None, now }))
        }
    }
}

/// When it slept, and when within that something had been scaled back up.
fn sleeps(history: &[Event], summary: &Summary, range: Range<Time>) -> (Spans, Spans) {
    let mut actual = Spans::new();
    let mut partial = Spans::new();
    let mut reverted = None;
    let first_change = history
        .iter()
        .find(|event| matches!(event.what, EventKind::Slept { .. } | EventKind::Woke { .. }));
    // A sleep may have begun before the history that was read.
    let mut asleep = match first_change {
        Some(event) => matches!(event.what, EventKind::Woke { .. }).then_some(range.start),
        None => summary.since.filter(|_| summary.state == State::Asleep),
    };
    let end = Event::new(range.end, EventKind::Woke { why: Reason::default() });
    for event in history.iter().chain([&end]) {
        match event.what {
            EventKind::Slept { .. } => {
                asleep = asleep.or(Some(event.at));
                // A person has turned off what was left running.
                partial.extend(reverted.take().map(|start| start..event.at));
            }
            EventKind::ScaledBackUp { .. } => reverted = reverted.or(Some(event.happened())),
            EventKind::Woke { .. } => {
                actual.extend(asleep.take().map(|start| start..event.at));
                partial.extend(reverted.take().map(|start| start..event.at));
            }
            _ => {}
        }
    }
    (actual, partial)
}
