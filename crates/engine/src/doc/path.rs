//! The way to a field, as in `spec.ports[port=53,protocol=UDP].name`.

use std::fmt;

use super::{Node, Origin, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    Key(Text),
    Index(usize),
    /// The list element that has these fields.
    Select(Vec<(Text, Text)>),
}

impl FieldPath {
    /// Reads our own notation and the API server's (`.spec.ports[port=80,protocol="TCP"]`,
    /// `data[key]`, `args[0]`), and JSON pointers. Any text is some path.
    pub fn parse(text: &str) -> Self {
        if text.starts_with('/') {
            return Self(pointer_steps(text).map(Segment::from_step).collect());
        }
        let mut segments = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let end = find_unquoted(inside, ']').unwrap_or(inside.len());
                segments.push(Segment::from_brackets(&inside[..end]));
                rest = inside.get(end + 1..).unwrap_or_default();
            } else {
                let end = rest.find(['.', '[']).unwrap_or(rest.len());
                if end > 0 {
                    segments.push(Segment::Key(rest[..end].into()));
                }
                rest = rest[end..].strip_prefix('.').unwrap_or(&rest[end..]);
            }
        }
        Self(segments)
    }

    pub fn push(&mut self, segment: Segment) {
        self.0.push(segment);
    }

    pub fn pop(&mut self) {
        self.0.pop();
    }

    pub fn with(&self, segment: Segment) -> Self {
        let mut longer = self.clone();
        longer.push(segment);
        longer
    }

    /// The node at this path.
    pub fn find<'a>(&self, root: &'a Node) -> Option<&'a Node> {
        let reached = self.follow(root);
        reached.complete.then_some(reached.node)
    }

    /// Where the field was written or, if it is absent, the nearest thing around it.
    pub fn locate(&self, root: &Node) -> Origin {
        self.follow(root).origin
    }

    fn follow<'a>(&self, root: &'a Node) -> Reached<'a> {
        let mut reached = Reached {
            node: root,
            origin: root.origin,
            complete: false,
        };
        let mut rest = self.0.as_slice();
        while !rest.is_empty() {
            let Some((node, origin, used)) = step(reached.node, rest) else {
                return reached;
            };
            (reached.node, reached.origin) = (node, origin);
            rest = &rest[used..];
        }
        Reached {
            complete: true,
            ..reached
        }
    }
}

struct Reached<'a> {
    node: &'a Node,
    origin: Origin,
    complete: bool,
}

/// The child that `segments` begin with, its place, and how many segments led to it.
fn step<'a>(node: &'a Node, segments: &[Segment]) -> Option<(&'a Node, Origin, usize)> {
    let element = |item: &'a Node| (item, item.origin, 1);
    match segments.first()? {
        Segment::Index(index) if node.as_seq().is_some() => node.items().get(*index).map(element),
        Segment::Select(fields) => select(node.items(), fields).map(element),
        Segment::Index(_) | Segment::Key(_) => {
            // Neither people nor the API server quote the dots in `labels.app.kubernetes.io/name`.
            let (map, mut key) = (node.as_map()?, String::new());
            let mut longest = None;
            for (position, segment) in segments.iter().enumerate() {
                match segment {
                    Segment::Key(part) => key.push_str(part),
                    Segment::Index(index) if position == 0 => key.push_str(&index.to_string()),
                    _ => break,
                }
                if let Some(entry) = map.entry(&key) {
                    let child = &entry.node;
                    let origin = if child.is_scalar() {
                        child.origin
                    } else {
                        entry.key_origin
                    };
                    longest = Some((child, origin, position + 1));
                }
                key.push('.');
            }
            longest
        }
    }
}

/// An element may leave a field to its default, as ports do with `protocol`.
fn select<'a>(items: &'a [Node], fields: &[(Text, Text)]) -> Option<&'a Node> {
    let agreement = |item: &Node| {
        fields
            .iter()
            .try_fold(0, |count, (key, wanted)| match item.get(key) {
                Some(found) => (*found.scalar_text()? == **wanted).then_some(count + 1),
                None => Some(count),
            })
    };
    let scored = items
        .iter()
        .rev()
        .filter_map(|item| Some((agreement(item)?, item)));
    let (count, item) = scored.max_by_key(|(count, _)| *count)?;
    (count > 0).then_some(item)
}

