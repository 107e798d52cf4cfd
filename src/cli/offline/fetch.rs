//! Stands in for `fetch` in a build without the `cluster` feature.

use crate::files::Location;
use crate::render::{Host, HostError, Slot};

const ABSENT: &str = "this build of lamina has no cluster feature, and so fetches nothing";

#[derive(Default)]
pub struct Sources {}

impl Sources {
    pub fn remote(&self, _url: &str) -> Result<Location, HostError> {
        Err(HostError(ABSENT.into()))
    }

    pub fn slot(
        &self,
        slot: Slot,
        _reference: &serde_json::Value,
        _host: &dyn Host,
    ) -> Result<Location, HostError> {
        Err(HostError(format!("{slot}: {ABSENT}")))
    }
}
