//! Answers `/nap` and the buttons.

use chrono::TimeDelta;
use clusternap_core::commands::intake::{CommandIntake, Place};
use clusternap_core::model::text::{fingerprint, shorten, some_of};
use clusternap_core::model::{CommandKind, Invalid};
use clusternap_core::savings::{Grouping, Period};

use crate::blocks::{Message, code, say, when};
use crate::buttons::Button;
use crate::commands::Caller;
use crate::failure::Failure;
use crate::slash::{End, Slash, selection};
use crate::{messages, reports};

const HELP: &str = "`/nap status [NS]` shows what is asleep
`/nap wake NS [for 2h | until 18:00] [--reason TEXT]` keeps a namespace awake, or extends your hold
`/nap sleep NS` puts it to sleep until its next scheduled wake
`/nap resume NS` ends your hold, or a manual sleep
`/nap why NS` explains its state, with its history
`/nap savings` shows this month's estimate
`/nap pause [wake] [--for 2h]` and `/nap unpause` are the emergency stop, in every cluster";

/// Slack's limit for a button's value, less what goes before the command.
const LONGEST_COMMAND: usize = 1900;

/// What someone typed, or the value of what they pressed.
pub(crate) struct Question {
    pub text: String,
    pub is_press: bool,
}

/// `None` when only the outcome is to follow.
pub(crate) async fn answer(intake: &CommandIntake, caller: &Caller, question: &Question) -> Option<Message> {
    let answer = match question.is_press {
        true => press(intake, caller, &question.text).await,
        false => command(intake, caller, &question.text, None).await.map(Some),
    };
    answer.unwrap_or_else(|cause| Some(Message::new(&format!("Sorry, {}", say(&cause.sentence())))))
}

fn acknowledge(doing: &str) -> Message {
    Message::new(&format!("{doing}. The outcome follows here."))
}

async fn press(intake: &CommandIntake, caller: &Caller, value: &str) -> Result<Option<Message>, Failure> {
    match Button::parse(value).ok_or(Invalid::from("this button is not one of ClusterNap's"))? {
        Button::Wake { place, length, from } => {
            let place = intake.find_namespace(&place).await?;
            let length = length + (from - caller.issued).max(TimeDelta::zero());
            let end = End::After(Some(length.min(intake.max_wake(&place))));
            caller.wake(intake, &[place], &end, None).await.map(|_| None)
        }
        Button::Earlier { place, before } => {
            let place = intake.find_namespace(&place).await?;
            Ok(Some(reports::earlier(intake, &place, before).await?))
        }
        Button::Confirm { ends, command: text } => command(intake, caller, &text, Some(&ends)).await.map(Some),
    }
}

/// `confirmed` is the fingerprint of what the caller has agreed to end.
async fn command(
    intake: &CommandIntake,
    caller: &Caller,
    text: &str,
    confirmed: Option<&str>,
) -> Result<Message, Failure> {
    let slash: Slash = text.parse()?;
    match &slash {
        Slash::Help => Ok(
            Message::new("*ClusterNap* puts namespaces to sleep outside working hours.")
                .section(HELP)
                .note("NS is one namespace or more, as NAME, CLUSTER/NAME, a glob such as `pr-*`, or `-l team=shop`."),
        ),
        Slash::Status(None) => Ok(reports::everything(intake).await?),
        Slash::Status(Some(names)) => {
            reports::explain(intake, find(intake, names).await?, reports::Depth::Status).await
        }
        Slash::Why(names) => reports::explain(intake, find(intake, names).await?, reports::Depth::Why).await,
        Slash::Savings => {
            let month = Period::month_of(intake.clock.now().date_naive()).0;
            let report = intake.savings(month, &Grouping::Namespace).await?;
            Ok(messages::savings("This month", &report))
        }
        Slash::Wake(names, length) => wake(intake, caller, names, &End::After(*length), None).await,
        Slash::Hold {
            namespaces,
            end,
            reason,
        } => wake(intake, caller, namespaces, end, reason.as_deref()).await,
        Slash::Sleep(names) | Slash::Resume(names) => sleep_or_resume(intake, caller, &slash, names, confirmed).await,
        &Slash::Pause { wake } => {
            caller.give_everywhere(intake, CommandKind::Pause { wake }).await?;
            Ok(acknowledge("Pausing every cluster"))
        }
        &Slash::PauseFor { wake, length } => {
            let until = caller.issued + length;
            caller
                .give_everywhere(intake, CommandKind::PauseUntil { wake, until })
                .await?;
            Ok(acknowledge(&format!("Pausing every cluster until {}", when(until))))
        }
        Slash::Unpause => {
            caller.give_everywhere(intake, CommandKind::Unpause).await?;
            Ok(acknowledge("Unpausing every cluster"))
        }
    }
}

async fn find(intake: &CommandIntake, namespaces: &str) -> Result<Vec<Place>, Failure> {
    Ok(intake.find_namespaces(&selection(namespaces)?).await?)
}

async fn wake(
    intake: &CommandIntake,
    caller: &Caller,
    namespaces: &str,
    end: &End,
    reason: Option<&str>,
) -> Result<Message, Failure> {
    let places = find(intake, namespaces).await?;
    let until = caller.wake(intake, &places, end, reason).await?;
    Ok(acknowledge(&format!(
        "Waking {} until {}",
        some_of(places.iter().map(code)),
        when(until)
    )))
}

async fn sleep_or_resume(
    intake: &CommandIntake,
    caller: &Caller,
    slash: &Slash,
    namespaces: &str,
    confirmed: Option<&str>,
) -> Result<Message, Failure> {
    let is_sleep = matches!(slash, Slash::Sleep(_));
    let kind = |namespace: String| {
        if is_sleep {
            CommandKind::Sleep { namespace }
        } else {
            CommandKind::Resume { namespace }
        }
    };
    let places = find(intake, namespaces).await?;
    let requested: Vec<(&Place, CommandKind)> = places
        .iter()
        .map(|place| (place, kind(place.namespace.clone())))
        .collect();

    let mut ended = Vec::new();
    for (place, kind) in &requested {
        let Some(summary) = &place.summary else {
            ended.extend(
                is_sleep.then(|| format!("In {}, any hold, since those cannot be looked up just now", code(place))),
            );
            continue;
        };

        let each = summary.ends_for_others(kind, &caller.user);
        ended.extend(each.iter().map(|what| format!("In {}, {}", code(place), say(what))));
    }
    let ends = fingerprint(ended.concat());
    if !ended.is_empty() && confirmed != Some(&ends) {
        caller.authorize(intake, &requested).await?;
        let label = if is_sleep { "Sleep anyway" } else { "Resume anyway" };
        let button = Button::confirm(&ends, &shorten(&slash.to_string(), LONGEST_COMMAND));
        return Ok(Message::new("Nothing has changed yet. That would end:")
            .list(ended, 20)
            .buttons([(label.into(), button)]));
    }

    caller.give(intake, requested, None).await?;
    let places = some_of(places.iter().map(code));
    Ok(acknowledge(&if is_sleep {
        format!("Putting {places} to sleep")
    } else {
        format!("Returning {places} to its schedule")
    }))
}
