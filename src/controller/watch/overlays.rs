//! The watch on Overlays, which starts a task for each.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event};
use tokio::task::JoinSet;

use super::{Pause, explain};
use crate::api::Overlay;
use crate::cluster::Owner;
use crate::controller::fleet::Address;
use crate::controller::tracked::Tracked;
use crate::controller::{Context, task};

/// An Overlay can be as large as a megabyte, and a page is held in memory whole.
const PAGE: u32 = 100;

/// Runs until it is dropped.
pub async fn overlays(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    let mut events = pin!(events(context, context.options.watch_selector.clone()));
    let (mut pause, mut listed) = (Pause::holding_deletions(&context.watches), HashSet::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {
                listed.clear();
                context.fleet.set_listing(true);
            }
            Ok(Event::InitApply(overlay)) => {
                listed.insert(overlay.uid());
                track(context, overlay, tasks);
            }
            Ok(Event::InitDone) => {
                let listed = std::mem::take(&mut listed);
                let missed = |tracked: &Arc<Tracked>| !listed.contains(&tracked.overlay().uid());
                context
                    .fleet
                    .all()
                    .into_iter()
                    .filter(missed)
                    .for_each(|it| it.mark_gone());
                context.fleet.set_listing(false);
                context.probes.listed(listed.len());
                pause.reset();
            }
            Ok(Event::Apply(overlay)) => {
                track(context, overlay, tasks);
                pause.reset();
            }
            Ok(Event::Delete(overlay)) => {
                let found = context.fleet.get(&Address::of(&owner(&overlay)));
                found.inspect(|tracked| tracked.mark_gone());
            }
            Err(error) => match explain(&error) {
                (_, true) => {
                    pause
                        .after("Overlay", "the CRD is missing; `lamina crd` prints it")
                        .await
                }
                (message, false) => pause.after("Overlay", &message).await,
            },
        }
        while tasks.try_join_next().is_some() {}
    }
}

pub(super) fn events(
    context: &Context,
    selector: Option<String>,
) -> impl Stream<Item = watcher::Result<Event<Overlay>>> + use<> {
    let api = match &context.options.watch_namespace {
        Some(namespace) => context.overlays(namespace),
        None => kube::Api::all(context.cluster.client()),
    };
    let mut config = watcher::Config::default().page_size(PAGE);
    config.label_selector = selector;
    watcher::watcher(api, config)
}

fn track(context: &Arc<Context>, overlay: Overlay, tasks: &mut JoinSet<()>) {
    context.poll_clock.witness(&overlay);
    let owner = owner(&overlay);
    match context.fleet.get(&Address::of(&owner)) {
        Some(known) if !known.is_gone() && known.overlay().uid() == overlay.uid() => {
            known.update(overlay)
        }
        _ => {
            let tracked = Arc::new(Tracked::new(owner, overlay));
            let predecessor = context.fleet.insert(tracked.clone());
            tasks.spawn(task::run(context.clone(), tracked, predecessor));
        }
    }
}

pub(super) fn owner(overlay: &Overlay) -> Owner {
    Owner {
        namespace: overlay.namespace().unwrap_or_default(),
        name: overlay.name_any(),
    }
}
