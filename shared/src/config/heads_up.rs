//! Which sleeps are announced, and how long before.

use std::ops::Range;

use super::settings::Config;
use crate::model::status::{State, Summary};
use crate::model::{Actor, Time};

impl Config {
    /// From when its heads-up is due, to the sleep. None is given where activity, another namespace or a CI job decides
    /// the time.
    pub fn heads_up(&self, summary: &Summary) -> Option<Range<Time>> {
        let bedtime = summary.next.filter(|next| next.to == State::Asleep)?.at;
        let mut last_holds = summary.holds.iter().filter(|hold| hold.until == bedtime);
        if summary.dry_run
            || summary.idle_after.is_some()
            || last_holds.any(|hold| hold.automatic || matches!(hold.by, Actor::Ci(_)))
        {
            return None;
        }
        let of_rule = self
            .rule(&summary.cluster, &summary.metadata)
            .and_then(|rule| rule.heads_up);
        Some(bedtime - of_rule.unwrap_or(self.slack.heads_up)..bedtime).filter(|due| !due.is_empty())
    }
}
