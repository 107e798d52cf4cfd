//! Changes to immutable fields, and the replacement of an object where that is asked for and safe.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::Value;

use super::endpoint::Run;
use super::examine::Case;
use super::live::{Live, Manager};
use super::refusal::Refusal;
use super::task::{Task, Trouble, Verdict, Write};
use super::{Action, Failure, FailureReason, Retry, body, kinds, rejection};

/// How long finalizers get before the reconcile ends, to create the object once it is gone.
const WAIT_FOR_DELETION: Duration = Duration::from_secs(3);

impl Task<'_> {
    /// For a refusal that no repair helps.
    pub(super) async fn judge_refusal(
        &self,
        mut case: Case,
        body: &Value,
        refusal: Refusal,
    ) -> Verdict {
        let reference = &self.object.reference;
        let unadopted = self.applier.has_fields_to_adopt(&case.live);
        if !refusal.is_invalid() {
            return Err(refusal.into());
        }
        if !refusal.is_immutable() && kinds::is_built_in(reference) && !unadopted {
            return Err(self.blame_leftovers(&case.live, refusal).await);
        }
        let new = body::encode(&self.object.body);
        let as_new = self.endpoint.check_as_new(new.clone()).await;
        if !refusal.is_immutable() {
            match &as_new {
                // What collides with the earlier manager's fields will pass once they are ours.
                Ok(()) if unadopted => return self.postpone(case, body, None).await,
                Err(other) if unadopted && is_taken_by_itself(other) => {
                    return self.postpone(case, body, None).await;
                }
                // Valid when new but not as a change: a CRD's rule, in its author's own words.
                Ok(()) => {}
                Err(_) => return Err(refusal.into()),
            }
        }
        let is_theirs_too = (self.object.shared || case.change.shared)
            && self
                .applier
                .holds_strangers_fields(&self.endpoint, &case.live)
                .await?;
        let spared = kinds::spared_by_recreate(reference, &case.live)
            .or(is_theirs_too.then_some("another program made it, and has fields in it"));
        let hint = match (spared, as_new) {
            (Some(why), _) => format!("undo the change, or delete the object yourself: Lamina never replaces it, as {why}"),
            _ if !self.applier.policy.recreate => "undo the change, rename the object, or set `recreate: true`".to_owned(),
            (None, Err(other)) if other.is_invalid() && !is_taken_by_itself(&other) => return Err(other.into()),
            (None, Err(other)) if other.is_invalid() => {
                "it is not replaced, as the new one can't be validated while the old one holds its port or address".to_owned()
            }
            (None, Err(other)) => return Err(other.into()),
            (None, Ok(())) => {
                self.endpoint.delete(&case.live, Run::Dry).await?;
                let after = self.estimate(&case.live, body).await;
                self.describe_replacement(&mut case, &after, &refusal);
                self.keep_the_peace(&case.change)?;
                return Ok(Some((case.change, Write::Recreate { old: Box::new(case.live), body: new })));
            }
        };
        let immutable = |failure: Failure| Failure {
            reason: FailureReason::ImmutableField,
            retry: Retry::WhenClusterChanges,
            ..failure.hint(&hint)
        };
        Err(Trouble::Failed(
            rejection::explain(&refusal, self.object, self.applier.account)
                .into_iter()
                .map(immutable)
                .collect(),
        ))
    }

    /// Names the managers whose fields the render collides with, if it is valid by itself.
    async fn blame_leftovers(&self, live: &Live, refusal: Refusal) -> Trouble {
        let is_near = |fields: &Value| {
            let mut causes = refusal.causes().iter();
            causes.any(|cause| holds_beside(fields, &cause.field))
        };
        let managers: BTreeSet<_> = live
            .managers
            .iter()
            .filter(|entry| entry.subresource().is_empty() && !self.applier.takes(entry))
            .filter(|entry| is_near(entry.fields()))
            .map(Manager::name)
            .collect();
        if managers.is_empty() {
            return refusal.into();
        }
        let as_new = self.endpoint.check_as_new(body::encode(&self.object.body));
        if as_new.await.is_err_and(|other| !is_taken_by_itself(&other)) {
            return refusal.into();
        }
        let managers = Vec::from_iter(managers).join(", ");
        let hint = format!(
            "the render is valid by itself, but the live object also has fields from {managers}; \
             `adoptFrom: [{managers}]` removes those that the render lacks"
        );
        let failures = rejection::explain(&refusal, self.object, self.applier.account);
        Trouble::Failed(
            failures
                .into_iter()
                .map(|failure| failure.hint(&hint))
                .collect(),
        )
    }

    /// The fields listed are those that force the replacement.
    fn describe_replacement(&self, case: &mut Case, after: &Value, refusal: &Refusal) {
        self.describe(case, after);
        case.change.action = Action::Recreate;
        case.change.fields = refusal
            .causes()
            .iter()
            .map(|cause| self.applier.secrets.mask(&cause.field))
            .collect();
    }

    pub(super) async fn replace(&self, old: &Live, body: Bytes) -> Result<Live, Trouble> {
        self.endpoint.delete(old, Run::Real).await?;
        let deleted = Instant::now();
        while self
            .endpoint
            .get()
            .await?
            .is_some_and(|live| live.uid() == old.uid())
        {
            if deleted.elapsed() > WAIT_FOR_DELETION {
                return Err(self.fail(
                    Failure::passing("is being replaced, and the old one is still being deleted"),
                    "",
                ));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(self.endpoint.apply(body, false, Run::Real).await?.object)
    }
}

/// Whether the set has a part of the outermost list in a field's path, or else of its parent.
fn holds_beside(set: &Value, path: &str) -> bool {
    let parent = path.split_once('[').or(path.rsplit_once('.'));
    let names = parent.map_or(path, |(parent, _)| parent).split('.');
    !names
        .fold(set, |set, name| &set[format!("f:{name}")])
        .is_null()
}

/// A Service's fixed node port or address is in use, by the very Service that exists.
fn is_taken_by_itself(refusal: &Refusal) -> bool {
    refusal.is_invalid()
        && refusal
            .causes()
            .iter()
            .all(|cause| cause.message.contains("already allocated"))
}
