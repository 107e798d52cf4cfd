//! A pass over a suspended Overlay, which says so and keeps its claims up to date.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::Pass;
use super::events::Tone;
use super::setback::{Next, clip};
use crate::api::condition::{READY, RECONCILING, SUSPENDED};
use crate::api::{SourceStatus, Suspension};
use crate::controller::cause::Cause;

const MAX_MESSAGE: usize = 1024;

impl Pass<'_, '_> {
    /// Leaves the other conditions as they were: they describe the spec that was last acted on.
    pub(super) async fn report_suspension(&mut self, suspension: Suspension<'_>) {
        self.state.forget_verdict();
        self.state.alarms = Default::default();
        let left = suspension.until.map(|until| {
            Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default()
        });
        self.state.alarms.set(Cause::Retry, left);
        let until = suspension
            .until
            .map(|until| format!(" until {until}"))
            .unwrap_or_default();
        let why = suspension
            .reason
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        let message = clip(&format!("suspended{until}{why}"), MAX_MESSAGE);
        let is_news = self.status.condition(SUSPENDED).is_none();
        self.conditions()
            .set(SUSPENDED, Some(true), SUSPENDED, &message);
        self.conditions().remove(RECONCILING);
        // Its message is the one that `kubectl get` shows.
        match self
            .status
            .conditions
            .iter_mut()
            .find(|it| it.type_ == READY)
        {
            Some(ready) => ready.message.clone_from(&message),
            None => self.conditions().set(READY, None, SUSPENDED, &message),
        }
        if self.publish().await && is_news {
            self.announce(Tone::Normal, SUSPENDED, &message).await;
        }
    }

    /// An object may be moved to an Overlay while that is suspended.
    pub(super) async fn claim_while_suspended(&mut self) {
        // No retry will come, so no deletion need wait for one.
        self.tracked.stumble(false);
        if self.causes.bring_news() || self.causes.has(Cause::Poll) {
            self.renew_claims().await;
        }
        // Others may keep objects until its change has been read.
        let is_unread = self.tracked.wishes().unread_since.is_some();
        let interval = self.overlay.spec.interval.duration();
        let alarms = &mut self.state.alarms;
        alarms.set(Cause::Poll, is_unread.then_some(interval));
    }

    async fn renew_claims(&mut self) {
        let merged = match self.read_inputs().await {
            Ok(inputs) => self.merge(inputs).await,
            Err(setback) => Err(setback),
        };
        match &merged {
            Ok((inputs, outcome)) => {
                self.list_new_remote_bases(inputs.remote_base_revisions(&outcome.secrets));
                self.claim_outcome(outcome).await;
            }
            Err(setback) if setback.next == Next::StartOver => return self.start_over(),
            Err(_) => self.claim_too(Vec::new(), true),
        }
        self.tracked.end_rendering();
        self.unfollow_the_rest();
        self.publish().await;
    }

    /// So that others on the same repository ask it to poll. The known sources keep their
    /// revisions, by which a dependant tells that a commit has yet to be applied here.
    fn list_new_remote_bases(&mut self, mut read: Vec<SourceStatus>) {
        let known = &mut self.status.sources;
        read.retain(|base| {
            !base.revision.is_empty() && !known.iter().any(|it| it.source == base.source)
        });
        known.append(&mut read);
    }
}
