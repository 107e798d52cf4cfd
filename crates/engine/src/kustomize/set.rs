//! The objects of one layer, in order, and the index that finds them by any name they have had.

use std::cell::{Cell, OnceCell};

use rustc_hash::FxHashMap;

use super::id::Id;
use super::image_index::ImageIndex;
use super::index::{Candidates, Index, Trait};
use super::resource::{Cause, Objects, Resource};
use crate::doc::{Conflict, Node, Origin, Reason, Session, Text};

/// How many failed searches in one layer get a hint. Each costs a look at every object.
const MOST_HINTS: usize = 100;
/// A search among more objects than this is slow, and after this many of them an [`Index`] pays.
const FEW: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// A deleted object keeps its place until [`Self::into_vec`], so that positions stay valid.
    items: Objects,
    by_name: OnceCell<FxHashMap<Text, Vec<usize>>>,
    index: OnceCell<Index>,
    images: Option<ImageIndex>,
    slow_searches: Cell<usize>,
    /// How many objects searches have been left to look at, since [`Self::take_looks`].
    looks: Cell<usize>,
    /// Since the last check for two objects of one identity: whether any may have got a new one, and
    /// else which have.
    unchecked: bool,
    renamed: Vec<usize>,
    hints: Cell<usize>,
}

impl Resources {
    pub fn push(&mut self, resource: Box<Resource>) {
        self.items.push(resource);
        self.note_new_id(self.items.len() - 1);
        self.note_change(self.items.len() - 1);
    }

    pub fn extend(&mut self, resources: Objects) {
        if self.items.is_empty() {
            *self = Self {
                items: resources,
                unchecked: true,
                ..Self::default()
            };
        } else {
            resources
                .into_iter()
                .for_each(|resource| self.push(resource));
        }
    }

    pub fn into_vec(mut self) -> Objects {
        self.items.retain(|resource| !resource.is_deleted());
        self.items
    }

