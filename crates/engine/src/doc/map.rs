//! A map that keeps its keys in order. Most are small, so lookup is a scan.

use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::{Node, Origin, Text};

#[derive(Debug, Default)]
pub struct Map {
    entries: Vec<Entry>,
    /// Of a large map that is being edited key by key.
    index: Option<Box<Index>>,
}

#[derive(Debug)]
struct Index {
    positions: FxHashMap<Text, usize>,
    /// The positions that have been edited, so that a shadow need not look at the others.
    log: Vec<usize>,
    log_number: u64,
    /// Of a shadow: how far it has followed the log of another map.
    follows: Option<Mark>,
}

/// The number of a log, and a length of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark(u64, usize);

impl Index {
    #[cold]
    fn of(entries: &[Entry]) -> Box<Self> {
        Box::new(Self {
            positions: entries.iter().map(|it| it.key.clone()).zip(0..).collect(),
            log: Vec::new(),
            log_number: new_log_number(),
            follows: None,
        })
    }

    #[cold]
    fn position(&self, key: &str) -> Option<usize> {
        self.positions.get(key).copied()
    }

    #[cold]
    fn note_edit(&mut self, position: usize) {
        if self.log.len() > self.positions.len() {
            (self.log, self.log_number) = (Vec::new(), new_log_number());
        }
        self.log.push(position);
    }
}

fn new_log_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// From this many keys on, an edit leaves an index for the next one.
const INDEXED_FROM: usize = 128;

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Text,
    pub key_origin: Origin,
    pub node: Node,
}

impl Entry {
    /// An entry whose key comes from the same place as its value.
    pub fn new(key: impl Into<Text>, node: Node) -> Self {
        Self {
            key: key.into(),
            key_origin: node.origin,
            node,
        }
    }
}

impl Map {
    /// Past this many keys, work that looks up every key builds an index first.
    pub const SCAN_LIMIT: usize = 16;

