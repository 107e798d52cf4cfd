//! Read and render: from the Overlay to what is desired, and to what the status says of that.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use lamina_engine::doc::{ObjectId, split_api_version};
use lamina_engine::render::{self, Helm};

use super::{Access, Job, Overtaken, State, untouched, upkeep, upstream};
use crate::api::limits::MAX_REMOTE_BASES;
use crate::api::{Reason, Requeue};
use crate::clock;
use crate::cluster::Reader;
use crate::controller::index::Subscription;
use crate::controller::queue::{Permit, Priority, Trigger};
use crate::controller::status::{Outcome, Reading};
use crate::inputs::{self, Desired, Inputs, ReconcileError};
use crate::source::Freshness;

/// How long a slow source may keep drift from being corrected.
const UPKEEP_EVERY: Duration = Duration::from_secs(2);

/// Those that call for a render only if an input has changed.
const ROUTINE: [Trigger; 5] = {
    use Trigger::*;
    [Input, Push, Poll, Health, Dependency]
};

pub enum Desire {
    /// The inputs are as they were, so the last verdict stands.
    Unchanged,
    /// There are new revisions, with the same files for this Overlay.
    Untouched,
    Render(Box<Desired>),
    Failed(ReconcileError),
}

enum Stop {
    Overtaken,
    Failed(ReconcileError),
}

impl From<ReconcileError> for Stop {
    fn from(error: ReconcileError) -> Self {
        Self::Failed(error)
    }
}

pub async fn desire(
    job: &Job<'_>,
    access: &Access,
    permit: &mut Permit,
    state: &mut State,
    outcome: &mut Outcome,
) -> Result<Desire, Overtaken> {
    let (mut inputs, mut reading) = (
        Arc::default(),
        Reading {
            is_unread: true,
            ..Reading::default()
        },
    );
    let settled = state.settled.take();
    let desired = async {
        if let Some(flaw) = &job.overlay.spec.flaw {
            return Err(ReconcileError::new(Reason::InvalidSpec, flaw).into());
        }
        let spec = &job.overlay.spec;
        let has_expressions = !spec.health_check_exprs.is_empty()
            || spec.depends_on.iter().any(|it| it.ready_expr().is_some());
        // Each is parsed on a thread of its own, and the only worker must not wait for those.
        let flaws = || crate::health::flaws(&spec.health_check_exprs, &spec.depends_on);
        if has_expressions && let [(field, why), ..] = &clock::block_in_place(flaws)[..] {
            return Err(ReconcileError::new(Reason::InvalidSpec, format!("{field} {why}")).into());
        }
        let (reader, _) = access.target()?;
        read(job, access, &mut inputs, permit, state).await?;
        let digest = inputs.digest(&job.overlay);
        let is_routine = !job.is_recheck() && job.triggers.only(&ROUTINE);
        if let Some(settled) = settled.filter(|_| is_routine) {
            if settled == digest && !job.triggers.has(Trigger::Dependency) {
                state.settled = Some(digest);
                return Ok(Desire::Unchanged);
            }
            if let Some(same) = untouched::reading(job, &inputs, state) {
                (reading, state.settled) = (same, Some(digest));
                return Ok(Desire::Untouched);
            }
        }
        let rendered = render(job, access, &mut inputs, permit, state).await?;
        state.settled = rendered
            .unavailable
            .is_none()
            .then(|| inputs.digest(&job.overlay));
        subscribe_to_kinds(&rendered, state);
        match Box::pin(prepare(job, rendered, &inputs, reader, &mut reading)).await {
            Err(_) if job.tracked.entry.ration.is_short() => Err(Stop::Overtaken),
            prepared => Ok(Desire::Render(Box::new(prepared?))),
        }
    };
    let desire = match desired.await {
        Ok(desire) => desire,
        Err(Stop::Failed(error)) => Desire::Failed(error),
        Err(Stop::Overtaken) => return Err(Overtaken),
    };
    outcome.inputs = Some(inputs.versions());
    outcome.reading = (!matches!(desire, Desire::Unchanged)).then_some(reading);
    Ok(desire)
}

