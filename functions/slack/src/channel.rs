//! Finds the namespaces that a command is for: those that it names, or else those of its channel.

use clusternap_core::commands::intake::{CommandIntake, Place};
use clusternap_core::model::Invalid;
use clusternap_core::model::text::some_of;

use crate::failure::Failure;
use crate::slash::selection;

/// Whether a command with no name may be for all of a channel's namespaces.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unnamed {
    All,
    /// A command that puts to sleep or changes hours never guesses.
    OnlyOne,
}

/// `channel` has the ID and the name of the channel in which the command was typed.
pub(crate) async fn find(
    intake: &CommandIntake,
    names: &Option<String>,
    channel: &[String],
    unnamed: Unnamed,
) -> Result<Vec<Place>, Failure> {
    if let Some(names) = names {
        return Ok(intake.find_namespaces(&selection(names)?).await?);
    }
    let is_here = |configured: &Option<String>| {
        let configured = configured.as_deref().map(|it| it.trim_start_matches('#'));
        configured.is_some_and(|configured| channel.iter().any(|it| it.eq_ignore_ascii_case(configured)))
    };
    // Every namespace with no channel of its own posts to the platform's, so that channel is no team's.
    let rows = if is_here(&intake.config.slack.channel) {
        vec![]
    } else {
        intake.statuses().await?
    };
    let places: Vec<Place> = rows
        .into_iter()
        .map(|row| row.summary)
        .filter(|it| is_here(&it.channel))
        .map(Place::from)
        .collect();
    let cause = match places.len() {
        0 => "name one namespace or more, as in `/nap wake shop-dev`. Only in a namespace's own `slackChannel` can the name be left out".into(),
        2.. if unnamed == Unnamed::OnlyOne => format!("this channel has several namespaces, so name one: {}", some_of(places.iter())),
        _ => return Ok(places),
    };
    Err(Invalid::from(cause).into())
}
