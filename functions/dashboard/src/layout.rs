//! The frame of every page, and the pieces that pages share.

use axum::http::StatusCode;
use chrono::TimeDelta;
use clusternap_core::model::Time;
use clusternap_core::model::status::{Heartbeat, State, Summary};
use clusternap_core::model::time::{format_duration, in_utc};
use maud::{DOCTYPE, Markup, html};

use crate::auth::Visitor;

pub fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · ClusterNap" }
                link rel="icon" href="/assets/moon.svg";
                link rel="stylesheet" href="/assets/style.css";
                script src="/assets/live.js" defer {}
            }
            body { (body) }
        }
    }
}

pub fn notice(status: StatusCode, text: &str) -> Markup {
    let title = if status == StatusCode::UNAUTHORIZED {
        "Sign in"
    } else {
        status.canonical_reason().unwrap_or("Sorry")
    };
    document(
        title,
        html! {
            main.notice {
                img src="/assets/moon.svg" alt="" width="56" height="56";
                h1 { @if status == StatusCode::UNAUTHORIZED { "ClusterNap" } @else { (title) } }
                p #problem { (text) }
                @if status == StatusCode::UNAUTHORIZED { a.button.primary href="/auth/login" { "Sign in with Slack" } } @else { a.button href="/" { "Back to the overview" } }
            }
        },
    )
}

/// `heartbeats` are those of the clusters that the page speaks of.
pub fn page(title: &str, visitor: &Visitor, heartbeats: &[Heartbeat], now: Time, content: Markup) -> Markup {
    let oldest = heartbeats.iter().filter_map(|heartbeat| heartbeat.seen).min();
    document(
        title,
        html! {
            a.skip href="#content" { "Skip to the content" }
            header.top {
                a.brand href="/" { img src="/assets/moon.svg" alt="" width="26" height="26"; "ClusterNap" }
                nav aria-label="Pages" {
                    @for (name, path) in [("Overview", "/"), ("Savings", "/savings")] {
                        a href=(path) aria-current=[(name == title).then_some("page")] { (name) }
                    }
                }
                span #freshness .muted { @if let Some(seen) = oldest { "Checked " (relative(seen, now)) } @else { "No tick has run yet" } }
                @if visitor.member.is_some() {
                    form method="post" action="/auth/logout" {
                        input type="hidden" name="csrf" value=(visitor.csrf);
                        button.quiet title=(visitor.name) { "Sign out" }
                    }
                }
            }
            main #content {
                @for heartbeat in heartbeats { (banners(heartbeat, now)) }
                (content)
            }
            p #announcer .hidden role="status" {}
        },
    )
}

fn banners(heartbeat: &Heartbeat, now: Time) -> Markup {
    html! {
        @if let Some(by) = &heartbeat.paused_by {
            p.banner.caution { strong { "Paused." } " " (by) " paused " (heartbeat.cluster) ", so nothing new sleeps there until " @if let Some(until) = heartbeat.paused_until { (in_utc(until)) ", or " } code { "clusternap unpause" } "." }
        }
        @if let Some(seconds) = heartbeat.clock_skew {
            p.banner.caution { strong { "Wrong clock." } " ClusterNap's clock and that of " (heartbeat.cluster) " differ by " (seconds.unsigned_abs()) " s. Sleeps and wakes go by the cluster's." }
        }
        @if heartbeat.is_stale(now) || heartbeat.error.is_some() {
            p.banner.bad {
                strong { @if heartbeat.is_stale(now) { "Stale." } @else { "Unreachable." } } " " (heartbeat.cluster)
                @if let Some(seen) = heartbeat.seen { " was last seen " (relative(seen, now)) "." } @else { " has never been reached." }
                @if let Some(error) = &heartbeat.error { " " (error) }
            }
        }
    }
}

/// `5m ago` or `in 2h 10m`.
pub fn relative(time: Time, now: Time) -> Markup {
    let gap = (time - now).abs();
    let rounded = match gap.num_hours() {
        _ if gap < TimeDelta::minutes(1) => gap,
        ..24 => TimeDelta::minutes(gap.num_minutes()),
        hours => TimeDelta::hours(hours),
    };
    let text = if time > now {
        format!("in {}", format_duration(rounded))
    } else {
        format!("{} ago", format_duration(rounded))
    };
    html! { time datetime=(time.to_rfc3339()) title=(in_utc(time)) { (text) } }
}

/// Shows what a sentence has between backticks as code.
pub fn prose(text: &str) -> Markup {
    html! { @for (position, part) in text.split('`').enumerate() { @if position % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn link_to(summary: &Summary) -> String {
    format!("/namespaces/{}/{}", summary.cluster, summary.name)
}

/// The word tells the state; the colour only repeats it.
pub fn badge(word: impl ToString) -> Markup {
    let word = word.to_string();
    html! { span.badge data-state=(word) { (word.replace('-', " ")) } }
}

pub fn badges(summary: &Summary, is_stale: bool) -> Markup {
    html! {
        (badge(summary.state))
        @if let Some(shortfall) = summary.shortfall() { " " (badge(shortfall)) }
        @if summary.state == State::Awake && !summary.ready { " " (badge("not-ready")) }
        @if summary.dry_run { " " (badge("dry-run")) }
        @if is_stale { " " (badge("stale")) }
    }
}

pub fn next_change(summary: &Summary, now: Time) -> Markup {
    html! {
        @match summary.next {
            Some(next) if next.at <= now => { @if next.to == State::Awake { "Wake is due" } @else { "Sleep is due" } },
            Some(next) => { @if next.to == State::Awake { "Wakes " } @else if summary.dry_run { "Would sleep " } @else { "Sleeps " } (relative(next.at, now)) },
            None => span.muted { "No change planned" },
        }
    }
}

pub fn tile(label: &str, figure: Markup, note: Markup) -> Markup {
    html! { div.tile { dt { (label) } dd.figure { (figure) } dd.muted { (note) } } }
}

pub fn money(value: f64, currency: &str) -> Markup {
    html! { (format!("{value:.2}")) " " small { (currency) } }
}

/// `options` are values and their labels.
pub fn select(label: &str, name: &str, chosen: &str, options: impl IntoIterator<Item = (String, String)>) -> Markup {
    html! { label { (label) select name=(name) { @for (value, text) in options { option value=(value) selected[value == chosen] { (text) } } } } }
}
