//! Takes a value apart into its entries.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashSet;

use super::applied::{Applied, field_of};
use super::digest::Digest;
use super::elements::{List, flag, flag_before};
use super::entry::{Entry, Shape};
use super::reader::Reader;
use crate::doc::{FieldPath, Node, Origin, Secrets, Segment, Session, Value};
use crate::schema::Type;
use crate::yaml;

/// What lies deeper is one value, so that a stored record stays within what JSON readers take.
const DEEPEST: usize = 32;

/// The entries of what `applied` found or put at `path`.
pub(super) fn read(node: &Node, path: &FieldPath, applied: &Applied, reader: Reader) -> Entry {
    let first = |key: &str| path.0.first() == Some(&Segment::Key(key.into()));
    let is_secret = applied.object.is_secret() && !first("metadata");
    let place = Place {
        list: List {
            kind: &applied.object.kind,
            field: field_of(path),
            shape: applied.shape.at(path),
        },
        depth: 0,
        is_secret,
        text: None,
    };
    let mut node = node.clone();
    if is_secret && first("data") {
        decode(&mut node);
    }
    let texts = Session::default();
    Splitter { reader, texts }.value(&node, place)
}

fn decode(node: &mut Node) {
    let encoded = node.as_str().map(|text| text.replace('\n', ""));
    let bytes = encoded.and_then(|text| BASE64_STANDARD.decode(text).ok());
    if let Some(Ok(text)) = bytes.map(String::from_utf8) {
        node.value = Value::Str(text.into());
    }
    node.children_mut().for_each(decode);
}

#[derive(Clone, Copy)]
struct Place<'a> {
    list: List<'a>,
    depth: usize,
    is_secret: bool,
    text: Option<&'a Embedded>,
}

/// The string that the nodes at hand were parsed from.
struct Embedded {
    /// The outermost string, and how many of its lines come before this one.
    host: Origin,
    lines_before: usize,
    /// A piece of a secret matches no mask, so nothing on these lines is shown.
    secret_lines: FxHashSet<usize>,
}

struct Splitter<'a> {
    reader: Reader<'a>,
    texts: Session,
}

