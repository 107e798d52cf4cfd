//! The watches on all Overlays and all sets. Each gets a summary in the index, and those of this shard a task.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use lamina_engine::doc::{Node, Origin};
use lamina_engine::render::SET_KIND;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::task::JoinSet;

use super::{Pause, explain};
use crate::api::{Overlay, OverlaySet};
use crate::cluster::lock;
use crate::controller::index::Address;
use crate::controller::tracked::Tracked;
use crate::controller::{Controller, task};

/// An Overlay can be as large as a megabyte, and a page is held in memory whole.
const PAGE: u32 = 100;

type Events = BoxStream<'static, watcher::Result<Event<Overlay>>>;

fn events<Kind>(controller: &Controller, convert: fn(Kind) -> Overlay) -> Events
where
    Kind: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    Kind: Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    let client = controller.cluster.client();
    let api = match &controller.options.watch_namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    };
    let events = watcher::watcher(api, watcher::Config::default().page_size(PAGE));
    let converted = events.map_ok(move |event| match event {
        Event::Init => Event::Init,
        Event::InitApply(it) | Event::Apply(it) => Event::Apply(convert(it)),
        Event::InitDone => Event::InitDone,
        Event::Delete(it) => Event::Delete(convert(it)),
    });
    converted.boxed()
}

/// Runs until it is dropped.
pub async fn overlays(controller: &Arc<Controller>, tasks: &mut JoinSet<()>) {
    let tasks = &Mutex::new(tasks);
    let sets = events(controller, |it: OverlaySet| it.as_parent());
    tokio::join!(
        follow(controller, false, events(controller, |it| it), tasks),
        follow(controller, true, sets, tasks)
    );
}

async fn follow(
    controller: &Arc<Controller>,
    of_sets: bool,
    mut events: Events,
    tasks: &Mutex<&mut JoinSet<()>>,
) {
    let (index, mut pause, mut unlisted) = (&controller.index, Pause::default(), HashSet::new());
    let remove = |it: &Address| index.remove(it, || controller.fetcher.expire());
    let listed = || {
        if index.set_listed(of_sets, true) {
            controller.started();
        }
    };
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {
                index.set_listed(of_sets, false);
                unlisted = index.addresses(of_sets);
            }
            Ok(Event::InitApply(overlay) | Event::Apply(overlay)) => {
                unlisted.remove(&Address::of(&overlay.owner()));
                take(controller, overlay, &mut lock(tasks));
                pause.reset();
            }
            Ok(Event::InitDone) => {
                std::mem::take(&mut unlisted).iter().for_each(remove);
                listed();
                pause.reset();
            }
            Ok(Event::Delete(overlay)) => remove(&Address::of(&overlay.owner())),
            Err(error) => {
                let (message, code) = explain(&error);
                // Overlays work without the CRD of sets, or the right to list them.
                if of_sets && matches!(code, 403 | 404) {
                    listed();
                }
                let missing = (code == 404).then_some("the CRD is missing; `lamina crd` prints it");
                let kind = if of_sets { SET_KIND } else { "Overlay" };
                pause.after(kind, missing.unwrap_or(&message)).await;
            }
        }
        while lock(tasks).try_join_next().is_some() {}
    }
}

fn take(controller: &Arc<Controller>, overlay: Overlay, tasks: &mut JoinSet<()>) {
    let (index, address) = (&controller.index, Address::of(&overlay.owner()));
    let labelled = || {
        Node::from_json(
            &json!({"metadata": {"labels": overlay.labels()}}),
            Origin::NONE,
        )
    };
    let is_ours = controller.selector.is_empty() || controller.selector.fits(&labelled(), "labels");
    let summary = index.summarize(&overlay, &controller.options);
    match index.tracked(&address).filter(|it| !it.entry.is_closed()) {
        Some(known) if is_ours && known.uid == overlay.metadata.uid => known.update(overlay),
        _ if is_ours => {
            let tracked = Arc::new(Tracked::new(overlay));
            let predecessor = index.track(tracked.clone());
            tasks.spawn(task::run(controller.clone(), tracked, predecessor));
        }
        known => known.iter().for_each(|it| it.entry.close()),
    }
    index.record(address, summary, || controller.fetcher.expire());
}
