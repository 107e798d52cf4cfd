//! The summaries of all Overlays, as of one moment of the watch.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use smol_str::SmolStr;

use super::{Address, Delivered};
use crate::api::Reason;
use crate::clock;
use crate::controller::queue::Trigger;
use crate::controller::summary::{Step, Summary};
use crate::controller::tracked::Tracked;

#[derive(Default)]
pub struct Overlays {
    pub all: HashMap<Address, Delivered>,
    /// Those of them that have marked objects.
    pub owners: HashMap<Address, Arc<Summary>>,
    pub local: HashMap<Address, Arc<Tracked>>,
    /// For each of the owners, when a peer last left or withdrew a claim.
    pub withdrawals: HashMap<Address, SystemTime>,
    /// Those in a set with steps.
    steps: BTreeSet<(Step, Address)>,
    /// For each set of this shard, the wave that each of its Overlays is to have.
    pub waves: HashMap<Address, HashMap<SmolStr, i32>>,
}

impl Overlays {
    /// What a peer no longer wants, a third may want at a later commit. So this gives the owners
    /// that should fetch again.
    pub fn withdraw(&mut self, old: &Summary, new: &Summary) -> Vec<Address> {
        let (peer, has_left) = (&old.peer, old.takes_objects && !new.takes_objects);
        if !has_left && peer.claims == new.peer.claims {
            return Vec::new();
        }
        let is_concerned = |owner: &Summary| {
            let is_near = owner.peer.is_beside(&peer.name.namespace, &peer.revisions);
            owner.peer.name != peer.name
                && (has_left && is_near || owner.marks.overlap(&peer.claims))
        };
        let mut behind = Vec::new();
        for (address, owner) in self.owners.iter().filter(|it| is_concerned(it.1)) {
            self.withdrawals.insert(address.clone(), clock::now());
            behind.extend(owner.peer.revisions.has_refs().then(|| address.clone()));
        }
        behind.retain(|it| self.local.contains_key(it));
        behind
    }

    /// `expire` makes the next fetch of any source ask its server.
    pub fn send_fetching(&self, behind: &[Address], expire: impl FnOnce()) {
        if !behind.is_empty() {
            expire();
        }
        let local = behind.iter().filter_map(|it| self.local.get(it));
        local.for_each(|it| it.entry.wake(Trigger::Push));
    }

    pub fn note_marks(&mut self, address: &Address, summary: &Arc<Summary>) {
        if summary.marks.is_empty() {
            self.owners.remove(address);
            self.withdrawals.remove(address);
        } else {
            self.owners.insert(address.clone(), summary.clone());
        }
    }

    pub fn move_step(&mut self, address: &Address, old: &Summary, new: &Summary) {
        let entry = |it: &Summary| Some((it.step.as_deref()?.clone(), address.clone()));
        entry(old).map(|it| self.steps.remove(&it));
        self.steps.extend(entry(new));
    }

    pub fn earlier(&self, step: &Step) -> impl Iterator<Item = &Address> {
        let at = |wave| {
            (
                Step {
                    wave,
                    set: step.set.clone(),
                },
                Address::default(),
            )
        };
        let range = self.steps.range(at(i32::MIN)..at(step.wave));
        range.map(|it| &it.1)
    }

    /// Those of this shard that should fetch again, now that an Overlay has marked objects or has
    /// reached another revision. Of two at different revisions, either may be the one that is behind.
    pub fn behind(
        &self,
        address: &Address,
        old: &Summary,
        new: &Summary,
        dependants: Vec<Address>,
    ) -> Vec<Address> {
        let (peer, mut behind) = (&new.peer, Vec::new());
        let has_new_mark = new.last_mark > old.last_mark;
        let has_moved = has_new_mark
            || old.peer.revisions != peer.revisions
            || old.depends_on != new.depends_on;
        let related: Vec<_> = match new.marks.is_empty() {
            _ if !has_moved => return behind,
            // The owner of what it wants may have yet to see the commit that lets go.
            true if new.reason == Some(Reason::OwnedElsewhere) => {
                let owners = self
                    .all
                    .iter()
                    .filter(|(_, it)| it.0.peer.claims.overlap(&peer.claims));
                owners
                    .map(|(address, _)| address.clone())
                    .chain(dependants)
                    .collect()
            }
            true => self
                .owners
                .keys()
                .cloned()
                .chain(new.depends_on.iter().map(Address::of))
                .chain(new.step.iter().flat_map(|it| self.earlier(it)).cloned())
                .chain(dependants)
                .collect(),
            false => self.all.keys().cloned().collect(),
        };
        for other in related.into_iter().filter(|it| it != address) {
            let Some(theirs) = self.all.get(&other).map(|it| &it.0.peer) else {
                continue;
            };
            if theirs.revisions.differ(&peer.revisions) {
                behind.extend([other, address.clone()]);
            } else if has_new_mark
                && theirs.is_beside(&peer.name.namespace, &peer.revisions)
                && !theirs.revisions.are_vouched_for_by(&peer.revisions)
            {
                behind.push(other);
            }
        }
        behind.retain(|it| self.local.contains_key(it));
        behind
    }
}
