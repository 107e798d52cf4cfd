//! From what is desired and what was observed to a list of steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use crate::stages::Stages;
use crate::{
    Action, Change, Desired, Drift, Hold, Inventory, Mode, ObjectKey, Observed, Obstacle, Peers,
    Policy, Proposal, PruneAction, Removal, Rollout, Run, Stale, Verdict, approval, order, prune,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// They end with a `Wait`, unless they bring the cluster to the render.
    pub steps: Vec<Step>,
    /// What the status is to list from now on.
    pub inventory: Inventory,
    pub rollout: Option<Rollout>,
    /// All that differs and is to be put right, whether or not the steps get that far.
    pub changes: Vec<Arc<Change>>,
    pub removals: Vec<Removal>,
    /// The objects that are deleted and not gone, each with its finalizers.
    pub terminating: Vec<(ObjectKey, Vec<String>)>,
    /// The drift that is not corrected.
    pub tolerated: Vec<Arc<Change>>,
    /// Nothing stands in the way of applying the render.
    pub proceeds: bool,
    /// The approval that was given is for this plan.
    pub is_approved: bool,
}

/// The objects of one step are written together.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Stores the plan's inventory and rollout, before any write that they must cover.
    Record,
    Apply(Vec<Arc<Change>>),
    /// Begins hooks, or cleans up after them.
    Run(Vec<Arc<Change>>),
    Offer(Vec<Removal>),
    Release(Vec<Removal>),
    Delete(Vec<Removal>),
    Wait(Wait),
}

/// What has to happen before the rest can be planned.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// Another look, once the steps before have taken effect.
    Observed,
    Healthy(Vec<ObjectKey>),
    /// A wave is healthy or its hooks end, or this time comes. With the state of things.
    Rollout(SystemTime, String),
    /// A wave comes up after all, or the render changes.
    Unhealthy(String),
    /// Somebody asks for another try, or the render changes.
    HookFailed(String),
    /// Other Overlays say what they want, or this time comes.
    Peers(SystemTime),
    Approval(Obstacle, Proposal),
    /// An object is rejected or another's, or a dependency is not ready.
    Unblocked,
}

impl Plan {
    pub fn wait(&self) -> Option<&Wait> {
        match self.steps.last() {
            Some(Step::Wait(wait)) => Some(wait),
            _ => None,
        }
    }

    pub fn writes(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step, Step::Wait(_)))
    }
}

/// `changed_at` is when the change came that this plan carries out.
pub fn plan(
    desired: &Desired,
    observed: &Observed,
    recorded: &Inventory,
    policy: &Policy,
    peers: &Peers,
    times @ [_, now]: [SystemTime; 2],
) -> Plan {
    let mut plan = draft(desired, observed, recorded, policy, peers, times);
    if let Some(marked) = prune::marked_again(&plan, recorded, policy, peers, now) {
        plan = draft(desired, observed, &marked, policy, peers, times);
    }
    let is_new_rollout = plan.rollout != policy.recorded_rollout;
    if plan.writes() && plan.inventory != *recorded
        || is_new_rollout && (plan.writes() || plan.wait() == Some(&Wait::Observed))
    {
        plan.steps.insert(0, Step::Record);
    }
    plan
}

fn draft(
    desired: &Desired,
    observed: &Observed,
    recorded: &Inventory,
    policy: &Policy,
    peers: &Peers,
    [changed_at, now]: [SystemTime; 2],
) -> Plan {
    let (due, tolerated) = sort_out(observed, policy.drift, |_| true);
    let shown = due
        .iter()
        .filter_map(|it| it.change())
        .filter(|it| !it.is_silent);
    let mut plan = Plan {
        inventory: recorded.clone(),
        rollout: policy.recorded_rollout.clone(),
        changes: shown.cloned().collect(),
        removals: prune::removals(desired, observed, recorded, policy, peers, now),
        terminating: observed
            .terminating()
            .map(|(id, it)| (id.clone(), it.finalizers.clone()))
            .collect(),
        tolerated,
        ..Plan::default()
    };
    if policy.mode != Mode::Preview || policy.deletion.is_some() {
        plan.inventory
            .0
            .retain(|id, _| observed.stale.get(id) != Some(&Stale::Lost));
        plan.inventory.mark(desired, changed_at, now);
    }
    let digest = approval::digest(desired, &plan.removals, policy);
    plan.is_approved = policy.approval.as_ref() == Some(&digest) && policy.mode != Mode::Preview;
    let obstacle = approval::obstacle(desired, observed, &plan, recorded, policy);

    let has = |verdict| observed.objects.values().any(|it| *it == verdict);
    let is_refused = observed.stale.values().any(|it| *it == Stale::Refused);
    let is_rejected = has(Verdict::Rejected)
        || observed.hooks.values().any(|it| *it == Run::Rejected)
        || observed.objects.len() < desired.objects.len();
    plan.steps = if policy.awaits_dependency || has(Verdict::Foreign) {
        hand_over(&mut plan, &digest, policy, peers)
    } else if is_rejected || is_refused && policy.deletion.is_none() {
        vec![Step::Wait(Wait::Unblocked)]
    } else if let Some(obstacle) = obstacle.filter(|_| !plan.is_approved) {
        // What turns out to be a move is no deletion, so nobody is asked before that is known.
        let proposal = || {
            approval::proposal(
                obstacle,
                digest,
                &plan.changes,
                &plan.removals,
                policy.rollout.as_ref(),
            )
        };
        vec![Step::Wait(
            settling(&plan.removals).unwrap_or_else(proposal),
        )]
    } else {
        plan.proceeds = true;
        let (stages, mut rollout) = (
            Stages {
                desired,
                observed,
                policy,
                due: &due,
                removals: &plan.removals,
                now,
            },
            policy.rollout.clone(),
        );
        let mut steps = stages.steps(rollout.as_mut());
        admit(
            &mut plan,
            desired,
            observed,
            &due,
            &steps,
            rollout.is_some(),
        );
        plan.rollout = rollout.or(plan.rollout);
        if !matches!(steps.last(), Some(Step::Wait(_))) {
            steps.extend(removal_steps(&plan.removals));
            let wait = is_refused
                .then_some(Wait::Unblocked)
                .or(settling(&plan.removals));
            steps.extend(wait.map(Step::Wait));
        }
        steps
    };
    plan
}

