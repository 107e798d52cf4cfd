//! Gathers what the rule for moves needs to know of the other Overlays.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::SystemTime;

use kube::Resource as _;
use kube::api::ObjectMeta;
use lamina_plan::{
    Inventory, ObjectKey, ObjectRef, Observed, Owner, Peers, Revisions, Stale, Standing,
};
use smol_str::SmolStr;

use super::{Job, State};
use crate::api::{Overlay, OverlaySet, Reason};
use crate::clock;
use crate::cluster::{Cluster, ObjectError, Reader, Resource, concurrently, version_of};
use crate::controller::summary;

/// Up to so many inputs of one kind and namespace are asked for by name. Beyond, one list costs less.
const BY_NAME: usize = 4;

/// A move can be redirected to an Overlay that has been seen to be current. So before anything goes,
/// the owner starts over, until one look finds all peers current. But busy ones would hold for ever.
const MAX_ROUNDS: u8 = 5;

/// What has been learnt in the present round.
#[derive(Default)]
pub struct Seen {
    marked_at: u64,
    round: u8,
    current: BTreeSet<Owner>,
    versions: BTreeMap<ObjectKey, u64>,
}

/// What the owner's own render was made from.
pub struct Read {
    pub revisions: Revisions,
    pub inputs: Vec<(ObjectKey, u64)>,
}

type Marked = (ObjectRef, Option<SystemTime>);

/// Call after observing: a delete then fails if the object was taken after this look at the peers.
pub async fn gather(
    job: &Job<'_>,
    read: &Read,
    observed: &Observed,
    recorded: &Inventory,
    state: &mut State,
) -> Peers {
    let ours = recorded
        .objects()
        .filter(|(it, _)| matches!(observed.stale.get(&it.id), Some(Stale::Ours(_))));
    let stale = Vec::from_iter(ours.map(|(object, entry)| (object, entry.left_at)));
    let (earlier, marked_at) = (state.seen.take(), job.tracked.marked_at());
    if stale.is_empty() {
        return Peers::default();
    }
    let start = |round| Seen {
        marked_at,
        round,
        ..Seen::default()
    };
    let earlier = earlier.filter(|it| it.marked_at == marked_at);
    let mut seen = earlier.map_or_else(|| start(1), |it| *it);
    loop {
        let is_one_look = seen.current.is_empty() && seen.versions.is_empty();
        let generations = job.controller.index.generations(&job.tracked.owner);
        let mut peers = look(job, read, observed, &stale, &mut seen).await;
        let (interval, now) = (job.overlay.spec.interval.duration(), clock::now());
        let is_free = |(it, mark): &Marked| peers.hold(&it.id, *mark, interval, now).is_none();
        if !stale.iter().any(is_free) {
            state.seen = Some(Box::new(seen));
            return peers;
        }
        if is_one_look || seen.round == MAX_ROUNDS {
            peers.has_seen_marks = has_missed_nothing(job, read, &generations).await;
            return peers;
        }
        seen = start(seen.round + 1);
    }
}

/// The mark vouches only for the watch on the owner's kind. This asks the API server about the
/// rest: the owner's own inputs, and the specs of the other kind, sets or Overlays, beside it.
async fn has_missed_nothing(
    job: &Job<'_>,
    read: &Read,
    generations: &HashMap<SmolStr, Option<i64>>,
) -> bool {
    let (reader, id) = (job.controller.cluster.own().0, job.tracked.owner.key());
    let other_kind = Resource {
        version: Overlay::version(&()).as_ref().into(),
        plural: match job.overlay.spec.set {
            Some(_) => Overlay::plural(&()).as_ref().into(),
            None => OverlaySet::plural(&()).as_ref().into(),
        },
        namespaced: true,
    };
    let is_missed = |it: ObjectMeta| {
        let known = generations.get(it.name.as_deref()?);
        (known != Some(&it.generation)).then_some(())
    };
    let all = ("labelSelector", "");
    let missed = reader.list((&id.group, &other_kind), &id.namespace, all, is_missed);
    let own = Peers {
        versions: versions(read.inputs.iter().map(|it| &it.0).collect(), &reader).await,
        ..Peers::default()
    };
    (own.are_current(&read.inputs) || job.overlay.is_deleted())
        && match missed.await {
            Ok(missed) => missed.is_empty(),
            // Overlays work without the CRD of sets, or the right to list them.
            Err(error) => matches!(error.code(), 403 | 404),
        }
}

async fn look(
    job: &Job<'_>,
    read: &Read,
    observed: &Observed,
    stale: &[Marked],
    seen: &mut Seen,
) -> Peers {
    let (controller, now) = (job.controller, clock::now());
    let mut peers = controller.index.peers(job.tracked, read.revisions.clone());
    peers.succeeded = controller.index.succeeded(stale.iter().map(|it| &it.0.id));
    if stale
        .iter()
        .all(|it| it.1.is_some_and(|at| peers.are_ripe(at, now)))
    {
        let unknown = (peers.others.iter())
            .filter(|it| peers.is_near(it) && !seen.current.contains(&it.peer.name))
            .flat_map(|it| &it.peer.inputs)
            .map(|(id, _)| id)
            .filter(|id| !seen.versions.contains_key(id));
        let found = versions(unknown.collect(), &controller.cluster.own().0).await;
        seen.versions.extend(found);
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
        let objects = stale.iter().map(|it| &it.0);
        let claimed = Vec::from_iter(objects.filter(|it| other.peer.claims.contains(&it.id)));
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

/// From the API server, since a watch may lag or be broken. What can't be read is left out, and
/// keeps its Overlay from counting as current.
async fn versions(inputs: BTreeSet<&ObjectKey>, reader: &Reader) -> BTreeMap<ObjectKey, u64> {
    let (inputs, mut all) = (Vec::from_iter(inputs), BTreeMap::new());
    for alike in inputs
        .chunk_by(|left, right| (&left.kind, &left.namespace) == (&right.kind, &right.namespace))
    {
        for batch in alike.chunks(if alike.len() <= BY_NAME {
            1
        } else {
            alike.len()
        }) {
            if let Ok(found) = list(batch, reader).await {
                all.extend(batch.iter().map(|&id| {
                    (
                        id.clone(),
                        found.get(id.name.as_str()).copied().unwrap_or(0),
                    )
                }));
            }
        }
    }
    all
}

async fn list(batch: &[&ObjectKey], reader: &Reader) -> Result<BTreeMap<String, u64>, ObjectError> {
    let [first, rest @ ..] = batch else {
        return Ok(BTreeMap::new());
    };
    let version = if first.group.is_empty() { "v1" } else { "" };
    let Some(resource) = reader.resource(&first.group, version, &first.kind).await? else {
        return Ok(BTreeMap::new());
    };
    let name = if rest.is_empty() {
        format!("metadata.name={}", first.name)
    } else {
        String::new()
    };
    let keep = |it: ObjectMeta| Some((it.name.clone()?, version_of(&it)));
    Ok(reader
        .list(
            (&first.group, &resource),
            &first.namespace,
            ("fieldSelector", &name),
            keep,
        )
        .await?
        .into_iter()
        .collect())
}
