//! A sentence whose times and people are still data, so that each front end can show them in its reader's terms.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::actor::Actor;
use crate::model::time::in_utc;
use crate::model::{Labels, Time};

/// Builds a [`Sentence`] from text, times, actors and other sentences: `sentence!["paused by ", actor]`.
#[macro_export]
macro_rules! sentence {
    ($($part:expr),* $(,)?) => {
        $crate::model::Sentence::default()$(.and($part))*
    };
}

/// One piece of a sentence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    /// Plain text. Commands and keys in it are between backticks.
    Text(String),
    /// A time, which each reader sees in their own zone.
    Time(Time),
    /// A person or another actor, which Slack shows as a mention and the dashboard by name.
    Actor(Actor),
}

/// A sentence for people. It is displayed with its times in UTC and its people as IDs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Sentence(Vec<Part>);

/// A sentence that has only text is stored as a string.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Parts(Vec<Part>),
}

impl Sentence {
    /// This sentence with more at its end.
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        for part in more.into().0 {
            match (self.0.last_mut(), part) {
                (Some(Part::Text(last)), Part::Text(text)) => *last += &text,
                (_, part) => self.0.push(part),
            }
        }
        self
    }

    /// The items with a separator between them.
    pub(crate) fn join(items: impl IntoIterator<Item = impl Into<Self>>, separator: &str) -> Self {
        let items = items.into_iter().map(Into::into);
        items
            .reduce(|all, item| all.and(separator).and(item))
            .unwrap_or_default()
    }

    /// The first five of the actors, and how many more there are.
    pub(crate) fn some_of(actors: &[Actor]) -> Self {
        let more = (actors.len() > 5).then(|| format!(" and {} more", actors.len() - 5));
        Self::join(actors.iter().take(5), ", ").and(more)
    }

    /// ` until TIME`, or nothing if there is no end.
    pub(crate) fn until(end: Option<Time>) -> Self {
        end.map(|end| Self::from(" until ").and(end)).into()
    }

    /// Its pieces, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The sentence as plain text, with its people by name and each time as `show` writes it.
    pub fn spell(&self, names: &Labels, show: impl Fn(Time) -> String) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Time(time) => show(*time),
            Part::Actor(actor) => actor.name(names),
        };
        self.0.iter().map(spell).collect()
    }
}

impl fmt::Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(text),
            Part::Time(time) => f.write_str(&in_utc(*time)),
            Part::Actor(actor) => actor.fmt(f),
        })
    }
}

impl From<String> for Sentence {
    fn from(text: String) -> Self {
        Self(vec![Part::Text(text)])
    }
}

impl From<&str> for Sentence {
    fn from(text: &str) -> Self {
        text.to_string().into()
    }
}

impl From<Time> for Sentence {
    fn from(time: Time) -> Self {
        Self(vec![Part::Time(time)])
    }
}

impl From<Actor> for Sentence {
    fn from(actor: Actor) -> Self {
        Self(vec![Part::Actor(actor)])
    }
}

impl<T: Clone + Into<Self>> From<&T> for Sentence {
    fn from(part: &T) -> Self {
        part.clone().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Sentence {
    fn from(part: Option<T>) -> Self {
        part.map(Into::into).unwrap_or_default()
    }
}

impl From<Stored> for Sentence {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => text.into(),
            Stored::Parts(parts) => Self(parts),
        }
    }
}

impl From<Sentence> for Stored {
    fn from(sentence: Sentence) -> Self {
        match sentence.0.as_slice() {
            [Part::Text(text)] => Self::Text(text.clone()),
            _ => Self::Parts(sentence.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::time::at;

    #[test]
    fn only_actors_become_names_and_only_times_change_their_zone() {
        let names = Labels::from([("U024BE7LH".into(), "Reader".into())]);
        let text = " (ticket SUP123456 of U024BE7LH, Mon 4 Jan 08:00 UTC) ";
        for (actor, shown) in [
            (Actor::of("U024BE7LH", Some(&"Writer".into())), "Writer"),
            (Actor::of("U0NONAME", Some(&"U0NONAME".into())), "a Slack member"),
            (Actor::of("SRE2027Q1", None), "SRE2027Q1"),
            (Actor::of("USA2027Q1", None), "USA2027Q1"),
            (Actor::of("oidc:0123456789abcdef", None), "someone who signed in"),
            (Actor::on_a_list("U024BE7LH"), "Reader"),
            (Actor::on_a_list("S0614TZR7"), "a Slack user group"),
            (Actor::on_a_list("sre@example.com"), "sre@example.com"),
        ] {
            let sentence = sentence![actor, text, at("2027-01-04T08:00")];
            assert_eq!(sentence.spell(&names, |_| "then".into()), format!("{shown}{text}then"));
            assert_eq!(Sentence::deserialize(serde_json::json!(sentence)).unwrap(), sentence);
        }
    }
}
