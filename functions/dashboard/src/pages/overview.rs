//! What was saved, what needs attention, and every namespace.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::extract::{Query, State as Shared};
use chrono::{Days, NaiveDate};
use clusternap_core::ledger::Overview;
use clusternap_core::model::Time;
use clusternap_core::model::command::Request;
use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::text::count;
use clusternap_core::savings::{Money, Period, Totals, day_range};
use futures::future::try_join_all;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::auth::Visitor;
use crate::layout::{self, badges, link_to, money, next_change, select, tile};
use crate::{ErrorPage, Site, charts, control};

const PAGE: usize = 100;
const CHART_DAYS: u64 = 14;
const WARNINGS_SHOWN: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    cluster: String,
    state: String,
    name: String,
    page: u32,
}

impl Filter {
    fn admits(&self, summary: &Summary) -> bool {
        ["", &summary.cluster].contains(&self.cluster.as_str())
            && ["", &summary.state.to_string()].contains(&self.state.as_str())
            && summary.name.contains(&self.name.trim().to_lowercase())
    }

    fn page_link(&self, page: u32) -> String {
        format!(
            "/?{}#namespaces",
            serde_urlencoded::to_string(Self { page, ..self.clone() }).unwrap_or_default()
        )
    }
}

pub async fn overview(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Query(filter): Query<Filter>,
) -> Result<Markup, ErrorPage> {
    let book = &site.intake.book;
    let prices = &site.intake.config.prices;
    let now = site.intake.clock.now();
    let month = Period::month_of(now.date_naive()).0;
    let chart_start = now.date_naive() - Days::new(CHART_DAYS - 1);
    let Overview {
        heartbeats,
        statuses,
        days,
    } = book
        .overview(month.start.min(day_range(chart_start).start)..month.end)
        .await?;
    let mut total = Totals::default();
    days.range(month.start.date_naive()..)
        .for_each(|(_, day)| total.merge(day));
    let total = total.priced(prices);
    let mut chart: Vec<(NaiveDate, Money)> = chart_start
        .iter_days()
        .take(CHART_DAYS as usize)
        .map(|day| (day, days.get(&day).map(|it| it.priced(prices)).unwrap_or_default()))
        .collect();
    // A young installation shows a week, and not a fortnight that is half empty.
    chart.drain(
        ..chart
            .iter()
            .take(7)
            .take_while(|(_, money)| *money == Money::default())
            .count(),
    );

    let all: Vec<&Summary> = statuses.iter().map(|posted| &posted.summary).collect();
    let matching: Vec<&Summary> = all.iter().copied().filter(|summary| filter.admits(summary)).collect();
    let shown = matching.chunks(PAGE).nth(filter.page as usize).unwrap_or_default();
    let clusters: BTreeSet<&str> = shown.iter().map(|summary| summary.cluster.as_str()).collect();
    let requests: HashMap<&str, Vec<Request>> = clusters
        .iter()
        .copied()
        .zip(try_join_all(clusters.iter().map(|cluster| book.requests(cluster, now))).await?)
        .collect();
    let is_stale = |summary: &Summary| {
        heartbeats
            .iter()
            .find(|it| it.cluster == summary.cluster)
            .is_none_or(|it| it.is_stale(now))
    };
    let asleep = all.iter().filter(|summary| summary.state == State::Asleep).count();
    let nodes: Option<u64> = heartbeats
        .iter()
        .filter_map(|heartbeat| heartbeat.nodes)
        .reduce(|sum, nodes| sum + nodes);
    let any = |label: &str| (String::new(), label.to_string());

    let content = html! {
        h1.hidden { "Overview" }
        @if all.is_empty() { (empty()) } @else {
            dl.tiles {
                (tile("Saved this month", money(total.saved, &prices.currency), html! { "An estimate. " a href="/savings#method" { "How it is made" } }))
                (tile("Lost to scale-back-ups", money(total.lost, &prices.currency), html! { @if total.lost > 0.0 { (total.causes(&prices.currency)) } @else { "Nothing this month" } }))
                (tile("Asleep now", html! { (asleep) " " small { "of " (all.len()) } }, html! { (count(heartbeats.len(), "cluster")) @if let Some(nodes) = nodes { ", " (count(nodes as usize, "node")) } }))
            }
            (warnings(&all, now))
            section.card {
                header { h2 { "The last " (chart.len()) " days" } (charts::legend(&[("saved", "Saved"), ("lost", "Lost")])) }
                (charts::by_day(&chart, &prices.currency))
            }
            section #namespaces .card {
                header {
                    h2 { "Namespaces " span.muted { (matching.len()) } }
                    form.filters action="/#namespaces" {
                        (select("Cluster", "cluster", &filter.cluster, [any("All")].into_iter().chain(heartbeats.iter().map(|it| (it.cluster.clone(), it.cluster.clone())))))
                        (select("State", "state", &filter.state, [any("Any")].into_iter().chain(["awake", "asleep", "waking"].map(|it| (it.into(), it.into())))))
                        label { "Name" input type="search" name="name" value=(filter.name); }
                        button { "Filter" }
                    }
                }
                @if shown.is_empty() { p.muted { "No namespace matches. " a href="/" { "Show all" } } } @else {
                    table.stacking {
                        thead { tr { th { "Namespace" } th { "State" } th { "Next change" } th { "Schedule" } th { span.hidden { "Action" } } } }
                        tbody { @for summary in shown { tr {
                            th scope="row" { a href=(link_to(summary)) { (summary.name) } " " span.muted { (summary.cluster) } }
                            td { (badges(summary, is_stale(summary))) @if summary.left_running > 0 { " " span.muted { (summary.left_running) " left running" } } }
                            td { (next_change(summary, now)) }
                            td.muted.wide { (summary.schedule.as_deref().unwrap_or(&summary.reason)) }
                            td.action { (control::render(summary, requests.get(summary.cluster.as_str()).map_or(&[], Vec::as_slice), &visitor, now)) }
                        } } }
                    }
                }
                @if matching.len() > PAGE {
                    nav.pages aria-label="More namespaces" {
                        @if filter.page > 0 { a.button href=(filter.page_link(filter.page - 1)) { "Previous" } }
                        span.muted { "Page " (u64::from(filter.page) + 1) " of " (matching.len().div_ceil(PAGE)) }
                        @if (filter.page as usize + 1) * PAGE < matching.len() { a.button href=(filter.page_link(filter.page + 1)) { "Next" } }
                    }
                }
            }
        }
    };
    Ok(layout::page("Overview", &visitor, &heartbeats, now, content))
}

