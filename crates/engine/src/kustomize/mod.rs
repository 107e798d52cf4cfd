//! The kustomization format.
//!
//! A build has three phases. A [`Loader`] reads the whole tree into a [`Layer`], so that every CRD is
//! known before anything is patched. [`Layer::evaluate`] runs the generators and transformers from the
//! innermost layer outwards. [`finish`] then settles names, references and order, once.

mod build_metadata;
mod field_spec;
mod fields;
mod finish;
mod generate;
mod id;
mod image_index;
mod index;
mod kustomization;
mod label_selector;
mod layer;
mod loader;
mod locate;
mod lookup;
mod manifests;
mod order;
mod pattern;
mod plugins;
mod read;
mod references;
mod replace;
mod resource;
mod rules;

mod selector;
mod set;
mod shared;
mod steps;
mod tables;
mod trace;
mod transform;
mod vars;

pub use fields::{Fields, Word, invalid, scalars_to_text};
pub use finish::{finish, unique};
pub use generate::wrapped_base64;
pub use generate::{CHART_URL, Helm, Values, made_up_paths, mark_made_up, without_hash};
pub use id::namespace_of;
pub use label_selector::LabelSelector;
pub use layer::{Layer, Part};
pub use loader::{Embedded, Loader, Settings};
pub use locate::is_url;
pub use manifests::{
    SETTINGS_NAME, Scan, is_kustomization, is_misnamed_kustomization, is_settings, unlisted,
};
pub use resource::{Cause, Objects};
pub use selector::Selector;
pub(crate) use shared::MAX_GROWTH_BYTES;
pub use shared::Shared;
pub use trace::Snapshot;
pub use transform::{DefaultNamespace, Namespace, Patch};
