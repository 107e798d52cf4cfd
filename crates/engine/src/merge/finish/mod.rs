//! The last look at an object, once every patch, transformer and variable has had its turn.

mod containers;
mod stray;
pub(super) mod unknown_field;

use rustc_hash::FxHashSet;

use super::directive;
use super::guide::Guide;
use super::list::Identity;
use super::repeats::{self, Shared};
use super::value::mismatch;
use super::walk::Walk;
use crate::doc::{Entry, Node, Origin, Segment, Session, Text, Value};
use crate::schema::{Kind, List, Object, Scalar, Schemas, Type};
use crate::yaml::spelling::{as_typed, legacy_word, unquoted_bool};

/// Resolves repeated keys and `yes`/`no`, and checks what patches wrote against the schema.
/// `None` if that changes nothing.
pub fn finish(object: &Node, schemas: &Schemas, session: &mut Session) -> Option<Node> {
    let walk = Walk::new(object, session);
    let kind = schemas.at_hand(&walk.object.api_version, &walk.object.kind);
    let mut finisher = Finisher {
        walk,
        kind: &kind,
        trail: Vec::with_capacity(16),
    };
    finisher.node(object, &kind.root)
}

struct Finisher<'a> {
    /// Its path is only true after [`Self::locate`].
    walk: Walk<'a>,
    kind: &'a Kind,
    trail: Vec<Step<'a>>,
}

/// A [`Segment`] that costs nothing until a report needs it.
#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a Text),
    /// A position, the element there and the type of its list.
    Element(usize, &'a Node, &'a Type),
}

/// Each method returns a new node only if something changed, so that shared nodes stay shared.
impl<'a> Finisher<'a> {
    fn node(&mut self, node: &'a Node, shape: &'a Type) -> Option<Node> {
        match (shape, &node.value) {
            (Type::Object(object), Value::Map(_)) => self.map(node, object),
            (Type::List(list), Value::Seq(_)) => self.list(node, list, shape),
            (Type::Any, _) => {
                self.seek_directives(node, true);
                None
            }
            _ if shape.admits(node) => None,
            _ => self.misfit(node, shape),
        }
    }

    fn child(&mut self, step: Step<'a>, node: &'a Node, shape: &'a Type) -> Option<Node> {
        if node.is_scalar() && shape.admits(node) {
            return None;
        }
        self.trail.push(step);
        let changed = self.node(node, shape);
        self.trail.pop();
        changed
    }

    fn locate(&mut self) {
        let segment = |step: &Step| match *step {
            Step::Key(key) => Segment::Key(key.clone()),
            Step::Element(position, item, shape) => {
                let keys = shape.as_list().map_or(&[][..], |list| &list.keys);
                Identity::declared("", keys, Guide::new(shape)).segment(item, position)
            }
        };
        self.walk.path.0 = self.trail.iter().map(segment).collect();
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.trail.iter().filter_map(|step| match *step {
            Step::Key(key) => Some(key.as_str()),
            Step::Element(..) => None,
        })
    }

    fn map(&mut self, node: &'a Node, shape: &'a Object) -> Option<Node> {
        let mut changed: Option<Node> = None;
        for (position, entry) in node.as_map()?.iter().enumerate() {
            match shape.type_of(&entry.key) {
                field
                    if directive::is_directive(&entry.key)
                        && shape.declared(&entry.key).is_none() =>
                {
                    // No kind has such a key at its top or in its metadata, nor has a built-in map of strings.
                    let is_own = self.keys().next().is_some_and(|it| it != "metadata");
                    let is_open = field.is_some_and(|it| !self.kind.is_builtin || it == Type::ANY);
                    self.stray(entry, is_own && is_open);
                }
                Some(field) => {
                    if let Some(new) = self.child(Step::Key(&entry.key), &entry.node, field) {
                        changed.get_or_insert_with(|| node.clone()).as_map_mut()?[position].node =
                            new;
                    }
                }
                None => self.unknown(entry, shape),
            }
        }
        changed
    }

