//! Whether a person may give a command.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::intake::{CommandIntake, LEDGER_TIMEOUT, Place};
use crate::config::access::ANYONE;
use crate::config::requirements::Requirement;
use crate::model::CommandKind;
use crate::model::actor::{Actor, OIDC_PREFIX};
use crate::model::command::Denial;

/// A person, as the access lists know them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Identity {
    /// Their Slack ID, or one made from their subject at another provider. It names their holds.
    pub id: String,
    /// What else an access list may call them: their email address, and their groups as far as they are known.
    pub aliases: BTreeSet<String>,
}

impl Identity {
    /// Whether they are a Slack member, and did not come from another provider.
    pub fn is_in_slack(&self) -> bool {
        !self.id.starts_with(OIDC_PREFIX)
    }

    /// Whether an access list names them, by their ID or by an alias.
    pub fn is_on(&self, list: &[String]) -> bool {
        self.is_named_in(list) || list.iter().any(|member| member == ANYONE)
    }

    /// Whether the list has them by their ID, an address or a group.
    pub fn is_named_in(&self, list: &[String]) -> bool {
        list.iter()
            .any(|member| *member == self.id || self.aliases.contains(member))
    }
}

impl CommandIntake {
    /// `user` is a Slack user's ID. `place` is `None` for a command to every cluster.
    pub async fn authorize(&self, user: &str, place: Option<&Place>, kind: &CommandKind) -> Result<(), Denial> {
        let identity = Identity {
            id: user.into(),
            ..Identity::default()
        };
        self.authorize_person(&identity, place, kind).await
    }

    /// Checks a command against every access list that applies to it. The error is for the person to read.
    pub async fn authorize_person(
        &self,
        person: &Identity,
        place: Option<&Place>,
        kind: &CommandKind,
    ) -> Result<(), Denial> {
        let Requirement { key, lists } = self.requirement(place, kind)?;
        if lists.iter().any(|list| list.is_empty()) {
            return Err(match &self.config.error {
                Some(error) => Denial::ListsUnknown(error.to_string()),
                None => Denial::NobodyListed(key),
            });
        }
        for list in lists {
            if !person.is_on(list) && !self.is_in_a_user_group(person, list).await? {
                return Err(Denial::NotListed(
                    key,
                    list.iter().map(|item| Actor::on_a_list(item)).collect(),
                ));
            }
        }
        Ok(())
    }

    /// Fails when nobody may give the order.
    pub fn requirement(&self, place: Option<&Place>, kind: &CommandKind) -> Result<Requirement<'_>, Denial> {
        if let Some(error) = &self.config.error
            && kind.hold().is_none()
        {
            return Err(Denial::OnlyWakes(error.to_string()));
        }
        let metadata = place
            .and_then(|place| place.summary.as_ref())
            .map(|summary| &summary.metadata);
        self.config.requirement(
            place.map_or("", |place| &place.cluster),
            kind,
            metadata,
            self.clock.now(),
        )
    }

    async fn is_in_a_user_group(&self, person: &Identity, list: &[String]) -> Result<bool, Denial> {
        let groups = list.iter().filter(|id| id.starts_with('S') && person.is_in_slack());
        let answers = timeout(
            LEDGER_TIMEOUT * 2,
            futures::future::join_all(groups.map(|group| self.slack.members(group))),
        )
        .await
        .map_err(|_| Denial::GroupsTimedOut)?;
        match answers.iter().find_map(|answer| answer.as_ref().err()) {
            _ if answers.iter().flatten().flatten().any(|member| *member == person.id) => Ok(true),
            Some(error) => Err(Denial::GroupsUnreadable(error.to_string())),
            None => Ok(false),
        }
    }
}
