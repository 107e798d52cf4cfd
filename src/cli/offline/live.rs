//! Stands in for `live` in a build without the `cluster` feature, where only a refusal is left.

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
        match super::live_name::overlay_named(path) {
            Some(name) => Err(format!(
                "overlay/{name} is no file, and this build of lamina has no cluster feature"
            )
            .into()),
            None => Ok(None),
        }
    }
}
