//! What one patch found in one object: the values that it replaced, and the elements that it indexed.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::elements::List;
use super::operations::{Indexed, Landing, Operations};
use crate::doc::{FieldPath, Node, ObjectId, Piece, Segment, Splice};
use crate::schema::{Schemas, Type};

pub struct Applied {
    /// The Overlay whose render it is part of, where a file holds several.
    pub(crate) overlay: Option<ObjectId>,
    pub(super) patch: Node,
    pub(super) is_generator: bool,
    pub(super) object: ObjectId,
    /// The object as its own file names it.
    pub(super) first_id: ObjectId,
    pub(super) shape: Type,
    pub(super) copies: Vec<Replaced>,
    pub(super) lists: Vec<Arc<Indexed>>,
    pub(super) landings: Vec<Landing>,
}

/// A list, a map or a text that the patch gives whole.
pub(super) struct Replaced {
    /// Of a JSON patch, the operation.
    pub operation: Option<usize>,
    pub path: FieldPath,
    pub base: Option<Node>,
    pub copy: Node,
}

impl Applied {
    pub(crate) fn json(
        patch: &Node,
        object: ObjectId,
        found: Operations,
        schemas: &Schemas,
    ) -> Self {
        Self {
            copies: found.copies,
            lists: found.lists,
            landings: found.landings,
            ..Self::new(patch, object, schemas)
        }
    }

    /// The patch made `after` of an object whose shadow is `before`.
    pub(crate) fn strategic(
        patch: &Node,
        object: ObjectId,
        [before, after]: [&Node; 2],
        schemas: &Schemas,
    ) -> Self {
        let mut applied = Self::new(patch, object, schemas);
        let mut search = Search {
            kind: &applied.object.kind,
            root: &applied.shape,
            steps: Vec::new(),
            found: Vec::new(),
        };
        search.value(Some(before), after);
        applied.copies = search.found;
        applied
    }

    /// A generator that makes `generated` is about to replace `before`, or merge with it.
    pub(crate) fn generator(
        generated: &Node,
        before: &Node,
        merges: bool,
        schemas: &Schemas,
    ) -> Self {
        let mut applied = Self::new(generated, ObjectId::of(before), schemas);
        applied.is_generator = true;
        let (path, base) = (FieldPath::parse("data"), before.get("data"));
        let Some(data) = generated.get("data") else {
            return applied;
        };
        if merges {
            let base = FxHashMap::from_iter(base.into_iter().flat_map(Node::fields));
            applied.copies.extend(data.fields().map(|(key, text)| {
                let path = path.with(Segment::Key(key.into()));
                Replaced::new(path, base.get(key).copied(), text)
            }));
        } else {
            applied.copies.push(Replaced::new(path, base, data));
        }
        applied
    }

    pub(crate) fn first_known_as(self, first_id: ObjectId) -> Self {
        Self { first_id, ..self }
    }

    fn new(patch: &Node, object: ObjectId, schemas: &Schemas) -> Self {
        Self {
            overlay: None,
            patch: patch.clone(),
            is_generator: false,
            shape: schemas.at_hand(&object.api_version, &object.kind).root,
            object,
            first_id: ObjectId::default(),
            copies: Vec::new(),
            lists: Vec::new(),
            landings: Vec::new(),
        }
    }
}

/// Leaves the values out, which may be secret.
impl fmt::Debug for Applied {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Applied({})", self.object)
    }
}

impl Replaced {
    pub fn new(path: FieldPath, base: Option<&Node>, copy: &Node) -> Self {
        let is_something = |base: &&Node| !base.is_null() && base.as_str() != Some("");
        Self {
            operation: None,
            path,
            base: base.filter(is_something).cloned(),
            copy: copy.clone(),
        }
    }
}

