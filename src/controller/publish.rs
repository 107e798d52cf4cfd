//! Writes what `status` makes of an outcome: the status, Events, metrics and the next timers.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::index::{Address, Subscription};
use super::queue::Trigger;
use super::reconcile::{Job, State};
use super::status::{self, Course, Outcome, Progress};
use super::{metrics, outbox, store};
use crate::api::condition::{APPLIED, PINNED, READY, SUSPENDED};
use crate::api::{self, ConflictEntry, OverlayStatus, Reason, Requeue};
use crate::clock;
use crate::cluster::{ApiError, lock};
use crate::notify;

/// Watches see nearly all drift. This is for the rest, such as a write under our own manager's name.
const RECHECK: Duration = Duration::from_secs(3600);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(60);

/// Ends a reconcile.
pub async fn publish(job: &Job<'_>, outcome: Outcome, state: &mut State) {
    let (controller, tracked) = (job.controller, job.tracked);
    let written = match outcome.progress {
        Progress::Deleted(_) => let_go(job, &outcome).await,
        _ => report(job, &outcome, state).await,
    };
    schedule(job, &outcome, state);
    match written {
        Ok(()) => {
            state.write_backoff.reset();
            tracked.entry.answer();
            controller.index.notify(
                &Subscription::Peer(Address::of(&tracked.owner)),
                Trigger::Peers,
            );
        }
        Err(_) if tracked.entry.is_closed() => {}
        Err(error) => {
            tracing::warn!(error = error.message(), "cannot write the status");
            state.settled = None;
            state.timers.set(
                Trigger::Retry,
                Some(state.write_backoff.next(FIRST_RETRY, LAST_RETRY)),
            );
        }
    }
}

/// Writes a status in the middle of a reconcile. Any verdict in it is the last one's, and no news.
pub async fn record(job: &Job<'_>, status: &OverlayStatus) -> Result<(), ApiError> {
    match status.reason(READY) {
        Some(Reason::Progressing) => write_and_notify(job, &mut status.clone()).await,
        _ => write(job, status).await,
    }
}

async fn write_and_notify(job: &Job<'_>, status: &mut OverlayStatus) -> Result<(), ApiError> {
    let draft = outbox::draft(job, status);
    write(job, status).await.map(|()| draft.post(job))
}

/// Writes the status alone, and deletes the renders that it no longer lists.
async fn write(job: &Job<'_>, status: &OverlayStatus) -> Result<(), ApiError> {
    let (controller, before) = (job.controller, job.tracked.overlay());
    store::write_status(&controller.cluster, job.tracked, status).await?;
    if before
        .status
        .iter()
        .flat_map(|it| &it.stored_renders)
        .any(|it| !status.stored_renders.contains(it))
    {
        controller
            .renders
            .keep_only(&job.tracked.owner, &status.stored_renders)
            .await;
    }
    Ok(())
}

