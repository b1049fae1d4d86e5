//! One person's view of one moment: their zone, and the names of the others.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::TimeDelta;
use clusternap_core::model::text::printable;
use clusternap_core::model::time::format_duration;
use clusternap_core::model::words::Part;
use clusternap_core::model::{Actor, Labels, Sentence, Time};
use futures::future::join_all;
use maud::{Markup, html};
use tokio::time::timeout;

use crate::auth::visitor::Visitor;
use crate::errors::ErrorPage;
use crate::site::Site;

/// How long a page waits for Slack.
pub(crate) const SLACK_TIMEOUT: Duration = Duration::from_millis(1200);

/// What rendering a page for one visitor needs: their zone, the time, and the names of people.
pub(crate) struct View<'a> {
    pub site: &'a Site,
    pub visitor: &'a Visitor,
    pub now: Time,
    names: Labels,
}

impl<'a> View<'a> {
    pub(crate) async fn new(site: &'a Site, visitor: &'a Visitor) -> Result<Self, ErrorPage> {
        let mut names = site.intake.ledger.names().await?;
        names.extend(
            visitor
                .identity
                .as_ref()
                .map(|identity| (identity.id.clone(), visitor.name.clone())),
        );
        Ok(Self {
            site,
            visitor,
            now: site.intake.clock.now(),
            names,
        })
    }

    /// Asks Slack for the names of the members and groups in these sentences, where the ledger lacks them.
    pub(crate) async fn learn_names(&mut self, sentences: &[Sentence]) {
        let slack = &self.site.intake.slack;
        let look_up = async |part: &Part| match part {
            Part::Actor(Actor::SlackMember(member))
                if member.name.is_none() && self.names.get(&member.id).is_none_or(|name| *name == member.id) =>
            {
                Some((member.id.clone(), slack.name_of(&member.id).await?))
            }
            Part::Actor(Actor::SlackGroup(wanted)) => {
                let groups = slack.user_groups().await.ok()?;
                let group = groups.into_iter().find(|group| group.id == wanted.id)?;
                Some((group.id, format!("@{}", group.handle)))
            }
            _ => None,
        };
        let parts: BTreeSet<&Part> = sentences.iter().flat_map(Sentence::parts).collect();
        let found = timeout(SLACK_TIMEOUT, join_all(parts.into_iter().map(look_up))).await;
        self.names.extend(found.unwrap_or_default().into_iter().flatten());
    }

    /// A sentence as HTML, with its times in the visitor's zone and its people by name.
    pub(crate) fn sentence(&self, sentence: impl Into<Sentence>) -> Markup {
        html! {
            @for part in sentence.into().parts() {
                @match part {
                    Part::Text(text) => (prose(&printable(text))),
                    Part::Time(time) => (self.time(*time)),
                    Part::Actor(actor) => (printable(&actor.name(&self.names))),
                }
            }
        }
    }

    /// The same as plain text.
    pub(crate) fn plain(&self, sentence: &Sentence) -> String {
        sentence.spell(&self.names, |time| self.visitor.zone.show_labelled(time))
    }

    pub(crate) fn time(&self, time: Time) -> Markup {
        html! { time datetime=(time.to_rfc3339()) { (self.visitor.zone.show_labelled(time)) } }
    }

    pub(crate) fn relative(&self, time: Time) -> Markup {
        html! { time datetime=(time.to_rfc3339()) title=(self.visitor.zone.show_labelled(time)) { (relative(time, self.now)) } }
    }
}

/// Text as HTML, in which what is between two backticks is code.
pub(crate) fn prose(text: &str) -> Markup {
    let parts: Vec<&str> = text.split('`').collect();
    html! {
        @for (position, part) in parts.iter().enumerate() {
            @if position % 2 == 0 { (part) } @else if position + 1 < parts.len() { code { (part) } } @else { "`" (part) }
        }
    }
}

/// `5m ago` or `in 2h 10m`.
pub(crate) fn relative(time: Time, now: Time) -> String {
    let gap = (time - now).abs();
    let rounded = match gap.num_hours() {
        _ if gap < TimeDelta::minutes(1) => gap,
        ..24 => TimeDelta::minutes(gap.num_minutes()),
        hours => TimeDelta::hours(hours),
    };
    if time > now {
        format!("in {}", format_duration(rounded))
    } else {
        format!("{} ago", format_duration(rounded))
    }
}
