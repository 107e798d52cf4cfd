//! Every value that one field had.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Error, Explanation};
use crate::doc::{FieldPath, Node, Origin, Segment, nearest};
use crate::render::Snapshot;

#[derive(Debug, Serialize)]
pub struct Change {
    /// `set`, `replaced`, `changed` (something within it) or `deleted`.
    pub action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Node>,
    /// The `file:line` that gave the value, or deleted it.
    pub source: String,
    /// The field of the kustomization or Overlay that was at work, and its `file:line`.
    pub step: String,
    #[serde(rename = "stepSource", skip_serializing_if = "String::is_empty")]
    pub step_source: String,
}

impl Explanation<'_> {
    pub fn history(&self, field: &FieldPath) -> Result<Vec<Change>, Error> {
        let reference = self.last_with(field).ok_or_else(|| self.never_had(field))?;
        let prefixes = (0..=field.0.len()).map(|length| FieldPath(field.0[..length].to_vec()));
        let reference = Vec::from_iter(prefixes.map(|it| it.find(&reference)));
        let removals = Removals::new(&self.outcome.removals);
        let (mut changes, mut object) = (Vec::new(), Node::default());
        let mut before: Option<(Vec<Origin>, Node)> = None;
        for snapshot in self.snapshots() {
            snapshot.apply(&mut object);
            let (route, trail) = follow(field, &object, &reference);
            let now = route.as_ref().and(trail.last().copied());
            let change = match (&before, now) {
                (None, Some(new)) => Some(("set", new.origin)),
                (Some((_, old)), Some(new)) if old.origin != new.origin => {
                    Some(("replaced", new.origin))
                }
                (Some((_, old)), Some(new)) if old != new => {
                    Some(("changed", what_changed(old, new, snapshot, &removals)))
                }
                (Some((trail, _)), None) => {
                    let innermost = trail.iter().rev().find_map(|it| removals.first_of([it]));
                    Some(("deleted", innermost.unwrap_or(snapshot.origin)))
                }
                _ => None,
            };
            if let Some((action, origin)) = change {
                changes.push(Change {
                    action,
                    value: route.and_then(|route| self.masked_field(&route, &object)),
                    source: self.outcome.sources.describe(origin),
                    step: snapshot.step.to_string(),
                    step_source: self.outcome.sources.describe(snapshot.origin),
                });
            }
            before = now.map(|now| (trail.iter().map(|it| it.origin).collect(), now.clone()));
        }
        Ok(changes)
    }

    /// The object at the last step at which it had the field.
    fn last_with(&self, field: &FieldPath) -> Option<Node> {
        if field.find(self.object).is_some() {
            return Some(self.object.clone());
        }
        let (mut object, mut last) = (Node::default(), None);
        for (number, snapshot) in self.trace.iter().enumerate() {
            snapshot.apply(&mut object);
            last = field.find(&object).map(|_| number).or(last);
        }
        self.trace[..=last?]
            .iter()
            .for_each(|it| it.apply(&mut object));
        Some(object)
    }

    fn never_had(&self, field: &FieldPath) -> Error {
        let object = self.masked_object();
        let reached = (0..field.0.len()).rev().find_map(|length| {
            let path = FieldPath(field.0[..length].to_vec());
            Some((path.find(&object)?, &field.0[length], path))
        });
        let advice = match reached {
            Some((node, Segment::Key(_), path)) if node.as_seq().is_some() => {
                format!("; {path} is a list: pick an element as in {path}[0] or {path}[name=app]")
            }
            Some((node, Segment::Key(key), path)) => {
                nearest(key, node.fields().map(|(key, _)| key))
                    .map(|meant| {
                        format!("; did you mean {}?", path.with(Segment::Key(meant.into())))
                    })
                    .unwrap_or_default()
            }
            _ => String::new(),
        };
        Error::NoField {
            object: self.id.to_string(),
            field: field.clone(),
            advice,
        }
    }
}

/// For the origin of each value that was deleted: when that first happened, and what did it.
struct Removals(FxHashMap<Origin, (usize, Origin)>);

impl Removals {
    fn new(all: &[(Origin, Origin)]) -> Self {
        let last_first = all.iter().enumerate().rev();
        Self(
            last_first
                .map(|(number, (what, by))| (*what, (number, *by)))
                .collect(),
        )
    }

    fn first_of<'a>(&self, values: impl IntoIterator<Item = &'a Origin>) -> Option<Origin> {
        let removed = values.into_iter().filter_map(|it| self.0.get(it));
        removed.min().map(|(_, by)| *by)
    }
}

/// The first place in `new` that `old` lacked, else what removed something from `old`.
fn what_changed(old: &Node, new: &Node, snapshot: &Snapshot, removals: &Removals) -> Origin {
    let origins = |node: &Node| {
        let mut origins = std::collections::BTreeSet::new();
        node.walk(&mut |node| {
            origins.insert(node.origin);
        });
        origins
    };
    let (was, is) = (origins(old), origins(new));
    let added = is.difference(&was).next().copied();
    added
        .or_else(|| removals.first_of(was.difference(&is)))
        .or(Some(snapshot.origin).filter(|it| *it != Origin::NONE))
        .unwrap_or(new.origin)
}

/// Finds in `object` the field that `path` names in another snapshot of it, which has the nodes of
/// `reference` at each start of the path. An element
/// is known by its origin, which outlives a new position and a new key. Returns the field's path
/// there, if it has one, and the nodes on the way.
fn follow<'n>(
    path: &FieldPath,
    object: &'n Node,
    reference: &[Option<&Node>],
) -> (Option<FieldPath>, Vec<&'n Node>) {
    let (mut route, mut trail, mut node) = (FieldPath::default(), Vec::new(), object);
    for (length, segment) in path.0.iter().enumerate() {
        let (list, element) = (reference[length], reference[length + 1]);
        let step = match list.and_then(Node::as_seq).zip(element) {
            Some((siblings, element)) => {
                let is_another =
                    |item: &Node| siblings.iter().any(|sibling| sibling.origin == item.origin);
                let as_typed = || {
                    let found = FieldPath(vec![segment.clone()]).find(node)?;
                    node.items().iter().position(|it| std::ptr::eq(it, found))
                };
                let is_same = |position: &usize| node.items()[*position].origin == element.origin;
                let mut same = (0..node.items().len()).filter(is_same);
                let position = match (same.next(), same.next()) {
                    (None, _) => as_typed().filter(|it| !is_another(&node.items()[*it])),
                    (only, None) => only,
                    (first, Some(_)) => as_typed().filter(is_same).or(first),
                };
                position.map(Segment::Index)
            }
            None => Some(segment.clone()),
        };
        let Some(step) = step else {
            return (None, trail);
        };
        route.push(step);
        // The first parts of a key with dots in it lead nowhere yet.
        if let Some(next) = route.find(object) {
            node = next;
            trail.push(next);
        }
    }
    trail.extend(path.0.is_empty().then_some(object));
    (route.find(object).map(|_| route), trail)
}
