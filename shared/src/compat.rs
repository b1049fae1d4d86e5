//! Released names that have been replaced. Programs that use them keep working.

use serde_json::Value;

use crate::config::{Cluster, Config};
use crate::doctor::{Examination, Report};
use crate::gitops::GitOps;
use crate::import::Sleeper;
use crate::intake::CommandIntake;
use crate::model::problem::Problem;
use crate::model::status::{NamespaceStatus, Summary};
use crate::model::{Namespace, Time};
use crate::plan::{self, Intent, Seen, Situation};
use crate::reconcile::{Preview, ProgressCallback, Reconciler};
use crate::record::Record;
use crate::runtime::Function;

#[deprecated(note = "use `clusternap_core::intake`")]
pub mod desk {
    pub use crate::intake::{BODY_LIMIT, CommandIntake as Desk, Place, if_prompt};
}

#[deprecated(note = "use `Examination`")]
pub type Patient<'a> = Examination<'a>;

#[deprecated(note = "use `ProgressCallback`")]
pub type Progress = ProgressCallback;

#[deprecated(note = "summaries come from `Reconciler::run` and `Inspector::status`")]
pub fn summary(
    cluster: &str,
    namespace: &Namespace,
    record: &Record,
    situation: &Situation<'_>,
    intent: &Intent,
    seen: &Seen,
    problem: Option<String>,
) -> Summary {
    let met = Vec::from_iter(problem.clone().map(Problem::RequestFailed));
    let summary = plan::status::summarize(cluster, namespace, record, situation, intent, seen, &met);
    Summary {
        problem: problem.or(summary.problem),
        ..summary
    }
}

impl Function {
    #[deprecated(note = "use `intake`")]
    pub fn desk(&self) -> Result<CommandIntake, &'static str> {
        self.intake()
    }
}

impl CommandIntake {
    #[deprecated(note = "use `cluster_names`, which says when the list is incomplete")]
    pub async fn clusters(&self) -> Vec<String> {
        self.cluster_names().await.names
    }

    #[deprecated(note = "use `find_cluster`, which tells an unknown name from a ledger that is down")]
    pub async fn check_cluster(&self, name: &str) -> Result<(), String> {
        Ok(self.find_cluster(name).await?)
    }

    #[deprecated(note = "use `find_namespace`, which tells an unknown name from a ledger that is down")]
    pub async fn locate(&self, name: &str) -> Result<crate::intake::Place, String> {
        Ok(self.find_namespace(name).await?)
    }
}

impl Reconciler {
    #[deprecated(note = "use `inspector().managed`")]
    pub async fn managed(&self, cluster: &Cluster) -> Result<Vec<String>, String> {
        self.inspector().managed(cluster).await
    }

    #[deprecated(note = "use `inspector().status`")]
    pub async fn status(&self, cluster: &Cluster) -> Result<(Vec<NamespaceStatus>, Option<String>), String> {
        self.inspector().status(cluster).await
    }

    #[deprecated(note = "use `inspector().preview`")]
    pub async fn preview(&self, cluster: &Cluster, at: Time) -> Result<Vec<Preview>, String> {
        self.inspector().preview(cluster, Some(at)).await
    }

    #[deprecated(note = "use `inspector().doctor`")]
    pub async fn doctor(&self, cluster: &Cluster) -> Result<Report, String> {
        self.inspector().doctor(cluster).await
    }

    #[deprecated(note = "use `finder().find`")]
    pub async fn find(&self, name: &str) -> Result<Cluster, String> {
        self.finder().find(name).await
    }

    #[deprecated(note = "use `finder().discover`")]
    pub async fn discover(&self) -> (Vec<Cluster>, Vec<String>) {
        self.finder().discover().await
    }

    #[deprecated(note = "use `adopter().peer_objects`")]
    pub async fn peer_objects(&self, cluster: &Cluster) -> Result<Vec<Value>, String> {
        self.adopter().peer_objects(cluster).await
    }

    #[deprecated(note = "use `adopter().adopt`")]
    pub async fn adopt(
        &self,
        cluster: &Cluster,
        sleepers: &[Sleeper],
        imported: &Config,
    ) -> (Vec<Sleeper>, Vec<String>) {
        self.adopter().adopt(cluster, sleepers, imported).await
    }
}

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
