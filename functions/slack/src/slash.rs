//! The words after `/nap`.

use std::fmt;
use std::str::FromStr;

use chrono::TimeDelta;
use clusternap_core::model::text::{did_you_mean, shorten};
use clusternap_core::model::time::{format_duration, parse_duration};

const VERBS: [&str; 9] = [
    "status", "wake", "sleep", "resume", "why", "savings", "pause", "unpause", "help",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Slash {
    Status(Option<String>),
    Wake(String, Option<TimeDelta>),
    Sleep(String),
    Resume(String),
    Why(String),
    Savings,
    Pause { wake: bool },
    Unpause,
    Help,
}

impl FromStr for Slash {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Names get pasted with Slack's formatting around them.
        let words: Vec<&str> = text
            .split_whitespace()
            .map(|word| word.trim_matches(['`', '*', '"', '“', '”']))
            .filter(|word| !word.is_empty())
            .collect();
        let Some((verb, rest)) = words.split_first() else {
            return Ok(Self::Help);
        };
        let verb = verb.to_lowercase();
        Ok(match (verb.as_str(), rest) {
            ("status", []) => Self::Status(None),
            ("status", [name]) => Self::Status(Some(name.to_string())),
            ("wake", [name]) => Self::Wake(name.to_string(), None),
            ("wake", [name, length @ ..]) => {
                let length = parse_duration(
                    length
                        .join(" ")
                        .to_lowercase()
                        .trim_start_matches(['-', '—'])
                        .trim_start_matches("for"),
                )?;
                if length < TimeDelta::seconds(1) {
                    return Err("a wake needs some length; `resume` ends one".into());
                }
                Self::Wake(name.to_string(), Some(TimeDelta::seconds(length.num_seconds())))
            }
            ("sleep", [name]) => Self::Sleep(name.to_string()),
            ("resume", [name]) => Self::Resume(name.to_string()),
            ("why", [name]) => Self::Why(name.to_string()),
            ("savings", []) => Self::Savings,
            ("pause", []) => Self::Pause { wake: false },
            ("pause", [flag]) if flag.trim_start_matches(['-', '—']).eq_ignore_ascii_case("wake") => {
                Self::Pause { wake: true }
            }
            ("unpause", []) => Self::Unpause,
            ("help", _) => Self::Help,
            ("status" | "wake" | "sleep" | "resume" | "why", _) => {
                return Err(format!("`{verb}` takes one namespace, as in `/nap {verb} shop-dev`"));
            }
            ("savings" | "pause" | "unpause", _) => {
                return Err(format!("`{verb}` covers every cluster and takes no namespace"));
            }
            _ => {
                return Err(format!(
                    "`{}` is not a command; `/nap help` lists them{}",
                    shorten(&verb, 40),
                    did_you_mean(&verb, VERBS)
                ));
            }
        })
    }
}

impl fmt::Display for Slash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(None) => f.write_str("status"),
            Self::Status(Some(name)) => write!(f, "status {name}"),
            Self::Wake(name, None) => write!(f, "wake {name}"),
            Self::Wake(name, Some(length)) => write!(f, "wake {name} {}", format_duration(*length)),
            Self::Sleep(name) => write!(f, "sleep {name}"),
            Self::Resume(name) => write!(f, "resume {name}"),
            Self::Why(name) => write!(f, "why {name}"),
            Self::Savings => f.write_str("savings"),
            Self::Pause { wake } => f.write_str(if *wake { "pause wake" } else { "pause" }),
            Self::Unpause => f.write_str("unpause"),
            Self::Help => f.write_str("help"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        for (text, expected) in [
            ("", "help"),
            (" WAKE  `dev/shop`\u{a0}for 2 Hours", "wake dev/shop 2h"),
            ("wake shop --for 90m", "wake shop 1h 30m"),
            ("pause --wake", "pause wake"),
        ] {
            assert_eq!(text.parse::<Slash>().unwrap().to_string(), expected);
        }
        for (text, cause) in [
            ("wkae shop", "did you mean `wake`"),
            ("wake", "one namespace"),
            ("wake shop 2", "a unit"),
            ("pause shop", "every cluster"),
        ] {
            assert!(text.parse::<Slash>().unwrap_err().contains(cause), "{text}");
        }
    }
}
