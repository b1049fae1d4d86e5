//! A cluster's cap on how many namespaces wake at once.

use std::collections::HashSet;

use crate::model::Time;
use crate::model::status::State;
use crate::planner::limits::{QUEUE_TIMEOUT, TIER_TIMEOUT};
use crate::record::Record;

/// The namespaces whose scheduled wake must wait its turn. A person's wake never waits.
pub(crate) fn held_back(cap: usize, records: &[&Record], now: Time) -> HashSet<String> {
    let takes_a_turn = |record: &Record| {
        record.sleep.phase == State::Waking && record.sleep.since.is_some_and(|since| now - since < TIER_TIMEOUT)
    };
    let may_wait = |record: &Record| {
        let is_newly_due = record
            .sleep
            .wake_at
            .is_some_and(|wake| wake <= now && now - wake < QUEUE_TIMEOUT);
        record.sleep.phase == State::Asleep && is_newly_due && record.holds.live(now).is_empty()
    };
    let free = cap.saturating_sub(records.iter().filter(|record| takes_a_turn(record)).count());
    let mut due: Vec<&Record> = records.iter().copied().filter(|record| may_wait(record)).collect();
    due.sort_by_key(|record| record.sleep.wake_at);
    due.into_iter()
        .skip(free)
        .map(|record| record.namespace.clone())
        .collect()
}
