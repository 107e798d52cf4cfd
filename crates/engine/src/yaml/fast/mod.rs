//! A quick reader for the YAML that manifests are nearly always written in.
//!
//! It returns `None` on anything else (anchors, tags, tabs, carriage returns, every fault), so it
//! never words an error. What it does accept must equal what `full` makes of it, origins included.

mod flow;
mod scalars;

use super::load::{MAX_DEPTH, MAX_VALUES};
use super::printable::{EACH, all_printable};
use super::scalar::text_of;
use crate::doc::{Entry, Map, Node, Origin, SourceId, Text, Value};

/// Adds to `values` for each that it reads, and gives up once they are too many.
pub(super) fn parse(text: &str, source: SourceId, values: &mut usize) -> Option<Vec<Node>> {
    if !all_printable(text, true) {
        return None;
    }
    let mut reader = Reader {
        text,
        source,
        at: 0,
        column: END,
        depth: 0,
        has_tabs: memchr::memchr(b'\t', text.as_bytes()).is_some(),
        values,
        entries: Vec::with_capacity(32),
        items: Vec::with_capacity(32),
        spare: String::new(),
    };
    let mut documents = Vec::new();
    reader.next_content();
    while reader.at < text.len() {
        if reader.column == END {
            reader.rest().starts_with(b"---").then_some(())?;
            reader.at += "---".len();
            reader.finish_line()?;
        } else {
            reader.count_value()?;
            documents.extend(Some(reader.block(END)?).filter(|document| !document.is_null()));
            (reader.column == END).then_some(())?;
        }
    }
    Some(documents)
}

/// The column at the end of a document: left of every other.
const END: isize = -1;
/// YAML's own limit on a key that has no `?` is 1,024 characters.
const LONGEST_KEY: usize = 1000;

