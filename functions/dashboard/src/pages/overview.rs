//! What was saved, what needs attention, and every namespace.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::extract::{Query, State as Shared};
use chrono::{Days, NaiveDate};
use clusternap_core::model::command::TrackedCommand;
use clusternap_core::model::status::{Heartbeat, State, Summary};
use clusternap_core::model::text::count;
use clusternap_core::savings::{Money, Period, Report, amount, day_range, figure};
use futures::future::try_join_all;
use maud::{Markup, html};

use super::list::{self, Filter};
use crate::auth::visitor::Visitor;
use crate::errors::ErrorPage;
use crate::layout::{self, money, tile};
use crate::offers::Offers;
use crate::site::Site;
use crate::view::{View, prose};
use crate::{charts, problems};

const CHART_DAYS: u64 = 14;

pub(crate) async fn overview(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Query(filter): Query<Filter>,
) -> Result<Markup, ErrorPage> {
    let intake = &site.intake;
    let view = View::new(&site, &visitor).await?;
    let (pricing, heartbeats) = futures::try_join!(intake.ledger.pricing(&intake.config), intake.heartbeats())?;
    // A run posts the status before it ends a request. Read the other way round, the status is never the older one.
    let clusters = heartbeats.iter().map(|it| it.cluster.as_str());
    let requests = try_join_all(
        clusters
            .clone()
            .map(|cluster| intake.ledger.requests(cluster, view.now)),
    )
    .await?;
    let requests: HashMap<&str, Vec<TrackedCommand>> = clusters.zip(requests).collect();

    let month = Period::month_of(view.now.date_naive()).0;
    let chart_start = view.now.date_naive() - Days::new(CHART_DAYS - 1);
    let overview = intake
        .ledger
        .overview(month.start.min(day_range(chart_start).start)..month.end)
        .await?;
    let report = overview.report(month, &pricing);
    let days = overview.money_by_day(&pricing);
    let statuses = intake.without_old_names(overview.statuses).await?;
    let all: Vec<&Summary> = statuses.iter().map(|row| &row.summary).collect();
    let problems = problems::all(&heartbeats, all.iter().copied(), view.now);
    let offers = Offers::new(&view, &heartbeats).await;

    let content = html! {
        h1.hidden { "Overview" }
        @for warning in &report.warnings { p.banner.caution { (prose(warning)) } }
        // Where a cluster or the file is at fault, the banners say so, and nothing is known of what is opted in.
        @if all.is_empty() && problems.is_empty() && intake.config.error.is_none() { (empty()) }
        @if !all.is_empty() || days.values().any(|money| *money != Money::default()) {
            (tiles(&report, &all, &heartbeats))
            (super::problems::card(&view, &problems))
            (chart(&days, chart_start, &report.currency))
        }
        @if !all.is_empty() { (list::namespaces(&view, &filter, &all, &heartbeats, &offers, &requests)) }
    };
    Ok(layout::page("Overview", &view, &heartbeats, content))
}

fn tiles(report: &Report, all: &[&Summary], heartbeats: &[Heartbeat]) -> Markup {
    let Report { total, currency, .. } = report;
    let namespaces = || all.iter().filter(|summary| summary.asset.is_none());
    let asleep = namespaces().filter(|summary| summary.state == State::Asleep).count();
    let nodes = heartbeats
        .iter()
        .filter_map(|heartbeat| heartbeat.nodes)
        .reduce(|sum, nodes| sum + nodes);
    html! {
        dl #figures .tiles {
            (saving(report))
            (tile("Lost to scale-back-ups", money(total.lost, currency), html! {
                @if total.lost > 0.0 { (total.causes(currency)) } @else { "Nothing this month" }
            }))
            (tile("Asleep now", html! { (asleep) " " small { "of " (namespaces().count()) } }, html! {
                (count(heartbeats.len(), "cluster")) @if let Some(nodes) = nodes { ", " (count(nodes as usize, "node")) }
            }))
        }
    }
}

fn chart(days: &BTreeMap<NaiveDate, Money>, start: NaiveDate, currency: &str) -> Markup {
    let each = start.iter_days().take(CHART_DAYS as usize);
    let mut chart: Vec<(NaiveDate, Money)> = each
        .map(|day| (day, days.get(&day).cloned().unwrap_or_default()))
        .collect();
    // A young installation shows a week, and not a fortnight that is half empty.
    chart.drain(
        ..chart
            .iter()
            .take(7)
            .take_while(|(_, money)| *money == Money::default())
            .count(),
    );
    html! {
        section #days .card {
            header {
                h2 { "The last " (chart.len()) " days " span.muted { "in UTC" } }
                (charts::legend(&[("saved", "Saved"), ("planned", "Projected"), ("lost", "Lost")]))
            }
            (charts::by_day(&chart, currency))
        }
    }
}

/// Everyone starts with a dry run, which has only a projection to show.
fn saving(report: &Report) -> Markup {
    let Report { total, currency, .. } = report;
    let method = html! { a href="/savings#method" { "How it is made" } };
    if total.saved == 0.0 && total.projected > 0.0 {
        return tile(
            "Projected this month",
            money(total.projected, currency),
            html! { "What dry runs would have saved. " (method) },
        );
    }
    let note = html! {
        "An estimate" @if let Some(percent) = report.percent { ", " (figure(percent, 1)) "% of the whole" } ". "
        @if total.projected > 0.0 { "Dry runs project " (amount(total.projected, currency)) " more. " }
        (method)
    };
    tile("Saved this month", money(total.saved, currency), note)
}

fn empty() -> Markup {
    html! {
        section.card {
            h2 { "No namespace is opted in yet" }
            p { "Give one a schedule, and it appears here after the next tick:" }
            pre { code { "kubectl annotate namespace NAME clusternap/schedule='Mon-Fri 08:00-20:00 Europe/Berlin'" } }
            p.muted { "Or add a rule under " code { "namespaces" } " in clusternap.yaml. With " code { "dryRun: true" } " it only reports what would be saved." }
        }
    }
}
