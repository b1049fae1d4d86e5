//! The words after `/nap`.

use std::fmt;
use std::str::FromStr;

use chrono::TimeDelta;
use clusternap_core::model::Invalid;
use clusternap_core::model::command::selection::Selection;
use clusternap_core::model::text::{did_you_mean, shorten};
use clusternap_core::model::time::{format_duration, parse_duration};

const VERBS: [&str; 9] = [
    "status", "wake", "sleep", "resume", "why", "savings", "pause", "unpause", "help",
];

const QUOTES: [char; 4] = ['`', '"', '“', '”'];

/// Where a variant has namespaces, they are text for `selection`: names and globs, and then `-l LABELS`.
#[derive(Clone, Debug, PartialEq)]
pub enum Slash {
    /// Shows the namespaces, or all of them.
    Status(Option<String>),
    /// Wakes them for this long, or for the default length.
    Wake(String, Option<TimeDelta>),
    /// A wake with `--until` or `--reason`.
    Hold {
        /// The namespaces to wake.
        namespaces: String,
        /// When the hold ends.
        end: End,
        /// What the hold is for.
        reason: Option<String>,
    },
    /// Puts them to sleep now.
    Sleep(String),
    /// Returns them to their schedules.
    Resume(String),
    /// Explains the state of a namespace.
    Why(String),
    /// Shows this month's savings.
    Savings,
    /// Pauses ClusterNap until someone unpauses it.
    Pause {
        /// Sleeping namespaces wake too.
        wake: bool,
    },
    /// Pauses ClusterNap for a while.
    PauseFor {
        /// Sleeping namespaces wake too.
        wake: bool,
        /// How long the pause lasts.
        length: TimeDelta,
    },
    /// Ends a pause.
    Unpause,
    /// Shows how to use the command.
    Help,
}

/// When a hold ends, as a command says it.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// After this long, or after the default length.
    After(Option<TimeDelta>),
    /// As it was typed, because its zone is the namespace's.
    At(String),
}

pub(crate) fn selection(namespaces: &str) -> Result<Selection, Invalid> {
    let words: Vec<&str> = namespaces.split(' ').map(|word| word.trim_matches('`')).collect();
    match words.as_slice() {
        [names @ .., "-l", labels] => Selection::parse(names.iter().copied(), Some(labels)),
        names => Selection::parse(names.iter().copied(), None),
    }
}

/// Names get pasted with Slack's formatting around them. A star on each side is bold type, unless it is in backticks.
fn unformat(word: &str) -> String {
    let bare = word.trim_matches(QUOTES);
    if bare.len() < 3 || !bare.starts_with('*') || !bare.ends_with('*') {
        bare.into()
    } else if word.starts_with('`') {
        format!("`{bare}`")
    } else {
        bare.trim_matches(|c| c == '*' || QUOTES.contains(&c)).into()
    }
}

/// The name of an option. Some keyboards make one long dash of two.
fn option(word: &str) -> Option<String> {
    word.starts_with(['-', '—'])
        .then(|| word.trim_start_matches(['-', '—']).to_lowercase())
}

fn begins_a_length(word: &str) -> bool {
    word.eq_ignore_ascii_case("for") || (word.starts_with(|c: char| c.is_ascii_digit()) && !word.contains('-'))
}

fn begins_an_end(word: &str) -> bool {
    ["until", "till"].iter().any(|it| word.eq_ignore_ascii_case(it))
}

fn length(words: &[String]) -> Result<TimeDelta, Invalid> {
    let seconds = parse_duration(words.join(" ").to_lowercase().trim_start_matches("for"))?.num_seconds();
    if seconds == 0 {
        return Err("that needs some length; `resume` ends a wake, and `unpause` a pause".into());
    }
    Ok(TimeDelta::seconds(seconds))
}

/// What follows a verb that takes namespaces.
#[derive(Default)]
struct Arguments {
    names: Vec<String>,
    labels: Option<String>,
    length: Option<TimeDelta>,
    until: Option<String>,
    reason: Option<String>,
}

impl Arguments {
    fn read(verb: &str, mut words: &[String]) -> Result<Self, Invalid> {
        let mut read = Self::default();
        let is_wake = verb == "wake";
        while let [word, rest @ ..] = words {
            // An option's value goes on until the next option.
            let (value, after) = rest.split_at(rest.iter().position(|it| option(it).is_some()).unwrap_or(rest.len()));
            match (option(word).as_deref(), value) {
                (Some("l" | "selector"), [labels, ..]) => {
                    read.labels = Some(labels.clone());
                    words = &rest[1..];
                }
                (Some("reason"), _) if is_wake && !rest.is_empty() => {
                    read.reason = Some(rest.join(" "));
                    break;
                }
                (Some("until"), [_, ..]) if is_wake => {
                    read.until = Some(value.join(" "));
                    words = after;
                }
                (Some("for"), [_, ..]) if is_wake => {
                    read.length = Some(length(value)?);
                    words = after;
                }
                (Some(_), _) => {
                    return Err(format!(
                        "`{}` is no option of `{verb}`, or lacks its value; `/nap help` lists them",
                        shorten(word, 40)
                    )
                    .into());
                }
                (None, [_, ..]) if is_wake && read.namespaces().is_some() && begins_an_end(word) => {
                    read.until = Some(value.join(" "));
                    words = after;
                }
                (None, _) if is_wake && read.namespaces().is_some() && begins_a_length(word) => {
                    read.length = Some(length(&words[..=value.len()])?);
                    words = after;
                }
                (None, _) => {
                    read.names.push(word.clone());
                    words = rest;
                }
            }
        }
        Ok(read)
    }

