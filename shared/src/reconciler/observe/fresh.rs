//! A read that many namespaces share, and that is made again only for one that needs it newer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

use crate::planner::cluster::context::Moment;

impl Moment {
    pub(crate) fn now() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The result of a shared read, with the moment at which it was made.
pub(crate) struct Fresh<T>(Mutex<Option<(Moment, Arc<T>)>>);

impl<T> Default for Fresh<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Fresh<T> {
    /// The result of a read that began after `since`. Callers who ask during one read share the next.
    pub(crate) async fn get(&self, since: Moment, read: impl Future<Output = T>) -> Arc<T> {
        let mut latest = self.0.lock().await;
        if let Some((began, value)) = &*latest
            && *began > since
        {
            return value.clone();
        }
        let began = Moment::now();
        let value = Arc::new(read.await);
        *latest = Some((began, value.clone()));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_read_is_shared_until_someone_needs_a_newer_one() {
        let shared = Fresh::default();
        let before = Moment::now();
        assert_eq!(*shared.get(before, async { 1 }).await, 1);
        assert_eq!(*shared.get(before, async { 2 }).await, 1);
        assert_eq!(*shared.get(Moment::now(), async { 3 }).await, 3);
    }
}
