//! YAML and JSON text to nodes, and back.
//!
//! Plain block YAML, which is nearly all of it, is read by `fast`. Whatever that declines, every
//! fault included, goes to the complete parser in `full`.

#[cfg(any(test, fuzzing))]
mod agreement;
mod emit;
mod fast;
mod full;
mod key_order;
mod load;
mod printable;
mod scalar;
pub mod spelling;
#[cfg(test)]
mod tests;

#[cfg(any(test, fuzzing))]
pub use agreement::assert_readers_agree;
pub use emit::{emit, emit_annotated, emit_in_order, inline, write};
pub use load::{
    MAX_DEPTH, MAX_FILE_BYTES, Size, count_values, decode, load, parse, parse_embedded, read,
};
pub(crate) use load::{MAX_EXPANSION_BYTES, MAX_RENDER_BYTES, MAX_VALUES};
pub use scalar::{legacy_bool, resolve_plain};