    fn namespaces(&self) -> Option<String> {
        let labels = self.labels.iter().map(|labels| format!("-l {labels}"));
        let words: Vec<String> = self.names.iter().cloned().chain(labels).collect();
        (!words.is_empty()).then(|| words.join(" "))
    }
}

fn about_namespaces(verb: &str, words: &[String]) -> Result<Slash, Invalid> {
    let read = Arguments::read(verb, words)?;
    let namespaces = match read.namespaces() {
        Some(namespaces) => namespaces,
        None if verb == "status" => return Ok(Slash::Status(None)),
        None => {
            return Err(format!("`{verb}` takes one namespace or more, as in `/nap {verb} shop-dev`").into());
        }
    };
    Ok(match (verb, read.length, read.until, read.reason) {
        ("status", ..) => Slash::Status(Some(namespaces)),
        ("sleep", ..) => Slash::Sleep(namespaces),
        ("resume", ..) => Slash::Resume(namespaces),
        ("why", ..) => Slash::Why(namespaces),
        (_, Some(_), Some(_), _) => return Err("a wake takes a length or `until`, not both".into()),
        (_, length, None, None) => Slash::Wake(namespaces, length),
        (_, length, until, reason) => Slash::Hold {
            namespaces,
            end: until.map_or(End::After(length), End::At),
            reason,
        },
    })
}

fn pause(words: &[String]) -> Result<Slash, Invalid> {
    let (wakes, others): (Vec<String>, Vec<String>) = words
        .iter()
        .map(|word| word.trim_start_matches(['-', '—']).to_lowercase())
        .partition(|word| word == "wake");
    let wake = !wakes.is_empty();
    match others.first() {
        None => Ok(Slash::Pause { wake }),
        Some(word) if begins_a_length(word) => Ok(Slash::PauseFor {
            wake,
            length: length(&others)?,
        }),
        Some(_) => Err("`pause` covers every cluster and takes no namespace".into()),
    }
}

impl FromStr for Slash {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // A verb is no glob, so a star before it begins bold type that ends with the line.
        let in_bold = text.trim().strip_prefix('*').and_then(|rest| rest.strip_suffix('*'));
        let words: Vec<String> = in_bold
            .unwrap_or(text)
            .split_whitespace()
            .map(unformat)
            .filter(|word| !word.is_empty())
            .collect();
        let Some((verb, rest)) = words.split_first() else {
            return Ok(Self::Help);
        };
        let verb = verb.trim_matches('*').to_lowercase();
        match (verb.as_str(), rest) {
            ("status" | "wake" | "sleep" | "resume" | "why", _) => about_namespaces(&verb, rest),
            ("pause", _) => pause(rest),
            ("savings", []) => Ok(Self::Savings),
            ("unpause", []) => Ok(Self::Unpause),
            ("help", _) => Ok(Self::Help),
            ("savings" | "unpause", _) => Err(format!("`{verb}` covers every cluster and takes no namespace").into()),
            _ => Err(format!(
                "`{}` is not a command; `/nap help` lists them{}",
                shorten(&verb, 40),
                did_you_mean(&verb, VERBS)
            )
            .into()),
        }
    }
}

impl fmt::Display for Slash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(None) => f.write_str("status"),
            Self::Status(Some(name)) => write!(f, "status {name}"),
            Self::Wake(name, None) => write!(f, "wake {name}"),
            Self::Wake(name, Some(length)) => write!(f, "wake {name} {}", format_duration(*length)),
            Self::Hold {
                namespaces,
                end,
                reason,
            } => {
                match end {
                    End::After(length) => Self::Wake(namespaces.clone(), *length).fmt(f)?,
                    End::At(time) => write!(f, "wake {namespaces} --until {time}")?,
                }
                reason.iter().try_for_each(|reason| write!(f, " --reason {reason}"))
            }
            Self::Sleep(name) => write!(f, "sleep {name}"),
            Self::Resume(name) => write!(f, "resume {name}"),
            Self::Why(name) => write!(f, "why {name}"),
            Self::Savings => f.write_str("savings"),
            Self::Pause { wake } => f.write_str(if *wake { "pause wake" } else { "pause" }),
            Self::PauseFor { wake, length } => {
                write!(f, "{} --for {}", Self::Pause { wake: *wake }, format_duration(*length))
            }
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
            ("pause for 90m —wake", "pause wake --for 1h 30m"),
            (
                "wake -l team=shop pr-* *shop* `*api*` 2048-game 2h",
                "wake pr-* shop `*api*` 2048-game -l team=shop 2h",
            ),
            ("*sleep shop*", "sleep shop"),
            ("wake shop Until tuesday 6pm", "wake shop --until tuesday 6pm"),
            (
                "wake shop --until 2027-01-09 18:00 --reason a demo - for sales",
                "wake shop --until 2027-01-09 18:00 --reason a demo - for sales",
            ),
        ] {
            assert_eq!(text.parse::<Slash>().unwrap().to_string(), expected);
        }
        for (text, cause) in [
            ("wkae shop", "did you mean `wake`"),
            ("wake", "one namespace"),
            ("wake shop 2", "a unit"),
            ("pause shop", "every cluster"),
            ("sleep shop --until 18:00", "no option of `sleep`"),
            ("wake shop 2h --until 18:00", "not both"),
        ] {
            assert!(text.parse::<Slash>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
