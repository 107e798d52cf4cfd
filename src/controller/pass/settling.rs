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
        let settling = Settling {
            context: self.context,
            tracked: self.tracked,
            giver: self.as_giver(),
            namespaces: doomed.map(|it| it.object.id.namespace.clone()).collect(),
        };
        if settling.namespaces.is_empty() {
            return Ok(());
        }
        // Only once, since a poll with other credentials may not bring them to the same commit.
        let feeds = &settling.giver.feeds;
        if self.state.heralded.replace(feeds.clone()).as_ref() != Some(feeds) {
            settling.wake_those_at_other_commits();
        }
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
            heir.is_close_to(&settling.giver)
                && settling.is_behind(other, heir)
                && !other.has_stumbled()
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
    /// They would see ours only at their next poll.
    fn wake_those_at_other_commits(&self) {
        for (other, heir) in self.heirs() {
            if heir.feeds.diverge(&self.giver.feeds) {
                other.wake(Cause::Poll);
            }
        }
    }

    /// Until every other Overlay that can write to the namespaces has rendered its news.
    async fn wait(&self) {
        sleep(TOGETHER).await;
        until(|| self.context.watches.have_listened_for(TOGETHER)).await;
        until(|| self.context.knows_all_overlays(self.tracked)).await;
        let mut heirs = self.heirs();
        for tries_left in (0..TRIES).rev() {
            for (other, heir) in &heirs {
                until(|| !self.is_behind(other, heir)).await;
            }
            heirs.retain(|(other, _)| tries_left > 0 && other.has_stumbled());
            heirs.iter().for_each(|(other, _)| other.wake(Cause::Input));
        }
        let mut awaited = self.edited_in_other_shards();
        until(|| {
            let edited = self.edited_in_other_shards();
            awaited.retain(|address| edited.contains(address));
            awaited.is_empty()
        })
        .await;
    }

    /// Those of this shard.
    fn heirs(&self) -> Vec<(Arc<Tracked>, Heir)> {
        let others = self.context.fleet.others(&self.tracked.owner).into_iter();
        let heirs = others.filter_map(|it| Some((it.clone(), it.as_heir(&self.context.options)?)));
        heirs.filter(|(_, heir)| self.may_take(heir)).collect()
    }

    fn edited_in_other_shards(&self) -> HashSet<Address> {
        let edited = self.context.census.edited_within(PATIENCE).into_iter();
        // The objects are kept for these, however long that takes.
        let holds = |heir: &Heir| heir.is_unanswered && heir.is_close_to(&self.giver);
        let awaited = edited
            .filter(|heir| self.may_take(heir) && !holds(heir))
            .map(|it| it.address);
        awaited
            .filter(|address| self.context.fleet.get(address).is_none())
            .collect()
    }

    fn may_take(&self, heir: &Heir) -> bool {
        self.namespaces.iter().any(|it| heir.may_write_to(it))
    }

    fn is_behind(&self, other: &Tracked, heir: &Heir) -> bool {
        let causes = other.unrendered();
        // With no remote source, it polls because a watch has missed events.
        let polls_for_news = heir.feeds.diverge(&self.giver.feeds) || heir.feeds.is_empty();
        !other.is_gone() && (causes.bring_news() || causes.has(Cause::Poll) && polls_for_news)
    }
}

async fn until(mut holds: impl FnMut() -> bool) {
    while !holds() {
        sleep(GLANCE).await;
    }
}
