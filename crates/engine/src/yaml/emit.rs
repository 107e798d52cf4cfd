//! Nodes to YAML that every reader takes for the same data.

use std::fmt::Write;
use std::io;

use super::key_order;
use super::printable::{all_graphic, all_printable, is_printable};
use super::scalar::{is_keyword, looks_typed};
use crate::doc::{Map, Node, Value, lines};

/// Output is written whenever this much has gathered, so that it is never all in memory.
const CHUNK_BYTES: usize = 16 << 10;

/// Appends one document, with keys in kustomize's order.
pub fn emit(node: &Node, out: &mut String) {
    Emitter::new(out).node(node, 0);
}

/// Writes a document for each node, as [`emit`] gives it.
pub fn write(nodes: &[Node], stream: &mut dyn io::Write) -> io::Result<()> {
    let (mut text, mut written) = (String::with_capacity(2 * CHUNK_BYTES), Ok(()));
    let mut drain = |text: &mut String| {
        if written.is_ok() {
            written = stream.write_all(text.as_bytes());
        }
        text.clear();
    };
    let mut emitter = Emitter::new(&mut text);
    emitter.drain = Some(&mut drain);
    for (count, node) in nodes.iter().enumerate() {
        emitter.out.push_str(if count > 0 { "---\n" } else { "" });
        emitter.node(node, 0);
    }
    drain(&mut text);
    written.and_then(|()| stream.flush())
}

/// Appends one document, with keys in the order that they have.
pub fn emit_in_order(node: &Node, out: &mut String) {
    let mut emitter = Emitter::new(out);
    emitter.sorted = false;
    emitter.node(node, 0);
}

/// As [`emit`], with `note`'s text after the first line of each leaf.
pub fn emit_annotated(node: &Node, out: &mut String, note: &dyn Fn(&Node) -> String) {
    let mut emitter = Emitter::new(out);
    emitter.note = Some(note);
    emitter.node(node, 0);
}

