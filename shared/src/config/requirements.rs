//! Which access lists apply to a command on a namespace.

use chrono::TimeDelta;

use super::access::{Access, DEFAULT_MAX_WAKE};
use super::settings::Config;
use crate::model::command::Denial;
use crate::model::{CommandKind, Namespace, Time};

/// What a command asks of the person who gives it.
#[derive(Debug, PartialEq)]
pub struct Requirement<'a> {
    /// The key that grants it.
    pub key: &'static str,
    /// They must be on every one of these.
    pub lists: Vec<&'a [String]>,
}

impl Config {
    /// The rules that narrow access to a namespace. With its labels unknown, that is every rule that might match.
    fn narrowing(&self, cluster: &str, name: &str, metadata: Option<&Namespace>) -> Vec<&Access> {
        match metadata {
            Some(namespace) => self
                .rule(cluster, namespace)
                .map(|rule| &rule.access)
                .into_iter()
                .collect(),
            None => self
                .rules
                .iter()
                .filter(|rule| rule.matches_name(cluster, name))
                .map(|rule| &rule.access)
                .collect(),
        }
    }

    /// Whether any `wake` or `sleep` list names a Slack user group.
    pub fn names_slack_groups(&self) -> bool {
        let all = self.rules.iter().map(|rule| &rule.access).chain([&self.access]);
        all.flat_map(|access| [&access.wake, &access.sleep])
            .flatten()
            .flatten()
            .any(|member| member.starts_with('S'))
    }

    /// The longest hold that may be placed on a namespace. A rule can only shorten the top-level limit.
    pub fn max_wake(&self, cluster: &str, name: &str, metadata: Option<&Namespace>) -> TimeDelta {
        let narrower = self
            .narrowing(cluster, name, metadata)
            .into_iter()
            .filter_map(|access| access.max_wake);
        narrower.fold(self.access.max_wake.unwrap_or(DEFAULT_MAX_WAKE), TimeDelta::min)
    }

    /// Fails when nobody may give this command.
    pub fn requirement(
        &self,
        cluster: &str,
        kind: &CommandKind,
        metadata: Option<&Namespace>,
        now: Time,
    ) -> Result<Requirement<'_>, Denial> {
        let rules = kind
            .namespace()
            .map(|name| self.narrowing(cluster, name, metadata))
            .unwrap_or_default();
        if let CommandKind::Wake { namespace, until } = kind {
            let most = self.max_wake(cluster, namespace, metadata);
            if *until - now > most {
                return Err(Denial::TooLong(namespace.clone(), most));
            }
        }
        Ok(match kind {
            CommandKind::Wake { .. } | CommandKind::Resume { .. } | CommandKind::EndHold { .. } => Requirement {
                key: "access.wake",
                lists: rules
                    .into_iter()
                    .chain([&self.access])
                    .filter_map(|access| access.wake.as_deref())
                    .collect(),
            },
            CommandKind::Sleep { .. } => {
                let mut lists: Vec<&[String]> =
                    rules.into_iter().filter_map(|access| access.sleep.as_deref()).collect();
                // Where the emergency stop has its own list, a rule's is enough. That rule must be known to apply.
                let rule_is_enough = self.access.pause.is_some() && !lists.is_empty() && metadata.is_some();
                lists.extend(self.access.sleep.as_deref().or((!rule_is_enough).then_some(&[])));
                Requirement {
                    key: "access.sleep",
                    lists,
                }
            }
            CommandKind::Pause { .. }
            | CommandKind::PauseUntil { .. }
            | CommandKind::Unpause
            | CommandKind::Release => match &self.access.pause {
                Some(list) => Requirement {
                    key: "access.pause",
                    lists: vec![list],
                },
                None => Requirement {
                    key: "access.sleep",
                    lists: vec![self.access.sleep.as_deref().unwrap_or_default()],
                },
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_sleeps_its_own_namespace_only_where_the_stop_has_its_own_list() {
        let rule = "namespaces: [{match: {names: [shop]}, access: {sleep: [U0TEAM]}}]";
        for (access, user, expected) in [
            ("{sleep: [U0OPS]}", "U0OPS", [false, true, true]),
            ("{sleep: [U0OPS]}", "U0TEAM", [false, false, false]),
            ("{}", "U0TEAM", [false, false, false]),
            ("{pause: [U0OPS]}", "U0TEAM", [true, false, false]),
            ("{pause: [U0OPS]}", "U0OPS", [false, false, true]),
            ("{pause: [U0OPS], sleep: [U0TEAM]}", "U0TEAM", [true, true, false]),
        ] {
            let config = Config::parse(&format!("access: {access}\n{rule}"), "file".as_ref(), "local");
            let kinds = [
                CommandKind::Sleep {
                    namespace: "shop".into(),
                },
                CommandKind::Sleep {
                    namespace: "other".into(),
                },
                CommandKind::Pause { wake: false },
            ];
            let may = kinds.map(|kind| {
                let namespace = Namespace {
                    name: kind.namespace().unwrap_or_default().into(),
                    ..Namespace::default()
                };
                let needed = config
                    .requirement("dev", &kind, Some(&namespace), Time::UNIX_EPOCH)
                    .unwrap();
                needed.lists.iter().all(|list| list.contains(&user.into()))
            });
            assert_eq!(may, expected, "{access} {user}");
        }
    }
}
