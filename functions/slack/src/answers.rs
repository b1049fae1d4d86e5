//! Answers `/nap` from the ledger, inside Slack's three seconds.

use clusternap_core::intake::{CommandIntake, Place};
use clusternap_core::ledger::LedgerError;
use clusternap_core::model::event::some_of;
use clusternap_core::model::reason::Verdict;
use clusternap_core::model::status::{Heartbeat, State, Summary, WorkloadState};
use clusternap_core::model::text::count;
use clusternap_core::model::{Order, Time};
use clusternap_core::savings::{Grouping, Period};

use crate::blocks::{Message, code, escape, when};
use crate::messages;
use crate::orders::Caller;
use crate::slash::{End, Slash, selection};

const PATIENCE: std::time::Duration = std::time::Duration::from_millis(1500);

const HELP: &str = "`/nap status [NS]` shows what is asleep
`/nap wake NS [2h | --until 18:00] [--reason TEXT]` keeps a namespace awake
`/nap sleep NS` puts it to sleep until its next scheduled wake
`/nap resume NS` ends your wake, or a manual sleep
`/nap why NS` explains its state, and what still runs
`/nap savings` shows this month's estimate
`/nap pause [wake] [--for 2h]` and `/nap unpause` are the emergency stop, in every cluster";

fn acknowledge(doing: &str) -> Message {
    Message::new(&format!("{doing}. The outcome follows here."))
}

pub async fn answer(intake: &CommandIntake, caller: &Caller, slash: Slash) -> Result<Message, String> {
    match slash {
        Slash::Help => Ok(
            Message::new("*ClusterNap* puts namespaces to sleep outside working hours.")
                .section(HELP)
                .note("NS is one namespace or more, as NAME, CLUSTER/NAME, a glob such as `pr-*`, or `-l team=shop`."),
        ),
        Slash::Status(None) => {
            let statuses = promptly(intake.book.statuses(None)).await?;
            promptly(overview(
                intake,
                statuses.into_iter().map(|posted| posted.summary).collect(),
            ))
            .await
        }
        Slash::Status(Some(name)) => explain(intake, &name, Depth::Status).await,
        Slash::Why(name) => explain(intake, &name, Depth::WithFixes).await,
        Slash::Savings => {
            let month = Period::month_of(intake.clock.now().date_naive()).0;
            Ok(messages::savings(
                "This month",
                &promptly(
                    intake
                        .book
                        .savings(None, month, &Grouping::Namespace, &intake.config.prices),
                )
                .await?,
            ))
        }
        Slash::Wake(namespaces, length) => wake(intake, caller, &namespaces, &End::After(length), None).await,
        Slash::Hold {
            namespaces,
            end,
            reason,
        } => wake(intake, caller, &namespaces, &end, reason.as_deref()).await,
        Slash::Sleep(namespaces) => {
            let places = give(intake, caller, &namespaces, |namespace| Order::Sleep { namespace }).await?;
            Ok(acknowledge(&format!("Putting {places} to sleep")))
        }
        Slash::Resume(namespaces) => {
            let places = give(intake, caller, &namespaces, |namespace| Order::Resume { namespace }).await?;
            Ok(acknowledge(&format!("Returning {places} to its schedule")))
        }
        Slash::Pause { wake } => {
            caller.give_everywhere(intake, Order::Pause { wake }).await?;
            Ok(acknowledge("Pausing every cluster"))
        }
        Slash::PauseFor { wake, length } => {
            let until = caller.issued + length;
            caller
                .give_everywhere(intake, Order::PauseUntil { wake, until })
                .await?;
            Ok(acknowledge(&format!("Pausing every cluster until {}", when(until))))
        }
        Slash::Unpause => {
            caller.give_everywhere(intake, Order::Unpause).await?;
            Ok(acknowledge("Unpausing every cluster"))
        }
    }
}

async fn find(intake: &CommandIntake, namespaces: &str) -> Result<Vec<Place>, String> {
    Ok(intake.find_namespaces(&selection(namespaces)?).await?)
}

async fn wake(
    intake: &CommandIntake,
    caller: &Caller,
    namespaces: &str,
    end: &End,
    reason: Option<&str>,
) -> Result<Message, String> {
    let places = find(intake, namespaces).await?;
    let until = caller.wake(intake, &places, end, reason).await?;
    Ok(acknowledge(&format!(
        "Waking {} until {}",
        some_of(places.iter().map(code)),
        when(until)
    )))
}

/// Returns the namespaces, as they are shown.
async fn give(
    intake: &CommandIntake,
    caller: &Caller,
    namespaces: &str,
    order: fn(String) -> Order,
) -> Result<String, String> {
    let places = find(intake, namespaces).await?;
    let orders = places
        .iter()
        .map(|place| (place, order(place.namespace.clone())))
        .collect();
    caller.give(intake, orders, None).await?;
    Ok(some_of(places.iter().map(code)))
}

async fn promptly<T>(read: impl Future<Output = Result<T, LedgerError>>) -> Result<T, String> {
    tokio::time::timeout(PATIENCE, read)
        .await
        .map_err(|_| "the ledger took too long; the dashboard has this too")?
        .map_err(|error| error.to_string())
}

