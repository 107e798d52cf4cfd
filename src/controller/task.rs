//! The task of one Overlay: it sleeps until there is a trigger, waits for a worker, and reconciles.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tracing::Instrument;

use super::publish::publish;
use super::queue::{Backoff, Permit, Timers, Trigger};
use super::reconcile::{Job, Overtaken, State, reconcile};
use super::status::{Outcome, Progress};
use super::tracked::Tracked;
use super::{Controller, store, watch};
use crate::clock;
use crate::inputs::ReconcileError;

/// A rollout changes a status many times a second, and one look covers them all.
const STATUS_DELAY: Duration = Duration::from_millis(100);

/// `predecessor` is an earlier Overlay of the same name. The two would share a field manager, so
/// this task starts when that one's has ended.
pub async fn run(
    controller: Arc<Controller>,
    tracked: Arc<Tracked>,
    predecessor: Option<Arc<Tracked>>,
) {
    let _turn = tracked.turn.lock().await;
    if let Some(predecessor) = predecessor {
        predecessor.entry.close();
        drop(predecessor.turn.lock().await);
    }
    let mut state = State::new(&controller, &tracked);
    while let Some(permit) = wait(&controller, &tracked, &mut state.timers).await {
        let (namespace, overlay) = (
            tracked.owner.namespace.as_str(),
            tracked.owner.name.as_str(),
        );
        let span = tracing::info_span!("reconcile", namespace, overlay);
        // Boxed, so that a sleeping task stays small.
        let turn = Box::pin(take_turn(&controller, &tracked, permit, &mut state).instrument(span));
        let turn = controller.memory.tenants.get(namespace).carry(turn);
        controller.lanes.get(namespace).carry(turn).await;
        tracked.entry.ration.give_back();
        let known = Box::pin(await_known_status(&controller, &tracked));
        controller.stop.run_until_cancelled(known).await;
    }
    tracked.entry.ration.give_back();
    drop(state);
    controller.index.untrack(&tracked);
}

async fn await_known_status(controller: &Controller, tracked: &Tracked) {
    let mut backoff = Backoff::default();
    while !tracked.entry.is_closed() && !store::end_doubt(&controller.cluster, tracked).await {
        clock::sleep(backoff.next(Duration::from_millis(250), Duration::from_secs(5))).await;
    }
}

async fn take_turn(
    controller: &Arc<Controller>,
    tracked: &Tracked,
    mut permit: Permit,
    state: &mut State,
) {
    let job = Job::begin(controller, tracked);
    tracing::debug!(triggers = ?job.triggers, "reconciling");
    match unless_it_panics(reconcile(&job, &mut permit, state)).await {
        Ok(outcome) => {
            if AssertUnwindSafe(Box::pin(publish(&job, outcome, state)))
                .catch_unwind()
                .await
                .is_err()
            {
                state
                    .timers
                    .set(Trigger::Retry, Some(job.overlay.spec.interval.duration()));
            }
        }
        Err(Overtaken) => {
            state.settled = None;
            tracked.entry.put_back(job.woken_at.into())
        }
    }
}

async fn unless_it_panics(
    work: impl Future<Output = Result<Outcome, Overtaken>>,
) -> Result<Outcome, Overtaken> {
    let failed = |_| {
        Ok(Outcome {
            progress: Progress::Stopped(ReconcileError::panicked()),
            ..Outcome::default()
        })
    };
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(failed)
}

/// `None` once the Overlay is gone or the controller stops.
async fn wait(
    controller: &Arc<Controller>,
    tracked: &Tracked,
    timers: &mut Timers,
) -> Option<Permit> {
    let (entry, mut priority, mut place) = (&tracked.entry, None, std::future::pending().boxed());
    tracked.rest();
    while !entry.is_closed() {
        let triggers = entry.pending();
        if triggers.priority() != priority {
            priority = triggers.priority();
            let priority = priority?;
            place = Box::pin(async move {
                if triggers.only(&[Trigger::Health, Trigger::Peers]) {
                    clock::sleep(STATUS_DELAY).await;
                }
                controller.index.listed().await;
                if triggers.has(Trigger::Start) && !triggers.has(Trigger::Edit) {
                    Box::pin(watch::catch_up(controller, tracked)).await;
                }
                let namespace = &tracked.owner.namespace;
                controller.memory.wait(namespace, &entry.ration).await;
                controller.workers.acquire(namespace, priority).await
            });
        }
        tokio::select! {
            biased;
            () = controller.stop.cancelled() => return None,
            () = entry.bell.notified() => {}
            trigger = timers.next() => entry.wake(trigger),
            permit = &mut place => return Some(permit),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Reason;

    #[tokio::test]
    async fn a_panic_becomes_the_outcome_and_its_text_is_not_shown() {
        let outcome = unless_it_panics(async { panic!("a secret value") })
            .await
            .ok()
            .unwrap();
        let Progress::Stopped(error) = outcome.progress else {
            panic!("it went on")
        };
        assert_eq!(error.reason, Reason::InternalError);
        assert!(!error.message.contains("secret"));
    }
}
