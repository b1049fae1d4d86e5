//! A refused request of the API, which is always JSON.

use axum::Json;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use clusternap_core::commands::api::Refusal;
use clusternap_core::commands::intake::LookupError;
use clusternap_core::ledger::LedgerError;
use clusternap_core::model::Invalid;
use clusternap_core::model::text::printable;

use crate::errors::ErrorPage;

/// The status and the body of a refusal.
pub(crate) struct ApiError(pub StatusCode, pub Refusal);

impl ApiError {
    pub(crate) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self(
            status,
            Refusal {
                error: printable(&cause.to_string()),
                ..Refusal::default()
            },
        )
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(self.1)).into_response()
    }
}

impl From<Invalid> for ApiError {
    fn from(cause: Invalid) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }
}

impl From<LedgerError> for ApiError {
    fn from(error: LedgerError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<LookupError> for ApiError {
    fn from(error: LookupError) -> Self {
        match error {
            LookupError::Unknown(cause) => Self::new(StatusCode::NOT_FOUND, cause),
            LookupError::LedgerIsDown(cause) => Self::new(StatusCode::SERVICE_UNAVAILABLE, cause),
        }
    }
}

impl From<ErrorPage> for ApiError {
    fn from(ErrorPage(status, cause): ErrorPage) -> Self {
        Self::new(status, cause)
    }
}

impl From<JsonRejection> for ApiError {
    fn from(rejection: JsonRejection) -> Self {
        let is_unreadable = rejection.status() == StatusCode::UNPROCESSABLE_ENTITY;
        Self::new(
            if is_unreadable {
                StatusCode::BAD_REQUEST
            } else {
                rejection.status()
            },
            rejection.body_text(),
        )
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}