/// The name of the field that a path ends in or, within a list, of that list.
pub(super) fn field_of(path: &FieldPath) -> &str {
    let key = path.0.iter().rev().find_map(|segment| match segment {
        Segment::Key(key) => Some(key.as_str()),
        Segment::Index(_) | Segment::Select(_) => None,
    });
    key.unwrap_or_default()
}

enum Step<'a> {
    Key(&'a str),
    Element(usize, &'a Node),
}

/// A map or list that was merged keeps its origin. So whatever has another one came whole from the
/// patch, by whichever rule.
struct Search<'a> {
    kind: &'a str,
    root: &'a Type,
    steps: Vec<Step<'a>>,
    found: Vec<Replaced>,
}

impl<'a> Search<'a> {
    fn value(&mut self, base: Option<&'a Node>, merged: &'a Node) {
        let kept = base.filter(|base| base.origin == merged.origin);
        if kept.is_some_and(|base| base.is_scalar() || base.shares(merged)) {
            return;
        }
        if kept.is_none() && (!merged.is_scalar() || self.may_be_text(merged)) {
            self.found.push(Replaced::new(self.path(), base, merged));
        }
        // Where the base has nothing now, it may have had any of the parts before.
        if kept.is_some() || base.is_none() {
            self.fields(kept, merged);
        }
        if let Some(base) = kept {
            self.elements(base.items(), merged.items());
        }
    }

    fn may_be_text(&self, node: &Node) -> bool {
        let is_text = |text: &str| self.kind == "Secret" || text.contains('\n');
        node.as_str().is_some_and(is_text)
    }

    fn fields(&mut self, base: Option<&'a Node>, merged: &'a Node) {
        let Some((base, map)) = base.and_then(Node::as_map).zip(merged.as_map()) else {
            return merged
                .fields()
                .for_each(|(key, node)| self.below(Step::Key(key), None, node));
        };
        for (position, from) in map.changes_from(base) {
            let (old, new) = (from.map(|it| &base[it].node), &map[position]);
            self.below(Step::Key(&new.key), old, &new.node);
        }
    }

    fn elements(&mut self, base: &'a [Node], merged: &'a [Node]) {
        let (splice, mut new) = (Splice::between(base, merged), Vec::new());
        for piece in &splice.pieces {
            match *piece {
                Piece::Edited {
                    from: Some(from),
                    to,
                } => {
                    self.below(
                        Step::Element(to, &merged[to]),
                        Some(&base[from]),
                        &merged[to],
                    );
                }
                Piece::Edited { from: None, to } => new.push((to, &merged[to])),
                Piece::Kept(_) => {}
            }
        }
        let gone = splice.removed();
        if new.is_empty() || gone.is_empty() {
            return;
        }
        // `$patch: replace` in an element.
        let path = self.path();
        let list = self.list(&path);
        let gone = gone.into_iter().map(|it| &base[it]);
        let gone = FxHashMap::from_iter(gone.map(|it| (list.keys_of(it), it)));
        for (position, node) in new {
            let keys = list.keys_of(node);
            if let Some(old) = gone.get(&keys).filter(|_| !keys.is_empty()) {
                self.below(Step::Element(position, node), Some(old), node);
            }
        }
    }

    fn below(&mut self, step: Step<'a>, base: Option<&'a Node>, merged: &'a Node) {
        self.steps.push(step);
        self.value(base, merged);
        self.steps.pop();
    }

    fn list<'p>(&self, path: &'p FieldPath) -> List<'p>
    where
        'a: 'p,
    {
        List {
            kind: self.kind,
            field: field_of(path),
            shape: self.root.at(path),
        }
    }

    fn path(&self) -> FieldPath {
        let mut path = FieldPath::default();
        for step in &self.steps {
            path.push(match step {
                Step::Key(key) => Segment::Key((*key).into()),
                Step::Element(position, node) => match self.list(&path).keys_of(node) {
                    keys if keys.is_empty() => Segment::Index(*position),
                    keys => Segment::Select(keys),
                },
            });
        }
        path
    }
}
