//! A connection to the cluster, as the user, for commands that block.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::api::{Api, DynamicObject, ListParams, Patch, PatchParams};
use kube::{Resource, ResourceExt};
use lamina_engine::doc::nearest;
use lamina_engine::render::{Data, DataKind};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{Kind, Name};
use crate::api::{Overlay, OverlaySet};
use crate::cli::{Failure, terminal};
use crate::cluster::{Cluster, KubeOptions, code, describe};

/// Not `lamina/...`, which are Overlays, nor `kubectl...`, whose fields Flux removes.
const FIELD_MANAGER: &str = "lamina-cli";
const PAGE_SIZE: u32 = 500;

pub struct Session {
    pub cluster: Cluster,
    /// That of `--namespace`, else the context's.
    pub namespace: String,
    client: kube::Client,
    server: String,
    runtime: Runtime,
}

impl Session {
    pub fn open(options: &KubeOptions) -> Result<Self, Failure> {
        // A render asks for schemas from outside the runtime, so a worker must drive its sockets.
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build()?;
        let config = runtime.block_on(options.config())?;
        let (namespace, server) = (
            config.default_namespace.clone(),
            crate::source::mask_url(&config.cluster_url.to_string()),
        );
        let inside = runtime.enter();
        let cluster = Cluster::new(config)?;
        let client = cluster.client();
        drop(inside);
        Ok(Self {
            cluster,
            namespace,
            client,
            server,
            runtime,
        })
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Here and below, a set comes [as a parent](OverlaySet::as_parent).
    pub fn find(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Overlay>, Failure> {
        let found = self.get(kind, namespace, name);
        found.map_err(|error| self.failed(&format!("read {kind} {namespace}/{name}"), &error))
    }

    fn get(&self, kind: Kind, namespace: &str, name: &str) -> kube::Result<Option<Overlay>> {
        let found = match kind {
            Kind::Overlay => self.block_on(self.api(Some(namespace)).get(name)),
            Kind::OverlaySet => self
                .block_on(self.sets(Some(namespace)).get(name))
                .map(|it| it.as_parent()),
        };
        match found {
            Err(error) if code(&error) == 404 => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn overlay(&self, namespace: &str, name: &str) -> Result<Overlay, Failure> {
        let (kind, name) = (Some(Kind::Overlay), name.into());
        self.named(namespace, &Name { kind, name })
    }

    /// If it is not there, says what the user may have meant.
    pub fn named(&self, namespace: &str, wanted: &Name) -> Result<Overlay, Failure> {
        let (kind, name) = (wanted.kind.unwrap_or(Kind::Overlay), &wanted.name);
        let found = self.find(kind, namespace, name)?;
        let set = match wanted
            .kind
            .is_none()
            .then(|| self.get(Kind::OverlaySet, namespace, name))
        {
            Some(Ok(set)) => set,
            Some(Err(error)) if code(&error) != 403 => {
                return Err(self.failed("read OverlaySets", &error));
            }
            _ => None,
        };
        match (found, set) {
            (Some(one), None) | (None, Some(one)) => Ok(one),
            (Some(_), Some(_)) => Err(format!(
                "an Overlay and a set are both named {name}; write overlay/{name} or overlayset/{name}"
            ).into()),
            (None, None) => Err(format!(
                "there is no {kind} {name} in the namespace {namespace}{}",
                self.meant(namespace, wanted)?.map(|it| format!("; did you mean {it}?")).unwrap_or_default()
            ).into()),
        }
    }

    fn meant(&self, namespace: &str, wanted: &Name) -> Result<Option<String>, Failure> {
        let by_name = ListParams::default().fields(&format!("metadata.name={}", wanted.name));
        let namesake = |kind| {
            self.list_kind(kind, None, by_name.clone())
                .ok()?
                .first()?
                .namespace()
        };
        if let Some(other) = wanted.kinds().find_map(namesake) {
            return Ok(Some(format!("-n {other}")));
        }
        let beside = self.list(wanted.kind, Some(namespace), ListParams::default())?;
        let names = beside.iter().filter_map(|it| it.metadata.name.as_deref());
        Ok(nearest(&wanted.name, names).map(str::to_owned))
    }

    /// Without a namespace, in all of them. Without a kind, with the sets that the user can see.
    pub fn list(
        &self,
        kind: Option<Kind>,
        namespace: Option<&str>,
        filter: ListParams,
    ) -> Result<Vec<Overlay>, Failure> {
        let failed = |kind, error| match code(&error) {
            404 => format!(
                "{} has no {kind} CRD; is Lamina installed there?",
                self.server
            )
            .into(),
            _ => self.failed(&format!("list {kind}s"), &error),
        };
        let first = kind.unwrap_or(Kind::Overlay);
        let all = self.list_kind(first, namespace, filter.clone());
        let mut all = all.map_err(|error| failed(first, error))?;
        if kind.is_none() {
            match self.list_kind(Kind::OverlaySet, namespace, filter) {
                Ok(sets) => all.extend(sets),
                Err(error) if code(&error) == 404 => {}
                Err(error) if code(&error) == 403 => {
                    terminal::note("note: sets are left out, as you may not list them")
                }
                Err(error) => return Err(failed(Kind::OverlaySet, error)),
            }
        }
        Ok(all)
    }

    fn list_kind(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        filter: ListParams,
    ) -> kube::Result<Vec<Overlay>> {
        match kind {
            Kind::Overlay => self.pages(&self.api(namespace), filter),
            Kind::OverlaySet => {
                let sets = self.pages(&self.sets(namespace), filter)?;
                Ok(sets.iter().map(OverlaySet::as_parent).collect())
            }
        }
    }

    /// Sends a merge patch, and gives the Overlay as it is afterwards.
    pub fn patch(&self, overlay: &Overlay, patch: &Value) -> Result<Overlay, Failure> {
        let (namespace, name) = (overlay.namespace().unwrap_or_default(), overlay.name_any());
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        let (kind, patch) = (Kind::of(overlay), Patch::Merge(patch));
        let patched = match kind {
            Kind::Overlay => {
                self.block_on(self.api(Some(&namespace)).patch(&name, &params, &patch))
            }
            Kind::OverlaySet => self
                .block_on(self.sets(Some(&namespace)).patch(&name, &params, &patch))
                .map(|it| it.as_parent()),
        };
        patched.map_err(|error| self.failed(&format!("change {kind} {namespace}/{name}"), &error))
    }

    pub fn data(
        &self,
        kind: DataKind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Data>, Failure> {
        match self.block_on(self.cluster.own().0.data(kind, namespace, name)) {
            Ok(found) => Ok(found.map(|(_, data)| data)),
            Err(error) => Err(format!(
                "cannot read {kind} {namespace}/{name} at {}: {}",
                self.server,
                error.message()
            )
            .into()),
        }
    }

    /// An object of one of Flux's kinds.
    pub fn flux_object(
        &self,
        (group, kind): (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Failure> {
        let api = self.flux_api(group, kind, Some(namespace))?;
        let found = self.block_on(api.get_opt(name));
        let doing = format!("read {kind} {namespace}/{name}");
        let found = found.map_err(|error| self.failed(&doing, &error))?;
        Ok(found.map(serde_json::to_value).transpose()?)
    }

    pub fn flux_objects(
        &self,
        (group, kind): (&str, &str),
        namespace: Option<&str>,
    ) -> Result<Vec<Value>, Failure> {
        let found = self.pages(
            &self.flux_api(group, kind, namespace)?,
            ListParams::default(),
        );
        let found = found.map_err(|error| self.failed(&format!("list {kind}s"), &error))?;
        Ok(found
            .iter()
            .map(serde_json::to_value)
            .collect::<Result<_, _>>()?)
    }

    fn flux_api(
        &self,
        group: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Api<DynamicObject>, Failure> {
        let served = self.block_on(self.cluster.resource(group, kind))?;
        let absent = || {
            format!(
                "{} has no CRD for {kind}; is Flux installed there?",
                self.server
            )
        };
        let (resource, _) = served.ok_or_else(absent)?;
        Ok(match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &resource),
            None => Api::all_with(self.client.clone(), &resource),
        })
    }

    fn sets(&self, namespace: Option<&str>) -> Api<OverlaySet> {
        self.api(namespace)
    }

    pub fn api<K>(&self, namespace: Option<&str>) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        match namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    fn pages<K>(&self, api: &Api<K>, filter: ListParams) -> kube::Result<Vec<K>>
    where
        K: Resource + Clone + DeserializeOwned + Debug,
    {
        let (mut all, mut params) = (Vec::new(), filter.limit(PAGE_SIZE));
        loop {
            let page = self.block_on(api.list(&params))?;
            all.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// Names the server, since the wrong context is the likeliest cause.
    fn failed(&self, doing: &str, error: &kube::Error) -> Failure {
        format!("cannot {doing} at {}: {}", self.server, describe(error)).into()
    }
}
