//! The ledger: what reporting needs. A `RowStore` keeps rows, and `Ledger` gives them meaning.

#[cfg(feature = "dynamo")]
mod dynamo;
mod history;
mod hosts;
mod known;
mod nodes;
mod outbox;
mod oversight;
mod people;
mod reports;
mod requested;
mod rows;
mod savings;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
#[cfg(test)]
#[cfg(feature = "sqlite")]
mod tests;

#[cfg(feature = "dynamo")]
pub use dynamo::Dynamo;
pub use history::HistoryPage;
pub(crate) use known::KnownCluster;
pub(crate) use rows::WHOLE_CLUSTER;
pub use rows::{Ledger, StatusRow};
#[cfg(feature = "sqlite")]
pub use sqlite::Sqlite;
pub use store::{LedgerError, Row, RowStore};
