//! Renders a live Overlay on the user's machine, with the user's own rights.

use std::sync::Arc;

use lamina_engine::files::Location;
use lamina_engine::render::{
    Clusters, Data, DataKind, Host, HostError, Labels, Options, Outcome, Slot,
};
use lamina_engine::schema::{ClusterSchemas, Type};
use serde_json::Value;

use super::{Session, flux_source};
use crate::api::{FluxKind, Overlay, Source};
use crate::cli::Failure;
use crate::cli::input::render_through;
use crate::cluster::Cluster;
use crate::inputs;

impl Session {
    pub fn schemas(&self) -> Arc<dyn ClusterSchemas> {
        schemas_of(self.cluster.clone())
    }
}

pub fn schemas_of(cluster: Cluster) -> Arc<dyn ClusterSchemas> {
    Arc::new(WherePublished(cluster))
}

/// A command can't wait for a CRD as the controller does, so it goes on without that schema.
struct WherePublished(Cluster);

impl ClusterSchemas for WherePublished {
    fn kind(&self, api_version: &str, kind: &str) -> Result<Option<Type>, String> {
        self.0.kind(api_version, kind)
    }

    fn is_required(&self) -> bool {
        false
    }
}

/// Fails if the render could not run. Conflicts are in the outcome.
pub fn render_overlay(
    overlay: &Overlay,
    options: &Options,
    host: &dyn Host,
) -> Result<Outcome, Failure> {
    if let Some(flaw) = &overlay.spec.flaw {
        return Err(flaw.as_str().into());
    }
    render_through(host, inputs::engine_input(overlay), options)
}

/// Reads an Overlay's ConfigMaps, Secrets and Flux sources from its namespace.
pub struct ClusterHost<'a> {
    session: &'a Session,
    namespace: String,
    local: &'a dyn Host,
    /// Stands in for one source, as a checkout does for its repository.
    pub stand_in: Option<(Slot, Location)>,
}

impl<'a> ClusterHost<'a> {
    /// Without a namespace, in the session's.
    pub fn new(session: &'a Session, namespace: Option<String>, local: &'a dyn Host) -> Self {
        Self {
            session,
            namespace: namespace.unwrap_or(session.namespace.clone()),
            local,
            stand_in: None,
        }
    }

    pub fn render(&self, overlay: &Overlay, options: &Options) -> Result<Outcome, Failure> {
        let options = Options {
            cluster_schemas: Some(schemas_of(self.session.target_of(overlay)?.0)),
            ..options.clone()
        };
        render_overlay(overlay, &options, self)
    }

    fn missing(&self, kind: &str, name: &str) -> Failure {
        format!("{kind} {}/{name} does not exist", self.namespace).into()
    }

    /// The files, if they are in the cluster; else the reference by which to fetch them.
    fn resolve(&self, reference: &Value) -> Result<Result<Location, Value>, Failure> {
        let source: Source = serde::Deserialize::deserialize(reference)?;
        let config_map = source.config_map.map(|it| (DataKind::ConfigMap, it));
        if let Some((kind, object)) = config_map.or(source.secret.map(|it| (DataKind::Secret, it)))
        {
            let data = self.data(kind, &object.name)?;
            let data = data.ok_or_else(|| self.missing(&kind.to_string(), &object.name))?;
            return Ok(Ok(kind.files(
                &object.name,
                &data,
                object.key.as_deref(),
            )?));
        }
        let Some(flux) = source.flux else {
            return Ok(Err(reference.clone()));
        };
        let kind = flux.kind.as_str();
        let namespace = flux.key(&self.namespace).namespace;
        let object = (self.session).flux_object((FluxKind::GROUP, kind), &namespace, &flux.name)?;
        let object =
            object.ok_or_else(|| format!("{kind} {namespace}/{} does not exist", flux.name))?;
        let mut reachable = flux_source::reachable(&object)?;
        flux_source::set_path(&mut reachable, flux.path.as_deref());
        Ok(Err(reachable))
    }
}

impl Host for ClusterHost<'_> {
    fn source(
        &self,
        slot: Slot,
        reference: &Value,
        secrets: &dyn Host,
    ) -> Result<Location, HostError> {
        if let Some((_, location)) = self.stand_in.as_ref().filter(|(taken, _)| *taken == slot) {
            return Ok(location.clone());
        }
        let resolved = self.resolve(reference);
        resolved
            .map_err(|error| HostError(format!("{slot}: {error}")))?
            .or_else(|remote| self.local.source(slot, &remote, secrets))
    }

    fn remote(&self, url: &str) -> Result<Location, HostError> {
        self.local.remote(url)
    }

    fn data(&self, kind: DataKind, name: &str) -> Result<Option<Data>, HostError> {
        let found = self.session.data(kind, &self.namespace, name);
        found.map_err(|error| HostError(error.to_string()))
    }

    fn clusters(&self, wanted: &Labels) -> Result<Option<Clusters>, HostError> {
        let (reader, namespace) = (self.session.cluster.own().0, &self.namespace);
        let found = (self.session).block_on(inputs::clusters(&reader, namespace, wanted));
        found.map(Some).map_err(|error| {
            HostError(format!(
                "cannot list the Secrets in {namespace}: {}",
                error.message()
            ))
        })
    }

    fn own_keys(&self) -> Data {
        self.local.own_keys()
    }
}
