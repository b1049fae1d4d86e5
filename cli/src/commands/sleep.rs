//! `sleep`: puts namespaces to sleep until their next scheduled wake.

use std::time::Duration;

use clusternap_core::model::CommandKind;
use clusternap_core::model::status::State;
use clusternap_core::planner::TIER_TIMEOUT;
use clusternap_core::reconciler::Limits;

use crate::args::Target;
use crate::output;
use crate::session::{CommandResult, Session};
use crate::summaries::with_names;
use crate::target::{self, Wish};

pub(crate) async fn sleep(session: &Session, target: &Target) -> CommandResult {
    session.require_valid_config()?;
    // Nothing else may be running that would stop the databases, so this waits until their clients' pods are gone.
    let follow = TIER_TIMEOUT.to_std().unwrap_or_default() + Duration::from_secs(15);
    let wish = Wish {
        limits: Limits::within(follow * 3, follow),
        ..Wish::of(&|namespace, _| Ok(CommandKind::Sleep { namespace }))
    };
    let given = target::give(session, target, wish).await?;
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