/// On one line, for messages and hints: `{name: dns, port: 53}`.
pub fn inline(node: &Node) -> String {
    let flow_string = |text: &str| {
        let mut out = String::new();
        if text.contains([',', '[', ']', '{', '}']) {
            double_quoted(text, &mut out)
        } else {
            string(text, &mut out)
        }
        out
    };
    match &node.value {
        Value::Str(text) => flow_string(text),
        Value::Seq(items) => format!(
            "[{}]",
            items.iter().map(inline).collect::<Vec<_>>().join(", ")
        ),
        Value::Map(map) => {
            let entries = map
                .iter()
                .map(|entry| format!("{}: {}", flow_string(&entry.key), inline(&entry.node)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        _ => node.scalar_text().map_or_else(|| "null".into(), Into::into),
    }
}

/// Past 1,024 characters a key must be marked with `?`.
const LONGEST_IMPLICIT_KEY: usize = 1000;

struct Emitter<'a> {
    out: &'a mut String,
    sorted: bool,
    note: Option<&'a dyn Fn(&Node) -> String>,
    drain: Option<&'a mut dyn FnMut(&mut String)>,
}

impl<'a> Emitter<'a> {
    fn new(out: &'a mut String) -> Self {
        Self {
            out,
            sorted: true,
            note: None,
            drain: None,
        }
    }

    /// Writes from where the line has got to, and indents further lines by `indent`.
    fn node(&mut self, node: &Node, indent: usize) {
        match &node.value {
            Value::Map(map) if !map.is_empty() => self.map(map, indent),
            Value::Seq(items) if !items.is_empty() => {
                for (position, item) in items.iter().enumerate() {
                    self.pad(if position == 0 { 0 } else { indent });
                    self.out.push_str("- ");
                    self.node(item, indent + 2);
                }
            }
            Value::Str(text) if is_word(text) => {
                self.out.push_str(text);
                self.end_line(node);
            }
            Value::Str(text) if indent > 0 && suits_block(text) => self.block(node, text, indent),
            Value::Str(text) => {
                string(text, self.out);
                self.end_line(node);
            }
            Value::Int(number) => {
                let _ = write!(self.out, "{number}");
                self.end_line(node);
            }
            _ => {
                self.out.push_str(&inline(node));
                self.end_line(node);
            }
        }
    }

    fn map(&mut self, map: &Map, indent: usize) {
        let fields = map.iter().map(|it| (it.key.as_str(), &it.node));
        let order = |left: &(&str, _), right: &(&str, _)| key_order::compare(left.0, right.0);
        if !self.sorted
            || fields
                .clone()
                .is_sorted_by(|left, right| order(left, right).is_le())
        {
            return self.entries(fields, indent);
        }
        let mut fields = Vec::from_iter(fields);
        fields.sort_unstable_by(order);
        self.entries(fields.into_iter(), indent);
    }

    fn entries<'e>(&mut self, fields: impl Iterator<Item = (&'e str, &'e Node)>, indent: usize) {
        for (position, (key, node)) in fields.enumerate() {
            self.pad(if position == 0 { 0 } else { indent });
            let start = self.out.len();
            match is_word(key) {
                true => self.out.push_str(key),
                false => string(key, self.out),
            }
            if self.out.len() - start > LONGEST_IMPLICIT_KEY {
                self.out.insert_str(start, "? ");
                self.out.push('\n');
                self.pad(indent);
            }
            let below = match &node.value {
                Value::Map(map) if !map.is_empty() => Some(indent + 2),
                Value::Seq(items) if !items.is_empty() => Some(indent),
                _ => None,
            };
            match below {
                Some(indent) => {
                    self.out.push_str(":\n");
                    self.pad(indent);
                }
                None => self.out.push_str(": "),
            }
            self.node(node, below.unwrap_or(indent + 2));
        }
    }

    fn block(&mut self, node: &Node, text: &str, indent: usize) {
        self.out.push_str(match text.as_bytes() {
            [.., b'\n', b'\n'] => "|+",
            [.., b'\n'] => "|",
            _ => "|-",
        });
        self.end_line(node);
        for line in lines(text) {
            self.pad(if line.is_empty() { 0 } else { indent });
            self.out.push_str(line);
            self.out.push('\n');
        }
    }

    #[inline]
    fn end_line(&mut self, leaf: &Node) {
        if let Some(note) = self.note {
            self.out.push_str(&note(leaf));
        }
        self.out.push('\n');
        if self.out.len() >= CHUNK_BYTES
            && let Some(drain) = &mut self.drain
        {
            drain(self.out);
        }
    }

    fn pad(&mut self, width: usize) {
        const SPACES: &str = "                                ";
        // A copy of a fixed length needs no call.
        let end = self.out.len() + width;
        while self.out.len() < end {
            self.out.push_str(SPACES);
        }
        self.out.truncate(end);
    }
}

fn suits_block(text: &str) -> bool {
    memchr::memchr(b'\n', text.as_bytes()).is_some()
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with([' ', '\t'])
        && all_printable(text, true)
}

/// A quick test that nearly every key and most values pass, and that proves no quotes are needed.
#[inline(always)]
fn is_word(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(u8::is_ascii_alphabetic)
        && all_graphic(bytes)
        && !bytes.ends_with(b":")
        && !is_keyword(text)
}

/// On one line, quoted as little as is safe.
fn string(text: &str, out: &mut String) {
    if is_word(text) {
        out.push_str(text);
    } else if looks_typed(text) || !all_printable(text, false) {
        double_quoted(text, out);
    } else if suits_plain(text.as_bytes()) {
        out.push_str(text);
    } else {
        let _ = write!(out, "'{}'", text.replace('\'', "''"));
    }
}

fn suits_plain(bytes: &[u8]) -> bool {
    let awkward_ends = matches!(
        bytes,
        [b'-' | b'?' | b':']
            | [b'-' | b'?' | b':', b' ', ..]
            | [b'-', b'-', b'-', ..]
            | [b'.', b'.', b'.', ..]
            | [.., b' ' | b':']
    );
    let harmless = |at: usize| match bytes[at] {
        b':' => bytes.get(at + 1) != Some(&b' '),
        _ => bytes[..at].last() != Some(&b' '),
    };
    !awkward_ends
        && bytes.first().is_some_and(|first| {
            first.is_ascii_alphabetic() || !b" ,[]{}#&*!|>'\"%@`".contains(first)
        })
        && memchr::memchr2_iter(b':', b'#', bytes).all(harmless)
}

fn double_quoted(text: &str, out: &mut String) {
    out.push('"');
    for letter in text.chars() {
        match letter {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '\r' => out.push_str("\\r"),
            _ if is_printable(letter) => out.push(letter),
            _ => {
                let _ = write!(out, "\\u{:04X}", u32::from(letter));
            }
        }
    }
    out.push('"');
}
