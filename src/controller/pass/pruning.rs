//! What becomes of the objects that left the render.

use std::collections::HashSet;

use super::moves::Doubt;
use super::rendering::Rendered;
use super::setback::Setback;
use super::writer::Writer;
use super::{Pass, inventory};
use crate::api::OverlayStatus;
use crate::cluster::{Applier, Failure, Fate, Object, ObjectRef, Removal};

impl Pass<'_, '_> {
    /// Writes nothing.
    pub(super) async fn survey_leftovers(
        &mut self,
        rendered: &Rendered,
    ) -> Result<Vec<Removal>, Setback> {
        let (applier, prunes) = (
            rendered.writer.applier(self.tracked),
            self.overlay.spec.prune,
        );
        let surveyed = survey(&applier, &self.status, &rendered.objects, prunes).await;
        let mut removals = surveyed.map_err(|failures| rendered.rejected(failures))?;
        self.hold_for_heirs(&mut removals, Doubt::Offered);
        Ok(removals)
    }

    /// Only once the whole render is applied.
    pub(super) async fn prune(
        &mut self,
        rendered: &Rendered,
        mut removals: Vec<Removal>,
    ) -> Result<(), Setback> {
        self.let_claims_settle(&removals).await?;
        self.hold_for_heirs(&mut removals, Doubt::All);
        let removed = self.remove(&rendered.writer, &removals).await;
        if self.holds.is_empty() {
            self.status.poll_requested_at = None;
        }
        removed.map_err(|failures| rendered.rejected(failures))
    }

    /// Carries out the fates, and records in the inventory what was done.
    pub(super) async fn remove(
        &mut self,
        writer: &Writer,
        removals: &[Removal],
    ) -> Result<(), Vec<Failure>> {
        if removals.is_empty() {
            return Ok(());
        }
        let _timer = self.context.metrics.time("prune");
        let mut removed = writer.applier(self.tracked).remove(removals).await;
        self.holds.drop_unless_offered(&removed.done);
        let offered = inventory::offered(&self.status);
        let is_news = |(object, fate): &(ObjectRef, Fate)| {
            *fate != Fate::Offer || !offered.contains_key(&object.id)
        };
        removed.done.retain(is_news);
        self.count_removals(&removed.done);
        for (object, _) in &removed.done {
            self.context.fleet.vacated(object.id.clone());
        }
        let left_at = self.changed_at();
        inventory::remove(&mut self.status, &removed.done, left_at);
        match removed.failures.is_empty() {
            true => Ok(()),
            false => Err(removed.failures),
        }
    }
}

/// What pruning would do to the inventory's objects that are not `rendered`, other Overlays aside.
pub async fn survey(
    applier: &Applier<'_>,
    status: &OverlayStatus,
    rendered: &[Object],
    prunes: bool,
) -> Result<Vec<Removal>, Vec<Failure>> {
    let wanted = HashSet::<_>::from_iter(rendered.iter().map(|object| &object.reference.id));
    let mut leftovers = inventory::objects(status);
    leftovers.retain(|object| !wanted.contains(&object.id));
    let shared = inventory::keys(status, |entry| entry.shared);
    let mut removals = applier.fates(&leftovers, &shared).await?;
    spare(&mut removals, |_| !prunes);
    Ok(removals)
}

/// Keeps these objects in the cluster, without an owner.
pub fn spare(removals: &mut [Removal], stays: impl Fn(&ObjectRef) -> bool) {
    for removal in removals {
        if removal.fate == Fate::Delete && stays(&removal.object) {
            removal.fate = Fate::Release;
        }
    }
}
