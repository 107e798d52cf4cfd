//! What the merge needs to know of each kind: its fields, their types and the keys of its lists.

mod builtin;
mod catalog;
mod fields;
mod openapi;
mod pool;
mod settings;
mod types;

pub use builtin::is_cluster_scoped;
pub use builtin::{is_pod_spec, pod_spec};
pub use catalog::{ClusterSchemas, Kind, Known, Schemas};
pub use openapi::OpenApi;
pub use pool::Pool;
pub use settings::{CustomLists, Settings};
pub use types::{List, Object, Scalar, Type};

pub(crate) use builtin::kinds as builtin_kinds;

/// What the API server publishes of its demands. `scripts/generate_schemas.py` writes it.
pub(crate) const CONSTRAINTS: &str = include_str!("constraints.txt");
