//! `GET /wake`: tells a CI job whether its namespace is ready, and if not, why.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use clusternap_core::commands::wake_token::{Reach, WITHHELD};
use clusternap_core::model::asset::Unit;
use clusternap_core::model::command::{Progress, TrackedCommand};
use clusternap_core::model::status::{Heartbeat, NotReady, Summary};
use clusternap_core::model::text::printable;
use clusternap_core::model::{Actor, Command};
use serde_json::{Value, json};

use crate::ci::{LOOKUP_TIMEOUT, Named, admit, named_holder};
use crate::service::{Answer, Refusal, Service};

/// The latest wake of each CI holder, by holder.
type Wakes<'a> = BTreeMap<&'a str, &'a TrackedCommand>;

/// What is known of a namespace.
struct Evidence<'a> {
    summary: Summary,
    wakes: Wakes<'a>,
    /// Why the summary may no longer be true.
    doubt: Option<String>,
}

fn unavailable(cause: &str) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{cause}; ask again"))
}

/// With `as`, only that holder's own wake is waited for.
pub(crate) async fn readiness(
    State(service): State<Arc<Service>>,
    Path(path): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Answer {
    let down = |_| unavailable("the ledger cannot be read");
    let intake = &service.intake;
    let ledger = &intake.ledger;
    let now = intake.clock.now();
    let named = admit(&service, &headers, path).await?;
    let (cluster, namespace) = (&named.place.cluster, &named.place.namespace);
    // A run posts the status before it ends a request. Read the other way round, the status is never the older one.
    let requests = ledger.requests(cluster, now).await.map_err(down)?;
    let (status_row, heartbeat) =
        futures::try_join!(ledger.status(cluster, namespace), ledger.heartbeat(cluster)).map_err(down)?;

    let heartbeat: Heartbeat = heartbeat.unwrap_or_default();
    let silence = heartbeat
        .is_stale(now)
        .then(|| "no tick has reached the cluster lately".into());
    let doubt = heartbeat.error.or(silence);
    let wakes = latest_wakes(&requests, namespace, named_holder(&query).as_deref());
    let summary = match status_row {
        Some(status_row) => status_row.summary,
        None => stand_in(&named, &wakes, doubt.is_some())?,
    };
    let mut evidence = Evidence { summary, wakes, doubt };
    // The stored status is as old as the last write that the ledger took. So `ready` rests on a look made just now.
    if evidence.is_ready() {
        match intake.check(cluster, namespace, LOOKUP_TIMEOUT).await {
            Ok(summary) => evidence.summary = summary,
            Err(cause) => evidence.doubt = Some(cause),
        }
    }
    Ok((StatusCode::OK, Json(evidence.answer(&named.reach))))
}

/// The summary of a namespace that has no status in the ledger, or the answer that it has none.
fn stand_in(named: &Named, wakes: &Wakes<'_>, is_stale: bool) -> Result<Summary, Refusal> {
    let is_known_to_be_missing = !wakes.is_empty() && wakes.values().all(|wake| wake.namespace_is_unknown);
    match &named.unknown {
        // The same answer as for a cluster that does not exist.
        Some(cause) if named.reach.is_limited() && is_known_to_be_missing => {
            Err(Refusal(StatusCode::NOT_FOUND, cause.clone()))
        }
        // A job that was told 202 polls on, and must learn here what has become of its wake.
        _ if !wakes.is_empty() => Ok(Summary {
            cluster: named.place.cluster.clone(),
            name: named.place.namespace.clone(),
            ..Summary::default()
        }),
        Some(_) if is_stale => Err(unavailable(
            "the cluster has not been reached lately, so its namespaces are not known",
        )),
        Some(cause) => Err(Refusal(StatusCode::NOT_FOUND, cause.clone())),
        None => Err(unavailable("the ledger has no status of it just now")),
    }
}

impl Evidence<'_> {
    fn is_pending(&self) -> bool {
        self.wakes.values().any(|wake| wake.progress == Progress::Pending)
    }

    fn is_ready(&self) -> bool {
        self.summary.ready && self.doubt.is_none() && !self.is_pending()
    }

    fn answer(&self, reach: &Reach) -> Value {
        let summary = &self.summary;
        // The problems of a namespace with dependencies name them, and quote theirs.
        let stands_alone = !summary.metadata.name.is_empty() && summary.depends_on.is_empty();
        let tell = |cause: &str, is_its_own: bool| match is_its_own || !reach.is_limited() {
            true => printable(cause),
            false => WITHHELD.into(),
        };
        let mut failed = BTreeMap::new();
        for (holder, wake) in &self.wakes {
            let cause = match &wake.progress {
                Progress::Failed(cause) => cause.to_string(),
                // The cause may have changed since, or have gone.
                Progress::Stuck(_) if !summary.ready => summary.why_not_ready(),
                _ => continue,
            };
            failed.insert(printable(holder), tell(&cause, stands_alone));
        }
        // An earlier wake's failure says nothing against a namespace that is ready now.
        let failure = failed.values().next().filter(|_| !self.is_ready()).cloned();
        let problem = summary.problem.as_ref().map(|cause| tell(cause, stands_alone));
        let doubt = self.doubt.as_ref().map(|cause| tell(cause, false));
        let is_in_reach = |it: &&NotReady| !is_dependency(it) || reach.includes(&summary.cluster, &it.id.name);
        json!({
            "cluster": summary.cluster,
            "namespace": summary.name,
            "state": summary.state,
            "extent": summary.extent,
            "ready": self.is_ready(),
            "stale": self.doubt.is_some(),
            "pending": self.is_pending(),
            "failed": failed,
            "notReady": Vec::from_iter(summary.not_ready.iter().filter(is_in_reach)),
            "problem": problem.or(doubt).or(failure),
            "next": summary.next,
        })
    }
}

/// Whether what a wake waits for is another namespace, a node group or a database, and not a workload of its own.
fn is_dependency(NotReady { id, .. }: &NotReady) -> bool {
    id.kind == "Namespace" || Unit::of(&id.name) != Unit::Namespace
}

/// `requests` are oldest first.
fn latest_wakes<'a>(requests: &'a [TrackedCommand], namespace: &str, only: Option<&str>) -> Wakes<'a> {
    let is_wanted = |command: &Command| {
        let is_ours = only.map_or(matches!(command.actor(), Actor::Ci(_)), |holder| command.by == holder);
        is_ours && command.is_wake() && command.kind.namespace() == Some(namespace)
    };
    let wanted = requests.iter().filter(|request| is_wanted(&request.command));
    wanted.map(|request| (request.command.by.as_str(), request)).collect()
}