impl Splitter<'_> {
    fn value(&mut self, node: &Node, mut place: Place) -> Entry {
        place.depth += 1;
        let (shape, parts) = match &node.value {
            _ if place.depth > DEEPEST => {
                place.is_secret = true;
                return self.scalar(&node.to_string(), node.origin, place);
            }
            Value::Str(text) if text.contains('\n') => return self.text(text, node.origin, place),
            Value::Map(_) => (Shape::Map, self.fields(node, place)),
            Value::Seq(items) => (Shape::List, self.elements(items, place)),
            _ => {
                let text = node.scalar_text().unwrap_or("null".into());
                return self.scalar(&text, node.origin, place);
            }
        };
        self.whole(self.located(node.origin, place), shape, parts)
    }

    fn fields(&mut self, map: &Node, place: Place) -> Vec<Entry> {
        let field = |field: &crate::doc::Entry| {
            let mut below = place;
            (below.list.field, below.list.shape) = (&field.key, place.list.shape.field(&field.key));
            // The keys of a Secret are no secret, but those of a text in it are.
            let name = match place.text {
                Some(_) => self.show(&field.key, field.key_origin, place),
                None => self.reader.show(&field.key),
            };
            let label = match name.contains('.') {
                true => format!("[{name:?}]"),
                false => format!(".{name}"),
            };
            Entry {
                key: self.reader.salt.of([&*field.key]),
                label,
                ..self.value(&field.node, below)
            }
        };
        map.entries().iter().map(field).collect()
    }

    fn elements(&mut self, items: &[Node], place: Place) -> Vec<Entry> {
        let (mut entries, mut below) = (Vec::new(), place);
        below.list.shape = place.list.shape.item();
        for (position, item) in items.iter().enumerate() {
            if let Some((name, value)) = flag(item) {
                let next = flag_before(items, position + 1).map(|_| &items[position + 1]);
                entries.push(self.flag(item, name, value, next, below));
            } else if flag_before(items, position).is_none() {
                let mut entry = self.value(item, below);
                let keys = place.list.keys_of(item);
                // Those with neither key nor value to go by share one key, and pair up in order.
                (entry.key, entry.label) = if entry.shape == Shape::Scalar && !entry.is_text {
                    (entry.value, format!("[{}]", entry.shown))
                } else if keys.is_empty() {
                    (Digest::default(), format!("[{position}]"))
                } else {
                    let name = keys.iter().map(|(key, value)| {
                        let at = item.get_dotted(key).unwrap_or(item).origin;
                        format!("{key}={}", self.show(value, at, place))
                    });
                    let key = keys.iter().flat_map(|(key, value)| [&**key, &**value]);
                    let name = Vec::from_iter(name).join(",");
                    (self.reader.salt.of(key), format!("[{name}]"))
                };
                entries.push(entry);
            }
        }
        entries
    }

    /// `next` is the word after it, if that is its value.
    fn flag(
        &mut self,
        word: &Node,
        name: &str,
        value: Option<&str>,
        next: Option<&Node>,
        mut place: Place,
    ) -> Entry {
        let (typed, at) = (word.as_str().unwrap_or_default(), word.origin);
        let next_text = next.and_then(Node::scalar_text);
        let value = value.or(next_text.as_deref()).unwrap_or_default();
        let whole = match &next_text {
            Some(next) => self.show(&format!("{typed} {next}"), at, place),
            None => self.show(typed, at, place),
        };
        place.is_secret |= self.reader.has_secret(typed) || self.reader.has_secret(value);
        let is_name = |it: char| it.is_alphanumeric() || "._-/".contains(it);
        let settings = value.split(',').map(|part| {
            let (key, _) = part.split_once('=')?;
            key.chars().all(is_name).then(|| Entry {
                key: self.reader.salt.of([key]),
                label: format!("[{}]", self.show(key, at, place)),
                ..self.scalar(part, at, place)
            })
        });
        let mut entry = match settings.collect() {
            _ if value.contains('\n') => self.text(value, next.unwrap_or(word).origin, place),
            Some(parts) => self.whole(self.located(at, place), Shape::Map, parts),
            None => self.scalar(value, at, place),
        };
        let name_shown = whole.starts_with(name).then_some(name);
        entry.key = self.reader.salt.of([name]);
        entry.label = format!("[{}]", name_shown.unwrap_or(Secrets::MASK));
        entry.shown = whole;
        entry
    }

    fn text(&mut self, text: &str, at: Origin, place: Place) -> Entry {
        let masked = self.reader.secrets.mask_data(text);
        let plain = FxHashSet::from_iter(masked.lines());
        let secret_lines = (1..).zip(text.lines()).filter(|it| !plain.contains(it.1));
        let located = self.located(at, place);
        let embedded = Embedded {
            host: located.origin,
            lines_before: place.text.map_or(0, |it| it.lines_before + self.line(at)),
            secret_lines: secret_lines.map(|(number, _)| number).collect(),
        };
        let mut inside = place;
        inside.is_secret = self.is_hidden(at, place);
        (inside.list.shape, inside.text) = (Type::ANY, Some(&embedded));

        let source = self.texts.sources.add("", text.to_owned());
        let documents = yaml::parse(source, &mut self.texts).unwrap_or_default();
        let (shape, parts) = match &documents[..] {
            all if all.is_empty() || all.iter().any(Node::is_scalar) => {
                let starts = text.split_inclusive('\n').scan(0, |end, line| {
                    *end += line.len();
                    Some((line.trim(), source.at(*end - line.len())))
                });
                let lines = starts.filter(|(line, _)| says_something(line));
                let lines = lines.map(|(line, at)| self.text_line(line, at, inside));
                (Shape::Lines, lines.collect())
            }
            [only] => {
                let entry = self.value(only, inside);
                (entry.shape, entry.parts)
            }
            several => (Shape::List, self.elements(several, inside)),
        };
        Entry {
            is_text: true,
            ..self.whole(located, shape, parts)
        }
    }

    /// A line that was edited is known again by its first word.
    fn text_line(&self, line: &str, at: Origin, place: Place) -> Entry {
        let entry = self.scalar(line, at, place);
        Entry {
            key: self
                .reader
                .salt
                .of(line.split([' ', '\t', '=', ':']).next()),
            label: format!("[{}]", entry.shown),
            ..entry
        }
    }

    fn scalar(&self, text: &str, at: Origin, place: Place) -> Entry {
        Entry {
            value: self.reader.salt.of([text]),
            shown: self.show(text, at, place),
            ..self.located(at, place)
        }
    }

    /// The order of the parts does not count.
    fn whole(&self, located: Entry, shape: Shape, parts: Vec<Entry>) -> Entry {
        let mut digests = Vec::from_iter(parts.iter().map(|it| [it.key, it.value]));
        digests.sort_unstable();
        Entry {
            value: self.reader.salt.join(digests.into_iter().flatten()),
            shape,
            parts,
            ..located
        }
    }

    fn located(&self, at: Origin, place: Place) -> Entry {
        let sources = self.reader.sources;
        let origin = place.text.map_or(at, |text| text.host);
        let line = place.text.map(|text| text.lines_before + self.line(at));
        let at = match (line, sources.line_and_start(origin).map(|it| it.0)) {
            // Only a literal block has its lines in the file.
            (Some(line), Some(mut start)) if sources.rest(origin).starts_with('|') => {
                start.line += line;
                start.to_string()
            }
            (Some(line), Some(start)) => match sources.included.get(&origin) {
                Some(file) => format!("{file}:{line}"),
                None => format!("{start}, line {line} of the text"),
            },
            (_, start) => start.map(|it| it.to_string()).unwrap_or_default(),
        };
        Entry {
            at,
            origin,
            ..Entry::default()
        }
    }

    fn line(&self, at: Origin) -> usize {
        self.texts
            .sources
            .line_and_start(at)
            .map_or(0, |it| it.0.line)
    }

    fn is_hidden(&self, at: Origin, place: Place) -> bool {
        place.is_secret
            || match place.text {
                Some(text) => text.secret_lines.contains(&self.line(at)),
                None => self.reader.sources.is_secret(at.source),
            }
    }

    fn show(&self, text: &str, at: Origin, place: Place) -> String {
        match self.is_hidden(at, place) {
            true => Secrets::MASK.to_owned(),
            false => self.reader.show(text),
        }
    }
}

/// Blanks, comments and lone brackets do not.
fn says_something(line: &str) -> bool {
    let is_comment = ["#", "//", ";", "-- ", "<!--"]
        .iter()
        .any(|it| line.starts_with(it));
    !is_comment && line.contains(char::is_alphanumeric)
}
