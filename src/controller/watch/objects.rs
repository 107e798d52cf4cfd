//! The watch on the objects of one kind that Overlays applied.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::runtime::watcher::{self, Event};
use lamina_plan::{LEAVING_LABEL, NAME_LABEL, NAMESPACE_LABEL, ObjectKey, overlay_behind};

use super::{Kind, MetadataApi, Pause, explain};
use crate::api::Drift;
use crate::apply::{Cache, Noticed};
use crate::clock;
use crate::controller::Controller;
use crate::controller::index::{Address, Subscription};
use crate::controller::queue::Trigger;
use crate::controller::tracked::Tracked;

/// managedFields take several times their size once parsed.
const PAGE: u32 = 50;
/// An object that was made after a list began shows on the watch within this, or may be gone again.
const ECHO: Duration = Duration::from_secs(2);

/// Returns when the kind's version is no longer served.
pub async fn watch(
    controller: &Controller,
    kind: &Kind,
    api: MetadataApi,
    pause: &mut Pause,
) -> String {
    let config = watcher::Config::default()
        .labels(NAME_LABEL)
        .page_size(PAGE);
    let mut events = pin!(watcher::watcher(api, config));
    let mut unlisted = HashMap::new();
    // Whom each object's labels last named, by a hash of its key, to save memory.
    let (mut holders, hasher) = (HashMap::<u64, Weak<Tracked>>::new(), RandomState::new());
    // Those that were written during the list, and that it did not show.
    let (mut awaited, mut listed_at) = (HashMap::new(), clock::instant());
    loop {
        let event = tokio::select! {
            biased;
            event = events.next() => event,
            () = clock::sleep_until(listed_at + ECHO), if !awaited.is_empty() => {
                miss(&mut awaited);
                continue;
            }
        };
        let Some(event) = event else {
            return "the watch ended".into();
        };
        match event {
            Ok(Event::Init) => {
                holders.clear();
                unlisted = remembered(controller, kind, Cache::objects);
            }
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                let key = kind.key(&object);
                awaited.remove(&key);
                let holder = labelled(&object.metadata).and_then(|it| find(controller, kind, it));
                let former = match &holder {
                    Some(holder) => holders.insert(hasher.hash_one(&key), Arc::downgrade(holder)),
                    None => holders.remove(&hasher.hash_one(&key)),
                };
                let former = unlisted.remove(&key).or(former.and_then(|it| it.upgrade()));
                // An object that was taken keeps no trace of its owner. The loss is more than
                // drift, so it counts under `drift: Ignore` too.
                if let Some(former) =
                    former.filter(|it| holder.is_none_or(|holder| holder.owner != it.owner))
                {
                    former.cache.observe(&former.owner, &key, &object.metadata);
                    former.entry.wake(Trigger::Drift);
                }
                for tracked in owners(controller, kind, &object.metadata) {
                    react(
                        &tracked,
                        tracked
                            .cache
                            .observe(&tracked.owner, &key, &object.metadata),
                    );
                }
                if object.labels().contains_key(LEAVING_LABEL) {
                    controller.index.notify_in(
                        &kind.target,
                        &Subscription::Vacancy(key),
                        Trigger::Unblocked,
                    );
                }
                pause.reset();
            }
            Ok(Event::InitDone) => {
                awaited = remembered(controller, kind, Cache::possible_objects);
                listed_at = clock::instant();
                awaited.retain(|key, _| {
                    !holders.contains_key(&hasher.hash_one(key)) && !unlisted.contains_key(key)
                });
                awaited.shrink_to_fit();
                miss(&mut unlisted);
                kind.has_listed();
            }
            Ok(Event::Delete(object)) => {
                let (key, metadata) = (kind.key(&object), &object.metadata);
                holders.remove(&hasher.hash_one(&key));
                for tracked in owners(controller, kind, metadata) {
                    react(
                        &tracked,
                        tracked.cache.observe_deleted(&key, Some(metadata)),
                    );
                }
                // Also when it only lost the owner labels.
                controller.index.notify_in(
                    &kind.target,
                    &Subscription::Vacancy(key),
                    Trigger::Unblocked,
                );
            }
            Err(error) => match explain(&error) {
                (message, 404) => return message,
                (message, code) => {
                    kind.has_listed();
                    match code {
                        403 => kind.target.is_polled.store(true, Relaxed),
                        _ => kind.target.doubt.notify_one(),
                    }
                    pause.after(&kind.kind, &message).await
                }
            },
        }
    }
}

fn miss(objects: &mut HashMap<ObjectKey, Arc<Tracked>>) {
    for (key, tracked) in std::mem::take(objects) {
        react(&tracked, tracked.cache.observe_deleted(&key, None));
    }
}

/// The objects that a list must show. One that it does not show was deleted while no watch ran.
fn remembered(
    controller: &Controller,
    kind: &Kind,
    objects_of: fn(&Cache) -> Vec<ObjectKey>,
) -> HashMap<ObjectKey, Arc<Tracked>> {
    let only = kind.only_namespace(controller);
    let watched = |key: &ObjectKey| kind.of(key) && only.is_none_or(|it| key.namespace == it);
    let mut objects = HashMap::new();
    for tracked in controller
        .index
        .all()
        .iter()
        .filter(|it| kind.target.holds(it))
    {
        let keys = objects_of(&tracked.cache).into_iter().filter(watched);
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
fn owners(controller: &Controller, kind: &Kind, metadata: &ObjectMeta) -> Vec<Arc<Tracked>> {
    let managers = metadata.managed_fields.iter().flatten();
    let managers = managers.filter_map(|it| overlay_behind(it.manager.as_ref()?));
    let mut names = Vec::from_iter(labelled(metadata).into_iter().chain(managers));
    names.sort_unstable();
    names.dedup();
    let found = names.into_iter().map(|it| find(controller, kind, it));
    found.flatten().collect()
}

fn find(
    controller: &Controller,
    kind: &Kind,
    (namespace, name): (&str, &str),
) -> Option<Arc<Tracked>> {
    let tracked = controller.index.tracked(&Address::new(namespace, name));
    tracked.filter(|it| kind.target.holds(it))
}

fn react(tracked: &Tracked, noticed: Noticed) {
    match noticed {
        Noticed::Nothing => {}
        Noticed::Drift if tracked.overlay().spec.drift != Drift::Ignore => {
            tracked.entry.wake(Trigger::Drift)
        }
        Noticed::Drift | Noticed::Status => tracked.entry.wake(Trigger::Health),
    }
}
