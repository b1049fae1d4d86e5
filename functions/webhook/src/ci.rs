//! Lets a CI job hold a namespace awake and wait until it is ready. Its token can do nothing else.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use clusternap_core::intake::Place;
use clusternap_core::model::command::{DEFAULT_HOLD, Progress, Request, holder_name};
use clusternap_core::model::text::did_you_mean;
use clusternap_core::model::time::{format_duration, parse_duration};
use clusternap_core::model::{Command, Order};
use serde_json::json;

use crate::{Answer, Refusal, Service, check_bearer};

async fn admit(
    service: &Service,
    headers: &HeaderMap,
    (cluster, namespace): (String, String),
) -> Result<Place, Refusal> {
    check_bearer(headers, &service.secrets.wake).await?;
    Ok(service.intake.find_namespace(&format!("{cluster}/{namespace}")).await?)
}

/// The prefix keeps the token from replacing a person's hold.
fn named_holder(query: &HashMap<String, String>) -> Option<String> {
    query
        .get("as")
        .filter(|name| !name.trim().is_empty())
        .map(|name| holder_name(&format!("ci:{name}")))
}

pub async fn wake(
    State(service): State<Arc<Service>>,
    Path(path): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Answer {
    let place = admit(&service, &headers, path).await?;
    let intake = &service.intake;
    let bad = |cause: String| Refusal(StatusCode::BAD_REQUEST, cause);
    if let Some(key) = query.keys().find(|key| !["for", "as"].contains(&key.as_str())) {
        return Err(bad(format!(
            "unknown parameter `{key}`; there are `for` and `as`{}",
            did_you_mean(key, ["for", "as"])
        )));
    }
    let most = intake.max_wake(&place);
    let Place { cluster, namespace, .. } = place;
    let length = query
        .get("for")
        .map_or(Ok(DEFAULT_HOLD.min(most)), |text| parse_duration(text))
        .map_err(bad)?;
    if length > most || length.is_zero() {
        return Err(bad(format!(
            "`for` must be more than nothing and at most {}",
            format_duration(most)
        )));
    }
    let holder = named_holder(&query).unwrap_or("ci".into());
    let now = intake.clock.now();
    let command = Command::new(
        Order::Wake {
            namespace: namespace.clone(),
            until: now + length,
        },
        &holder,
        now,
    );
    let answer = json!({"cluster": cluster, "namespace": namespace, "holder": command.by, "until": now + length});
    intake
        .submit(&cluster, command)
        .await
        .map_err(|cause| Refusal(StatusCode::SERVICE_UNAVAILABLE, cause))?;
    Ok((StatusCode::ACCEPTED, Json(answer)))
}

/// With `as`, only that holder's own wake is waited for.
pub async fn readiness(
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
    let book = &service.intake.book;
    let now = service.intake.clock.now();
    let Place { cluster, namespace, .. } = admit(&service, &headers, path).await?;
    // A run posts the status before it ends a request. Read the other way round, the status is never the older one.
    let requests = book.requests(&cluster, now).await.map_err(|_| down())?;
    let (posted, heartbeat) =
        futures::try_join!(book.status(&cluster, &namespace), book.heartbeat(&cluster)).map_err(|_| down())?;
    let summary = posted.ok_or_else(down)?.summary;
    let heartbeat = heartbeat.unwrap_or_default();
    let stale = heartbeat.is_stale(now) || heartbeat.error.is_some();

    let wakes = latest_wakes(&requests, &namespace, named_holder(&query).as_deref());
    let pending = wakes.values().any(|progress| **progress == Progress::Pending);
    let mut failed = BTreeMap::new();
    for (holder, progress) in wakes {
        if let Progress::Failed(cause) = progress {
            failed.insert(holder, cause);
        }
    }
    let ready = summary.ready && !stale && !pending;
    // An earlier wake's failure says nothing against a namespace that is ready now.
    let failure = if ready { None } else { failed.values().next().copied() };
    let answer = json!({
        "cluster": summary.cluster,
        "namespace": summary.name,
        "state": summary.state,
        "extent": summary.extent,
        "ready": ready,
        "stale": stale,
        "pending": pending,
        "failed": failed,
        "notReady": summary.not_ready,
        "problem": summary.problem.as_ref().or(heartbeat.error.as_ref()).or(failure),
        "next": summary.next,
    });
    Ok((StatusCode::OK, Json(answer)))
}

/// How far the latest wake of each CI holder has got. `requests` are oldest first.
fn latest_wakes<'a>(requests: &'a [Request], namespace: &str, only: Option<&str>) -> BTreeMap<&'a str, &'a Progress> {
    let is_wanted = |command: &Command| {
        let is_ours = only.map_or(command.by == "ci" || command.by.starts_with("ci:"), |holder| {
            command.by == holder
        });
        is_ours && command.order.namespace() == Some(namespace)
    };
    let wanted = requests.iter().filter(|request| is_wanted(&request.command));
    wanted
        .map(|request| (request.command.by.as_str(), &request.progress))
        .collect()
}
