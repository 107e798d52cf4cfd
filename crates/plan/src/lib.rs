//! Decides what to write for an Overlay, from what was rendered and what was observed.
//!
//! Everything here is a function of plain data: there is no I/O, async, lock or clock.

mod approval;
mod inventory;
mod key;
mod limit;
mod moves;
mod observed;
mod order;
mod peer;
mod planner;
mod policy;
mod proposal;
mod prune;
mod rollout;
mod stages;
#[cfg(test)]
mod tests;

pub use approval::{Obstacle, may_wait};
pub use inventory::{ENTRY_BYTES, Entry, Inventory, MAX_INVENTORY_BYTES, Maker, short_digest};
pub use key::*;
pub use limit::PruneLimit;
pub use moves::{Hold, Peers};
pub use observed::{
    Action, Change, Desired, Health, Observed, Owned, Rights, Stale, Verdict, Write,
};
pub use order::Stage;
pub use peer::{Claims, Gap, Peer, Revisions, Standing};
pub use planner::{Plan, Step, Wait, enforce, plan};
pub use policy::{Consent, Deletion, DeletionPolicy, Drift, Mode, Policy};
pub use proposal::{PlannedAction, PlannedChange, Proposal, clip};
pub use prune::{PruneAction, Removal, describe_holds};
pub use rollout::{Hook, HookRun, HookState, Phase, Position, Rollout, Run};
pub use stages::awaited;
