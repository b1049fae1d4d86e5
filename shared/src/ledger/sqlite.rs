//! The ledger in one SQLite file, for `clusternap serve`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use file_id::{FileId, get_file_id};
use rusqlite::{Connection, ErrorCode, params};
use tokio::sync::Mutex;

use super::store::{LedgerError, Row, RowStore, VERSION};
use crate::model::Time;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS rows (pk TEXT, sk TEXT, version INTEGER NOT NULL, body TEXT NOT NULL, expires INTEGER, PRIMARY KEY (pk, sk));
    CREATE TABLE IF NOT EXISTS claims (name TEXT PRIMARY KEY, owner TEXT NOT NULL, until INTEGER NOT NULL);";

/// How long to wait for another process's lock. Writes are short, so one that holds it longer is stuck.
const BUSY_TIMEOUT: Duration = Duration::from_millis(500);

/// A row store in one SQLite file.
pub struct Sqlite {
    path: PathBuf,
    /// `None` until the file has been opened, and again after a failure that a new connection might not have.
    connection: Arc<Mutex<Option<Opened>>>,
}

/// A connection, and the file that it has open.
struct Opened {
    connection: Connection,
    file: Option<FileId>,
}

impl Opened {
    fn new(path: &Path) -> Result<Self, LedgerError> {
        Ok(Self {
            connection: connect(path)?,
            file: get_file_id(path).ok(),
        })
    }

    /// Returns `None` if the file has been deleted or replaced. SQLite would go on writing to the old file, unseen.
    fn if_still_at(self, path: &Path) -> Option<Self> {
        if get_file_id(path).ok() == self.file {
            return Some(self);
        }
        // The log keeps its name, and must be empty before it is taken for that of the new file.
        self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").ok();
        None
    }
}

fn connect(path: &Path) -> Result<Connection, LedgerError> {
    let failed = |error: rusqlite::Error| LedgerError::failed(format!("open {}", path.display()), &error);
    let connection = Connection::open(path).map_err(failed)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    let version: u32 = connection
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .map_err(failed)?;
    if version > VERSION {
        return Err(LedgerError::Newer(path.display().to_string()));
    }
    connection.execute_batch(SCHEMA).map_err(failed)?;
    if version < VERSION {
        connection
            .pragma_update(None, "user_version", VERSION)
            .map_err(failed)?;
    }
    Ok(connection)
}

impl Sqlite {
    /// Opens the file, and creates it if there is none.
    pub fn open(path: &Path) -> Result<Self, LedgerError> {
        Ok(Self {
            path: path.into(),
            connection: Arc::new(Mutex::new(Some(Opened::new(path)?))),
        })
    }

    /// For a file that cannot be opened now. Each use tries again, and fails until the file is mended.
    pub fn open_later(path: &Path) -> Self {
        Self {
            path: path.into(),
            connection: Arc::default(),
        }
    }

    async fn with<T: Send + 'static>(
        &self,
        action: &'static str,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, LedgerError> {
        // Waiting here and not on a thread lets a caller who gives up leave the queue.
        let mut slot = self.connection.clone().lock_owned().await;
        let path = self.path.clone();
        let blocking = move || {
            let opened = slot.take().and_then(|opened| opened.if_still_at(&path));
            let opened = opened.map_or_else(|| Opened::new(&path), Ok)?;
            let result = work(&opened.connection);
            // A lock or a full disk is no fault of the connection. After any other failure, the file is opened afresh.
            let code = result.as_ref().err().map(rusqlite::Error::sqlite_error_code);
            if matches!(code, None | Some(Some(ErrorCode::DatabaseBusy | ErrorCode::DiskFull))) {
                *slot = Some(opened);
            }
            result.map_err(|error| LedgerError::failed(action, &error))
        };
        tokio::task::spawn_blocking(blocking)
            .await
            .map_err(|error| LedgerError::failed(action, &error))?
    }
}

#[async_trait]
impl RowStore for Sqlite {
    async fn put(&self, partition: &str, row: Row) -> Result<(), LedgerError> {
        let sql = "INSERT INTO rows VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET version = ?3, body = ?4, expires = ?5 WHERE version <= ?3";
        let pk = partition.to_string();
        let name = format!("{partition}/{}", row.key);
        let write = move |db: &Connection| {
            db.prepare_cached(sql)?.execute(params![
                pk,
                row.key,
                VERSION,
                row.body,
                row.expires.map(|at| at.timestamp())
            ])
        };
        if self.with("write", write).await? == 0 {
            Err(LedgerError::Newer(name))
        } else {
            Ok(())
        }
    }

    async fn query(&self, partition: &str, from: &str, to: &str) -> Result<Vec<Row>, LedgerError> {
        let sql = "SELECT sk, body, expires, version FROM rows WHERE pk = ?1 AND sk BETWEEN ?2 AND ?3 ORDER BY sk";
        let arguments = [partition, from, to].map(String::from);
        let read = |row: &rusqlite::Row<'_>| {
            let expires = row
                .get::<_, Option<i64>>(2)?
                .and_then(|seconds| Time::from_timestamp(seconds, 0));
            Ok((
                Row {
                    key: row.get(0)?,
                    body: row.get(1)?,
                    expires,
                },
                row.get::<_, u32>(3)?,
            ))
        };
        let rows: Vec<(Row, u32)> = self
            .with("read", move |db| {
                db.prepare_cached(sql)?.query_map(arguments, read)?.collect()
            })
            .await?;
        let known = |(row, version): (Row, u32)| {
            if version > VERSION {
                Err(LedgerError::Newer(format!("{partition}/{}", row.key)))
            } else {
                Ok(row)
            }
        };
        rows.into_iter().map(known).collect()
    }

    async fn delete(&self, partition: &str, key: &str) -> Result<(), LedgerError> {
        let arguments = [partition, key].map(String::from);
        self.with("delete", move |db| {
            db.execute("DELETE FROM rows WHERE pk = ?1 AND sk = ?2", arguments)
        })
        .await
        .map(drop)
    }

    async fn claim(&self, name: &str, owner: &str, now: Time, until: Time) -> Result<bool, LedgerError> {
        let sql = "INSERT INTO claims VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET owner = ?2, until = ?3 WHERE owner = ?2 OR until <= ?4";
        let name = name.to_string();
        let owner = owner.to_string();
        Ok(self
            .with("claim", move |db| {
                db.prepare_cached(sql)?
                    .execute(params![name, owner, until.timestamp_millis(), now.timestamp_millis()])
            })
            .await?
            == 1)
    }

    async fn delete_expired(&self, now: Time) -> Result<(), LedgerError> {
        self.with("delete what has expired", move |db| {
            db.execute("DELETE FROM rows WHERE expires <= ?1", [now.timestamp()])?;
            db.execute("DELETE FROM claims WHERE until <= ?1", [now.timestamp_millis()])
                .map(drop)
        })
        .await
    }
}
