//! What becomes of each object that left the render.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use lamina_engine::doc::few;

use crate::{
    DeletionPolicy, Desired, Entry, Health, Hold, Inventory, Maker, Mode, ObjectKey, ObjectRef,
    Observed, Owned, Peers, Phase, Plan, Policy, Rights, Stale, Step, Verdict, order,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    pub object: ObjectRef,
    pub live: Owned,
    pub maker: Maker,
    /// An earlier plan was allowed to delete it.
    pub may_delete: bool,
    /// It is what is left of a hook's run, which moves nowhere and counts against no limit.
    pub is_run: bool,
    /// It is a child Overlay whose objects another waits for, so no wave may wait for that one first.
    pub is_succeeded: bool,
    pub action: PruneAction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PruneAction {
    Delete,
    /// It stays in the cluster, without the owner's labels.
    Release,
    /// As `Release`, because the Overlay that claims it has not taken it in time.
    Abandon,
    /// It stays the owner's for now. If it is claimed, a label lets the other Overlay take it.
    Hold(Hold),
}

impl Removal {
    /// Whether it goes unless somebody claims it.
    pub fn is_deletion(&self) -> bool {
        self.action == PruneAction::Delete
            || self
                .hold()
                .is_some_and(|it| !matches!(it, Hold::Claimed(_)))
    }

    pub fn is_release(&self) -> bool {
        matches!(self.action, PruneAction::Release | PruneAction::Abandon)
    }

    pub(crate) fn is_new_offer(&self) -> bool {
        matches!(self.action, PruneAction::Hold(Hold::Claimed(_))) && !self.live.is_offered
    }

    pub fn hold(&self) -> Option<&Hold> {
        match &self.action {
            PruneAction::Hold(hold) => Some(hold),
            _ => None,
        }
    }
}

pub(crate) fn removals(
    desired: &Desired,
    observed: &Observed,
    recorded: &Inventory,
    policy: &Policy,
    peers: &Peers,
    now: SystemTime,
) -> Vec<Removal> {
    let is_unwell = |id: &&ObjectKey| match (observed.objects.get(*id), observed.health.get(*id)) {
        (Some(Verdict::Finished | Verdict::Present) | None, _) => false,
        (_, health) => health != Some(&Health::Healthy),
    };
    let unwell = desired
        .objects
        .keys()
        .filter(|_| policy.wait && !observed.stale.is_empty())
        .find(is_unwell);
    let in_the_way = BTreeSet::from_iter(observed.needs.values().flatten());
    // A child Overlay's successor may need its objects to become healthy.
    let until_healthy = |id: &ObjectKey, entry: &Entry| {
        let user = entry
            .used_by
            .iter()
            .chain(observed.users.get(id).into_iter().flatten())
            .find(is_unwell);
        let waits = !id.is_overlay() && !in_the_way.contains(id) && policy.mode != Mode::Preview;
        user.or(unwell)
            .filter(|_| waits)
            .cloned()
            .map(Hold::Rollout)
    };
    let until_hook = |id: &ObjectKey, live: &Owned| {
        let mut last = desired.hooks.iter().filter(|(_, it)| {
            policy.deletion.is_some() && it.runs.iter().any(|at| at.phase == Phase::PostDelete)
        });
        last.find(|(_, it)| it.uses.contains(id) || id.is_rbac() || live.rights != Rights::None)
            .map(|(id, _)| Hold::Hook(id.clone()))
    };
    let removal = |(id, stale)| {
        let (Stale::Ours(live), Some(entry)): (&Stale, _) = (stale, recorded.0.get(id)) else {
            return None;
        };
        let is_spared = match policy.deletion.map(|it| it.policy) {
            None => !policy.prune,
            Some(DeletionPolicy::MirrorPrune) => !policy.prune || entry.maker != Maker::Lamina,
            Some(DeletionPolicy::Delete) => false,
            Some(DeletionPolicy::Orphan) => true,
        };
        let since = policy.deletion.map(|it| it.since);
        let left_at = entry
            .left_at
            .filter(|at| *at <= now)
            .map(|at| at.max(since.unwrap_or(at).min(now)));
        let is_overdue = (policy.deletion.zip(left_at)).is_some_and(|(deletion, at)| {
            now.duration_since(at)
                .is_ok_and(|it| it >= deletion.timeout)
        });
        let is_run = entry.is_hook && live.is_process;
        let action = match peers.hold(id, left_at, policy.interval, now) {
            _ if is_run && !live.is_kept && policy.deletion.is_none() => PruneAction::Delete,
            _ if live.is_kept || is_spared => PruneAction::Release,
            Some(Hold::Claimed(_)) if is_overdue => PruneAction::Abandon,
            Some(Hold::Unread(_)) if is_overdue => PruneAction::Delete,
            // A preview marks nothing, so there is nothing to wait for.
            Some(Hold::Settling(..)) if policy.mode == Mode::Preview => PruneAction::Delete,
            Some(hold) => PruneAction::Hold(hold),
            None => until_healthy(id, entry)
                .or(until_hook(id, live))
                .map_or(PruneAction::Delete, PruneAction::Hold),
        };
        let (maker, may_delete) = (
            entry.maker,
            (entry.may_delete || is_run) && (entry.is_confirmed || live.caution.is_none()),
        );
        Some(Removal {
            object: id.at(&entry.version),
            live: live.clone(),
            maker,
            may_delete,
            is_run,
            is_succeeded: peers.succeeded.contains(id),
            action,
        })
    };
    let mut removals = Vec::from_iter(observed.stale.iter().filter_map(removal));
    order::hold_behind_finalizers(&mut removals, observed);
    removals
}

/// The inventory with new marks, if the plan would delete by one that is older than a peer's news.
pub(crate) fn marked_again(
    plan: &Plan,
    recorded: &Inventory,
    policy: &Policy,
    peers: &Peers,
    now: SystemTime,
) -> Option<Inventory> {
    // What goes although it is held has waited long enough.
    let is_outdated = |it: &&Removal| {
        let left_at = recorded.0.get(&it.object.id).and_then(|it| it.left_at);
        it.action == PruneAction::Delete
            && !it.is_run
            && left_at < peers.news_at
            && (peers.hold(&it.object.id, left_at, policy.interval, now)).is_none()
    };
    let deletes =
        |it: &Step| matches!(it, Step::Delete(all) if all.iter().any(|it| is_outdated(&it)));
    let mut marked = plan.steps.iter().any(deletes).then(|| recorded.clone())?;
    for removal in plan.removals.iter().filter(is_outdated) {
        marked.0.get_mut(&removal.object.id)?.left_at = Some(now);
    }
    Some(marked)
}

/// `keeping ConfigMap/prod/web until the Overlay prod/shop takes over`, if anything is held.
pub fn describe_holds(
    Plan {
        removals,
        terminating,
        ..
    }: &Plan,
) -> Option<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for removal in removals {
        let until = match removal.hold() {
            Some(Hold::Claimed(other)) => format!("until the {} takes over", other.with_kind()),
            Some(Hold::Unread(other) | Hold::Settling(_, Some(other))) => {
                format!(
                    "until the change of the {} has been read, in case of a move",
                    other.with_kind()
                )
            }
            Some(Hold::Settling(_, None)) => "for a moment, in case of a move".to_owned(),
            Some(Hold::Behind(other)) => format!("until {other} is gone"),
            Some(Hold::Rollout(other)) => format!("until {other} is healthy"),
            Some(Hold::Hook(other)) => format!("until the hook {other} has run"),
            None => continue,
        };
        groups
            .entry(until)
            .or_default()
            .push(removal.object.id.to_string());
    }
    let line =
        |(until, objects): (String, Vec<_>)| format!("{} {until}", few(objects.into_iter(), ", "));
    let kept = (!groups.is_empty())
        .then(|| format!("keeping {}", few(groups.into_iter().map(line), "; ")));
    let stuck = terminating.iter().map(|(id, finalizers)| {
        format!(
            "{id} is deleted, and waits for its finalizers: {}",
            few(finalizers.iter().cloned(), ", ")
        )
    });
    let stuck = (!terminating.is_empty()).then(|| few(stuck, "; "));
    stuck
        .into_iter()
        .chain(kept)
        .reduce(|stuck, kept| format!("{stuck}; {kept}"))
}
