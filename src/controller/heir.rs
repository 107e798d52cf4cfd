//! What an Overlay may want of the objects that another one lets go of.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::feeds::Feeds;
use super::fleet::Address;
use super::options::Options;
use crate::api::condition::APPLIED;
use crate::api::{Mode, Overlay};
use crate::cluster::{ObjectKey, ObjectRef};

/// Changes that are made together still reach the API server one after the other.
pub const TOGETHER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    /// Sorted: the objects of a render that has not been applied yet, and of the failed ones since.
    pub claims: Arc<[ObjectKey]>,
    /// Since when it may want more than it claims.
    pub unread_since: Option<Timestamp>,
    /// The latest request to poll that came before its sources were read.
    pub polled_for: Option<Timestamp>,
}

/// Another Overlay, of this shard or any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heir {
    pub address: Address,
    /// It is not confined to its namespace.
    pub has_account: bool,
    pub feeds: Feeds,
    pub wishes: Wishes,
    /// One that has never had a status may belong to no shard, and then will never answer.
    pub is_served: bool,
    /// Another shard has served it, but has yet to render its latest spec.
    pub is_unanswered: bool,
}

/// The Overlay that lets go.
pub struct Giver<'a> {
    pub namespace: &'a str,
    pub feeds: Feeds,
    pub interval: Duration,
    /// The request to poll whose answers its deletions wait for.
    pub open_request: Option<Timestamp>,
}

impl Wishes {
    /// As far as the status tells.
    pub fn recorded(overlay: &Overlay) -> Self {
        let Some(status) = &overlay.status else {
            return Self::default();
        };
        let polled_for = status.last_handled_poll_request.as_ref().map(|time| time.0);
        if !can_inherit(overlay) {
            return Self::none(polled_for);
        }
        // An object is in the inventory before it is taken.
        let unapplied = status
            .condition(APPLIED)
            .is_none_or(|it| it.status != "True");
        let listed = status.entries().iter();
        let listed = listed.filter(|entry| unapplied && entry.left_at.is_none());
        let ids = status.claims.iter().chain(listed.map(|entry| &entry.id));
        let claims = ids.filter_map(|id| ObjectRef::from_inventory(id, ""));
        Self {
            claims: sorted(claims.map(|object| object.id).collect()),
            unread_since: status.unread_since.as_ref().map(|time| time.0),
            polled_for,
        }
    }

    /// Those of an Overlay that takes over nothing.
    pub fn none(polled_for: Option<Timestamp>) -> Self {
        Self {
            polled_for,
            ..Self::default()
        }
    }

    pub fn claims(&self, object: &ObjectKey) -> bool {
        self.claims.binary_search(object).is_ok()
    }
}

impl Heir {
    pub fn may_write_to(&self, namespace: &str) -> bool {
        self.has_account || self.address.namespace() == namespace
    }

    /// Only Overlays that are likely to have the same authors may hold each other up.
    pub fn is_close_to(&self, giver: &Giver) -> bool {
        self.address.namespace() == giver.namespace || self.feeds.overlap(&giver.feeds)
    }

    /// Whether it may not have seen the push that somebody with these `feeds` made a `request` for.
    pub fn has_yet_to_poll(&self, feeds: &Feeds, request: Option<Timestamp>) -> bool {
        self.is_served && self.wishes.polled_for < request && self.feeds.may_diverge(feeds)
    }

    /// Whether a change of it that nobody has read may have come together with the giver's, which
    /// dropped the object at `left_at`.
    pub fn may_want(&self, object: &ObjectKey, left_at: Timestamp, giver: &Giver) -> bool {
        // It may have polled the same commit that much earlier.
        let lead = match self.feeds.overlap(&giver.feeds) {
            true => giver.interval.saturating_add(TOGETHER),
            false => TOGETHER,
        };
        let lead = SignedDuration::try_from(lead).unwrap_or(SignedDuration::MAX);
        let since = self.wishes.unread_since;
        let is_unread = since.is_some_and(|since| left_at.duration_since(since) <= lead);
        (is_unread || self.is_unanswered || self.has_yet_to_poll(&giver.feeds, giver.open_request))
            && self.may_write_to(&object.namespace)
            && self.is_close_to(giver)
    }
}

pub fn can_inherit(overlay: &Overlay) -> bool {
    overlay.spec.mode != Mode::Preview && overlay.metadata.deletion_timestamp.is_none()
}

pub fn has_account(overlay: &Overlay, options: &Options) -> bool {
    overlay.spec.service_account_name.is_some() || options.default_service_account.is_some()
}

pub fn sorted(mut claims: Vec<ObjectKey>) -> Arc<[ObjectKey]> {
    claims.sort_unstable();
    claims.dedup();
    claims.into()
}

/// In whole seconds, as the API server stores it.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