    fn list(&mut self, node: &'a Node, list: &'a List, shape: &'a Type) -> Option<Node> {
        let mut changed: Option<Node> = None;
        for (position, item) in node.items().iter().enumerate() {
            if let Some(new) = self.child(Step::Element(position, item, shape), item, &list.item) {
                changed.get_or_insert_with(|| node.clone()).as_seq_mut()?[position] = new;
            }
        }
        if self.kind.is_builtin
            && list
                .item
                .as_object()
                .is_some_and(|item| item.name == "Container")
        {
            self.check_containers(node.items(), shape);
        }
        if node.items().len() < 2 || list.keys.is_empty() && !list.is_set {
            return changed;
        }
        let field = self.keys().next_back().unwrap_or_default();
        let identity = Identity::declared(field, &list.keys, Guide::new(shape));
        let items = changed.as_ref().unwrap_or(node).items();
        if !repeats::may_occur(items, &identity) {
            return changed;
        }
        let mut items = items.to_vec();
        self.locate();
        repeats::collapse(&mut items, &identity, &mut self.walk)?;
        // The API server has its own say on the names of ports that no patch has touched.
        let patched: FxHashSet<_> = items
            .iter()
            .filter_map(|item| item.get("name"))
            .map(|name| name.origin)
            .filter(|it| self.is_patch(*it))
            .collect();
        repeats::refuse(&items, &identity, &mut self.walk, |shared, origin| {
            shared == Shared::Key || patched.contains(&origin)
        });
        if items.len() == node.items().len() {
            changed
        } else {
            Some(Node::seq(items, node.origin))
        }
    }

    fn misfit(&mut self, node: &'a Node, shape: &Type) -> Option<Node> {
        let sources = &self.walk.session.sources;

        match shape {
            Type::Scalar(Scalar::Boolean) if let Some(flag) = unquoted_bool(node, sources) => {
                return Some(Node::new(Value::Bool(flag), node.origin));
            }
            Type::Scalar(Scalar::String | Scalar::NumberOrString)
                if let Some(word) = legacy_word(node, sources) =>
            {
                return Some(Node::string(word, node.origin));
            }
            // kustomize reads an object's own annotations as text, whatever they look like.
            Type::Scalar(_)
                if node.is_scalar() && self.keys().take(2).eq(["metadata", "annotations"]) =>
            {
                return Some(Node::string(as_typed(node, sources), node.origin));
            }
            _ => {}
        }
        let text = node.as_str().unwrap_or_default();
        // Whoever reads the output may have variables of their own to fill in, or keys to decrypt with.
        let is_placeholder = text.contains("${") || text.contains("$(") || text.starts_with("ENC[");
        if self.kind.is_exact && self.is_patch(node.origin) && !is_placeholder {
            self.locate();
            self.walk.report(mismatch(&self.walk, shape, node));
        } else {
            self.seek_directives(node, false);
        }
        None
    }

    fn unknown(&mut self, entry: &'a Entry, parent: &Object) {
        self.trail.push(Step::Key(&entry.key));
        self.seek_directives(&entry.node, true);
        self.trail.pop();
        let conflict = if entry.key == "sops" && self.trail.is_empty() {
            return;
        } else if self.kind.is_exact
            && !entry.node.is_null()
            && (self.is_patch(entry.key_origin) || self.is_patch(entry.node.origin))
        {
            let at = if self.is_patch(entry.key_origin) {
                entry.key_origin
            } else {
                entry.node.origin
            };
            self.locate();
            unknown_field::warning(&entry.key, at, parent, &self.kind.root, &self.walk)
        } else {
            return;
        };
        self.walk.path.push(Segment::Key(entry.key.clone()));
        self.walk.report(conflict);
    }

    fn is_patch(&self, origin: Origin) -> bool {
        self.walk.session.patch_sources.contains(&origin.source)
    }
}
