//! The watches. Each turns events into triggers, and keeps nothing of objects that are not ours.

mod inputs;
mod objects;
mod overlays;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::api::{Api, DynamicObject};
use kube::core::PartialObjectMeta;
use lamina_plan::ObjectKey;
use smol_str::SmolStr;
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, timeout_at};

pub use overlays::overlays;

use super::Controller;
use super::queue::Backoff;
use super::targets::TargetCluster;
use super::tracked::Tracked;
use crate::clock;
use crate::cluster::{code, describe, lock};

/// After this, objects get a dry run each instead.
const FIRST_LIST: Duration = Duration::from_secs(60);

type MetadataApi = Api<PartialObjectMeta<DynamicObject>>;

/// What a metadata watch on a kind is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// All objects of the kind, to wake the Overlays that read them.
    Inputs,
    /// Those with an owner label, to see drift and health.
    Objects,
}

/// A kind in one cluster.
struct Kind {
    target: Arc<TargetCluster>,
    group: SmolStr,
    kind: SmolStr,
    signals: Arc<Signals>,
}

#[derive(Default)]
pub struct Signals {
    is_needed: Notify,
    /// The first list has ended, well or not.
    has_listed: SetOnce<()>,
}

/// The metadata watches: one for each kind and role, started when an Overlay first needs it.
#[derive(Default)]
pub struct Watches(Mutex<HashMap<WatchKey, Arc<Signals>>>);

type WatchKey = (SmolStr, SmolStr, Role);

pub fn definitions(controller: &Arc<Controller>, target: &Arc<TargetCluster>) {
    let crd = ("apiextensions.k8s.io", "CustomResourceDefinition");
    start(controller, target, Role::Inputs, crd);
}

pub fn start(
    controller: &Arc<Controller>,
    target: &Arc<TargetCluster>,
    role: Role,
    (group, kind): (&str, &str),
) -> Arc<Signals> {
    let mut watches = lock(&target.watches.0);
    let signals = watches
        .entry((group.into(), kind.into(), role))
        .or_insert_with(|| {
            let signals = Arc::<Signals>::default();
            let kind = Kind {
                target: target.clone(),
                group: group.into(),
                kind: kind.into(),
                signals: signals.clone(),
            };
            let watch = keep_watching(controller.clone(), kind, role);
            tokio::spawn(target.stop.clone().run_until_cancelled_owned(watch));
            signals
        });
    signals.is_needed.notify_one();
    signals.clone()
}

/// Waits for the lists that show which of an Overlay's objects are as the last process left them.
pub async fn catch_up(controller: &Arc<Controller>, tracked: &Tracked) {
    let (home, objects) = (&controller.targets.home, tracked.cache.objects());
    let kinds = BTreeSet::from_iter(objects.iter().map(|it| (&*it.group, &*it.kind)));
    let lists = kinds
        .into_iter()
        .map(|it| start(controller, home, Role::Objects, it));
    let deadline = Instant::now() + FIRST_LIST;
    for list in Vec::from_iter(lists) {
        timeout_at(deadline, list.has_listed.wait()).await.ok();
    }
}

/// A kind's versions come and go with its CRD, so it is looked up again whenever its watch ends.
async fn keep_watching(controller: Arc<Controller>, kind: Kind, role: Role) {
    let mut pause = Pause::default();
    loop {
        let error = match kind.api(&controller).await {
            Ok(Some(api)) => match role {
                Role::Inputs => inputs::watch(&controller, &kind, api, &mut pause).await,
                Role::Objects => objects::watch(&controller, &kind, api, &mut pause).await,
            },
            Ok(None) => {
                kind.has_listed();
                kind.signals.is_needed.notified().await;
                continue;
            }
            Err(error) => error,
        };
        kind.has_listed();
        pause.after(&kind.kind, &error).await;
    }
}

impl Kind {
    /// `None` if the kind is not served, or lies outside the one namespace that we may watch.
    async fn api(&self, controller: &Controller) -> Result<Option<MetadataApi>, String> {
        let found = self.target.cluster.resource(&self.group, &self.kind).await;
        let Some((resource, namespaced)) = found.map_err(|error| error.message.clone())? else {
            return Ok(None);
        };
        let client = self.target.cluster.client();
        Ok(match self.only_namespace(controller) {
            None => Some(Api::all_with(client, &resource)),
            Some(namespace) => {
                namespaced.then(|| Api::namespaced_with(client, namespace, &resource))
            }
        })
    }

    fn has_listed(&self) {
        self.signals.has_listed.set(()).ok();
    }

    fn only_namespace<'a>(&self, controller: &'a Controller) -> Option<&'a str> {
        let only = controller.options.watch_namespace.as_deref();
        only.filter(|_| self.target.is_home)
    }

    fn key(&self, object: &PartialObjectMeta<DynamicObject>) -> ObjectKey {
        let [namespace, name] = [&object.metadata.namespace, &object.metadata.name]
            .map(|it| it.as_deref().unwrap_or_default());
        ObjectKey::new(&self.group, &self.kind, namespace, name)
    }

    fn of(&self, object: &ObjectKey) -> bool {
        object.is(&self.group, &self.kind)
    }
}

/// The wait before a watch that failed tries again.
#[derive(Default)]
struct Pause {
    backoff: Backoff,
}

impl Pause {
    async fn after(&mut self, kind: &str, error: &str) {
        // One failure is routine: watches expire, and API servers restart.
        if self.backoff.failures() == 3 || self.backoff.failures() % 60 == 59 {
            tracing::warn!(kind, error, "cannot watch; still trying");
        }
        let wait = self
            .backoff
            .next(Duration::from_millis(100), Duration::from_secs(5));
        clock::sleep(wait).await;
    }

    fn reset(&mut self) {
        self.backoff.reset();
    }
}

/// The server's own words where there are any, and its code: 404 if the version is no longer served.
fn explain(error: &kube::runtime::watcher::Error) -> (String, u16) {
    use kube::runtime::watcher::Error::*;
    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => {
            (describe(cause), code(cause))
        }
        WatchError(status) => (status.message.clone(), 0),
        NoResourceVersion => (error.to_string(), 404),
    }
}
