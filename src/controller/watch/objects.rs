//! The watch on the objects of one kind that Overlays applied.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::{Arc, Weak};

use futures::StreamExt;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::runtime::watcher::{self, Event};

use super::{Kind, MetadataApi, Pause, explain};
use crate::api::Drift;
use crate::cluster::{
    LEAVING_LABEL, NAME_LABEL, NAMESPACE_LABEL, Noticed, ObjectKey, overlay_behind,
};
use crate::controller::Context;
use crate::controller::cause::Cause;
use crate::controller::fleet::Address;
use crate::controller::tracked::Tracked;

/// managedFields take several times their size once parsed.
const PAGE: u32 = 50;

/// Returns when the kind's version is no longer served.
pub async fn watch(
    context: &Context,
    kind: &Kind,
    api: MetadataApi,
    pause: &mut Pause<'_>,
) -> String {
    let config = watcher::Config::default()
        .labels(NAME_LABEL)
        .page_size(PAGE);
    let mut events = pin!(watcher::watcher(api, config));
    let mut unlisted = HashMap::new();
    // Whom each object's labels last named, by a hash of its key, to save memory.
    let (mut holders, hasher) = (HashMap::<u64, Weak<Tracked>>::new(), RandomState::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {
                holders.clear();
                unlisted = remembered(context, kind);
            }
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                let key = kind.key(&object);
                let holder = labelled(&object.metadata).and_then(|(namespace, name)| {
                    context.fleet.get(&Address::new(namespace, name))
                });
                let former = match &holder {
                    Some(holder) => holders.insert(hasher.hash_one(&key), Arc::downgrade(holder)),
                    None => holders.remove(&hasher.hash_one(&key)),
                };
                let former = unlisted.remove(&key).or(former.and_then(|it| it.upgrade()));
                // An object that was taken keeps no trace of its owner. The loss is more than
                // drift, so it counts under `drift: Ignore` too.
                if let Some(former) = former
                    && holder.is_none_or(|holder| holder.owner != former.owner)
                    && former.memory.observe(&former.owner, &key, &object.metadata)
                        != Noticed::Nothing
                {
                    former.wake(Cause::Drift);
                }
                for tracked in owners(context, &object.metadata) {
                    react(
                        &tracked,
                        tracked
                            .memory
                            .observe(&tracked.owner, &key, &object.metadata),
                    );
                }
                if object.labels().contains_key(LEAVING_LABEL) {
                    context.fleet.vacated(key);
                }
                pause.reset();
            }
            Ok(Event::InitDone) => {
                for (key, tracked) in std::mem::take(&mut unlisted) {
                    react(&tracked, tracked.memory.observe_deleted(&key, None));
                }
            }
            Ok(Event::Delete(object)) => {
                let (key, metadata) = (kind.key(&object), &object.metadata);
                holders.remove(&hasher.hash_one(&key));
                for tracked in owners(context, metadata) {
                    react(
                        &tracked,
                        tracked.memory.observe_deleted(&key, Some(metadata)),
                    );
                }
                // Also when it only lost the owner labels.
                context.fleet.vacated(key);
            }
            Err(error) => match explain(&error) {
                (message, true) => return message,
                (message, false) => pause.after(&kind.kind, &message).await,
            },
        }
    }
    "the watch ended".into()
}

/// The objects that a list must show. One that it does not show was deleted while no watch ran.
fn remembered(context: &Context, kind: &Kind) -> HashMap<ObjectKey, Arc<Tracked>> {
    let only = context.options.watch_namespace.as_deref();
    let watched = |key: &ObjectKey| kind.of(key) && only.is_none_or(|it| key.namespace == it);
    let mut objects = HashMap::new();
    for tracked in context.fleet.all() {
        let keys = tracked.memory.objects().into_iter().filter(watched);
        objects.extend(keys.map(|key| (key, tracked.clone())));
    }
    objects
}

/// The namespace and name in the owner labels.
fn labelled(metadata: &ObjectMeta) -> Option<(&str, &str)> {
    let label = |key| Some(metadata.labels.as_ref()?.get(key)?.as_str());
    label(NAMESPACE_LABEL).zip(label(NAME_LABEL))
}

/// The Overlay that the labels name, and those that manage fields: a label may have been edited.
fn owners(context: &Context, metadata: &ObjectMeta) -> Vec<Arc<Tracked>> {
    let managers = metadata.managed_fields.iter().flatten();
    let managers = managers.filter_map(|it| overlay_behind(it.manager.as_ref()?));
    let mut names = Vec::from_iter(labelled(metadata).into_iter().chain(managers));
    names.sort_unstable();
    names.dedup();
    let find = |(namespace, name)| context.fleet.get(&Address::new(namespace, name));
    names.into_iter().filter_map(find).collect()
}

fn react(tracked: &Tracked, noticed: Noticed) {
    match noticed {
        Noticed::Nothing => {}
        Noticed::Drift if tracked.overlay().spec.drift != Drift::Ignore => {
            tracked.wake(Cause::Drift)
        }
        Noticed::Drift | Noticed::Status => tracked.wake(Cause::Health),
    }
}
