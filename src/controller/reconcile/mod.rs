//! One reconcile of one Overlay: read, render, observe, plan, execute. `status` does the rest.

mod access;
mod dependencies;
mod deploy;
mod desire;
mod finalize;
mod intent;
mod peers;
mod prerequisites;
mod rollback;
mod state;
mod steps;
mod untouched;
mod upkeep;
mod upstream;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use k8s_openapi::jiff::Timestamp;
use lamina_plan::ObjectKey;

pub use state::State;

use self::access::Access;
use self::desire::{Desire, desire};
use super::queue::{Permit, Trigger, Triggers};
use super::status::{Outcome, Progress};
use super::tracked::Tracked;
use super::{Controller, publish, watch};
use crate::api::condition::SUSPENDED;
use crate::api::{self, Overlay, Requeue};
use crate::clock;

/// What a reconcile starts from.
pub struct Job<'a> {
    pub controller: &'a Arc<Controller>,
    pub tracked: &'a Tracked,
    /// As it was when the reconcile began.
    pub overlay: Arc<Overlay>,
    pub triggers: Triggers,
    /// When the first of them came, in whole microseconds, as the API server stores it.
    pub woken_at: Timestamp,
    pub began_at: Timestamp,
}

/// The Overlay has changed or must wait for memory, or the controller stops. Nothing is reported, and the triggers count again.
pub struct Overtaken;

impl<'a> Job<'a> {
    pub fn begin(controller: &'a Arc<Controller>, tracked: &'a Tracked) -> Self {
        let (triggers, since) = tracked.entry.take();
        let micros = Timestamp::try_from(since)
            .unwrap_or_default()
            .as_microsecond();
        let woken_at = Timestamp::from_microsecond(micros).unwrap_or_default();
        Self {
            controller,
            tracked,
            overlay: tracked.overlay(),
            triggers,
            woken_at,
            began_at: clock::timestamp(),
        }
    }

    /// Takes the memory for stored renders with so many bytes of JSON, if it is free.
    fn has_room(&self, bytes: usize) -> bool {
        (self.controller.memory).for_stored(&self.tracked.entry.ration, bytes)
    }

    /// For work that grows with the render. A small one is not worth a thread, and its heap.
    fn compute<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.tracked.entry.ration.size().parts {
            ..=1 => work(),
            _ => clock::block_in_place(work),
        }
    }

    /// Whether every object is to be compared, whatever the cache says.
    fn is_recheck(&self) -> bool {
        let is_polled = self
            .tracked
            .remote()
            .is_some_and(|it| it.is_polled.load(Relaxed));
        self.triggers.has(Trigger::Recheck)
            || self.triggers.has(Trigger::Poll) && is_polled
            || self.is_requested()
    }

    /// Follows the drift and health of these objects' kinds.
    fn watch<'k>(&self, objects: impl Iterator<Item = &'k ObjectKey>) {
        let target = self.controller.target_of(self.tracked);
        for kind in BTreeSet::from_iter(objects.map(|id| (&*id.group, &*id.kind))) {
            watch::start(self.controller, &target, watch::Role::Objects, kind);
        }
    }

    /// Whether somebody has asked for this reconcile.
    fn is_requested(&self) -> bool {
        let handled = self
            .overlay
            .status
            .as_ref()
            .and_then(|it| it.last_handled_requested_at.as_deref());
        self.overlay.annotation(api::REQUESTED_AT) != handled
    }
}

pub async fn reconcile(
    job: &Job<'_>,
    permit: &mut Permit,
    state: &mut State,
) -> Result<Outcome, Overtaken> {
    state.subscribe_to_spec(&job.overlay);
    job.tracked
        .cache
        .judge_by(&job.overlay.spec.health_check_exprs);
    let access = Box::pin(Access::open(job, permit, state)).await?;
    let work = Box::pin(with_access(job, &access, permit, state));
    let Some(remote) = job.tracked.remote().filter(|_| !access.is_cut_off()) else {
        return work.await;
    };
    // Rather than hold a worker until each request has timed out.
    tokio::select! {
        outcome = remote.lane.clone().carry(work) => outcome,
        () = remote.lost(job.overlay.cluster()) => Err(Overtaken),
    }
}

/// A whole fleet can wait here for one fetch, so each large step is boxed until its turn.
async fn with_access(
    job: &Job<'_>,
    access: &Access,
    permit: &mut Permit,
    state: &mut State,
) -> Result<Outcome, Overtaken> {
    let (overlay, mut outcome) = (&job.overlay, Outcome::default());
    if overlay.is_deleted() {
        return Box::pin(finalize::finalize(job, access, permit, state)).await;
    }
    if overlay.suspension(job.began_at).is_some() {
        return Box::pin(suspended(job, access, permit, state)).await;
    }
    let is_only_health = job.triggers.only(&[Trigger::Health]) && state.settled.is_some();
    if is_only_health && upkeep::health(job, access, state, &mut outcome).await {
        return Ok(outcome);
    }
    if job.is_recheck() {
        job.tracked.cache.recheck();
    }
    let timer = job.controller.metrics.time("total");
    if Box::pin(rollback::at_once(job, access, state, &mut outcome)).await {
        return Ok(outcome);
    }
    let desire = desire(job, access, permit, state, &mut outcome).await?;
    if Box::pin(rollback::instead_of(
        &desire,
        job,
        access,
        state,
        &mut outcome,
    ))
    .await
    {
        state.drop_other_subscriptions();
        return Ok(outcome);
    }
    let desired = match desire {
        Desire::Unchanged => {
            timer.stop_and_discard();
            if !upkeep::health(job, access, state, &mut outcome).await {
                job.tracked.entry.wake(Trigger::Retry);
            }
            return Ok(outcome);
        }
        Desire::Untouched => {
            untouched::carry_over(job, access, state, &mut outcome).await;
            return Ok(outcome);
        }
        Desire::Render(desired) => {
            Box::pin(deploy::deploy(job, &desired, access, state, &mut outcome)).await;
            Some(*desired)
        }
        Desire::Failed(error) => {
            // Whatever plan was approved, these inputs do not give it.
            outcome.ends_approval = error.requeue == Requeue::Never;
            outcome.progress = Progress::Stopped(
                dependencies::instead_of(job, access, error, state, &outcome).await,
            );
            None
        }
    };
    Box::pin(upkeep::upkeep(job, desired, access, state, &mut outcome)).await;
    state.drop_other_subscriptions();
    Ok(outcome)
}

/// An object may be moved to an Overlay while that is suspended, so its claims are kept up to date.
async fn suspended(
    job: &Job<'_>,
    access: &Access,
    permit: &mut Permit,
    state: &mut State,
) -> Result<Outcome, Overtaken> {
    let mut outcome = Outcome {
        progress: Progress::Suspended,
        ..Outcome::default()
    };
    state.settled = None;
    if job.overlay.condition(SUSPENDED).is_none() {
        // Whoever suspends it wants to know at once, however slow its sources are.
        if publish::report(job, &outcome, state).await.is_ok() {
            return Err(Overtaken);
        }
    }
    if job.triggers.bring_news() || job.triggers.has(Trigger::Poll) {
        desire(job, access, permit, state, &mut outcome).await?;
        state.settled = None;
        state.drop_other_subscriptions();
    }
    Ok(outcome)
}
