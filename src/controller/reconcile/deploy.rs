//! Observe, plan and execute, until a plan has nothing more to write.

use std::collections::BTreeSet;

use lamina_plan::{self as plan, Inventory, Plan, Policy, Rollout, Step, Wait};

use super::{Access, Job, State, dependencies, peers, upstream, waiting};
use crate::api::{self, Drift, Reason, Requeue};
use crate::apply::observe::{self, Detail, Observed, Record};
use crate::apply::{self, ChangeSet, Rules, Scope};
use crate::clock;
use crate::cluster::{ApiError, Reader, Writer};
use crate::controller::index::Subscription;
use crate::controller::queue::Trigger;
use crate::controller::status::{self, Outcome, Progress, describe_drift};
use crate::controller::{publish, store, summary};
use crate::inputs::{Desired, ReconcileError, stored};

/// A round ends where objects have to be observed again, which each stage needs a few times at most.
pub const MAX_ROUNDS: usize = 24;

/// Brings the cluster to the render, or says in `outcome` what stands in the way.
pub async fn deploy(
    job: &Job<'_>,
    desired: &Desired,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) {
    if job.overlay.spec.set.is_some() {
        let waves = desired
            .objects
            .iter()
            .map(|(id, it)| (id.name.clone(), it.marks.wave()));
        (job.controller.index).plan_waves(&job.tracked.owner, waves.collect());
    }
    let order = dependencies::check(job, access, state, outcome).await;
    let is_in_step = order.is_ok();
    let obstacle = order
        .err()
        .filter(|_| !dependencies::are_past(job, Some(&desired.revision)));
    let policy = Policy {
        awaits_dependency: obstacle.is_some(),
        ..upstream::policy(job, desired)
    };
    outcome.has_deletion_hooks = desired.has_deletion_hooks();
    outcome.progress = match converge(job, desired, &policy, access, state, outcome).await {
        Ok(plan) => match plan.wait() {
            None => Progress::Applied {
                keeping: plan::describe_holds(&plan),
                drift: describe_drift(
                    plan.tolerated
                        .iter()
                        .filter(|_| policy.drift == Drift::Report),
                ),
                is_in_step,
            },
            Some(wait) => Progress::Stopped(
                obstacle
                    .filter(|_| *wait == Wait::Unblocked)
                    .unwrap_or_else(|| waiting::describe(&plan, wait, state)),
            ),
        },
        Err(error) => Progress::Stopped(obstacle.unwrap_or(error)),
    };
}

