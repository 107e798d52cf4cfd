//! The list of an Overlay's objects in its status. An object is on it before it is applied, and
//! until it is known to be gone, so that no crash leaves an orphan.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::setback::{Next, Setback, Stage};
use crate::api::{Inventory, InventoryEntry, OverlayStatus};
use crate::cluster::{Action, Change, Fate, Object, ObjectKey, ObjectRef};

const MAX_OBJECTS: usize = 5000;
/// etcd takes 1.5 MiB for a whole Overlay, and old and new objects are listed together for a while.
const MAX_BYTES: usize = 1 << 20;
/// An entry's JSON, less its id.
const ENTRY_BYTES: usize = 40;
/// `status.claims` shares the Overlay with the inventory.
const MAX_CLAIM_BYTES: usize = 128 << 10;

pub fn objects(status: &OverlayStatus) -> Vec<ObjectRef> {
    status.entries().iter().filter_map(parse).collect()
}

/// Without those that are only kept for another Overlay.
pub fn rendered(status: &OverlayStatus) -> Vec<ObjectRef> {
    let entries = status.entries().iter();
    let rendered = entries.filter(|entry| entry.left_at.is_none());
    rendered.filter_map(parse).collect()
}

/// Those that are kept for another Overlay, with the time when they left the render.
pub fn offered(status: &OverlayStatus) -> HashMap<ObjectKey, Timestamp> {
    let offer = |entry: &InventoryEntry| {
        let left_at = entry.left_at.as_ref()?.0;
        Some((parse(entry)?.id, left_at))
    };
    status.entries().iter().filter_map(offer).collect()
}

pub fn keys(
    status: &OverlayStatus,
    chosen: impl Fn(&InventoryEntry) -> bool,
) -> HashSet<ObjectKey> {
    let chosen = status.entries().iter().filter(|entry| chosen(entry));
    chosen.filter_map(parse).map(|object| object.id).collect()
}

pub fn mark_shared(objects: &mut [Object], status: &OverlayStatus) {
    let shared = keys(status, |entry| entry.shared);
    for object in objects {
        object.shared = shared.contains(&object.reference.id);
    }
}

pub fn entries_mut(status: &mut OverlayStatus) -> impl Iterator<Item = &mut InventoryEntry> {
    status.inventory.iter_mut().flat_map(|it| &mut it.entries)
}

/// The ids of the claims that the inventory lacks, as far as they fit in the status.
pub fn unlisted(status: &OverlayStatus, claims: &[ObjectKey]) -> Vec<String> {
    if claims.is_empty() {
        return Vec::new();
    }
    let listed = status.entries().iter().filter(|it| it.left_at.is_none());
    let listed = HashSet::<_>::from_iter(listed.map(|entry| &entry.id));
    let ids = claims.iter().cloned().map(|id| {
        let version = Default::default();
        ObjectRef { id, version }.inventory_id()
    });
    let mut bytes = 0;
    ids.filter(|id| !listed.contains(id))
        .take_while(|id| {
            bytes += id.len() + r#""","#.len();
            bytes <= MAX_CLAIM_BYTES
        })
        .collect()
}

fn parse(entry: &InventoryEntry) -> Option<ObjectRef> {
    ObjectRef::from_inventory(&entry.id, &entry.v)
}

pub fn check_count(objects: usize) -> Result<(), Setback> {
    if objects <= MAX_OBJECTS {
        return Ok(());
    }
    let message = format!(
        "the render has {objects} objects, and an Overlay may have {MAX_OBJECTS}; split it"
    );
    Err(Setback::new(
        Stage::Merge,
        "LimitExceeded",
        Next::Stalled,
        message,
    ))
}

/// Adds the objects of a render.
pub fn extend(
    status: &mut OverlayStatus,
    objects: &[Object],
    changes: &[Change],
) -> Result<(), Setback> {
    let mut entries = BTreeMap::from_iter(
        status
            .entries()
            .iter()
            .map(|entry| (entry.id.clone(), entry.clone())),
    );
    for Object { reference, .. } in objects {
        let entry = entries.entry(reference.inventory_id());
        let entry = entry.or_insert_with_key(|id| InventoryEntry {
            id: id.clone(),
            ..InventoryEntry::default()
        });
        (entry.v, entry.left_at) = (reference.version.to_string(), None);
    }
    if entries
        .keys()
        .map(|id| id.len() + ENTRY_BYTES)
        .sum::<usize>()
        > MAX_BYTES
    {
        let message = "the old and new objects together are too many to list in the status; make the change in steps, or split the Overlay";
        return Err(Setback::new(
            Stage::Merge,
            "LimitExceeded",
            Next::Stalled,
            message,
        ));
    }
    status.inventory = Some(Inventory {
        entries: entries.into_values().collect(),
    });
    mark_adopted(status, changes);
    Ok(())
}

/// An object that was once adopted stays so: it was there first, even if it had to be made again.
pub fn mark_adopted(status: &mut OverlayStatus, changes: &[Change]) {
    let adoptions = changes
        .iter()
        .filter(|change| change.action == Action::Adopt);
    let shared =
        HashMap::<_, _>::from_iter(adoptions.map(|it| (it.object.inventory_id(), it.shared)));
    for entry in entries_mut(status) {
        if let Some(shared) = shared.get(&entry.id) {
            (entry.adopted, entry.shared) = (true, *shared);
        }
    }
}

/// Takes off the objects that are gone or no longer ours. Those on offer stay.
pub fn remove(status: &mut OverlayStatus, done: &[(ObjectRef, Fate)], left_at: Timestamp) {
    let fates = done
        .iter()
        .map(|(object, fate)| (object.inventory_id(), *fate));
    let fates = HashMap::<_, _>::from_iter(fates);
    if let Some(inventory) = &mut status.inventory {
        inventory
            .entries
            .retain_mut(|entry| match fates.get(&entry.id) {
                Some(Fate::Offer) => {
                    entry.left_at.get_or_insert(Time(left_at));
                    true
                }
                fate => fate.is_none(),
            });
    }
}
