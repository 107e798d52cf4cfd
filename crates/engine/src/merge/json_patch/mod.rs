//! RFC 6902, with kustomize's leniencies and paths that pick an element by its fields.

mod diagnose;
mod pointer;

use pointer::{Pointer, Stuck};
pub use pointer::{position_of, reach};

use super::walk::{Layer, Walk};
use crate::doc::{Conflict, Entry, FieldPath, Node, Origin, Reason, Segment, Session, nearest};
use crate::schema::Schemas;
use crate::yaml::{Size, spelling};

const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];
/// How many elements of a list are shifted in the time that a search takes to look at one.
const MOVES_A_LOOK: usize = 32;

/// Sees each pointer before it is followed for an edit: the operation's number, the operation, its
/// field that holds the pointer, and the object at that time.
type Watch<'a> = &'a mut dyn FnMut(usize, &Node, &str, &Node);

/// Carries out a list of operations, as far as the first that fails.
pub fn json_patch(
    object: &mut Node,
    operations: &Node,
    layer: &mut Layer,
    schemas: &Schemas,
    session: &mut Session,
    watch: Watch<'_>,
) {
    let source = operations.origin.source;
    session.patch_sources.insert(source);
    let walk = Walk::new(object, session);
    if walk.object.is_secret() {
        let is_data = |operation: &&Node| {
            !operation
                .str_at(&["path"])
                .is_some_and(|path| path.starts_with("/metadata") || path == "/type")
        };
        let values = operations
            .items()
            .iter()
            .filter(is_data)
            .filter_map(|operation| operation.get("value"));
        values.for_each(|value| walk.session.secrets.add_encoded(value));
    }
    // No schema is needed here, but `finish` should judge the result by the cluster's.
    let _ = schemas.for_patching(&walk.object.api_version, &walk.object.kind);
    // Its own operations may well build on each other.
    layer.patches.remove(&source);
    let mut patcher = Patcher {
        walk,
        layer,
        document: std::mem::take(object),
    };
    for (number, operation) in operations.items().iter().enumerate() {
        let searched = pointer::searched(operation, &patcher.document);
        if !patcher.walk.session.may_look(searched, operation.origin) {
            break;
        }
        let watch = |field: &str, object: &Node| watch(number, operation, field, object);
        if let Err(conflict) = patcher.operation(operation, watch) {
            patcher.walk.report(conflict);
            break;
        }
    }
    *object = patcher.document;
    layer.patches.insert(source);
}

struct Patcher<'a> {
    walk: Walk<'a>,
    layer: &'a Layer,
    document: Node,
}

