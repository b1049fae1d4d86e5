//! The names of those who have given commands, and the dashboard's sessions.

use chrono::TimeDelta;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::{LAST, Ledger};
use super::store::LedgerError;
use crate::model::{Labels, Time};

/// As long as the history that names them.
const NAME_LIFE: TimeDelta = TimeDelta::days(400);

impl Ledger {
    /// By ID.
    pub async fn names(&self) -> Result<Labels, LedgerError> {
        Ok(self.all::<(String, String)>("people").await?.into_iter().collect())
    }

    pub(crate) async fn put_name(&self, id: &str, name: &str, now: Time) -> Result<(), LedgerError> {
        self.write("people", id.into(), &(id, name), Some(now + NAME_LIFE))
            .await
    }

    /// Reads a session of the dashboard. Returns `None` if it has ended or never began.
    pub async fn session<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, LedgerError> {
        Ok(self.one::<Option<T>>("sessions", key).await?.flatten())
    }

    /// The sessions whose keys begin with `prefix`. Those that have been ended are left out.
    pub async fn sessions<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>, LedgerError> {
        let rows = self
            .between::<Option<T>>("sessions", prefix, &format!("{prefix}{LAST}"))
            .await?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// `None` ends it.
    pub async fn put_session(
        &self,
        key: &str,
        session: Option<&impl Serialize>,
        expires: Time,
    ) -> Result<(), LedgerError> {
        self.write("sessions", key.into(), &session, Some(expires)).await
    }
}
