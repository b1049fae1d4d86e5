//! Charts as inline SVG. Widths are percentages, so that text keeps its size on a phone.

use std::ops::Range;

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use clusternap_core::model::Time;
use clusternap_core::savings::{Money, amount, figure};
use clusternap_core::schedule::Zone;
use maud::{Markup, html};

fn percent(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}

/// What is lost is striped, so that it differs from what is saved in more than colour.
fn stripes() -> Markup {
    html! { defs { pattern #stripes width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" { rect.stripe-ground width="5" height="5" {} rect.stripe width="2.5" height="5" {} } } }
}

pub(crate) fn legend(items: &[(&str, &str)]) -> Markup {
    html! { ul.legend { @for (class, label) in items { li { span.swatch.(class) {} (label) } } } }
}

/// The least round figure that is at least `value`.
fn ceiling(value: f64) -> f64 {
    let unit = 10f64.powf(value.max(0.01).log10().floor());
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0]
        .into_iter()
        .map(|step| step * unit)
        .find(|round| *round >= value)
        .unwrap_or(value)
}

pub(crate) fn by_day(days: &[(NaiveDate, Money)], currency: &str) -> Markup {
    const TOP: f64 = 20.0;
    const FLOOR: f64 = 170.0;
    let most = ceiling(
        days.iter()
            .map(|(_, money)| money.saved + money.projected + money.lost)
            .fold(0.0, f64::max),
    );
    let height = |value: f64| value / most * (FLOOR - TOP);
    let decimals = if most < 20.0 { 2 } else { 0 };
    let slot = 1.0 / days.len().max(1) as f64;
    let describe = |day: &NaiveDate, money: &Money| {
        format!(
            "{}: saved {}, lost {}, projected {}",
            day.format("%a %-d %b"),
            amount(money.saved, currency),
            amount(money.lost, currency),
            amount(money.projected, currency)
        )
    };
    html! {
            svg.chart.by-day width="100%" height="194" role="img" aria-label="Estimated savings and losses by day; the same figures follow as a list" {
                (stripes())
                @for level in [0.0, 0.5, 1.0] {
                    @let y = FLOOR - height(most * level);
                    line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                }
                @for (position, (day, money)) in days.iter().enumerate() {
                    @let (x, width) = (percent((position as f64 + 0.16) * slot), percent(slot * 0.68));
                    g {
                        title { (describe(day, money)) }
                        rect.saved x=(x) width=(width) y=(FLOOR - height(money.saved)) height=(height(money.saved)) rx="2" {}
                        rect.planned x=(x) width=(width) y=(FLOOR - height(money.saved + money.lost + money.projected)) height=(height(money.projected)) rx="2" {}

    rect.lost x=(x) width=(width) y=(FLOOR - height(money.saved + money.lost)) height=(height(money.lost)) rx="2" {}
                    }
                    text.minor[(days.len() - position).is_multiple_of(2)] x=(percent((position as f64 + 0.5) * slot)) y="188" text-anchor="middle" { (day.format("%a %-d")) }
                }
                text x="-6" y=(FLOOR + 4.0) text-anchor="end" { (currency) }
                @for level in [0.5, 1.0] { text x="-6" y=(FLOOR - height(most * level) + 4.0) text-anchor="end" { (figure(most * level, decimals)) } }
            }
            ul.hidden { @for (day, money) in days { li { (describe(day, money)) } } }
        }
}

/// One kind of span in a timeline.
pub(crate) struct Band {
    class: &'static str,
    label: &'static str,
    spans: Vec<Range<Time>>,
    top: u32,
    height: u32,
}

impl Band {
    /// It fills its row.
    pub(crate) fn wide(class: &'static str, label: &'static str, spans: Vec<Range<Time>>) -> Self {
        Self {
            class,
            label,
            spans,
            top: 2,
            height: 18,
        }
    }

    /// It is drawn along the bottom of its row, over a wide band.
    pub(crate) fn thin(class: &'static str, label: &'static str, spans: Vec<Range<Time>>) -> Self {
        Self {
            class,
            label,
            spans,
            top: 14,
            height: 6,
        }
    }
}

/// What a chart with a row for each day draws.
pub(crate) struct Timeline<'a> {
    pub zone: &'a Zone,
    pub days: &'a [NaiveDate],
    pub bands: &'a [Band],
    /// Words to write in a day's row, such as the name of a holiday.
    pub note: &'a dyn Fn(NaiveDate) -> Option<String>,
    pub now: Time,
}

pub(crate) fn timeline(chart: &Timeline<'_>) -> Markup {
    html! {
        div.timeline {
            svg width="0" height="0" aria-hidden="true" { (stripes()) }
            div.hours.muted aria-hidden="true" { @for hour in ["00:00", "06:00", "12:00", "18:00", "24:00"] { span { (hour) } } }
            @for day in chart.days { (day_row(chart, *day)) }
        }
    }
}

fn day_row(chart: &Timeline<'_>, day: NaiveDate) -> Markup {
    let zone = chart.zone;
    let midnight = day.and_time(NaiveTime::MIN);
    let whole = zone.instant(midnight)..zone.instant(midnight + TimeDelta::days(1));
    let place = |time: Time| ((zone.local(time) - midnight).as_seconds_f64() / 86_400.0).clamp(0.0, 1.0);
    let within = |band: &Band| -> Vec<Range<Time>> {
        let clipped = band
            .spans
            .iter()
            .map(|span| span.start.max(whole.start)..span.end.min(whole.end));
        clipped.filter(|span| span.start < span.end).collect()
    };
    let clock = |time: Time| {
        if time == whole.end {
            "24:00".into()
        } else {
            zone.local(time).format("%H:%M").to_string()
        }
    };
    let words = |band: &Band| {
        let each = Vec::from_iter(
            within(band)
                .iter()
                .map(|span| format!("{} to {}", clock(span.start), clock(span.end))),
        );
        format!(
            "{}: {}.",
            band.label,
            if each.is_empty() {
                "none".into()
            } else {
                each.join(", ")
            }
        )
    };
    let note = (chart.note)(day);
    let summary = Vec::from_iter(
        note.iter()
            .map(|it| format!("{it}."))
            .chain(chart.bands.iter().map(words)),
    )
    .join(" ");
    html! {
        span.muted { (day.format("%a %-d")) }
        svg.chart width="100%" height="22" role="img" aria-label=(summary) data-day=(day) {
            title { (summary) }
            rect.track width="100%" height="22" rx="4" {}
            @for quarter in [0.25, 0.5, 0.75] { line.grid x1=(percent(quarter)) x2=(percent(quarter)) y1="0" y2="22" {} }
            @for band in chart.bands {
                @for span in within(band) {
                    @let width = (place(span.end) - place(span.start)).max(0.002);
                    rect.(band.class) x=(percent(place(span.start))) width=(percent(width)) y=(band.top) height=(band.height) rx="2" {}
                }
            }
            @if let Some(note) = &note { text x="8" y="15" { (note) } }
            @if whole.contains(&chart.now) { line.now x1=(percent(place(chart.now))) x2=(percent(place(chart.now))) y1="0" y2="22" {} }
        }
    }
}