impl Patcher<'_> {
    fn operation(
        &mut self,
        operation: &Node,
        mut watch: impl FnMut(&str, &Node),
    ) -> Result<(), Conflict> {
        self.walk.path = FieldPath::default();
        let at = operation.origin;
        let name = operation.str_at(&["op"]).unwrap_or_default();
        if !OPERATIONS.contains(&name) {
            let hint = nearest(name, OPERATIONS)
                .or((name == "delete").then_some("remove"))
                .unwrap_or("add");
            return Err(failed(
                at,
                format!(
                    "an operation needs an `op`, one of {}",
                    OPERATIONS.join(", ")
                ),
            )
            .with_hint(format!(
                "write it as `- {{op: {hint}, path: /spec/..., value: ...}}`"
            )));
        }
        let path = Pointer::read(operation, "path")?;
        self.check_indentation(operation);
        let value = || {
            let missing = || {
                failed(at, format!("`{name}` at {path} needs a `value`"))
                    .with_hint("add `value:`, in line with `op:`")
            };
            let mut value = operation.get("value").ok_or_else(missing)?.clone();
            // kustomize reads a JSON patch, unlike a manifest, as YAML 1.1. Where the schema wants a
            // string, `finish` restores the word.
            spelling::read_legacy_booleans(&mut value, &self.walk.session.sources);
            Ok(value)
        };
        match name {
            "test" => {}
            "copy" | "move" => watch("from", &self.document),
            _ => watch("path", &self.document),
        }
        if path.starts_with(&["metadata", "annotations"]) && name != "test" {
            // In kustomize every object has annotations while it is being patched.
            self.document.ensure_map(&["metadata", "annotations"], at);
        }
        let outcome = match name {
            "remove" => self.remove(&path, at).map(drop),
            "add" | "replace" => {
                let value = value()?;
                self.fit(&path, &value, at)?;
                self.put(&path, value, name == "replace", at)
            }
            "test" => return self.test(&path, &value()?, at),
            _ => {
                let from = Pointer::read(operation, "from")?;
                if name == "move" && path.is_below(&from) {
                    return Err(
                        failed(at, format!("can't move {from} into itself, at {path}"))
                            .with_hint("copy it, then remove what is not wanted"),
                    );
                }
                let taken = if name == "move" {
                    self.remove(&from, at)
                } else {
                    from.find(&mut self.document)
                };
                let node = taken.map_err(|stuck| self.explain(name, &from, &stuck, at))?;
                watch("path", &self.document);
                let size = self.fit(&path, &node, at)?;
                size.charge(&mut self.walk.session.expansion, at)?;
                self.put(&path, node, false, at)
            }
        };
        outcome.map_err(|stuck| self.explain(name, &path, &stuck, at))
    }

    /// The RFC has other members ignored, but beside a bare `value:` they were meant to be under it.
    fn check_indentation(&mut self, operation: &Node) {
        let sources = &self.walk.session.sources;
        let bare = operation
            .get("value")
            .filter(|value| spelling::is_implicit_null(value, sources));
        let stray = operation
            .fields()
            .find(|(key, _)| !matches!(*key, "op" | "path" | "from" | "value"));
        if let Some((value, (key, _))) = bare.zip(stray) {
            let message =
                format!("`value:` has nothing after it, so it is null, and `{key}` is ignored");
            let conflict = Conflict::warning(Reason::ImplicitNull, value.origin, message);
            self.walk
                .report(conflict.with_hint(format!("indent `{key}` under `value:`")));
        }
    }

    fn fit(&self, path: &Pointer<'_>, node: &Node, at: Origin) -> Result<Size, Conflict> {
        let size = Size::of(node);
        size.fit(path.depth(), at).map(|()| size)
    }

    /// `replaces` differs from adding only in a list: like kustomize, it may add a key to a map.
    fn put(
        &mut self,
        path: &Pointer<'_>,
        node: Node,
        replaces: bool,
        at: Origin,
    ) -> Result<(), Stuck> {
        let (parent, last) = path.resolve(&self.document, !replaces)?;
        if last.is_none() && node.as_map().is_none() {
            return Err(Stuck::default());
        }
        let old = match (pointer::follow(&mut self.document, &parent), &last) {
            (Some(root), None) => Some(std::mem::replace(root, node.clone())),
            (Some(list), Some(Segment::Index(position))) => list.as_seq_mut().and_then(|items| {
                if replaces {
                    return Some(std::mem::replace(items.get_mut(*position)?, node.clone()));
                }
                let moved = items.len() - position;
                self.walk.session.may_look(moved / MOVES_A_LOOK, at);
                items.insert(*position, node.clone());
                None
            }),
            (Some(map), Some(Segment::Key(key))) => map.as_map_mut().and_then(|map| {
                map.put(Entry {
                    key: key.clone(),
                    key_origin: at,
                    node: node.clone(),
                })
            }),
            _ => None,
        };
        if let Some(old) = old {
            self.walk.path = FieldPath(parent.0.into_iter().chain(last).collect());
            self.walk.note_removal(&old, at);
            self.walk.note_overwrite(self.layer, &old, &node);
        }
        Ok(())
    }

    fn remove(&mut self, path: &Pointer<'_>, at: Origin) -> Result<Node, Stuck> {
        let removed = path.find(&mut self.document)?;
        let (parent, last) = path.resolve(&self.document, false)?;
        match (pointer::follow(&mut self.document, &parent), last) {
            (Some(list), Some(Segment::Index(position))) => {
                let moved = list.items().len() - position;
                self.walk.session.may_look(moved / MOVES_A_LOOK, at);
                drop(list.as_seq_mut().map(|items| items.remove(position)))
            }
            (Some(map), Some(Segment::Key(key))) => {
                drop(map.as_map_mut().map(|map| map.swap_remove(&key)))
            }
            _ => return Err(Stuck::default()),
        }
        self.walk.note_removal(&removed, at);
        Ok(removed)
    }

    fn test(&mut self, path: &Pointer<'_>, wanted: &Node, at: Origin) -> Result<(), Conflict> {
        let found = match path.find(&mut self.document) {
            Ok(found) => found,
            // As in kustomize, an absent key equals null.
            Err(_) if wanted.is_null() && path.resolve(&self.document, false).is_ok() => {
                return Ok(());
            }
            Err(stuck) => return Err(self.explain("test", path, &stuck, at)),
        };
        if found == *wanted {
            return Ok(());
        }
        let message = match [&found, wanted].map(|node| self.walk.show(node)) {
            [found, wanted] if found == wanted => format!("the test of {path} failed"),
            [found, wanted] => format!("the test of {path} failed: it is {found}, not {wanted}"),
        };
        Err(failed(at, message).against(found.origin).with_hint(
            "the base has changed: check that the operations after this one still fit it",
        ))
    }

    fn explain(&mut self, name: &str, path: &Pointer<'_>, stuck: &Stuck, at: Origin) -> Conflict {
        if self.walk.session.sources.is_secret(at.source) {
            path.hide(stuck, &mut self.walk.session.secrets);
        }
        self.walk.path = stuck.reached.clone();
        let (cause, hint) = path.diagnose(stuck, &self.document, name == "add");
        failed(at, format!("can't {name} {path}: {cause}"))
            .against(stuck.reached.locate(&self.document))
            .with_hint(hint)
    }
}

fn failed(at: Origin, message: String) -> Conflict {
    Conflict::error(Reason::JsonPatchFailed, at, message)
}
