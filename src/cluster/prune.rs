//! Deletes, offers or releases the objects that left the render.

use std::collections::HashSet;

use serde_json::json;

use super::endpoint::{Endpoint, Run};
use super::kinds;
use super::live::Live;
use super::refusal::Refusal;
use super::repair::pointer_to;
use super::{
    Applier, Failure, FailureReason, LEAVING_LABEL, NAME_LABEL, NAMESPACE_LABEL, ObjectKey,
    ObjectRef, concurrently,
};

/// How often an object is read anew because it changed between the reading and the write.
const MAX_ATTEMPTS: usize = 5;

/// What becomes of an object that left the render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Delete,
    /// It stays ours for now, with a label that lets another Overlay take it.
    Offer,
    /// It stays, without the owner labels: it is protected, holds data, or the caller says so.
    Release,
    /// It is gone or no longer ours: only the inventory entry goes.
    Forget,
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub object: ObjectRef,
    /// The caller may turn `Delete` into `Release`, if prune is off or the policy spares the object,
    /// or into `Offer`, if another Overlay may want it.
    pub fate: Fate,
}

#[derive(Default)]
pub struct Removed {
    /// Each with what really became of it.
    pub done: Vec<(ObjectRef, Fate)>,
    pub failures: Vec<Failure>,
}

impl Applier<'_> {
    /// Reads each object that left the render, and says what pruning would do. Writes nothing.
    /// `shared` are those that another program made.
    pub async fn fates(
        &self,
        objects: &[ObjectRef],
        shared: &HashSet<ObjectKey>,
    ) -> Result<Vec<Removal>, Vec<Failure>> {
        let (mut removals, mut failures) = (Vec::new(), Vec::new());
        let surveys = objects
            .iter()
            .map(|object| self.survey_one(object, shared.contains(&object.id)));
        for (object, outcome) in objects.iter().cloned().zip(concurrently(surveys).await) {
            match outcome {
                Ok(fate) => removals.push(Removal { object, fate }),
                Err(failure) => failures.push(failure.of(&object)),
            }
        }
        if failures.is_empty() {
            Ok(removals)
        } else {
            Err(self.masked(failures))
        }
    }

    /// Carries out the fates, round by round, and stops after a round that fails.
    /// Each object is judged again, and is deleted only if it is still as it was then.
    pub async fn remove(&self, removals: &[Removal]) -> Removed {
        let mut removed = Removed::default();
        for due in self.rounds(removals).await {
            let outcomes = concurrently(due.iter().map(|removal| self.remove_one(removal))).await;
            for (removal, outcome) in due.into_iter().zip(outcomes) {
                match outcome {
                    Ok(fate) => removed.done.push((removal.object.clone(), fate)),
                    Err(failure) => removed
                        .failures
                        .push(failure.of(&removal.object).masked(self.secrets)),
                }
            }
            if !removed.failures.is_empty() {
                break;
            }
        }
        removed
    }

    async fn survey_one(&self, object: &ObjectRef, is_shared: bool) -> Result<Fate, Failure> {
        let Some((endpoint, live)) = self.read(object).await? else {
            return Ok(Fate::Forget);
        };
        let fate = self.fate(object, &live);
        if fate != Fate::Delete || !is_shared || kinds::insists_on_pruning(&live) {
            return Ok(fate);
        }
        match self.holds_strangers_fields(&endpoint, &live).await {
            Ok(true) => Ok(Fate::Release),
            Ok(false) => Ok(Fate::Delete),
            Err(refusal) => Err(self.refused(refusal)),
        }
    }

    async fn remove_one(&self, removal: &Removal) -> Result<Fate, Failure> {
        if removal.fate == Fate::Forget {
            return Ok(Fate::Forget);
        }
        for _ in 0..MAX_ATTEMPTS {
            let Some((endpoint, live)) = self.read(&removal.object).await? else {
                return Ok(Fate::Forget);
            };
            let (fate, outcome) = match (removal.fate, self.fate(&removal.object, &live)) {
                (_, Fate::Forget) => return Ok(Fate::Forget),
                (Fate::Delete, Fate::Delete) => {
                    (Fate::Delete, endpoint.delete(&live, Run::Real).await)
                }
                (Fate::Offer, Fate::Delete) => (Fate::Offer, offer(&endpoint, &live).await),
                _ => (Fate::Release, release(&endpoint, &live).await),
            };
            match outcome {
                Ok(()) => return Ok(fate),
                Err(refusal)
                    if refusal.is_conflict() || refusal.is_absence_of(&removal.object.id.name) => {}
                Err(refusal) => return Err(self.refused(refusal)),
            }
        }
        Err(Failure::passing("keeps changing while it is being removed"))
    }

    fn fate(&self, object: &ObjectRef, live: &Live) -> Fate {
        if !self.owner.has_labelled(live) || live.is_terminating() {
            Fate::Forget
        } else if kinds::may_prune(&object.id, live) {
            Fate::Delete
        } else {
            Fate::Release
        }
    }

    /// An object of the inventory; `None` only if it is surely gone, alone or with its whole kind.
    pub(super) async fn read<'e>(
        &'e self,
        object: &'e ObjectRef,
    ) -> Result<Option<(Endpoint<'e>, Live)>, Failure> {
        self.account.admit(&object.id).map_err(|failure| *failure)?;
        let discovery = &self.account.cluster.discovery;
        let mut rediscovered = false;
        loop {
            let Some(resource) = discovery.locate(object).await? else {
                return Ok(None);
            };
            // The kind was defined anew with another scope, so this entry names nothing.
            if resource.namespaced == object.id.namespace.is_empty() {
                return Ok(None);
            }
            let endpoint = self.endpoint(&object.id, &resource);
            match endpoint.get().await {
                Ok(live) => return Ok(live.map(|live| (endpoint, live))),
                Err(refusal) if refusal.is_unserved() && !rediscovered => {
                    discovery.forget(&object.id.group)
                }
                Err(refusal) => return Err(self.refused(refusal)),
            }
            rediscovered = true;
        }
    }

    fn refused(&self, refusal: Refusal) -> Failure {
        let failure = refusal.into_failure();
        if failure.reason == FailureReason::NotPermitted {
            failure.hint(self.account.advice())
        } else {
            failure
        }
    }
}

async fn offer(endpoint: &Endpoint<'_>, live: &Live) -> Result<(), Refusal> {
    if !live.is_on_offer() {
        let mark = json!({"op": "add", "path": label_path(LEAVING_LABEL), "value": "true"});
        endpoint.patch(live, vec![mark], Run::Real).await?;
    }
    Ok(())
}

/// Removes our labels alone. An empty apply would erase our fields, and our managedFields entry
/// tells the next Overlay which fields to take over.
async fn release(endpoint: &Endpoint<'_>, live: &Live) -> Result<(), Refusal> {
    let labels = [NAME_LABEL, NAMESPACE_LABEL, LEAVING_LABEL].into_iter();
    let present = labels.filter(|label| live.label(label).is_some());
    let removals = present.map(|label| json!({"op": "remove", "path": label_path(label)}));
    endpoint.patch(live, removals.collect(), Run::Real).await?;
    Ok(())
}

fn label_path(label: &str) -> String {
    pointer_to("/metadata/labels", label)
}