fn line(summary: &Summary) -> String {
    let state = match summary.shortfall() {
        Some(shortfall) => format!("asleep ({shortfall})"),
        None if summary.state == State::Awake && !summary.ready => "awake, not ready".into(),
        None => summary.state.to_string(),
    };
    let next = summary
        .next
        .map(|next| format!(" until {}", when(next.at)))
        .unwrap_or_default();
    let running = if summary.left_running > 0 {
        format!(", {} left running", summary.left_running)
    } else {
        String::new()
    };
    let problem = summary
        .problem
        .as_ref()
        .map(|problem| format!(" :warning: {}", escape(problem)))
        .unwrap_or_default();
    format!(
        "{} is *{state}*{next}{running}{problem}",
        code(format!("{}/{}", summary.cluster, summary.name))
    )
}

fn cluster_notes(heartbeat: &Heartbeat, now: Time) -> impl Iterator<Item = String> + use<> {
    let paused = heartbeat.paused_by.as_ref().map(|by| {
        let until = heartbeat
            .paused_until
            .map(|until| format!(" until {}", when(until)))
            .unwrap_or_default();
        format!("{} is paused by {}{until}", code(&heartbeat.cluster), escape(by))
    });
    let stale = heartbeat.is_stale(now).then(|| {
        format!(
            "{} is stale: last seen {}",
            code(&heartbeat.cluster),
            heartbeat.seen.map_or("never".into(), when)
        )
    });
    let failing = heartbeat
        .error
        .as_ref()
        .map(|error| format!("{} failed: {}", code(&heartbeat.cluster), escape(error)));
    paused.into_iter().chain(stale).chain(failing)
}

async fn overview(intake: &CommandIntake, mut statuses: Vec<Summary>) -> Result<Message, LedgerError> {
    let heartbeats = intake.book.heartbeats().await?;
    if statuses.is_empty() {
        return Ok(Message::new(
            "No namespace is opted in yet. Annotate one with `clusternap/schedule`.",
        ));
    }
    statuses.sort_by_key(|summary| (summary.problem.is_none(), summary.left_running == 0));
    let asleep = statuses.iter().filter(|summary| summary.state == State::Asleep).count();
    Ok(
        Message::new(&format!("{asleep} of {} asleep", count(statuses.len(), "namespace")))
            .list(
                heartbeats
                    .iter()
                    .flat_map(|heartbeat| cluster_notes(heartbeat, intake.clock.now())),
                10,
            )
            .list(statuses.iter().map(line), 40),
    )
}

#[derive(PartialEq)]
enum Depth {
    Status,
    WithFixes,
}

/// Of several namespaces, each gets a line.
async fn explain(intake: &CommandIntake, namespaces: &str, depth: Depth) -> Result<Message, String> {
    let summaries: Option<Vec<Summary>> = find(intake, namespaces)
        .await?
        .into_iter()
        .map(|place| place.summary)
        .collect();
    let summaries = summaries.ok_or("the ledger cannot be read just now; `/nap wake` still works")?;
    let summary = match summaries.as_slice() {
        [one] => one,
        _ if depth == Depth::Status => return promptly(overview(intake, summaries)).await,
        _ => {
            let lines = summaries
                .iter()
                .map(|it| format!("{} ({})", line(it), escape(&it.reason)));
            return Ok(Message::new(&count(summaries.len(), "namespace")).list(lines, 40));
        }
    };
    let book = &intake.book;
    let cluster = &summary.cluster;
    let name = &summary.name;
    let (detail, advice, heartbeat) = promptly(async {
        futures::try_join!(
            book.detail(cluster, name),
            book.advice(cluster, name),
            book.heartbeat(cluster)
        )
    })
    .await?;
    let schedule = summary
        .schedule
        .as_ref()
        .map(|schedule| format!(" Schedule: {}.", code(schedule)))
        .unwrap_or_default();
    let notable = detail
        .workloads
        .iter()
        .filter(|workload| matches!(workload.state, WorkloadState::LeftRunning | WorkloadState::Skipped));
    let workloads = notable.map(|it| {
        format!(
            "{} {}: {}",
            code(&it.id),
            it.state,
            escape(it.reason.as_deref().unwrap_or_default())
        )
    });
    let leftovers = detail
        .still_running
        .iter()
        .map(|it| format!("{} still runs: {}", code(&it.id), escape(&it.explanation())));
    let mut message = Message::new(&line(summary))
        .section(&format!("Why: {}.{schedule}", escape(&summary.reason)))
        .list(
            summary
                .problem_messages()
                .into_iter()
                .skip(1)
                .map(|problem| format!(":warning: {}", escape(problem))),
            5,
        )
        .list(
            heartbeat
                .iter()
                .flat_map(|heartbeat| cluster_notes(heartbeat, intake.clock.now())),
            3,
        )
        .list(
            summary.holds.iter().map(|hold| {
                format!(
                    "Held by {} until {}{}",
                    escape(&hold.by),
                    when(hold.until),
                    escape(&hold.purpose())
                )
            }),
            10,
        )
        .list(workloads.chain(leftovers), 25);
    if depth == Depth::Status {
        return Ok(message);
    }
    for advice in advice
        .iter()
        .filter(|advice| advice.verdict == Verdict::Reverted)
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
    Ok(message)
}
