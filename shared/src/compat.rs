//! Released names that have been replaced. Programs that use them keep working.

use crate::gitops::GitOps;

impl GitOps {
    /// Prefers, among Applications of one name, those that deploy to the cluster with this name or address.
    #[deprecated(note = "a workload's marks name its Application, so there is no need to choose a destination")]
    pub fn keep_destination(&mut self, destination: &str) {
        self.prefer_destination(destination);
    }

    /// Prefers, among Applications of one name, those that deploy to Argo CD's own cluster.
    #[deprecated(note = "a workload's marks name its Application, so there is no need to choose a destination")]
    pub fn keep_local(&mut self) {
        self.prefer_local();
    }
}
