//! What one edit did to a node, at a cost that does not grow with what it left alone.
//!
//! A clone from before each edit would make the edit copy every map and list on its way. A shadow
//! is cloned once, and then follows by having the same edits made in its own copies.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::map::Mark;
use super::{Entry, Map, Node, Origin, Text, Value};

#[derive(Clone, Debug, Default)]
pub enum Delta {
    #[default]
    Nothing,
    Whole(Node),
    /// The new length, the entries that are not as they were, and what became of each one's value.
    Map(usize, Vec<Slot>, Vec<Delta>),
    /// Likewise, with a part for each [`Piece::Edited`].
    List(Splice, Vec<Delta>),
}

#[derive(Clone, Debug)]
pub struct Slot {
    key: Text,
    key_origin: Origin,
    from: Option<usize>,
    to: usize,
}

/// The pieces that take the place of a range of a list.
#[derive(Clone, Debug)]
pub struct Splice {
    pub range: Range<usize>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Kept(Range<usize>),
    /// A new element comes from nowhere.
    Edited {
        from: Option<usize>,
        to: usize,
    },
}

impl Delta {
    /// Makes `shadow` equal to `new`. Returns how, and whether the data differed or only origins did.
    pub fn catch_up(shadow: &mut Node, new: &Node) -> (Self, bool) {
        if shadow.is(new) {
            return (Self::Nothing, false);
        }
        let (mut parts, mut differs, mut is_apart) = (Vec::new(), false, false);
        let mut part = |old: &mut Node, new: &Node| {
            let (delta, is_different) = Self::catch_up(old, new);
            (differs, is_apart) = (differs || is_different, is_apart || !old.is(new));
            parts.push(delta);
        };
        let is_edited = |parts: &[Self]| parts.iter().any(|it| !matches!(it, Self::Nothing));
        let delta = match (&mut shadow.value, &new.value) {
            (Value::Map(old), Value::Map(map)) if shadow.origin == new.origin => {
                let slot = |(to, from): (usize, _)| Slot {
                    key: map[to].key.clone(),
                    key_origin: map[to].key_origin,
                    from,
                    to,
                };
                let slots = Vec::from_iter(map.changes_from(old).into_iter().map(slot));
                let has_other_keys =
                    old.len() != map.len() || slots.iter().any(|it| it.from.is_none());
                let is_moved = slots.iter().any(|it| it.from != Some(it.to));
                let (old, mark) = (Arc::make_mut(old), map.mark());
                edit_map(old, map.len(), &slots, mark, |it, to| {
                    part(it, &map[to].node)
                });
                // A large map that is shared again would be copied by its next edit.
                (differs, is_apart) = (differs || has_other_keys, is_apart || mark.is_some());
                (has_other_keys || is_moved || is_edited(&parts))
                    .then(|| Self::Map(map.len(), slots, parts))
            }
            (Value::Seq(old), Value::Seq(items)) if shadow.origin == new.origin => {
                let splice = Splice::between(old, items);
                let is_moved = old.len() != items.len() || !splice.is_in_place();
                let range = splice.range.clone();
                let has_other_items =
                    is_moved && (old.len() != items.len() || old[range.clone()] != items[range]);
                splice.apply(Arc::make_mut(old), |it, to| part(it, &items[to]));
                differs = if is_moved { has_other_items } else { differs };
                (is_moved || is_edited(&parts)).then_some(Self::List(splice, parts))
            }
            _ => {
                let old = std::mem::replace(shadow, new.clone());
                return (Self::Whole(new.clone()), old != *new);
            }
        };
        if delta.is_none() && !is_apart {
            *shadow = new.clone();
        }
        (delta.unwrap_or_default(), differs)
    }

    /// Does to `node` what was done to the shadow.
    pub fn apply(&self, node: &mut Node) {
        let mut parts = self.parts().iter();
        let part = |node: &mut Node, _| parts.next().unwrap_or(&Self::Nothing).apply(node);
        match (self, &mut node.value) {
            (Self::Whole(new), _) => *node = new.clone(),
            (Self::Map(length, slots, _), Value::Map(map)) => {
                edit_map(Arc::make_mut(map), *length, slots, None, part);
            }
            (Self::List(splice, _), Value::Seq(items)) => splice.apply(Arc::make_mut(items), part),
            _ => {}
        }
    }

