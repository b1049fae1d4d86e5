//! Savings by month, and their CSV.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use chrono::Months;
use clusternap_core::model::text::count;
use clusternap_core::savings::{Period, Report};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::auth::Visitor;
use crate::layout::{self, money, select, tile};
use crate::{ErrorPage, Site};

const ROWS_SHOWN: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Choice {
    month: Option<String>,
    by: Option<String>,
}

async fn read(site: &Site, choice: &Choice) -> Result<Report, ErrorPage> {
    let bad = |cause: String| ErrorPage(StatusCode::BAD_REQUEST, cause);
    let month = choice
        .month
        .as_deref()
        .map_or(
            Ok(Period::month_of(site.intake.clock.now().date_naive())),
            Period::parse_month,
        )
        .map_err(bad)?;
    let by = choice.by.as_deref().unwrap_or("namespace").parse().map_err(bad)?;
    Ok(site
        .intake
        .book
        .savings(None, month.0, &by, &site.intake.config.prices)
        .await?)
}

pub async fn savings_csv(
    State(site): State<Arc<Site>>,
    _: Visitor,
    Query(choice): Query<Choice>,
) -> Result<Response, ErrorPage> {
    let report = read(&site, &choice).await?;
    let csv = report
        .csv()
        .map_err(|error| ErrorPage(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let file = format!(
        "attachment; filename=\"clusternap-{}.csv\"",
        report.from.format("%Y-%m")
    );
    Ok((
        [
            (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
            (header::CONTENT_DISPOSITION, &file),
        ],
        csv,
    )
        .into_response())
}

pub async fn savings(
    State(site): State<Arc<Site>>,
    visitor: Visitor,
    Query(choice): Query<Choice>,
) -> Result<Markup, ErrorPage> {
    let book = &site.intake.book;
    let prices = &site.intake.config.prices;
    let now = site.intake.clock.now();
    let report = read(&site, &choice).await?;
    let (heartbeats, statuses) = futures::try_join!(book.heartbeats(), book.statuses(None))?;
    let recent = (0..13)
        .filter_map(|back| now.checked_sub_months(Months::new(back)))
        .chain([report.from]);
    let months: BTreeSet<(String, String)> = recent
        .map(|month| (month.format("%Y-%m").to_string(), month.format("%B %Y").to_string()))
        .collect();
    let labels: BTreeSet<&String> = statuses
        .iter()
        .flat_map(|posted| posted.summary.metadata.labels.keys())
        .filter(|key| !key.contains("kubernetes.io/"))
        .collect();
    let groupings = ["namespace", "cluster"]
        .map(|by| (by.into(), by.into()))
        .into_iter()
        .chain(
            labels
                .iter()
                .take(50)
                .map(|key| (format!("label:{key}"), format!("label {key}"))),
        );
    let currency = &report.currency;
    let most = report
        .rows
        .iter()
        .map(|row| row.money.saved)
        .fold(f64::MIN_POSITIVE, f64::max);
    let figure = |value: f64| html! { td.number.muted[value == 0.0] { (format!("{value:.2}")) } };

    let content = html! {
        header.title {
            h1 { "Savings " span.muted { (report.from.format("%B %Y")) } }
            form.filters {
                (select("Month", "month", &report.from.format("%Y-%m").to_string(), months.into_iter().rev()))
                (select("By", "by", choice.by.as_deref().unwrap_or_default(), groupings))
                button { "Show" }
                a.button href={ "/savings.csv?" (serde_urlencoded::to_string(&choice).unwrap_or_default()) } download { "Download CSV" }
            }
        }
        dl.tiles {
            (tile("Estimated saving", money(report.total.saved, currency), html! { "While workloads were really off" }))
            (tile("Lost to scale-back-ups", money(report.total.lost, currency), html! { (report.total.causes(currency)) }))
            (tile("Projected", money(report.total.projected, currency), html! { "What dry runs would have saved" }))
        }
        section.card {
            @if report.rows.is_empty() { p.muted { "Nothing slept in this month." } } @else {
                div.scroll tabindex="0" { table {
                    thead { tr { th { "Name" } th.wide { span.hidden { "Share" } } th.number { "Saved" } th.number { "Lost" } th.number { "Projected" } th.number.wide { "Core-hours" } th.number.wide { "GiB-hours" } } }
                    tbody { @for row in report.rows.iter().take(ROWS_SHOWN) { tr {
                        th scope="row" { (row.name) }
                        td.wide { svg.chart width="220" height="8" aria-hidden="true" { rect.saved width=(format!("{:.1}%", row.money.saved / most * 100.0)) height="8" rx="2" {} } }
                        (figure(row.money.saved)) (figure(row.money.lost)) (figure(row.money.projected))
                        @for hours in [row.saved_hours.cpu, row.saved_hours.gib] { td.number.muted.wide { (format!("{hours:.0}")) } }
                    } } }
                } }
                @if report.rows.len() > ROWS_SHOWN { p.muted { "The CSV has the other " (report.rows.len() - ROWS_SHOWN) "." } }
            }
        }
        section.card {
            h2 { "Nodes" }
            p { "Money is saved only when nodes go away. If a count never drops, check that cluster's node autoscaler." }
            ul.plain { @for (cluster, nodes) in &report.nodes { li { strong { (cluster) } ": " (nodes) } } }
        }
        section #method .card {
            h2 { "Method" }
            p { (report.method) " Counting stops when a workload is scaled back up, and the rest of that sleep is shown as lost. A suspended CronJob counts nothing. Months are in UTC." }
            p.muted { "Prices an hour, in " (currency) ": " (prices.cpu_hour) " a core, " (prices.gib_hour) " a GiB, " (prices.gpu_hour) " a GPU." }
            @if !report.no_requests.is_empty() {
                details {
                    summary { "Not counted: " (count(report.no_requests.len(), "workload")) " with no requests" }
                    ul.plain.muted { @for name in report.no_requests.iter().take(ROWS_SHOWN) { li { (name) } } }
                }
            }
        }
    };
    Ok(layout::page("Savings", &visitor, &heartbeats, now, content))
}
