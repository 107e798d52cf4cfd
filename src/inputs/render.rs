//! Runs the engine on what was read.

use std::collections::BTreeSet;
use std::sync::Mutex;

use lamina_engine::files::{Location, Recorder};
use lamina_engine::render::{
    self, Clusters, Data, DataKind, Host, HostError, Input, Labels, Options, Outcome, Slot,
};

use super::{Footprint, Inputs};
use crate::api::{self, Overlay};
use crate::cluster::lock;
use crate::source::mask_url;

pub fn engine_input(overlay: &Overlay) -> Input {
    let id = overlay.owner().key();
    let (namespace, name) = (id.namespace.into(), id.name.into());
    match &overlay.spec.set {
        None => Input::Live {
            namespace,
            name,
            spec: serde_json::to_value(&overlay.spec).unwrap_or_default(),
        },
        Some(set) => Input::LiveSet {
            namespace,
            name,
            spec: serde_json::to_value(set).unwrap_or_default(),
        },
    }
}

/// Blocks. A render finds remote bases as it goes, and waiting for them there would hold a thread.
/// So this also gives the URLs that it asked for: fetch those that are missing, and render again.
pub fn render(
    overlay: &Overlay,
    inputs: &Inputs,
    options: &Options,
) -> (Outcome, BTreeSet<String>, Option<Footprint>) {
    let (input, mut options) = (engine_input(overlay), options.clone());
    if overlay.spec.set.is_some() {
        // A template is free-form, so its mistakes would otherwise come without their place.
        options.admission = Some(api::objections);
    }
    let host = Prefetched {
        inputs,
        asked: Mutex::default(),
        recorder: Recorder::default(),
    };
    let outcome = render::render(input, &options, &host);
    let footprint = Footprint::of(overlay, inputs, &host.recorder, !outcome.secrets.is_empty());
    (outcome, std::mem::take(&mut *lock(&host.asked)), footprint)
}

struct Prefetched<'a> {
    inputs: &'a Inputs,
    asked: Mutex<BTreeSet<String>>,
    recorder: Recorder,
}

impl Host for Prefetched<'_> {
    fn source(
        &self,
        slot: Slot,
        _: &serde_json::Value,
        _: &dyn Host,
    ) -> Result<Location, HostError> {
        let location = self
            .inputs
            .slots
            .get(&slot)
            .map(|it| self.recorder.record(it));
        location.ok_or_else(|| HostError(format!("{slot} names no source")))
    }

    fn remote(&self, url: &str) -> Result<Location, HostError> {
        lock(&self.asked).insert(url.to_owned());
        match self.inputs.remote_bases.get(url) {
            Some(Ok(fetched)) => Ok(self.recorder.record(&fetched.location)),
            Some(Err(cause)) => Err(HostError(cause.clone())),
            None => Err(HostError(format!("{} has not been fetched", mask_url(url)))),
        }
    }

    fn data(&self, kind: DataKind, name: &str) -> Result<Option<Data>, HostError> {
        Ok(self.inputs.data.get(&(kind, name.into())).cloned())
    }

    fn clusters(&self, wanted: &Labels) -> Result<Option<Clusters>, HostError> {
        Ok(self.inputs.clusters.get(wanted).cloned())
    }
}
