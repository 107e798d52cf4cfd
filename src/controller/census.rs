//! What a shard knows of the Overlays that other shards serve: enough to hand objects over to them.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::feeds::Feeds;
use super::fleet::Address;
use super::heir::{self, Heir, Wishes};
use super::lock;
use super::options::Options;
use crate::api::Overlay;

/// It has this shard's Overlays too, since only the API server evaluates the selector.
#[derive(Default)]
pub struct Census(Mutex<Roll>);

#[derive(Default)]
struct Roll {
    entries: HashMap<Address, Entry>,
    /// No list is under way, so every Overlay is on it.
    complete: bool,
}

struct Entry {
    heir: Heir,
    can_inherit: bool,
    generation: Option<i64>,
    /// When it was seen with a spec that its status does not describe yet.
    edited: Option<Instant>,
    listed: bool,
}

impl Census {
    pub fn begin_list(&self) {
        let mut roll = lock(&self.0);
        roll.complete = false;
        roll.entries.values_mut().for_each(|it| it.listed = false);
    }

    /// Gives the Overlays that the list showed to be gone.
    pub fn end_list(&self) -> Vec<Address> {
        let mut roll = lock(&self.0);
        roll.complete = true;
        let gone = roll.entries.extract_if(|_, entry| !entry.listed);
        gone.map(|(address, _)| address).collect()
    }

    pub fn remove(&self, address: &Address) {
        lock(&self.0).entries.remove(address);
    }

    /// Says whether that changes what the Overlay may want.
    pub fn record(&self, address: &Address, overlay: &Overlay, options: &Options) -> bool {
        let status = overlay.status.as_ref();
        let mut roll = lock(&self.0);
        let known = roll.entries.get(address);
        let generation = overlay.metadata.generation;
        let observed = status.and_then(|it| it.observed_generation);
        let is_edited = observed != generation;
        let edited = is_edited.then(|| known.and_then(|it| it.edited).unwrap_or_else(Instant::now));
        let is_served = observed > Some(0);
        let entry = Entry {
            heir: Heir {
                address: address.clone(),
                has_account: heir::has_account(overlay, options),
                is_served,
                is_unanswered: is_edited && is_served,
                feeds: Feeds::recorded(overlay),
                wishes: Wishes::recorded(overlay),
            },
            can_inherit: heir::can_inherit(overlay),
            listed: true,
            generation,
            edited,
        };
        let is_news =
            known.is_none_or(|it| (&it.heir, it.can_inherit) != (&entry.heir, entry.can_inherit));
        roll.entries.insert(address.clone(), entry);
        is_news
    }

    pub fn has(&self, address: &Address) -> bool {
        lock(&self.0).entries.contains_key(address)
    }

    /// Whether it has every change of an Overlay that came before this generation of this one.
    pub fn has_reached(&self, address: &Address, generation: Option<i64>) -> bool {
        let roll = lock(&self.0);
        let entry = roll.entries.get(address);
        roll.complete && entry.is_some_and(|it| it.generation >= generation)
    }

    pub fn heirs(&self, chosen: impl Fn(&Heir) -> bool) -> Vec<Heir> {
        let roll = lock(&self.0);
        let able = roll.entries.values().filter(|it| it.can_inherit);
        let heirs = able.map(|it| &it.heir).filter(|heir| chosen(heir));
        heirs.cloned().collect()
    }

    /// Those whose shard has yet to answer an edit that came in the last `span`.
    pub fn edited_within(&self, span: Duration) -> Vec<Heir> {
        let roll = lock(&self.0);
        let is_recent = |it: &&Entry| it.edited.is_some_and(|at| at.elapsed() < span);
        let edited = roll.entries.values().filter(is_recent);
        let able = edited.filter(|it| it.can_inherit);
        able.map(|it| it.heir.clone()).collect()
    }
}
