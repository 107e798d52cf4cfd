//! Finds objects by the names of their images, so that many `images` entries or components don't
//! each walk every object. It may name too many objects, and never too few.

use std::collections::{BTreeMap, BTreeSet};

use super::resource::Resource;

/// A pattern whose dots fit more ways than this is not worth following.
const MOST_WAYS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct ImageIndex {
    positions: BTreeMap<Vec<u8>, BTreeSet<usize>>,
    /// The objects that have changed since they were added.
    pub stale: BTreeSet<usize>,
}

impl ImageIndex {
    pub fn refresh(&mut self, resources: &[Box<Resource>]) {
        for position in std::mem::take(&mut self.stale) {
            resources[position].node.walk(&mut |node| {
                let images = node
                    .fields()
                    .filter(|it| matches!(it.0, "image" | "reference"));
                for image in images.filter_map(|it| it.1.as_str()) {
                    // Its name ends at one of the signs in `:TAG@sha256:DIGEST`, or with it.
                    let signs = image.rmatch_indices([':', '@']).take(3);
                    for end in signs.map(|it| it.0).chain([image.len()]) {
                        let name = image[..end].into();
                        self.positions.entry(name).or_default().insert(position);
                    }
                }
            });
        }
    }

    /// Those with an image of this name, in which a dot stands for any character.
    pub fn named(&self, name: &str) -> Option<Vec<usize>> {
        let mut ways = vec![Vec::new()];
        for (count, part) in name.split('.').enumerate() {
            if count > 0 {
                ways = Vec::from_iter(ways.iter().flat_map(|it| self.one_byte_longer(it)));
                (ways.len() <= MOST_WAYS).then_some(())?;
            }
            ways.iter_mut().for_each(|it| it.extend(part.bytes()));
        }
        let found = ways.iter().filter_map(|it| self.positions.get(it));
        Some(found.flatten().copied().collect())
    }

    /// Each way in which some name goes on from `start`.
    fn one_byte_longer(&self, start: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let from = move |byte: u8| {
            let (name, _) = self.positions.range([start, &[byte]].concat()..).next()?;
            name.strip_prefix(start)?.first().copied()
        };
        let bytes = std::iter::successors(from(0), move |byte| from(byte.checked_add(1)?));
        bytes.map(move |byte| [start, &[byte]].concat())
    }
}
