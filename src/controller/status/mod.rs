//! From the old status and an outcome to the new status and its Events. Nothing here makes a
//! request or reads a clock.

mod conditions;
mod events;
mod history;
mod outcome;
mod rollback;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use lamina_engine::doc::counted;
use lamina_plan::{clip, short_digest};

pub use conditions::time_for_health;
pub use events::{Action, Announced, Event, actions, describe_drift, events};
pub use outcome::{Course, Outcome, Progress, Reading};

use self::conditions::Conditions;
use self::history::record_history;
use crate::api::condition::{APPLIED, HEALTHY, STORED, SUSPENDED};
use crate::api::{
    self, ConflictEntry, Mode, Overlay, OverlayStatus, Phase, Reason, Requeue, SourceStatus,
    StoredRender, shorten,
};
use crate::inputs::ReconcileError;

const MAX_CONFLICTS: usize = 50;
const MAX_EMPTY_FILES: usize = 500;
const MAX_CONFLICT_TEXT: usize = 1024;
/// The claims share the Overlay with the inventory.
const MAX_CLAIM_BYTES: usize = 128 << 10;
pub const TOO_LARGE: &str = "the spec and the list of objects are too large for one Overlay; move inline text to a source, or split the Overlay";

/// `woken_at` is when the change came that the reconcile answers.
pub fn status(
    overlay: &Overlay,
    old: &OverlayStatus,
    outcome: &Outcome,
    [woken_at, now]: [Timestamp; 2],
) -> OverlayStatus {
    let mut status = old.clone();
    status.object_versions = None;
    let inventory = outcome
        .inventory
        .as_ref()
        .filter(|it| !it.0.is_empty() || old.inventory.is_some());
    status.inventory = inventory.map(Into::into).or(status.inventory);
    status.object_count = Some(status.entries().len() as i64);
    status.conflict_count.get_or_insert(0);
    status.rollout = outcome.rollout.clone().unwrap_or(status.rollout);
    if let Some(reading) = &outcome.reading {
        record_reading(&mut status, overlay, reading, woken_at);
    }
    // So that the failure is told of that commit, and not of the last good one.
    if let Progress::Stopped(ReconcileError { at: Some(at), .. }) = &outcome.progress {
        for source in status.sources.iter_mut().filter(|it| it.name == at.0) {
            (source.revision, source.subject) = (at.1.clone(), None);
        }
    }
    status.observed_inputs = outcome.inputs.clone().or(status.observed_inputs);
    rollback::record(
        &mut Conditions {
            status: &mut status,
            overlay,
            now,
        },
        outcome,
    );
    if let Progress::Applied { is_in_step, .. } = outcome.progress {
        record_applied(&mut status, outcome.revision(), is_in_step);
        status.has_deletion_hooks = outcome.has_deletion_hooks;
    }
    if matches!(outcome.progress, Progress::Applied { .. }) && status.rollback.is_none() {
        status.empty_files = outcome
            .reading
            .iter()
            .flat_map(|it| &it.empty_files)
            .take(MAX_EMPTY_FILES)
            .cloned()
            .collect();
    }
    if let Some(remarks) = &outcome.remarks {
        status.hand_edits = remarks
            .hand_edits
            .iter()
            .take(MAX_CONFLICTS)
            .cloned()
            .collect();
        status.warnings = remarks
            .warnings
            .iter()
            .take(MAX_CONFLICTS)
            .cloned()
            .collect();
    }
    set_conditions(
        &mut Conditions {
            status: &mut status,
            overlay,
            now,
        },
        outcome,
    );
    if let Progress::Applied { .. } | Progress::Stopped(_) = outcome.progress {
        list_conflicts(&mut status, outcome);
        status.plan.clone_from(&outcome.proposal);
        status.last_handled_requested_at = overlay.annotation(api::REQUESTED_AT).map(Into::into);
    }
    let is_true = |kind| status.condition(kind).is_some_and(|it| it.status == "True");
    let is_applied = is_true(APPLIED);
    if is_applied && is_true(HEALTHY) {
        status
            .last_healthy_revision
            .clone_from(&status.last_applied_revision);
    }
    let revision = match outcome.progress {
        Progress::Applied { .. } | Progress::Stopped(_) => outcome.revision().cloned(),
        Progress::Unchanged => status.last_applied_revision.clone().filter(|_| is_applied),
        _ => None,
    };
    if let Some(revision) = revision {
        let applied_at = (status.last_applied_revision != old.last_applied_revision).then_some(now);
        record_history(&mut status, revision, woken_at, applied_at);
    }
    keep_renders(
        &mut Conditions {
            status: &mut status,
            overlay,
            now,
        },
        outcome,
    );
    rollback::start_after_failure(&mut status, overlay, outcome);
    status
}

