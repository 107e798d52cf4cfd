//! What is known of an Overlay's objects between reconciles, so that those in place cost nothing.

mod fingerprint;
mod flapping;
mod inheritance;
mod judging;
mod remarks;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lamina_engine::doc::Secrets;
use lamina_plan::{Inventory, ObjectKey, Owner};

use super::Rules;
use super::fields::ignore;
use crate::api::HealthCheck;
use crate::clock;
use crate::cluster::{Live, lock};
use crate::health::{self, Judgement};
use crate::inputs::Object;
use fingerprint::{Fingerprint, digest};
use flapping::Flapping;
use inheritance::Inheritance;
pub use remarks::Remarks;

/// About 250 bytes an object. Share it between the Overlay's reconciles and the watches.
pub struct Cache {
    entries: Mutex<HashMap<ObjectKey, Box<Entry>>>,
    checks: Mutex<Arc<[HealthCheck]>>,
    ill_health_stands_until: Instant,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            entries: Mutex::default(),
            checks: Mutex::default(),
            ill_health_stands_until: clock::instant(),
        }
    }
}

/// What a watch event means for the Overlay that owns the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noticed {
    /// An echo of our own write, old news, or an object that is not remembered.
    Nothing,
    /// Not our fields, but perhaps the status: ask for the health again.
    Status,
    /// Our fields may have changed: plan again. The health may have changed too.
    Drift,
}

#[derive(Default)]
struct Entry {
    /// The digests of what was last known to be in place.
    wanted: Option<Wanted>,
    /// The object as it was then.
    confirmed: Option<Fingerprint>,
    /// The newest watch event since the object was last looked at.
    seen: Option<Fingerprint>,
    /// Nothing vouches for `confirmed`: the last look didn't end with the object in place.
    doubted: bool,
    /// A relist missed the object.
    missing: bool,
    /// A request is under way, and its echo may overtake its answer.
    busy: bool,
    /// None of the fields to leave alone was ours.
    hands_off: bool,
    inheritance: Inheritance,
    health: Option<Judgement>,
    flapping: Option<Box<Flapping>>,
    remarks: Option<Box<Remarks>>,
}

/// Digests of all that decides what is sent for an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wanted {
    pub body: u64,
    pub left_alone: u64,
    pub policy: u64,
    pub replicas: u64,
}

impl Wanted {
    pub fn of(object: &Object, rules: &Rules) -> Self {
        Self {
            body: digest(&object.body),
            left_alone: digest(object.left_alone()),
            policy: digest(rules),
            replicas: digest(object.body.at(&["spec", "replicas"])),
        }
    }
}

/// Whether the object was last applied as it is wanted now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    Unknown,
    /// The status says so, which counts where nothing is remembered.
    Recorded,
    /// It comes from the stored render that the object is held to.
    Certain,
}

impl Entry {
    fn is_settled(&self) -> bool {
        self.wanted.is_some() && !self.doubted && !self.is_disturbed()
    }

    fn is_disturbed(&self) -> bool {
        self.missing
            || self
                .seen
                .zip(self.confirmed)
                .is_some_and(|(seen, confirmed)| seen.may_have_drifted_from(&confirmed))
    }

    fn notice(&mut self, event: Fingerprint) -> Noticed {
        let mut known = [self.seen, self.confirmed].into_iter().flatten();
        if self.proves_inheritance(event) || known.any(|it| !event.is_newer_than(&it)) {
            return Noticed::Nothing;
        }
        self.inheritance = Inheritance::None;
        self.seen = Some(event);
        self.health = None;
        if self.busy {
            Noticed::Nothing
        } else if self.confirmed.is_none() || self.is_disturbed() {
            Noticed::Drift
        } else {
            Noticed::Status
        }
    }
}

impl Cache {
    /// Feed it every event of the metadata watches, managedFields included.
    pub fn observe(&self, owner: &Owner, id: &ObjectKey, metadata: &ObjectMeta) -> Noticed {
        let event = Fingerprint::of_event(owner, metadata);
        lock(&self.entries)
            .get_mut(id)
            .map_or(Noticed::Nothing, |entry| entry.notice(event))
    }

