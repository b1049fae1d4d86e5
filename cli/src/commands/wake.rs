//! `wake`: holds a namespace awake.

use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::time::in_utc;
use clusternap_core::model::{Order, Time};

use crate::args::WakeArgs;
use crate::session::{CommandError, CommandResult, Session};
use crate::{output, runs, target};

pub async fn wake(session: &Session, args: &WakeArgs) -> CommandResult {
    let limits = if args.wait {
        runs::until_ready(args.timeout.to_std().unwrap_or_default())
    } else {
        runs::usual_limits()
    };
    let order = |namespace: String, now: Time| Order::Wake {
        namespace,
        until: now + args.length,
    };
    let Some(applied) = target::give(session, &args.target, limits, order).await? else {
        return Ok(false);
    };
    let Some(summary) = &applied.summary else {
        return Ok(true);
    };
    let name = &summary.name;
    if summary.state == State::Asleep {
        return Err(CommandError::Failed(format!(
            "{name} stays asleep ({})",
            summary.reason
        )));
    }
    let own_hold = summary.holds.iter().find(|hold| hold.by == applied.command.by);
    if let Some(hold) = own_hold.or(summary.holds.first())
        && !session.is_json()
    {
        output::line(output::plain(format!(
            "{name} is held until {} by {}.",
            in_utc(hold.until),
            hold.by
        )));
    }
    if args.wait && !summary.ready {
        return Err(CommandError::Failed(format!(
            "{name} is not ready: {}",
            why_not_ready(summary)
        )));
    }
    Ok(applied.went_well())
}

fn why_not_ready(summary: &Summary) -> String {
    let waiting: Vec<String> = summary.not_ready.iter().map(ToString::to_string).collect();
    summary.problem.clone().unwrap_or(waiting.join(", "))
}
