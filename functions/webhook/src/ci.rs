//! Lets a CI job hold a namespace awake and wait until it is ready. Its token can do nothing else.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use clusternap_core::commands::intake::{CommandIntake, LookupError, Place};
use clusternap_core::model::asset::Unit;
use clusternap_core::model::command::{DEFAULT_HOLD, Progress, TrackedCommand, holder_name};
use clusternap_core::model::namespace::is_valid_name;
use clusternap_core::model::status::Summary;
use clusternap_core::model::text::{did_you_mean, printable};
use clusternap_core::model::time::{format_duration, parse_duration};
use clusternap_core::model::{Actor, Command, CommandKind, Ref};
use serde_json::json;

use crate::service::{Answer, Refusal, Service, bearer, required, wrong_bearer};
use crate::token::Reach;

/// How long a namespace that no tick has seen yet may take to be found, well inside the function's ten seconds.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(6);
const POLL_EVERY: Duration = Duration::from_millis(100);

/// A namespace that a job has named.
struct Named {
    place: Place,
    /// Set when the ledger does not know it. It may have been created a second ago, or not at all.
    unknown: Option<String>,
    reach: Reach,
}

/// All that a limited token is told of a name that leads nowhere. A suggestion would name what it may not reach, and
/// words of its own for a wrong cluster would tell which clusters there are.
const NOT_FOUND: &str = "there is no such managed namespace; check the cluster's name and the namespace's";
/// For a limited token, in place of a cause that may speak of other namespaces.
const WITHHELD: &str = "something is wrong that this token may not read; see the dashboard or `clusternap status`";

async fn admit(
    service: &Service,
    headers: &HeaderMap,
    (cluster, namespace): (String, String),
) -> Result<Named, Refusal> {
    let namespace = namespace.to_lowercase();
    let wake_token = required(&service.secrets.wake).await?;
    let reach = Reach::of(bearer(headers), &wake_token).ok_or_else(wrong_bearer)?;
    if !reach.includes(&cluster, &namespace) {
        return Err(Refusal(
            StatusCode::FORBIDDEN,
            "this token is limited to other namespaces".into(),
        ));
    }
    let tell = |error: LookupError| match error {
        LookupError::Unknown(_) if reach.is_limited() => LookupError::Unknown(NOT_FOUND.into()),
        error => error,
    };
    let intake = &service.intake;
    let found = intake.find_namespace(&format!("{cluster}/{namespace}")).await;
    let (place, unknown) = match found.map_err(tell) {
        Ok(place) => (place, None),
        Err(LookupError::Unknown(cause)) if is_valid_name(&namespace) => {
            intake.find_cluster(&cluster).await.map_err(tell)?;
            let place = Place {
                cluster,
                namespace,
                summary: None,
            };
            (place, Some(cause.to_string()))
        }
        Err(error) => return Err(error.into()),
    };
    Ok(Named { place, unknown, reach })
}

fn check_parameters(query: &HashMap<String, String>) -> Result<(), Refusal> {
    let known = ["for", "as", "reason"];
    let Some(key) = query.keys().find(|key| !known.contains(&key.as_str())) else {
        return Ok(());
    };
    let hint = did_you_mean(key, known);
    Err(Refusal(
        StatusCode::BAD_REQUEST,
        format!("unknown parameter `{key}`; there are `for`, `as` and `reason`{hint}"),
    ))
}

/// Only the reconciler can tell whether a namespace that is not in the ledger exists, so then its answer is awaited.
async fn submit(intake: &CommandIntake, named: &Named, command: &Command) -> Result<(), Refusal> {
    let cluster = &named.place.cluster;
    intake
        .submit(cluster, command.clone())
        .await
        .map_err(|cause| Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.to_string()))?;
    let Some(unknown) = &named.unknown else { return Ok(()) };
    let outcome = async {
        loop {
            tokio::time::sleep(POLL_EVERY).await;
            let requests = intake
                .ledger
                .requests(cluster, command.issued)
                .await
                .unwrap_or_default();
            let own = requests.into_iter().find(|request| request.command.id == command.id);
            if let Some(request) = own
                && request.progress != Progress::Pending
            {
                return request.progress;
            }
        }
    };
    match tokio::time::timeout(LOOKUP_TIMEOUT, outcome).await {
        Ok(Progress::Failed(_)) if named.reach.is_limited() => Err(Refusal(StatusCode::NOT_FOUND, unknown.clone())),
        Ok(Progress::Failed(cause)) => Err(Refusal(StatusCode::NOT_FOUND, format!("{unknown} ({cause})"))),
        Ok(_) | Err(_) => Ok(()),
    }
}

/// The prefix keeps the token from replacing a person's hold.
fn named_holder(query: &HashMap<String, String>) -> Option<String> {
    query
        .get("as")
        .filter(|name| !name.trim().is_empty())
        .map(|name| holder_name(&format!("ci:{name}")))
}