/// Writes the status, the metrics and the Events.
pub async fn report(job: &Job<'_>, outcome: &Outcome, state: &mut State) -> Result<(), ApiError> {
    let (cluster, tracked, old) = (&job.controller.cluster, job.tracked, job.tracked.status());
    let mut status = status::status(
        &job.overlay,
        &old,
        outcome,
        [job.woken_at, clock::timestamp()],
    );
    note_versions(job, outcome, &old, &mut status);
    count(job, outcome, state);
    gauge(job, &status);
    // After `kubectl replace` too, but not while the Overlay would leave its objects anyway.
    if !status.entries().is_empty()
        && !job.overlay.is_deleted()
        && status.condition(SUSPENDED).is_none()
    {
        store::set_finalizer(cluster, tracked, true).await?;
    }
    if let Some(seen) = job
        .overlay
        .annotation(api::APPROVE)
        .filter(|_| outcome.ends_approval)
    {
        store::remove_annotation(cluster, tracked, api::APPROVE, seen).await?;
    }
    if let (Course::Forward, Some(seen)) = (&outcome.course, job.overlay.annotation(api::PIN)) {
        store::unpin(cluster, tracked, seen).await?;
    }
    let was_going_forward = match outcome.course {
        Course::Unchanged => old.rollback.is_none(),
        Course::Forward => true,
        Course::Back(..) => false,
    };
    match write_and_notify(job, &mut status).await {
        Err(error) if error.is_too_large() => {
            status = status::too_large(&job.overlay, old.clone(), clock::timestamp());
            gauge(job, &status);
            write_and_notify(job, &mut status).await?;
            if outcome.stored.is_some() {
                job.controller
                    .renders
                    .keep_only(&tracked.owner, &status.stored_renders)
                    .await;
            }
        }
        written => written?,
    }
    if was_going_forward && status.rollback.is_some() {
        // The rollout has failed. As for a pin, this ends the wait for a slow source.
        tracked.entry.wake(Trigger::Edit);
    }
    for event in status::events(&job.overlay, &status, outcome, &mut state.announced) {
        store::announce(cluster, &job.overlay, &event).await;
        if event.reason == Reason::DriftCorrected {
            outbox::post(
                job,
                notify::drift_corrected(&job.overlay, &status, &event.note),
            );
        }
    }
    let health = status::time_for_health(&job.overlay, &status, clock::timestamp());
    let is_unknown = matches!(outcome.health, Some(Err(_)));
    let health = health.or(is_unknown.then_some(Duration::from_secs(5)));
    let soonest = health.into_iter().chain(tracked.cache.health_expires_in());
    state.timers.set(Trigger::Health, soonest.min());
    Ok(())
}

/// Others touch objects all the time, so that alone is worth no write, but once after a start.
fn note_versions(
    job: &Job<'_>,
    outcome: &Outcome,
    old: &OverlayStatus,
    status: &mut OverlayStatus,
) {
    status.object_versions.clone_from(&old.object_versions);
    if status != old || !outcome.changes.is_empty() || job.triggers.has(Trigger::Start) {
        let is_known = status.holds(APPLIED, &job.overlay) && status.cluster.is_none();
        let versions = || job.tracked.cache.versions(&job.tracked.owner, status);
        status.object_versions = is_known.then(versions).flatten();
    }
}

async fn let_go(job: &Job<'_>, outcome: &Outcome) -> Result<(), ApiError> {
    let (controller, status) = (job.controller, job.tracked.status());
    for event in status::events(&job.overlay, &status, outcome, &mut Default::default()) {
        store::announce(&controller.cluster, &job.overlay, &event).await;
    }
    // The garbage collector would too, but not after `--cascade=orphan`.
    if !status.stored_renders.is_empty() {
        controller.renders.keep_only(&job.tracked.owner, &[]).await;
    }
    store::set_finalizer(&controller.cluster, job.tracked, false).await
}

fn gauge(job: &Job<'_>, status: &OverlayStatus) {
    let is_ready = status
        .condition(READY)
        .is_some_and(|it| it.status == "True");
    let reason = status.reason(READY).unwrap_or(Reason::Progressing);
    let mut series = lock(&job.tracked.series);
    series.is_pinned = status.condition(PINNED).is_some();
    series.status = Some((reason, is_ready, status.condition(SUSPENDED).is_some()));
}

