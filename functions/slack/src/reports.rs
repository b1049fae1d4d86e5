//! `/nap status`, `/nap why` and `/nap schedule`, from the ledger.

use clusternap_core::commands::intake::{CommandIntake, Place};
use clusternap_core::ledger::{HistoryPage, LedgerError};
use clusternap_core::model::status::advice::{Advice, Verdict};
use clusternap_core::model::status::{Detail, Heartbeat, State, Summary, WorkloadState};
use clusternap_core::model::text::count;
use clusternap_core::model::{Actor, Event, Labels, Time};

use crate::blocks::{Message, code, escape, say, when};
use crate::buttons::Button;
use crate::failure::Failure;

const HISTORY_PAGE: usize = 10;

/// How much a report on one namespace says.
#[derive(PartialEq)]
pub(crate) enum Depth {
    Status,
    /// With the fixes and the history.
    Why,
}

fn line(summary: &Summary) -> String {
    let state = summary.state_in_words();
    let mut line = format!("{} is *{state}*", code(format!("{}/{}", summary.cluster, summary.name)));
    line.extend(summary.next.map(|next| format!(" until {}", when(next.at))));
    line.extend((summary.left_running > 0).then(|| format!(", {} left running", summary.left_running)));
    line.extend(
        summary
            .problem
            .as_ref()
            .map(|problem| format!(" :warning: {}", escape(problem))),
    );
    line
}

/// `names` are by ID.
fn cluster_notes(heartbeat: &Heartbeat, names: &Labels, now: Time) -> Vec<String> {
    let cluster = code(&heartbeat.cluster);
    let until = heartbeat
        .paused_until
        .map(|until| format!(" until {}", when(until)))
        .unwrap_or_default();
    let paused = heartbeat.paused_by.as_ref().map(|by| {
        format!(
            "{cluster} is paused by {}{until}",
            say(&Actor::of(by, names.get(by)).into())
        )
    });
    let seen = heartbeat.seen.map_or("never".into(), when);
    let stale = heartbeat
        .is_stale(now)
        .then(|| format!("{cluster} is stale: last seen {seen}"));
    let failing = heartbeat
        .error
        .as_ref()
        .map(|error| format!("{cluster} failed: {}", escape(error)));
    paused.into_iter().chain(stale).chain(failing).collect()
}

pub(crate) async fn everything(intake: &CommandIntake) -> Result<Message, LedgerError> {
    let statuses = intake.statuses().await?;
    overview(intake, statuses.into_iter().map(|row| row.summary).collect()).await
}

async fn overview(intake: &CommandIntake, mut statuses: Vec<Summary>) -> Result<Message, LedgerError> {
    let (heartbeats, names) = futures::try_join!(intake.heartbeats(), intake.ledger.names())?;
    let broken = intake
        .config
        .error
        .iter()
        .map(|error| format!("The configuration is broken: {}", escape(&error.to_string())));
    let mut notes: Vec<String> = broken
        .chain(
            heartbeats
                .iter()
                .flat_map(|it| cluster_notes(it, &names, intake.clock.now())),
        )
        .collect();

    for heartbeat in &heartbeats {
        notes.extend(
            heartbeat
                .strays
                .iter()
                .map(|stray| format!("In {}, {}", code(&heartbeat.cluster), escape(&stray.to_string()))),
        );
    }
    statuses.sort_by_key(|summary| (summary.problem.is_none(), summary.left_running == 0));
    let namespaces = || statuses.iter().filter(|summary| summary.asset.is_none());
    let asleep = namespaces().filter(|summary| summary.state == State::Asleep).count();
    let headline = match (statuses.is_empty(), notes.is_empty()) {
        (true, true) => "No namespace is opted in yet. Annotate one with `clusternap/schedule`.".into(),
        (true, false) => "No namespace is known.".into(),
        (false, _) => format!("{asleep} of {} asleep", count(namespaces().count(), "namespace")),
    };
    Ok(Message::new(&headline)
        .list(notes, 10)
        .list(statuses.iter().map(line), 40))
}

/// Of several namespaces, each gets a line.
pub(crate) async fn explain(intake: &CommandIntake, places: Vec<Place>, depth: Depth) -> Result<Message, Failure> {
    let summaries: Option<Vec<Summary>> = places.into_iter().map(|place| place.summary).collect();
    let summaries = summaries.ok_or(Failure::NoStatus)?;
    Ok(match summaries.as_slice() {
        [one] => explain_one(intake, one, depth).await?,
        _ if depth == Depth::Status => overview(intake, summaries).await?,
        several => {
            let lines = several
                .iter()
                .map(|it| format!("{}\nWhy: {}", line(it), say(&it.reason.sentence())));
            Message::new(&count(several.len(), "namespace")).list(lines, 40)
        }
    })
}

