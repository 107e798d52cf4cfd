//! The health of an Overlay's objects, read only when the watches say that it may have changed.

use super::{Applier, Failure, NAME_LABEL, ObjectRef, concurrently, kstatus};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Progressing(String),
    /// It won't come up without a change.
    Unhealthy(String),
}

impl Applier<'_> {
    /// The objects that are not healthy. Reads only those whose status moved since it was last seen.
    pub async fn health(&self, objects: &[ObjectRef]) -> Result<Vec<(ObjectRef, Health)>, Failure> {
        let outcomes = concurrently(objects.iter().map(|object| self.health_of(object))).await;
        let mut unwell = Vec::new();
        for (object, outcome) in objects.iter().zip(outcomes) {
            let health = match outcome.map_err(|failure| failure.of(object).masked(self.secrets))? {
                Health::Healthy => continue,
                Health::Progressing(why) => Health::Progressing(self.secrets.mask(&why)),
                Health::Unhealthy(why) => Health::Unhealthy(self.secrets.mask(&why)),
            };
            unwell.push((object.clone(), health));
        }
        Ok(unwell)
    }

    async fn health_of(&self, object: &ObjectRef) -> Result<Health, Failure> {
        if let Some(health) = self.memory.health(&object.id) {
            return Ok(health);
        }
        self.memory.attend(&object.id);
        let Some((_, live)) = self.read(object).await? else {
            return Ok(Health::Progressing("does not exist".to_owned()));
        };
        // The watches tell only an object's owner of its status.
        let health = match live.label(NAME_LABEL).is_some() && !self.owner.has_labelled(&live) {
            true => Health::Progressing("belongs to another Overlay".to_owned()),
            false => kstatus::judge(&object.id, &live.value),
        };
        self.memory
            .record_health(self.owner, &object.id, &live, &health);
        Ok(health)
    }
}