    /// Most keys that are asked for are constants, which once inlined are compared with no call.
    #[inline(always)]
    pub(super) fn position(&self, key: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.position(key),
            None => self.entries.iter().position(|entry| entry.key == key),
        }
    }

    fn index_if_large(&mut self) {
        if self.len() >= INDEXED_FROM && self.index.is_none() {
            self.index = Some(Index::of(&self.entries));
        }
    }

    fn position_to_edit(&mut self, key: &str) -> Option<usize> {
        self.index_if_large();
        self.position(key)
    }

    #[inline]
    pub(super) fn value_mut(&mut self, position: usize) -> &mut Node {
        self.index_if_large();
        if let Some(index) = &mut self.index {
            index.note_edit(position);
        }
        &mut self.entries[position].node
    }

    #[inline(always)]
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.get(self.position(key)?)
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.node)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        let position = self.position_to_edit(key)?;
        Some(self.value_mut(position))
    }

    /// Sets a key in place, or appends it. Returns the value that it had.
    pub fn insert(&mut self, key: impl Into<Text>, node: Node) -> Option<Node> {
        self.put(Entry::new(key, node))
    }

    /// As [`Self::insert`], for a key that has a place of its own.
    pub fn put(&mut self, entry: Entry) -> Option<Node> {
        if let Some(old) = self.get_mut(&entry.key) {
            return Some(std::mem::replace(old, entry.node));
        }
        if let Some(index) = &mut self.index {
            index
                .positions
                .insert(entry.key.clone(), self.entries.len());
            index.note_edit(self.entries.len());
        }
        // Most maps that gain a key gain few, and doubling each would waste more than it saves.
        if self.entries.len() == self.entries.capacity() && self.len() < Self::SCAN_LIMIT {
            self.entries.reserve_exact(2);
        }
        self.entries.push(entry);
        None
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let position = self.position(key)?;
        Some((**self).remove(position).node)
    }

    /// As [`Self::remove`], but quick in a large map, since the last entry fills the gap.
    pub fn swap_remove(&mut self, key: &str) -> Option<Node> {
        let position = self.position_to_edit(key)?;
        let removed = self.entries.swap_remove(position);
        if let Some(index) = &mut self.index {
            index.note_edit(position);
            index.positions.remove(key);
            index.positions.extend(
                self.entries
                    .get(position)
                    .map(|it| (it.key.clone(), position)),
            );
        }
        Some(removed.node)
    }

    /// Sets a key to what `edit` makes of its value, or removes it. A new key has the place `by`.
    pub fn edit(&mut self, key: &str, by: Origin, edit: impl FnOnce(Option<Node>) -> Option<Node>) {
        let is_large = self.len() >= INDEXED_FROM;
        let Some(value) = self.get_mut(key) else {
            if let Some(node) = edit(None) {
                self.put(Entry {
                    key: key.into(),
                    key_origin: by,
                    node,
                });
            }
            return;
        };
        match edit(Some(std::mem::take(value))) {
            Some(node) => *value = node,
            None if is_large => drop(self.swap_remove(key)),
            None => drop(self.remove(key)),
        }
    }

    /// In order, each position at which this may differ from its shadow, and where that has the key.
    pub(crate) fn changes_from(&self, shadow: &Self) -> Vec<(usize, Option<usize>)> {
        let follows = shadow.index.as_ref().and_then(|it| it.follows);
        let mut positions = match (&self.index, follows) {
            (Some(index), Some(Mark(number, done))) if number == index.log_number => {
                index.log[done..].to_vec()
            }
            _ => Vec::from_iter(0..self.len()),
        };
        positions.sort_unstable();
        positions.dedup();
        let mut index = None;
        let change = |position: usize| {
            let new = self.entries.get(position)?;
            let from = match shadow.entries.get(position).filter(|it| it.key == new.key) {
                Some(old) if old.node.is(&new.node) => return None,
                Some(_) => Some(position),
                None if shadow.index.is_some() || shadow.len() <= Self::SCAN_LIMIT => {
                    shadow.position(&new.key)
                }
                None => index
                    .get_or_insert_with(|| Index::of(shadow))
                    .position(&new.key),
            };
            Some((position, from))
        };
        positions.into_iter().filter_map(change).collect()
    }

    pub(super) fn mark(&self) -> Option<Mark> {
        let index = self.index.as_ref()?;
        Some(Mark(index.log_number, index.log.len()))
    }

    /// Sets a shadow's length and, in order, some of its entries. It then `follows` that far.
    pub(super) fn overwrite(
        &mut self,
        length: usize,
        entries: Vec<(usize, Entry)>,
        follows: Option<Mark>,
    ) {
        if self.index.is_none() && (follows.is_some() || length >= INDEXED_FROM) {
            self.index = Some(Index::of(&self.entries));
        }
        if let Some(index) = &mut self.index {
            let vacated = entries
                .iter()
                .map(|it| it.0)
                .chain(length..self.entries.len());
            for old in vacated.filter_map(|it| self.entries.get(it)) {
                index.positions.remove(&old.key);
            }
            index.positions.extend(
                entries
                    .iter()
                    .map(|(position, it)| (it.key.clone(), *position)),
            );
            index.follows = follows;
        }
        self.entries.truncate(length);
        for (position, entry) in entries {
            match self.entries.get_mut(position) {
                Some(old) => *old = entry,
                None => self.entries.push(entry),
            }
        }
    }

    /// The entries by key, bytewise.
    pub fn sorted(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        entries
    }
}

/// The entries themselves. Whoever pushes one sees to it that its key is new.
impl std::ops::Deref for Map {
    type Target = Vec<Entry>;

    fn deref(&self) -> &Vec<Entry> {
        &self.entries
    }
}

impl std::ops::DerefMut for Map {
    fn deref_mut(&mut self) -> &mut Vec<Entry> {
        self.index = None;
        &mut self.entries
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = &'a Entry;
    type IntoIter = std::slice::Iter<'a, Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.iter()
    }
}

/// The keys must differ.
impl From<Vec<Entry>> for Map {
    fn from(entries: Vec<Entry>) -> Self {
        Self {
            entries,
            index: None,
        }
    }
}

impl FromIterator<Entry> for Map {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Vec::from_iter(entries).into()
    }
}

impl Clone for Map {
    fn clone(&self) -> Self {
        self.entries.clone().into()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if self.len() <= Self::SCAN_LIMIT {
            return self
                .iter()
                .all(|entry| other.get(&entry.key) == Some(&entry.node));
        }
        let mut pairs = self.sorted().into_iter().zip(other.sorted());
        pairs.all(|(left, right)| left.key == right.key && left.node == right.node)
    }
}
