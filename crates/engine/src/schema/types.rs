//! The shape of a value, with all that the merge has no use for left out.

use std::sync::Arc;

use super::fields::Fields;
use crate::doc::{FieldPath, Node, Segment, Text, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    #[default]
    Any,
    Scalar(Scalar),
    List(Arc<List>),
    Object(Arc<Object>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    String,
    Boolean,
    Integer,
    Number,
    /// A port that may be named, a percentage, a quantity.
    NumberOrString,
}

#[derive(Debug, Default, PartialEq)]
pub struct List {
    pub item: Type,
    /// The fields that identify an element, if the list has any.
    pub keys: Vec<Text>,
    /// Its elements are scalars that may not repeat.
    pub is_set: bool,
    /// Its patch strategy includes `merge`. Without that, a built-in list is replaced, keys or not.
    pub has_merge_strategy: bool,
}

#[derive(Debug, PartialEq)]
pub struct Object {
    /// Such as `EnvVar`, for Kubernetes' own types; else empty.
    pub name: Text,
    pub fields: Fields,
    /// The type of every other field, if there may be others.
    pub others: Option<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: Text,
    pub value: Type,
    pub default: Option<Node>,
    /// The API server keeps a null here, rather than refusing or defaulting it.
    pub nullable: bool,
}

impl Type {
    pub const ANY: &'static Self = &Self::Any;

    pub(super) fn object(name: &str, fields: impl Into<Fields>, others: Option<Type>) -> Self {
        Self::Object(Arc::new(Object {
            name: name.into(),
            fields: fields.into(),
            others,
        }))
    }

    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&List> {
        match self {
            Self::List(list) => Some(list),
            _ => None,
        }
    }

    /// `Any` where nothing is known.
    pub fn field(&self, name: &str) -> &Self {
        self.as_object()
            .and_then(|object| object.type_of(name))
            .unwrap_or(Self::ANY)
    }

    pub fn item(&self) -> &Self {
        self.as_list().map_or(Self::ANY, |list| &list.item)
    }

    pub fn at(&self, path: &FieldPath) -> &Self {
        path.0.iter().fold(self, |within, segment| match segment {
            Segment::Key(key) => within.field(key),
            Segment::Index(_) | Segment::Select(_) => within.item(),
        })
    }

    /// Whether the node itself is of this type, whatever is below it. Null fits everywhere.
    pub fn admits(&self, node: &Node) -> bool {
        use Scalar::{Boolean, Integer, Number, NumberOrString, String};
        matches!(
            (self, &node.value),
            (Self::Any, _)
                | (_, Value::Null)
                | (Self::List(_), Value::Seq(_))
                | (Self::Object(_), Value::Map(_))
                | (Self::Scalar(Boolean), Value::Bool(_))
                | (Self::Scalar(String | NumberOrString), Value::Str(_))
                | (
                    Self::Scalar(Integer | Number | NumberOrString),
                    Value::Int(_)
                )
                | (Self::Scalar(Number | NumberOrString), Value::Float(_))
        )
    }

    /// For messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Any => "anything",
            Self::List(_) => "a list",
            Self::Object(_) => "a map",
            Self::Scalar(Scalar::String) => "a string",
            Self::Scalar(Scalar::Boolean) => "a boolean",
            Self::Scalar(Scalar::Integer) => "a whole number",
            Self::Scalar(Scalar::Number) => "a number",
            Self::Scalar(Scalar::NumberOrString) => "a number or a string",
        }
    }
}

impl Object {
    pub fn declared(&self, name: &str) -> Option<&Field> {
        self.fields.named(name)
    }

    /// `None` if there is no such field.
    pub fn type_of(&self, name: &str) -> Option<&Type> {
        self.declared(name)
            .map(|field| &field.value)
            .or(self.others.as_ref())
    }
}
