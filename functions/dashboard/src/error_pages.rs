//! Turns an error into a page that says why, and what to do next.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::html;

use crate::auth::sign_in::{self, Occasion};
use crate::errors::ErrorPage;
use crate::layout::notice;
use crate::site::Site;
use crate::view::prose;

pub(crate) async fn not_found() -> ErrorPage {
    ErrorPage(StatusCode::NOT_FOUND, "There is no page at this address.".into())
}

pub(crate) async fn explain(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let address = request.uri().path_and_query().map_or("/", |it| it.as_str()).to_string();
    let is_a_visit = request.method() == Method::GET;
    let mut response = next.run(request).await;
    // An address that the extractors cannot read gets their plain text.
    let is_unreadable = is_a_visit && response.status() == StatusCode::BAD_REQUEST;
    let unreadable = is_unreadable.then(|| {
        ErrorPage(
            StatusCode::BAD_REQUEST,
            "That address is not one of the dashboard's.".into(),
        )
    });
    let Some(ErrorPage(status, cause)) = response.extensions_mut().remove().or(unreadable) else {
        return response;
    };

    let was_refused = address.starts_with("/auth/callback") && status == StatusCode::FORBIDDEN;
    let is_signing_in = address.starts_with("/auth/");
    let return_to = match response.extensions_mut().remove() {
        Some(sign_in::Next(path)) => path,
        None if is_a_visit && !is_signing_in => address,
        None => "/".into(),
    };
    let is_signed_out = status == StatusCode::UNAUTHORIZED;
    let occasion = if was_refused {
        Occasion::AnotherAccount
    } else {
        Occasion::ToSee
    };
    let content = html! {
        p #problem { (prose(&cause)) }
        @if is_signed_out || is_signing_in { (sign_in::buttons(&site, &return_to, occasion)) }
        @else if is_a_visit && status.is_server_error() { a.button.primary href="" { "Try again" } }
        @if !is_signed_out { a.button href="/" { "Back to the overview" } }
    };
    let title = if is_signed_out {
        "ClusterNap"
    } else {
        status.canonical_reason().unwrap_or("Sorry")
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    (head, notice(title, content)).into_response()
}
