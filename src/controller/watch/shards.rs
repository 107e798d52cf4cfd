//! A shard's watch on all Overlays, whichever shard serves them.

use std::pin::pin;

use futures::StreamExt;
use kube::runtime::watcher::Event;

use super::overlays::{events, owner};
use super::{Pause, explain};
use crate::controller::Context;
use crate::controller::feeds::Feeds;
use crate::controller::fleet::Address;

/// Runs until it is dropped.
pub async fn other_shards(context: &Context) {
    let (census, mut pause) = (&context.census, Pause::holding_deletions(&context.watches));
    let mut events = pin!(events(context, None));
    while let Some(event) = events.next().await {
        let changed = match event {
            Ok(Event::Init) => {
                census.begin_list();
                Vec::new()
            }
            Ok(Event::InitApply(overlay) | Event::Apply(overlay)) => {
                pause.reset();
                context.poll_clock.witness(&overlay);
                let address = Address::of(&owner(&overlay));
                let status = overlay.status.as_ref();
                if let Some(request) = status.and_then(|it| it.poll_requested_at.as_ref()) {
                    context.fleet.listed().await;
                    context.pass_on_poll_request(&Feeds::recorded(&overlay), request.0);
                }
                let is_news = census.record(&address, &overlay, &context.options);
                Vec::from_iter(is_news.then_some(address))
            }
            Ok(Event::InitDone) => census.end_list(),
            Ok(Event::Delete(overlay)) => {
                let address = Address::of(&owner(&overlay));
                census.remove(&address);
                vec![address]
            }
            Err(error) => {
                pause.after("Overlay", &explain(&error).0).await;
                Vec::new()
            }
        };
        for address in changed {
            context.fleet.wishes_changed(address);
        }
    }
}
