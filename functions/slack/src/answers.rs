//! Answers `/nap` from the ledger, inside Slack's three seconds.

use clusternap_core::intake::CommandIntake;
use clusternap_core::ledger::LedgerError;
use clusternap_core::model::reason::Verdict;
use clusternap_core::model::status::{Heartbeat, State, Summary, WorkloadState};
use clusternap_core::model::text::count;
use clusternap_core::model::{Order, Time};
use clusternap_core::savings::{Grouping, Period};

use crate::blocks::{Message, code, escape, when};
use crate::messages;
use crate::orders::Caller;
use crate::slash::Slash;

const PATIENCE: std::time::Duration = std::time::Duration::from_millis(1500);

const HELP: &str = "`/nap status [NS]` shows what is asleep
`/nap wake NS [2h]` keeps a namespace awake
`/nap sleep NS` puts it to sleep until its next scheduled wake
`/nap resume NS` ends your wake, or a manual sleep
`/nap why NS` explains its state, and what still runs
`/nap savings` shows this month's estimate
`/nap pause [wake]` and `/nap unpause` are the emergency stop, in every cluster";

pub async fn answer(intake: &CommandIntake, caller: &Caller, slash: Slash) -> Result<Message, String> {
    let acknowledge = |doing: String| Message::new(&format!("{doing}. The outcome follows here."));
    match slash {
        Slash::Help => Ok(
            Message::new("*ClusterNap* puts namespaces to sleep outside working hours.")
                .section(HELP)
                .note("NS is a namespace, or CLUSTER/NAMESPACE."),
        ),
        Slash::Status(None) => promptly(overview(intake)).await,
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
        Slash::Wake(name, length) => {
            let place = intake.find_namespace(&name).await?;
            let until = caller.wake(intake, &place, length).await?;
            Ok(acknowledge(format!("Waking {} until {}", code(&place), when(until))))
        }
        Slash::Sleep(name) => {
            let place = intake.find_namespace(&name).await?;
            caller
                .give(
                    intake,
                    Some(&place),
                    Order::Sleep {
                        namespace: place.namespace.clone(),
                    },
                )
                .await?;
            Ok(acknowledge(format!("Putting {} to sleep", code(&place))))
        }
        Slash::Resume(name) => {
            let place = intake.find_namespace(&name).await?;
            caller
                .give(
                    intake,
                    Some(&place),
                    Order::Resume {
                        namespace: place.namespace.clone(),
                    },
                )
                .await?;
            Ok(acknowledge(format!("Returning {} to its schedule", code(&place))))
        }
        Slash::Pause { wake } => caller
            .give(intake, None, Order::Pause { wake })
            .await
            .map(|()| acknowledge("Pausing every cluster".into())),
        Slash::Unpause => caller
            .give(intake, None, Order::Unpause)
            .await
            .map(|()| acknowledge("Unpausing every cluster".into())),
    }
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
    let paused = heartbeat
        .paused_by
        .as_ref()
        .map(|by| format!("{} is paused by {}", code(&heartbeat.cluster), escape(by)));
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

async fn overview(intake: &CommandIntake) -> Result<Message, LedgerError> {
    let (mut statuses, heartbeats) = futures::try_join!(intake.book.statuses(None), intake.book.heartbeats())?;
    if statuses.is_empty() {
        return Ok(Message::new(
            "No namespace is opted in yet. Annotate one with `clusternap/schedule`.",
        ));
    }
    statuses.sort_by_key(|posted| (posted.summary.problem.is_none(), posted.summary.left_running == 0));
    let asleep = statuses
        .iter()
        .filter(|posted| posted.summary.state == State::Asleep)
        .count();
    Ok(
        Message::new(&format!("{asleep} of {} asleep", count(statuses.len(), "namespace")))
            .list(
                heartbeats
                    .iter()
                    .flat_map(|heartbeat| cluster_notes(heartbeat, intake.clock.now())),
                10,
            )
            .list(statuses.iter().map(|posted| line(&posted.summary)), 40),
    )
}

#[derive(PartialEq)]
enum Depth {
    Status,
    WithFixes,
}

async fn explain(intake: &CommandIntake, name: &str, depth: Depth) -> Result<Message, String> {
    let summary = intake
        .find_namespace(name)
        .await?
        .summary
        .ok_or("the ledger cannot be read just now; `/nap wake` still works")?;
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
    let leftovers = detail.still_running.iter().map(|it| {
        format!(
            "{} still runs {}: {}",
            code(&it.id),
            count(it.pods, "pod"),
            escape(&it.reason)
        )
    });
    let mut message = Message::new(&line(&summary))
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
            summary
                .holds
                .iter()
                .map(|hold| format!("Held by {} until {}", escape(&hold.by), when(hold.until))),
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
