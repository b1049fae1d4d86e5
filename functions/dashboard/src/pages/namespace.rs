//! One namespace: its week, its workloads, what GitOps will do to it, and its history.

use std::ops::Range;
use std::sync::Arc;

use axum::extract::{Path, State as Shared};
use chrono::{Days, NaiveDate, NaiveTime, TimeDelta};
use clusternap_core::model::reason::{Advice, Verdict};
use clusternap_core::model::status::{Detail, State, Summary};
use clusternap_core::model::text::count;
use clusternap_core::model::{Event, Happening, Time};
use clusternap_core::schedule::{Spans, Zone};
use maud::{Markup, html};

use crate::auth::Visitor;
use crate::layout::{self, badge, badges, next_change, prose, relative};
use crate::{ErrorPage, Site, charts, control};

const HISTORY_SHOWN: usize = 25;
const ADVICE_SHOWN: usize = 50;

pub async fn namespace(
    Shared(site): Shared<Arc<Site>>,
    visitor: Visitor,
    Path(path): Path<(String, String)>,
) -> Result<Markup, ErrorPage> {
    let book = &site.intake.book;
    let now = site.intake.clock.now();
    let (cluster, name) = &path;
    let (_, summary) = control::locate(&site, &path).await?;
    let (detail, advice, history, heartbeat, requests) = futures::try_join!(
        book.detail(cluster, name),
        book.advice(cluster, name),
        book.history(cluster, name, now - TimeDelta::days(30)),
        book.heartbeat(cluster),
        book.requests(cluster, now),
    )?;
    let policy = site.intake.config.policy(cluster, &summary.metadata);
    let zone = policy.zone();
    let days: Vec<NaiveDate> = (zone.local(now).date() - Days::new(6)).iter_days().take(7).collect();
    let start = zone.instant(zone.local(now).date().and_time(NaiveTime::MIN) - TimeDelta::days(6));
    let planned = policy
        .timetable()
        .map(|timetable| timetable.asleep(start..start + TimeDelta::days(8)))
        .unwrap_or_default();
    let known_until = heartbeat
        .as_ref()
        .filter(|heartbeat| heartbeat.is_stale(now))
        .and_then(|heartbeat| heartbeat.seen)
        .unwrap_or(now);
    let (actual, partial) = sleeps(&history, &summary, start..known_until);
    let told: Vec<&Event> = history
        .iter()
        .rev()
        .filter(|event| !matches!(event.what, Happening::Metered { .. }))
        .take(HISTORY_SHOWN)
        .collect();

    let content = html! {
        header.title {
            div {
                h1 { (name) " " span.muted { (cluster) } }
                p { (badges(&summary, heartbeat.as_ref().is_none_or(|it| it.is_stale(now)))) " " (next_change(&summary, now)) " " span.muted { "· " (summary.reason) } }
            }
            (control::render(&summary, &requests, &visitor, now))
        }
        @for problem in summary.problem_messages() { p.banner.bad { strong { "Problem:" } " " (prose(problem)) } }
        section.card {
            header {
                h2 { "The week " span.muted { (summary.schedule.as_deref().unwrap_or("no schedule").trim_end_matches(&zone.to_string())) " · " (zone) } }
                (charts::legend(&[("planned", "Planned sleep"), ("saved", "Actual sleep"), ("lost", "Something left running")]))
            }
            (charts::timeline(&charts::Week { zone: &zone, days: &days, planned: &planned, actual: &actual, partial: &partial, now }))
        }
        (workloads(&detail))
        (gitops(&advice))
        section.card {
            h2 { "Holds" }
            @if summary.holds.is_empty() { p.muted { "Nobody is keeping it awake." } }
            ul.plain { @for hold in &summary.holds { li { strong { (hold.by) } " keeps it awake until " (zone.show(hold.until)) ", " (relative(hold.until, now)) (hold.purpose()) } } }
                @if let Some(length) = &summary.idle_after { p.muted { "It stays awake for " (length) " after each wake, deploy or request." } }
                @if !summary.depends_on.is_empty() { p.muted { "It depends on " (summary.depends_on.join(", ")) "." } }
        }
        section.card {
            h2 { "History" }
            @if told.is_empty() { p.muted { "Nothing has happened in the last 30 days." } }
            ol.history { @for event in told { li { time.muted datetime=(event.at.to_rfc3339()) { (zone.show(event.at)) } span { (tell(&event.what, &zone)) } } } }
        }
    };
    Ok(layout::page(name, &visitor, heartbeat.as_slice(), now, content))
}

