//! Folds the outcomes of a plan's writes into its record.

use std::collections::HashMap;

use super::draft::Meters;
use super::{Action, Verb};
use crate::model::event::{Tally, some_of};
use crate::model::text::shorten;
use crate::model::{Happening, Ref, Time};
use crate::record::{Record, Stage};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// It was not sent, or the workload had changed. Look again.
    Stale,
    /// It did not land. `lasting` when asking again will not help.
    Failed {
        cause: String,
        lasting: bool,
    },
    /// It may have landed, or may yet.
    Unknown(String),
}

impl Outcome {
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Failed { cause, .. } | Self::Unknown(cause) => Some(cause),
            Self::Done | Self::Stale => None,
        }
    }
}

pub fn settle(record: &mut Record, results: &[(Action, Outcome)], now: Time) {
    let by_id: HashMap<&Ref, &(Action, Outcome)> =
        results.iter().map(|result| (&result.0.workload.id, result)).collect();
    let mut meters = Meters::default();
    let mut stranded = Vec::new();
    for entry in &mut record.entries {
        let Some((action, outcome)) = by_id.get(&entry.id) else { continue };
        match (&action.verb, outcome) {
            (Verb::TurnOff { .. }, Outcome::Done) => {
                entry.enter(Stage::Off, now);
                // What an operator must act on counts only once it is seen to have stopped.
                if action.workload.kind.switch.is_scale() && !action.workload.kind.needs_crd() {
                    Meters::start(entry, Tally::Saved, now);
                }
            }
            (Verb::TurnOff { retry: false }, Outcome::Stale | Outcome::Failed { .. }) => {
                entry.enter(Stage::Waiting, now)
            }
            (Verb::Restore(_) | Verb::Disown, Outcome::Done) if entry.stage == Stage::Restoring => {
                meters.stop(entry, now);
                entry.enter(Stage::Restored, now);
            }
            (Verb::Restore(_), Outcome::Failed { cause, lasting: true }) => {
                stranded.push(format!("{} ({cause})", entry.id))
            }
            _ => {}
        }
        entry.error = outcome.error().map(|cause| shorten(cause, 240));
        entry.refused = matches!(outcome, Outcome::Failed { lasting: true, .. });
    }
    meters.report(record, now);
    if !stranded.is_empty() && record.trouble.is_none() {
        let message = format!(
            "could not wake {}; it is tried again every tick",
            some_of(stranded.iter().map(|it| shorten(it, 300)))
        );
        record.trouble = Some(message.clone());
        record.note(now, Happening::Trouble { message });
    }
}
