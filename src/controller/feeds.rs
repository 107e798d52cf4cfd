//! The sources of an Overlay, and which of them it has in common with another.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use crate::api::{Overlay, Source, SourceStatus};
use crate::render::Slot;

/// The remote revisions that an Overlay follows, whichever paths it reads from them. As hashes,
/// since a shard keeps these for the Overlays of all others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Feeds(Arc<[Feed]>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Feed {
    address: u64,
    /// The last that was read.
    revision: Option<u64>,
}

impl Feeds {
    /// As far as the status tells.
    pub fn recorded(overlay: &Overlay) -> Self {
        let status = overlay.status.as_ref();
        Self::of(overlay, status.map_or(&[], |it| &it.sources))
    }

    pub fn of(overlay: &Overlay, read: &[SourceStatus]) -> Self {
        let feed = |(slot, source): (Slot, &Source)| {
            let address = match &source.flux {
                Some(flux) => hash((&overlay.metadata.namespace, flux.kind, &flux.name)),
                None => hash((
                    source.url()?,
                    source.git.as_ref().map(|git| &git.reference),
                    source.oci.as_ref().map(|oci| &oci.reference),
                )),
            };
            let name = slot_name(slot);
            let found = read.iter().find(|it| it.name == name);
            let revision = found.map(|it| hash(&it.revision));
            Some(Feed { address, revision })
        };
        Self(slots(overlay).into_iter().filter_map(feed).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn overlap(&self, other: &Self) -> bool {
        self.in_common(other).next().is_some()
    }

    /// Whether the two last read different revisions of one source.
    pub fn diverge(&self, other: &Self) -> bool {
        self.in_common(other)
            .any(|(ours, theirs)| ours.revision != theirs.revision)
    }

    fn in_common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Feed, &'a Feed)> {
        let pairs = self.0.iter();
        let pairs = pairs.flat_map(|ours| other.0.iter().map(move |theirs| (ours, theirs)));
        pairs.filter(|(ours, theirs)| ours.address == theirs.address)
    }
}

pub fn slots(overlay: &Overlay) -> Vec<(Slot, &Source)> {
    let bases = overlay.spec.bases.iter().enumerate();
    let patches = overlay.spec.patches.iter().enumerate();
    bases
        .map(|(at, base)| (Slot::Base(at), base))
        .chain(patches.map(|(at, patch)| (Slot::Patch(at), &patch.source)))
        .collect()
}

/// As in `status.sources`.
pub fn slot_name(slot: Slot) -> String {
    slot.to_string().replacen("spec.", "", 1)
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
