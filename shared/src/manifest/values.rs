//! Gives YAML nodes the values that kubectl gives them: `yes` is true, `0644` is octal, and of two equal keys the last
//! counts.

use std::collections::HashMap;

use serde_json::{Map, Number, Value};

use super::outline::{Fault, MOST_LEVELS, Node, Shape};

/// How many nodes aliases may add to a file. An alias bomb passes this at once.
pub(super) const MOST_ALIASED_NODES: usize = 1_000_000;
/// A long string counts as one node for each this many bytes.
const BYTES_PER_NODE: usize = 64;

/// Turns the documents of one text into values.
pub(super) struct Reader {
    anchors: HashMap<String, Value>,
    /// How many more nodes may be copied for anchors and aliases.
    budget: usize,
}

impl Reader {
    pub(super) fn for_text(text: &str) -> Self {
        Self {
            anchors: HashMap::new(),
            budget: text.len() + MOST_ALIASED_NODES,
        }
    }

    pub(super) fn value(&mut self, document: &Node) -> Result<Value, Fault> {
        self.read(document, 0)
    }

    fn read(&mut self, node: &Node, level: usize) -> Result<Value, Fault> {
        let value = match &node.shape {
            Shape::Scalar(text) if node.is_plain => plain(text),
            Shape::Scalar(text) => text.as_str().into(),
            Shape::List(items) => items
                .iter()
                .map(|it| self.read(it, level + 1))
                .collect::<Result<_, _>>()?,
            Shape::Map(entries) => self.map(entries, level)?.into(),
            Shape::Alias(name) => {
                let unknown = || node.fault(format!("the alias *{name} has no anchor before it"));
                self.anchors.get(name).ok_or_else(unknown)?.clone()
            }
        };
        if node.anchor.is_some() || matches!(node.shape, Shape::Alias(_)) {
            let too_much = || node.fault("its aliases make it too large or too deep");
            self.spend(&value, level).ok_or_else(too_much)?;
        }
        if let Some(name) = &node.anchor {
            self.anchors.insert(name.clone(), value.clone());
        }
        Ok(value)
    }

    /// Charges the budget for a copy of the value. Returns `None` if the copy passes a limit.
    fn spend(&mut self, value: &Value, level: usize) -> Option<()> {
        let bytes = match value {
            Value::String(text) => text.len(),
            Value::Object(fields) => fields.keys().map(String::len).sum(),
            _ => 0,
        };
        self.budget = self.budget.checked_sub(1 + bytes / BYTES_PER_NODE)?;
        let items = value.as_array().into_iter().flatten();
        let mut inner = items.chain(value.as_object().into_iter().flat_map(Map::values));
        inner.try_for_each(|it| self.spend(it, level + 1))?;
        (level <= MOST_LEVELS).then_some(())
    }

    fn map(&mut self, entries: &[(Node, Node)], level: usize) -> Result<Map<String, Value>, Fault> {
        let mut fields = Map::new();
        for (key, inner) in entries {
            let name = match (self.read(key, level + 1)?, key.text()) {
                (_, Some(text)) => text.to_string(),
                (Value::String(text), None) => text,
                (Value::Object(_) | Value::Array(_), None) => return Err(key.fault("a key is a map or a list")),
                (other, None) => other.to_string(),
            };
            let value = self.read(inner, level + 1)?;
            if name == "<<" && key.is_plain {
                merge(&mut fields, value).ok_or_else(|| key.fault("`<<` must be given a map, or a list of maps"))?;
            } else {
                fields.insert(name, value);
            }
        }
        Ok(fields)
    }
}

/// Adds the keys that a map does not have yet. Returns `None` if `source` is not a map or a list of maps.
fn merge(fields: &mut Map<String, Value>, source: Value) -> Option<()> {
    match source {
        Value::Array(items) => items.into_iter().try_for_each(|item| merge(fields, item)),
        Value::Object(more) => {
            for (key, value) in more {
                fields.entry(key).or_insert(value);
            }
            Some(())
        }
        _ => None,
    }
}

/// The value of a scalar with no quotes.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

/// A short commit hash such as 12e4567 overflows, and so stays a string.
fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "");
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let mut prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)].into_iter();
    let whole = prefixes.find_map(|(prefix, radix)| {
        let digits = digits.strip_prefix(prefix).filter(|it| !it.starts_with(['+', '-']))?;
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
    });
    whole.map(Number::from).or_else(|| Number::from_f64(text.parse().ok()?))
}
