//! A namespace's workloads, and the tiers of its wake.

use std::collections::BTreeMap;

use clusternap_core::model::event::when_awake;
use clusternap_core::model::status::{Detail, State, Summary, WorkloadState, WorkloadStatus};
use clusternap_core::model::text::some_of;
use maud::{Markup, html};

use crate::layout::badge;
use crate::view::View;

/// The cause of a failed write is in a banner already, and is too long to read twice.
fn explain(workload: &WorkloadStatus, summary: &Summary) -> String {
    let text = workload.explanation();
    let is_in_a_banner = |cause: &str| {
        summary
            .problem_messages()
            .iter()
            .any(|it| it.contains(cause.trim_end_matches('…')))
    };
    match text.split_once(": ") {
        Some((what, cause)) if workload.state == WorkloadState::Asleep && is_in_a_banner(cause) => {
            format!("{what}; the cause is above")
        }
        _ => text,
    }
}

pub(crate) fn card(view: &View<'_>, summary: &Summary, detail: &Detail) -> Markup {
    html! {
        section #workloads .card {
            h2 { "Workloads " span.muted { (detail.workloads.len()) } }
            table.stacking {
                thead { tr { th { "Workload" } th { "State" } th { "Wakes to" } th { "Why" } } }
                tbody {
                    @for it in &detail.workloads {
                        tr data-key=(it.id) {
                            th scope="row" { (it.id.name) " " span.muted { (it.id.kind) } }
                            td { @if it.not_ready.is_some() { (badge("not-ready")) } @else { (badge(it.state)) } }
                            td.short { (it.original.as_ref().map(when_awake).unwrap_or_default()) }
                            td.why { (view.sentence(explain(it, summary))) }
                        }
                    }
                    @for it in &detail.still_running {
                        tr {
                            th scope="row" { (it.id.name) " " span.muted { (it.id.kind) } }
                            td { (badge("still-running")) }
                            td {}
                            td.why { (view.sentence(it.explanation())) }
                        }
                    }
                }
            }
        }
    }
}

/// Nothing unless a wake is under way.
pub(crate) fn wake(view: &View<'_>, summary: &Summary, detail: &Detail) -> Markup {
    let mut tiers: BTreeMap<i32, Vec<&WorkloadStatus>> = BTreeMap::new();
    for workload in &detail.workloads {
        if let Some(tier) = workload.tier {
            tiers.entry(tier).or_default().push(workload);
        }
    }
    if summary.ready || summary.state == State::Asleep || tiers.is_empty() {
        return html! {};
    }
    let is_own = |id: &_| detail.workloads.iter().any(|it| it.id == *id);
    let awaited: Vec<_> = summary.not_ready.iter().filter(|it| !is_own(&it.id)).collect();
    html! {
        section #wake .card {
            h2 { "Waking" @if let Some(since) = summary.since { " " span.muted { "began " (view.relative(since)) } } }
            @if !awaited.is_empty() { p { "It waits for " (some_of(awaited.iter())) "." } }
            ol.tiers {
                @for (number, workloads) in tiers.values().enumerate() {
                    @let is_off = workloads.iter().any(|it| it.state == WorkloadState::Asleep);
                    @let starting: Vec<_> = workloads.iter().filter(|it| it.not_ready.is_some()).collect();
                    li {
                        strong { "Tier " (number + 1) } " "
                        (badge(if !starting.is_empty() { "starting" } else if is_off { "waiting" } else { "ready" })) " "
                        span.muted { (some_of(workloads.iter().map(|it| &it.id.name))) }
                        ul.plain { @for it in starting { li { (it.id) ": " (view.sentence(it.explanation())) } } }
                    }
                }
            }
        }
    }
}
