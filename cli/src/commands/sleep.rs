//! `sleep`: puts namespaces to sleep until their next scheduled wake, or for given dates.

use std::time::Duration;

use clusternap_core::commands::wish::{Span, Wish};
use clusternap_core::model::status::State;
use clusternap_core::model::time::format_duration;
use clusternap_core::planner::TIER_TIMEOUT;
use clusternap_core::reconciler::Limits;

use crate::args::SleepArgs;
use crate::remote::{self, Server};
use crate::session::{CommandResult, Session};
use crate::summaries::with_names;
use crate::{output, target};

pub(crate) async fn sleep(session: &Session, server: Option<&Server>, args: &SleepArgs) -> CommandResult {
    let wish = Wish::Sleep(Span {
        from: args.from.clone(),
        until: args.until.clone(),
        length: args.length.map(format_duration),
        reason: args.reason.clone(),
    });
    if let Some(server) = server {
        return remote::commands::give(session, server, &args.target, wish, None).await;
    }
    session.require_valid_config()?;
    // Nothing else may be running that would stop the databases, so this waits until their clients' pods are gone.
    let follow = TIER_TIMEOUT.to_std().unwrap_or_default() + Duration::from_secs(15);
    let given = target::give(session, &args.target, &wish, Limits::within(follow * 3, follow)).await?;
    given.print_replies(session);
    if given.commands.iter().all(|(_, command)| !command.is_sleep()) {
        return Ok(given.is_applied);
    }
    for summary in given.summaries.iter().filter(|it| it.state != State::Asleep) {
        if given.is_applied && (summary.dry_run || !summary.holds.is_empty()) {
            output::warning(&format!(
                "{} stays awake for now ({})",
                summary.name,
                with_names(&summary.reason.sentence(), summary)
            ));
        }
    }
    Ok(given.went_well())
}
