//! A summary of every Overlay, the Overlays of this shard, and what each of those subscribes to.

mod overlays;
mod subscriptions;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use lamina_plan::{ObjectKey, Owner, Peers, Revisions, SET_OWNER, Standing};
use smol_str::SmolStr;
use tokio::sync::watch;

pub use subscriptions::Subscription;

use self::overlays::Overlays;
use self::subscriptions::Subscriptions;
use super::Options;
use super::queue::Trigger;
use super::summary::{Step, Summary};
use super::targets::TargetCluster;
use super::tracked::Tracked;
use crate::api::{Overlay, Reason};
use crate::clock;
use crate::cluster::{lock, version_of};

/// An Overlay as the labels on its objects name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address(SmolStr, SmolStr);

impl Address {
    pub fn new(namespace: &str, name_label: &str) -> Self {
        Self(namespace.into(), name_label.into())
    }

    pub fn of(owner: &Owner) -> Self {
        Self::new(&owner.namespace, &owner.name_label())
    }
}

/// A summary, and the resourceVersion that it is of.
pub type Delivered = (Arc<Summary>, u64);

#[derive(Default)]
pub struct Index {
    /// For Overlays and for sets: no list is under way, so all are here, as of one moment of the watch.
    is_listed: watch::Sender<[bool; 2]>,
    overlays: Mutex<Overlays>,
    pub subscriptions: Subscriptions,
}

impl Index {
    /// Says whether both kinds are listed.
    pub fn set_listed(&self, of_sets: bool, is_listed: bool) -> bool {
        (self.is_listed).send_modify(|it| it[usize::from(of_sets)] = is_listed);
        *self.is_listed.borrow() == [true; 2]
    }

    pub async fn listed(&self) {
        let mut lists = self.is_listed.subscribe();
        lists.wait_for(|it| *it == [true; 2]).await.ok();
    }

    pub fn addresses(&self, of_sets: bool) -> HashSet<Address> {
        let overlays = lock(&self.overlays);
        let all = overlays.all.keys();
        let chosen = all.filter(|it| it.1.starts_with(SET_OWNER) == of_sets);
        chosen.cloned().collect()
    }

    /// The Overlays that a set has in lower waves, in order. Those that are to leave or to go later
    /// don't count, since the set may be waiting for `own` before it gets to them.
    pub fn earlier(&self, own: &Owner, step: &Step) -> Vec<Arc<Summary>> {
        let overlays = lock(&self.overlays);
        let marks = overlays.owners.get(&step.set).map(|it| &it.marks);
        let planned = |it: &Owner| overlays.waves.get(&step.set)?.get(&it.name);
        let is_leaving = |it: &Summary| {
            let is_later = planned(&it.peer.name)
                .zip(planned(own))
                .is_some_and(|(it, own)| it >= own);
            it.is_deleted
                || is_later
                || marks.is_some_and(|marks| marks.contains(&it.peer.name.key()))
        };
        let earlier = overlays.earlier(step).filter_map(|it| overlays.all.get(it));
        let earlier = earlier.map(|it| it.0.clone());
        earlier.filter(|it| !is_leaving(it)).collect()
    }

    pub fn summary(&self, owner: &Owner) -> Option<Arc<Summary>> {
        lock(&self.overlays)
            .all
            .get(&Address::of(owner))
            .map(|it| it.0.clone())
    }

