//! Lets a CI job hold a namespace awake, and end that hold. Its token can do nothing else.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use clusternap_core::commands::intake::{CommandIntake, LookupError, Place};
use clusternap_core::commands::wake_token::{NOT_FOUND, Reach, WITHHELD, ci_holder};
use clusternap_core::commands::wish::{Span, Wish};
use clusternap_core::model::command::{Progress, TrackedCommand};
use clusternap_core::model::namespace::is_valid_name;
use clusternap_core::model::text::did_you_mean;
use clusternap_core::model::{Command, CommandKind};
use serde_json::json;
use tokio::time::timeout;

use crate::service::{Answer, Refusal, Service, bearer, required, wrong_bearer};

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

/// The holder that `as` names, if it is given.
pub(crate) fn named_holder(query: &HashMap<String, String>) -> Option<String> {
    let job = query.get("as").filter(|name| !name.trim().is_empty());
    job.map(|name| ci_holder(Some(name)))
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
    let Place { cluster, namespace, .. } = &named.place;
    let now = intake.clock.now();
    let holder = named_holder(&query).unwrap_or("ci".into());
    let wish = Wish::Wake(Span {
        length: query.get("for").cloned(),
        until: query.get("until").cloned(),
        ..Span::default()
    });
    let batch = intake.resolve(&wish, std::slice::from_ref(&named.place), &holder, now);
    let (_, kind) = batch.map_err(|cause| bad(cause.to_string()))?.swap_remove(0);
    intake
        .requirement(Some(&named.place), &kind)
        .map_err(|denial| bad(denial.to_string()))?;
    let until = kind.hold().map(|(_, until)| until);
    let command = Command::new(kind, &holder, now).because(query.get("reason").map(String::as_str));
    submit(intake, &named, &command).await?;
    let answer = json!({"cluster": cluster, "namespace": namespace, "holder": command.by, "until": until});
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
