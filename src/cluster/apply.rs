//! Carries out a plan, stage by stage.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::ahead::Ahead;
use super::endpoint::Run;
use super::kinds::Stage;
use super::live::Live;
use super::plan::{Pass, Readiness, Step};
use super::task::{Leeway, Task, Trouble, Write};
use super::{
    Action, Applier, Change, Failure, Health, Object, ObjectKey, Plan, Purpose, Retry,
    concurrently, kstatus,
};

/// How often an object is planned anew because it changed between its dry run and its write.
const MAX_REPLANS: usize = 4;
/// With several API servers, a CRD is established after five seconds.
const WAIT_FOR_CRD: Duration = Duration::from_secs(15);
/// The server validates by a CRD's previous schema for a moment after the CRD has changed.
const CRD_SETTLES: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Applied {
    /// What was really written.
    pub changes: Vec<Change>,
    pub failures: Vec<Failure>,
}

impl Applier<'_> {
    /// Applies a plan made for [`Purpose::Apply`], and stops after a stage that fails.
    pub async fn apply(&self, plan: Plan<'_>) -> Applied {
        let Plan {
            mut steps,
            objects,
            mut failures,
            ..
        } = plan;
        let mut changes = Vec::<Change>::new();
        for stage in Stage::ALL {
            if failures.is_empty() {
                let crds = changes
                    .iter()
                    .map(|change| &change.object.id)
                    .filter(|id| id.is_crd())
                    .collect();
                failures = self
                    .validate_awaiting(&mut steps, stage, objects, &crds)
                    .await;
            }
            if !failures.is_empty() {
                break;
            }
            let abandoned = AtomicBool::new(false);
            let due: Vec<_> = steps.extract_if(.., |step| step.stage == stage).collect();
            for outcome in
                concurrently(due.into_iter().map(|step| self.take_step(step, &abandoned))).await
            {
                match outcome {
                    Ok(change) => changes.extend(change),
                    Err(found) => failures.extend(found),
                }
            }
        }
        Applied {
            changes,
            failures: self.masked(failures),
        }
    }

    /// Dry-runs, all together, the objects that waited for what has now been applied.
    async fn validate_awaiting<'o>(
        &self,
        steps: &mut Vec<Step<'o>>,
        stage: Stage,
        objects: &'o [Object],
        new_crds: &HashSet<&ObjectKey>,
    ) -> Vec<Failure> {
        let is_due = |step: &Step<'_>| matches!(step.readiness, Readiness::Awaits(awaited) if awaited <= stage);
        if !steps.iter().any(is_due) {
            return Vec::new();
        }
        let ahead = match stage {
            Stage::Intercepted => Ahead::default(),
            _ => Ahead::of(steps, objects),
        };
        let started = Instant::now();
        let due: Vec<_> = steps.extract_if(.., |step| is_due(step)).collect();
        let unchanged = HashSet::new();
        let pass = Pass::new(self, Purpose::Apply, &unchanged);
        let validate = async |step: Step<'o>| {
            // The inventory has had it only since this plan.
            let recorded = step.recorded && step.change.action != Action::Create;
            let has_new_crd = step
                .object
                .crd
                .as_ref()
                .is_some_and(|crd| new_crds.contains(crd));
            loop {
                let outcome = pass.step(step.object, recorded, &ahead).await;
                let may_settle = |failures: &Vec<Failure>| {
                    failures.iter().all(|failure| failure.retry != Retry::Soon)
                };
                if !(has_new_crd
                    && outcome.as_ref().is_err_and(may_settle)
                    && started.elapsed() < CRD_SETTLES)
                {
                    return outcome;
                }
                tokio::time::sleep(POLL * 3).await;
            }
        };
        let mut failures = Vec::new();
        for outcome in concurrently(due.into_iter().map(validate)).await {
            match outcome {
                Ok(step) => steps.extend(step.map(|step| Step {
                    stage: step.stage.max(stage),
                    ..step
                })),
                Err(found) => failures.extend(found),
            }
        }
        failures
    }

    async fn take_step(
        &self,
        step: Step<'_>,
        abandoned: &AtomicBool,
    ) -> Result<Option<Change>, Vec<Failure>> {
        if abandoned.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let write = match step.readiness {
            Readiness::Validated(write) => write,
            Readiness::Awaits(_) => Write::AfterRepair,
        };
        let task = self.task(step.object, Purpose::Apply, step.recorded, false);
        task.write(step.change, write).await.map_err(|trouble| {
            let failures = self.explain(step.object, trouble);
            abandoned.fetch_or(
                failures.iter().any(|failure| failure.retry == Retry::Soon),
                Ordering::Relaxed,
            );
            failures
        })
    }
}

impl Task<'_> {
    /// `None` if the write turned out to change nothing.
    async fn write(&self, mut change: Change, mut write: Write) -> Result<Option<Change>, Trouble> {
        for _ in 0..=MAX_REPLANS {
            let outcome = match write {
                Write::Apply { body, force } => Some(
                    self.endpoint
                        .apply(body, force, Run::Real)
                        .await
                        .map(|answer| answer.object)
                        .map_err(Trouble::from),
                ),
                Write::Recreate { old, body } => Some(self.replace(&old, body).await),
                Write::AfterRepair => None,
            };
            let repairing = outcome.is_none();
            match outcome {
                Some(Ok(live)) => return self.finish(change, live).await,
                Some(Err(Trouble::Refused(refusal))) if refusal.is_conflict() => {}
                Some(Err(trouble)) => return Err(trouble),
                None => {}
            }
            // A repair may have been all that the change took.
            let Some((found, next)) = self.examine(None, Leeway::Content).await? else {
                return Ok(repairing.then_some(change));
            };
            if !repairing {
                change = found;
            }
            write = next;
        }
        Err(self.fail(
            Failure::passing("keeps changing while it is being applied"),
            "",
        ))
    }

    async fn finish(&self, mut change: Change, mut live: Live) -> Result<Option<Change>, Trouble> {
        if live.is_terminating() {
            return Err(self.fail(
                Failure::passing("is being deleted, and will be created again once it is gone"),
                "",
            ));
        }
        let changed = change.planned_from.as_deref() != Some(live.resource_version());
        if self.object.reference.id.is_crd() {
            live = self.await_established(live).await?;
        }
        self.take_hotfixes(&live).await?;
        self.confirm(&live);
        if change.drift {
            self.visit.count_correction(&change.changed_by);
        }
        change.validated = true;
        Ok(changed.then_some(change))
    }

    async fn await_established(&self, mut crd: Live) -> Result<Live, Trouble> {
        let (id, started) = (&self.object.reference.id, Instant::now());
        loop {
            match kstatus::judge(id, &crd.value) {
                Health::Healthy => break,
                Health::Unhealthy(why) => {
                    return Err(self.fail(
                        Failure::blocked(super::FailureReason::ApplyFailed, why),
                        "spec.names",
                    ));
                }
                Health::Progressing(why) if started.elapsed() > WAIT_FOR_CRD => {
                    return Err(self.fail(Failure::passing(why), ""));
                }
                Health::Progressing(_) => tokio::time::sleep(POLL).await,
            }
            crd = self.endpoint.get().await?.unwrap_or(crd);
        }
        self.applier
            .account
            .cluster
            .api_changed(crd.value["spec"]["group"].as_str().unwrap_or_default());
        Ok(crd)
    }
}
