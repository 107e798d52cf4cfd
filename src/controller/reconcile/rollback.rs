//! Under a pin, or after a failure, a stored render is applied in place of what the sources give.

use std::sync::Arc;

use super::desire::Desire;
use super::{Access, Job, State, deploy, upkeep};
use crate::api::condition::APPLIED;
use crate::api::{
    self, Mode, OnFailure, OverlayStatus, Reason, Requeue, Rollback, is_same_revision, shorten,
};
use crate::controller::queue::Trigger;
use crate::controller::status::{Course, Outcome, Progress};
use crate::inputs::stored::Restored;
use crate::inputs::{Desired, ReconcileError};

/// Carries a rollback on without reading the sources, which may hang. Says whether it did.
pub async fn at_once(
    job: &Job<'_>,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) -> bool {
    let Some(rollback) = wanted(job).filter(|it| is_urgent(job, it)) else {
        return false;
    };
    let Ok(desired) = restore(job, &rollback, access, &mut Outcome::default()).await else {
        return false;
    };
    state.settled = None;
    outcome.course = Course::Back(rollback, None);
    apply(job, Ok(desired), access, state, outcome).await;
    let is_on_its_way =
        matches!(&outcome.progress, Progress::Stopped(it) if it.reason == Reason::Progressing);
    let unread = job.triggers.iter();
    let unread = unread.filter(|it| matches!(it, Trigger::Input | Trigger::Push));
    for trigger in unread.chain((!is_on_its_way).then_some(Trigger::Poll)) {
        job.tracked.entry.wake(trigger);
    }
    true
}

/// Applies a stored render in place of `desire`, if one is wanted, and says whether it is.
pub async fn instead_of(
    desire: &Desire,
    job: &Job<'_>,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) -> bool {
    let (rendered, error) = match desire {
        Desire::Unchanged | Desire::Untouched => return false,
        Desire::Render(rendered) => (Some(&**rendered), None),
        Desire::Failed(error) => (None, Some(error)),
    };
    outcome.course = Course::Forward;
    let stands = |it: &Rollback| rendered.is_none_or(|render| !is_ended_by(render, it, job));
    let Some(rollback) = wanted(job).filter(stands) else {
        return false;
    };
    let mut desired = restore(job, &rollback, access, outcome).await;
    match &mut desired {
        // With nothing to go back to, `onFailure` is `Stay`.
        Err(it) if it.reason == Reason::PinNotStored && rollback.failure.is_some() => return false,
        Err(_) => {}
        Ok(desired) => {
            for reading in outcome.reading.iter_mut() {
                reading.claims.extend(desired.objects.keys().cloned());
            }
            // The live objects may still hold the newer render's secret values.
            if let Some(rendered) = rendered {
                desired.secrets = std::mem::take(&mut desired.secrets).with(&rendered.secrets);
            }
        }
    }
    outcome.course = Course::Back(rollback, error.cloned());
    let is_unread = outcome.reading.as_ref().is_some_and(|it| it.is_unread);
    apply(job, desired, access, state, outcome).await;
    // Applying another render tells nothing of what the failed one wants.
    if let Some((error, reading)) = error.zip(outcome.reading.as_mut()) {
        reading.is_unread = is_unread;
        outcome.retry(error.requeue);
    }
    true
}

/// A pin goes before a failure.
fn wanted(job: &Job<'_>) -> Option<Rollback> {
    let latest = job.tracked.overlay();
    let status = latest.status.as_ref();
    let Some(pin) = job.overlay.pin() else {
        let is_automatic = job.overlay.spec.on_failure == OnFailure::Rollback;
        let recorded = status?.rollback.clone();
        return recorded.filter(|it| is_automatic && it.failure.is_some());
    };
    let stored = status.and_then(|it| it.stored(pin));
    Some(Rollback {
        revision: stored.map_or_else(|| lamina_plan::clip(pin, 80), |it| it.revision.clone()),
        failure: None,
    })
}

fn is_ended_by(render: &Desired, rollback: &Rollback, job: &Job<'_>) -> bool {
    match &rollback.failure {
        None => is_same_revision(&render.revision, &rollback.revision),
        Some(failure) => !is_same_revision(&render.revision, &failure.revision) || is_retry(job),
    }
}

/// `lamina approve` asks for a reconcile too, but means the rollback's own plan.
fn is_retry(job: &Job<'_>) -> bool {
    job.is_requested() && job.overlay.annotation(api::APPROVE).is_none()
}

/// It has just been asked for, or is on its way and there is nothing new to read.
fn is_urgent(job: &Job<'_>, rollback: &Rollback) -> bool {
    let (triggers, blank) = (job.triggers, OverlayStatus::default());
    let status = job.overlay.status.as_ref().unwrap_or(&blank);
    let newest = status.history.first();
    let has_begun = newest.is_some_and(|it| it.rollback && it.revision == rollback.revision);
    match has_begun {
        _ if rollback.failure.is_some() && is_retry(job) => false,
        false => triggers.has(Trigger::Edit),
        true => {
            status.reason(APPLIED) == Some(Reason::Progressing)
                && !triggers.bring_news()
                && !triggers.has(Trigger::Poll)
        }
    }
}

async fn restore(
    job: &Job<'_>,
    Rollback { revision, .. }: &Rollback,
    access: &Access,
    outcome: &mut Outcome,
) -> Result<Desired, ReconcileError> {
    let missing = |why: String| {
        let message = format!(
            "the pinned revision {} {why}, so nothing new is applied; choose another with `lamina rollback --to`, or run `lamina unpin`",
            shorten(revision)
        );
        ReconcileError::new(Reason::PinNotStored, message)
    };
    let (reader, _) = access.target()?;
    let (status, mut restored) = (job.tracked.status(), Restored::default());
    let entry = status.stored(revision);
    let entry = entry.ok_or_else(|| missing("is not stored".into()))?;
    let (renders, owner) = (&job.controller.renders, &job.tracked.owner);
    let has_room = |bytes| job.has_room(bytes);
    let restoring = renders.restore(has_room, owner, entry, |_| true, &mut restored);
    match restoring.await {
        Ok(()) => {}
        Err(cause) if cause.may_pass() => {
            let message = format!("cannot read the stored render: {cause}");
            return Err(ReconcileError::unavailable(message));
        }
        Err(error) => {
            outcome.lost.push(entry.digest.clone());
            return Err(missing(format!("cannot be used ({error})")));
        }
    }
    // An object that is left out would be pruned.
    match Desired::restored(restored, &job.overlay, reader).await {
        (_, Some(error)) => Err(error),
        (desired, None) => Ok(Desired {
            revision: entry.revision.clone(),
            ..desired
        }),
    }
}

/// The render has been past its dependencies and its approval before, so it waits for neither.
async fn apply(
    job: &Job<'_>,
    desired: Result<Desired, ReconcileError>,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) {
    let mut overlay = job.overlay.clone();
    let spec = &mut Arc::make_mut(&mut overlay).spec;
    spec.depends_on.clear();
    if spec.mode == Mode::Approve {
        spec.mode = Mode::Apply;
    }
    let job = &Job { overlay, ..*job };
    match &desired {
        Ok(desired) => deploy::deploy(job, desired, access, state, outcome).await,
        Err(error) => {
            outcome.ends_approval = error.requeue == Requeue::Never;
            outcome.progress = Progress::Stopped(error.clone());
        }
    }
    upkeep::upkeep(job, desired.ok(), access, state, outcome).await;
}
