//! Whether whoever deleted an Overlay meant its objects to go.

use kube::Resource;

use super::Job;
use crate::api::{DeletionPolicy, Overlay};
use crate::cluster::{ApiError, Reader};
use crate::inputs::ReconcileError;

pub enum Intent {
    Known(DeletionPolicy),
    /// Nothing is left that could tell of `--cascade=orphan`.
    Unknown,
}

pub async fn intent(job: &Job<'_>) -> Result<Intent, ReconcileError> {
    let (policy, controller, status) = (
        job.overlay.deletion_policy(job.began_at),
        job.controller,
        job.tracked.status(),
    );
    let has_begun = status
        .entries()
        .iter()
        .all(|it| it.left_at.is_some() || it.hook)
        && status.entries().iter().any(|it| it.may_delete);
    let found = async {
        if policy == DeletionPolicy::Orphan
            || job.tracked.orphans()
            || is_uninstalling(
                &job.tracked.owner.key().plural(),
                &controller.cluster.own().0,
            )
            .await?
        {
            return Ok(Intent::Known(DeletionPolicy::Orphan));
        }
        Ok(
            match controller
                .renders
                .are_orphaned(&job.tracked.owner, &status.stored_renders)
                .await?
            {
                Some(true) => Intent::Known(DeletionPolicy::Orphan),
                None if job.tracked.was_deleted_unseen && !has_begun => Intent::Unknown,
                _ => Intent::Known(policy),
            },
        )
    };
    found.await.map_err(|error: ApiError| {
        ReconcileError::unavailable(format!(
            "cannot tell whether the objects are to stay: {}",
            error.message()
        ))
    })
}

/// Deleting the CRD deletes every Overlay, and nobody means that to delete every workload.
async fn is_uninstalling(plural: &str, reader: &Reader) -> Result<bool, ApiError> {
    match reader
        .get_path(&[
            "apis",
            "apiextensions.k8s.io",
            "v1",
            "customresourcedefinitions",
            &format!("{plural}.{}", Overlay::group(&())),
        ])
        .await
    {
        Ok(crd) => Ok(!crd["metadata"]["deletionTimestamp"].is_null()),
        // Without cluster-wide rights, discovery tells: a kind that is going cannot be created. It
        // lags a moment, which has passed when the marks are judged.
        Err(error) if error.code() == 403 => {
            let served = reader
                .get_path(&["apis", &Overlay::group(&()), &Overlay::version(&())])
                .await?;
            let mut overlays = served["resources"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|it| it["name"] == plural);
            Ok(!overlays.any(|it| {
                it["verbs"]
                    .as_array()
                    .is_some_and(|verbs| verbs.contains(&"create".into()))
            }))
        }
        Err(error) => Err(error),
    }
}