struct Reader<'a> {
    text: &'a str,
    source: SourceId,
    at: usize,
    /// The column of `at`, once a block node has been read.
    column: isize,
    depth: usize,
    has_tabs: bool,
    values: &'a mut usize,
    /// The children of the collections being read, so that each is allocated once, at its size.
    entries: Vec<Entry>,
    items: Vec<Node>,
    /// Likewise the text of a scalar that has several lines.
    spare: String,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The end of the text reads as the end of a line.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    fn is_blank(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n' | b'\t')
    }

    fn after_spaces(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        // Eight at once: the first that is no space leaves the lowest bit.
        while let Some(eight) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            match u64::from_le_bytes(*eight) ^ u64::from_le_bytes([b' '; 8]) {
                0 => at += 8,
                others => return at + others.trailing_zeros() as usize / 8,
            }
        }
        while self.byte(at) == b' ' {
            at += 1;
        }
        at
    }

    /// The next colon or blank. No other byte of the text is below a space.
    fn word_end(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        // Eight at once: the first byte that is below `limit` leaves the lowest bit.
        let below =
            |eight: u64, limit: u64| eight.wrapping_sub(EACH * limit) & !eight & (EACH << 7);
        while let Some(eight) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let eight = u64::from_le_bytes(*eight);
            match below(eight, b'!'.into()) | below(eight ^ (EACH * u64::from(b':')), 1) {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        while !self.is_blank(at) && self.byte(at) != b':' {
            at += 1;
        }
        at
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[at..])
            .map_or(self.text.len(), |length| at + length)
    }

    fn is_marker(&self, line: usize) -> bool {
        matches!(
            self.text.as_bytes().get(line..line + 3),
            Some(b"---" | b"...")
        ) && self.is_blank(line + 3)
    }

    fn has_tab(&self, run: &str) -> bool {
        self.has_tabs && run.contains('\t')
    }

    fn at_dash(&self) -> bool {
        self.byte(self.at) == b'-' && self.is_blank(self.at + 1)
    }

    /// From the start of a line, to the next thing that is no blank and no comment.
    #[inline]
    fn next_content(&mut self) {
        while self.at < self.text.len() {
            let line = self.at;
            self.at = self.after_spaces(line);
            if !matches!(self.byte(self.at), b'\n' | b'#') {
                self.column = if self.at == line && self.is_marker(line) {
                    END
                } else {
                    (self.at - line) as isize
                };
                return;
            }
            self.at = self.line_end(self.at) + 1;
        }
        (self.at, self.column) = (self.text.len(), END);
    }

    /// Passes the rest of the line, if that is blank or a comment.
    fn finish_line(&mut self) -> Option<()> {
        let next = match self.byte(self.at) {
            b' ' => self.after_spaces(self.at),
            _ => self.at,
        };
        self.at = match self.byte(next) {
            b'\n' => next + 1,
            b'#' if self.byte(next - 1) == b' ' => self.line_end(next) + 1,
            _ => return None,
        };
        self.next_content();
        Some(())
    }

    /// A node that starts a line, or follows a dash, inside a collection at column `parent`.
    fn block(&mut self, parent: isize) -> Option<Node> {
        if self.at_dash() {
            return self.nested(Self::sequence);
        }
        let start = self.at;
        if let Some(key) = self.key() {
            return self.nested(|reader| reader.mapping(key, reader.source.at(start)));
        }
        self.at = start;
        self.value(parent)
    }

    fn count_value(&mut self) -> Option<()> {
        *self.values += 1;
        (*self.values <= MAX_VALUES).then_some(())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Node>) -> Option<Node> {
        self.depth += 1;
        let node = if self.depth < MAX_DEPTH {
            read(self)
        } else {
            None
        };
        self.depth -= 1;
        node
    }

    fn sequence(&mut self) -> Option<Node> {
        let (column, first) = (self.column, self.items.len());
        while self.column == column && self.at_dash() {
            let dash = self.at;
            self.at = self.after_spaces(dash + 1);
            self.column += (self.at - dash) as isize;
            if self.finish_line().is_some() && self.column <= column {
                return None;
            }
            let item = self.block(column)?;
            self.count_value()?;
            self.items.push(item);
        }
        let origin = self
            .items
            .get(first)
            .filter(|_| self.column <= column)?
            .origin;
        Some(Node::seq(self.items.split_off(first), origin))
    }

    /// From after its first key.
    fn mapping(&mut self, mut key: Text, origin: Origin) -> Option<Node> {
        let (column, first, mut key_origin) = (self.column, self.entries.len(), origin);
        loop {
            let next = self.after_spaces(self.at);
            let node = if !matches!(self.byte(next), b'\n' | b'#') {
                self.at = next;
                self.value(column)?
            } else {
                self.finish_line()?;
                match self.column > column || self.column == column && self.at_dash() {
                    true => self.block(column)?,
                    false => Node::new(Value::Null, key_origin),
                }
            };
            self.count_value()?;
            self.entries.push(Entry {
                key,
                key_origin,
                node,
            });
            if self.column != column {
                break;
            }
            key_origin = self.source.at(self.at);
            key = self.key()?;
        }
        (self.column < column).then_some(Node::map(self.take_entries(first)?, origin))
    }

    /// Reads a key and its colon. Nearly all are a single word.
    #[inline(always)]
    fn key(&mut self) -> Option<Text> {
        let (start, end) = (self.at, self.word_end(self.at));
        let is_word = self.byte(start).is_ascii_alphabetic()
            && self.byte(end) == b':'
            && self.is_blank(end + 1);
        if !is_word || end - start >= LONGEST_KEY {
            return self.any_key();
        }
        self.at = end + 1;
        Some(text_of(&self.text[start..end]))
    }

    fn any_key(&mut self) -> Option<Text> {
        let start = self.at;
        let key = match self.byte(start) {
            b'"' | b'\'' => self.quoted(None)?,
            _ => self
                .plain_line()
                .filter(|_| self.byte(self.after_spaces(self.at)) == b':')?
                .into(),
        };
        self.at = self.after_spaces(self.at);
        let is_key = self.byte(self.at) == b':'
            && self.is_blank(self.at + 1)
            && self.at - start < LONGEST_KEY;
        self.at += 1;
        is_key.then_some(key)
    }

    fn take_entries(&mut self, first: usize) -> Option<Map> {
        let map = Map::from(self.entries.split_off(first));
        let distinct = if map.len() <= Map::SCAN_LIMIT {
            map.iter()
                .enumerate()
                .all(|(count, entry)| map[..count].iter().all(|other| other.key != entry.key))
        } else {
            map.sorted()
                .windows(2)
                .all(|pair| pair[0].key != pair[1].key)
        };
        (distinct && map.entry("<<").is_none()).then_some(map)
    }

    /// A scalar or a flow collection, and the rest of its last line.
    fn value(&mut self, parent: isize) -> Option<Node> {
        let origin = self.source.at(self.at);
        match self.byte(self.at) {
            b'|' | b'>' => Some(Node::string(self.block_scalar(parent)?, origin)),
            b'"' | b'\'' | b'[' | b'{' => {
                let node = self.flow(parent)?;
                self.finish_line().map(|()| node)
            }
            _ => Some(Node::new(self.plain(parent)?, origin)),
        }
    }
}