/// Without all that tells of objects in the earlier cluster.
pub fn in_cluster(old: OverlayStatus, cluster: Option<String>) -> OverlayStatus {
    let unapplied = |it| SourceStatus {
        applied_revision: None,
        ..it
    };
    OverlayStatus {
        cluster,
        // Not `None`, or objects would be looked for by their labels, as after a restore.
        inventory: old.inventory.map(|_| Default::default()),
        object_count: Some(0),
        sources: old.sources.into_iter().map(unapplied).collect(),
        observed_generation: old.observed_generation,
        last_handled_requested_at: old.last_handled_requested_at,
        conditions: old.conditions,
        notified: old.notified,
        history: old.history,
        stored_renders: old.stored_renders,
        // With no `observedInputs`, peers wait for the next write to say what it wants here.
        ..OverlayStatus::default()
    }
}

/// In place of a status that the server has no room for: the old inventory, and little else.
pub fn too_large(overlay: &Overlay, mut status: OverlayStatus, now: Timestamp) -> OverlayStatus {
    (status.claims, status.claims_truncated) = (Vec::new(), true);
    (status.conflicts, status.plan, status.object_versions) = (Vec::new(), None, None);
    (status.hand_edits, status.warnings) = (Vec::new(), Vec::new());
    status.observed_generation = overlay.metadata.generation;
    status.last_handled_requested_at = overlay.annotation(api::REQUESTED_AT).map(Into::into);
    Conditions {
        status: &mut status,
        overlay,
        now,
    }
    .stop(&ReconcileError::new(Reason::LIMIT_EXCEEDED, TOO_LARGE));
    status
}

fn record_reading(
    status: &mut OverlayStatus,
    overlay: &Overlay,
    reading: &Reading,
    woken_at: Timestamp,
) {
    status.observed_generation = overlay.metadata.generation;
    // A status with no inputs has only one revision of each source, which was applied if anything was.
    let is_all_applied =
        status.observed_inputs.is_none() && status.reason(APPLIED) == Some(Reason::Succeeded);
    let applied = |new: &SourceStatus| {
        let old = status
            .sources
            .iter()
            .find(|it| (&it.name, &it.source) == (&new.name, &new.source))?;
        old.applied_revision
            .clone()
            .or(is_all_applied.then(|| old.revision.clone()))
    };
    let current = |it: &SourceStatus| SourceStatus {
        applied_revision: applied(it),
        stale: reading.sources.is_none(),
        ..it.clone()
    };
    status.sources = reading
        .sources
        .as_ref()
        .unwrap_or(&status.sources)
        .iter()
        .map(current)
        .collect();

    let takes_objects = overlay.spec.mode != Mode::Preview && !overlay.is_deleted();
    let earlier = std::mem::take(&mut status.claims)
        .into_iter()
        .filter(|_| !reading.are_claims_whole);
    let mut seen = BTreeSet::from_iter(
        status
            .entries()
            .iter()
            .filter(|it| it.left_at.is_none())
            .map(|it| it.id.clone()),
    );
    let wanted = earlier.chain(reading.claims.iter().map(|it| it.inventory_id()));
    let mut bytes = 0;
    let fits = |id: &String| {
        bytes += id.len() + r#""","#.len();
        bytes <= MAX_CLAIM_BYTES
    };
    status.claims = wanted
        .filter(|id| takes_objects && seen.insert(id.clone()))
        .take_while(fits)
        .collect();
    status.claims_truncated = bytes > MAX_CLAIM_BYTES
        || takes_objects && status.claims_truncated && !reading.are_claims_whole;
    // A parent's new render may move objects to Overlays that it has yet to write.
    let is_new_render = reading.are_claims_whole
        && status.rollback.is_none()
        && status.history.first().map(|it| &it.revision) != reading.revision.as_ref();
    let since = status.unread_since.take().filter(|_| !is_new_render);
    let since = since.unwrap_or(MicroTime(woken_at));
    status.unread_since = (takes_objects && reading.is_unread).then_some(since);
}

fn record_applied(status: &mut OverlayStatus, revision: Option<&String>, is_in_step: bool) {
    // A new revision gets the whole of `timeout`, also if it was written before a restart.
    if status.last_applied_revision.as_ref() != revision {
        let conditions = &mut status.conditions;
        conditions.retain(|it| it.type_ != HEALTHY || it.status == "True");
    }
    status.last_applied_revision = revision.cloned();
    if status.rollback.is_some() {
        return status.short_revision = revision.map(|it| status.label(it));
    }
    let remote = status.sources.iter().find(|it| it.is_remote());
    status.short_revision = remote
        .map(|it| &it.revision)
        .or(revision)
        .map(|it| shorten(it));
    for source in status
        .sources
        .iter_mut()
        .filter(|it| is_in_step && it.reference.is_some())
    {
        source.applied_revision = Some(source.revision.clone());
    }
}

