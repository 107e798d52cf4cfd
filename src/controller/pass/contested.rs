//! Objects that an Overlay wants, and that are somebody else's.

use std::collections::HashSet;

use super::Pass;
use crate::cluster::{Failure, FailureReason, ObjectRef, Owner};
use crate::controller::cause::Cause;
use crate::controller::fleet::{Address, Topic};
use crate::controller::watch::Role;

impl Pass<'_, '_> {
    pub(super) fn attend_to_contested(&mut self, failures: &mut [Failure]) {
        failures
            .iter_mut()
            .for_each(|it| self.explain_absent_owner(it));
        let contested = failures
            .iter()
            .filter(|it| it.reason == FailureReason::OwnedElsewhere);
        if contested.clone().next().is_some() {
            // The owner may not have seen the commit that moves them.
            self.request_poll(&self.feeds());
        }
        self.await_objects(contested.filter_map(|it| it.object.as_ref()));
    }

    /// An Overlay that lost its rights before it was deleted could not take its labels off.
    fn explain_absent_owner(&self, failure: &mut Failure) {
        let Some(manager) = failure.owner.clone() else {
            return;
        };
        let is_absent = |owner: Owner| self.context.is_absent(&Address::of(&owner), self.tracked);
        if Owner::with_manager(&manager).is_some_and(is_absent) {
            failure.hint = Some(format!(
                "that Overlay no longer exists; set `adoptFrom: [{manager}]`"
            ));
        }
    }

    /// Waits for objects that are another's. An Overlay whose plan waits to delete them is woken,
    /// since it can hand them over instead.
    fn await_objects<'a>(&mut self, wanted: impl Iterator<Item = &'a ObjectRef>) {
        let mut names = HashSet::new();
        for ObjectRef { id, .. } in wanted {
            self.context.watch(Role::Objects, &id.group, &id.kind);
            self.follow(Topic::Vacancy(id.clone()), 0);
            names.insert(id.to_string());
        }
        if names.is_empty() || !(self.causes.bring_news() || self.causes.has(Cause::Poll)) {
            return;
        }
        for other in self.context.fleet.others(&self.tracked.owner) {
            let overlay = other.overlay();
            let plan = overlay.status.iter().flat_map(|status| &status.plan);
            let mut changes = plan.flat_map(|plan| &plan.changes);
            if changes.any(|change| names.contains(&change.object)) {
                other.wake(Cause::Unblocked);
            }
        }
    }
}
