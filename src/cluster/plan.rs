//! Dry-runs a render, and says what applying it would do.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use super::ahead::Ahead;
use super::kinds::Stage;
use super::task::{Leeway, Trouble, Write};
use super::{
    Action, Applier, Change, Failure, Object, ObjectKey, Purpose, Retry, concurrently, diff,
};

/// What the Overlay's status says of earlier applies.
#[derive(Default)]
pub struct Previous {
    pub inventory: HashSet<ObjectKey>,
    /// The objects that were last applied as they are rendered now, so that after a restart any
    /// difference is drift.
    pub unchanged: HashSet<ObjectKey>,
}

pub struct Plan<'a> {
    /// In the order of applying. Unchanged objects are not listed.
    pub changes: Vec<Change>,
    /// If there is any, the plan cannot be applied.
    pub failures: Vec<Failure>,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) objects: &'a [Object],
}

pub(super) struct Step<'a> {
    pub object: &'a Object,
    pub recorded: bool,
    pub stage: Stage,
    pub change: Change,
    pub readiness: Readiness,
}

pub(super) enum Readiness {
    Validated(Write),
    /// It can't be validated before this stage begins.
    Awaits(Stage),
}

impl Plan<'_> {
    /// Takes the corrections of drift out of the plan, for an Overlay that doesn't correct it.
    pub fn take_drift(&mut self) -> Vec<Change> {
        self.steps.retain(|step| !step.change.drift);
        self.changes.extract_if(.., |change| change.drift).collect()
    }
}

/// One pass of dry runs.
pub(super) struct Pass<'a> {
    applier: &'a Applier<'a>,
    purpose: Purpose,
    unchanged: &'a HashSet<ObjectKey>,
    /// After a fault that will pass, the other objects would only wait for the same timeout.
    abandoned: AtomicBool,
}

impl<'a> Pass<'a> {
    pub fn new(
        applier: &'a Applier<'a>,
        purpose: Purpose,
        unchanged: &'a HashSet<ObjectKey>,
    ) -> Self {
        Self {
            applier,
            purpose,
            unchanged,
            abandoned: AtomicBool::new(false),
        }
    }

    /// `None` for an object that is in place, or that was skipped after another failed.
    pub async fn step<'o>(
        &self,
        object: &'o Object,
        recorded: bool,
        ahead: &Ahead<'_>,
    ) -> Result<Option<Step<'o>>, Vec<Failure>> {
        let same_render = self.unchanged.contains(&object.reference.id);
        let task = self
            .applier
            .task(object, self.purpose, recorded, same_render);
        if self.abandoned.load(Ordering::Relaxed) {
            return Ok(None);
        }
        let step = |change, readiness| {
            let earliest = if let Readiness::Awaits(stage) = readiness {
                stage
            } else {
                Stage::Foundations
            };
            Some(Step {
                object,
                recorded,
                stage: Stage::of(&object.reference.id).max(earliest),
                change,
                readiness,
            })
        };
        let awaiting = |stage| {
            let exists = task.recorded && !ahead.lacks_foundation(object);
            let mut change = Change::new(
                &object.reference,
                if exists {
                    Action::Configure
                } else {
                    Action::Create
                },
            );
            (change.validated, change.drift) = (false, task.is_drift_check());
            if self.purpose == Purpose::Diff {
                change.after = Some(diff::shown(
                    &object.reference.id,
                    &object.body.to_json(),
                    self.applier.secrets,
                ));
            }
            step(change, Readiness::Awaits(stage))
        };
        // A preview asks all the same: the server checks a body's shape before its namespace.
        if self.purpose == Purpose::Apply && ahead.lacks_foundation(object) {
            return Ok(awaiting(Stage::Prerequisites));
        }
        let leeway = if self.purpose == Purpose::Apply {
            Leeway::Ownership
        } else {
            Leeway::Nothing
        };
        let trouble = match task.look(leeway).await {
            Ok(verdict) => {
                return Ok(
                    verdict.and_then(|(change, write)| step(change, Readiness::Validated(write)))
                );
            }
            Err(trouble) => trouble,
        };
        if let Trouble::Refused(refusal) = &trouble
            && let Some(stage) = ahead.cure(object, refusal)
        {
            return Ok(awaiting(stage));
        }
        let is_outage = matches!(trouble, Trouble::Refused(_));
        let failures = self.applier.explain(object, trouble);
        if is_outage && failures.iter().any(|failure| failure.retry == Retry::Soon) {
            self.abandoned.store(true, Ordering::Relaxed);
        }
        Err(failures)
    }
}

impl Applier<'_> {
    /// Dry-runs each object that the memory doesn't know to be in place. Checking for drift is
    /// planning the same objects again: only those that the watches disturbed cost a request.
    pub async fn plan<'o>(
        &self,
        objects: &'o [Object],
        previous: &Previous,
        purpose: Purpose,
    ) -> Plan<'o> {
        self.memory
            .keep_only(&objects.iter().map(|object| &object.reference.id).collect());
        let mut open: Vec<_> = objects
            .iter()
            .filter(|object| {
                !self
                    .memory
                    .is_in_place(&object.reference.id, self.wanted(object))
            })
            .collect();
        open.sort_by_key(|object| Stage::of(&object.reference.id));
        let pass = Pass::new(self, purpose, &previous.unchanged);
        let (mut steps, mut failures) = (Vec::<Step<'o>>::new(), Vec::new());
        for stage in open
            .chunk_by(|left, right| Stage::of(&left.reference.id) == Stage::of(&right.reference.id))
        {
            let ahead = Ahead::of(&steps, objects);
            let looks = stage.iter().map(|object| {
                pass.step(
                    object,
                    previous.inventory.contains(&object.reference.id),
                    &ahead,
                )
            });
            for outcome in concurrently(looks).await {
                match outcome {
                    Ok(step) => steps.extend(step),
                    Err(found) => failures.extend(found),
                }
            }
        }
        // With nothing else to apply, nothing here will mend the webhook that these wait for.
        if steps.iter().all(|step| step.stage == Stage::Intercepted) {
            for waiting in std::mem::take(&mut steps) {
                match pass
                    .step(waiting.object, waiting.recorded, &Ahead::default())
                    .await
                {
                    Ok(step) => steps.extend(step),
                    Err(found) => failures.extend(found),
                }
            }
        }
        steps.sort_by_key(|step| step.stage);
        Plan {
            changes: steps.iter().map(|step| step.change.clone()).collect(),
            failures: self.masked(failures),
            steps,
            objects,
        }
    }
}