fn count(job: &Job<'_>, outcome: &Outcome, state: &mut State) {
    let mut series = lock(&job.tracked.series);
    for action in status::actions(outcome).filter_map(|it| it.metric()) {
        series.objects.add(action, 1);
    }
    series.drift_corrections += outcome.changes.iter().filter(|it| it.drift).count() as u64;
    let before = job.overlay.status.as_ref();
    let conflicts = outcome.reading.as_ref().map_or(&[][..], |it| &it.conflicts);
    let result = match &outcome.progress {
        Progress::Applied { .. } => Reason::Succeeded,
        Progress::Stopped(error) => error.reason,
        // The status lists only the first, and stays as it is.
        Progress::Suspended
            if before.and_then(|it| it.conflict_count) == Some(conflicts.len() as i64)
                && !conflicts.is_empty() =>
        {
            return series.conflicts = metrics::count(conflicts);
        }
        _ => return,
    };
    series.reconciles.add(result.result(), 1);
    series.conflicts = metrics::count(conflicts);
    let Some(revision) = outcome.reading.as_ref().and_then(|it| it.revision.as_ref()) else {
        return;
    };
    let identity =
        |it: &ConflictEntry| BuildHasherDefault::<DefaultHasher>::default().hash_one(it.gist());
    let now = Vec::from_iter(conflicts.iter().map(identity));
    // After a restart, the history tells whether these were counted; the status may list only some.
    let known = state
        .conflicts
        .replace(now.clone())
        .unwrap_or_else(|| match before {
            Some(status)
                if status
                    .history
                    .first()
                    .is_some_and(|it| it.revision == *revision)
                    && status.conflict_count >= Some(now.len() as i64) =>
            {
                now
            }
            _ => before
                .iter()
                .flat_map(|it| &it.conflicts)
                .map(identity)
                .collect(),
        });
    for (labels, new) in
        metrics::count(conflicts.iter().filter(|it| !known.contains(&identity(it))))
    {
        *series.new_conflicts.entry(labels).or_default() += new;
    }
}

fn schedule(job: &Job<'_>, outcome: &Outcome, state: &mut State) {
    let (spec, timers, now) = (&job.overlay.spec, &mut state.timers, clock::timestamp());
    let interval = spec.interval.duration();
    let until = |time: Timestamp| Duration::try_from(time.duration_since(now)).unwrap_or_default();
    let is_remote = !state.remote_bases.is_empty()
        || spec.kube_config.is_some()
        || spec.slots().any(|(_, it)| it.url().is_some());
    if let Some(suspension) = job
        .overlay
        .suspension(job.began_at)
        .filter(|_| !job.overlay.is_deleted())
    {
        *timers = Default::default();
        timers.set(Trigger::Retry, suspension.until.map(until));
        // Others may keep objects until its change has been read.
        return timers.set(
            Trigger::Poll,
            job.tracked.status().unread_since.as_ref().map(|_| interval),
        );
    }
    if !job.triggers.only(&[Trigger::Health]) {
        timers.set(Trigger::Poll, is_remote.then_some(interval));
    }
    if !timers.is_set(Trigger::Recheck) {
        // Spread out, so that a fleet that started together does not re-check together.
        let hours = match job.triggers.has(Trigger::Start) {
            true => 0.15 + fastrand::f64(),
            false => 1.0 + fastrand::f64() / 4.0,
        };
        timers.set(Trigger::Recheck, Some(RECHECK.mul_f64(hours)));
    }
    let Some(requeue) = outcome.requeue() else {
        return;
    };
    if job.triggers.has(Trigger::Edit) || requeue > Requeue::Eventually {
        state.backoff.reset();
    }
    let wait = match requeue {
        Requeue::Soon => Some(state.backoff.next(FIRST_RETRY, interval.min(LAST_RETRY))),
        Requeue::Eventually => Some(state.backoff.next(
            Duration::from_secs(1),
            interval.min(Duration::from_secs(300)),
        )),
        Requeue::Never | Requeue::OnEvent | Requeue::Idle => None,
    };
    timers.set(Trigger::Retry, wait);
    // The longer an answer is overdue, the less often it is asked for.
    let overdue = |at| Duration::try_from(now.duration_since(at)).unwrap_or_default() / 4;
    let wait = |at| until(at).max(overdue(at).clamp(FIRST_RETRY, LAST_RETRY));
    timers.set(Trigger::Peers, outcome.judge_at.map(wait));
}