/// Corrects the drift of a render that was applied before, object by object, and does nothing else.
pub fn enforce(observed: &Observed, recorded: &Inventory, policy: &Policy) -> Plan {
    let drift = if policy.mode == Mode::Preview {
        Drift::Report
    } else {
        policy.drift
    };
    // A child that is gone and may be deleted has likely just been pruned, and making it again
    // would run all its hooks. Anything else may still be needed, and is cheap to prune twice.
    let was_pruned = |Change { action, object, .. }: &Change| {
        let may_delete = recorded.0.get(&object.id).is_some_and(|it| it.may_delete);
        *action == Action::Create && object.id.is_overlay() && may_delete
    };
    let (due, tolerated) = sort_out(observed, drift, |it| it.drift && !was_pruned(it));
    Plan {
        steps: order::applies(&due, &BTreeMap::new()),
        inventory: recorded.clone(),
        tolerated,
        ..Plan::default()
    }
}

/// The verdicts to act on, and the drift to leave alone.
fn sort_out(
    observed: &Observed,
    drift: Drift,
    is_chosen: impl Fn(&Change) -> bool,
) -> (Vec<&Verdict>, Vec<Arc<Change>>) {
    let (mut due, mut tolerated) = (Vec::new(), Vec::new());
    for verdict in observed.objects.values() {
        match verdict.change().filter(|it| is_chosen(it)) {
            Some(change) if change.drift && drift != Drift::Correct => {
                tolerated.push(change.clone())
            }
            Some(_) => due.push(verdict),
            None => {}
        }
    }
    (due, tolerated)
}

/// Brings the inventory up to a plan that goes ahead.
fn admit(
    plan: &mut Plan,
    desired: &Desired,
    observed: &Observed,
    due: &[&Verdict],
    steps: &[Step],
    is_staged: bool,
) {
    let mut later = BTreeSet::from_iter(
        due.iter()
            .filter_map(|it| it.change())
            .filter(|_| is_staged)
            .map(|it| &it.object.id),
    );
    for step in steps {
        match step {
            Step::Apply(changes) => changes
                .iter()
                .for_each(|it| _ = later.remove(&it.object.id)),
            Step::Run(changes) => changes.iter().for_each(|it| plan.inventory.add_hook(it)),
            _ => {}
        }
    }
    plan.inventory.extend(desired, observed, &later);
    plan.inventory.0.retain(|id, _| {
        observed.stale.get(id) != Some(&Stale::Absent)
            && observed.objects.get(id) != Some(&Verdict::Present)
    });
    for removal in plan.removals.iter().filter(|it| it.is_deletion()) {
        if let Some(entry) = plan.inventory.0.get_mut(&removal.object.id) {
            entry.may_delete = true;
            entry.is_confirmed |= removal.live.caution.is_some();
        }
    }
}

/// The Overlay that this one waits for may be waiting for its objects, as in a swap or when a
/// dependency is split off. Handing them over deletes nothing, so it need not wait for the rest.
fn hand_over(plan: &mut Plan, whole: &str, policy: &Policy, peers: &Peers) -> Vec<Step> {
    let is_wanted = |it: &&Removal| {
        it.is_new_offer() || it.is_release() && peers.claimant(&it.object.id).is_some()
    };
    let wanted = Vec::from_iter(plan.removals.iter().filter(is_wanted).cloned());
    if wanted.is_empty() || policy.mode == Mode::Preview {
        return vec![Step::Wait(Wait::Unblocked)];
    }
    let part = approval::digest_of_part(whole, &wanted);
    plan.is_approved |= policy.approval.as_ref() == Some(&part);
    if policy.mode == Mode::Approve && !plan.is_approved {
        return vec![Step::Wait(approval::proposal(
            Obstacle::Approval,
            part,
            &[],
            &wanted,
            None,
        ))];
    }
    removal_steps(&wanted)
        .chain([Step::Wait(Wait::Unblocked)])
        .collect()
}

pub(crate) fn removal_steps(removals: &[Removal]) -> impl Iterator<Item = Step> + use<> {
    let pick = |chosen: fn(&Removal) -> bool| {
        Vec::from_iter(removals.iter().filter(|it| chosen(it)).cloned())
    };
    let offers = Some(pick(Removal::is_new_offer)).filter(|it| !it.is_empty());
    let releases = Some(pick(Removal::is_release)).filter(|it| !it.is_empty());
    let deletes = order::deletes(pick(|it| it.action == PruneAction::Delete));
    offers
        .map(Step::Offer)
        .into_iter()
        .chain(releases.map(Step::Release))
        .chain(deletes)
}

pub(crate) fn settling(removals: &[Removal]) -> Option<Wait> {
    let until = |it: &Removal| match it.hold() {
        Some(Hold::Settling(until, _)) => Some(*until),
        _ => None,
    };
    removals.iter().filter_map(until).min().map(Wait::Peers)
}