async fn explain_one(intake: &CommandIntake, summary: &Summary, depth: Depth) -> Result<Message, LedgerError> {
    let ledger = &intake.ledger;
    let Summary { cluster, name, .. } = summary;
    let (detail, heartbeat, names) =
        futures::try_join!(ledger.detail(cluster, name), ledger.heartbeat(cluster), ledger.names())?;
    let schedule = summary
        .schedule
        .as_ref()
        .map(|it| format!("\nSchedule: {}", code(it)))
        .unwrap_or_default();
    let problems = summary.problem_messages().into_iter().skip(1);
    let holds = summary
        .holds
        .iter()
        .map(|hold| format!("Held by {}", say(&hold.sentence())));
    let message = Message::new(&line(summary))
        .section(&format!("Why: {}.{schedule}", say(&summary.reason.sentence())))
        .list(problems.map(|problem| format!(":warning: {}", escape(problem))), 5)
        .list(
            heartbeat
                .iter()
                .flat_map(|it| cluster_notes(it, &names, intake.clock.now())),
            3,
        )
        .list(holds, 10)
        .list(plans(summary), 20)
        .list(notable(&detail), 25);
    if depth == Depth::Status {
        return Ok(message);
    }
    let (advice, page) = futures::try_join!(
        ledger.advice(cluster, name),
        ledger.history_page(cluster, name, None, HISTORY_PAGE, intake.clock.now())
    )?;
    let message = with_fixes(message, summary, &advice).section(if page.events.is_empty() { "" } else { "*History*" });
    Ok(with_history(message, &summary.clone().into(), &page))
}

fn plans(summary: &Summary) -> impl Iterator<Item = String> {
    summary
        .planned
        .iter()
        .map(|plan| format!("{} is a planned {}", code(&plan.id), say(&plan.sentence())))
}

/// `/nap schedule`: the hours of each namespace, where they are set, and its plans.
pub(crate) fn schedules(intake: &CommandIntake, places: &[Place]) -> Result<Message, Failure> {
    let mut lines = Vec::new();
    for place in places {
        let summary = place.summary.as_ref().ok_or(Failure::NoStatus)?;
        let hours = intake
            .config
            .policy_of(summary)
            .describe_hours(summary.own_hours.as_ref());
        lines.push(format!("{}\n{}.", line(summary), say(&hours)));
        lines.extend(plans(summary));
    }
    let headline = format!("The hours of {}", count(places.len(), "namespace"));
    Ok(Message::new(&headline)
        .list(lines, 40)
        .note("`/nap help` says how to change them, and how to plan or cancel a hold or a sleep."))
}

fn notable(detail: &Detail) -> Vec<String> {
    let mut lines = Vec::new();
    for it in detail.workloads.iter().filter(|it| it.not_ready.is_some()) {
        lines.push(format!("{} is not ready: {}", code(&it.id), escape(&it.explanation())));
    }
    for it in detail
        .workloads
        .iter()
        .filter(|it| matches!(it.state, WorkloadState::LeftRunning | WorkloadState::Skipped))
    {
        lines.push(format!("{} {}: {}", code(&it.id), it.state, escape(&it.explanation())));
    }
    for it in &detail.still_running {
        lines.push(format!("{} still runs: {}", code(&it.id), escape(&it.explanation())));
    }
    lines
}

fn with_fixes(mut message: Message, summary: &Summary, advice: &[Advice]) -> Message {
    for advice in advice
        .iter()
        .filter(|advice| advice.verdict == Verdict::Reverted && summary.will_be_reverted.contains(&advice.id))
        .take(3)
    {
        message = message.section(&format!(
            "{} will not stay asleep: {}.",
            code(&advice.id),
            escape(&advice.reason)
        ));
        if let Some(fix) = advice.fixes.first() {
            message = message
                .note(&format!("{}. In {}:", escape(&fix.title), escape(&fix.object)))
                .snippet(&fix.yaml);
        }
    }
    message
}

pub(crate) async fn earlier(intake: &CommandIntake, place: &Place, before: Time) -> Result<Message, LedgerError> {
    let page = intake
        .ledger
        .history_page(
            &place.cluster,
            &place.namespace,
            Some(before),
            HISTORY_PAGE * 2,
            intake.clock.now(),
        )
        .await?;
    Ok(with_history(
        Message::new(&format!("The history of {} before {}", code(place), when(before))),
        place,
        &page,
    ))
}

fn with_history(message: Message, place: &Place, page: &HistoryPage) -> Message {
    let line = |event: &Event| {
        let why = event
            .what
            .why()
            .map(|why| format!("\n    Why: {}", say(&why.sentence())))
            .unwrap_or_default();
        format!("{}: {}{why}", when(event.happened()), say(&event.what.what()))
    };
    let message = message.list(page.events.iter().map(line), usize::MAX);
    match page.earlier {
        Some(before) => message.buttons([(
            "Earlier".into(),
            Button::earlier(&place.cluster, &place.namespace, before),
        )]),
        None => message,
    }
}