/// Gives the last plan, which tells what is left to wait for.
pub async fn converge(
    job: &Job<'_>,
    desired: &Desired,
    policy: &Policy,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) -> Result<Plan, ReconcileError> {
    let ((reader, writer), metrics) = (access.target()?, &job.controller.metrics);
    let (rules, status) = (Rules::of(&job.overlay), job.tracked.status());
    let scope = Scope {
        desired,
        rules: &rules,
        cache: &job.tracked.cache,
    };
    let (mut wanted, mut recorded) = (desired.summary(policy.drift, &status), status.recorded());
    recorded
        .check_room(&wanted)
        .map_err(|it| ReconcileError::new(Reason::LIMIT_EXCEEDED, it))?;
    // An Overlay that was restored without its status has been installed before.
    if status.observed_generation < Some(1) && job.overlay.has_finalizer(api::FINALIZER) {
        wanted.hooks = desired.hook_summary(false);
    }
    let policy = &mut Policy {
        recorded_rollout: status.rollout.clone(),
        is_half_applied: status.rollout.is_some()
            && status.entries().iter().any(|it| it.revision.is_some()),
        ..policy.clone()
    };
    policy.rollout = Rollout::resume(&wanted, policy, job.is_requested(), clock::now());
    let unchanged = recorded.unchanged(&wanted, policy.last_applied.as_deref());
    let sources = outcome.reading.as_ref().and_then(|it| it.sources.as_ref());
    wanted.is_upgrade = sources.is_some_and(|it| status.was_applied_by_an_earlier_release(it));
    let revisions = summary::revisions(&job.overlay, sources.unwrap_or(&status.sources));
    let (before, mut sent, mut observed) = (recorded.clone(), BTreeSet::new(), Observed::default());
    let (mut has_failed, mut was_approved, mut rounds) = (false, false, 0..MAX_ROUNDS);
    observed.is_staged = policy.rollout.is_some();
    let mut plan = loop {
        let timer = metrics.time("plan");
        observe::stale(&mut observed, scope, &wanted, &recorded, reader).await;
        if !policy.awaits_dependency && !has_failed {
            let may_wait = plan::may_wait(&wanted, &observed.verdicts, &recorded, policy);
            let record = Record {
                inventory: &recorded,
                unchanged: Some(&unchanged),
            };
            observe::objects(
                &mut observed,
                scope,
                record,
                if may_wait {
                    Detail::Fields
                } else {
                    Detail::Verdicts
                },
                reader,
            )
            .await;
            if let Some(rollout) = &policy.rollout {
                observe::hooks(&mut observed, scope, &wanted, rollout, reader).await;
            }
            if rounds.start == 0 {
                observe::users(&mut observed, scope, reader)
                    .await
                    .map_err(|it| desired.rejected([it]))?;
            }
            let awaited = plan::awaited(&wanted, &observed.verdicts, &recorded, policy);
            observe::await_health(&mut observed, scope, &awaited, reader).await;
        }
        let is_first = status.inventory.is_none() && rounds.start == 0;
        if is_first && (observed.has_unlisted || job.overlay.has_finalizer(api::FINALIZER)) {
            recorded = restored(job, &rules, reader).await?;
            observe::stale(&mut observed, scope, &wanted, &recorded, reader).await;
        }
        let peers = peers::gather(job, &revisions, &observed.verdicts, &recorded, state).await;
        let times = [job.woken_at.into(), clock::now()];
        let plan = plan::plan(
            &wanted,
            &observed.verdicts,
            &recorded,
            policy,
            &peers,
            times,
        );
        drop(timer);
        was_approved |= plan.is_approved;
        upstream::accept(job, desired, &plan, policy, outcome);
        if policy.deletion.is_none()
            && (plan.proceeds || policy.last_applied.as_ref() == Some(&desired.revision))
        {
            keep(job, desired, &plan, outcome).await?;
        }
        // A newer spec or input may want the object back.
        let pending = job.tracked.entry.pending();
        let is_outdated =
            pending.bring_news() && plan.steps.iter().any(|it| matches!(it, Step::Delete(_)));
        if has_failed || is_outdated || !plan.writes() || rounds.next().is_none() {
            break plan;
        }
        let done = execute(job, &plan, scope, writer, outcome).await?;
        observed.update(&done);
        if done.removals.iter().any(|it| it.is_deletion()) {
            state.seen.iter_mut().for_each(|it| it.marks = 0);
        }
        policy.rollout = policy.rollout.take().and_then(|it| {
            if plan.proceeds {
                plan.rollout.clone()
            } else {
                Some(it)
            }
        });
        policy.recorded_rollout = plan.rollout;
        (recorded, has_failed) = (plan.inventory, !done.errors.is_empty());
        sent.extend(done.sent);
    };
    if plan.writes() || has_failed && policy.rollout.is_some() {
        // What it would have written is not done, whatever its inventory says.
        plan = Plan {
            steps: vec![Step::Wait(Wait::Observed)],
            inventory: recorded,
            rollout: policy.recorded_rollout.clone(),
            ..plan
        };
    }
    match plan.wait() {
        None => plan.inventory.settle(),
        Some(_) => plan.inventory.restore(&before, &sent),
    }
    // It ends in the same write that makes the render the last applied one, or hooks would run again.
    plan.rollout
        .take_if(|_| plan.steps.is_empty() && policy.deletion.is_none());
    waiting::subscribe(job, &plan, &observed, state);
    waiting::note(job, &plan, was_approved, state, outcome);
    let is_blocked = plan.wait() == Some(&Wait::Unblocked) || has_failed;
    match is_blocked && !observed.errors.is_empty() {
        true => Err(waiting::rejected(job, desired, observed)),
        false => Ok(plan),
    }
}

