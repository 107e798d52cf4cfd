//! Conflicts with upstream: what a base did under a patch that stayed as it was.
//!
//! A render notes what each patch found in each object, as [`Applied`]. A [`Record`] is that without
//! its secrets, fit to be stored. A later render is compared with it, and nothing else is read.

mod applied;
mod digest;
mod elements;
mod entry;
mod operations;
mod reader;
mod record;
mod retarget;
mod split;
mod stale;
#[cfg(test)]
mod tests;

pub use applied::Applied;
pub(crate) use operations::{Noted, Operations};
pub use record::{Record, Render};
