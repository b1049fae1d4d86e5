//! For how long a cluster that has left the file is still ticked.

use chrono::TimeDelta;

use crate::record::Record;

/// A run that began under the earlier file may still begin a sleep, so a cluster is watched for at least this long.
const WATCHED_FOR: TimeDelta = TimeDelta::minutes(5);
/// It may have been deleted, so its silence is an alarm for only this long. Slack is then told daily.
const ALARMING_FOR: TimeDelta = TimeDelta::hours(1);
const TRIED_FOR: TimeDelta = TimeDelta::weeks(1);

/// A cluster's absence from the file.
#[derive(Clone, Copy)]
pub(crate) struct Departure {
    pub gone_for: TimeDelta,
}

impl Departure {
    /// Whether every run that began under the earlier file has ended.
    pub(crate) fn has_been_watched(self) -> bool {
        self.gone_for >= WATCHED_FOR
    }

    /// Whether a failure to reach the cluster is still an alarm.
    pub(crate) fn is_recent(self) -> bool {
        self.gone_for < ALARMING_FOR
    }

    /// Whether to stop trying a cluster that cannot be reached.
    pub(crate) fn is_given_up(self) -> bool {
        self.gone_for >= TRIED_FOR
    }

    /// Whether no run of this installation is needed there any more. The sleep of another installation counts until its
    /// wake time, since that may be a laptop which never runs again.
    pub(crate) fn is_at_rest<'a>(
        self,
        records: impl Iterator<Item = &'a Record>,
        installation: &str,
        lists_installations: bool,
    ) -> bool {
        // A name in the list may be only an earlier name of this installation, so it is not trusted at once.
        let has_a_successor = self.is_given_up() && lists_installations;
        records.flat_map(Record::sleeps).all(|sleep| {
            let is_ours = sleep.installation == installation;
            !sleep.is_needed() || (!is_ours && (has_a_successor || sleep.wake_at.is_none()))
        })
    }
}