/// The objects that bear the Overlay's labels, when its status knows of none.
async fn restored(
    job: &Job<'_>,
    rules: &Rules,
    reader: &Reader,
) -> Result<Inventory, ReconcileError> {
    let namespace = job.controller.options.watch_namespace.as_deref();
    let namespace = namespace.filter(|_| job.tracked.remote().is_none());
    let mut found = observe::unlisted(rules, namespace, &reader.unconfined()).await?;
    found.0.retain(|id, _| reader.identity.admit(id).is_ok());
    Ok(found)
}

/// Stores the render, unless it is stored. If that fails the apply goes on, but the first waits out
/// an outage: without a stored render, [`super::intent`] may have to leave the objects behind.
async fn keep(
    job: &Job<'_>,
    desired: &Desired,
    plan: &Plan,
    outcome: &mut Outcome,
) -> Result<(), ReconcileError> {
    let (renders, overlay) = (&job.controller.renders, job.tracked.overlay());
    let is_first = (overlay.status.as_ref())
        .is_none_or(|it| it.entries().is_empty() && it.stored_renders.is_empty());
    if outcome.stored.is_some() || outcome.store_error.is_some() {
        return Ok(());
    }
    if let Some(known) = overlay
        .status
        .iter()
        .flat_map(|it| &it.stored_renders)
        .find(|it| it.revision == desired.revision && !upstream::outdates(job, desired, plan, it))
    {
        // It takes no more memory than storing this same render would.
        let (mut nothing, has_room) = (Default::default(), |_| true);
        if !job.is_recheck()
            || desired.is_rollback
            || renders
                .restore(has_room, &job.tracked.owner, known, |_| false, &mut nothing)
                .await
                .err()
                .is_none_or(|it| it.may_pass())
        {
            return Ok(());
        }
        outcome.lost.push(known.digest.clone());
    }
    match renders
        .store(
            &overlay,
            desired,
            upstream::to_store(job, desired, plan),
            |pack| job.compute(pack),
        )
        .await
    {
        Ok(stored) => outcome.stored = Some(stored),
        Err(stored::Error::Api(error)) if is_first && error.is_outage() => {
            let message = format!("cannot store the first render: {}", error.message());
            return Err(ReconcileError::new(Reason::ApplyFailed, message));
        }
        Err(error) => {
            let lack = "so drift is corrected only while the sources can be read and merged";
            outcome.store_error = Some(format!("cannot store the render, {lack}: {error}"));
            outcome.retry(Requeue::Eventually);
        }
    }
    Ok(())
}

async fn execute(
    job: &Job<'_>,
    plan: &Plan,
    scope: Scope<'_>,
    writer: &Writer,
    outcome: &mut Outcome,
) -> Result<ChangeSet, ReconcileError> {
    let applies = plan
        .steps
        .iter()
        .any(|it| matches!(it, Step::Apply(_) | Step::Run(_)));
    let _timer = job
        .controller
        .metrics
        .time(if applies { "apply" } else { "prune" });
    let record = async {
        let is_deleted = job.overlay.is_deleted();
        let progress = if is_deleted || !plan.proceeds {
            Progress::Unchanged
        } else {
            Progress::Applying(plan.changes.len())
        };
        let intent = Outcome {
            inventory: Some(plan.inventory.clone()),
            rollout: Some(plan.rollout.clone()),
            progress,
            ..outcome.clone()
        };
        let status = status::status(
            &job.overlay,
            &job.tracked.status(),
            &intent,
            [job.woken_at, clock::timestamp()],
        );
        if !is_deleted {
            store::set_finalizer(&job.controller.cluster, job.tracked, true).await?;
        }
        publish::record(job, &status).await
    };
    let done = apply::execute(&plan.steps, scope, writer, record)
        .await
        .map_err(|error: ApiError| match error.is_too_large() {
            true => ReconcileError::new(Reason::LIMIT_EXCEEDED, status::TOO_LARGE),
            false => ReconcileError::new(
                Reason::ApplyFailed,
                format!("cannot record the inventory: {}", error.message()),
            ),
        })?;
    for removal in &done.removals {
        tracing::info!(object = %removal.object.id, "{}", <&str>::from(status::Action::of_removal(removal)));
        job.controller.index.notify(
            &Subscription::Vacancy(removal.object.id.clone()),
            Trigger::Unblocked,
        );
    }
    outcome.changes.extend_from_slice(&done.changes);
    outcome.removals.extend_from_slice(&done.removals);
    Ok(done)
}
