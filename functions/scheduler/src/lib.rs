//! Turns one tick into one job for each cluster, so that no cluster waits for another.

use clusternap_core::commands::dispatch::{Dispatch, Invocation};
use clusternap_core::config::Config;
use clusternap_core::model::{ReconcileRequest, Trigger};
use futures::future::join_all;

/// Returns how many jobs were handed over. One that fails stops no other.
///
/// It takes no event: what is due follows from the clock, so a Scheduler event, a rule's event
/// and one that arrives hours late all mean the same.
pub async fn tick(config: &Config, dispatch: &dyn Dispatch) -> Result<usize, lambda_runtime::Error> {
    let listed = config.clusters.iter().map(|cluster| ReconcileRequest {
        cluster: cluster.name.clone(),
        trigger: Trigger::Tick,
    });
    // With no cluster listed, this job is also the one that visits those which the ledger remembers.
    let discovery = (!config.discover.is_empty() || config.clusters.is_empty()).then(|| ReconcileRequest {
        cluster: String::new(),
        trigger: Trigger::Discover,
    });
    let results = join_all(
        listed
            .chain(discovery)
            .map(|job| dispatch.send(Invocation::Reconcile(job))),
    )
    .await;
    let failures: Vec<String> = results
        .iter()
        .filter_map(|result| result.as_ref().err())
        .map(ToString::to_string)
        .collect();

    match &config.error {
        Some(error) if config.has_no_clusters() => {
            Err(format!("no cluster can be read from the configuration: {error}").into())
        }
        _ if failures.is_empty() => Ok(results.len()),
        _ => Err(failures.join("; ").into()),
    }
}
