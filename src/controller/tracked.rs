//! One Overlay as the watches and its own task share it.

use std::sync::{Arc, Mutex};

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tokio::sync::Notify;

use super::cause::{Cause, Causes};
use super::feeds::Feeds;
use super::fleet::Address;
use super::heir::{self, Heir, Wishes};
use super::{Options, lock, version_of};
use crate::api::{self, Overlay};
use crate::cluster::{Memory, Owner};

/// The annotations that the controller acts on. No others are kept.
const STEERING: [&str; 4] = [
    api::APPROVE,
    api::REQUESTED_AT,
    api::SUSPEND_UNTIL,
    api::SUSPEND_REASON,
];

pub struct Tracked {
    pub owner: Owner,
    /// What is known of its objects.
    pub memory: Memory,
    /// Signalled when a cause is added. Only the Overlay's own task waits on it.
    pub bell: Notify,
    /// Held by the Overlay's task for as long as it lives.
    pub turn: tokio::sync::Mutex<()>,
    shared: Mutex<Shared>,
}

struct Shared {
    /// The newest that a watch or one of our writes has shown.
    overlay: Arc<Overlay>,
    gone: bool,
    /// It was seen with the finalizer of `--cascade=orphan`, which the garbage collector soon removes.
    orphans: bool,
    causes: Causes,
    /// When the first of them came.
    woken_at: Timestamp,
    /// Those of the pass that has started, until it has recorded its claims.
    rendering: Causes,
    /// A change of it has not been rendered, because of a fault that may pass.
    stumbled: bool,
    wishes: Wishes,
    /// The revisions that the wishes come from.
    feeds: Feeds,
    /// The latest request of another Overlay that it poll.
    request_received: Option<Timestamp>,
}

impl Tracked {
    pub fn new(owner: Owner, overlay: Overlay) -> Self {
        let observed = overlay
            .status
            .as_ref()
            .and_then(|status| status.observed_generation);
        let handled = overlay
            .status
            .as_ref()
            .and_then(|it| it.last_handled_requested_at.as_deref());
        let unchanged = observed == overlay.metadata.generation
            && overlay.metadata.deletion_timestamp.is_none()
            && overlay.annotation(api::APPROVE).is_none()
            && overlay.annotation(api::REQUESTED_AT) == handled;
        let mut causes = Causes::default();
        causes.add(if unchanged {
            Cause::Recheck
        } else {
            Cause::Edit
        });
        let wishes = Wishes::recorded(&overlay);
        let shared = Shared {
            orphans: is_deleted_alone(&overlay),
            request_received: wishes.polled_for,
            wishes,
            feeds: Feeds::recorded(&overlay),
            overlay: slim(overlay),
            gone: false,
            causes,
            woken_at: heir::now(),
            rendering: Causes::default(),
            stumbled: false,
        };
        Self {
            owner,
            memory: Memory::default(),
            bell: Notify::new(),
            turn: Default::default(),
            shared: Mutex::new(shared),
        }
    }

    pub fn overlay(&self) -> Arc<Overlay> {
        lock(&self.shared).overlay.clone()
    }

    pub fn is_gone(&self) -> bool {
        lock(&self.shared).gone
    }

    /// Whether whoever deleted it asked to keep its objects.
    pub fn orphans(&self) -> bool {
        lock(&self.shared).orphans
    }

    pub fn mark_gone(&self) {
        lock(&self.shared).gone = true;
        self.bell.notify_one();
    }

    /// Takes a copy of the Overlay unless a newer one is known, and wakes it if it was edited.
    pub fn update(&self, overlay: Overlay) {
        let mut shared = lock(&self.shared);
        // Also from an old copy: a read of ours may have overtaken the watch.
        if shared.overlay.metadata.uid == overlay.metadata.uid {
            shared.orphans |= is_deleted_alone(&overlay);
        }
        let (old, new) = (&shared.overlay.metadata, &overlay.metadata);
        if old.uid != new.uid || version_of(new) <= version_of(old) {
            return;
        }
        let differs = |key: &&str| shared.overlay.annotation(key) != overlay.annotation(key);
        let edited = old.generation != new.generation
            || old.deletion_timestamp != new.deletion_timestamp
            || STEERING.iter().any(differs);
        shared.overlay = slim(overlay);
        drop(shared);
        if edited {
            self.wake(Cause::Edit);
        }
    }

