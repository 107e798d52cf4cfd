//! Whatever becomes of a new render, what was applied stays enforced, and its health is followed.

use std::collections::BTreeSet;
use std::future::ready;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lamina_engine::doc::{Secrets, few};
use lamina_plan::{self as plan, Health, Inventory, ObjectKey, ObjectRef, short_digest};

use super::deploy::MAX_ROUNDS;
use super::{Access, Job, State};
use crate::api::condition::APPLIED;
use crate::api::{Drift, Mode, Reason, Requeue};
use crate::apply::observe::{self, Detail, Observed, Record};
use crate::apply::{self, Rules, Scope};
use crate::cluster::{Reader, Writer};
use crate::controller::index::Subscription;
use crate::controller::publish;
use crate::controller::queue::Trigger;
use crate::controller::status::{Outcome, Progress, describe_drift};
use crate::inputs::stored::Restored;
use crate::inputs::{Desired, ReconcileError};

/// Ends a full reconcile. `desired` is its render, if there is one.
pub async fn upkeep(
    job: &Job<'_>,
    desired: Option<Desired>,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) {
    if access.is_cut_off() {
        return;
    }
    let (cache, spec) = (&job.tracked.cache, &job.overlay.spec);
    let inventory = outcome
        .inventory
        .clone()
        .unwrap_or_else(|| job.tracked.status().recorded());
    cache.retain(|id| {
        inventory.0.contains_key(id)
            || desired
                .as_ref()
                .is_some_and(|it| it.objects.contains_key(id))
    });
    // After applying, since that may have brought the kinds' CRDs.
    job.watch(inventory.0.keys());
    let secrets = desired.map(|it| it.secrets);
    match &outcome.progress {
        Progress::Stopped(error)
            if error.reason != Reason::Progressing || matches!(outcome.rollout, Some(Some(_))) =>
        {
            if state.secrets.is_none()
                || outcome.proposal.is_some()
                || !cache.is_settled(&inventory)
            {
                enforce(job, &inventory, access, state, outcome).await;
            }
            let is_known = state.secrets.is_some() || secrets.is_some();
            let [earlier, new] = [state.secrets.take(), secrets].map(Option::unwrap_or_default);
            let rotated = earlier.without(&new);
            mask(outcome, &rotated);
            state.secrets = is_known.then(|| new.with(&rotated));
        }
        _ => state.secrets = secrets,
    }
    let mut remarks = cache.remarks();
    for autoscaler in std::mem::take(&mut remarks.autoscalers) {
        state.subscribe(Subscription::Autoscaler(autoscaler));
    }
    if let Progress::Applied { drift, .. } = &mut outcome.progress
        && spec.drift == Drift::Report
        && !remarks.hand_edits.is_empty()
    {
        let edits = few(remarks.hand_edits.iter().map(ToString::to_string), "; ");
        *drift = Some(
            drift
                .take()
                .map_or(edits.clone(), |it| format!("{it}; {edits}")),
        );
    }
    // With no render at hand, nothing was looked at.
    outcome.remarks = state.secrets.is_some().then_some(remarks);
    health(job, access, state, outcome).await;
    // An edit that came while its object was being written was not judged then.
    if spec.drift != Drift::Ignore
        && matches!(outcome.progress, Progress::Applied { .. })
        && cache.disturbed()
    {
        job.tracked.entry.wake(Trigger::Drift);
    }
}

/// While a source is slow to answer. `is_first` is for drift that no watch has seen, as after a restart.
pub async fn meanwhile(job: &Job<'_>, access: &Access, state: &mut State, is_first: bool) {
    let (cache, inventory) = (&job.tracked.cache, job.tracked.status().recorded());
    if job.overlay.is_deleted()
        || job.overlay.suspension(job.began_at).is_some()
        || inventory.0.is_empty()
    {
        return;
    }
    let mut outcome = Outcome::default();
    job.watch(inventory.0.keys());
    if cache.disturbed() || is_first && (state.secrets.is_none() || !cache.is_settled(&inventory)) {
        enforce(job, &inventory, access, state, &mut outcome).await;
    }
    let is_known = health(job, access, state, &mut outcome).await;
    outcome.health.take_if(|_| !is_known);
    publish::report(job, &outcome, state).await.ok();
}

