//! The controller's writes to the Overlay itself.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::setback::Setback;
use super::{Pass, inventory};
use crate::api::{self, Overlay, OverlayStatus};
use crate::controller::{describe, has_code};

pub const MANAGER: &str = "lamina";
/// How often a write that lost a race with another writer is made again at once.
const RACES: usize = 5;

impl Pass<'_, '_> {
    /// Writes nothing if the stored status is the same. We are its only writer, so the write needs
    /// no resourceVersion, and an edit of the spec meanwhile does not fail it.
    pub(super) async fn write_status(&self, status: &mut OverlayStatus) -> Result<(), String> {
        // Other shards take it to mean that the claims are those of this spec.
        if !self.tracked.is_rendering() {
            status.observed_generation = self.overlay.metadata.generation;
        }
        status.object_count = Some(status.entries().len() as i64);
        let wishes = self.tracked.wishes();
        status.claims = inventory::unlisted(status, &wishes.claims);
        status.unread_since = wishes.unread_since.map(Time);
        status.last_handled_poll_request = wishes.polled_for.map(MicroTime);
        status.conflict_count.get_or_insert(0);
        if self.tracked.overlay().status.as_ref() == Some(status) {
            return Ok(());
        }
        if self.tracked.is_gone() {
            return Err("the Overlay is gone, or has moved to another shard".into());
        }
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": self.overlay.metadata.uid},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = Patch::<()>::Json(
            serde_json::from_value(operations).map_err(|error| error.to_string())?,
        );
        let owner = &self.tracked.owner;
        let written = self
            .context
            .overlays(&owner.namespace)
            .patch_status(&owner.name, &params(), &patch)
            .await;
        self.tracked
            .update(written.map_err(|error| describe(&error))?);
        Ok(())
    }

    pub(super) async fn set_finalizer(&self, present: bool) -> Result<(), String> {
        self.edit_metadata(|overlay| {
            let mut finalizers = overlay.metadata.finalizers.clone().unwrap_or_default();
            let was_present = finalizers.iter().any(|it| it == api::FINALIZER);
            finalizers.retain(|it| it != api::FINALIZER);
            finalizers.extend(present.then(|| api::FINALIZER.to_owned()));
            (was_present != present).then(|| json!({"finalizers": finalizers}))
        })
        .await
    }

    /// A source can go back and forth, and so bring the same plan again. That needs a new approval,
    /// whether the last one was used or overtaken.
    pub(super) async fn drop_approval(&self) -> Result<(), Setback> {
        let seen = self.overlay.annotation(api::APPROVE);
        let removal = |overlay: &Overlay| {
            (seen.is_some() && overlay.annotation(api::APPROVE) == seen)
                .then(|| json!({"annotations": {api::APPROVE: null}}))
        };
        self.edit_metadata(removal)
            .await
            .map_err(|cause| Setback::unrecorded("approval's removal", &cause))
    }

    /// `edit` gives a merge patch of the metadata, or `None` if there is nothing to do.
    async fn edit_metadata(&self, edit: impl Fn(&Overlay) -> Option<Value>) -> Result<(), String> {
        let name = &self.tracked.owner.name;
        for _ in 0..RACES {
            let overlay = self.tracked.overlay();
            let Some(mut metadata) = edit(&overlay) else {
                return Ok(());
            };
            metadata["resourceVersion"] = json!(overlay.metadata.resource_version);
            let api = self.context.overlays(&self.tracked.owner.namespace);
            match api
                .patch(
                    name,
                    &params(),
                    &Patch::Merge(json!({"metadata": metadata})),
                )
                .await
            {
                Ok(written) => {
                    self.tracked.update(written);
                    return Ok(());
                }
                Err(error) if has_code(&error, 409) => self
                    .tracked
                    .update(api.get(name).await.map_err(|error| describe(&error))?),
                Err(error) => return Err(describe(&error)),
            }
        }
        Err("the Overlay keeps changing".into())
    }
}

fn params() -> PatchParams {
    PatchParams {
        field_manager: Some(MANAGER.into()),
        ..PatchParams::default()
    }
}