    /// A DELETED event, with the metadata that it carried; `None` if a relist missed the object.
    pub fn observe_deleted(&self, id: &ObjectKey, metadata: Option<&ObjectMeta>) -> Noticed {
        let mut entries = lock(&self.entries);
        let Some(entry) = entries.get_mut(id) else {
            return Noticed::Nothing;
        };
        if let Some(event) = metadata.and_then(Fingerprint::of_deletion) {
            return entry.notice(event);
        }
        (entry.missing, entry.health, entry.inheritance) = (true, None, Inheritance::None);
        Noticed::Drift
    }

    /// Whether a watch saw drift that no plan has looked at yet. Ask after each reconcile: an event
    /// that arrives while an object is being planned or written is judged only afterwards.
    pub fn disturbed(&self) -> bool {
        lock(&self.entries).values().any(|it| it.is_disturbed())
    }

    /// Makes the next plan dry-run every object, and try again where it gave up a fight.
    pub fn recheck(&self) {
        for entry in lock(&self.entries).values_mut() {
            (entry.doubted, entry.flapping) = (true, None);
        }
    }

    /// The objects that are known to exist, to find those that a relist missed.
    pub fn objects(&self) -> Vec<ObjectKey> {
        let entries = lock(&self.entries);
        let existing = entries
            .iter()
            .filter(|(_, it)| it.confirmed.is_some() || it.inheritance != Inheritance::None);
        existing.map(|(id, _)| id.clone()).collect()
    }

    /// The same, and those for which a request is under way.
    pub fn possible_objects(&self) -> Vec<ObjectKey> {
        let entries = lock(&self.entries);
        let possible = (entries.iter()).filter(|(_, it)| it.confirmed.is_some() || it.busy);
        possible.map(|(id, _)| id.clone()).collect()
    }

    pub fn retain(&self, is_kept: impl Fn(&ObjectKey) -> bool) {
        lock(&self.entries).retain(|id, _| is_kept(id));
    }

    pub fn forget(&self, id: &ObjectKey) {
        lock(&self.entries).remove(id);
    }

    /// Whether each object is as it was last seen in place.
    pub fn is_settled(&self, inventory: &Inventory) -> bool {
        let entries = lock(&self.entries);
        inventory.0.iter().all(|(id, it)| {
            it.is_hook
                || it.succeeded.is_some()
                || entries.get(id).is_some_and(|it| it.is_settled())
        })
    }

    pub fn is_in_place(&self, id: &ObjectKey, wanted: Wanted) -> bool {
        let entries = lock(&self.entries);
        (entries.get(id)).is_some_and(|it| it.wanted == Some(wanted) && it.is_settled())
    }

    /// Starts a look at the object, or a write.
    pub fn visit<'a>(&'a self, id: &'a ObjectKey, wanted: Wanted, applied: Applied) -> Visit<'a> {
        let mut entries = lock(&self.entries);
        let entry = entries.entry(id.clone()).or_default();
        entry.wanted = entry
            .wanted
            .or((applied != Applied::Unknown).then_some(wanted));
        let same_alone = entry
            .wanted
            .is_some_and(|last| last.left_alone == wanted.left_alone);
        let is_same =
            |last: Wanted| last.body == wanted.body && same_alone || applied == Applied::Certain;
        let seen = entry.seen.take().zip(entry.confirmed);
        let flapping = entry
            .flapping
            .as_deref()
            .filter(|it| it.is_on() && entry.wanted == Some(wanted));
        let cached = Cached {
            known: entry.wanted.is_some() && entry.confirmed.is_some(),
            same_render: entry.wanted.map(is_same),
            hands_off: entry.hands_off && same_alone,
            same_replicas: entry
                .wanted
                .is_some_and(|last| last.replicas == wanted.replicas && same_alone)
                && entry
                    .remarks
                    .as_ref()
                    .is_none_or(|it| it.autoscalers.is_empty()),
            fields_moved: seen.is_some_and(|(seen, then)| seen.has_lost_fields_since(&then)),
            flapping: flapping.cloned(),
        };
        (entry.doubted, entry.missing, entry.busy) = (true, false, true);
        entry.inheritance = Inheritance::None;
        Visit {
            cache: self,
            id,
            wanted,
            cached,
        }
    }

    /// Those of all objects, in order.
    pub fn remarks(&self) -> Remarks {
        let mut all = Remarks::default();
        for remarks in lock(&self.entries)
            .values()
            .filter_map(|it| it.remarks.as_ref())
        {
            all.hand_edits.extend_from_slice(&remarks.hand_edits);
            all.warnings.extend_from_slice(&remarks.warnings);
            all.autoscalers.extend_from_slice(&remarks.autoscalers);
        }
        all.hand_edits.sort_unstable();
        all.warnings.sort_unstable();
        all
    }