    /// Those of these objects that are Overlays, and have objects that another one waits for.
    pub fn succeeded<'a>(&self, ids: impl Iterator<Item = &'a ObjectKey>) -> BTreeSet<ObjectKey> {
        let (overlays, ids) = (
            lock(&self.overlays),
            Vec::from_iter(ids.filter(|it| it.is_overlay())),
        );
        let all = overlays
            .all
            .values()
            .map(|it| &it.0)
            .take_while(|_| !ids.is_empty());
        let heirs = Vec::from_iter(all.filter(|it| it.reason == Some(Reason::OwnedElsewhere)));
        let is_succeeded = |id: &&&ObjectKey| {
            let found = overlays
                .all
                .get(&Address::of(&Owner::new(&id.namespace, &id.name)));
            found.is_some_and(|(old, _)| {
                let mut others = heirs.iter().filter(|it| it.peer.name != old.peer.name);
                others
                    .any(|it| it.cluster == old.cluster && it.peer.claims.overlap(&old.peer.claims))
            })
        };
        ids.iter()
            .filter(is_succeeded)
            .map(|&it| it.clone())
            .collect()
    }

    /// Takes the waves that a set's latest render gives its Overlays.
    pub fn plan_waves(&self, set: &Owner, waves: HashMap<SmolStr, i32>) {
        let address = Address::of(set);
        let old = lock(&self.overlays)
            .waves
            .insert(address.clone(), waves.clone());
        if old != Some(waves) {
            self.notify(&Subscription::Dependency(address), Trigger::Dependency);
        }
    }

    /// An Overlay that depends on this one, and is being deleted.
    pub fn leaving_dependant(&self, owner: &Owner) -> Option<Owner> {
        let overlays = lock(&self.overlays);
        let leaving = overlays
            .all
            .values()
            .filter(|(it, _)| it.is_deleted && it.depends_on.contains(owner));
        leaving
            .map(|(it, _)| it.peer.name.clone())
            .filter(|it| it != owner)
            .min()
    }

    pub fn tracked(&self, address: &Address) -> Option<Arc<Tracked>> {
        lock(&self.overlays).local.get(address).cloned()
    }

    /// Those of this shard.
    pub fn all(&self) -> Vec<Arc<Tracked>> {
        lock(&self.overlays).local.values().cloned().collect()
    }

    /// Gives the earlier Overlay of that name, if its task still runs.
    pub fn track(&self, tracked: Arc<Tracked>) -> Option<Arc<Tracked>> {
        lock(&self.overlays)
            .local
            .insert(Address::of(&tracked.owner), tracked)
    }

    /// Unless an Overlay of the same name has taken its place.
    pub fn untrack(&self, tracked: &Arc<Tracked>) {
        let (local, address) = (&mut lock(&self.overlays).local, Address::of(&tracked.owner));
        if local
            .get(&address)
            .is_some_and(|it| Arc::ptr_eq(it, tracked))
        {
            local.remove(&address);
        }
    }

    pub fn summarize(&self, overlay: &Overlay, options: &Options) -> Delivered {
        let (old, now) = (self.summary(&overlay.owner()), clock::now());
        let edited_at = old.as_ref().and_then(|it| it.peer.edited_at);
        let mut summary = Summary::of(overlay, options, edited_at.unwrap_or(now));
        let same = old.filter(|it| it.peer == summary.peer && it.generation == summary.generation);
        summary.news_at = same.map_or(Some(now), |it| it.news_at);
        (Arc::new(summary), version_of(&overlay.metadata))
    }

    /// Takes what the watch has delivered, and wakes those to whom it is news.
    pub fn record(&self, address: Address, (new, version): Delivered, expire: impl FnOnce()) {
        let dependants = self
            .subscriptions
            .to(&Subscription::Dependency(address.clone()));
        let mut overlays = lock(&self.overlays);
        let old = overlays
            .all
            .insert(address.clone(), (new.clone(), version))
            .unwrap_or_default()
            .0;
        overlays.move_step(&address, &old, &new);
        overlays.note_marks(&address, &new);
        // Under the lock, so that whoever sees a mark also sees who was woken for it.
        let mut behind = overlays.behind(&address, &old, &new, dependants);
        behind.extend(overlays.withdraw(&old, &new));
        overlays.send_fetching(&behind, expire);
        let is_newly_wanted = |owner: &Summary| {
            owner.marks.overlap(&new.peer.claims) && old.peer.claims != new.peer.claims
                || new.reason == Some(Reason::OwnedElsewhere) && old.reason != new.reason
        };
        for (owner, _) in overlays.owners.iter().filter(|(_, it)| is_newly_wanted(it)) {
            overlays
                .local
                .get(owner)
                .inspect(|it| it.entry.wake(Trigger::Peers));
        }
        drop(overlays);
        if old != new {
            self.notify(
                &Subscription::Dependency(address.clone()),
                Trigger::Dependency,
            );
        }
        self.notify(&Subscription::Peer(address), Trigger::Peers);
    }

    pub fn remove(&self, address: &Address, expire: impl FnOnce()) {
        let mut overlays = lock(&self.overlays);
        let old = overlays.all.remove(address).unwrap_or_default().0;
        let nothing = Arc::<Summary>::default();
        overlays.move_step(address, &old, &nothing);
        overlays.note_marks(address, &nothing);
        let behind = overlays.withdraw(&old, &nothing);
        overlays.send_fetching(&behind, expire);
        overlays.waves.remove(address);
        overlays.local.get(address).inspect(|it| it.entry.close());
        drop(overlays);
        self.notify(
            &Subscription::Dependency(address.clone()),
            Trigger::Dependency,
        );
        self.notify(&Subscription::Peer(address.clone()), Trigger::Peers);
    }

    /// The other Overlays that may take objects, at one moment of the watch.
    pub fn peers(&self, owner: &Tracked, revisions: Revisions) -> Peers {
        let (overlays, own) = (lock(&self.overlays), Address::of(&owner.owner));
        let (overlay, key) = (owner.overlay(), owner.owner.key());
        let is_here = |it: &Summary| it.cluster.as_deref() == overlay.cluster();
        let standing = |(address, (summary, version)): (&Address, &Delivered)| {
            let local = overlays
                .local
                .get(address)
                .filter(|it| !it.entry.is_closed());
            // In this order, since the news is answered only once the status is written.
            let is_reading = local.is_some_and(|it| it.entry.has_news() || it.version() > *version);
            let mut peer = summary.peer.clone();
            if !is_here(summary) {
                Arc::make_mut(&mut peer).claims = Default::default();
            }
            Standing {
                peer,
                news_at: summary.news_at,
                is_local: local.is_some(),
                is_reading,
                is_rolling_out: summary.has_rollout && summary.peer.claims.contains(&key),
                ..Standing::default()
            }
        };
        let others = overlays
            .all
            .iter()
            .filter(|(address, it)| **address != own && it.0.takes_objects)
            // An edit may bring it here.
            .filter(|(_, it)| is_here(&it.0) || it.0.peer.edited_at.is_some());
        let mut others = Vec::from_iter(others.map(standing));
        others.sort_unstable_by(|left, right| left.peer.name.cmp(&right.peer.name));
        let has_seen_marks = *self.is_listed.borrow() == [true; 2]
            && overlays
                .all
                .get(&own)
                .is_some_and(|it| it.1 >= owner.marked_at());
        Peers {
            has_seen_marks,
            news_at: overlays.withdrawals.get(&own).copied(),
            namespace: owner.owner.namespace.clone(),
            revisions,
            others,
            ..Peers::default()
        }
    }

    pub fn notify(&self, subscription: &Subscription, trigger: Trigger) {
        self.wake(&self.subscriptions.to(subscription), |_| true, trigger);
    }

    /// Only those whose objects are in that cluster.
    pub fn notify_in(&self, target: &TargetCluster, subscription: &Subscription, trigger: Trigger) {
        self.wake(
            &self.subscriptions.to(subscription),
            |it| target.holds(it),
            trigger,
        );
    }

    /// Says whether any replicas are left to it. If it `has_changed`, they are judged again.
    pub fn autoscaler_seen(&self, id: &ObjectKey, has_changed: bool) -> bool {
        let subscribers = self.subscriptions.to(&Subscription::Autoscaler(id.clone()));
        for tracked in subscribers
            .iter()
            .filter(|_| has_changed)
            .filter_map(|it| self.tracked(it))
        {
            tracked.cache.doubt_autoscaler(id);
            tracked.entry.wake(Trigger::Drift);
        }
        !subscribers.is_empty()
    }

    pub fn notify_all(
        &self,
        is_chosen: impl Fn(&Subscription) -> bool,
        is_concerned: impl Fn(&Tracked) -> bool,
        trigger: Trigger,
    ) {
        let chosen = self.subscriptions.to_any(is_chosen);
        self.wake(&chosen, is_concerned, trigger);
    }

    fn wake(
        &self,
        addresses: &[Address],
        is_concerned: impl Fn(&Tracked) -> bool,
        trigger: Trigger,
    ) {
        addresses
            .iter()
            .filter_map(|it| self.tracked(it))
            .filter(|it| is_concerned(it))
            .for_each(|it| it.entry.wake(trigger));
    }
}
