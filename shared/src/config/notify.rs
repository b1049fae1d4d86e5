//! Where CloudEvents go.

use url::Url;

use super::file::{Written, items};
use crate::model::text::{did_you_mean, fingerprint};
use crate::model::{EventKind, Invalid};

const TYPES: [&str; 6] = ["sleep", "wake", "ready", "scale-back-up", "problem", "all-clear"];

/// Where a subscriber's events go.
#[derive(Clone)]
pub enum Receiver {
    /// It can be a secret, as Teams' are.
    Url(Url),
    /// An EventBridge bus.
    EventBus(String),
}

/// A receiver of CloudEvents, and the types of event that it wants.
#[derive(Clone)]
pub struct Subscriber {
    /// What stands for it in the outbox and the logs.
    pub address: String,
    /// Where its events go.
    pub receiver: Receiver,
    events: Vec<String>,
}

impl std::fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.address)
    }
}

impl Subscriber {
    /// No Slack channel or `response_url` begins so.
    pub const PREFIX: &str = "notify:";

    pub(super) fn build(written: &Written) -> Result<Self, Invalid> {
        let (receiver, text) = match (
            written.url.as_deref().map(str::trim),
            written.event_bus.as_deref().map(str::trim),
        ) {
            (Some(url), None) => (Receiver::Url(parse_url(url)?), url),
            (None, Some(bus))
                if !bus.is_empty() && bus.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-".contains(c)) =>
            {
                (Receiver::EventBus(bus.into()), bus)
            }
            (None, Some(_)) => return Err("`eventBus` is the name or the ARN of a bus".into()),
            _ => return Err("this needs exactly one of `url` and `eventBus`".into()),
        };
        let events: Vec<String> = match &written.events {
            Some(list) => items(list).map(|(name, _)| name.to_lowercase()).collect(),
            None => TYPES.map(String::from).into(),
        };
        if let Some(name) = events.iter().find(|name| !TYPES.contains(&name.as_str())) {
            return Err(format!(
                "`{name}` is not one of {}{}",
                TYPES.join(", "),
                did_you_mean(name, TYPES)
            )
            .into());
        }
        Ok(Self {
            address: format!("{}{}", Self::PREFIX, fingerprint(text)),
            receiver,
            events,
        })
    }

    pub(crate) fn wants(&self, what: &EventKind) -> bool {
        what.event_type()
            .is_some_and(|kind| self.events.iter().any(|wanted| wanted == kind))
    }
}

fn parse_url(text: &str) -> Result<Url, Invalid> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("`url` must begin with https:// or http://".into())
}
