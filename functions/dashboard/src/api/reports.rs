//! `GET /schedule`, `GET /history` and `GET /savings`.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use chrono::TimeDelta;
use clusternap_core::commands::api::History;
use clusternap_core::commands::history;
use clusternap_core::model::{Invalid, Time};
use clusternap_core::planner::{Outline, Week};
use clusternap_core::savings::{Period, Report};
use clusternap_core::schedule::Zone;
use clusternap_core::schedule::moment::{Edge, Moment, Occurrence};
use serde::Deserialize;

use super::caller::Caller;
use super::error::ApiError;
use crate::site::Site;

const MOST_DAYS: u16 = 366;
const MOST_EVENTS: usize = 1000;

/// The query of `GET /schedule`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScheduleQuery {
    namespace: Option<String>,
    /// A schedule in the file, in place of a namespace.
    name: Option<String>,
    from: Option<String>,
    days: Option<u16>,
}

pub(crate) async fn schedule(
    State(site): State<Arc<Site>>,
    caller: Caller,
    query: Result<Query<ScheduleQuery>, QueryRejection>,
) -> Result<Json<Outline>, ApiError> {
    caller.require_a_person()?;
    let Query(query) = query?;
    let intake = &site.intake;
    let now = intake.clock.now();
    let days = query.days.unwrap_or(7);
    if !(1..=MOST_DAYS).contains(&days) {
        return Err(Invalid::from(format!("`days` must be from 1 to {MOST_DAYS}")).into());
    }
    let from = query.from.as_deref().map(Moment::parse).transpose()?;
    let start = |zone: &Zone| {
        from.as_ref()
            .map_or(now, |it| it.instant(zone, now, Edge::Start, Occurrence::Next))
    };
    let week = match (&query.namespace, &query.name) {
        (None, Some(name)) => Week::of_timetable(intake.config.timetable([name.as_str()].into_iter())?),
        (Some(name), None) => {
            let no_status = || ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the ledger cannot be read just now");
            let summary = intake.find_namespace(name).await?.summary.ok_or_else(no_status)?;
            let heartbeat = intake.ledger.heartbeat(&summary.cluster).await?;
            let policy = intake.config.policy_of(&summary);
            let range = now..start(&policy.zone()) + TimeDelta::days(i64::from(days) + 1);
            Week::of_status(&policy, &summary, heartbeat.as_ref(), &range, now)
        }
        _ => return Err(Invalid::from("give either `namespace` or `name`").into()),
    };
    let names = intake.ledger.names().await?;
    Ok(Json(week.outline(start(&week.timetable.zone()), days, &names)))
}

/// The query of `GET /history`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HistoryQuery {
    namespace: String,
    before: Option<String>,
    limit: Option<usize>,
}

pub(crate) async fn history(
    State(site): State<Arc<Site>>,
    caller: Caller,
    query: Result<Query<HistoryQuery>, QueryRejection>,
) -> Result<Json<History>, ApiError> {
    caller.require_a_person()?;
    let Query(query) = query?;
    let now = site.intake.clock.now();
    let before = query.before.as_deref().map(Moment::parse).transpose()?;
    let before: Option<Time> = before.map(|it| it.instant(&Zone::UTC, now, Edge::Start, Occurrence::Last));
    let limit = query.limit.unwrap_or(50).clamp(1, MOST_EVENTS);
    Ok(Json(
        history::read(&site.intake.ledger, &query.namespace, before, limit, now).await?,
    ))
}

/// The query of `GET /savings`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavingsQuery {
    month: Option<String>,
    from: Option<String>,
    to: Option<String>,
    by: Option<String>,
    cluster: Option<String>,
}

pub(crate) async fn savings(
    State(site): State<Arc<Site>>,
    caller: Caller,
    query: Result<Query<SavingsQuery>, QueryRejection>,
) -> Result<Json<Report>, ApiError> {
    caller.require_a_person()?;
    let Query(query) = query?;
    let (intake, cluster) = (&site.intake, query.cluster.as_deref());
    let period = Period::chosen(
        query.month.as_deref(),
        query.from.as_deref(),
        query.to.as_deref(),
        intake.clock.now(),
    )?;
    let by = query.by.as_deref().unwrap_or("namespace").parse()?;
    if let Some(name) = &query.cluster
        && !intake.ledger.cluster_names().await?.contains(name)
    {
        return Err(ApiError::new(
            StatusCode::NOT_FOUND,
            format!("the ledger has no cluster named `{name}`"),
        ));
    }
    let pricing = intake.ledger.pricing(&intake.config).await?;
    Ok(Json(intake.ledger.report(cluster, period.0, &by, &pricing).await?))
}
