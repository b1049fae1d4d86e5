//! Gives a command to the namespace that `wake`, `sleep` or `resume` names.

use clusternap_core::config::Cluster;
use clusternap_core::model::namespace::is_valid_name;
use clusternap_core::model::problem::Harm;
use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::text::did_you_mean;
use clusternap_core::model::{Command, Order, Task, Time};
use clusternap_core::reconcile::{Limits, Reconciler};
use futures::future::join_all;

use crate::args::Target;
use crate::session::{CommandError, Session};
use crate::{output, runs};

/// A command that is in its namespace's record.
pub struct Applied {
    pub command: Command,
    /// `None` when the namespace is no longer managed.
    pub summary: Option<Summary>,
}

impl Applied {
    /// A setting that needs a look is worth a word, but the namespace did what was asked. So did one that is held awake.
    pub fn went_well(&self) -> bool {
        self.summary.as_ref().is_none_or(|summary| {
            summary.problem_of(Harm::Error).is_none() || (summary.state == State::Awake && !summary.holds.is_empty())
        })
    }
}

/// Runs the command and prints the result. `None` when it was not applied, which has been printed too.
pub async fn give(
    session: &Session,
    target: &Target,
    limits: Limits,
    order: impl Fn(String, Time) -> Order,
) -> Result<Option<Applied>, CommandError> {
    let (cluster, name) = match target.namespace.split_once('/') {
        Some((cluster, name)) => (Some(cluster), name.to_lowercase()),
        None => (None, target.namespace.to_lowercase()),
    };
    if !is_valid_name(&name) {
        return Err(CommandError::Usage(format!("`{name}` is not a namespace's name")));
    }
    let now = session.clock.now();
    let command = Command::new(
        order(name.clone(), now),
        &target.holder.clone().unwrap_or_else(runs::user),
        now,
    );
    let mut reconciler = session.reconciler();
    let (mut clusters, _) = session.clusters(&reconciler, cluster).await?;
    if clusters.len() != 1 {
        clusters = vec![locate(&reconciler, &clusters, &name).await?];
    }
    let task = Task::Command(command.clone());
    let mut reports = runs::run(&mut reconciler, &clusters, &task, limits).await;
    for (cluster, report) in clusters
        .iter()
        .zip(&mut reports)
        .filter(|(_, report)| report.namespace_is_unknown)
    {
        let managed = reconciler.inspector().managed(cluster).await.unwrap_or_default();
        let hint = did_you_mean(&name, managed.iter().map(String::as_str));
        report.error = report.error.take().map(|error| error + &hint);
    }
    runs::show(session, &task, &reports);
    if reports.iter().any(|report| report.error.is_some()) {
        return Ok(None);
    }
    Ok(Some(Applied {
        command,
        summary: reports.iter().flat_map(|report| report.summaries()).next().cloned(),
    }))
}

/// The one cluster that manages a namespace of this name.
async fn locate(reconciler: &Reconciler, clusters: &[Cluster], name: &str) -> Result<Cluster, CommandError> {
    let inspector = reconciler.inspector();
    let listed = join_all(clusters.iter().map(|cluster| inspector.managed(cluster))).await;
    let mut having = Vec::new();
    for (cluster, names) in clusters.iter().zip(&listed) {
        match names {
            Ok(names) if names.iter().any(|it| it == name) => having.push(cluster),
            Ok(_) => {}
            Err(cause) => output::warning(&format!("{}: {cause}", cluster.name)),
        }
    }
    match having.as_slice() {
        [one] => Ok(Cluster::clone(one)),
        [] if listed.iter().any(Result::is_err) => Err(CommandError::Failed(format!(
            "{name} is in none of the clusters that could be read"
        ))),
        [] => Err(CommandError::Failed(format!(
            "no managed namespace is named {name}{}",
            did_you_mean(name, listed.iter().flatten().flatten().map(String::as_str))
        ))),
        several => {
            let choices: Vec<String> = several
                .iter()
                .map(|cluster| format!("{}/{name}", cluster.name))
                .collect();
            Err(CommandError::Usage(format!(
                "{name} is in several clusters; write {}",
                choices.join(" or ")
            )))
        }
    }
}
