//! A YAML value and its origin. Cloning is cheap, and an edit copies only the path that it touches.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Entry, Map, Origin};

/// Inline when short, shared when long.
pub type Text = smol_str::SmolStr;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub value: Value,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Finite, and never a whole number that `Int` could hold: see [`Value::number`].
    Float(f64),
    Str(Text),
    Seq(Arc<Vec<Node>>),
    Map(Arc<Map>),
}

impl Value {
    /// JSON has one kind of number, so `1.0` and `1` are the same value.
    pub fn number(number: f64) -> Self {
        if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
            Self::Int(number as i64)
        } else {
            Self::Float(number)
        }
    }
}

impl Node {
    pub fn new(value: Value, origin: Origin) -> Self {
        Self { value, origin }
    }

    pub fn string(text: impl Into<Text>, origin: Origin) -> Self {
        Self::new(Value::Str(text.into()), origin)
    }

    pub fn seq(items: Vec<Node>, origin: Origin) -> Self {
        Self::new(Value::Seq(Arc::new(items)), origin)
    }

    pub fn map(map: Map, origin: Origin) -> Self {
        Self::new(Value::Map(Arc::new(map)), origin)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self.value, Value::Seq(_) | Value::Map(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.value {
            Value::Bool(flag) => Some(flag),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self.value {
            Value::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_seq(&self) -> Option<&[Node]> {
        match &self.value {
            Value::Seq(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match &self.value {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn as_seq_mut(&mut self) -> Option<&mut Vec<Node>> {
        match &mut self.value {
            Value::Seq(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        match &mut self.value {
            Value::Map(map) => Some(Arc::make_mut(map)),
            _ => None,
        }
    }

    /// The elements of a list, and none for anything else.
    pub fn items(&self) -> &[Node] {
        self.as_seq().unwrap_or_default()
    }

    /// The entries of a map, and none for anything else.
    pub fn entries(&self) -> &[Entry] {
        self.as_map().map_or(&[], |map| map)
    }

    /// As [`Self::entries`], for the keys and values alone.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Node)> {
        let entries = self.entries().iter();
        entries.map(|entry| (entry.key.as_str(), &entry.node))
    }

    /// Whether this is a list or a map with something in it.
    pub fn has_children(&self) -> bool {
        !self.items().is_empty() || !self.entries().is_empty()
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    /// The field of this name or, failing that, the one that its dots lead to.
    pub fn get_dotted(&self, name: &str) -> Option<&Node> {
        self.get(name)
            .or_else(|| name.split('.').try_fold(self, Node::get))
    }

    /// Unshares the map only if it has the key.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let position = self.as_map()?.position(key)?;
        Some(self.as_map_mut()?.value_mut(position))
    }

    #[inline]
    pub fn at(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn at_mut(&mut self, keys: &[&str]) -> Option<&mut Node> {
        self.at(keys)?;
        keys.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    #[inline]
    pub fn str_at(&self, keys: &[&str]) -> Option<&str> {
        self.at(keys)?.as_str()
    }

    /// The map at `keys`, made where it is absent or null. `None` if something else is in the way.
    pub fn ensure_map(&mut self, keys: &[&str], origin: Origin) -> Option<&mut Map> {
        if self.is_null() {
            *self = Self::map(Map::default(), origin);
        }
        let map = self.as_map_mut()?;
        let Some((key, rest)) = keys.split_first() else {
            return Some(map);
        };
        let position = map.position(key).unwrap_or_else(|| {
            map.insert(*key, Self::new(Value::Null, origin));
            map.len() - 1
        });
        map.value_mut(position).ensure_map(rest, origin)
    }

    /// A string, number or boolean as text.
    pub fn scalar_text(&self) -> Option<Cow<'_, str>> {
        match &self.value {
            Value::Str(text) => Some(Cow::Borrowed(text)),
            Value::Bool(flag) => Some(Cow::Borrowed(if *flag { "true" } else { "false" })),
            Value::Int(number) => Some(Cow::Owned(number.to_string())),
            Value::Float(number) => Some(Cow::Owned(float_text(*number))),
            Value::Null | Value::Seq(_) | Value::Map(_) => None,
        }
    }

    /// As [`Self::scalar_text`], to keep. A string is shared, not copied.
    pub fn to_text(&self) -> Option<Text> {
        match &self.value {
            Value::Str(text) => Some(text.clone()),
            _ => self.scalar_text().map(Text::new),
        }
    }

    /// For messages: "a map", "a list", "a string" and so on.
    pub fn type_name(&self) -> &'static str {
        match self.value {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::Str(_) => "a string",
            Value::Seq(_) => "a list",
            Value::Map(_) => "a map",
        }
    }

    /// The elements of a list, or the values of a map.
    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Node> {
        let (items, map) = match &mut self.value {
            Value::Seq(items) => (Some(Arc::make_mut(items)), None),
            Value::Map(map) => (None, Some(Arc::make_mut(map))),
            _ => (None, None),
        };
        let values = map
            .into_iter()
            .flat_map(|map| map.iter_mut())
            .map(|entry| &mut entry.node);
        items.into_iter().flatten().chain(values)
    }

    /// Visits this node and all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        match &self.value {
            Value::Seq(items) => items.iter().for_each(|item| item.walk(visit)),
            Value::Map(map) => map.iter().for_each(|entry| entry.node.walk(visit)),
            _ => {}
        }
    }

    /// Whether both are the very same list or map, which proves without a walk that nothing changed.
    pub fn shares(&self, other: &Node) -> bool {
        match (&self.value, &other.value) {
            (Value::Seq(left), Value::Seq(right)) => Arc::ptr_eq(left, right),
            (Value::Map(left), Value::Map(right)) => Arc::ptr_eq(left, right),
            _ => false,
        }
    }

    /// Whether both are the same scalar or [the very same](Self::shares) collection, from one place.
    pub(super) fn is(&self, other: &Node) -> bool {
        self.origin == other.origin
            && (self.shares(other) || self.is_scalar() && self.value == other.value)
    }
}

/// Always has a dot and a signed exponent, without which YAML 1.1 readers see a string.
fn float_text(number: f64) -> String {
    let text = format!("{number:?}");
    let Some((digits, exponent)) = text.split_once('e') else {
        return text;
    };
    let fraction = if digits.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with('-') { "" } else { "+" };
    format!("{digits}{fraction}e{sign}{exponent}")
}

/// Equality is that of the data: origins and the order of keys don't count.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.shares(other) || self.value == other.value
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.value {
            Value::Null => {}
            Value::Bool(flag) => flag.hash(state),
            Value::Int(number) => number.hash(state),
            Value::Float(number) => number.to_bits().hash(state),
            Value::Str(text) => text.hash(state),
            Value::Seq(items) => items.hash(state),
            Value::Map(map) => {
                for entry in map.sorted() {
                    (&entry.key, &entry.node).hash(state);
                }
            }
        }
    }
}