    /// Each object with its position.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.items
            .iter()
            .map(Box::as_ref)
            .enumerate()
            .filter(|(_, resource)| !resource.is_deleted())
    }

    /// For steps that visit every object, and may rename any.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Resource> {
        self.by_name.take();
        self.index.take();
        self.images.take();
        self.slow_searches.take();
        self.unchecked = true;
        self.items
            .iter_mut()
            .map(Box::as_mut)
            .filter(|resource| !resource.is_deleted())
    }

    /// The objects that have or had this name, in order.
    pub fn named(&self, name: &str) -> impl Iterator<Item = (usize, &Resource)> {
        self.at(self.positions_named(name).iter().copied())
    }

    fn positions_named(&self, name: &str) -> &[usize] {
        let index = self.by_name.get_or_init(|| {
            let mut index = FxHashMap::default();
            self.iter()
                .for_each(|(position, resource)| add_names(&mut index, position, resource));
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }

    fn at(
        &self,
        positions: impl IntoIterator<Item = usize>,
    ) -> impl Iterator<Item = (usize, &Resource)> {
        let found = positions
            .into_iter()
            .map(|position| (position, &self[position]));
        found.filter(|(_, resource)| !resource.is_deleted())
    }

    /// The objects, in order, among which a search will find all that it can: those that have or had
    /// this name, or those that `narrow` leaves.
    pub fn candidates<'a>(
        &'a self,
        name: Option<&str>,
        narrow: impl FnOnce(&'a Index) -> Option<Candidates<'a>>,
    ) -> impl Iterator<Item = (usize, &'a Resource)> {
        let named = name.map(|name| self.positions_named(name));
        let index = self
            .is_index_due(named.map_or(self.items.len(), <[_]>::len), FEW)
            .then(|| {
                self.index.get_or_init(|| {
                    let mut index = Index::default();
                    self.iter()
                        .for_each(|(position, it)| index.add(position, it));
                    index
                })
            });
        let positions = match index.filter(|it| it.is_complete()).and_then(narrow) {
            Some(lists) => {
                let mut positions = lists.concat();
                positions.sort_unstable();
                positions.dedup();
                positions
            }
            None => named.map_or_else(|| Vec::from_iter(0..self.items.len()), <[_]>::to_vec),
        };
        self.looks.set(self.looks.get() + positions.len());
        self.at(positions)
    }

    /// The positions, in order, of the objects that may have an image of one of these names. `None`
    /// if any may.
    pub fn with_images<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> Option<Vec<usize>> {
        // A walk through every object is so slow that the second pays for the index.
        self.is_index_due(self.items.len(), 0).then_some(())?;
        let images = self.images.get_or_insert_with(|| {
            let mut images = ImageIndex::default();
            images.stale.extend(0..self.items.len());
            images
        });
        images.refresh(&self.items);
        let mut positions = names
            .map(|it| images.named(it))
            .collect::<Option<Vec<_>>>()?
            .concat();
        positions.sort_unstable();
        positions.dedup();
        positions.retain(|it| !self.items[*it].is_deleted());
        Some(positions)
    }

    /// Takes note of a search among `count` objects. An index is due `after` so many slow ones.
    fn is_index_due(&self, count: usize, after: usize) -> bool {
        count > FEW && self.slow_searches.replace(self.slow_searches.get() + 1) > after
    }

    pub fn take_looks(&self) -> usize {
        self.looks.take()
    }

    /// The objects that have or had this identity.
    pub fn known_as(&self, id: &Id) -> Vec<usize> {
        let fits = |resource: &Resource| resource.ids().any(|known| known == id);
        self.candidates(Some(&id.name), |index| {
            Some(vec![index.with(Trait::Place(&id.name, id.scope()))])
        })
        .filter(|(_, it)| fits(it))
        .map(|(position, _)| position)
        .collect()
    }

    pub fn may_hint(&self) -> bool {
        self.hints.replace(self.hints.get() + 1) < MOST_HINTS
    }

    pub fn update<T>(&mut self, position: usize, change: impl FnOnce(&mut Resource) -> T) -> T {
        let resource = &mut self.items[position];
        let before = resource.id.clone();
        let result = change(resource);
        if resource.id != before {
            self.note_new_id(position);
        }
        self.note_change(position);
        result
    }

    pub fn edit<T>(
        &mut self,
        position: usize,
        cause: Cause,
        change: impl FnOnce(&mut Node) -> T,
    ) -> T {
        self.update(position, |resource| resource.edit(cause, change))
    }

    /// Reports and drops each object whose identity an earlier one has. `renamed_at` is the step
    /// that brought them together, if one did.
    pub fn check_unique(&mut self, renamed_at: Option<Origin>, session: &mut Session) {
        let renamed = std::mem::take(&mut self.renamed);
        let is_alone = |position: &usize| self.known_as(&self.items[*position].id).len() < 2;
        let is_sure = !self.unchecked
            && renamed.len() * FEW <= self.items.len()
            && renamed.iter().all(is_alone);
        self.unchecked = false;
        if is_sure || self.items.len() < 2 {
            return;
        }
        let mut seen = FxHashMap::with_capacity_and_hasher(self.items.len(), Default::default());
        let mut repeats = Vec::new();
        for (position, resource) in self.iter() {
            let first: &Resource = seen.entry(&resource.id).or_insert(resource);
            if !std::ptr::eq(first, resource) {
                session.report(duplicate(first, resource, renamed_at, session));
                repeats.push(position);
            }
        }
        for position in repeats {
            self.items[position].node = Node::default();
        }
    }

    fn note_change(&mut self, position: usize) {
        if let Some(index) = self.index.get_mut() {
            index.add(position, &self.items[position]);
        }
        if let Some(images) = &mut self.images {
            images.stale.insert(position);
        }
    }

    fn note_new_id(&mut self, position: usize) {
        self.renamed.extend((!self.unchecked).then_some(position));
        if let Some(index) = self.by_name.get_mut() {
            add_names(index, position, &self.items[position]);
        }
    }
}

impl std::ops::Index<usize> for Resources {
    type Output = Resource;

    fn index(&self, position: usize) -> &Resource {
        &self.items[position]
    }
}

fn add_names(index: &mut FxHashMap<Text, Vec<usize>>, position: usize, resource: &Resource) {
    for id in resource.ids() {
        let positions = index.entry(id.name.clone()).or_default();
        if let Err(place) = positions.binary_search(&position) {
            positions.insert(place, position);
        }
    }
}

fn duplicate(
    first: &Resource,
    second: &Resource,
    renamed_at: Option<Origin>,
    session: &Session,
) -> Conflict {
    let id = &second.id;
    let (message, hint) = match renamed_at {
        Some(step) => (
            format!(
                "two objects become {id} through {}",
                session.sources.describe(step)
            ),
            "give one of them another name, or leave it out",
        ),
        None if session.sources.position(first.node.origin)
            == session.sources.position(second.node.origin) =>
        {
            (
                format!("{id} is included twice"),
                "include it once, or give each copy its own `namespace` or `namePrefix`",
            )
        }
        None => (
            format!("{id} is defined twice"),
            "to change the first one, move the second to `patches`; to keep both, rename one",
        ),
    };
    Conflict::error(Reason::DuplicateResource, second.node.origin, message)
        .on(id.object())
        .against(first.node.origin)
        .with_hint(hint)
}