    /// Visits each node that it brings in whole.
    pub fn each_new<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        match self {
            Self::Whole(node) => visit(node),
            _ => self.parts().iter().for_each(|it| it.each_new(visit)),
        }
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::Map(.., parts) | Self::List(_, parts) => parts,
            Self::Nothing | Self::Whole(_) => &[],
        }
    }
}

fn edit_map(
    map: &mut Map,
    length: usize,
    slots: &[Slot],
    mark: Option<Mark>,
    mut edit: impl FnMut(&mut Node, usize),
) {
    let entries = Vec::from_iter(slots.iter().map(|slot| {
        let mut node = slot
            .from
            .map_or_else(Node::default, |it| take(map.value_mut(it)));
        edit(&mut node, slot.to);
        let (key, key_origin) = (slot.key.clone(), slot.key_origin);
        (
            slot.to,
            Entry {
                key,
                key_origin,
                node,
            },
        )
    }));
    map.overwrite(length, entries, mark);
}

impl Splice {
    /// An element keeps its origin through edits and moves, and is known again by it.
    pub fn between(old: &[Node], new: &[Node]) -> Self {
        /// After so many searches among the old elements, an index pays.
        const FEW: usize = 8;
        let is_same = |(old, new): &(&Node, &Node)| old.is(new);
        let start = old.iter().zip(new).take_while(is_same).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let rest = ends.take_while(is_same).count();
        let range = start..old.len() - rest;

        let (mut searches, mut index) = (0..FEW, None);
        let mut search = |origin: Origin| match searches.next() {
            Some(_) => range.clone().find(|it| old[*it].origin == origin),
            None => {
                let places = range.clone().map(|it| (old[it].origin, it));
                let index = index.get_or_insert_with(|| FxHashMap::from_iter(places));
                index.get(&origin).copied()
            }
        };
        let (mut pieces, mut is_taken, mut next) = (Vec::new(), vec![false; range.len()], start);
        for (to, item) in (start..).zip(&new[start..new.len() - rest]) {
            let follows = next < range.end && old[next].origin == item.origin;
            let from = follows.then_some(next).or_else(|| search(item.origin));
            let from = from.filter(|it| !std::mem::replace(&mut is_taken[it - start], true));
            match (from.filter(|it| old[*it].is(item)), pieces.last_mut()) {
                (Some(from), Some(Piece::Kept(run))) if run.end == from => run.end += 1,
                (Some(from), _) => pieces.push(Piece::Kept(from..from + 1)),
                (None, _) => pieces.push(Piece::Edited { from, to }),
            }
            next = from.map_or(next, |it| it + 1);
        }
        Self { range, pieces }
    }

    /// The old positions of the elements that are gone, in order.
    pub fn removed(&self) -> Vec<usize> {
        let mut runs = Vec::from_iter(self.pieces.iter().filter_map(Piece::old_range));
        runs.sort_unstable_by_key(|it| it.start);
        let starts = [self.range.start]
            .into_iter()
            .chain(runs.iter().map(|it| it.end));
        let ends = runs.iter().map(|it| it.start).chain([self.range.end]);
        starts
            .zip(ends)
            .flat_map(|(start, end)| start..end)
            .collect()
    }

    fn is_in_place(&self) -> bool {
        let step = |next, piece: &Piece| {
            piece
                .old_range()
                .filter(|it| it.start == next)
                .map(|it| it.end)
        };
        self.pieces.iter().try_fold(self.range.start, step) == Some(self.range.end)
    }

    fn apply(&self, items: &mut Vec<Node>, mut edit: impl FnMut(&mut Node, usize)) {
        let mut new = Vec::new();
        for piece in &self.pieces {
            match piece {
                Piece::Kept(run) => new.extend(items[run.clone()].iter_mut().map(take)),
                Piece::Edited { from, to } => {
                    let mut node = from.map_or_else(Node::default, |it| take(&mut items[it]));
                    edit(&mut node, *to);
                    new.push(node);
                }
            }
        }
        items.splice(self.range.clone(), new);
    }
}

