//! Who or what gives a command or keeps a namespace awake.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Labels;
use super::workload::Ref;

/// The holder of a wake that the wake page began for someone who has not signed in.
pub const VISITOR: &str = "a visitor";
/// What the ID of someone who signs in with OpenID Connect begins with.
pub const OIDC_PREFIX: &str = "oidc:";

/// A person, a group of people, a CI job or an automatic holder. It is displayed as its ID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Actor {
    /// A member of the Slack workspace.
    SlackMember(Account),
    /// A Slack user group. Only an access list can name a group.
    SlackGroup(Account),
    /// Someone who signed in with OpenID Connect.
    SignedIn(Account),
    /// A CI job that used a wake token, such as `ci:build-7`.
    Ci(String),
    /// Anyone who is known only by a name, such as a user of the command line.
    Named(String),
    /// Activity, a CronJob or a dependent namespace.
    Automatic(Holder),
}

/// An account with Slack or with an identity provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Account {
    /// The ID, such as `U024BE7LH`.
    pub id: String,
    /// The name to show, if it is known.
    pub name: Option<String>,
}

impl Actor {
    /// The holder of a command or a hold. Only commands from Slack and from people who signed in come with a `name`,
    /// so a holder without a name is never taken for a Slack member, whatever it is called.
    pub fn of(holder: &str, name: Option<&String>) -> Self {
        let account = Account {
            id: holder.into(),
            name: name.filter(|name| *name != holder).cloned(),
        };
        if holder.starts_with(OIDC_PREFIX) {
            Self::SignedIn(account)
        } else if name.is_some() {
            Self::SlackMember(account)
        } else if holder == "ci" || holder.starts_with("ci:") {
            Self::Ci(account.id)
        } else {
            Self::Named(account.id)
        }
    }

    /// An item of an access list: a Slack ID, an email address or `group:NAME`.
    pub(crate) fn on_a_list(item: &str) -> Self {
        let account = Account {
            id: item.into(),
            name: None,
        };
        // The configuration has put email addresses in lower case.
        match item.chars().next() {
            Some('S') => Self::SlackGroup(account),
            Some('U' | 'W') => Self::SlackMember(account),
            _ => Self::Named(account.id),
        }
    }

    /// Whether this is the holder with this ID.
    pub fn is(&self, id: &str) -> bool {
        !matches!(self, Self::Automatic(_)) && self.to_string() == id
    }

    /// What to call the actor. `names` are by ID, and are used where the actor has no name of its own.
    pub fn name(&self, names: &Labels) -> String {
        let (own, unknown) = match self {
            Self::SlackMember(account) => (&account.name, "a Slack member"),
            Self::SlackGroup(account) => (&account.name, "a Slack user group"),
            Self::SignedIn(account) => (&account.name, "someone who signed in"),
            // History from an earlier release has the ID of a Slack member here.
            Self::Named(id) => (&None, id.as_str()),
            Self::Ci(_) | Self::Automatic(_) => return self.to_string(),
        };
        let id = self.to_string();
        let known = own.as_ref().or(names.get(&id).filter(|name| **name != id));
        known.map_or(unknown, String::as_str).into()
    }
}

impl From<String> for Actor {
    fn from(holder: String) -> Self {
        Self::of(&holder, None)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SlackMember(account) | Self::SlackGroup(account) | Self::SignedIn(account) => {
                f.write_str(&account.id)
            }
            Self::Ci(name) | Self::Named(name) => f.write_str(name),
            Self::Automatic(holder) => holder.fmt(f),
        }
    }
}

/// What places a hold with no command from anyone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Holder {
    /// The namespace is new.
    #[error("its creation")]
    Creation,
    /// The namespace has just woken.
    #[error("its last wake")]
    Wake,
    /// This workload has been deployed.
    #[error("a deploy of {0}")]
    Deploy(Ref),
    /// The namespace has had requests.
    #[error("requests")]
    Requests,
    /// This CronJob or ScheduledBackup has a run.
    #[error("a run of {0}")]
    Run(Ref),
    /// A namespace that depends on this one.
    #[error("the namespace {0}")]
    Dependent(String),
}

impl Holder {
    /// Whether its hold lasts for the namespace's `idleAfter`.
    pub(crate) fn is_activity(&self) -> bool {
        matches!(self, Self::Creation | Self::Wake | Self::Deploy(_) | Self::Requests)
    }

    pub(crate) fn is_run(&self) -> bool {
        matches!(self, Self::Run(_))
    }

    pub(crate) fn is_dependent(&self) -> bool {
        matches!(self, Self::Dependent(_))
    }
}