/// Corrects the drift of each object, by the stored render that it is held to.
async fn enforce(
    job: &Job<'_>,
    inventory: &Inventory,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) {
    let Ok((reader, writer)) = access.target() else {
        return;
    };
    // The stored inventory may have dropped what this one lists.
    if job.tracked.is_in_doubt.load(Relaxed) {
        return outcome.retry(Requeue::Soon);
    }
    let Some(held) = restore(job, inventory, reader, outcome).await else {
        return;
    };
    let spec = &job.overlay.spec;
    if spec.drift != Drift::Ignore && spec.mode != Mode::Preview {
        let remaining = correct(job, &held, inventory, (reader, writer), outcome).await;
        if let (Progress::Stopped(error), Some(drift)) = (&mut outcome.progress, remaining) {
            error.message += &format!("; drift is not corrected meanwhile: {drift}");
        }
    }
    state.secrets = Some(held.secrets);
}

async fn restore(
    job: &Job<'_>,
    inventory: &Inventory,
    reader: &Reader,
    outcome: &mut Outcome,
) -> Option<Desired> {
    let (status, mut restored) = (job.tracked.status(), Restored::default());
    let held_to = |id: &ObjectKey| inventory.held_to(id, status.last_applied_revision.as_deref());
    let (mut is_any, size) = (false, AtomicUsize::new(0));
    for revision in BTreeSet::from_iter(inventory.0.keys().filter_map(held_to)) {
        let mut renders = outcome.stored.iter().chain(&status.stored_renders);
        let Some(stored) = renders.find(|it| short_digest(&it.revision) == revision) else {
            continue;
        };
        let before = size.load(Relaxed);
        let has_room = |bytes| {
            size.fetch_max(before + bytes, Relaxed);
            job.has_room(before + bytes)
        };
        match job
            .controller
            .renders
            .restore(
                has_room,
                &job.tracked.owner,
                stored,
                |id| held_to(id) == Some(revision),
                &mut restored,
            )
            .await
        {
            Ok(()) => is_any = true,
            Err(error) if error.may_pass() => {
                // They may name secret values that only this render knows.
                let changes = outcome.proposal.iter_mut().flat_map(|it| &mut it.changes);
                changes.for_each(|it| it.paths.clear());
                outcome.retry(Requeue::Soon)
            }
            Err(error) => {
                outcome.lost.push(stored.digest.clone());
                outcome.store_error = Some(format!(
                    "the stored render {revision} is not used, so its drift is not corrected: {error}"
                ));
            }
        }
    }
    match is_any {
        true => Some(Desired::restored(restored, &job.overlay, reader).await.0),
        false => None,
    }
}

/// Gives the drift that is left, if there is any.
async fn correct(
    job: &Job<'_>,
    held: &Desired,
    inventory: &Inventory,
    (reader, writer): (&Reader, &Writer),
    outcome: &mut Outcome,
) -> Option<String> {
    let (rules, policy) = (Rules::of(&job.overlay), job.overlay.policy());
    let scope = Scope {
        desired: held,
        rules: &rules,
        cache: &job.tracked.cache,
    };
    let (mut observed, mut tolerated) = (Observed::default(), None);
    // What has just been refused is not tried again.
    if let Progress::Stopped(ReconcileError { rejections, .. }) = &outcome.progress {
        let refused = BTreeSet::from_iter(rejections.iter().filter_map(|it| it.object.as_ref()));
        let is_same = |id: &ObjectKey| {
            inventory.held_to(id, policy.last_applied.as_deref())
                == outcome.revision().map(|it| short_digest(it))
        };
        let skipped = held
            .objects
            .keys()
            .filter(|id| is_same(id) && refused.contains(&id.to_string()));
        observed
            .verdicts
            .objects
            .extend(skipped.map(|id| (id.clone(), plan::Verdict::Rejected)));
    }
    for _ in 0..MAX_ROUNDS {
        observe::objects(
            &mut observed,
            scope,
            Record {
                inventory,
                unchanged: None,
            },
            Detail::Verdicts,
            reader,
        )
        .await;
        let plan = plan::enforce(&observed.verdicts, inventory, &policy);
        tolerated = describe_drift(&plan.tolerated);
        if !plan.writes() {
            break;
        }
        let Ok(done) = apply::execute(
            &plan.steps,
            scope,
            writer,
            ready(Ok::<_, std::convert::Infallible>(())),
        )
        .await;
        observed.update(&done);
        outcome.changes.extend(done.changes);
    }
    // The plan that waits has fewer deletions now than it would carry out.
    if outcome.proposal.is_some()
        && outcome.changes.iter().any(|it| {
            inventory
                .0
                .get(&it.object.id)
                .is_some_and(|it| it.left_at.is_some())
        })
    {
        job.tracked.entry.wake(Trigger::Retry);
    }
    let mut errors = observed
        .errors
        .into_values()
        .flatten()
        .filter(|it| it.reason != Reason::OwnedElsewhere)
        .peekable();
    let refused = errors.peek().is_some().then(|| held.rejected(errors));
    refused.iter().for_each(|it| outcome.retry(it.requeue));
    tolerated.or(refused.map(|it| it.message))
}

