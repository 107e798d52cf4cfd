//! Compares a render with the last applied one, for bases that moved under their patches.

use lamina_engine::doc;
use lamina_engine::render;
use lamina_plan::{Plan, Policy};

use super::Job;
use crate::api::{Reason, StoredRender};
use crate::controller::status::Outcome;
use crate::inputs::upstream::{Patches, Upstream};
use crate::inputs::{Desired, ReconcileError};

/// Adds the conflicts to the render's own.
pub async fn compare(
    job: &Job<'_>,
    rendered: &mut render::Outcome,
    salt: &str,
) -> Result<Upstream, ReconcileError> {
    if rendered.applied.is_empty() {
        return Ok(Upstream::default());
    }
    let mut upstream = job.compute(|| Upstream::of(rendered, salt));
    if let Some(last) = upstream.baseline(job.overlay.status.as_ref()) {
        let renders = &job.controller.renders;
        match renders
            .patches(|bytes| job.has_room(bytes), &job.tracked.owner, last)
            .await
        {
            Ok(earlier) => job.compute(|| upstream.compare(rendered, &earlier)),
            // Going on could apply a patch to the wrong element, and this will pass.
            Err(cause) if cause.may_pass() => {
                let message = format!("cannot read the last applied render: {cause}");
                return Err(ReconcileError::unavailable(message));
            }
            Err(error) => tracing::warn!(%error, "cannot compare with the last applied render"),
        }
    }
    rendered.applied = Vec::new();
    Ok(upstream)
}

/// The Overlay's policy, with the stale copies of this render.
pub fn policy(job: &Job<'_>, desired: &Desired) -> Policy {
    let copies = desired.upstream.iter().flat_map(|it| &it.stale_copies);
    Policy {
        stale_copies: copies.cloned().collect(),
        is_strict: job.overlay.spec.strict && !is_accepted_rollout(job, desired),
        ..job.overlay.policy()
    }
}

/// Takes the warnings away if an approval covers them.
pub fn accept(
    job: &Job<'_>,
    desired: &Desired,
    plan: &Plan,
    policy: &mut Policy,
    outcome: &mut Outcome,
) {
    if !is_accepted(job, desired, plan) {
        return;
    }
    // A plan's digest changes as its deletions get done, and nobody is to be asked twice.
    policy.is_strict = false;
    let stale_copy = Reason::Conflict(doc::Reason::BaseChanged).name();
    if let Some(reading) = &mut outcome.reading {
        reading.conflicts.retain(|it| it.reason != stale_copy);
    }
}

pub fn to_store<'a>(job: &Job<'_>, desired: &'a Desired, plan: &Plan) -> Option<&'a Patches> {
    desired
        .upstream
        .as_ref()?
        .to_store(is_accepted(job, desired, plan))
}

/// Bases and patches can change, and still give the same objects.
pub fn outdates(job: &Job<'_>, desired: &Desired, plan: &Plan, known: &StoredRender) -> bool {
    let digest = to_store(job, desired, plan).map(|it| &it.digest);
    plan.proceeds && desired.upstream.is_some() && known.patches.as_ref() != digest
}

fn is_accepted(job: &Job<'_>, desired: &Desired, plan: &Plan) -> bool {
    plan.proceeds && plan.is_approved || is_accepted_rollout(job, desired)
}

/// Its waves and hooks are under way, and it was stored with its copies accepted.
fn is_accepted_rollout(job: &Job<'_>, desired: &Desired) -> bool {
    let accepted = desired.upstream.as_ref().and_then(|it| it.to_store(true));
    let Some((status, accepted)) = job.overlay.status.as_ref().zip(accepted) else {
        return false;
    };
    let is_it = |it: &StoredRender| {
        it.revision == desired.revision && it.patches.as_ref() == Some(&accepted.digest)
    };
    status
        .rollout
        .as_ref()
        .is_some_and(|it| it.revision == desired.revision)
        && status.stored_renders.iter().any(is_it)
}