/// Whoever edits an Overlay expects the source as it is now; anything else may share a poll.
fn freshness(job: &Job<'_>) -> Freshness {
    match job.triggers.has(Trigger::Edit) {
        true => Freshness::Now,
        false => Freshness::Within(job.overlay.spec.interval.duration()),
    }
}

async fn read(
    job: &Job<'_>,
    access: &Access,
    inputs: &mut Arc<Inputs>,
    permit: &mut Permit,
    state: &mut State,
) -> Result<(), Stop> {
    let _timer = job.controller.metrics.time("source");
    let own = Arc::make_mut(inputs);
    own.memory = job.controller.fetcher.hold().into();
    let shared = &job.controller.options.shared_source_namespaces;
    inputs::read(own, &job.overlay, shared, access.home()?).await?;
    let fetch = inputs::fetch(own, &job.overlay, &job.controller.fetcher, freshness(job));
    aside(job, access, permit, state, fetch).await??;
    fetch_remote_bases(job, access, own, state.remote_bases.clone(), permit, state).await
}

async fn fetch_remote_bases(
    job: &Job<'_>,
    access: &Access,
    inputs: &mut Inputs,
    urls: Vec<String>,
    permit: &mut Permit,
    state: &mut State,
) -> Result<(), Stop> {
    for url in &urls {
        state.subscribe(Subscription::Remote(url.clone()));
    }
    let fetch = inputs::fetch_remote_bases(inputs, &urls, &job.controller.fetcher, freshness(job));
    aside(job, access, permit, state, fetch).await
}

/// Waits for a source without holding a worker. An edit of the Overlay ends the wait.
async fn aside<T>(
    job: &Job<'_>,
    access: &Access,
    permit: &mut Permit,
    state: &mut State,
    fetch: impl Future<Output = T>,
) -> Result<T, Stop> {
    let (
        Job {
            controller,
            tracked,
            ..
        },
        mut fetch,
    ) = (job, pin!(fetch));
    let (mut fetched, mut is_first) = ((&mut fetch).now_or_never(), true);
    loop {
        if let Some(fetched) = fetched {
            return Ok(fetched);
        }
        *permit = Permit::default();
        let mut tick = pin!(tokio::time::sleep(UPKEEP_EVERY));
        fetched = loop {
            if tracked.entry.pending().has(Trigger::Edit) || tracked.entry.is_closed() {
                return Err(Stop::Overtaken);
            }
            tokio::select! {
                fetched = &mut fetch => break Some(fetched),
                () = &mut tick => break None,
                () = tracked.entry.bell.notified() => {}
                () = controller.stop.cancelled() => return Err(Stop::Overtaken),
            }
        };
        let priority = job.triggers.priority().unwrap_or(Priority::Routine);
        *permit = controller
            .workers
            .acquire(&tracked.owner.namespace, priority)
            .await;
        if fetched.is_none() {
            Box::pin(upkeep::meanwhile(
                job,
                access,
                state,
                std::mem::take(&mut is_first),
            ))
            .await;
            controller.memory.enforced(&tracked.entry.ration);
        }
    }
}

