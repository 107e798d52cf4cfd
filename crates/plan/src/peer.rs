//! What one Overlay knows of another: a short summary of its spec and status.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::SystemTime;

use crate::{ObjectKey, Owner};

/// An Overlay, of any shard, that may take objects over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Peer {
    pub name: Owner,
    /// It is not confined to its namespace.
    pub has_account: bool,
    /// One that has never had a status may belong to no shard, and then will never answer.
    pub is_served: bool,
    /// Since when it has had a spec that its status does not answer.
    pub edited_at: Option<SystemTime>,
    /// The resourceVersion that it read of each ConfigMap, Secret and Flux source; 0 for none.
    pub inputs: Vec<(ObjectKey, u64)>,
    pub revisions: Revisions,
    pub claims: Claims,
    /// It wants more than its status had room for.
    pub are_claims_cut: bool,
    /// Since when its claims may lack something, and why.
    pub unread: Option<(SystemTime, Gap)>,
}

impl Peer {
    /// The two are in one namespace, or follow one ref.
    pub fn is_beside(&self, namespace: &str, revisions: &Revisions) -> bool {
        self.name.namespace == namespace || self.revisions.share_a_ref(revisions)
    }
}

/// Why a peer's claims may lack something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    /// Its input is at fault, so trying again will not help.
    Broken,
    /// It tries again to read its input.
    Retrying,
    /// It has yet to write the Overlays that it renders.
    Children,
}

/// A peer, with what this controller knows beside its status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Standing {
    pub peer: Arc<Peer>,
    /// When the watch last delivered a change of that.
    pub news_at: Option<SystemTime>,
    /// This controller serves it, and so has it fetch when another Overlay marks an object.
    pub is_local: bool,
    /// It is local, and has news that its status does not show yet.
    pub is_reading: bool,
    /// It has been seen to be current since the mark. Busy peers may never all be so at once.
    pub was_current: bool,
    /// It is the owner's parent, and in a rollout: the new owner's turn may be yet to come.
    pub is_rolling_out: bool,
    /// It has left the owner's render itself.
    pub is_leaving: bool,
    /// The objects that it claims, and that its account may not write.
    pub forbidden: Claims,
}

/// The objects that an Overlay wants. As hashes, since each controller keeps those of all Overlays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claims(Box<[u64]>);

impl Claims {
    pub fn contains(&self, id: &ObjectKey) -> bool {
        self.0.binary_search(&hash(id)).is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn overlap(&self, other: &Self) -> bool {
        self.0.iter().any(|it| other.0.binary_search(it).is_ok())
    }
}

impl FromIterator<ObjectKey> for Claims {
    fn from_iter<I: IntoIterator<Item = ObjectKey>>(ids: I) -> Self {
        let mut hashes = Vec::from_iter(ids.into_iter().map(hash));
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into())
    }
}

/// The refs that an Overlay follows, and where it found them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Revisions {
    refs: Box<[Ref]>,
    /// Those that the spec names, which is all that is known before they have been read.
    repositories: Box<[u64]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Ref {
    name: u64,
    /// `None` if it can't be read now.
    revision: Option<u64>,
}

impl Revisions {
    /// Each ref by its full name, with its commit or digest.
    pub fn new<'a>(
        refs: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
        repositories: impl IntoIterator<Item = String>,
    ) -> Self {
        let refs = refs.into_iter().map(|(name, revision)| Ref {
            name: hash(name),
            revision: revision.map(hash),
        });
        Self {
            refs: refs.collect(),
            repositories: repositories.into_iter().map(hash).collect(),
        }
    }

    pub fn has_refs(&self) -> bool {
        !self.refs.is_empty()
    }

    pub fn share_a_ref(&self, other: &Self) -> bool {
        self.in_common(other).next().is_some()
    }

    pub fn share_a_repository(&self, other: &Self) -> bool {
        self.repositories
            .iter()
            .any(|it| other.repositories.contains(it))
    }

    /// Whether the two are at different revisions of one ref.
    pub fn differ(&self, other: &Self) -> bool {
        self.in_common(other)
            .any(|pair| matches!(pair, (Some(ours), Some(theirs)) if ours != theirs))
    }

    /// Whether `other` is at the same revision of each ref that the two have in common.
    pub fn agree(&self, other: &Self) -> bool {
        self.in_common(other)
            .all(|(ours, theirs)| ours.is_some() && ours == theirs)
    }

    /// Whether `other`, by having just read them, shows that all of these are up to date.
    pub fn are_vouched_for_by(&self, other: &Self) -> bool {
        self.refs
            .iter()
            .all(|it| it.revision.is_some() && other.refs.contains(it))
    }

    fn in_common<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Option<u64>, Option<u64>)> {
        self.refs.iter().flat_map(|ours| {
            let same = other.refs.iter().filter(|theirs| theirs.name == ours.name);
            same.map(|theirs| (ours.revision, theirs.revision))
        })
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
