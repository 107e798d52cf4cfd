//! What one Overlay needs to know of the others: the fleet has this shard's, the census the rest.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::Context;
use super::feeds::Feeds;
use super::fleet::Address;
use super::heir::Heir;
use super::tracked::Tracked;

impl Context {
    /// Those of this shard.
    pub(super) fn local_heirs(
        &self,
        of: &Tracked,
        chosen: impl Fn(&Heir) -> bool,
    ) -> Vec<(Arc<Tracked>, Heir)> {
        let others = self.fleet.others(&of.owner).into_iter();
        let heirs = others.filter_map(|it| Some((it.clone(), it.as_heir(&self.options)?)));
        heirs.filter(|(_, heir)| chosen(heir)).collect()
    }

    /// Those of other shards.
    pub(super) fn foreign_heirs(&self, chosen: impl Fn(&Heir) -> bool) -> Vec<Heir> {
        self.only_foreign(self.census.heirs(chosen))
    }

    /// Those whose shard, another one, has yet to answer an edit that came in the last `span`.
    pub(super) fn foreign_heirs_edited_within(&self, span: Duration) -> Vec<Heir> {
        self.only_foreign(self.census.edited_within(span))
    }

    fn only_foreign(&self, mut heirs: Vec<Heir>) -> Vec<Heir> {
        heirs.retain(|heir| self.fleet.get(&heir.address).is_none());
        heirs
    }

    /// Makes this shard's Overlays poll, if they may not have seen what these `feeds` have.
    pub(super) fn pass_on_poll_request(&self, feeds: &Feeds, request: Timestamp) {
        let mut behind = self.fleet.all();
        behind.retain(|other| {
            let heir = other.as_heir(&self.options);
            heir.is_some_and(|it| it.has_yet_to_poll(feeds, Some(request)))
        });
        if !behind.is_empty() {
            self.fetcher.expire();
        }
        behind.iter().for_each(|other| other.ask_to_poll(request));
    }

    /// Whether the watches have told of every change of an Overlay that came before this one's.
    pub(super) fn knows_all_overlays(&self, before: &Tracked) -> bool {
        let address = Address::of(&before.owner);
        let generation = before.overlay().metadata.generation;
        !self.fleet.is_listing()
            && (self.options.watch_selector.is_none()
                || self.census.has_reached(&address, generation))
    }

    /// Whether this Overlay surely does not exist, in any shard.
    pub(super) fn is_absent(&self, address: &Address, asker: &Tracked) -> bool {
        let watched = self.options.watch_namespace.as_deref();
        watched.is_none_or(|it| it == address.namespace())
            && self.knows_all_overlays(asker)
            && self.fleet.get(address).is_none()
            && !self.census.has(address)
    }
}
