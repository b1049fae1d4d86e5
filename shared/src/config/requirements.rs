//! Which access lists apply to a command on a namespace.

use chrono::TimeDelta;

use super::access::{ANYONE, Access, DEFAULT_MAX_WAKE};
use super::settings::Config;
use crate::model::command::Denial;
use crate::model::status::PlannedKind;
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

    /// The `wake` and `sleep` lists of a namespace's own rule. They name its team.
    pub fn team_lists(&self, cluster: &str, namespace: &Namespace) -> impl Iterator<Item = &Vec<String>> {
        let access = self.rule(cluster, namespace).map(|rule| &rule.access);
        access
            .into_iter()
            .flat_map(|access| access.wake.iter().chain(&access.sleep))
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
        if let (Some((from, until)), Some(namespace)) = (kind.hold(), kind.namespace()) {
            let most = self.max_wake(cluster, namespace, metadata);
            if until - from.unwrap_or(now) > most {
                return Err(Denial::TooLong(namespace.into(), most));
            }
        }
        Ok(match kind {
            CommandKind::Wake { .. }
            | CommandKind::Resume { .. }
            | CommandKind::EndHold { .. }
            | CommandKind::Plan {
                planned: PlannedKind::Hold,
                ..
            }
            | CommandKind::Cancel { any_holder: false, .. } => Requirement {
                key: "access.wake",
                lists: rules
                    .into_iter()
                    .chain([&self.access])
                    .filter_map(|access| access.wake.as_deref())
                    .collect(),
            },
            CommandKind::Sleep { .. }
            | CommandKind::SleepUntil { .. }
            | CommandKind::Plan {
                planned: PlannedKind::Sleep,
                ..
            }
            | CommandKind::Cancel { any_holder: true, .. }
            | CommandKind::SetHours { .. } => {
                let mut lists: Vec<&[String]> =
                    rules.into_iter().filter_map(|access| access.sleep.as_deref()).collect();
                // With no top-level list, a rule's list is enough. That rule must be known to apply.
                let rule_is_enough = !lists.is_empty() && metadata.is_some();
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
                // Letting anyone sleep a namespace must not hand them the emergency stop too.
                None if self.access.sleep.iter().flatten().any(|member| member == ANYONE) => Requirement {
                    key: "access.pause",
                    lists: vec![&[]],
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
    fn a_team_sleeps_its_own_namespace_and_no_other() {
        let rule = "namespaces: [{match: {names: [shop]}, access: {sleep: [U0TEAM]}}]";
        for (access, user, expected) in [
            ("{sleep: [U0OPS]}", "U0OPS", [false, true, true]),
            ("{sleep: [U0OPS]}", "U0TEAM", [false, false, false]),
            ("{}", "U0TEAM", [true, false, false]),
            ("{}", "U0OPS", [false, false, false]),
            ("{sleep: [anyone]}", "anyone", [false, true, false]),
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
