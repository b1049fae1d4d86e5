//! An AppProject's sync windows: the hours in which Argo CD starts no sync, self-heals included.

use std::ops::Range;

use croner::parser::CronParser;
use serde_json::Value;

use super::application::Application;
use super::rules::glob_matches;
use crate::gitops::ruling::Outlook;
use crate::model::fields::Fields;
use crate::model::time::parse_duration;
use crate::model::{Invalid, Time};
use crate::schedule::{Spans, Zone, gaps, merge};

/// Enough for a window that opens every ten minutes.
const MOST_OPENINGS: usize = 2500;

/// An AppProject, with its sync windows.
#[derive(Clone, Debug)]
pub(crate) struct Project {
    pub name: String,
    pub namespace: String,
    windows: Vec<Value>,
}

/// What the windows mean for the sleeps to come.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Syncing {
    /// No window closes during a sleep.
    Free,
    /// The first time in a sleep at which Argo CD may sync.
    FreeFrom(Time),
    OnlyByHand,
    Never,
    /// With the cause.
    Unknown(String),
}

impl Project {
    pub(crate) fn parse(object: &Value) -> Self {
        Self {
            name: object.name().into(),
            namespace: object.namespace().into(),
            windows: object.list("/spec/syncWindows").to_vec(),
        }
    }

    pub(crate) fn syncing(&self, application: &Application, outlook: Option<&Outlook>) -> Syncing {
        let windows: Vec<&Value> = self
            .windows
            .iter()
            .filter(|window| applies(window, application))
            .collect();
        if windows.is_empty() {
            return Syncing::Free;
        }
        let depends = || Syncing::Unknown("whether they cover a sleep depends on its schedule".into());
        let Some(outlook) = outlook else { return depends() };
        let closures = match Closures::of(&windows, &outlook.period) {
            Ok(closures) => closures,
            Err(cause) => return Syncing::Unknown(cause.to_string()),
        };
        let whole_period = [outlook.period.clone()];
        let sleeps = if outlook.sleeps.is_empty() {
            &whole_period
        } else {
            outlook.sleeps.as_slice()
        };
        let open_during_sleeps = |closed: &Spans| -> Spans { sleeps.iter().flat_map(|it| gaps(closed, it)).collect() };
        let open = open_during_sleeps(&closures.automatic);
        match open.first() {
            None if open_during_sleeps(&closures.manual).is_empty() => Syncing::Never,
            None => Syncing::OnlyByHand,
            Some(_) if open == sleeps => Syncing::Free,
            Some(_) if outlook.sleeps.is_empty() => depends(),
            Some(first) => Syncing::FreeFrom(first.start),
        }
    }
}

/// A window names applications, clusters and namespaces. One match is enough, unless it asks for all.
fn applies(window: &Value, application: &Application) -> bool {
    let destination = |key: &str| application.destination.text(key);
    let lists = [
        ("/applications", vec![application.name.as_str()]),
        ("/clusters", vec![destination("/name"), destination("/server")]),
        ("/namespaces", vec![destination("/namespace")]),
    ];
    let mut matches = Vec::new();
    for (key, names) in lists {
        let patterns = window.texts(key);
        if !patterns.is_empty() {
            matches.push(
                patterns
                    .iter()
                    .any(|pattern| names.iter().any(|name| glob_matches(pattern, name))),
            );
        }
    }
    matches.contains(&true) && !(window["andOperator"] == true && matches.contains(&false))
}

/// The times at which each sort of sync is refused.
struct Closures {
    automatic: Spans,
    manual: Spans,
}

impl Closures {
    /// A sync needs every `deny` window to be shut and, if there are `allow` windows, one of those to be open.
    fn of(windows: &[&Value], period: &Range<Time>) -> Result<Self, Invalid> {
        let mut automatic = Vec::new();
        let mut manual = Vec::new();
        let mut allowed = Vec::new();
        for window in windows {
            let spans = openings(window, period)?;
            if window["kind"] == "allow" {
                allowed.extend(spans);
                continue;
            }
            if window["manualSync"] != true {
                manual.extend(spans.clone());
            }
            automatic.extend(spans);
        }
        let allows: Vec<_> = windows.iter().filter(|window| window["kind"] == "allow").collect();
        if !allows.is_empty() {
            let outside = gaps(&merge(allowed), period);
            if allows.iter().any(|window| window["manualSync"] != true) {
                manual.extend(outside.clone());
            }
            automatic.extend(outside);
        }
        Ok(Self {
            automatic: merge(automatic),
            manual: merge(manual),
        })
    }
}

/// When one window is active. Openings that add nothing to the one before are passed over.
fn openings(window: &Value, period: &Range<Time>) -> Result<Spans, Invalid> {
    let schedule = window.text("/schedule");
    let unreadable = |cause: String| format!("the window `{schedule}` cannot be read ({cause})");
    let parser = CronParser::builder().sloppy_ranges(true).build();
    let cron = parser.parse(schedule).map_err(|error| unreadable(error.to_string()))?;
    let length = parse_duration(window.text("/duration")).map_err(|cause| unreadable(cause.to_string()))?;
    // Argo CD takes a zone that it does not know for UTC.
    let zone: Zone = window.text("/timeZone").parse().unwrap_or(Zone::UTC);
    let mut spans = Vec::new();
    let mut time = period.start;
    for _ in 0..MOST_OPENINGS {
        if time >= period.end {
            return Ok(spans);
        }
        let latest = cron
            .find_previous_occurrence(&zone.local(time), true)
            .map(|local| zone.instant(local));
        let start = match latest {
            Ok(start) if start + length > time => start,
            _ => match cron.find_next_occurrence(&zone.local(time), false) {
                Ok(next) => zone.instant(next),
                Err(_) => return Ok(spans),
            },
        };
        spans.push(start..start + length);
        // In the hour that the clocks repeat, a local time can map to an instant that is already past.
        time = (start + length).max(time + chrono::TimeDelta::minutes(1));
    }
    Err(format!("the window `{schedule}` opens too often to follow").into())
}
