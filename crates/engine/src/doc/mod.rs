//! Documents whose every node knows where it came from, and the conflicts that point into them.

pub mod compare;
mod conflict;
mod delta;
mod excerpt;
mod go_json;
mod json;
mod map;
mod merged_lists;
mod node;
mod object;
mod path;
mod report;
mod secrets;
mod session;
mod source;
mod text;
mod wording;

pub use conflict::{Conflict, Reason, Severity};
pub(crate) use delta::{Delta, Piece, Splice};
pub use excerpt::Excerpt;
pub(crate) use excerpt::Excerpts;
pub use go_json::go_json;
pub use map::{Entry, Map};
pub use merged_lists::MergedLists;
pub use node::{Node, Text, Value};
pub use object::{ObjectId, is_plural_of, local_mark, split_api_version};
pub use path::{FieldPath, Segment, pointer_steps};
pub use report::Report;
pub use secrets::Secrets;
pub use session::{Dropped, Session};
pub use source::{Origin, Position, SourceId, SourceMap};
pub(crate) use text::{cut, lines, words};
pub use wording::{alternatives, counted, did_you_mean, few, few_names, nearest};