    /// Makes the next plan look at the workload that was left to this autoscaler.
    pub fn doubt_autoscaler(&self, id: &ObjectKey) {
        for entry in lock(&self.entries).values_mut() {
            entry.doubted |= entry
                .remarks
                .as_ref()
                .is_some_and(|it| it.autoscalers.contains(id));
        }
    }

    pub fn health(&self, id: &ObjectKey) -> Option<Judgement> {
        lock(&self.entries).get(id)?.health.clone()
    }

    /// Call before reading an object for its health, so that no event after the reading is lost.
    pub fn attend(&self, id: &ObjectKey) {
        lock(&self.entries).entry(id.clone()).or_default();
    }

    pub fn record_health(&self, owner: &Owner, id: &ObjectKey, live: &Live, health: &Judgement) {
        let read = Fingerprint::of(owner, live);
        let mut entries = lock(&self.entries);
        let Some(entry) = entries.get_mut(id) else {
            return;
        };
        entry.confirmed.get_or_insert(read);
        entry.health = entry
            .seen
            .is_none_or(|seen| !seen.is_newer_than(&read))
            .then(|| health.clone());
    }
}

/// What was remembered of an object when a visit began.
pub struct Cached {
    /// This process has seen it in place.
    pub known: bool,
    /// Whether it is wanted as it was last applied, if that is known.
    pub same_render: Option<bool>,
    /// The fields to leave alone can simply be left out.
    pub hands_off: bool,
    /// The replicas are wanted as they were last applied, and were not left to an autoscaler.
    pub same_replicas: bool,
    /// Somebody took or removed fields of ours.
    pub fields_moved: bool,
    pub flapping: Option<Flapping>,
}

/// Unless it ends with [`Visit::confirm`], the object is looked at again by the next plan.
pub struct Visit<'a> {
    cache: &'a Cache,
    id: &'a ObjectKey,
    wanted: Wanted,
    pub cached: Cached,
}

impl Visit<'_> {
    /// Remembers that the object, as `live` shows it, is in place.
    pub fn confirm(&self, object: &Object, rules: &Rules, live: &Live) {
        let left_alone = object.left_alone();
        let hands_off = left_alone.is_empty()
            || !ignore::body_without(object, &left_alone, Some((live, rules))).1;
        self.note(
            &rules.owner,
            live,
            hands_off,
            health::judge_at_once(self.id, &live.value, &self.cache.checks()),
        );
    }

    pub fn remark(&self, edit: impl FnOnce(&mut Remarks)) {
        self.update(|entry| {
            let mut remarks = entry.remarks.take().unwrap_or_default();
            edit(&mut remarks);
            entry.remarks = (*remarks != Remarks::default()).then_some(remarks);
        });
    }

    /// Notes the hand edits and warnings that the answer to an apply shows.
    pub fn answered(&self, object: &Object, rules: &Rules, answer: &Live, secrets: &Secrets) {
        let new = Remarks::of(object, rules, answer, secrets);
        self.remark(|it| (it.hand_edits, it.warnings) = (new.hand_edits, new.warnings));
    }

    pub fn doubt(&self) {
        self.update(|entry| entry.doubted = true);
    }

    fn note(&self, owner: &Owner, live: &Live, hands_off: bool, health: Option<Judgement>) {
        let confirmed = Fingerprint::of(owner, live);
        self.update(|entry| {
            entry
                .flapping
                .take_if(|_| entry.wanted != Some(self.wanted));
            entry.seen = entry.seen.filter(|seen| seen.is_newer_than(&confirmed));
            entry.health = health.filter(|_| entry.seen.is_none());
            (entry.wanted, entry.confirmed) = (Some(self.wanted), Some(confirmed));
            (entry.doubted, entry.hands_off) = (false, hands_off);
        });
    }

    pub fn count_correction(&self, changed_by: &[String]) {
        self.update(|entry| Flapping::count(&mut entry.flapping, changed_by));
    }

    fn update(&self, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = lock(&self.cache.entries).get_mut(self.id) {
            change(entry);
        }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.update(|entry| entry.busy = false);
    }
}

#[cfg(test)]
mod tests;
