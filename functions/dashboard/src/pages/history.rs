//! What happened in a namespace, a page at a time.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use clusternap_core::ledger::HistoryPage;
use clusternap_core::model::time::sortable;
use clusternap_core::model::{Event, Sentence, Time};
use maud::{Markup, html};
use serde::Deserialize;

use crate::auth::visitor::Visitor;
use crate::errors::ErrorPage;
use crate::layout;
use crate::site::Site;
use crate::view::{View, prose};

const PAGE: usize = 100;

/// The query of a page of history.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Position {
    before: String,
}

pub(crate) async fn history(
    State(site): State<Arc<Site>>,
    visitor: Visitor,
    Path((cluster, name)): Path<(String, String)>,
    Query(position): Query<Position>,
) -> Result<Markup, ErrorPage> {
    let mut view = View::new(&site, &visitor).await?;
    let ledger = &site.intake.ledger;
    let before: Option<Time> = position.before.parse().ok();
    let (page, heartbeat) = futures::try_join!(
        ledger.history_page(&cluster, &name, before, PAGE, view.now),
        ledger.heartbeat(&cluster)
    )?;
    if let Err(cause) = ledger.find_history(Some(&cluster), &name).await? {
        return Err(ErrorPage(
            StatusCode::NOT_FOUND,
            format!("There is no such history: {cause}"),
        ));
    }
    view.learn_names(&sentences(&page)).await;
    let home = format!("/namespaces/{cluster}/{name}");
    let content = html! {
        header.title { h1 { a href=(home) { (name) } " " span.muted { (cluster) } } }
        (card(&view, &home, &page, before))
    };
    Ok(layout::page(
        &format!("History of {name}"),
        &view,
        heartbeat.as_slice(),
        content,
    ))
}

/// The sentences in which a page of history can name people.
pub(crate) fn sentences(page: &HistoryPage) -> Vec<Sentence> {
    page.events.iter().map(|event| event.what.what()).collect()
}

/// `home` is the address of the namespace's page.
pub(crate) fn card(view: &View<'_>, home: &str, page: &HistoryPage, before: Option<Time>) -> Markup {
    html! {
        section #history .card {
            h2 { "History" @if let Some(before) = before { " " span.muted { "before " (view.time(before)) } } }
            @if page.events.is_empty() { p.muted { "Nothing has been recorded." } }
            ol.history {
                @for event in &page.events {
                    li data-key=(event.id) { span.muted { (view.time(event.happened())) } div { (tell(view, event)) } }
                }
            }
            @if before.is_some() || page.earlier.is_some() {
                nav.pages aria-label="More history" {
                    @if before.is_some() { a.button href={ (home) "/history" } { "Newest" } }
                    @if let Some(earlier) = page.earlier { a.button rel="next" href={ (home) "/history?before=" (sortable(earlier)) } { "Earlier" } }
                }
            }
        }
    }
}

fn tell(view: &View<'_>, event: &Event) -> Markup {
    let what = view.sentence(event.what.what());
    let items = event.what.items();
    html! {
        @if items.is_empty() {
            (what)
        } @else {
            details {
                summary { (what) }
                ul.plain.muted { @for item in &items { li { (prose(item)) } } }
            }
        }
        @if let Some(why) = event.what.why() { p.muted { "Why: " (view.sentence(why.sentence())) } }
    }
}