fn set_conditions(conditions: &mut Conditions<'_>, outcome: &Outcome) {
    let warnings = outcome
        .reading
        .as_ref()
        .filter(|it| it.revision.is_some())
        .map(|it| it.conflicts.len());
    match &outcome.progress {
        Progress::Unchanged | Progress::Deleted(_) => {}
        Progress::Suspended => {
            return conditions
                .overlay
                .suspension(Timestamp::MIN)
                .into_iter()
                .for_each(|it| conditions.suspend(it));
        }
        // Trying a rejected render again is no news.
        Progress::Applying(_) if is_retry(conditions, outcome) => {}
        Progress::Applying(changes) => {
            let message = format!("applying {}", counted(*changes, "change"));
            conditions.merged(warnings, Reason::Succeeded);
            conditions.set(APPLIED, None, Reason::Progressing, &message);
            conditions.not_ready(None, Reason::Progressing, &message, Requeue::OnEvent);
        }
        Progress::Stopped(error) if conditions.overlay.is_deleted() => {
            conditions.not_ready(Some(false), error.reason, &error.message, Requeue::Soon);
        }
        Progress::Stopped(error) => {
            if error.reason.phase() != Phase::Merge {
                conditions.merged(warnings, error.reason);
            }
            conditions.stop(error);
        }
        Progress::Applied {
            drift: Some(drift), ..
        } => {
            conditions.merged(warnings, Reason::Succeeded);
            conditions.stop(&ReconcileError::new(Reason::Drifted, drift));
        }
        Progress::Applied { keeping, .. } => {
            let status = &conditions.status;
            let objects = counted(
                status
                    .entries()
                    .iter()
                    .filter(|it| it.left_at.is_none())
                    .count(),
                "object",
            );
            let revision = status.short_revision.as_deref().unwrap_or_default();
            let keeping = keeping
                .as_ref()
                .map(|it| format!("; {it}"))
                .unwrap_or_default();
            let message = format!("applied {objects} at {revision}{keeping}");
            conditions.merged(warnings, Reason::Succeeded);
            conditions.set(APPLIED, Some(true), Reason::Succeeded, &message);
        }
    }
    if !matches!(outcome.progress, Progress::Unchanged) {
        conditions.remove(SUSPENDED);
    }
    // A new rollout gets the whole of `timeout`, and is not judged by the last one.
    if outcome.health.is_some() && outcome.changes.iter().any(|it| !it.drift) {
        conditions.remove(HEALTHY);
    }
    match &outcome.health {
        Some(Ok((objects, unwell))) => conditions.health(*objects, unwell),
        Some(Err(cause)) if conditions.status.condition(HEALTHY).is_none() => {
            conditions.set(
                HEALTHY,
                None,
                Reason::Progressing,
                &format!("cannot tell: {cause}"),
            );
        }
        _ => {}
    }
    if !conditions.overlay.is_deleted() {
        conditions.sum_up();
    }
}

fn is_retry(
    Conditions {
        status, overlay, ..
    }: &Conditions<'_>,
    outcome: &Outcome,
) -> bool {
    let failed = status
        .condition(APPLIED)
        .filter(|it| it.status == "False" && status.plan.is_none());
    failed.is_some_and(|it| it.observed_generation == overlay.metadata.generation)
        && status.history.first().map(|it| &it.revision) == outcome.revision()
}

/// The API server's rejections go first: if there are any, the merge has only warnings.
fn list_conflicts(status: &mut OverlayStatus, outcome: &Outcome) {
    let rejections = match &outcome.progress {
        Progress::Stopped(error) => error.rejections.as_slice(),
        _ => &[],
    };
    let all = rejections
        .iter()
        .chain(outcome.reading.iter().flat_map(|it| &it.conflicts));
    status.conflict_count = Some(all.clone().count() as i64);
    status.conflicts = all.take(MAX_CONFLICTS).cloned().collect();
    for ConflictEntry {
        api_version,
        object,
        path,
        patch,
        base,
        message,
        hint,
        ..
    } in &mut status.conflicts
    {
        for text in [api_version, object, path, patch, base, hint]
            .into_iter()
            .flatten()
            .chain([message])
        {
            *text = clip(text, MAX_CONFLICT_TEXT);
        }
    }
}

/// Lists the renders that anything may still need, and says if the last applied one is not there.
fn keep_renders(conditions: &mut Conditions<'_>, outcome: &Outcome) {
    let status = &mut *conditions.status;
    let mut renders = std::mem::take(&mut status.stored_renders);
    renders.retain(|it| {
        !outcome.lost.contains(&it.digest)
            && outcome
                .stored
                .as_ref()
                .is_none_or(|new| new.revision != it.revision)
    });
    renders.extend(outcome.stored.clone());
    let named = [&status.last_applied_revision, &status.last_healthy_revision]
        .into_iter()
        .flatten();
    let named = named
        .chain(outcome.revision())
        .chain(status.history.iter().map(|it| &it.revision));
    let named = named
        .chain(status.entries().iter().flat_map(|it| &it.revision))
        .map(String::as_str);
    let needed = BTreeSet::from_iter(named.chain(conditions.overlay.pin()).map(short_digest));
    let is_needed = |it: &StoredRender| needed.contains(short_digest(&it.revision));
    // The old ones stay until one is needed, since their ownerReferences tell of `--cascade=orphan`.
    if renders.iter().any(is_needed) {
        renders.retain(is_needed);
    }
    let has_last = renders
        .iter()
        .any(|it| Some(&it.revision) == status.last_applied_revision.as_ref());
    status.stored_renders = renders;
    match &outcome.store_error {
        Some(message) => conditions.set(STORED, Some(false), Reason::StoreFailed, message),
        None if has_last => conditions.remove(STORED),
        None => {}
    }
}
