//! Lets a CI job hold a namespace awake, and end that hold. Its token can do nothing else.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use chrono::TimeDelta;
use clusternap_core::commands::intake::{CommandIntake, LookupError, Place};
use clusternap_core::model::command::{DEFAULT_HOLD, Progress, TrackedCommand, holder_name};
use clusternap_core::model::namespace::is_valid_name;
use clusternap_core::model::text::did_you_mean;
use clusternap_core::model::time::{format_duration, parse_duration};
use clusternap_core::model::{Command, CommandKind, Invalid, Time};
use clusternap_core::schedule::moment::end_of_hold;
use serde_json::json;
use tokio::time::timeout;

use crate::service::{Answer, Refusal, Service, bearer, required, wrong_bearer};
use crate::token::Reach;

/// How long the reconciler may take to say whether a namespace exists or is ready, well inside the function's ten seconds.
pub(crate) const LOOKUP_TIMEOUT: Duration = Duration::from_secs(6);
const POLL_EVERY: Duration = Duration::from_millis(100);

/// A namespace that a job has named.
pub(crate) struct Named {
    pub(crate) place: Place,
    /// Set when the ledger does not know it. It may have been created a second ago, or not at all.
    pub(crate) unknown: Option<String>,
    pub(crate) reach: Reach,
}

/// All that a limited token is told of a name that leads nowhere. A suggestion would name what it may not reach, and
/// words of its own for a wrong cluster would tell which clusters there are.
const NOT_FOUND: &str = "there is no such managed namespace; check the cluster's name and the namespace's";
/// For a limited token, in place of a cause that may speak of other namespaces.
pub(crate) const WITHHELD: &str =
    "something is wrong that this token may not read; see the dashboard or `clusternap status`";

pub(crate) async fn admit(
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
    let known = ["for", "until", "as", "reason"];
    let Some(key) = query.keys().find(|key| !known.contains(&key.as_str())) else {
        return Ok(());
    };
    let hint = did_you_mean(key, known);
    Err(Refusal(
        StatusCode::BAD_REQUEST,
        format!("unknown parameter `{key}`; there are `for`, `until`, `as` and `reason`{hint}"),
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
                return request;
            }
        }
    };
    let Ok(TrackedCommand {
        progress: Progress::Failed(cause),
        namespace_is_unknown,
        ..
    }) = timeout(LOOKUP_TIMEOUT, outcome).await
    else {
        return Ok(());
    };
    // Any other failure may pass, so a job that retries on 5xx must not be told that there is no such namespace.
    Err(match (namespace_is_unknown, named.reach.is_limited()) {
        (true, true) => Refusal(StatusCode::NOT_FOUND, unknown.clone()),
        (true, false) => Refusal(StatusCode::NOT_FOUND, format!("{unknown} ({cause})")),
        (false, true) => Refusal(StatusCode::SERVICE_UNAVAILABLE, WITHHELD.into()),
        (false, false) => Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.to_string()),
    })
}

/// The prefix keeps the token from replacing a person's hold.
pub(crate) fn named_holder(query: &HashMap<String, String>) -> Option<String> {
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
    let now = intake.clock.now();
    let length = asked_length(intake, &named.place, &query, now).map_err(|cause| bad(cause.to_string()))?;
    if length > most || length.is_zero() {
        return Err(bad(format!(
            "a hold must last more than nothing and at most {}",
            format_duration(most)
        )));
    }
    let holder = named_holder(&query).unwrap_or("ci".into());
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

/// The length of the hold that `for` or `until` asks for. A time with no zone is in the zone of the namespace's schedule.
fn asked_length(
    intake: &CommandIntake,
    place: &Place,
    query: &HashMap<String, String>,
    now: Time,
) -> Result<TimeDelta, Invalid> {
    match (query.get("for"), query.get("until"), &place.summary) {
        (None, None, _) => Ok(DEFAULT_HOLD.min(intake.max_wake(place))),
        (Some(length), None, _) => parse_duration(length),
        (Some(_), Some(_), _) => Err("give `for` or `until`, not both".into()),
        (None, Some(end), Some(summary)) => {
            let zone = intake.config.policy(&place.cluster, &summary.metadata).zone();
            Ok(end_of_hold(end, &zone, now)? - now)
        }
        (None, Some(_), None) => Err("the namespace's time zone is not known before its first tick; use `for`".into()),
    }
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
