//! All the Overlays that this controller serves, and which of them read what.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use smol_str::SmolStr;
use tokio::sync::watch;

use super::cause::Cause;
use super::lock;
use super::tracked::Tracked;
use crate::cluster::{ObjectKey, Owner};

/// An Overlay as the labels on its objects name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    namespace: SmolStr,
    name_label: SmolStr,
}

impl Address {
    pub fn new(namespace: &str, name_label: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name_label: name_label.into(),
        }
    }

    pub fn of(owner: &Owner) -> Self {
        Self::new(&owner.namespace, &owner.name_label())
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.namespace, self.name_label)
    }
}

/// Something whose change wakes the Overlays that follow it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Object(ObjectKey),
    /// The CRDs of an API group.
    Group(SmolStr),
    /// A remote source or base, by URL.
    Remote(String),
    /// That an object's owner offers, releases or deletes it.
    Vacancy(ObjectKey),
    /// What an Overlay claims or may want.
    Wishes(Address),
}

#[derive(Default)]
pub struct Fleet {
    /// A list of the Overlays is under way, so some may be missing or out of date.
    listing: watch::Sender<bool>,
    overlays: Mutex<HashMap<Address, Arc<Tracked>>>,
    /// With the resourceVersion that the follower last read, or 0.
    followers: Mutex<BTreeMap<(Topic, Address), u64>>,
}

impl Fleet {
    pub fn is_listing(&self) -> bool {
        *self.listing.borrow()
    }

    pub fn set_listing(&self, listing: bool) {
        self.listing.send_replace(listing);
    }

    pub async fn listed(&self) {
        self.listing
            .subscribe()
            .wait_for(|listing| !listing)
            .await
            .ok();
    }

    pub fn get(&self, address: &Address) -> Option<Arc<Tracked>> {
        lock(&self.overlays).get(address).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Tracked>> {
        lock(&self.overlays).values().cloned().collect()
    }

    pub fn others(&self, than: &Owner) -> Vec<Arc<Tracked>> {
        let mut all = self.all();
        all.retain(|other| other.owner != *than);
        all
    }

    pub fn insert(&self, tracked: Arc<Tracked>) -> Option<Arc<Tracked>> {
        lock(&self.overlays).insert(Address::of(&tracked.owner), tracked)
    }

    /// Removes the Overlay, unless one of the same name has taken its place.
    pub fn remove(&self, tracked: &Arc<Tracked>) {
        let (mut overlays, address) = (lock(&self.overlays), Address::of(&tracked.owner));
        if overlays
            .get(&address)
            .is_some_and(|found| Arc::ptr_eq(found, tracked))
        {
            overlays.remove(&address);
        }
        drop(overlays);
        self.wishes_changed(address);
    }

    pub fn follow(&self, follower: &Address, topic: Topic, version_read: u64) {
        let mut followers = lock(&self.followers);
        let known = followers.entry((topic, follower.clone())).or_default();
        *known = version_read.max(*known);
    }

    pub fn unfollow(&self, follower: &Address, topic: Topic) {
        lock(&self.followers).remove(&(topic, follower.clone()));
    }

    /// Wakes the followers who have not read this version yet.
    pub fn changed(&self, topic: &Topic, version: u64, cause: Cause) {
        let followers = lock(&self.followers);
        let all = followers.range((topic.clone(), Address::default())..);
        let behind = all
            .take_while(|((found, _), _)| found == topic)
            .filter(|(_, read)| **read < version);
        behind.for_each(|((_, follower), _)| self.wake(follower, cause));
    }

    pub fn wishes_changed(&self, of: Address) {
        self.changed(&Topic::Wishes(of), u64::MAX, Cause::Unblocked);
    }

    pub fn vacated(&self, object: ObjectKey) {
        self.changed(&Topic::Vacancy(object), u64::MAX, Cause::Unblocked);
    }

    pub fn wake_followers(&self, of: impl Fn(&Topic) -> bool, cause: Cause) {
        let followers = lock(&self.followers);
        let found = followers.keys().filter(|(topic, _)| of(topic));
        found.for_each(|(_, follower)| self.wake(follower, cause));
    }

    fn wake(&self, address: &Address, cause: Cause) {
        if let Some(tracked) = self.get(address) {
            tracked.wake(cause);
        }
    }
}
