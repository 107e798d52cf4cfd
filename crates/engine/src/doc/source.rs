//! The texts that a render read, and places in them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Text;

/// One use of one text. A file that is read twice has two ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceId(u32);

/// A byte in a source. Its line is worked out only when someone asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub source: SourceId,
    pub offset: u32,
}

impl Origin {
    /// For what no file set, such as an object read from the cluster.
    pub const NONE: Self = Self {
        source: SourceId(0),
        offset: 0,
    };
}

impl SourceId {
    pub fn at(self, offset: usize) -> Origin {
        Origin {
            source: self,
            offset: u32::try_from(offset).unwrap_or(u32::MAX),
        }
    }
}

/// A place as people name it: `file:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub file: Text,
    /// From 1. A label has no lines, and gives 0.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => out.write_str(&self.file),
            line => write!(out, "{}:{line}", self.file),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    sources: Vec<Source>,
    /// The files whose whole content is a string, by the place that asked for each.
    pub included: FxHashMap<Origin, Text>,
}

#[derive(Clone, Debug, Default)]
struct Source {
    name: Text,
    text: Arc<String>,
    /// The string that holds this text, if it is embedded in another source.
    host: Option<Origin>,
    secret: bool,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let ends = memchr::memchr_iter(b'\n', self.text.as_bytes());
            std::iter::once(0)
                .chain(ends.map(|end| end as u32 + 1))
                .collect()
        })
    }

    /// The line, from 0, and the offset within it.
    fn line_of(&self, offset: u32) -> (usize, usize) {
        let starts = self.line_starts();
        let line = starts.partition_point(|start| *start <= offset) - 1;
        (line, (offset - starts[line]) as usize)
    }

    fn line(&self, line: usize) -> Option<&str> {
        let starts = self.line_starts();
        let end = starts
            .get(line + 1)
            .map_or(self.text.len(), |next| *next as usize - 1);
        let text = self.text.get(*starts.get(line)? as usize..end)?;
        Some(text.strip_suffix('\r').unwrap_or(text))
    }
}

impl SourceMap {
    pub fn add(&mut self, name: impl Into<Text>, text: impl Into<Arc<String>>) -> SourceId {
        let mut name = name.into();
        // Reports print it, and a file's name must not steer a terminal.
        let is_plain = name
            .bytes()
            .fold(true, |all, it| all & (b' '..=b'~').contains(&it));
        if !is_plain {
            name = name.replace(char::is_control, "\u{fffd}").into();
        }
        self.push(Source {
            name,
            text: text.into(),
            ..Source::default()
        })
    }

    /// Adds the content of the string at `host`, such as an inline patch. Its positions are those
    /// of the file around it.
    pub fn add_embedded(&mut self, host: Origin, text: &str) -> SourceId {
        let (name, secret) = self
            .get(host.source)
            .map(|it| (it.name.clone(), it.secret))
            .unwrap_or_default();
        let text = Arc::new(text.to_owned());
        self.push(Source {
            name,
            text,
            host: Some(host),
            secret,
            ..Source::default()
        })
    }

    /// A place that has a name but no text, such as `spec.namePrefix` of a live Overlay.
    pub fn label(&mut self, name: impl Into<Text>) -> Origin {
        self.add(name, String::new()).at(0)
    }

    /// Its lines are never quoted.
    pub fn mark_secret(&mut self, id: SourceId) {
        if let Some(source) = self.sources.get_mut((id.0 as usize).wrapping_sub(1)) {
            source.secret = true;
        }
    }

    pub fn is_secret(&self, id: SourceId) -> bool {
        self.get(id).is_some_and(|source| source.secret)
    }

    pub fn text(&self, id: SourceId) -> Arc<String> {
        self.get(id)
            .map(|source| source.text.clone())
            .unwrap_or_default()
    }

    pub fn position(&self, origin: Origin) -> Option<Position> {
        let (mut position, before) = self.line_and_start(origin)?;
        position.column += before.chars().count();
        Some(position)
    }

    /// That of [`Self::position`].
    pub fn file(&self, origin: Origin) -> Option<Text> {
        Some(self.line_and_start(origin)?.0.file)
    }

    /// The start of the line, and its text up to the place. A file may be one long line, so a column
    /// is counted only when it is needed.
    pub(crate) fn line_and_start(&self, origin: Origin) -> Option<(Position, &str)> {
        let origin = self.outermost(origin);
        let source = self.get(origin.source)?;
        let (line, column, before) = if source.text.is_empty() {
            (0, 0, None)
        } else {
            let ((line, offset), end) = (source.line_of(origin.offset), origin.offset as usize);
            (line + 1, 1, source.text.get(end - offset..end))
        };
        let file = source.name.clone();
        Some((Position { file, line, column }, before.unwrap_or_default()))
    }

    /// `file:line`, or nothing for a place that isn't known.
    pub fn describe(&self, origin: Origin) -> String {
        let line = self.line_and_start(origin);
        line.map(|it| it.0.to_string()).unwrap_or_default()
    }

    /// The start of the line at `file:line`, unless different texts have that name.
    pub fn find(&self, place: &str) -> Option<Origin> {
        let (file, line) = place.rsplit_once(':')?;
        let named = (1..).zip(&self.sources);
        let named = named.filter(|(_, it)| it.name == file && !it.text.is_empty());
        let mut whole = named.filter(|(id, _)| self.outermost(SourceId(*id).at(0)).source.0 == *id);
        let (id, first) = whole.next()?;
        let start = first
            .line_starts()
            .get(line.parse::<usize>().ok()?.checked_sub(1)?)?;
        let is_sure = whole.all(|(_, it)| it.text == first.text && it.secret == first.secret);
        is_sure.then(|| SourceId(id).at(*start as usize))
    }

    /// The text from `origin` on.
    pub fn rest(&self, origin: Origin) -> &str {
        let source = self.get(origin.source);
        source
            .and_then(|source| source.text.get(origin.offset as usize..))
            .unwrap_or_default()
    }

    /// A line, from 1, of the file that [`Self::position`] names.
    pub fn line(&self, origin: Origin, line: usize) -> Option<&str> {
        self.get(self.outermost(origin).source)?
            .line(line.checked_sub(1)?)
    }

    /// Follows an embedded text out to the file around it.
    pub(super) fn outermost(&self, origin: Origin) -> Origin {
        let Some(inner) = self.get(origin.source) else {
            return origin;
        };
        let Some(host) = inner.host else {
            return origin;
        };
        let Some(outer) = self.get(host.source).filter(|outer| !outer.text.is_empty()) else {
            return origin;
        };
        // Only a literal block keeps its lines; in any other string the best place is its start.
        let in_block = self.rest(host).starts_with('|').then(|| {
            let (line, offset) = inner.line_of(origin.offset);
            let outer_line = outer.line_of(host.offset).0 + 1 + line;
            let indent = outer
                .line(outer_line)?
                .len()
                .checked_sub(inner.line(line)?.len())?;
            Some(
                host.source
                    .at(outer.line_starts()[outer_line] as usize + indent + offset),
            )
        });
        self.outermost(in_block.flatten().unwrap_or(host))
    }

    fn get(&self, id: SourceId) -> Option<&Source> {
        self.sources.get((id.0 as usize).checked_sub(1)?)
    }

    fn push(&mut self, source: Source) -> SourceId {
        self.sources.push(source);
        SourceId(self.sources.len() as u32)
    }
}
