//! Sends many writes to the ledger, a few at a time.

use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::LedgerError;

const WRITES_AT_ONCE: usize = 16;

pub(crate) async fn at_once<T>(work: Vec<impl Future<Output = Result<T, LedgerError>>>) -> Result<Vec<T>, LedgerError> {
    stream::iter(work).buffer_unordered(WRITES_AT_ONCE).try_collect().await
}