impl Piece {
    fn old_range(&self) -> Option<Range<usize>> {
        match self {
            Self::Kept(run) => Some(run.clone()),
            Self::Edited { from, .. } => from.map(|it| it..it + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::doc::SourceId;

    /// Two large maps and a list of maps, in which no two nodes have one origin.
    fn object(fresh: &mut impl FnMut() -> Origin) -> Node {
        let mut map = |length: usize| {
            let entries = Map::from_iter(
                (0..length).map(|it| Entry::new(format!("k{it}"), Node::string("v", fresh()))),
            );
            Node::map(entries, fresh())
        };
        let list = Node::seq((0..20).map(|_| map(2)).collect(), Origin::NONE);
        let fields = [("a", map(127)), ("b", map(200)), ("list", list)];
        Node::map(
            fields
                .into_iter()
                .map(|(key, it)| Entry::new(key, it))
                .collect(),
            Origin::NONE,
        )
    }

    fn edit(object: &mut Node, (kind, one, other): (u8, usize, usize), value: Node) -> Option<()> {
        let key = format!("k{one}");
        if kind < 6 {
            let map = object.get_mut(["a", "b"][other % 2])?.as_map_mut()?;
            match kind {
                0..3 => map.insert(key, value),
                3 | 4 => map.swap_remove(&key),
                _ => map.remove(&key),
            }?;
            return None;
        }
        let items = object.get_mut("list")?.as_seq_mut()?;
        let (one, other) = (one.checked_rem(items.len())?, other % items.len());
        match kind {
            6 => items.insert(one, value),
            7 => drop(items.remove(one)),
            8 => items.swap(one, other),
            9 => items.insert(one, items[other].clone()),
            _ => drop(items[one].as_map_mut()?.insert(key, value)),
        }
        None
    }

    fn layout(node: &Node) -> Vec<(Origin, Vec<&str>, Option<&str>)> {
        let mut all = Vec::new();
        node.walk(&mut |it| {
            all.push((it.origin, it.fields().map(|it| it.0).collect(), it.as_str()))
        });
        all
    }

    #[test]
    fn a_shadow_and_a_replay_follow_any_edits() {
        let step = prop::collection::vec((0..12_u8, 0..260_usize, 0..40_usize), 0..14);
        crate::testing::check(prop::collection::vec(step, 1..8), |steps| {
            let mut offsets = 1..;
            let mut fresh = || SourceId::default().at(offsets.next().unwrap());
            let mut node = object(&mut fresh);
            let (mut shadow, mut replayed) = (node.clone(), node.clone());
            for edits in steps {
                let before = node.to_string();
                let before = Node::from_json(&serde_json::from_str(&before).unwrap(), Origin::NONE);
                for it in edits {
                    edit(&mut node, it, Node::string(["v", "w"][it.2 / 20], fresh()));
                }
                let (delta, differs) = Delta::catch_up(&mut shadow, &node);
                delta.apply(&mut replayed);
                assert_eq!(differs, before != node);
                for copy in [&shadow, &replayed] {
                    assert_eq!(layout(copy), layout(&node));
                    let map = copy.get("b").unwrap();
                    assert!(
                        map.fields()
                            .all(|(key, it)| std::ptr::eq(map.get(key).unwrap(), it))
                    );
                }
            }
        });
    }

    #[test]
    fn a_large_map_is_neither_copied_nor_kept_for_an_edit() {
        let mut node = object(&mut || Origin::NONE);
        let (mut shadow, mut places) = (node.clone(), Vec::new());
        for (number, field) in [1, 0, 1, 0, 0, 1].into_iter().enumerate() {
            edit(&mut node, (0, 300 + number, field), Node::default());
            let Delta::Map(_, _, parts) = Delta::catch_up(&mut shadow, &node).0 else {
                panic!("the edit was missed");
            };
            assert_eq!(parts.iter().map(|it| it.parts().len()).sum::<usize>(), 1);
            places.push(std::ptr::from_ref(node.get("b").unwrap().as_map().unwrap()));
        }
        assert!(places.iter().all(|it| *it == places[0]));
    }
}
