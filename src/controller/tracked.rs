//! One Overlay of this shard, as the watches and its own task share it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use kube::ResourceExt;
use lamina_plan::Owner;

use super::metrics::Series;
use super::outbox::Outbox;
use super::packed::{Kept, Status};
use super::queue::{Entry, Trigger};
use super::targets::TargetCluster;
use crate::api::{self, Overlay};
use crate::apply::Cache;
use crate::clock;
use crate::cluster::{lock, version_of};

/// The annotations that the controller acts on. No others are kept.
const STEERING: [&str; 6] = [
    api::APPROVE,
    api::REQUESTED_AT,
    api::SUSPEND_UNTIL,
    api::SUSPEND_REASON,
    api::PIN,
    api::PIN_REASON,
];

pub struct Tracked {
    pub owner: Owner,
    pub uid: Option<String>,
    pub entry: Entry,
    /// What is known of its objects.
    pub cache: Cache,
    pub series: Mutex<Series>,
    pub outbox: Mutex<Outbox>,
    /// Held by the Overlay's task for as long as it lives.
    pub turn: tokio::sync::Mutex<()>,
    /// It was being deleted already when this process first saw it, and nothing said how.
    pub was_deleted_unseen: bool,
    /// A write of the status has failed and may have happened, and nothing has shown which.
    pub is_in_doubt: AtomicBool,
    latest: Mutex<Latest>,
    remote: Mutex<Option<Arc<TargetCluster>>>,
}

struct Latest {
    /// The newest that the watch or one of our writes has shown.
    overlay: Kept,
    version: u64,
    /// The resourceVersion at which its inventory last gained a mark.
    marked_at: u64,
    /// When that was first seen.
    marked_by: SystemTime,
    /// It was seen with the finalizer of `--cascade=orphan`, which the garbage collector soon removes.
    orphans: bool,
}

impl Tracked {
    pub fn new(overlay: Overlay) -> Self {
        let status = overlay.status.as_ref();
        let is_answered = status.and_then(|it| it.observed_generation)
            == overlay.metadata.generation
            && status.and_then(|it| it.last_handled_requested_at.as_deref())
                == overlay.annotation(api::REQUESTED_AT)
            && overlay.annotation(api::APPROVE).is_none()
            && overlay.pin().is_none()
            && status.is_none_or(|it| it.rollback.is_none())
            && !overlay.is_deleted();
        let entry = Entry::default();
        entry.wake(if is_answered {
            Trigger::Start
        } else {
            Trigger::Edit
        });
        Self {
            owner: overlay.owner(),
            uid: overlay.uid(),
            cache: Cache::inherited_from(&overlay),
            series: Mutex::new(Series::new(status.map_or(&[], |it| &it.conflicts))),
            outbox: Mutex::default(),
            turn: Default::default(),
            is_in_doubt: AtomicBool::new(false),
            was_deleted_unseen: overlay.is_deleted()
                && !overlay.has_finalizer("foregroundDeletion"),
            latest: Mutex::new(Latest {
                marked_at: version_of(&overlay.metadata),
                marked_by: clock::now(),
                orphans: is_deleted_alone(&overlay),
                version: version_of(&overlay.metadata),
                overlay: slim(overlay),
            }),
            remote: Mutex::default(),
            entry,
        }
    }

    pub fn overlay(&self) -> Arc<Overlay> {
        lock(&self.latest).overlay.open()
    }

    /// The resourceVersion of that.
    pub fn version(&self) -> u64 {
        lock(&self.latest).version
    }

    /// Call before a long wait.
    pub fn rest(&self) {
        lock(&self.latest).overlay.pack();
    }

    /// The cluster of its kubeconfig.
    pub fn remote(&self) -> Option<Arc<TargetCluster>> {
        lock(&self.remote).clone()
    }

    /// Another kubeconfig has other watches, which may have missed what the cache relies on.
    pub fn set_remote(&self, new: Option<&Arc<TargetCluster>>) {
        let old = std::mem::replace(&mut *lock(&self.remote), new.cloned());
        if old.as_ref().map(Arc::as_ptr) != new.map(Arc::as_ptr) {
            self.cache.retain(|_| false);
        }
    }

    pub fn marked_at(&self) -> u64 {
        lock(&self.latest).marked_at
    }

    pub fn marked_by(&self) -> SystemTime {
        lock(&self.latest).marked_by
    }

    /// Whether whoever deleted it asked to keep its objects.
    pub fn orphans(&self) -> bool {
        lock(&self.latest).orphans
    }

    /// Takes a copy of the Overlay unless a newer one is known, and wakes it if it was edited.
    pub fn update(&self, new: Overlay) {
        let mut latest = lock(&self.latest);
        if self.uid != new.metadata.uid {
            return;
        }
        // Also from an old copy: a read of ours may have overtaken the watch.
        latest.orphans |= is_deleted_alone(&new);
        if version_of(&new.metadata) <= latest.version {
            return;
        }
        let was_packed = matches!(latest.overlay, Kept::Packed(_));
        let old = latest.overlay.open();
        if new
            .status
            .as_ref()
            .is_some_and(|it| it.has_marks_beyond(old.status.as_ref()))
        {
            (latest.marked_at, latest.marked_by) = (version_of(&new.metadata), clock::now());
        }
        // `kubectl replace` drops the finalizer, and nothing else tells of that.
        let has_lost_finalizer =
            old.has_finalizer(api::FINALIZER) && !new.has_finalizer(api::FINALIZER);
        if old.metadata.generation != new.metadata.generation {
            self.cache.disinherit();
        }
        if old.metadata.generation != new.metadata.generation
            || old.is_deleted() != new.is_deleted()
            || STEERING
                .iter()
                .any(|key| old.annotation(key) != new.annotation(key))
            || has_lost_finalizer && !new.is_deleted()
        {
            self.entry.wake(Trigger::Edit);
        }
        (latest.version, latest.overlay) = (version_of(&new.metadata), slim(new));
        if was_packed {
            latest.overlay.pack();
        }
    }

    pub fn status(&self) -> Status {
        Status(self.overlay())
    }
}

fn is_deleted_alone(overlay: &Overlay) -> bool {
    overlay.is_deleted() && overlay.has_finalizer("orphan")
}

/// Without what is large and of no use here: kubectl's copy of the spec, and managedFields.
fn slim(mut overlay: Overlay) -> Kept {
    overlay
        .annotations_mut()
        .retain(|key, _| STEERING.contains(&key.as_str()));
    overlay.metadata.annotations.take_if(|kept| kept.is_empty());
    (overlay.metadata.managed_fields, overlay.metadata.labels) = (None, None);
    Kept::Open(Arc::new(overlay))
}
