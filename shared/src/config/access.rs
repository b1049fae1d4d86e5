//! Who may do what from Slack and the dashboard.

use chrono::TimeDelta;

pub use super::load::LastValid;
use crate::model::Invalid;

pub(crate) const DEFAULT_MAX_WAKE: TimeDelta = TimeDelta::hours(72);

/// What a list's name for a group of an OpenID Connect provider begins with.
pub const GROUP_PREFIX: &str = "group:";

/// The item of a list that stands for everyone who can use Slack or sign in.
pub const ANYONE: &str = "anyone";

/// An item of a list, as it is compared.
pub(super) fn member(text: &str) -> Result<String, Invalid> {
    let lower = text.to_lowercase();
    match lower.strip_prefix(GROUP_PREFIX).map(str::trim) {
        Some(group) if !group.is_empty() => Ok(format!("{GROUP_PREFIX}{group}")),
        None if lower == ANYONE => Ok(lower),
        None if text.split_once('@').is_some_and(|(user, _)| !user.is_empty()) => Ok(lower),
        None if text.starts_with(['U', 'W', 'S'])
            && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()) =>
        {
            Ok(text.into())
        }
        _ => Err(format!(
            "`{text}` is not the ID of a Slack user (U…) or user group (S…), an email address, group:NAME, or `anyone`"
        )
        .into()),
    }
}

/// Who may do what. Each list has Slack user and group IDs, email addresses and `group:NAME`s.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// Who may wake a namespace and keep it awake.
    pub wake: Option<Vec<String>>,
    /// Who may put a namespace to sleep.
    pub sleep: Option<Vec<String>>,
    /// The emergency stop. Left out, it goes with `sleep`.
    pub pause: Option<Vec<String>>,
    /// The longest hold that may be placed.
    pub max_wake: Option<TimeDelta>,
}
