//! Says where each field of a rendered object came from.

mod history;
mod lookup;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

pub use history::Change;

use crate::doc::{Delta, FieldPath, Map, Node, ObjectId, Origin, Secrets, Segment, Value};
use crate::render::{Outcome, Snapshot};
use crate::yaml;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("name the object as KIND/NAME or KIND/NAMESPACE/NAME, not `{0}`")]
    Malformed(String),
    #[error("the render has no {wanted}; {advice}")]
    NoObject { wanted: String, advice: String },
    #[error(
        "{wanted} fits several objects: {found}; name one as KIND/NAMESPACE/NAME or KIND.GROUP/NAME"
    )]
    Ambiguous { wanted: String, found: String },
    #[error("{object} never had a field {field}{advice}")]
    NoField {
        object: String,
        field: FieldPath,
        advice: String,
    },
}

/// One object of a render that was traced.
pub struct Explanation<'a> {
    outcome: &'a Outcome,
    pub id: ObjectId,
    /// As it is printed.
    object: &'a Node,
    trace: &'a [Snapshot],
    last: Snapshot,
}

/// A value with nothing below it.
#[derive(Debug, Serialize)]
pub struct Leaf {
    path: String,
    value: Node,
    source: String,
    step: String,
}

impl<'a> Explanation<'a> {
    /// `reference` is `KIND/NAME` or `KIND/NAMESPACE/NAME`; an earlier name will do.
    pub fn of(outcome: &'a Outcome, reference: &str) -> Result<Self, Error> {
        let position = lookup::find(outcome, reference)?;
        let object = &outcome.objects[position];
        Ok(Self {
            outcome,
            id: ObjectId::of(object),
            object,
            trace: outcome.traces.get(position).map_or(&[], Vec::as_slice),
            last: Snapshot {
                step: "finishing",
                origin: Origin::NONE,
                deltas: vec![Delta::Whole(object.clone())],
            },
        })
    }

    fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.trace.iter().chain([&self.last])
    }

    /// The object as YAML, each leaf followed by a comment that says what set it.
    pub fn annotated(&self) -> String {
        /// Stands between a line and its comment until they are lined up. The emitter never writes one.
        const GAP: char = '\0';
        const WIDEST: usize = 56;
        let steps = self.steps();
        let mut text = String::new();
        yaml::emit_annotated(&self.masked_object(), &mut text, &|leaf| {
            let place = self.outcome.sources.describe(leaf.origin);
            match steps.get(&leaf.origin).filter(|step| **step != "resource") {
                Some(step) => format!("{GAP}{place} ({step})"),
                None => format!("{GAP}{place}"),
            }
        });
        let widths = text
            .lines()
            .filter_map(|line| Some(line.split_once(GAP)?.0.chars().count()));
        let width = widths.filter(|width| *width <= WIDEST).max().unwrap_or(0);
        let align = |line: &str| match line.split_once(GAP) {
            Some((code, note)) => format!("{code:width$}  # {note}\n"),
            None => format!("{line}\n"),
        };
        text.lines().map(align).collect()
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let (steps, mut leaves) = (self.steps(), Vec::new());
        each_leaf(
            &self.masked_object(),
            &mut FieldPath::default(),
            &mut |path, leaf| {
                leaves.push(Leaf {
                    path: path.to_string(),
                    value: leaf.clone(),
                    source: self.outcome.sources.describe(leaf.origin),
                    step: steps
                        .get(&leaf.origin)
                        .copied()
                        .unwrap_or_default()
                        .to_owned(),
                });
            },
        );
        leaves
    }

    /// The step at which each origin first shows in the object.
    fn steps(&self) -> FxHashMap<Origin, &str> {
        let mut steps = FxHashMap::default();
        let mut seen = FxHashSet::default();
        for snapshot in self.snapshots() {
            let mut note = |node: &Node| {
                steps.entry(node.origin).or_insert(snapshot.step);
            };
            for delta in &snapshot.deltas {
                delta.each_new(&mut |new| each_unseen(new, &mut seen, &mut note));
            }
        }
        steps
    }

    /// Keys too, since a variable can put a secret into one.
    pub fn masked_object(&self) -> Node {
        let mut object = self.masked(self.object);
        object
            .children_mut()
            .for_each(|child| self.outcome.secrets.mask_keys(child));
        object
    }

    /// A whole object, with no secret left in it but its name, which its user has just typed.
    fn masked(&self, object: &Node) -> Node {
        let mut masked = object.clone();
        for entry in masked
            .as_map_mut()
            .into_iter()
            .flat_map(|map| map.iter_mut())
        {
            self.mask_within(&entry.key, &mut entry.node);
        }
        if let Some((name, original)) = masked
            .at_mut(&["metadata", "name"])
            .zip(object.at(&["metadata", "name"]))
        {
            *name = original.clone();
        }
        masked
    }

    /// Masks all or part of the object's field `top`.
    fn mask_within(&self, top: &str, part: &mut Node) {
        match top {
            "apiVersion" | "kind" => {}
            "data" | "stringData" if self.id.is_secret() => hide(part),
            _ => self.outcome.secrets.mask_values(part),
        }
    }

    /// The field that `route` leads to in [`Self::masked`], with no work on the rest of the object.
    fn masked_field(&self, route: &FieldPath, object: &Node) -> Option<Node> {
        let field = route.find(object)?;
        let is_at = |keys: &[&str]| object.at(keys).is_some_and(|it| std::ptr::eq(it, field));
        let mut masked = field.clone();
        match route.0.first() {
            _ if is_at(&["metadata", "name"]) => {}
            Some(Segment::Key(top)) if !is_at(&["metadata"]) => self.mask_within(top, &mut masked),
            _ => masked = route.find(&self.masked(object))?.clone(),
        }
        self.outcome.secrets.mask_keys(&mut masked);
        Some(masked)
    }
}

/// Snapshots may share maps, and each of those is entered once.
fn each_unseen(node: &Node, seen: &mut FxHashSet<*const Map>, visit: &mut impl FnMut(&Node)) {
    if node
        .as_map()
        .is_some_and(|map| !map.is_empty() && !seen.insert(map))
    {
        return;
    }
    visit(node);
    let children = node.items().iter().chain(node.fields().map(|(_, it)| it));
    children.for_each(|child| each_unseen(child, seen, visit));
}

fn hide(node: &mut Node) {
    if node.scalar_text().is_some() {
        *node = Node::string(Secrets::MASK, node.origin);
    }
    node.children_mut().for_each(hide);
}

fn each_leaf(node: &Node, path: &mut FieldPath, visit: &mut impl FnMut(&FieldPath, &Node)) {
    let children: Vec<_> = match &node.value {
        Value::Map(map) => map
            .sorted()
            .into_iter()
            .map(|entry| (Segment::Key(entry.key.clone()), &entry.node))
            .collect(),
        _ => node
            .items()
            .iter()
            .enumerate()
            .map(|(position, item)| (Segment::Index(position), item))
            .collect(),
    };
    if children.is_empty() {
        visit(path, node);
    }
    for (segment, child) in children {
        path.push(segment);
        each_leaf(child, path, visit);
        path.pop();
    }
}
