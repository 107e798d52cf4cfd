//! What the commands do with a cluster. Without the `cluster` feature, only a refusal is left.

#[cfg(feature = "cluster")]
pub mod approve;
#[cfg(feature = "cluster")]
pub mod flux_source;
#[cfg(feature = "cluster")]
mod host;
#[cfg(feature = "cluster")]
mod page;
#[cfg(feature = "cluster")]
pub mod reconcile;
#[cfg(feature = "cluster")]
mod selection;
#[cfg(feature = "cluster")]
mod session;
#[cfg(feature = "cluster")]
pub mod status;
#[cfg(feature = "cluster")]
mod summary;
#[cfg(feature = "cluster")]
pub mod suspend;
#[cfg(feature = "cluster")]
mod wait;

use std::path::Path;

#[cfg(not(feature = "cluster"))]
pub use absent::{Args, Live};
#[cfg(feature = "cluster")]
pub use {
    host::{Args, ClusterHost, Live, render_overlay},
    page::conflict,
    selection::parse_name,
    session::Session,
};

/// The NAME in `overlay/NAME`, which `kubectl get -o name` writes with the group.
fn without_kind(text: &str) -> Option<&str> {
    let (kind, name) = text.split_once('/')?;
    let is_overlay = |spelling: &&str| kind.eq_ignore_ascii_case(spelling);
    let spelt = ["overlay", "overlay.lamina.dev"].iter().any(is_overlay);
    (spelt && !name.is_empty() && !name.contains('/')).then_some(name)
}

/// The live Overlay that a PATH names. A file or directory of that name comes first.
pub fn overlay_named(path: &Path) -> Option<&str> {
    without_kind(path.to_str()?).filter(|_| !path.exists())
}

/// The live Overlay that someone may mean by a PATH that does not exist, as they would name it to
/// `lamina status` or kubectl.
pub fn overlay_meant(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let name = match text.split_once('/') {
        Some((kind @ ("ov" | "overlays" | "overlays.lamina.dev"), name)) => {
            Some(name).filter(|_| !Path::new(kind).exists())?
        }
        _ => text,
    };
    let is_manifest = [".yaml", ".yml", ".json"]
        .iter()
        .any(|it| name.ends_with(it));
    (cfg!(feature = "cluster") && is_name(name) && !is_manifest).then_some(name)
}

fn is_name(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    text.starts_with(is_plain) && text.chars().all(|it| is_plain(it) || "-.".contains(it))
}

#[cfg(not(feature = "cluster"))]
mod absent {
    use std::path::Path;

    use crate::cli::Failure;
    use crate::render::{Host, Options, Outcome};

    #[derive(Clone, Debug, Default, clap::Args)]
    #[group(id = "live")]
    pub struct Args {}

    pub struct Live;

    impl Args {
        pub fn open(&self, _: &mut Options) -> Result<Live, Failure> {
            Ok(Live)
        }
    }

    impl Live {
        pub fn render(
            &self,
            path: &Path,
            _: &Options,
            _: &dyn Host,
        ) -> Result<Option<Outcome>, Failure> {
            match super::overlay_named(path) {
                Some(name) => Err(format!(
                    "overlay/{name} is no file, and this build of lamina has no cluster feature"
                )
                .into()),
                None => Ok(None),
            }
        }
    }
}
