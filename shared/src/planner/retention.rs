//! Who takes the events that wait in a record, and when a record can go.

use super::input::plan_input::PlanInput;
use crate::config::Scope;
use crate::record::{Pending, Record, Sleep};

fn is_managed(input: &PlanInput<'_>) -> bool {
    !matches!(input.policy.scope, Scope::Unmanaged)
}

/// Whether this installation reports the sleep's events. That includes a sleep that a laptop began: the laptop has
/// no ledger and no Slack, and may never run again.
pub(crate) fn reports_on(sleep: &Sleep, input: &PlanInput<'_>) -> bool {
    sleep.installation == input.installation || input.gone || is_managed(input)
}

/// Whether the event belongs in this installation's ledger.
pub(crate) fn takes_event(pending: &Pending, record: &Record, input: &PlanInput<'_>) -> bool {
    pending.installation == input.installation || reports_on(&record.sleep, input)
}

/// What becomes of the events that are still in a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Events {
    AwaitALedger,
    /// This installation has no ledger, so its own would wait for ever.
    HaveNowhereToGo,
}

/// Whether the record has nothing left to do.
pub(crate) fn is_spent(record: &Record, input: &PlanInput<'_>, events: Events) -> bool {
    if !record.is_at_rest() {
        return false;
    }
    let is_ours = record.sleep.installation == input.installation;
    let is_reported = record.events.is_empty() || (is_ours && events == Events::HaveNowhereToGo);
    let is_held = !record.holds.live(input.now).is_empty();
    // A run with no file does not know the rules, and must not take a team's plans and hours away.
    let has_choices = record.chosen_hours.is_some() || !record.holds.planned.is_empty();
    let is_kept_for_another = has_choices && input.policy.has_no_file;
    let has_left_scope = is_ours && !is_managed(input) && !is_held && !is_kept_for_another;
    input.releasing || (is_reported && (input.gone || has_left_scope))
}
