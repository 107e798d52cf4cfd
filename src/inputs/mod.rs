//! From an Overlay to [`Inputs`], and from those, or from a stored render, to what is [`Desired`].

pub mod body;
mod clusters;
mod desired;
mod encoding;
mod error;
mod flux;
mod footprint;
mod hooks;
mod ignore;
mod marks;
mod prepare;
mod read;
mod render;
mod seal;
pub mod stored;
pub mod upstream;

pub use clusters::clusters;
pub use desired::{Desired, Object, is_built_in};
pub use error::{ReconcileError, conflict_entry, rejection};
pub use flux::flux_object;
pub use footprint::Footprint;
pub use hooks::references;
pub use ignore::ELEMENT_KEYS;
pub use marks::{Apply, Marks};
pub use prepare::{locate, scale_target};
pub use read::{Inputs, fetch, fetch_remote_bases, name_of, named, read};
pub use render::{engine_input, render};
pub use seal::Key;
