//! Where each operation of a JSON patch lands.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::applied::Replaced;
use crate::doc::{FieldPath, Node, Origin, Segment, pointer_steps};
use crate::merge::reach;

/// A list that the patch indexes, as it was when the patch first did.
pub(super) struct Indexed {
    pub path: FieldPath,
    pub list: Node,
}

/// An index in a pointer, and the element that it found.
pub(super) struct Landing {
    pub operation: usize,
    /// The operation's `path` or `from`.
    pub pointer: Node,
    /// Which step of the pointer, and what position that is among the elements at the time.
    pub depth: usize,
    pub index: usize,
    /// So many patches ago the list was noted.
    pub earlier: usize,
    /// Which of that patch's lists, and where in that, unless the patch put the element there since.
    pub list: usize,
    pub indexed: Arc<Indexed>,
    pub position: Option<usize>,
    pub element: Node,
}

/// Each operation costs as much as the list that it indexes is long.
const MOST_OPERATIONS: usize = 1000;
/// A list with more values than this in it is noted by the first patch that indexes it, for all.
const MOST_VALUES: usize = 512;

/// An object's large lists, and their elements by the origins of list and element.
#[derive(Clone, Default)]
pub struct Noted {
    lists: FxHashSet<Origin>,
    elements: FxHashMap<(Origin, Origin), Place>,
}

/// Which patch of the render noted an element, as part of which of its lists, and where in that.
#[derive(Clone)]
struct Place {
    patch: usize,
    list: usize,
    indexed: Arc<Indexed>,
    position: usize,
}

impl std::fmt::Debug for Noted {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Noted")
    }
}

/// What one JSON patch has found so far.
pub(crate) struct Operations<'a> {
    /// Which patch of the render it is.
    number: usize,
    noted: &'a mut Option<Box<Noted>>,
    pub(super) copies: Vec<Replaced>,
    pub(super) lists: Vec<Arc<Indexed>>,
    pub(super) landings: Vec<Landing>,
}

impl<'a> Operations<'a> {
    pub fn new(number: usize, noted: &'a mut Option<Box<Noted>>) -> Self {
        Self {
            number,
            noted,
            copies: Vec::new(),
            lists: Vec::new(),
            landings: Vec::new(),
        }
    }

    /// Notes the indexes in the pointer under `field`, and the value that the operation replaces there.
    pub fn follow(&mut self, number: usize, operation: &Node, field: &str, object: &Node) {
        let name = operation.str_at(&["op"]).unwrap_or_default();
        let inserts = field == "path" && !matches!(name, "remove" | "replace");
        let Some(pointer) = operation.get(field).filter(|_| number < MOST_OPERATIONS) else {
            return;
        };
        let steps = Vec::from_iter(pointer_steps(pointer.as_str().unwrap_or_default()));
        let reached = reach(operation, field, object, inserts);
        let (mut node, mut path) = (Some(object), FieldPath::default());
        for (depth, segment) in reached.0.into_iter().enumerate() {
            node = match (&segment, node) {
                (Segment::Key(key), Some(map)) => map.get(key),
                // The place where an element is inserted is no element.
                _ if inserts && depth + 1 == steps.len() => return,
                (Segment::Index(index), Some(list)) => {
                    let element = list.items().get(*index);
                    if element.is_some() && steps[depth].parse::<i64>().is_ok() {
                        self.land((number, pointer, depth), list, *index, &path);
                    }
                    element
                }
                _ => None,
            };
            path.push(segment);
        }
        let sets = matches!(name, "add" | "replace") && path.0.len() == steps.len();
        if let Some(value) = operation.get("value").filter(|_| sets) {
            self.copies.push(Replaced {
                operation: Some(number),
                ..Replaced::new(path, node, value)
            });
        }
    }

    /// Lists and elements keep their origins through edits, and are found by them.
    fn land(
        &mut self,
        (operation, pointer, depth): (usize, &Node, usize),
        list: &Node,
        index: usize,
        path: &FieldPath,
    ) {
        let element = &list.items()[index];
        let own = self
            .lists
            .iter()
            .rposition(|it| it.list.origin == list.origin);
        let noted = self.noted.as_ref().filter(|_| own.is_none());
        let noted = noted.and_then(|it| it.elements.get(&(list.origin, element.origin)));
        let (earlier, list, indexed, position, element) = match noted {
            Some(Place {
                patch,
                list,
                indexed,
                position,
            }) => {
                let element = &indexed.list.items()[*position];
                (
                    self.number - patch,
                    *list,
                    indexed.clone(),
                    Some(*position),
                    element.clone(),
                )
            }
            None => {
                let number = own.unwrap_or_else(|| self.note(list, element, path));
                let items = self.lists[number].list.items();
                let is_it = |item: &Node| item.origin == element.origin;
                let unmoved = items.get(index).is_some_and(is_it).then_some(index);
                let position = unmoved.or_else(|| items.iter().position(is_it));
                (
                    0,
                    number,
                    self.lists[number].clone(),
                    position,
                    element.clone(),
                )
            }
        };
        self.landings.push(Landing {
            operation,
            pointer: pointer.clone(),
            depth,
            index,
            earlier,
            list,
            indexed,
            position,
            element,
        });
    }

    /// An element that a large list has gained since it was noted stands in a list by itself.
    fn note(&mut self, list: &Node, element: &Node, path: &FieldPath) -> usize {
        let is_known = self
            .noted
            .as_ref()
            .is_some_and(|it| it.lists.contains(&list.origin));
        let mut values = 0;
        let copy = if is_known {
            Node::seq(vec![element.clone()], Origin::NONE)
        } else {
            list.walk(&mut |_| values += 1);
            list.clone()
        };
        let (number, path) = (self.lists.len(), path.clone());
        let indexed = Arc::new(Indexed { path, list: copy });
        if is_known || values > MOST_VALUES {
            let noted = self.noted.get_or_insert_default();
            noted.lists.insert(list.origin);
            for (position, item) in indexed.list.items().iter().enumerate() {
                let place = Place {
                    patch: self.number,
                    list: number,
                    indexed: indexed.clone(),
                    position,
                };
                noted.elements.insert((list.origin, item.origin), place);
            }
        }
        self.lists.push(indexed);
        number
    }
}
