//! The Wake and Sleep button, and the progress of its last press.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Path, State as Shared};
use axum::http::StatusCode;
use axum::response::Redirect;
use chrono::TimeDelta;
use clusternap_core::intake::Place;
use clusternap_core::model::command::{DEFAULT_HOLD, Progress, Request};
use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::{Command, Order, Time};
use maud::{Markup, html};
use serde::Deserialize;

use crate::auth::Visitor;
use crate::layout::link_to;
use crate::{ErrorPage, Site};

/// How long the outcome of a press stays beside its button.
const SHOWN_FOR: TimeDelta = TimeDelta::minutes(3);

/// `requests` are its cluster's, oldest first.
pub fn render(summary: &Summary, requests: &[Request], visitor: &Visitor, now: Time) -> Markup {
    let latest = requests
        .iter()
        .rfind(|request| request.command.order.namespace() == Some(&summary.name));
    let shown = latest.and_then(|Request { command, progress }| match (progress, &command.order) {
        (Progress::Pending, _) => Some(("busy", "Pending…".to_string())),
        (Progress::Waking, _) => Some(("busy", "Waking…".into())),
        _ if now - command.issued > SHOWN_FOR => None,
        (Progress::Failed(cause), _) => Some(("failed", format!("Failed: {cause}"))),
        (Progress::Done(_), Order::Wake { .. }) => summary.ready.then(|| ("done", "Ready".into())),
        (Progress::Done(_), _) => Some(("done", "Done".into())),
    });
    let (verb, label) = if summary.state == State::Asleep {
        ("wake", "Wake")
    } else {
        ("sleep", "Sleep")
    };

    let place = format!("{}/{}", summary.cluster, summary.name);
    html! {
        form.control method="post" action={ (link_to(summary)) "/control" } data-name=(place) data-progress=[shown.as_ref().map(|(class, _)| class)] {
            input type="hidden" name="csrf" value=(visitor.csrf);
            @if let Some((class, text)) = &shown { span.progress.(class) { (text) } }
            @if summary.holds.iter().any(|hold| hold.by == visitor.holder()) {
                button.quiet name="verb" value="resume" aria-label={ "End my hold on " (place) } { "Resume" }
            }
            @if summary.schedule.is_some() && !summary.dry_run || summary.state == State::Asleep {
                button.primary[verb == "wake"] name="verb" value=(verb) aria-label={ (label) " " (place) } { (label) }
            }
        }
    }
}

pub async fn locate(site: &Site, (cluster, namespace): &(String, String)) -> Result<(Place, Summary), ErrorPage> {
    let summary = site
        .intake
        .book
        .status(cluster, namespace)
        .await?
        .map(|posted| posted.summary);
    let summary = summary.ok_or_else(|| {
        ErrorPage(
            StatusCode::NOT_FOUND,
            format!("No managed namespace is named {cluster}/{namespace}."),
        )
    })?;
    Ok((summary.clone().into(), summary))
}

pub async fn show(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Path(path): Path<(String, String)>,
) -> Result<Markup, ErrorPage> {
    let now = site.intake.clock.now();
    let requests = site.intake.book.requests(&path.0, now).await?;
    Ok(render(&locate(&site, &path).await?.1, &requests, &visitor, now))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Press {
    csrf: String,
    verb: String,
}

pub async fn press(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Path(path): Path<(String, String)>,
    Form(press): Form<Press>,
) -> Result<Redirect, ErrorPage> {
    visitor.check_csrf(&press.csrf)?;
    let intake = &site.intake;
    let (place, summary) = locate(&site, &path).await?;
    let namespace = place.namespace.clone();
    let now = intake.clock.now();
    let order = match press.verb.as_str() {
        "wake" => Order::Wake {
            namespace,
            until: now + DEFAULT_HOLD.min(intake.max_wake(&place)),
        },
        "sleep" => Order::Sleep { namespace },
        "resume" => Order::Resume { namespace },
        _ => {
            return Err(ErrorPage(
                StatusCode::BAD_REQUEST,
                "`verb` is wake, sleep or resume.".into(),
            ));
        }
    };
    give(&site, &visitor, &place, order).await?;
    Ok(Redirect::to(&link_to(&summary)))
}

pub async fn give(site: &Site, visitor: &Visitor, place: &Place, order: Order) -> Result<(), ErrorPage> {
    if let Some((user, _)) = &visitor.member {
        site.intake
            .authorize(user, Some(place), &order)
            .await
            .map_err(|cause| ErrorPage(StatusCode::FORBIDDEN, format!("Sorry, {cause}.")))?;
    }
    let command = Command::new(order, visitor.holder(), site.intake.clock.now());
    site.intake
        .submit(&place.cluster, command)
        .await
        .map_err(|cause| ErrorPage(StatusCode::SERVICE_UNAVAILABLE, cause))
}
