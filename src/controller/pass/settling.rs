//! Before a deletion, each Overlay that may want the objects gets the time to say so.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use smol_str::SmolStr;
use tokio::time::{sleep, timeout};

use super::Pass;
use super::conditions::PROGRESSING;
use super::setback::{Next, Setback, Stage};
use crate::cluster::{Fate, Removal};
use crate::controller::Context;
use crate::controller::cause::{Cause, Causes};
use crate::controller::fleet::Address;
use crate::controller::heir::{Giver, Heir, TOGETHER};
use crate::controller::tracked::Tracked;

/// The longest that one pass waits for other Overlays to render.
const PATIENCE: Duration = Duration::from_secs(30);
/// How often an Overlay that failed before its render gets to try, before a deletion goes on.
const TRIES: usize = 5;
/// After that, the objects are kept for the Overlays of other shards that have not polled.
const OTHER_SHARDS: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(50);

struct Settling<'a> {
    context: &'a Context,
    tracked: &'a Tracked,
    giver: Giver<'a>,
    /// Those of the objects to delete.
    namespaces: HashSet<SmolStr>,
}

impl Pass<'_, '_> {
    pub(super) async fn let_claims_settle(&mut self, removals: &[Removal]) -> Result<(), Setback> {
        let doomed = removals.iter().filter(|it| it.fate == Fate::Delete);
        let namespaces = HashSet::from_iter(doomed.map(|it| it.object.id.namespace.clone()));
        if namespaces.is_empty() {
            return Ok(());
        }
        self.request_poll_before_deleting().await?;
        let settling = Settling {
            context: self.context,
            tracked: self.tracked,
            giver: self.as_giver(),
            namespaces,
        };
        // Two that wait here, each with news of its own, would wait for each other.
        let is_overtaken = |causes: Causes| causes.bring_news() || causes.has(Cause::Poll);
        let waited = self.aside_unless(is_overtaken, timeout(PATIENCE, settling.wait()));
        if waited.await?.is_ok() {
            return Ok(());
        }
        let wait = |reason, message| Err(Setback::new(Stage::Apply, reason, Next::Retry, message));
        if !self.context.knows_all_overlays(self.tracked) {
            let message = "cannot list the other Overlays, which may want what this one deletes";
            return wait("ApplyFailed", message.to_owned());
        }
        // One commit can keep the workers busy for longer.
        let is_in_line = |(other, heir): &(Arc<Tracked>, Heir)| {
            heir.is_close_to(&settling.giver) && is_behind(other, heir) && !other.has_stumbled()
        };
        match settling.heirs().into_iter().find(is_in_line) {
            Some((_, Heir { address, .. })) => wait(
                PROGRESSING,
                format!("deletions wait for the Overlay {address} to render, in case of a move"),
            ),
            None => Ok(()),
        }
    }
}

impl Settling<'_> {
    /// Until every other Overlay that can write to the namespaces has rendered its news.
    async fn wait(&self) {
        sleep(TOGETHER).await;
        until(|| self.context.watches.have_listened_for(TOGETHER)).await;
        until(|| self.context.knows_all_overlays(self.tracked)).await;
        let mut heirs = self.heirs();
        for tries_left in (0..TRIES).rev() {
            self.wait_for(&heirs).await;
            heirs.retain(|(other, _)| tries_left > 0 && other.has_stumbled());
            heirs.iter().for_each(|(other, _)| other.wake(Cause::Input));
        }
        // One of those may have created another.
        self.wait_for(&self.heirs()).await;
        let has_polled = || {
            let (feeds, request) = (&self.giver.feeds, self.giver.open_request);
            let is_behind = |it: &Heir| it.has_yet_to_poll(feeds, request) && self.may_take(it);
            self.context.foreign_heirs(is_behind).is_empty()
        };
        timeout(OTHER_SHARDS, until(has_polled)).await.ok();
        let mut awaited = self.edited_in_other_shards();
        until(|| {
            let edited = self.edited_in_other_shards();
            awaited.retain(|address| edited.contains(address));
            awaited.is_empty()
        })
        .await;
    }

    async fn wait_for(&self, heirs: &[(Arc<Tracked>, Heir)]) {
        for (other, heir) in heirs {
            until(|| !is_behind(other, heir)).await;
        }
    }

    fn heirs(&self) -> Vec<(Arc<Tracked>, Heir)> {
        self.context
            .local_heirs(self.tracked, |it| self.may_take(it))
    }

    fn edited_in_other_shards(&self) -> HashSet<Address> {
        let edited = self
            .context
            .foreign_heirs_edited_within(PATIENCE)
            .into_iter();
        // The objects are kept for these, however long that takes.
        let holds = |heir: &Heir| heir.is_unanswered && heir.is_close_to(&self.giver);
        let awaited = edited.filter(|heir| self.may_take(heir) && !holds(heir));
        awaited.map(|it| it.address).collect()
    }

    fn may_take(&self, heir: &Heir) -> bool {
        self.namespaces.iter().any(|it| heir.may_write_to(it))
    }
}

fn is_behind(other: &Tracked, heir: &Heir) -> bool {
    let causes = other.unrendered();
    // With no remote source, it polls because a watch has missed events.
    let has_missed_events = causes.has(Cause::Poll) && heir.feeds.is_empty();
    !other.is_gone() && (causes.bring_news() || has_missed_events)
}

async fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        sleep(GLANCE).await;
    }
}
