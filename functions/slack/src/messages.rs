//! What ClusterNap posts unasked.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use clusternap_core::config::Prices;
use clusternap_core::model::event::{Revert, Tally};
use clusternap_core::model::text::count;
use clusternap_core::model::{Cause, Event, Happening, Notice, Resources, Time};
use clusternap_core::savings::{self, Report, amount, cost, hours};

use crate::blocks::{Message, code, escape, when};
use crate::orders::button_value;

fn place(notice: &Notice) -> String {
    code(notice.namespace.as_ref().map_or(notice.cluster.clone(), |namespace| {
        format!("{}/{namespace}", notice.cluster)
    }))
}

/// A batch of scale-back-ups in one sleep.
pub struct Batch {
    pub sleep: Time,
    pub until: Option<Time>,
    pub workloads: Vec<Revert>,
}

/// `history` is the namespace's recent past, from which repeats are counted.
pub fn scaled_back_up(notice: &Notice, batch: &Batch, history: &[Event], prices: &Prices) -> Message {
    let Batch {
        sleep,
        until,
        workloads,
    } = batch;
    let money = |usage: Resources| escape(&amount(cost(usage, prices), &prices.currency));
    let verb = if workloads.len() == 1 { "was" } else { "were" };
    let headline = format!(
        ":warning: {} in {} {verb} scaled back up during its sleep",
        count(workloads.len(), "workload"),
        place(notice)
    );
    let line = |revert: &Revert| {
        format!(
            "{} by {} ({})",
            code(&revert.id),
            escape(&revert.blame.act),
            escape(&revert.blame.evidence)
        )
    };
    let (wake, loss) = match until {
        Some(until) => {
            let lost = workloads
                .iter()
                .map(|revert| revert.usage * hours(*until - revert.blame.at).max(0.0))
                .sum();
            (
                format!("the wake, {}", when(*until)),
                format!("About {} of savings is lost this sleep.", money(lost)),
            )
        }
        None => (
            "the next wake".into(),
            format!(
                "About {} of savings is lost each hour.",
                money(workloads.iter().map(|revert| revert.usage).sum())
            ),
        ),
    };
    let mut message = Message::new(&headline)
        .list(workloads.iter().map(line), 15)
        .section(&format!("Left running until {wake}. The rest sleeps on. {loss}"));
    let mut nights = BTreeSet::from([*sleep]);
    let mut lost = Resources::default();
    for event in history {
        match &event.what {
            Happening::ScaledBackUp {
                sleep,
                workloads: earlier,
                ..
            } if earlier.iter().any(|old| workloads.iter().any(|new| new.id == old.id)) => nights.extend([*sleep]),
            Happening::Metered { spans, .. } => {
                lost += spans
                    .iter()
                    .filter(|span| matches!(span.tally, Tally::Lost(_)) && span.to <= *sleep)
                    .map(|span| span.usage * hours(span.to - span.from))
                    .sum();
            }
            _ => {}
        }
    }
    if nights.len() > 1 {
        message = message.section(&format!(
            "That makes *{} nights* in the last 30 days. Before this one, this namespace had lost {} so far.",
            nights.len(),
            money(lost)
        ));
    }
    // Drift comes back every night, so its advice and its fix go before a deploy's.
    let is_once = |revert: &&Revert| revert.blame.cause != Cause::Drift;
    if let Some(revert) = workloads.iter().min_by_key(is_once) {
        message = message.note(revert.blame.advice());
    }
    if let Some(fix) = workloads
        .iter()
        .filter(|it| it.fix.is_some())
        .min_by_key(is_once)
        .and_then(|it| it.fix.as_ref())
    {
        let others = if workloads.len() > 1 {
            " `clusternap doctor` has the fix for each workload."
        } else {
            ""
        };
        message = message
            .section(&format!("*Fix:* {}. In {}:", escape(&fix.title), escape(&fix.object)))
            .snippet(&fix.yaml)
            .note(&format!("{}{others}", escape(&fix.side_effect)));
    }
    message.buttons([(
        "Wake for 2 hours".into(),
        button_value(notice, TimeDelta::hours(2), None),
    )])
}

pub fn heads_up(notice: &Notice, at: Time) -> Message {
    let keep = |length: i64| {
        (
            format!("Keep awake {}", count(length as usize, "hour")),
            button_value(notice, TimeDelta::hours(length), Some(at)),
        )
    };
    Message::new(&format!(":zzz: {} goes to sleep {}", place(notice), when(at))).buttons([1, 3].map(keep))
}

pub fn trouble(notice: &Notice, what: &Happening) -> Message {
    match what {
        Happening::NeverReady { workloads } => Message::new(&format!(
            ":rotating_light: {} woke, but these never became ready:",
            place(notice)
        ))
        .list(workloads.iter().map(code), 20),
        _ => Message::new(&format!(
            ":rotating_light: {}: {}",
            place(notice),
            escape(&what.to_string())
        )),
    }
}

/// The weekly digest, and the answer to `/nap savings`.
pub fn savings(title: &str, report: &Report) -> Message {
    let money = |value: f64| escape(&amount(value, &report.currency));
    let total = &report.total;
    let lost = (total.lost > 0.0).then(|| {
        format!(
            "Lost to scale-back-ups: {} ({})",
            money(total.lost),
            escape(&total.causes(&report.currency))
        )
    });
    let projected =
        (total.projected > 0.0).then(|| format!("Dry runs would have saved a further {}", money(total.projected)));
    let nodes = report
        .nodes
        .iter()
        .take(10)
        .map(|(cluster, nodes)| format!("Nodes in {}: {nodes}", code(cluster)));
    let unpriced = (!report.no_requests.is_empty()).then(|| {
        format!(
            "Not counted: {} with no requests",
            count(report.no_requests.len(), "workload")
        )
    });
    Message::new(&format!("*{title}:* an estimated {} saved", money(total.saved)))
        .list(
            report
                .rows
                .iter()
                .filter(|row| row.money.saved > 0.0)
                .map(|row| format!("{} {}", code(&row.name), money(row.money.saved))),
            10,
        )
        .section(
            &lost
                .into_iter()
                .chain(projected)
                .chain(nodes)
                .chain(unpriced)
                .collect::<Vec<_>>()
                .join("\n"),
        )
        .note(savings::METHOD)
}
