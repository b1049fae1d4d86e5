//! Makes the reads that the planner asks for, until it can decide.

use futures::FutureExt;

use super::reader::Reader;
use crate::model::Time;
use crate::planner::holds::cronjobs;
use crate::planner::{Read, Reads, Snapshot};
use crate::reconciler::queries::doctor::note_verdicts;

impl Reader<'_> {
    /// Calls a function of the planner until it has all the reads that it needs, and returns its decision.
    ///
    /// Reads take time, so each call gets the time anew. What is stamped must not seem older than what was read.
    pub(crate) async fn decide<T>(
        &self,
        snapshot: &Snapshot,
        reads: &mut Reads,
        planner: impl Fn(&Reads, Time) -> Result<T, Read>,
    ) -> T {
        loop {
            match planner(reads, self.pass.planned_time()) {
                Ok(decision) => return decision,
                Err(read) => self.fetch(snapshot, read, reads).boxed().await,
            }
        }
    }

    async fn fetch(&self, snapshot: &Snapshot, read: Read, reads: &mut Reads) {
        let since = snapshot.cluster_state.moment;
        match read {
            Read::Workloads(reading) => *reads = self.workloads(&[snapshot], reading).await.pop().unwrap_or_default(),
            Read::WorkloadsAfterDeployers => {
                let mut again = self.workloads_after_deployers(&[snapshot], reads.reading, since).await;
                reads.listing = again.pop().unwrap_or_default().listing;
            }
            Read::Deployers => reads.listing.gitops = Some(self.gitops(since).await),
            Read::Backups => cronjobs::note_backups(&mut reads.listing, &self.running_backups(snapshot).await),
            Read::LastRequest => reads.last_request = self.last_request(snapshot).await,
            Read::Runs => reads.runs = self.running_jobs(snapshot).await,
            Read::Pods => reads.pods = self.pods_left(snapshot).await,
            Read::Backends => reads.listing.backends = self.backends(snapshot).await,
            Read::Usage => drop(self.measure(snapshot, &mut reads.listing).await),
            Read::Verdicts => note_verdicts(self, snapshot, &mut reads.listing).await,
            Read::Delays => self.whole_pods.note_delays(snapshot, &mut reads.listing).await,
        }
    }
}
