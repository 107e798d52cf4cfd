//! How an object came about, step by step.

use super::resource::Cause;
use crate::doc::{Delta, Node, Origin};

/// What one step did to an object.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// `resource` for one read from a file, else the field that asked for the step: `patches`,
    /// `namePrefix`.
    pub step: &'static str,
    pub origin: Origin,
    /// All but the last are of earlier steps that changed origins alone.
    pub(crate) deltas: Vec<Delta>,
}

impl Snapshot {
    /// Makes the object as this step left it of the object as the last one did.
    pub(crate) fn apply(&self, object: &mut Node) {
        self.deltas.iter().for_each(|it| it.apply(object));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub snapshots: Vec<Snapshot>,
    waiting: Vec<Delta>,
}

impl Trace {
    /// Without a cause, it counts as part of the next step.
    pub(super) fn add(&mut self, delta: Delta, cause: Option<Cause>) {
        if !matches!(delta, Delta::Nothing) {
            self.waiting.push(delta);
        }
        if let Some(Cause { step, origin }) = cause {
            let deltas = self.waiting.drain(..).collect();
            self.snapshots.push(Snapshot {
                step,
                origin,
                deltas,
            });
        }
    }
}
