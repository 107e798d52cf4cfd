//! The times on requests to poll. A request counts as answered by the answer to any later one, so
//! each must be later than all before it, whatever the clocks of other pods said.

use std::sync::Mutex;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::lock;
use crate::api::Overlay;

/// The API server stores whole microseconds.
const TICK: SignedDuration = SignedDuration::from_micros(1);

/// The latest request that was seen or made.
#[derive(Default)]
pub struct PollClock(Mutex<Timestamp>);

impl PollClock {
    pub fn witness(&self, overlay: &Overlay) {
        let Some(status) = &overlay.status else {
            return;
        };
        let seen = [&status.poll_requested_at, &status.last_handled_poll_request];
        let mut latest = lock(&self.0);
        for time in seen.into_iter().flatten() {
            *latest = time.0.max(*latest);
        }
    }

    pub fn stamp(&self) -> Timestamp {
        let now = Timestamp::from_microsecond(Timestamp::now().as_microsecond());
        let mut latest = lock(&self.0);
        let next = latest.checked_add(TICK).unwrap_or(*latest);
        *latest = next.max(now.unwrap_or_default());
        *latest
    }
}