/// The steps of an RFC 6901 pointer, unescaped.
pub fn pointer_steps(pointer: &str) -> impl Iterator<Item = String> {
    let steps = pointer.split('/').skip(1);
    steps.map(|step| match step.as_bytes().contains(&b'~') {
        true => step.replace("~1", "/").replace("~0", "~"),
        false => step.to_owned(),
    })
}

impl Segment {
    /// Reads a step of a pointer that is in square brackets, such as `[name=app]`.
    pub fn bracketed(step: &str) -> Option<Self> {
        Some(Self::from_brackets(
            step.strip_prefix('[')?.strip_suffix(']')?,
        ))
    }

    fn from_step(step: String) -> Self {
        Self::bracketed(&step)
            .or_else(|| step.parse().ok().map(Self::Index))
            .unwrap_or_else(|| Self::Key(step.into()))
    }

    /// Reads what stands between square brackets.
    fn from_brackets(inside: &str) -> Self {
        if let Ok(index) = inside.parse() {
            return Self::Index(index);
        }
        let mut fields: Vec<(Text, Text)> = Vec::new();
        let mut rest = inside;
        while let Some(equals) = find_unquoted(rest, '=') {
            let (key, after) = (&rest[..equals], &rest[equals + 1..]);
            // A comma that no further `=` follows is part of the value.
            let comma = find_unquoted(after, ',').filter(|comma| after[*comma..].contains('='));
            let end = comma.unwrap_or(after.len());
            fields.push((key.trim().into(), unquote(&after[..end])));
            rest = after.get(end + 1..).unwrap_or_default();
        }
        if fields.is_empty() {
            Self::Key(unquote(inside))
        } else {
            Self::Select(fields)
        }
    }
}

fn find_unquoted(text: &str, wanted: char) -> Option<usize> {
    let (mut quoted, mut escaped) = (false, false);
    text.find(|letter| {
        let found = letter == wanted && !quoted;
        quoted ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        found
    })
}

fn unquote(text: &str) -> Text {
    serde_json::from_str::<String>(text).map_or_else(|_| text.into(), Text::from)
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if key.is_empty() || key.contains(['.', '[', ']']) => {
                    write!(out, "[{key:?}]")?;
                }
                Segment::Key(key) if position == 0 => out.write_str(key)?,
                Segment::Key(key) => write!(out, ".{key}")?,
                Segment::Index(index) => write!(out, "[{index}]")?,
                Segment::Select(fields) => {
                    for (position, (key, value)) in fields.iter().enumerate() {
                        let lead = if position == 0 { '[' } else { ',' };
                        if value.contains([',', ']', '"', '\n']) {
                            write!(out, "{lead}{key}={value:?}")?;
                        } else {
                            write!(out, "{lead}{key}={value}")?;
                        }
                    }
                    out.write_str("]")?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_what_it_prints() {
        for text in [
            "spec.ports[port=53,protocol=UDP].name",
            "a[\"b.c\"][2]",
            "a[k=\"x,y=]\"]",
        ] {
            assert_eq!(FieldPath::parse(text).to_string(), text);
        }
    }

    #[test]
    fn follows_the_api_servers_paths() {
        let ports =
            json!([{"port": 53, "protocol": "UDP", "name": "u"}, {"port": 53, "name": "t"}]);
        let object = json!({"ports": ports, "data": {"a.b": "dotted", "80": "numeric"}});
        let object = Node::from_json(&object, Origin::NONE);
        for (path, wanted) in [
            (".ports[port=53,protocol=\"TCP\"].name", Some("t")),
            ("ports[port=53,protocol=UDP].name", Some("u")),
            ("ports[1].name", Some("t")),
            (".data.a.b", Some("dotted")),
            ("data[a.b]", Some("dotted")),
            ("data[80]", Some("numeric")),
            ("/ports/[protocol=UDP]/name", Some("u")),
            ("ports[port=54].name", None),
        ] {
            assert_eq!(
                FieldPath::parse(path).find(&object).and_then(Node::as_str),
                wanted,
                "{path}"
            );
        }
    }
}
