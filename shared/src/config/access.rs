//! Who may do what from Slack and the dashboard.

use chrono::TimeDelta;

use super::Config;
use crate::model::time::format_duration;
use crate::model::{Namespace, Order, Time};

pub const DEFAULT_MAX_WAKE: TimeDelta = TimeDelta::hours(72);

/// Slack user and group IDs.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub wake: Option<Vec<String>>,
    pub sleep: Option<Vec<String>>,
    pub max_wake: Option<TimeDelta>,
}

/// What an order asks of the person who gives it.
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

    pub fn max_wake(&self, cluster: &str, name: &str, metadata: Option<&Namespace>) -> TimeDelta {
        let narrower = self
            .narrowing(cluster, name, metadata)
            .into_iter()
            .filter_map(|access| access.max_wake);
        narrower.fold(self.access.max_wake.unwrap_or(DEFAULT_MAX_WAKE), TimeDelta::min)
    }

    /// Fails when nobody may give this order.
    pub fn requirement(
        &self,
        cluster: &str,
        order: &Order,
        metadata: Option<&Namespace>,
        now: Time,
    ) -> Result<Requirement<'_>, String> {
        let rules = order
            .namespace()
            .map(|name| self.narrowing(cluster, name, metadata))
            .unwrap_or_default();
        if let Order::Wake { namespace, until } = order {
            let most = self.max_wake(cluster, namespace, metadata);
            if *until - now > most {
                return Err(format!(
                    "{namespace} can be kept awake for at most {}",
                    format_duration(most)
                ));
            }
        }
        Ok(match order {
            Order::Wake { .. } | Order::Resume { .. } | Order::EndHold { .. } => Requirement {
                key: "access.wake",
                lists: rules
                    .into_iter()
                    .chain([&self.access])
                    .filter_map(|access| access.wake.as_deref())
                    .collect(),
            },
            _ => {
                let everywhere = self.access.sleep.as_deref().unwrap_or_default();
                let narrower = rules.into_iter().filter_map(|access| access.sleep.as_deref());
                Requirement {
                    key: "access.sleep",
                    lists: narrower.chain([everywhere]).collect(),
                }
            }
        })
    }
}
