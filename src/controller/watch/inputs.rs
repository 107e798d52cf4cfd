//! The watch on a kind that Overlays read, such as ConfigMaps.
//!
//! Most of those objects are other people's, and their annotations can hold whole copies of them.
//! So the kind is never listed: the watch starts from now, and its followers read their own objects
//! again whenever events may have been missed.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::time::timeout;

use super::{Kind, MetadataApi, Pause};
use crate::cluster::ObjectKey;
use crate::controller::cause::Cause;
use crate::controller::fleet::Topic;
use crate::controller::{Context, describe, has_code, version_of};

/// The server ends a watch after 290 seconds, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(300);
/// How long the API server may take to publish the schema of a CRD that changed.
const SCHEMA_DELAY: Duration = Duration::from_millis(1500);

/// Returns when the watch cannot go on from where it was.
pub async fn watch(
    context: &Arc<Context>,
    kind: &Kind,
    api: MetadataApi,
    pause: &mut Pause<'_>,
) -> String {
    let mut version = match timeout(SILENCE, api.list(&ListParams::default().limit(1))).await {
        Ok(Ok(list)) => list.metadata.resource_version.unwrap_or_default(),
        Ok(Err(error)) => return describe(&error),
        Err(elapsed) => return elapsed.to_string(),
    };
    missed(context, kind);
    loop {
        match follow(context, kind, &api, &mut version, pause).await {
            Err(error) if has_code(&error, 410) || has_code(&error, 404) => {
                return describe(&error);
            }
            Err(error) => pause.after(&kind.kind, &describe(&error)).await,
            Ok(()) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// One connection, until it ends.
async fn follow(
    context: &Arc<Context>,
    kind: &Kind,
    api: &MetadataApi,
    version: &mut String,
    pause: &mut Pause<'_>,
) -> kube::Result<()> {
    let Ok(events) = timeout(SILENCE, api.watch(&WatchParams::default(), version)).await else {
        return Ok(());
    };
    let mut events = pin!(events?);
    while let Ok(Some(event)) = timeout(SILENCE, events.next()).await {
        match event? {
            WatchEvent::Added(object)
            | WatchEvent::Modified(object)
            | WatchEvent::Deleted(object) => {
                changed(context, kind.key(&object), version_of(&object.metadata));
                *version = object.metadata.resource_version.unwrap_or_default();
            }
            WatchEvent::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
            WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
        }
        pause.reset();
    }
    Ok(())
}

fn changed(context: &Arc<Context>, object: ObjectKey, version: u64) {
    let cause = match object.kind.as_str() {
        "CustomResourceDefinition" => return definition_changed(context, &object.name),
        "Overlay" => Cause::Unblocked,
        "ServiceAccount" => {
            context
                .cluster
                .forget_account(&object.namespace, &object.name);
            Cause::Input
        }
        _ => Cause::Input,
    };
    context
        .fleet
        .changed(&Topic::Object(object), version, cause);
}

fn definition_changed(context: &Arc<Context>, name: &str) {
    let group = name.split_once('.').map_or("", |(_plural, group)| group);
    let (context, group) = (context.clone(), smol_str::SmolStr::from(group));
    tokio::spawn(async move {
        for wait in [Duration::ZERO, SCHEMA_DELAY] {
            tokio::time::sleep(wait).await;
            context.cluster.api_changed(&group);
            context
                .fleet
                .changed(&Topic::Group(group.clone()), u64::MAX, Cause::Unblocked);
        }
    });
}

fn missed(context: &Context, kind: &Kind) {
    let of_kind = |topic: &Topic| matches!(topic, Topic::Object(key) if kind.of(key));
    match kind.kind.as_str() {
        "CustomResourceDefinition" => {
            let forget = |topic: &Topic| {
                let Topic::Group(group) = topic else {
                    return false;
                };
                context.cluster.api_changed(group);
                true
            };
            context.fleet.wake_followers(forget, Cause::Retry);
        }
        "Overlay" => context.fleet.wake_followers(of_kind, Cause::Retry),
        _ => context.fleet.wake_followers(of_kind, Cause::Poll),
    }
}
