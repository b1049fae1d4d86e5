//! Wake tokens that are limited to some namespaces. One is its own list of them, signed with the wake token.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use crate::aws::secrets::{same, sign};
use crate::model::command::holder_name;
use crate::model::command::selection::Selection;
use crate::model::{Invalid, Namespace};

const PREFIX: &str = "nap1";

/// All that a limited token is told of a name that leads nowhere. A suggestion would name what it may not reach, and
/// words of its own for a wrong cluster would tell which clusters there are.
pub const NOT_FOUND: &str = "there is no such managed namespace; check the cluster's name and the namespace's";
/// For a limited token, in place of a cause that may speak of other namespaces.
pub const WITHHELD: &str = "something is wrong that this token may not read; see the dashboard or `clusternap status`";

/// The holder for a CI job of this name. The prefix keeps a wake token from replacing a person's hold.
pub fn ci_holder(job: Option<&str>) -> String {
    let job = job.filter(|name| !name.trim().is_empty());
    job.map_or("ci".into(), |name| holder_name(&format!("ci:{name}")))
}

/// `names` are namespaces and globs, each with or without its cluster.
pub fn limited_token(wake_token: &str, names: &[String]) -> Result<String, Invalid> {
    let names = names.join(" ");
    if selection(&names)?.is_everything() {
        return Err("name at least one namespace".into());
    }
    Ok(signed(wake_token, &format!("{PREFIX}.{}", BASE64.encode(names))))
}

fn selection(names: &str) -> Result<Selection, Invalid> {
    Selection::parse(names.split_whitespace(), None)
}

fn signed(wake_token: &str, claim: &str) -> String {
    format!(
        "{claim}.{}",
        BASE64.encode(sign(wake_token.as_bytes(), claim.as_bytes()))
    )
}

/// The namespaces that a token is for.
pub enum Reach {
    /// It is the wake token itself.
    Everything,
    /// It is limited to these namespaces.
    Only(Selection),
}

impl Reach {
    /// `None` if it is no token at all.
    pub fn of(token: &str, wake_token: &str) -> Option<Self> {
        if same(token, wake_token) {
            return Some(Self::Everything);
        }
        let (claim, _) = token
            .rsplit_once('.')
            .filter(|(claim, _)| same(token, &signed(wake_token, claim)))?;
        let names = BASE64.decode(claim.strip_prefix(PREFIX)?.strip_prefix('.')?).ok()?;
        selection(str::from_utf8(&names).ok()?).ok().map(Self::Only)
    }

    /// Whether it reaches only some namespaces.
    pub fn is_limited(&self) -> bool {
        matches!(self, Self::Only(_))
    }

    /// Whether it reaches this namespace.
    pub fn includes(&self, cluster: &str, namespace: &str) -> bool {
        let Self::Only(selection) = self else { return true };
        let namespace = Namespace {
            name: namespace.into(),
            ..Namespace::default()
        };
        selection.matches(cluster, &namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limited_token_reaches_only_what_it_names() {
        let token = limited_token("secret", &["dev/pr-*".into(), "shop".into()]).unwrap();
        let widened = token.replace(&BASE64.encode("dev/pr-* shop"), &BASE64.encode("*"));
        for (token, key, place, expected) in [
            (token.as_str(), "secret", ("dev", "pr-1"), Some(true)),
            (&token, "secret", ("qa", "shop"), Some(true)),
            (&token, "secret", ("qa", "pr-1"), Some(false)),
            (&token, "rotated", ("dev", "pr-1"), None),
            (&widened, "secret", ("dev", "pr-1"), None),
            ("secret", "secret", ("qa", "any"), Some(true)),
        ] {
            let reaches = Reach::of(token, key).map(|reach| reach.includes(place.0, place.1));
            assert_eq!(reaches, expected, "{token} {place:?}");
        }
    }
}
