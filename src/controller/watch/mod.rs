//! The watches. Each turns events into causes, and keeps nothing of objects that are not ours.

mod inputs;
mod objects;
mod overlays;
mod shards;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kube::api::{Api, DynamicObject};
use kube::core::PartialObjectMeta;
use smol_str::SmolStr;
use tokio::sync::Notify;

pub use overlays::overlays;
pub use shards::other_shards;

use super::backoff::Backoff;
use super::{Context, lock};
use crate::cluster::ObjectKey;

type MetadataApi = Api<PartialObjectMeta<DynamicObject>>;

/// What a metadata watch on a kind is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// All objects of the kind, to wake the Overlays that read them.
    Inputs,
    /// Those with an owner label, to see drift and health.
    Objects,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Kind {
    group: SmolStr,
    kind: SmolStr,
}

#[derive(Default)]
pub struct Watches {
    /// The metadata watches: one for each kind and role, started when an Overlay first needs it.
    started: Mutex<HashMap<(Kind, Role), Arc<Notify>>>,
    /// The end of the latest pause of a watch on Overlays or their inputs.
    deaf_until: Mutex<Option<Instant>>,
}

impl Watches {
    /// Whether no watch that brings an Overlay's changes has been broken in the last `span`.
    pub fn have_listened_for(&self, span: Duration) -> bool {
        lock(&self.deaf_until).is_none_or(|until| until + span < Instant::now())
    }
}

impl Context {
    pub fn watch(self: &Arc<Self>, role: Role, group: &str, kind: &str) {
        let kind = Kind {
            group: group.into(),
            kind: kind.into(),
        };
        let mut watches = lock(&self.watches.started);
        let needed = watches.entry((kind.clone(), role)).or_insert_with(|| {
            let needed = Arc::new(Notify::new());
            let watch = keep_watching(self.clone(), kind, role, needed.clone());
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(watch));
            needed
        });
        needed.notify_one();
    }
}

/// A kind's versions come and go with its CRD, so it is looked up again whenever its watch ends.
async fn keep_watching(context: Arc<Context>, kind: Kind, role: Role, needed: Arc<Notify>) {
    let mut pause = match role {
        Role::Inputs => Pause::holding_deletions(&context.watches),
        Role::Objects => Pause::default(),
    };
    loop {
        let error = match kind.api(&context).await {
            Ok(Some(api)) => match role {
                Role::Inputs => inputs::watch(&context, &kind, api, &mut pause).await,
                Role::Objects => objects::watch(&context, &kind, api, &mut pause).await,
            },
            Ok(None) => {
                needed.notified().await;
                continue;
            }
            Err(error) => error,
        };
        pause.after(&kind.kind, &error).await;
    }
}

impl Kind {
    /// `None` if the kind is not served, or lies outside the one namespace that we may watch.
    async fn api(&self, context: &Context) -> Result<Option<MetadataApi>, String> {
        let found = context.cluster.resource(&self.group, &self.kind).await;
        let Some((resource, namespaced)) = found.map_err(|failure| failure.message)? else {
            return Ok(None);
        };
        let client = context.cluster.client();
        Ok(match &context.options.watch_namespace {
            None => Some(Api::all_with(client, &resource)),
            Some(namespace) => {
                namespaced.then(|| Api::namespaced_with(client, namespace, &resource))
            }
        })
    }

    fn key(&self, object: &PartialObjectMeta<DynamicObject>) -> ObjectKey {
        ObjectKey {
            group: self.group.clone(),
            kind: self.kind.clone(),
            namespace: object
                .metadata
                .namespace
                .as_deref()
                .unwrap_or_default()
                .into(),
            name: object.metadata.name.as_deref().unwrap_or_default().into(),
        }
    }

    fn of(&self, object: &ObjectKey) -> bool {
        object.is(&self.group, &self.kind)
    }
}

/// The wait before a watch that failed tries again.
#[derive(Default)]
struct Pause<'a> {
    backoff: Backoff,
    deafens: Option<&'a Watches>,
}

impl<'a> Pause<'a> {
    /// For a watch that may bring the other half of a move.
    fn holding_deletions(watches: &'a Watches) -> Self {
        Self {
            backoff: Backoff::default(),
            deafens: Some(watches),
        }
    }

    async fn after(&mut self, kind: &str, error: &str) {
        // One failure is routine: watches expire, and API servers restart.
        if self.backoff.failures() == 3 || self.backoff.failures() % 60 == 59 {
            tracing::warn!(kind, error, "cannot watch; still trying");
        }
        let wait = self
            .backoff
            .next(Duration::from_millis(100), Duration::from_secs(5));
        if let Some(watches) = self.deafens {
            let mut until = lock(&watches.deaf_until);
            *until = until.max(Some(Instant::now() + wait));
        }
        tokio::time::sleep(wait).await;
    }

    fn reset(&mut self) {
        self.backoff.reset();
    }
}

/// The server's own words where there are any, and whether the kind's version is no longer served.
fn explain(error: &kube::runtime::watcher::Error) -> (String, bool) {
    use kube::runtime::watcher::Error::*;
    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => {
            (super::describe(cause), super::has_code(cause, 404))
        }
        WatchError(status) => (status.message.clone(), false),
        NoResourceVersion => (error.to_string(), true),
    }
}
