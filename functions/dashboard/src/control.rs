//! A namespace's buttons, and what a press does.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Path, State as Shared};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::TimeDelta;
use clusternap_core::commands::intake::Place;
use clusternap_core::model::command::{DEFAULT_HOLD, Progress, TrackedCommand};
use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::text::fingerprint;
use clusternap_core::model::time::{format_duration, parse_duration};
use clusternap_core::model::{Command, CommandKind, Invalid, Sentence, Time};
use maud::{Markup, html};
use serde::Deserialize;

use crate::auth::visitor::Visitor;
use crate::errors::ErrorPage;
use crate::layout::{link_to, notice};
use crate::offers::{Offer, Offers};
use crate::site::Site;
use crate::view::View;

/// How long a failure stays beside the button, for the one who pressed it.
const SHOWN_FOR: TimeDelta = TimeDelta::minutes(3);
/// A command that has not been taken up by then never will be.
const PENDING_FOR: TimeDelta = TimeDelta::minutes(5);

/// Only what the namespace's own state cannot show: a command that has yet to be taken up, or that failed.
fn progress(view: &View<'_>, summary: &Summary, requests: &[TrackedCommand]) -> Option<(&'static str, Markup)> {
    let TrackedCommand { command, progress, .. } = requests
        .iter()
        .rfind(|it| it.command.kind.namespace() == Some(&summary.name))?;
    let age = view.now - command.issued;
    let is_news = age < SHOWN_FOR && command.by == view.visitor.holder() && !(command.is_wake() && summary.ready);
    match progress {
        Progress::Pending if age < PENDING_FOR => Some(("busy", html! { "Pending…" })),
        Progress::Failed(cause) if is_news => Some(("failed", html! { "Failed: " (view.sentence(cause)) })),
        _ => None,
    }
}

/// `requests` are its cluster's, oldest first.
pub(crate) fn render(view: &View<'_>, summary: &Summary, offer: &Offer, requests: &[TrackedCommand]) -> Markup {
    let shown = progress(view, summary, requests);
    let is_moving = summary.state == State::Waking || (summary.state == State::Awake && !summary.not_ready.is_empty());
    let class = shown.as_ref().map(|(class, _)| *class).or(is_moving.then_some("busy"));
    let place = format!("{}/{}", summary.cluster, summary.name);
    let usual = offer.lengths.iter().rfind(|length| **length <= DEFAULT_HOLD);
    let (verb, label, sign) = match (offer.bedtime, offer.holds_it) {
        (None, _) => ("wake", "Wake", ""),
        (Some(_), true) => ("extend", "Extend", "+"),
        (Some(_), false) => ("extend", "Keep awake", "+"),
    };
    let state = if summary.ready {
        "ready".into()
    } else {
        summary.state.to_string()
    };
    html! {
        form.control method="post" action={ (link_to(summary)) "/control" } tabindex="-1" data-name=(place) data-state=(state) data-progress=[class] {
            input type="hidden" name="csrf" value=(view.visitor.csrf);
            input type="hidden" name="from" value=[offer.bedtime.map(|at| at.timestamp())];
            @if let Some((class, text)) = &shown { span.progress.(class) data-key="progress" { (text) } }
            @if !offer.lengths.is_empty() {
                span.joined data-key="hold" {
                    button.primary[verb == "wake"] data-key=(verb) name="verb" value=(verb) aria-label={ (label) " " (place) } { (label) }
                    select name="for" aria-label={ @if verb == "wake" { "How long to wake " } @else { "How long past its bedtime to keep " } (place) } {
                        @for length in &offer.lengths {
                            option value=(format_duration(*length)) selected[Some(length) == usual] { (sign) (format_duration(*length)) }
                        }
                    }
                }
            }
            @if offer.may_end_hold { button data-key="end" name="verb" value="end" aria-label={ "End my hold on " (place) } { "End my hold" } }
            @if offer.may_sleep { button data-key="sleep" name="verb" value="sleep" aria-label={ "Sleep " (place) } { "Sleep" } }
        }
    }
}

pub(crate) async fn locate(
    site: &Site,
    (cluster, namespace): &(String, String),
) -> Result<(Place, Summary), ErrorPage> {
    let summary = site
        .intake
        .ledger
        .status(cluster, namespace)
        .await?
        .map(|row| row.summary);
    let summary = summary.ok_or_else(|| {
        ErrorPage(
            StatusCode::NOT_FOUND,
            format!("No managed namespace is named {cluster}/{namespace}."),
        )
    })?;
    Ok((summary.clone().into(), summary))
}

pub(crate) async fn show(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Path(path): Path<(String, String)>,
) -> Result<Markup, ErrorPage> {
    let view = View::new(&site, &visitor).await?;
    let ledger = &site.intake.ledger;
    let (requests, heartbeat) = futures::try_join!(ledger.requests(&path.0, view.now), ledger.heartbeat(&path.0))?;
    let (_, summary) = locate(&site, &path).await?;
    let offer = Offers::new(&view, heartbeat.as_slice()).await.of(&summary);
    Ok(render(&view, &summary, &offer, &requests))
}

