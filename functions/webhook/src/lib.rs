//! Routes for machines: hints from Argo CD and Flux, and holds for CI jobs.

mod ci;
mod debounce;
mod hints;
mod readiness;
mod service;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use clusternap_core::aws::secrets::{is_signed, same};
use clusternap_core::commands::intake::{BODY_LIMIT, CommandIntake};
use debounce::Debounce;
use hints::Hint;
use serde_json::Value;
pub use service::Secrets;
use service::{Answer, Refusal, Service, bearer, header, required, wrong_bearer};

/// The routes for Argo CD, Flux and CI jobs.
pub fn router(intake: CommandIntake, secrets: Secrets) -> Router {
    Router::new()
        .route("/webhook/argocd/{cluster}", post(argocd))
        .route("/webhook/flux/{cluster}", post(flux))
        .route(
            "/wake/{cluster}/{namespace}",
            post(ci::wake).get(readiness::readiness).delete(ci::end_hold),
        )
        .with_state(Arc::new(Service {
            intake,
            secrets,
            debounce: Debounce::default(),
        }))
}

/// For an Argo CD notification that came through EventBridge, whose own permissions stand in for the secret. Its
/// `clusternap` field names the cluster.
pub async fn take_event(intake: &CommandIntake, event: &Value) -> Result<(), lambda_runtime::Error> {
    let detail = &event["detail"];
    let cluster = detail["clusternap"]
        .as_str()
        .ok_or("its `detail` has no `clusternap` field to name the cluster")?;
    intake.find_cluster(cluster).await?;
    match hints::from_argocd(detail)? {
        Hint::Look(namespaces) => Ok(Debounce::default().pass_on(intake, cluster, namespaces).await?),
        Hint::Ignore => Ok(()),
    }
}

async fn read(body: Body) -> Result<axum::body::Bytes, Refusal> {
    axum::body::to_bytes(body, BODY_LIMIT).await.map_err(|_| {
        Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the body is larger than the limit of 1 MiB".into(),
        )
    })
}

async fn argocd(
    State(service): State<Arc<Service>>,
    Path(cluster): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let body = read(body).await?;
    if !same(bearer(&headers), &required(&service.secrets.webhook).await?) {
        return Err(wrong_bearer());
    }
    service.take(&cluster, &body, hints::from_argocd).await
}

async fn flux(
    State(service): State<Arc<Service>>,
    Path(cluster): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let body = read(body).await?;
    let secret = required(&service.secrets.webhook).await?;
    if !header(&headers, "x-signature")
        .strip_prefix("sha256=")
        .is_some_and(|signature| is_signed(&secret, &body, signature))
    {
        let cause = "the X-Signature header is missing or wrong; use a generic-hmac Provider whose token has no trailing newline";
        return Err(Refusal(StatusCode::UNAUTHORIZED, cause.into()));
    }
    service.take(&cluster, &body, hints::from_flux).await
}
