//! `wake`: holds namespaces awake.

use clusternap_core::model::CommandKind;
use clusternap_core::model::status::State;
use clusternap_core::model::time::in_utc;
use clusternap_core::schedule::Zone;
use clusternap_core::schedule::moment::end_of_hold;

use crate::args::WakeArgs;
use crate::session::{CommandError, CommandResult, Session};
use crate::target::{self, Wish};
use crate::{output, runs};

pub(crate) async fn wake(session: &Session, args: &WakeArgs) -> CommandResult {
    let limits = if args.wait {
        runs::until_ready(args.timeout.to_std().unwrap_or_default())
    } else {
        runs::usual_limits()
    };
    let kind = |namespace: String, zone: &Zone| {
        let now = session.clock.now();
        let until = match &args.until {
            Some(text) => end_of_hold(text, zone, now)?,
            None => now + args.length,
        };
        Ok(CommandKind::Wake { namespace, until })
    };
    let wish = Wish {
        kind: &kind,
        needs_zone: args.until.is_some(),
        reason: args.reason.as_deref(),
        limits,
    };
    let given = target::give(session, &args.target, wish).await?;
    let mut failures = Vec::new();
    for summary in &given.summaries {
        let name = &summary.name;
        let own_hold = summary.holds.iter().find(|hold| hold.by.is(&given.holder));
        if own_hold.is_none() && !given.is_applied {
            continue;
        }
        if summary.state == State::Asleep {
            failures.push(format!("{name} stays asleep ({})", summary.reason));
            continue;
        }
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
            let mut failure = format!("{name} is not ready: {}", summary.why_not_ready());
            if summary.state == State::Waking {
                failure += ". Its later tiers are still off; the ticks or another `clusternap wake` will start them";
            }
            failures.push(failure);
        }
    }
    if failures.is_empty() {
        Ok(given.went_well())
    } else {
        Err(CommandError::Failed(failures.join("; ")))
    }
}