/// The form that a namespace's wake, extend and sleep buttons send.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Press {
    csrf: String,
    verb: String,
    #[serde(rename = "for")]
    length: String,
    /// The bedtime that the page showed, in seconds. With it, pressing twice extends only once.
    from: String,
    /// The fingerprint of what the person was told that this would end.
    ends: String,
}

impl Press {
    fn kind(&self, site: &Site, place: &Place) -> Result<CommandKind, Invalid> {
        let now = site.intake.clock.now();
        let namespace = place.namespace.clone();
        let length = match self.length.as_str() {
            "" => DEFAULT_HOLD.min(site.intake.max_wake(place)),
            text => parse_duration(text)?,
        };
        let bedtime = self
            .from
            .parse::<u32>()
            .ok()
            .and_then(|seconds| Time::from_timestamp(seconds.into(), 0));
        Ok(match self.verb.as_str() {
            "wake" => CommandKind::Wake {
                namespace,
                until: now + length,
            },
            "extend" => CommandKind::Wake {
                namespace,
                until: bedtime.unwrap_or(now).max(now) + length,
            },
            "end" => CommandKind::EndHold { namespace },
            "sleep" => CommandKind::Sleep { namespace },
            "resume" => CommandKind::Resume { namespace },
            _ => return Err("`verb` is wake, extend, end, sleep or resume.".into()),
        })
    }
}

pub(crate) async fn press(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Path(path): Path<(String, String)>,
    Form(press): Form<Press>,
) -> Result<Response, ErrorPage> {
    visitor.check_csrf(&press.csrf)?;
    let (place, summary) = locate(&site, &path).await?;
    let kind = press
        .kind(&site, &place)
        .map_err(|cause| ErrorPage(StatusCode::BAD_REQUEST, cause.to_string()))?;
    let ended = summary.ends_for_others(&kind, visitor.holder());
    if !ended.is_empty() && press.ends != agreed_to(&ended) {
        authorize(&site, &visitor, &place, &kind).await?;
        let mut view = View::new(&site, &visitor).await?;
        view.learn_names(&ended).await;
        return Ok((StatusCode::CONFLICT, question(&view, &summary, &press.verb, &ended)).into_response());
    }
    give(&site, &visitor, &place, kind).await?;
    Ok(Redirect::to(&link_to(&summary)).into_response())
}

/// A fingerprint of what a command would end, by which a confirmation is known to be for just that.
fn agreed_to(ended: &[Sentence]) -> String {
    fingerprint(String::from_iter(ended.iter().map(Sentence::to_string)))
}

fn question(view: &View<'_>, summary: &Summary, verb: &str, ended: &[Sentence]) -> Markup {
    let place = format!("{}/{}", summary.cluster, summary.name);
    let content = html! {
        form #question method="post" action={ (link_to(summary)) "/control" } data-name=(place) {
            p { "In " strong { (summary.name) } ", that would end:" }
            ul { @for what in ended { li { (view.sentence(what)) } } }
            input type="hidden" name="csrf" value=(view.visitor.csrf);
            input type="hidden" name="ends" value=(agreed_to(ended));
            div.choices {
                a.button.cancel href=(link_to(summary)) { "Cancel" }
                button.primary name="verb" value=(verb) { @if verb == "sleep" { "Sleep anyway" } @else { "Resume anyway" } }
            }
        }
    };
    notice("Are you sure?", content)
}

async fn authorize(site: &Site, visitor: &Visitor, place: &Place, kind: &CommandKind) -> Result<(), ErrorPage> {
    let allowed = match &visitor.identity {
        Some(person) => site.intake.authorize_person(person, Some(place), kind).await,
        // The token belongs to whoever runs ClusterNap and writes the lists. Only the limits on everyone bind them.
        None => site.intake.requirement(Some(place), kind).map(drop),
    };
    let Err(denial) = allowed else { return Ok(()) };
    let cause = denial.sentence();
    let mut view = View::new(site, visitor).await?;
    view.learn_names(std::slice::from_ref(&cause)).await;
    Err(ErrorPage(
        StatusCode::FORBIDDEN,
        format!("Sorry, {}.", view.plain(&cause)),
    ))
}

pub(crate) async fn give(site: &Site, visitor: &Visitor, place: &Place, kind: CommandKind) -> Result<(), ErrorPage> {
    authorize(site, visitor, place, &kind).await?;
    let command = Command::new(kind, visitor.holder(), site.intake.clock.now()).named(&visitor.name);
    site.intake
        .submit(&place.cluster, command)
        .await
        .map_err(|cause| ErrorPage(StatusCode::SERVICE_UNAVAILABLE, cause.to_string()))
}
