//! Gathers what the rule for moves needs to know of the other Overlays.

use std::collections::{BTreeMap, BTreeSet};

use kube::Resource as _;
use kube::api::ObjectMeta;
use lamina_plan::{
    Inventory, ObjectKey, ObjectRef, Observed, Owner, Peers, Revisions, SET_OWNER, Stale, Standing,
};

use super::{Job, State};
use crate::api::{Overlay, Reason};
use crate::clock;
use crate::cluster::{Cluster, Resource, concurrently, version_of};
use crate::controller::summary;

/// After so many marks the owner takes no more notice of news, or busy peers would hold for ever.
const MAX_MARKS: u8 = 6;

/// What has been learnt since the latest mark.
#[derive(Default)]
pub struct Seen {
    marked_at: u64,
    /// How many it has made since it last deleted anything.
    pub marks: u8,
    has_seen_other_kind: bool,
    current: BTreeSet<Owner>,
    versions: BTreeMap<ObjectKey, u64>,
}

/// Call after observing: a delete then fails if the object was taken after this look at the peers.
pub async fn gather(
    job: &Job<'_>,
    revisions: &Revisions,
    observed: &Observed,
    recorded: &Inventory,
    state: &mut State,
) -> Peers {
    let (controller, tracked) = (job.controller, job.tracked);
    let ours = recorded
        .objects()
        .filter(|(it, _)| matches!(observed.stale.get(&it.id), Some(Stale::Ours(_))));
    let (stale, marks): (Vec<_>, Vec<_>) =
        ours.map(|(object, entry)| (object, entry.left_at)).unzip();
    if stale.is_empty() {
        state.seen = None;
        return Peers::default();
    }
    let seen = state.seen.get_or_insert_default();
    if seen.marked_at != tracked.marked_at() {
        **seen = Seen {
            marked_at: tracked.marked_at(),
            marks: seen.marks.saturating_add(1),
            ..Seen::default()
        };
    }
    // Its own inputs, too, have to be read after the mark.
    let has_read = version_of(&job.overlay.metadata) >= seen.marked_at;
    if has_read && marks.iter().all(Option::is_some) && !seen.has_seen_other_kind {
        seen.has_seen_other_kind = has_seen_other_kind(job).await;
    }
    let (now, mut peers) = (
        clock::now(),
        controller.index.peers(tracked, revisions.clone()),
    );
    peers.has_seen_marks &= seen.has_seen_other_kind;
    let near = peers.others.iter().filter(|it| peers.is_near(it));
    let news_at = near.map(|it| it.news_at).fold(peers.news_at, Ord::max);
    peers.news_at = news_at.filter(|_| seen.marks < MAX_MARKS);
    peers.succeeded = controller.index.succeeded(stale.iter().map(|it| &it.id));
    let are_ripe = |at| {
        marks
            .iter()
            .all(|it| it.is_some_and(|it| peers.are_ripe(it, at)))
    };
    if are_ripe(now) {
        let near = || {
            peers
                .others
                .iter()
                .filter(|it| peers.is_near(it) && !seen.current.contains(&it.peer.name))
        };
        let unknown = near()
            .flat_map(|it| &it.peer.inputs)
            .map(|(id, _)| id)
            .filter(|id| !seen.versions.contains_key(id));
        let is_fresh = |read_at| read_at >= tracked.marked_by() && are_ripe(read_at);
        let reader = controller.cluster.own().0;
        let read = controller
            .input_versions
            .get(unknown.collect(), is_fresh, &reader)
            .await;
        seen.versions.extend(read);
        peers.versions.clone_from(&seen.versions);
        let current = peers
            .others
            .iter()
            .filter(|it| peers.is_near(it) && peers.is_current(it));
        seen.current.extend(current.map(|it| it.peer.name.clone()));
    }
    let cascades = observed.stale.values().filter_map(|it| match it {
        Stale::Ours(live) | Stale::Terminating(live) => Some(&live.cascade),
        _ => None,
    });
    let leaving = cascades.flatten().chain(observed.stale.keys());
    let leaving = BTreeSet::from_iter(leaving.filter(|it| it.is_overlay()));
    for other in &mut peers.others {
        other.was_current = seen.current.contains(&other.peer.name);
        other.is_leaving = leaving.contains(&other.peer.name.key());
        let claimed = Vec::from_iter(stale.iter().filter(|it| other.peer.claims.contains(&it.id)));
        if claimed.is_empty() {
            continue;
        }
        // What another's kubeconfig may do can't be asked from here.
        if let Some(summary) = controller.index.summary(&other.peer.name)
            && !summary.has_kubeconfig
        {
            let account = summary.service_account.clone();
            forbid(other, account, &claimed, &controller.cluster).await;
        }
    }
    peers
}

/// A mark vouches only for the watch on the owner's kind. This checks that on sets for an Overlay,
/// or that on Overlays for a set, within its namespace.
async fn has_seen_other_kind(job: &Job<'_>) -> bool {
    let (controller, namespace) = (job.controller, &job.tracked.owner.namespace);
    let prefix = match job.overlay.spec.set {
        Some(_) => "",
        None => SET_OWNER,
    };
    let owner = |name: &str| Owner::new(namespace, &format!("{prefix}{name}"));
    let id = owner("").key();
    let resource = Resource {
        version: Overlay::version(&()).as_ref().into(),
        plural: id.plural().into(),
        namespaced: true,
    };
    let is_missed = |it: ObjectMeta| {
        let known = controller.index.summary(&owner(it.name.as_deref()?));
        (known.and_then(|it| it.generation) < it.generation).then_some(())
    };
    let (reader, all) = (controller.cluster.own().0, ("labelSelector", ""));
    match reader
        .list((&id.group, &resource), namespace, all, is_missed)
        .await
    {
        Ok(missed) => missed.is_empty(),
        // Overlays work without the CRD of sets, or the right to list them.
        Err(error) => matches!(error.code(), 403 | 404),
    }
}

/// Notes the claims that the peer's account could not act on. In doubt, a claim counts.
async fn forbid(
    other: &mut Standing,
    account: Option<String>,
    claimed: &[&ObjectRef],
    cluster: &Cluster,
) {
    let allowed = match cluster
        .act_as(summary::identity(&other.peer.name, account))
        .await
    {
        Ok((reader, _)) => concurrently(claimed.iter().map(|it| reader.may_patch(it))).await,
        Err(error) => vec![Ok(error.reason != Reason::NotPermitted); claimed.len()],
    };
    let forbidden = claimed
        .iter()
        .zip(allowed)
        .filter(|(_, it)| matches!(it, Ok(false)));
    other.forbidden = forbidden.map(|(it, _)| it.id.clone()).collect();
}
