//! Field specs: which field of which kinds a transformer changes, as `spec/template/metadata/labels`.

use std::borrow::Cow;

use super::fields::Fields;
use super::id::Gvk;
use crate::doc::{Conflict, Entry, Node, Origin, Reason, Text, Value, cut};

/// No real path is near this long, and each part costs a level of recursion.
pub const MAX_PATH_PARTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldSpec {
    pub gvk: Gvk,
    /// Lists on the way are entered. A part that ends in `[]` is never created; `\/` is a slash.
    pub path: Text,
    pub create: bool,
}

impl FieldSpec {
    pub const fn found(gvk: Gvk, path: &'static str) -> Self {
        Self {
            gvk,
            path: Text::new_static(path),
            create: false,
        }
    }

    pub const fn made(gvk: Gvk, path: &'static str) -> Self {
        Self {
            gvk,
            path: Text::new_static(path),
            create: true,
        }
    }

    /// Whether it names the same field as `other`, in those kinds and more.
    pub fn is_wider_than(&self, other: &Self) -> bool {
        self.path == other.path && self.gvk != other.gvk && self.gvk.selects(&other.gvk)
    }

    /// Whether it certainly leads to no part of an object's id.
    pub fn spares_id(&self) -> bool {
        self.path.starts_with("spec/")
            || matches!(&*self.path, "metadata/labels" | "metadata/annotations")
    }

    pub fn read_list(fields: &Fields) -> Vec<Self> {
        let mut specs = Vec::new();
        for fields in fields.items() {
            fields.allow(&["group", "version", "kind", "path", "create"]);
            let path = fields.text("path");
            if path.split('/').any(|part| part == "*") {
                let conflict = Conflict::warning(
                    Reason::NoMatch,
                    path.origin,
                    "a field spec has no wildcards, so this path names nothing",
                );
                fields
                    .note(conflict.with_hint("leave out the `*`: lists are entered by themselves"));
            } else if path.split('/').count() > MAX_PATH_PARTS {
                fields.fail(format!("a path may have at most {MAX_PATH_PARTS} parts"));
            } else if let Some(path) = fields.required("path") {
                let path = path.trim_start_matches('/').into();
                specs.push(Self {
                    gvk: Gvk::read(&fields),
                    path,
                    create: fields.flag("create"),
                });
            }
        }
        specs
    }

    /// Calls `change` on each such field. One that this creates is `blank` at first; without a
    /// `blank`, or unless the spec says `create`, absent and null fields are passed over.
    pub fn visit(
        &self,
        object: &mut Node,
        blank: Option<&Node>,
        change: &mut dyn FnMut(&mut Node) -> Result<(), Conflict>,
    ) -> Result<(), Conflict> {
        self.descend(object, &self.path, blank.filter(|_| self.create), change)
    }

    fn descend(
        &self,
        node: &mut Node,
        path: &str,
        blank: Option<&Node>,
        change: &mut dyn FnMut(&mut Node) -> Result<(), Conflict>,
    ) -> Result<(), Conflict> {
        if node.is_null() {
            return Ok(());
        }
        if path.is_empty() {
            return change(node);
        }
        if let Some(items) = node.as_seq_mut() {
            return items
                .iter_mut()
                .try_for_each(|item| self.descend(item, path, blank, change));
        }
        let (part, rest) = split_first(path);
        let key = part.strip_suffix("[]").unwrap_or(&part);
        let fresh = blank.filter(|_| key.len() == part.len());
        if let Some(child) = node.get_mut(key).filter(|it| !it.is_null()) {
            return self.descend(child, rest, blank, change);
        }
        // Only a step that has something to write is held up by a value in its way.
        let Some(fresh) = fresh else { return Ok(()) };
        let Some(map) = node.as_map_mut() else {
            return Err(self.mismatch(node, "a map", fresh.origin));
        };
        let mut child = match rest {
            "" => fresh.clone(),
            _ => Node::new(Value::Map(Default::default()), fresh.origin),
        };
        let result = self.descend(&mut child, rest, blank, change);
        map.put(Entry {
            key: key.into(),
            key_origin: fresh.origin,
            node: child,
        });
        result
    }

    pub fn mismatch(&self, found: &Node, wanted: &str, step: Origin) -> Conflict {
        let (path, kind) = (&self.path, found.type_name());
        let message = format!("cannot set `{path}`: found {kind} where {wanted} should be");
        Conflict::error(Reason::TypeMismatch, step, message).against(found.origin)
    }
}

fn split_first(path: &str) -> (Cow<'_, str>, &str) {
    let (mut part, mut rest) = cut(path, b'/').unwrap_or((path, ""));
    if !part.ends_with('\\') {
        return (part.into(), rest);
    }
    while part.ends_with('\\') && part.len() < path.len() {
        let (more, after) = cut(rest, b'/').unwrap_or((rest, ""));
        (part, rest) = (&path[..part.len() + 1 + more.len()], after);
    }
    (part.replace("\\/", "/").into(), rest)
}

/// The specs for one kind. Of several with one path only the first counts, so nothing is done twice.
pub fn for_kind<'a>(lists: &[&'a [FieldSpec]], gvk: &Gvk) -> Vec<&'a FieldSpec> {
    let mut specs: Vec<&FieldSpec> = Vec::new();
    for spec in lists
        .iter()
        .copied()
        .flatten()
        .filter(|spec| spec.gvk.selects(gvk))
    {
        match specs.iter_mut().find(|known| known.path == spec.path) {
            Some(known) if spec.create => *known = spec,
            Some(_) => {}
            None => specs.push(spec),
        }
    }
    specs
}
