//! An object that moves from one Overlay to another is handed over, not deleted and made again.
//!
//! 1. One write says what an Overlay wants: its generation, its revisions and its claims.
//! 2. The owner marks what left its render, and judges only once its watch has delivered that write.
//!    If a peer has had news since, it marks again.
//! 3. It waits until its peers are current. What is claimed is offered, and the rest is deleted.
//! 4. Taking and deleting carry the object's resourceVersion.
//!
//! Say B wants the object at the commit that dropped it, or by a spec written before the mark. A
//! watch keeps order, so by 2 the owner sees that spec. B's status is then either older, and by 3
//! the owner waits, or current, and by 1 it names the object. If B takes it meanwhile, by 4 the
//! delete fails. A move can also be redirected, or wait for a parent to write the new owner. Then
//! some peer has news after the mark, and the next mark covers the rest of that change. Clocks come
//! in only for what is not written yet, or can't be read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use smol_str::SmolStr;

use crate::{Gap, ObjectKey, Owner, Revisions, Standing};

/// Changes that are made together still reach the API server one after the other.
const TOGETHER: Duration = Duration::from_secs(1);
/// How long an Overlay gets that may have news, and may never say.
const PATIENCE: Duration = Duration::from_secs(30);
/// After this long, waiting for a peer is no longer part of a rollout.
const ROLLOUT: Duration = Duration::from_secs(10);

/// The other Overlays as the owner's watch shows them.
#[derive(Clone, Debug, Default)]
pub struct Peers {
    /// The watches have delivered the owner's latest mark, and everything that came before.
    pub has_seen_marks: bool,
    /// When a peer last came, went or changed what it wants.
    pub news_at: Option<SystemTime>,
    /// The owner's.
    pub namespace: SmolStr,
    pub revisions: Revisions,
    /// In an order that keeps messages the same.
    pub others: Vec<Standing>,
    /// The resourceVersion of each peer's input, as read after the mark; 0 if there is no such object.
    pub versions: BTreeMap<ObjectKey, u64>,
    /// The child Overlays that have left the render, and have objects that another one waits for.
    pub succeeded: BTreeSet<ObjectKey>,
}

/// Why an object that left the render is not deleted, or not yet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Claimed(Owner),
    /// The answer is due soon: by this time, or when this Overlay has said what it wants.
    Settling(SystemTime, Option<Owner>),
    /// This Overlay may want it, and may take long to say.
    Unread(Owner),
    /// This object has to be gone first, and may need it for that.
    Behind(ObjectKey),
    /// This object has to be healthy first.
    Rollout(ObjectKey),
    /// This post-delete hook may need it.
    Hook(ObjectKey),
}

impl Peers {
    /// Whether marks made at this time are ripe for judging.
    pub fn are_ripe(&self, left_at: SystemTime, now: SystemTime) -> bool {
        self.has_seen_marks && now >= left_at + TOGETHER
    }

    /// Only Overlays that are likely to have the same authors may hold each other up without end.
    pub fn is_near(&self, other: &Standing) -> bool {
        let peer = &other.peer;
        let is_unknown = peer.edited_at.is_some() || peer.unread.is_some();
        peer.is_beside(&self.namespace, &self.revisions)
            || is_unknown && self.revisions.share_a_repository(&peer.revisions)
    }

    /// It has rendered its latest spec and in-cluster inputs and, on the same ref, the owner's revision.
    pub fn is_current(&self, other: &Standing) -> bool {
        let peer = &other.peer;
        let has_read = |(id, read): &(ObjectKey, u64)| match self.versions.get(id) {
            Some(0) => *read == 0,
            Some(version) => read >= version,
            None => false,
        };
        peer.edited_at.is_none()
            && !other.is_reading
            && peer.inputs.iter().all(has_read)
            && !self.revisions.differ(&peer.revisions)
    }

    pub(crate) fn claimant(&self, id: &ObjectKey) -> Option<&Owner> {
        let claims = |it: &&Standing| it.peer.claims.contains(id) && !it.forbidden.contains(id);
        self.others.iter().find(claims).map(|it| &it.peer.name)
    }

    /// The rule. `left_at` is the mark in the stored status, and `None` means: delete it.
    pub(crate) fn hold(
        &self,
        id: &ObjectKey,
        left_at: Option<SystemTime>,
        interval: Duration,
        now: SystemTime,
    ) -> Option<Hold> {
        if let Some(claimant) = self.claimant(id) {
            return Some(Hold::Claimed(claimant.clone()));
        }
        let Some(left_at) = left_at.filter(|at| self.are_ripe(*at, now)) else {
            return Some(Hold::Settling(left_at.unwrap_or(now) + TOGETHER, None));
        };
        let may_write =
            |it: &&Standing| it.peer.has_account || it.peer.name.namespace == id.namespace;
        // The commit that drops child Overlays breaks them too, and they must not hold each other.
        // Nor may a parent hold one, whose rollout may be waiting for that one's objects.
        let goes_along = |it: &&Standing| {
            it.is_leaving && id.is_overlay()
                || matches!(it.peer.unread, Some((_, Gap::Children))) && self.succeeded.contains(id)
        };
        let others = self
            .others
            .iter()
            .filter(may_write)
            .filter(|it| !goes_along(it));
        let holds = others.filter_map(|other| self.hold_for(other, left_at, interval, now));
        // The change that moves an object may bring the right to take it, too.
        let refused = self
            .others
            .iter()
            .find(|it| it.forbidden.contains(id) && now < left_at + ROLLOUT);
        holds
            .chain(refused.map(|it| Hold::Settling(left_at + ROLLOUT, Some(it.peer.name.clone()))))
            .min()
    }

    fn hold_for(
        &self,
        other: &Standing,
        left_at: SystemTime,
        interval: Duration,
        now: SystemTime,
    ) -> Option<Hold> {
        let (peer, name) = (&other.peer, || other.peer.name.clone());
        let until = |time: SystemTime| (now < time).then(|| Hold::Settling(time, Some(name())));
        if !self.is_near(other) || !(peer.is_served || other.is_local) {
            let since = if other.is_reading {
                Some(left_at)
            } else {
                peer.edited_at
            };
            return until(since?.min(left_at) + PATIENCE);
        }
        if peer.are_claims_cut || !(other.was_current || self.is_current(other)) {
            return until(left_at + ROLLOUT).or(Some(Hold::Unread(name())));
        }
        if let Some((since, gap)) = peer.unread {
            // The owner may have heard of the change this much later.
            let mut lead = match gap {
                Gap::Children => PATIENCE,
                _ => TOGETHER,
            };
            if self.revisions.share_a_ref(&peer.revisions) {
                lead = lead.saturating_add(interval);
            }
            if other.is_rolling_out || left_at.duration_since(since).unwrap_or_default() <= lead {
                return Some(Hold::Unread(name()));
            }
            if gap == Gap::Retrying && now < since + PATIENCE {
                return until(since + PATIENCE);
            }
        }
        // Its own controller has it fetch, and if that finds nothing new, nothing says so.
        let may_fetch_news = !other.is_local && !peer.revisions.are_vouched_for_by(&self.revisions);
        until(left_at + PATIENCE).filter(|_| may_fetch_news)
    }
}