fn warnings(all: &[&Summary], now: Time) -> Markup {
    let problem = |summary: &&Summary| {
        Some(
            html! { a href=(link_to(summary)) { (summary.name) } " " span.muted { (summary.cluster) } ": " (layout::prose(summary.problem.as_ref()?)) },
        )
    };
    let scale_back_ups = all.iter().flat_map(|summary| {
        summary.warnings.iter().map(move |warning| html! {
            strong { (warning.workload) } " in " a href=(link_to(summary)) { (summary.name) } " was scaled back up by " (warning.act) ". "
            span.muted { "It runs until the wake" @if let Some(next) = summary.next { " " (layout::relative(next.at, now)) } "." }
            @if warning.drift { " " a href={ (link_to(summary)) "#gitops" } { "See the fix" } }
        })
    });
    let items: Vec<Markup> = all.iter().filter_map(problem).chain(scale_back_ups).collect();
    html! {
        @if !items.is_empty() {
            section #warnings .card.warnings {
                h2 { (count(items.len(), "open warning")) }
                ul { @for item in items.iter().take(WARNINGS_SHOWN) { li { (item) } } }
                @if items.len() > WARNINGS_SHOWN { p.muted { "and " (items.len() - WARNINGS_SHOWN) " more, each on its namespace's page" } }
            }
        }
    }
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
