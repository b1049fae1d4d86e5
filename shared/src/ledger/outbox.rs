//! The outbox, for Slack and for `notify`. A notice stays until it is sent, and a mark then stops it from being sent twice.

use chrono::TimeDelta;

use super::rows::{LAST, Ledger};
use super::store::LedgerError;
use crate::model::time::sortable;
use crate::model::{Notice, Time};

/// Longer than an event can wait in a sleep record, from where it may be queued again.
const MARK_LIFE: TimeDelta = TimeDelta::days(30);

fn key(notice: &Notice) -> String {
    format!("{}/{}", sortable(notice.at), notice.id)
}

impl Ledger {
    /// Puts a notice in the outbox.
    pub async fn enqueue(&self, notice: &Notice) -> Result<(), LedgerError> {
        self.write("outbox", key(notice), notice, Some(notice.at + MARK_LIFE))
            .await
    }

    /// Puts those notices in the outbox that have not been sent before.
    pub(crate) async fn enqueue_new(&self, notices: impl IntoIterator<Item = Notice>) -> Result<(), LedgerError> {
        for notice in Vec::from_iter(notices) {
            if !self.was_sent(&notice.id).await? {
                self.enqueue(&notice).await?;
            }
        }
        Ok(())
    }

    /// Oldest first.
    pub async fn outbox(&self) -> Result<Vec<Notice>, LedgerError> {
        self.all("outbox").await
    }

    /// When the oldest notice is from.
    pub(crate) async fn outbox_since(&self) -> Result<Option<Time>, LedgerError> {
        let first = self.0.first("outbox").await?;
        Ok(first.map(|row| {
            row.key
                .split('/')
                .next()
                .and_then(|time| time.parse().ok())
                .unwrap_or_default()
        }))
    }

    pub(crate) async fn outbox_after(&self, time: Time) -> Result<Vec<Notice>, LedgerError> {
        self.between("outbox", &sortable(time), LAST).await
    }

    /// Whether the notice with this ID has been sent.
    pub async fn was_sent(&self, id: &str) -> Result<bool, LedgerError> {
        Ok(self.one::<Time>("sent", id).await?.is_some())
    }

    /// Marks a notice as sent, and then takes it out of the outbox.
    pub async fn mark_sent(&self, notice: &Notice, now: Time) -> Result<(), LedgerError> {
        self.write("sent", notice.id.clone(), &now, Some(now + MARK_LIFE))
            .await?;
        self.0.delete("outbox", &key(notice)).await
    }
}