/// The live objects hold the secret values of earlier renders, which the new one knows nothing of.
fn mask(outcome: &mut Outcome, secrets: &Secrets) {
    let mut texts = Vec::from_iter(
        outcome
            .proposal
            .iter_mut()
            .flat_map(|it| &mut it.changes)
            .flat_map(|it| &mut it.paths),
    );
    if let Progress::Stopped(ReconcileError {
        message,
        rejections,
        ..
    }) = &mut outcome.progress
        && !rejections.is_empty()
    {
        texts.push(message);
        texts.extend(
            rejections
                .iter_mut()
                .flat_map(|it| [Some(&mut it.message), it.path.as_mut()])
                .flatten(),
        );
    }
    texts
        .into_iter()
        .for_each(|text| *text = secrets.mask(text));
}

/// Says whether the outcome has the objects' own words. Those may quote a secret value, so they are
/// left out while the values are not at hand.
pub async fn health(
    job: &Job<'_>,
    access: &Access,
    state: &mut State,
    outcome: &mut Outcome,
) -> bool {
    let (owner, status) = (&job.tracked.owner, job.tracked.status());
    let mut inventory = outcome
        .inventory
        .clone()
        .unwrap_or_else(|| status.recorded());
    let is_applied = match &outcome.progress {
        Progress::Unchanged => matches!(
            status.reason(APPLIED),
            Some(Reason::Succeeded | Reason::Drifted)
        ),
        Progress::Stopped(error) => error.reason == Reason::Progressing,
        _ => true,
    };
    let rules = Rules::of(&job.overlay);
    // An Overlay that renders itself would wait for its own health.
    let followed = inventory.objects().filter(|(it, entry)| {
        let is_over = entry.succeeded == Some(true) || is_applied && entry.left_at.is_some();
        !(is_over || entry.is_hook || rules.is_owner(&it.id))
    });
    let objects = Vec::from_iter(followed.map(|(object, _)| object));
    if objects.is_empty()
        && status.last_applied_revision.is_none()
        && !matches!(outcome.progress, Progress::Applied { .. })
    {
        return true;
    }
    let ids = objects.iter().map(|it| &it.id);
    if !job.triggers.has(Trigger::Health) && job.tracked.cache.has_inherited_ill_health(ids) {
        return true;
    }
    let mask = |text: &str, instead: &str| {
        state
            .secrets
            .as_ref()
            .map_or(instead.into(), |it| it.mask(text))
    };
    let mut found = match access.target() {
        Ok((reader, _)) => (observe::health(&objects, owner, &job.tracked.cache, reader).await)
            .map_err(|error| mask(&error.to_string(), "an object cannot be read")),
        Err(error) => Err(error.message.clone()),
    };
    if found
        .as_mut()
        .is_ok_and(|unwell| note_endings(&mut inventory, &objects, unwell))
    {
        outcome.inventory = Some(inventory.clone());
    }
    let succeeded = inventory
        .0
        .iter()
        .filter(|(id, it)| {
            it.succeeded == Some(true) && objects.binary_search_by(|it| it.id.cmp(id)).is_err()
        })
        .count();
    for (_, health) in found.iter_mut().flatten() {
        if let Health::Progressing(why) | Health::Unhealthy(why) = health {
            *why = mask(why, "is not healthy");
        }
    }
    let is_well = found.as_ref().is_ok_and(Vec::is_empty);
    outcome.health = Some(found.map(|unwell| (objects.len() + succeeded, unwell)));
    state.secrets.take_if(|it| is_well && !it.is_empty());
    is_well || state.secrets.is_some()
}

/// Records how Jobs ended, since they may be cleaned up. Says whether there was news.
fn note_endings(
    inventory: &mut Inventory,
    objects: &[ObjectRef],
    unwell: &mut [(ObjectKey, Health)],
) -> bool {
    let mut has_news = false;
    for id in objects
        .iter()
        .map(|it| &it.id)
        .filter(|it| it.is("batch", "Job"))
    {
        let Some(entry) = inventory.0.get_mut(id) else {
            continue;
        };
        let succeeded = match unwell
            .binary_search_by(|it| it.0.cmp(id))
            .ok()
            .map(|at| &mut unwell[at].1)
        {
            None => Some(true),
            Some(Health::Unhealthy(_)) => Some(false),
            Some(health) if entry.succeeded.is_some() => {
                *health = Health::Unhealthy("has failed, and was cleaned up".into());
                continue;
            }
            Some(_) => None,
        };
        has_news |= std::mem::replace(&mut entry.succeeded, succeeded) != succeeded;
    }
    has_news
}