async fn render(
    job: &Job<'_>,
    access: &Access,
    inputs: &mut Arc<Inputs>,
    permit: &mut Permit,
    state: &mut State,
) -> Result<render::Outcome, Stop> {
    let flags = &job.controller.options;
    let options = render::Options {
        helm: flags.enable_helm.then(|| Helm {
            command: flags.helm_command.clone(),
            ..Helm::default()
        }),
        cluster_schemas: Some(Arc::new(
            job.controller.target_of(job.tracked).cluster.clone(),
        )),
        record: true,
        ..render::Options::default()
    };
    let (memory, ration) = (&job.controller.memory, &job.tracked.entry.ration);
    let mut size = ration.size();
    loop {
        if !memory.for_render(ration, size) {
            return Err(Stop::Overtaken);
        }
        let (overlay, shared, mut options) = (job.overlay.clone(), inputs.clone(), options.clone());
        options.withheld_parts = render::ALL_PARTS - size.parts;
        options.helm.take_if(|_| !size.runs_helm);
        let timer = job.controller.metrics.time("render");
        let rendering = clock::spawn_blocking(move || inputs::render(&overlay, &shared, &options));
        let (rendered, asked, footprint) =
            rendering.await.map_err(|_| ReconcileError::panicked())?;
        drop(timer);
        if let Some(larger) = size.next(&rendered, flags.enable_helm) {
            size = larger;
            continue;
        }
        let inputs = Arc::make_mut(inputs);
        let missing = Vec::from_iter(
            asked
                .iter()
                .filter(|it| !inputs.remote_bases.contains_key(*it))
                .cloned(),
        );
        if missing.is_empty() {
            inputs.remote_bases.retain(|url, _| asked.contains(url));
            (state.remote_bases, state.footprint) =
                (Vec::from_iter(asked), footprint.map(Box::new));
            memory.rendered(ration, &rendered);
            return Ok(rendered);
        }
        if asked.len() > MAX_REMOTE_BASES {
            let message = format!("the render names more than {MAX_REMOTE_BASES} remote bases");
            return Err(ReconcileError::new(Reason::LIMIT_EXCEEDED, message).into());
        }
        drop(rendered);
        fetch_remote_bases(job, access, inputs, missing, permit, state).await?;
    }
}

/// A CRD's group has a dot, so the others can't change.
fn subscribe_to_kinds(rendered: &render::Outcome, state: &mut State) {
    let versions = rendered
        .objects
        .iter()
        .filter_map(|it| it.str_at(&["apiVersion"]));
    let versions = versions.chain(rendered.reports.iter().map(|it| it.api_version.as_str()));
    for group in BTreeSet::from_iter(
        versions
            .map(|it| split_api_version(it).0)
            .filter(|it| it.contains('.')),
    ) {
        state.subscribe(Subscription::Group(group.into()));
    }
}

/// Whatever becomes of the render, `reading` claims the objects that it names.
async fn prepare(
    job: &Job<'_>,
    mut rendered: render::Outcome,
    inputs: &Inputs,
    reader: &Reader,
    reading: &mut Reading,
) -> Result<Desired, ReconcileError> {
    let (overlay, owner) = (&job.overlay, &job.tracked.owner);
    if let Some(cause) = &rendered.unavailable {
        return Err(ReconcileError::unavailable(rendered.secrets.mask(&cause.0)));
    }
    let upstream = Some(upstream::compare(job, &mut rendered, &inputs.salt()).await?);
    let mut named = rendered.attempted.clone();
    named.extend(rendered.objects.iter().map(ObjectId::of));
    *reading = Reading {
        sources: Some(inputs.sources(&rendered.secrets)),
        revision: Some(inputs.digest(overlay)),
        conflicts: rendered
            .reports
            .iter()
            .map(inputs::conflict_entry)
            .collect(),
        is_unread: rendered.partly_read,
        ..Reading::default()
    };
    let desired = match ReconcileError::of_conflicts(&rendered.reports) {
        Some(error) => Err(error),
        None => Desired::new(rendered, &inputs.salt(), overlay, reader).await,
    };
    match &desired {
        Ok(desired) => {
            let last_applied = overlay
                .status
                .as_ref()
                .and_then(|it| it.last_applied_revision.as_ref());
            // Nothing is known yet of what such an Overlay will want.
            reading.is_unread = desired.objects.keys().any(|it| it.is_overlay())
                && last_applied != Some(&desired.revision);
            (reading.claims, reading.are_claims_whole) =
                (desired.objects.keys().cloned().collect(), true);
            reading.revision = Some(desired.revision.clone());
            reading.empty_files.clone_from(&desired.empty_files);
        }
        Err(error) => {
            reading.claims = inputs::locate(&named, owner, reader).await;
            reading.is_unread |= error.requeue == Requeue::Soon;
        }
    }
    desired.map(|it| Desired { upstream, ..it })
}