    pub fn wake(&self, cause: Cause) {
        let mut shared = lock(&self.shared);
        if shared.causes == Causes::default() {
            shared.woken_at = heir::now();
        }
        shared.causes.add(cause);
        self.bell.notify_one();
    }

    /// Call only once the cache of sources has expired.
    pub fn ask_to_poll(&self, request: Timestamp) {
        let mut shared = lock(&self.shared);
        if shared.request_received < Some(request) {
            shared.request_received = Some(request);
            drop(shared);
            self.wake(Cause::Push);
        }
    }

    pub fn request_received(&self) -> Option<Timestamp> {
        lock(&self.shared).request_received
    }

    /// Gives back the causes of a pass that did not finish.
    pub fn wake_again(&self, causes: Causes, woken_at: Timestamp) {
        causes.iter().for_each(|cause| self.wake(cause));
        lock(&self.shared).woken_at = woken_at;
    }

    pub fn causes(&self) -> Causes {
        lock(&self.shared).causes
    }

    /// Starts a pass. What happens from now on causes another.
    pub fn begin(&self) -> (Arc<Overlay>, Causes, Timestamp) {
        let mut shared = lock(&self.shared);
        let causes = std::mem::take(&mut shared.causes);
        shared.rendering = causes;
        (shared.overlay.clone(), causes, shared.woken_at)
    }

    pub fn wishes(&self) -> Wishes {
        lock(&self.shared).wishes.clone()
    }

    /// Says whether either differs from before.
    pub fn replace_wishes(&self, wishes: Wishes, feeds: Feeds) -> bool {
        let mut shared = lock(&self.shared);
        let is_news = (&shared.wishes, &shared.feeds) != (&wishes, &feeds);
        (shared.wishes, shared.feeds) = (wishes, feeds);
        is_news
    }

    /// `None` if it takes over nothing.
    pub fn as_heir(&self, options: &Options) -> Option<Heir> {
        let shared = lock(&self.shared);
        let overlay = &shared.overlay;
        (heir::can_inherit(overlay) && !shared.gone).then(|| Heir {
            address: Address::of(&self.owner),
            has_account: heir::has_account(overlay, options),
            feeds: shared.feeds.clone(),
            wishes: shared.wishes.clone(),
            is_served: true,
            is_unanswered: false,
        })
    }

    /// A pass met a setback. If that is `passing` and came before the render, claims are missing.
    pub fn stumble(&self, passing: bool) {
        let mut shared = lock(&self.shared);
        shared.stumbled = passing && (shared.stumbled || shared.rendering.bring_news());
    }

    pub fn has_stumbled(&self) -> bool {
        lock(&self.shared).stumbled
    }

    pub fn is_rendering(&self) -> bool {
        lock(&self.shared).rendering.bring_news()
    }

    pub fn end_rendering(&self) {
        lock(&self.shared).rendering = Causes::default();
    }

    /// The causes that its claims do not reflect yet.
    pub fn unrendered(&self) -> Causes {
        let shared = lock(&self.shared);
        let mut causes = shared.causes;
        shared.rendering.iter().for_each(|cause| causes.add(cause));
        causes
    }
}

fn is_deleted_alone(overlay: &Overlay) -> bool {
    overlay.metadata.deletion_timestamp.is_some()
        && overlay.finalizers().iter().any(|it| it == "orphan")
}

/// Without what is large and of no use here: kubectl's copy of the spec, and managedFields.
fn slim(mut overlay: Overlay) -> Arc<Overlay> {
    overlay
        .annotations_mut()
        .retain(|key, _| STEERING.contains(&key.as_str()));
    overlay.metadata.annotations.take_if(|kept| kept.is_empty());
    overlay.metadata.managed_fields = None;
    overlay.metadata.labels = None;
    Arc::new(overlay)
}
