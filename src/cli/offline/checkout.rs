//! Stands in for `checkout` in a build without the `cluster` feature, which has no Git sources.

use std::path::Path;

use crate::files::Location;

#[derive(clap::Args)]
#[group(id = "checkout")]
pub struct Args {}

pub struct Checkouts;

impl Checkouts {
    pub fn new(_: Args) -> Self {
        Self
    }

    pub fn stand_in(&self, _: &Path, _: &serde_json::Value) -> Option<Result<Location, String>> {
        None
    }

    pub fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}