pub(crate) async fn wake(
    State(service): State<Arc<Service>>,
    Path(path): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Answer {
    let named = admit(&service, &headers, path).await?;
    let intake = &service.intake;
    let bad = |cause: String| Refusal(StatusCode::BAD_REQUEST, cause);
    check_parameters(&query)?;
    let most = intake.max_wake(&named.place);
    let Place { cluster, namespace, .. } = &named.place;
    let length = query
        .get("for")
        .map_or(Ok(DEFAULT_HOLD.min(most)), |text| parse_duration(text))
        .map_err(|cause| bad(cause.to_string()))?;
    if length > most || length.is_zero() {
        return Err(bad(format!(
            "`for` must be more than nothing and at most {}",
            format_duration(most)
        )));
    }
    let holder = named_holder(&query).unwrap_or("ci".into());
    let now = intake.clock.now();
    let command = Command::new(
        CommandKind::Wake {
            namespace: namespace.clone(),
            until: now + length,
        },
        &holder,
        now,
    )
    .because(query.get("reason").map(String::as_str));
    submit(intake, &named, &command).await?;
    let answer = json!({"cluster": cluster, "namespace": namespace, "holder": command.by, "until": now + length});
    Ok((StatusCode::ACCEPTED, Json(answer)))
}

pub(crate) async fn end_hold(
    State(service): State<Arc<Service>>,
    Path(path): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Answer {
    let named = admit(&service, &headers, path).await?;
    // A job may well use the address that it posted to.
    check_parameters(&query)?;
    let Place { cluster, namespace, .. } = &named.place;
    let holder = named_holder(&query).unwrap_or("ci".into());
    let command = Command::new(
        CommandKind::EndHold {
            namespace: namespace.clone(),
        },
        &holder,
        service.intake.clock.now(),
    );
    submit(&service.intake, &named, &command).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({"cluster": cluster, "namespace": namespace, "holder": command.by})),
    ))
}

/// With `as`, only that holder's own wake is waited for.
pub(crate) async fn readiness(
    State(service): State<Arc<Service>>,
    Path(path): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Answer {
    let down = || {
        Refusal(
            StatusCode::SERVICE_UNAVAILABLE,
            "the ledger cannot be read; ask again".into(),
        )
    };
    let ledger = &service.intake.ledger;
    let now = service.intake.clock.now();
    let Named {
        place: Place { cluster, namespace, .. },
        unknown,
        reach,
    } = admit(&service, &headers, path).await?;
    // A run posts the status before it ends a request. Read the other way round, the status is never the older one.
    let requests = ledger.requests(&cluster, now).await.map_err(|_| down())?;
    let (status_row, heartbeat) =
        futures::try_join!(ledger.status(&cluster, &namespace), ledger.heartbeat(&cluster)).map_err(|_| down())?;

    let heartbeat = heartbeat.unwrap_or_default();
    let stale = heartbeat.is_stale(now) || heartbeat.error.is_some();

    let wakes = latest_wakes(&requests, &namespace, named_holder(&query).as_deref());
    let pending = wakes.values().any(|progress| **progress == Progress::Pending);
    // The problems of a namespace with dependencies name them, and quote theirs.
    let stands_alone = status_row.as_ref().is_some_and(|it| it.summary.depends_on.is_empty());
    let tell = |cause: &str, is_its_own: bool| {
        if is_its_own || !reach.is_limited() {
            printable(cause)
        } else {
            WITHHELD.into()
        }
    };
    let summary = match (status_row, unknown) {
        (Some(status_row), _) => status_row.summary,
        // The same answer as for a cluster that does not exist.
        (None, Some(cause)) if reach.is_limited() && wakes.values().all(|it| matches!(it, Progress::Failed(_))) => {
            return Err(Refusal(StatusCode::NOT_FOUND, cause));
        }
        // A job that was told 202 polls on, and must learn here what has become of its wake.
        (None, _) if !wakes.is_empty() => Summary {
            cluster,
            name: namespace.clone(),
            ..Summary::default()
        },
        (None, Some(cause)) => return Err(Refusal(StatusCode::NOT_FOUND, cause)),
        (None, None) => return Err(down()),
    };
    let mut failed = BTreeMap::new();
    for (holder, progress) in wakes {
        if let Progress::Failed(cause) = progress {
            failed.insert(printable(holder), tell(&cause.to_string(), stands_alone));
        }
    }
    let ready = summary.ready && !stale && !pending;
    // An earlier wake's failure says nothing against a namespace that is ready now.
    let failure = if ready { None } else { failed.values().next().cloned() };
    let problem = summary.problem.as_ref().map(|cause| tell(cause, stands_alone));
    let cluster_error = heartbeat.error.map(|cause| tell(&cause, false));
    let is_in_reach = |id: &&Ref| !is_dependency(id) || reach.includes(&summary.cluster, &id.name);
    let answer = json!({
        "cluster": summary.cluster,
        "namespace": summary.name,
        "state": summary.state,
        "extent": summary.extent,
        "ready": ready,
        "stale": stale,
        "pending": pending,
        "failed": failed,
        "notReady": Vec::from_iter(summary.not_ready.iter().filter(is_in_reach)),
        "problem": problem.or(cluster_error).or(failure),
        "next": summary.next,
    });
    Ok((StatusCode::OK, Json(answer)))
}

/// Whether what a wake waits for is another namespace, a node group or a database, and not a workload of its own.
fn is_dependency(id: &Ref) -> bool {
    id.kind == "Namespace" || Unit::of(&id.name) != Unit::Namespace
}

/// How far the latest wake of each CI holder has got. `requests` are oldest first.
fn latest_wakes<'a>(
    requests: &'a [TrackedCommand],
    namespace: &str,
    only: Option<&str>,
) -> BTreeMap<&'a str, &'a Progress> {
    let is_wanted = |command: &Command| {
        let is_ours = only.map_or(matches!(command.actor(), Actor::Ci(_)), |holder| command.by == holder);
        is_ours && command.is_wake() && command.kind.namespace() == Some(namespace)
    };
    let wanted = requests.iter().filter(|request| is_wanted(&request.command));
    wanted
        .map(|request| (request.command.by.as_str(), &request.progress))
        .collect()
}
