//! What each Overlay of this shard wants to be woken for.

use std::collections::BTreeSet;
use std::sync::Mutex;

use lamina_plan::ObjectKey;
use smol_str::SmolStr;

use super::Address;
use crate::cluster::lock;

/// Something whose change wakes an Overlay.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subscription {
    Object(ObjectKey),
    /// That an autoscaler goes, or gets another spec.
    Autoscaler(ObjectKey),
    /// Any Secret of a namespace, as it may come to have some labels.
    Secrets(SmolStr),
    /// The CRDs of an API group.
    Group(SmolStr),
    /// A remote source or base, by URL.
    Remote(String),
    /// That an object's owner offers, releases or deletes it.
    Vacancy(ObjectKey),
    Dependency(Address),
    Peer(Address),
}

#[derive(Default)]
pub struct Subscriptions(Mutex<BTreeSet<(Subscription, Address)>>);

impl Subscriptions {
    pub fn add(&self, subscriber: &Address, subscription: Subscription) {
        lock(&self.0).insert((subscription, subscriber.clone()));
    }

    pub fn remove(&self, subscriber: &Address, subscription: Subscription) {
        lock(&self.0).remove(&(subscription, subscriber.clone()));
    }

    pub(super) fn to(&self, subscription: &Subscription) -> Vec<Address> {
        let all = lock(&self.0);
        all.range((subscription.clone(), Address::default())..)
            .take_while(|it| it.0 == *subscription)
            .map(|it| it.1.clone())
            .collect()
    }

    pub(super) fn to_any(&self, is_chosen: impl Fn(&Subscription) -> bool) -> Vec<Address> {
        let all = lock(&self.0);
        let chosen = all.iter().filter(|it| is_chosen(&it.0));
        chosen.map(|it| it.1.clone()).collect()
    }
}
