//! Requests to poll. An Overlay at another commit would see a move only at its next `interval`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;

use super::Pass;
use super::setback::Setback;
use crate::controller::feeds::Feeds;

impl Pass<'_, '_> {
    /// The remote revisions that this Overlay last read.
    pub(super) fn feeds(&self) -> Feeds {
        Feeds::of(&self.overlay, &self.status.sources)
    }

    /// Asks this shard's Overlays. There is one request for each revision of ours, or two Overlays
    /// on different branches would ask each other for ever.
    pub(super) fn request_poll(&mut self, feeds: &Feeds) -> Timestamp {
        let sent = &mut self.state.request_sent;
        sent.take_if(|(_, asked_for)| asked_for != feeds);
        let clock = &self.context.poll_clock;
        let (request, _) = sent.get_or_insert_with(|| (clock.stamp(), feeds.clone()));
        self.context.pass_on_poll_request(feeds, *request);
        *request
    }

    /// Asks those of all shards, and notes that deletions wait for the answers.
    pub(super) async fn request_poll_before_deleting(&mut self) -> Result<(), Setback> {
        let feeds = self.feeds();
        if feeds.is_empty() {
            return Ok(());
        }
        let request = Some(self.request_poll(&feeds));
        self.status.poll_requested_at = request.map(MicroTime);
        let context = self.context;
        let behind = context.foreign_heirs(|it| it.has_yet_to_poll(&feeds, request));
        if behind.is_empty() {
            return Ok(());
        }
        // Other shards learn of it from the status.
        let mut status = self.status.clone();
        self.mark_progressing(&mut status, "waiting for other shards before deleting");
        let written = self.write_status(&mut status).await;
        written.map_err(|cause| Setback::unrecorded("request to poll", &cause))
    }

    /// An Overlay may have come, or fallen behind, since the request that is still open.
    pub(super) fn repeat_poll_request(&self) {
        let giver = self.as_giver();
        if let Some(request) = giver.open_request {
            self.context.pass_on_poll_request(&giver.feeds, request);
        }
    }
}