fn tell(what: &Happening, zone: &Zone) -> Markup {
    let Happening::Slept { why, until, workloads } = what else {
        return html! { (what) };
    };
    html! {
        details {
            summary { "Put " (count(workloads.len(), "workload")) " to sleep" @if let Some(until) = until { " until " (zone.show(*until)) } " (" (why) ")" }
            ul.plain.muted { @for it in workloads { li { (it.id) " was " (original(&it.original)) } } }
        }
    }
}

/// When it slept, and when within that something had been scaled back up.
fn sleeps(history: &[Event], summary: &Summary, range: Range<Time>) -> (Spans, Spans) {
    let mut actual = Spans::new();
    let mut partial = Spans::new();
    let mut reverted = None;
    let first_change = history
        .iter()
        .find(|event| matches!(event.what, Happening::Slept { .. } | Happening::Woke { .. }));
    // A sleep may have begun before the history that was read.
    let mut asleep = match first_change {
        Some(event) => matches!(event.what, Happening::Woke { .. }).then_some(range.start),
        None => summary.since.filter(|_| summary.state == State::Asleep),
    };
    let end = Event::new(range.end, Happening::Woke { why: String::new() });
    for event in history.iter().chain([&end]) {
        match event.what {
            Happening::Slept { .. } => {
                asleep = asleep.or(Some(event.at));
                // A person has turned off what was left running.
                partial.extend(reverted.take().map(|start| start..event.at));
            }
            Happening::ScaledBackUp { .. } => reverted = reverted.or(Some(event.at)),
            Happening::Woke { .. } => {
                actual.extend(asleep.take().map(|start| start..event.at));
                partial.extend(reverted.take().map(|start| start..event.at));
            }
            _ => {}
        }
    }
    (actual, partial)
}

fn original(value: &serde_json::Value) -> String {
    value
        .as_u64()
        .map_or("active".into(), |replicas| count(replicas as usize, "replica"))
}

fn workloads(detail: &Detail) -> Markup {
    html! {
        section.card {
            h2 { "Workloads " span.muted { (detail.workloads.len()) } }
            table.stacking {
                thead { tr { th { "Workload" } th { "State" } th { "Wakes to" } th { "Why" } } }
                tbody {
                    @for it in &detail.workloads { tr {
                        th scope="row" { (it.id.name) " " span.muted { (it.id.kind) } }
                        td { (badge(it.state)) }
                        td.short { (it.original.as_ref().map(original).unwrap_or_default()) }
                        td.why { (prose(it.reason.as_deref().unwrap_or_default())) }
                    } }
                    @for it in &detail.still_running { tr {
                        th scope="row" { (it.id.name) " " span.muted { (it.id.kind) } }
                        td { (badge("still-running")) }
                        td {}
                        td.why { (prose(&it.explanation())) }
                    } }
                }
            }
        }
    }
}

fn gitops(advice: &[Advice]) -> Markup {
    let mut at_risk: Vec<&Advice> = advice.iter().filter(|it| it.verdict != Verdict::Holds).collect();
    at_risk.sort_by_key(|it| std::cmp::Reverse(it.verdict));
    html! {
        section #gitops .card {
            h2 { "GitOps" }
            @for it in at_risk.iter().take(ADVICE_SHOWN) {
                details.advice open[it.verdict == Verdict::Reverted] {
                    summary { strong { (it.id) } " " (badge(it.verdict)) " " span.muted { (it.managed_by.as_deref().unwrap_or_default()) } }
                    p { "Why: " (prose(&it.reason)) "." }
                    div.fixes { @for (position, fix) in it.fixes.iter().enumerate() {
                        div.fix {
                            header {
                                p { strong { @if position > 0 { "Or: " } (fix.title) } br; span.muted { "in " (fix.object) } }
                                button.copy type="button" aria-label={ "Copy the fix: " (fix.title) } { "Copy" }
                            }
                            pre tabindex="0" { code { (fix.yaml) } }
                            p.muted { (fix.side_effect) }
                        }
                    } }
                }
            }
            @if at_risk.len() > ADVICE_SHOWN { p.muted { code { "clusternap doctor" } " lists the other " (at_risk.len() - ADVICE_SHOWN) "." } }
            p.muted { "The sleep holds for " (advice.len() - at_risk.len()) " of " (count(advice.len(), "workload")) ". Checked hourly, and at each scale-back-up." }
        }
    }
}
