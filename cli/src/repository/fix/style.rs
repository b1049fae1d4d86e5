//! Writes new YAML in the manner of the text around it.

use clusternap_core::manifest::outline::{Node, Shape};
use clusternap_core::manifest::to_yaml;
use serde_json::Value;

/// How a file is indented, so that new lines can match it.
pub(crate) struct Style {
    /// The spaces by which a map is inside its key.
    step: usize,
    /// The same for the dashes of a list.
    list_step: usize,
    is_json: bool,
}

/// The characters between the start of its line and an offset.
pub(crate) fn column(text: &str, offset: usize) -> usize {
    text[line_start(text, offset)..offset].chars().count()
}

pub(crate) fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The column of the dashes of a block list.
pub(crate) fn dash_column(text: &str, list: &Node) -> Option<usize> {
    let Shape::List(items) = &list.shape else { return None };
    let before = &text[..items.first()?.start];
    let is_dashed = |line: &&str| line.trim_start().starts_with('-');
    before.rsplit('\n').find(is_dashed)?.find('-')
}

/// How far inside its key the first block value is for which `inner` gives a column.
fn first_step(text: &str, node: &Node, inner: &impl Fn(&Node) -> Option<usize>) -> Option<usize> {
    let Shape::Map(entries) = &node.shape else { return None };
    let mut blocks = entries.iter().filter(|(_, value)| !value.is_flow);
    blocks.find_map(|(key, value)| match inner(value) {
        Some(inner) => inner.checked_sub(column(text, key.start)),
        None => first_step(text, value, inner),
    })
}

impl Style {
    pub(crate) fn of(text: &str, object: &Node) -> Self {
        let key_column = |node: &Node| match &node.shape {
            Shape::Map(entries) => entries.first().map(|(key, _)| column(text, key.start)),
            _ => None,
        };
        let step = first_step(text, object, &key_column).unwrap_or(2);
        let is_quoted = |key: &Node| text[key.start..].starts_with('"');
        Self {
            step,
            list_step: first_step(text, object, &|node| dash_column(text, node)).unwrap_or(step),
            is_json: object.is_flow
                && matches!(&object.shape, Shape::Map(all) if all.iter().all(|it| is_quoted(&it.0))),
        }
    }

    /// The lines of a map or list, from column 0.
    pub(crate) fn block(&self, value: &Value) -> Vec<String> {
        let mut lines = Vec::new();
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    if value.is_object() || value.is_array() {
                        lines.push(format!("{}:", self.word(key)));
                        lines.extend(self.inside_key(value));
                    } else {
                        lines.push(self.flow_entry(key, value));
                    }
                }
            }
            Value::Array(items) => {
                for item in items {
                    for (number, line) in self.block(item).iter().enumerate() {
                        lines.push(format!("{} {line}", if number == 0 { '-' } else { ' ' }));
                    }
                }
            }
            scalar => lines.push(self.flow(scalar)),
        }
        lines
    }

    pub(crate) fn inside_key(&self, value: &Value) -> Vec<String> {
        let indent = " ".repeat(if value.is_array() { self.list_step } else { self.step });
        self.block(value).iter().map(|line| format!("{indent}{line}")).collect()
    }

    pub(crate) fn flow(&self, value: &Value) -> String {
        match value {
            Value::Object(fields) => {
                let entries: Vec<String> = fields.iter().map(|(key, value)| self.flow_entry(key, value)).collect();
                format!("{{{}}}", entries.join(", "))
            }
            Value::Array(items) => {
                let items: Vec<String> = items.iter().map(|item| self.flow(item)).collect();
                format!("[{}]", items.join(", "))
            }
            Value::String(text) => self.word(text),
            other => other.to_string(),
        }
    }

    pub(crate) fn flow_entry(&self, key: &str, value: &Value) -> String {
        format!("{}: {}", self.word(key), self.flow(value))
    }

    fn word(&self, text: &str) -> String {
        let is_simple = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._=~-".contains(c));
        if is_simple && !self.is_json && to_yaml(&text).trim_end() == text {
            text.into()
        } else {
            Value::from(text).to_string()
        }
    }
}
