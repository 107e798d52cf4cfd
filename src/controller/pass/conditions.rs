//! The conditions, by the rules of kstatus. Nothing here makes a request.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::setback::{Next, Setback, Stage, clip};
use crate::api::OverlayStatus;
use crate::api::condition::{APPLIED, HEALTHY, MERGED, READY, RECONCILING, STALLED, SUSPENDED};
use crate::controller::heir;

pub const SUCCEEDED: &str = "Succeeded";
pub const PROGRESSING: &str = "Progressing";
pub const UNHEALTHY: &str = "Unhealthy";
const ORDER: [&str; 7] = [
    READY,
    MERGED,
    APPLIED,
    HEALTHY,
    RECONCILING,
    STALLED,
    SUSPENDED,
];
const MAX_MESSAGE: usize = 4096;

/// How a full pass ended, health aside.
pub enum Verdict {
    Applied,
    Stopped {
        reason: String,
        message: String,
        next: Next,
    },
}

/// Writes the conditions of one generation into a status.
pub struct Conditions<'a> {
    pub status: &'a mut OverlayStatus,
    pub generation: Option<i64>,
}

impl Conditions<'_> {
    /// `holds` is `None` for Unknown. The time of transition moves only with it.
    pub fn set(&mut self, kind: &str, holds: Option<bool>, reason: &str, message: &str) {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let since = self
            .status
            .condition(kind)
            .filter(|old| old.status == status);
        let condition = Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: clip(message, MAX_MESSAGE),
            observed_generation: self.generation,
            last_transition_time: since.map_or_else(now, |old| old.last_transition_time.clone()),
        };
        self.remove(kind);
        self.status.conditions.push(condition);
        self.status
            .conditions
            .sort_by_key(|it| ORDER.iter().position(|kind| *kind == it.type_));
    }

    pub fn remove(&mut self, kind: &str) {
        self.status
            .conditions
            .retain(|condition| condition.type_ != kind);
    }

    /// `merged` says that this pass has set `Merged` already.
    pub fn stop(&mut self, setback: &Setback, merged: bool) {
        let Setback {
            reason, message, ..
        } = setback;
        if setback.stage == Stage::Merge {
            self.set(MERGED, Some(false), reason, message);
        } else if !merged {
            self.set(MERGED, None, reason, "nothing was merged");
        }
        match setback.stage {
            Stage::Apply => self.set(APPLIED, Some(false), reason, message),
            _ => self.set(
                APPLIED,
                None,
                reason,
                "nothing was applied; the live objects are as they were",
            ),
        }
    }

    /// Sets `Ready`, `Reconciling` and `Stalled`.
    pub fn sum_up(&mut self, verdict: &Verdict, waits_for_health: bool) {
        let unwell = self
            .status
            .condition(HEALTHY)
            .filter(|it| waits_for_health && it.status != "True")
            .cloned();
        match (verdict, unwell) {
            (
                Verdict::Stopped {
                    reason,
                    message,
                    next,
                },
                _,
            ) => self.not_ready(Some(false), reason, message, *next),
            (Verdict::Applied, Some(health)) => {
                let next = if health.reason == UNHEALTHY {
                    Next::Stalled
                } else {
                    Next::Wait
                };
                self.not_ready(Some(false), &health.reason, &health.message, next);
            }
            (Verdict::Applied, None) => {
                let message = self
                    .status
                    .condition(APPLIED)
                    .map(|it| it.message.clone())
                    .unwrap_or_default();
                self.set(READY, Some(true), SUCCEEDED, &message);
                [RECONCILING, STALLED, SUSPENDED]
                    .into_iter()
                    .for_each(|kind| self.remove(kind));
            }
        }
    }

    pub fn not_ready(&mut self, holds: Option<bool>, reason: &str, message: &str, next: Next) {
        self.set(READY, holds, reason, message);
        self.remove(SUSPENDED);
        let reconciling = matches!(next, Next::Retry | Next::Wait);
        let stalled = matches!(next, Next::Blocked | Next::Stalled);
        for (kind, holds) in [(RECONCILING, reconciling), (STALLED, stalled)] {
            match holds {
                true => self.set(kind, Some(true), reason, message),
                false => self.remove(kind),
            }
        }
    }
}

fn now() -> Time {
    Time(heir::now())
}
