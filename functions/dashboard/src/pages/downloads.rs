//! The savings as files.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use clusternap_core::savings::Report;

use super::period::Choice;
use crate::auth::visitor::Visitor;
use crate::errors::ErrorPage;
use crate::site::Site;

const WORKBOOK: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

pub(crate) async fn savings_csv(
    State(site): State<Arc<Site>>,
    _: Visitor,
    Query(choice): Query<Choice>,
) -> Result<Response, ErrorPage> {
    let report = choice.report(&site).await?;
    let body = report.csv_with_total().map_err(not_written)?.into_bytes();
    Ok(attachment(&choice, &report, ("csv", "text/csv; charset=utf-8"), body))
}

pub(crate) async fn savings_workbook(
    State(site): State<Arc<Site>>,
    _: Visitor,
    Query(choice): Query<Choice>,
) -> Result<Response, ErrorPage> {
    let report = choice.report(&site).await?;
    let body = report.workbook().map_err(not_written)?;
    Ok(attachment(&choice, &report, ("xlsx", WORKBOOK), body))
}

fn not_written(error: impl std::error::Error) -> ErrorPage {
    ErrorPage(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn attachment(choice: &Choice, report: &Report, (ending, kind): (&str, &str), body: Vec<u8>) -> Response {
    let period = choice.name(report, "%Y-%m", "%Y-%m-%d", "-to-");
    // A label's key can have a slash, and what a browser sent can have anything.
    let by = choice.grouping().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let file = format!("attachment; filename=\"clusternap-{period}-by-{by}.{ending}\"");
    (
        [(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &file)],
        body,
    )
        .into_response()
}
