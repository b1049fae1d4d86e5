//! Builds Block Kit messages that stay inside Slack's limits, whatever is put in them.

use clusternap_core::model::Time;
use clusternap_core::model::text::shorten;
use clusternap_core::model::time::in_utc;
use serde_json::{Value, json};

const SECTION_LIMIT: usize = 3000;
/// Of Slack's 50. More than this nobody reads.
const MOST_SECTIONS: usize = 6;

/// Makes text from a person or a cluster mean nothing to Slack.
pub fn escape(text: &str) -> String {
    shorten(text, 550)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

pub fn code(text: impl ToString) -> String {
    format!("`{}`", escape(&text.to_string()).replace('`', "'"))
}

/// Shown in each reader's own zone.
pub fn when(time: Time) -> String {
    format!(
        "<!date^{}^{{date_short_pretty}} at {{time}}|{}>",
        time.timestamp(),
        in_utc(time)
    )
}

/// `verbatim` stops Slack from turning `@here` into a mention.
fn markup(text: &str) -> Value {
    json!({"type": "mrkdwn", "text": shorten(text, SECTION_LIMIT), "verbatim": true})
}

/// Its methods take markup, in which foreign text has been through `escape`.
pub struct Message {
    text: String,
    blocks: Vec<Value>,
}

impl Message {
    pub fn new(headline: &str) -> Self {
        Self {
            text: shorten(headline, SECTION_LIMIT),
            blocks: vec![],
        }
        .section(headline)
    }

    pub fn plain(text: &str) -> Self {
        Self::new(&escape(text))
    }

    /// The outcome of a command, which has a line for each of its namespaces.
    pub fn reply(text: &str) -> Self {
        let (first, more) = text.split_once('\n').unwrap_or((text, ""));
        Self::plain(first).list(more.lines().map(escape), 100)
    }

    pub fn section(mut self, text: &str) -> Self {
        self.blocks
            .extend((!text.is_empty()).then(|| json!({"type": "section", "text": markup(text)})));
        self
    }

    pub fn note(mut self, text: &str) -> Self {
        self.blocks.push(json!({"type": "context", "elements": [markup(text)]}));
        self
    }

    /// The first `most` lines, and a count of the rest.
    pub fn list(mut self, lines: impl IntoIterator<Item = String>, most: usize) -> Self {
        let mut sections = Vec::<String>::new();
        let mut left_out = 0;
        for (position, line) in lines.into_iter().enumerate() {
            let is_full = sections.len() == MOST_SECTIONS;
            match sections.last_mut() {
                _ if position >= most || left_out > 0 => left_out += 1,
                Some(last) if last.len() + line.len() + 8 < SECTION_LIMIT => *last += &format!("\n• {line}"),
                _ if is_full => left_out += 1,
                _ => sections.push(format!("• {line}")),
            }
        }
        self = sections.iter().fold(self, |message, section| message.section(section));
        if left_out == 0 {
            self
        } else {
            self.note(&format!("and {left_out} more"))
        }
    }

    pub fn snippet(self, text: &str) -> Self {
        let lines: Vec<String> = text
            .lines()
            .take(40)
            .map(|line| escape(line).replace('`', "'"))
            .collect();
        self.section(&format!("```\n{}\n```", shorten(&lines.join("\n"), SECTION_LIMIT - 10)))
    }

    /// Each with its label and value.
    pub fn buttons(mut self, buttons: impl IntoIterator<Item = (String, String)>) -> Self {
        let button = |(position, (label, value)): (usize, (String, String))| json!({"type": "button", "action_id": format!("wake-{position}"), "text": {"type": "plain_text", "text": shorten(&label, 75)}, "value": value});
        self.blocks.push(
            json!({"type": "actions", "elements": buttons.into_iter().enumerate().map(button).collect::<Vec<_>>()}),
        );
        self
    }

    pub fn to_channel(&self, channel: &str) -> Value {
        json!({"channel": channel, "text": self.text, "blocks": self.blocks, "unfurl_links": false})
    }

    /// For the one who asked. A warning keeps its place when its button is answered.
    pub fn ephemeral(&self) -> Value {
        json!({"response_type": "ephemeral", "replace_original": false, "text": self.text, "blocks": self.blocks})
    }
}
