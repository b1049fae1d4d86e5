//! The dashboard. It is rendered on the server, and reads only the ledger.

mod auth;
mod charts;
mod compat;
mod control;
mod layout;
mod pages;
mod sign_in;
mod wake_page;

use std::sync::Arc;

pub use auth::Auth;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use clusternap_core::intake::{BODY_LIMIT, CommandIntake};
use clusternap_core::ledger::LedgerError;
#[allow(deprecated)]
pub use compat::Gate;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

struct Site {
    intake: CommandIntake,
    auth: Auth,
}

/// A page that says why there is no page.
struct ErrorPage(StatusCode, String);

impl From<LedgerError> for ErrorPage {
    fn from(error: LedgerError) -> Self {
        tracing::error!(%error, "a page could not be read");
        Self(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("Sleeps and wakes go on, but {error}."),
        )
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        (self.0, layout::notice(self.0, &self.1)).into_response()
    }
}

pub fn router(intake: CommandIntake, auth: Auth) -> Router {
    let asset = |kind: &'static str, body: &'static str| {
        get(move || async move {
            (
                [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")],
                body,
            )
        })
    };
    Router::new()
        .route("/", get(pages::overview))
        .route("/namespaces/{cluster}/{namespace}", get(pages::namespace))
        .route(
            "/namespaces/{cluster}/{namespace}/control",
            get(control::show).post(control::press),
        )
        .route("/asleep", get(wake_page::fallback))
        .route("/asleep/wake", get(wake_page::show).post(wake_page::press))
        .route("/savings", get(pages::savings))
        .route("/savings.csv", get(pages::savings_csv))
        .route("/auth/login", get(sign_in::start))
        .route("/auth/callback", get(sign_in::finish).post(sign_in::finish))
        .route("/auth/logout", post(sign_in::leave))
        .route(
            "/assets/style.css",
            asset("text/css; charset=utf-8", include_str!("../assets/style.css")),
        )
        .route(
            "/assets/live.js",
            asset("text/javascript; charset=utf-8", include_str!("../assets/live.js")),
        )
        .route(
            "/assets/waking.js",
            asset("text/javascript; charset=utf-8", include_str!("../assets/waking.js")),
        )
        .route(
            "/assets/moon.svg",
            asset("image/svg+xml", include_str!("../assets/moon.svg")),
        )
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(map_response(harden))
        .with_state(Arc::new(Site { intake, auth }))
}

async fn harden(mut response: Response) -> Response {
    let defaults = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in defaults {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
