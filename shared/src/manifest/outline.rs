//! A YAML text as a tree of nodes, each with its place in the text.
//!
//! The parser is a port of libyaml, as is the parser in kubectl, Helm and kustomize. So it accepts the same texts,
//! including those that the YAML specification refuses.

use std::io::{Chain, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

/// Each level takes stack, and `serde_json` reads no more than 127.
pub(super) const MOST_LEVELS: usize = 120;
/// Kubectl takes this for a separator and a comment, although YAML asks for a space between the two.
const TIGHT_SEPARATOR: &str = "\n---#";
const TAGS_OF_NON_STRINGS: [&str; 4] = [":null", ":bool", ":int", ":float"];

/// One value in a YAML or JSON text, and where it begins and ends.
pub struct Node {
    /// Where it begins, in bytes.
    pub start: usize,
    /// Where its last character ends. That never includes a comment.
    pub end: usize,
    /// The line on which it begins, counted from 1.
    pub line: usize,
    /// Its content.
    pub shape: Shape,
    /// It is in brackets or braces.
    pub is_flow: bool,
    /// The name by which an alias elsewhere may repeat it.
    pub anchor: Option<String>,
    /// It is a scalar that may be a number, a boolean or null.
    pub(super) is_plain: bool,
}

/// What kind of value a node is, with its content.
pub enum Shape {
    /// A string, a number, a boolean or null, as text.
    Scalar(String),
    /// A repeat of the node with this anchor.
    Alias(String),
    /// Keys and their values, in the order of the text.
    Map(Vec<(Node, Node)>),
    /// The items of a list.
    List(Vec<Node>),
}

/// Why a text is not YAML that Kubernetes reads.
pub struct Fault {
    pub(super) line: usize,
    pub(super) cause: String,
}

impl Node {
    /// The text of a scalar.
    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// The value of a map's key. If the key repeats, the last value counts.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Shape::Map(entries) = &self.shape else { return None };
        let entry = entries.iter().rfind(|(name, _)| name.text() == Some(key));
        entry.map(|(_, value)| value)
    }

    /// The Kubernetes objects in a document, with lists opened.
    pub fn objects(&self) -> Vec<&Self> {
        let mut found = Vec::new();
        self.add_objects(false, &mut found);
        found
    }

    fn add_objects<'a>(&'a self, is_in_typed_list: bool, found: &mut Vec<&'a Self>) {
        let kind = self.get("kind").and_then(Self::text);
        let is_list = kind.is_some_and(|kind| kind.ends_with("List"));
        match (&self.shape, self.get("items").map(|items| &items.shape)) {
            (Shape::List(items), _) => items.iter().for_each(|item| item.add_objects(false, found)),
            (_, Some(Shape::List(items))) if is_list => items.iter().for_each(|item| item.add_objects(true, found)),
            _ if is_list => {}
            _ if kind.is_some() || is_in_typed_list => found.push(self),
            _ => {}
        }
    }

    pub(super) fn fault(&self, cause: impl Into<String>) -> Fault {
        Fault {
            line: self.line,
            cause: cause.into(),
        }
    }
}

/// Visits the documents of a text in order, with one document in memory at a time.
pub fn visit(text: &str, mut visit: impl FnMut(&Node) -> Result<(), Fault>) -> Result<(), Fault> {
    let comments = text
        .match_indices(TIGHT_SEPARATOR)
        .map(|(at, mark)| at + mark.len() - 1);
    let (mut offset, mut first_line) = (0, 1);
    for end in comments.chain([text.len()]) {
        let piece = &text[offset..end];
        let mut reader = Reader {
            text: piece,
            offset,
            first_line,
            parser: Parser::new(),
        };
        // The parser panics on some texts that do not end in a line break. Kubectl adds one too.
        let ending: &[u8] = if piece.ends_with('\n') { b"" } else { b"\n" };
        reader.parser.set_input(piece.as_bytes().chain(ending));
        while let Some(document) = reader.document()? {
            visit(&document)?;
        }
        first_line += piece.matches('\n').count();
        offset = end;
    }
    Ok(())
}

/// Builds nodes from the parser's events.
struct Reader<'a> {
    /// The piece of the whole text that it reads.
    text: &'a str,
    /// Where that piece begins.
    offset: usize,
    first_line: usize,
    parser: Parser<Chain<&'a [u8], &'a [u8]>>,
}

impl Reader<'_> {
    fn event(&mut self) -> Result<Event, Fault> {
        let (line, cause) = match catch_unwind(AssertUnwindSafe(|| self.parser.parse())) {
            Ok(Ok(event)) => return Ok(event),
            Ok(Err(error)) => {
                let context = error.context().filter(|it| !it.is_empty());
                let cause = Vec::from_iter([error.problem()].into_iter().chain(context)).join(" ");
                (error.problem_mark().map_or(0, |mark| mark.line), cause)
            }
            // The parser panics on `[!tag,a]`.
            Err(_) => (
                0,
                "the YAML parser crashed on it; put a space between a `!tag` and a comma".into(),
            ),
        };
        Err(Fault {
            line: self.first_line + line as usize,
            cause,
        })
    }

    fn document(&mut self) -> Result<Option<Node>, Fault> {
        loop {
            match self.event()?.data {
                EventData::StreamEnd => return Ok(None),
                EventData::DocumentStart { .. } => {
                    let first = self.event()?;
                    return self.node(first, 0).map(Some);
                }
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event, level: usize) -> Result<Node, Fault> {
        let [start, end] = [event.start_mark, event.end_mark].map(|mark| self.text.len().min(mark.index as usize));
        let mut node = Node {
            start: self.offset + start,
            // A block scalar's span runs on to the next token.
            end: self.offset + start + self.text.get(start..end).unwrap_or_default().trim_end().len(),
            line: self.first_line + event.start_mark.line as usize,
            shape: Shape::List(vec![]),
            is_flow: false,
            anchor: None,
            is_plain: false,
        };
        if level > MOST_LEVELS {
            return Err(node.fault(format!("it is nested more than {MOST_LEVELS} levels deep")));
        }
        match event.data {
            EventData::Alias { anchor } => node.shape = Shape::Alias(anchor),
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                node.is_plain = match tag {
                    Some(tag) => TAGS_OF_NON_STRINGS.iter().any(|it| tag.ends_with(it)),
                    None => style == ScalarStyle::Plain,
                };
                node.anchor = anchor;
                node.shape = Shape::Scalar(value);
            }
            EventData::SequenceStart { anchor, style, .. } => {
                node.anchor = anchor;
                node.is_flow = style == SequenceStyle::Flow;
                node.shape = Shape::List(self.children(&mut node, level)?);
            }
            EventData::MappingStart { anchor, style, .. } => {
                node.anchor = anchor;
                node.is_flow = style == MappingStyle::Flow;
                let mut children = self.children(&mut node, level)?.into_iter();
                node.shape = Shape::Map(std::iter::from_fn(|| children.next().zip(children.next())).collect());
            }
            _ => return Err(node.fault("a value is missing")),
        }
        Ok(node)
    }

    fn children(&mut self, parent: &mut Node, level: usize) -> Result<Vec<Node>, Fault> {
        let mut children = Vec::new();
        loop {
            let event = self.event()?;
            if matches!(event.data, EventData::MappingEnd | EventData::SequenceEnd) {
                if parent.is_flow {
                    parent.end = self.offset + event.end_mark.index as usize;
                }
                return Ok(children);
            }
            let child = self.node(event, level + 1)?;
            // A value that is left out has no place of its own.
            if child.end > child.start {
                parent.end = child.end;
            }
            children.push(child);
        }
    }
}
