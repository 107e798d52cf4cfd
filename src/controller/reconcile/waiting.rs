//! What the last plan of a reconcile means: what to wait for, and how to say so.

use k8s_openapi::jiff::Timestamp;
use lamina_engine::doc::{counted, few};
use lamina_plan::{self as plan, Hold, Obstacle, Owner, Plan, Removal, Verdict, Wait};

use super::{Job, State};
use crate::api::{self, Reason, Requeue};
use crate::apply::observe::Observed;
use crate::controller::index::{Address, Subscription};
use crate::controller::queue::Trigger;
use crate::controller::status::Outcome;
use crate::inputs::{Desired, ReconcileError};

/// Has the Overlay woken when what it waits for may have come.
pub fn subscribe(job: &Job<'_>, plan: &Plan, observed: &Observed, state: &mut State) {
    let foreign = observed
        .verdicts
        .objects
        .iter()
        .filter(|(_, it)| matches!(it, Verdict::Foreign | Verdict::Present));
    let held = plan
        .removals
        .iter()
        .filter(|it| matches!(it.hold(), Some(Hold::Claimed(_) | Hold::Unread(_))));
    for id in foreign
        .map(|(id, _)| id)
        .chain(held.map(|it| &it.object.id))
    {
        state.subscribe(Subscription::Vacancy(id.clone()));
    }
    for (id, _) in &plan.terminating {
        if state.subscribe(Subscription::Vacancy(id.clone())) {
            job.tracked.entry.wake(Trigger::Peers);
        }
    }
    for hold in plan.removals.iter().filter_map(|it| it.hold()) {
        if let Hold::Claimed(other) | Hold::Unread(other) | Hold::Settling(_, Some(other)) = hold
            && state.subscribe(Subscription::Peer(Address::of(other)))
        {
            job.tracked.entry.wake(Trigger::Peers);
        }
    }
}

/// Puts into the outcome what the last plan says beside its progress.
pub fn note(
    job: &Job<'_>,
    plan: &Plan,
    was_approved: bool,
    state: &mut State,
    outcome: &mut Outcome,
) {
    (outcome.inventory, outcome.rollout) =
        (Some(plan.inventory.clone()), Some(plan.rollout.clone()));
    // A change of health is then worth a plan.
    if plan.rollout.is_some()
        || plan
            .removals
            .iter()
            .any(|it| matches!(it.hold(), Some(Hold::Rollout(_))))
    {
        state.settled = None;
    }
    // No watch tells what becomes of a hook's pods.
    let is_due_soon = |it: &Removal| it.is_succeeded && it.hold().is_some();
    if matches!(plan.wait(), Some(Wait::Rollout(..))) || plan.removals.iter().any(is_due_soon) {
        outcome.retry(Requeue::Eventually);
    }
    let is_applied = plan.proceeds && matches!(plan.wait(), None | Some(Wait::Peers(_)));
    outcome
        .reading
        .iter_mut()
        .for_each(|it| it.is_unread &= !is_applied);
    // A source can go back and forth, and so bring the same plan again. That needs a new approval.
    outcome.ends_approval = match plan.wait() {
        None => true,
        Some(Wait::Peers(_)) => false,
        Some(_) => !plan.is_approved,
    };
    match plan.wait() {
        Some(Wait::Peers(until) | Wait::Rollout(until, _)) => {
            outcome.judge_at = Timestamp::try_from(*until).ok()
        }
        Some(Wait::Approval(_, proposal)) => {
            if job.overlay.annotation(api::APPROVE).is_some() && !was_approved {
                state.misapproved = Some(proposal.digest.clone());
            }
            outcome.proposal = Some(proposal.clone());
        }
        _ => {}
    }
    state.misapproved.take_if(|it| {
        outcome
            .proposal
            .as_ref()
            .is_none_or(|plan| plan.digest != *it)
    });
    // Nothing wakes it when a peer's input can be read again, and a new watch may miss a deletion.
    if !plan.terminating.is_empty()
        || plan
            .removals
            .iter()
            .any(|it| matches!(it.hold(), Some(Hold::Unread(_))))
    {
        outcome.retry(Requeue::Eventually);
    }
}

pub fn rejected(job: &Job<'_>, desired: &Desired, observed: Observed) -> ReconcileError {
    let watched = job.controller.options.watch_namespace.as_deref();
    // An Overlay that lost its rights before it was deleted could not take its labels off.
    let is_gone = |it: Owner| {
        watched.is_none_or(|only| only == it.namespace)
            && job.overlay.cluster().is_none()
            && job.controller.index.summary(&it).is_none()
    };
    desired.rejected(observed.errors.into_values().flatten().map(
        |error| match error.owner.clone() {
            Some(manager) if Owner::with_manager(&manager).is_some_and(is_gone) => error.hint(
                format!("that Overlay no longer exists; set `adoptFrom: [{manager}]`"),
            ),
            _ => error,
        },
    ))
}

pub fn describe(plan: &Plan, wait: &Wait, state: &State) -> ReconcileError {
    let progressing = |requeue, message| ReconcileError {
        requeue,
        ..ReconcileError::new(Reason::Progressing, message)
    };
    match wait {
        Wait::Approval(obstacle, proposal) => {
            let (count, approve) = (
                counted(proposal.change_count as usize, "change"),
                api::approval_advice(&proposal.digest),
            );
            let (reason, mut message) = match obstacle {
                Obstacle::Preview => (
                    Reason::Previewed,
                    format!("{count} previewed in status.plan; nothing was applied"),
                ),
                Obstacle::PruneLimit(excess) => (
                    Reason::PruneBlocked,
                    format!("{excess}; nothing was applied; {approve}"),
                ),
                Obstacle::BaseChanged => (
                    Reason::AwaitingApproval,
                    format!(
                        "a base changed under its patch, as status.conflicts shows; edit the patch, or approve it as it is, with {count}: {approve}"
                    ),
                ),
                Obstacle::Approval => (
                    Reason::AwaitingApproval,
                    format!("{count} to approve: {approve}"),
                ),
            };
            if state.misapproved.is_some() {
                message += "; the last approval does not match this plan, and was removed";
            }
            ReconcileError::new(reason, message)
        }
        Wait::Peers(_) => progressing(
            Requeue::OnEvent,
            plan::describe_holds(plan).unwrap_or_default(),
        ),
        Wait::Rollout(_, what) => progressing(Requeue::OnEvent, what.clone()),
        Wait::Unhealthy(what) => ReconcileError::new(Reason::Unhealthy, what),
        Wait::HookFailed(what) => ReconcileError::new(
            Reason::HookFailed,
            format!("{what}; `lamina reconcile` tries it again"),
        ),
        Wait::Healthy(objects) => progressing(
            Requeue::Soon,
            format!(
                "waiting for {}",
                few(objects.iter().map(ToString::to_string), ", ")
            ),
        ),
        Wait::Observed | Wait::Unblocked if plan.changes.is_empty() => {
            progressing(Requeue::Soon, "planning again".into())
        }
        Wait::Observed | Wait::Unblocked => {
            let objects = few(plan.changes.iter().map(|it| it.object.id.to_string()), ", ");
            progressing(
                Requeue::Soon,
                format!("waiting for the API server to accept {objects}"),
            )
        }
    }
}
