//! What the last process knew. The status has the resourceVersion at which each object was in place,
//! and one that the first list shows at that version needs no request.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use lamina_plan::{Health, ObjectKey, Owner};

use super::{Cache, Entry, Fingerprint, Wanted};
use crate::api::condition::HEALTHY;
use crate::api::{Overlay, OverlayStatus, Reason};
use crate::clock;
use crate::cluster::lock;

/// No watch tells what becomes of an unhealthy workload's pods, so it is read within twice this.
const ILL_HEALTH_STANDS: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Inheritance {
    #[default]
    None,
    /// The status says that it was in place at this version, and whether all were healthy.
    Claimed(u64, bool),
    /// It is at that version still.
    Proven,
}

impl Entry {
    /// It is as the last process left it, which found some object unhealthy.
    fn has_inherited_ill_health(&self) -> bool {
        self.inheritance == Inheritance::Proven && self.health.is_none()
    }

    /// Says whether the event shows the object as the status has it.
    pub(super) fn proves_inheritance(&mut self, event: Fingerprint) -> bool {
        let Inheritance::Claimed(version, is_healthy) = self.inheritance else {
            return false;
        };
        if version == event.version() {
            (self.inheritance, self.confirmed) = (Inheritance::Proven, Some(event));
            self.health = is_healthy.then(|| Health::Healthy.into());
        }
        version == event.version()
    }
}

fn is_healthy(status: &OverlayStatus) -> bool {
    status.reason(HEALTHY) == Some(Reason::Succeeded)
}

impl Cache {
    pub fn inherited_from(overlay: &Overlay) -> Self {
        let mut entries = HashMap::new();
        for status in overlay.status.iter().filter(|_| overlay.is_applied()) {
            let versions = status.object_versions.iter().flat_map(|it| it.split(','));
            entries.extend(
                status
                    .entries()
                    .iter()
                    .zip(versions)
                    .filter_map(|(it, version)| {
                        let entry = Entry {
                            inheritance: Inheritance::Claimed(
                                version.parse().ok()?,
                                is_healthy(status),
                            ),
                            ..Entry::default()
                        };
                        Some((ObjectKey::from_inventory_id(&it.id)?, Box::new(entry)))
                    }),
            );
        }
        Self {
            entries: Mutex::new(entries),
            checks: Mutex::new(overlay.spec.health_check_exprs.as_slice().into()),
            ill_health_stands_until: clock::instant()
                + ILL_HEALTH_STANDS.mul_f64(1.0 + fastrand::f64()),
        }
    }

    /// For an object that was last applied as it is wanted now.
    pub fn inherit(&self, id: &ObjectKey, wanted: Wanted) {
        let mut entries = lock(&self.entries);
        let proven = entries
            .get_mut(id)
            .filter(|it| it.inheritance == Inheritance::Proven);
        proven.map(|it| it.wanted.get_or_insert(wanted));
    }

    /// Another spec may want more of the same render.
    pub fn disinherit(&self) {
        (lock(&self.entries).values_mut()).for_each(|it| it.inheritance = Inheritance::None);
    }

    /// Whether the status still tells the health of these objects, though the cache does not.
    pub fn has_inherited_ill_health<'a>(
        &self,
        mut ids: impl Iterator<Item = &'a ObjectKey>,
    ) -> bool {
        let entries = lock(&self.entries);
        clock::instant() < self.ill_health_stands_until
            && entries.values().any(|it| it.has_inherited_ill_health())
            && ids.all(|id| {
                entries
                    .get(id)
                    .is_some_and(|it| it.has_inherited_ill_health())
            })
    }

    pub(super) fn inherited_health_expires_in(&self, entry: &Entry) -> Option<Duration> {
        let until = entry
            .has_inherited_ill_health()
            .then_some(self.ill_health_stands_until)?;
        until.checked_duration_since(clock::instant())
    }

    /// For `status.objectVersions`. What only a dry run tells, such as a warning, takes one again.
    pub fn versions(&self, owner: &Owner, status: &OverlayStatus) -> Option<String> {
        let entries = lock(&self.entries);
        let version = |id: ObjectKey| {
            let entry = entries.get(&id).filter(|_| id != owner.key())?;
            let is_as_said =
                (entry.health.as_ref()).is_some_and(|it| it.is_healthy() || !is_healthy(status));
            let is_known = entry.is_settled() && is_as_said && entry.remarks.is_none();
            let newest = entry.seen.or(entry.confirmed)?.version();
            (newest > 0 && (is_known || entry.inheritance == Inheritance::Proven))
                .then(|| newest.to_string())
        };
        let ids = status
            .entries()
            .iter()
            .map(|it| ObjectKey::from_inventory_id(&it.id));
        let versions = Vec::from_iter(ids.map(|id| id.and_then(version).unwrap_or_default()));
        versions
            .iter()
            .any(|it| !it.is_empty())
            .then(|| versions.join(","))
    }
}
