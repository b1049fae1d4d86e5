//! ClusterNap in Slack: `/nap`, buttons, and the delivery of the outbox.

mod answers;
mod blocks;
mod delivery;
mod messages;
mod orders;
mod signature;
pub mod slash;

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use blocks::Message;
use clusternap_core::dispatch::{Delivery, Work};
use clusternap_core::intake::{BODY_LIMIT, CommandIntake, if_prompt};
use clusternap_core::model::command::new_id;
use clusternap_core::model::manifest::Fields;
use clusternap_core::model::text::fingerprint;
use clusternap_core::model::{Notice, Time, Topic};
use clusternap_core::secret::Secret;
pub use delivery::deliver;
use orders::Caller;
use serde_json::Value;

struct Service {
    intake: CommandIntake,
    signing: Secret,
}

type Refusal = (StatusCode, String);

/// A request that Slack really sent, and sent for the first time.
struct Verified {
    form: HashMap<String, String>,
    id: String,
    issued: Time,
}

pub fn router(intake: CommandIntake, signing: Secret) -> Router {
    Router::new()
        .route("/slack/commands", post(command))
        .route("/slack/actions", post(action))
        .with_state(Arc::new(Service { intake, signing }))
}

impl Service {
    async fn verify(&self, headers: &HeaderMap, body: Body) -> Result<Verified, Refusal> {
        let refuse = |cause: &str| (StatusCode::UNAUTHORIZED, cause.to_string());
        let body = axum::body::to_bytes(body, BODY_LIMIT).await.map_err(|_| {
            (
                StatusCode::PAYLOAD_TOO_LARGE,
                "the body is larger than the limit of 1 MiB".into(),
            )
        })?;
        let secret = self
            .signing
            .get()
            .await
            .ok_or_else(|| refuse("the signing secret is not set, so this route refuses everyone"))?;
        let header = |name: &str| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let now = self.intake.clock.now();
        let sent = signature::verify(
            &secret,
            header("x-slack-request-timestamp"),
            header("x-slack-signature"),
            &body,
            now,
        )
        .map_err(refuse)?;
        let id = fingerprint([sent.to_string().as_bytes(), &body].concat());
        let issued = match if_prompt(self.intake.book.0.claim(
            &format!("slack-request/{id}"),
            &new_id(),
            now,
            sent + signature::TOLERANCE * 2,
        ))
        .await
        {
            Some(true) => now,
            Some(false) => return Err((StatusCode::CONFLICT, "this request has been taken already".into())),
            // With Slack's own time, a replay is the very same command.
            None => sent,
        };
        let form = serde_urlencoded::from_bytes(&body)
            .map_err(|error| (StatusCode::BAD_REQUEST, format!("the body is not a form: {error}")))?;
        Ok(Verified { form, id, issued })
    }

    fn caller(&self, request: &Verified, user: &str, teams: [&str; 2], response_url: &str) -> Result<Caller, Refusal> {
        let workspace = self.intake.config.slack.workspace.as_deref().unwrap_or(teams[0]);
        // A shared channel shows the buttons to people of other workspaces.
        if user.is_empty() || teams.iter().any(|team| *team != workspace) {
            return Err((
                StatusCode::FORBIDDEN,
                "only members of ClusterNap's own workspace may use it".into(),
            ));
        }
        if !response_url.is_empty() && !self.intake.slack.owns(response_url) {
            return Err((StatusCode::BAD_REQUEST, "the response_url is not Slack's".into()));
        }
        let reply_to = Some(response_url.to_string()).filter(|url| !url.is_empty());
        Ok(Caller {
            user: user.into(),
            id: request.id.clone(),
            issued: request.issued,
            reply_to,
        })
    }
}

async fn command(State(service): State<Arc<Service>>, headers: HeaderMap, body: Body) -> Result<Response, Refusal> {
    let request = service.verify(&headers, body).await?;
    let field = |name: &str| request.form.get(name).map_or("", String::as_str);
    if field("ssl_check") == "1" {
        return Ok(StatusCode::OK.into_response());
    }
    let caller = service.caller(&request, field("user_id"), [field("team_id"); 2], field("response_url"))?;
    let answer = async { answers::answer(&service.intake, &caller, field("text").parse()?).await };
    let message = answer
        .await
        .unwrap_or_else(|cause: String| Message::plain(&format!("Sorry, {cause}")));
    Ok(Json(message.ephemeral()).into_response())
}

async fn action(State(service): State<Arc<Service>>, headers: HeaderMap, body: Body) -> Result<StatusCode, Refusal> {
    let request = service.verify(&headers, body).await?;
    let payload: Value = request
        .form
        .get("payload")
        .and_then(|text| serde_json::from_str(text).ok())
        .ok_or((StatusCode::BAD_REQUEST, "`payload` is missing or is not JSON".into()))?;
    let team = payload.text("/team/id");
    let caller = service.caller(
        &request,
        payload.text("/user/id"),
        [team, payload["user"]["team_id"].as_str().unwrap_or(team)],
        payload.text("/response_url"),
    )?;
    let ("block_actions", [pressed, ..]) = (payload.text("/type"), payload.list("/actions")) else {
        return Ok(StatusCode::OK);
    };
    // Slack ignores this answer's body, so a refusal goes the way of an outcome.
    if let (Err(cause), Some(to)) = (
        orders::press(&service.intake, &caller, pressed.text("/value")).await,
        caller.reply_to,
    ) {
        let notice = Notice {
            id: caller.id,
            at: caller.issued,
            to,
            cluster: String::new(),
            namespace: None,
            topic: Topic::Reply(format!("Sorry, {cause}")),
        };
        service
            .intake
            .dispatch
            .send(Work::Deliver(Delivery { deliver: vec![notice] }))
            .await
            .map_err(|cause| (StatusCode::SERVICE_UNAVAILABLE, cause))?;
    }
    Ok(StatusCode::OK)
}
