//! Reads everything that a render needs, so that the render itself waits for nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use lamina_engine::doc::Secrets;
use lamina_engine::files::Location;
use lamina_engine::render::{Clusters, Data, DataKind, Labels, Slot};
use lamina_plan::{ObjectKey, clip};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{ReconcileError, flux_object};
use crate::api::{FluxSource, KeyRef, Overlay, Reason, Source, SourceStatus};
use crate::cluster::{ApiError, Reader, version_of};
use crate::source::{Fetched, Fetcher, Freshness, Held, mask_url};

const MAX_SUBJECT: usize = 120;

#[derive(Clone, Default)]
pub struct Inputs {
    pub(super) slots: HashMap<Slot, Location>,
    pub(super) data: HashMap<(DataKind, String), Data>,
    /// A set's kubeconfig Secrets, by the labels that were asked for.
    pub(super) clusters: BTreeMap<Labels, Clusters>,
    /// A failure counts only if the render still asks for that URL.
    pub remote_bases: BTreeMap<String, Result<Fetched, String>>,
    /// Counts what the ConfigMaps and Secrets take.
    pub memory: Arc<Held>,
    flux: HashMap<Slot, Value>,
    /// Those of the spec, in its order.
    sources: Vec<SourceStatus>,
    /// The UID and resourceVersion of each object that was asked for, by kind and name.
    objects: BTreeMap<(String, String), (String, u64)>,
}

impl Inputs {
    /// Covers no content, so it gives no secret away.
    pub fn digest(&self, overlay: &Overlay) -> String {
        let remote = self
            .remote_bases
            .iter()
            .map(|(url, it)| (mask_url(url), it.as_ref().ok().map(|it| &it.revision)));
        // A Flux source's status changes more often than its artifact, which can change under one revision.
        let artifacts = overlay
            .spec
            .slots()
            .filter_map(|(slot, _)| self.flux.get(&slot));
        let artifacts = Vec::from_iter(artifacts.map(|it| &it["status"]["artifact"]["digest"]));
        let parts = (&self.sources, artifacts, Vec::from_iter(remote));
        let digest = Sha256::new_with_prefix(self.in_cluster(overlay))
            .chain_update(serde_json::to_vec(&parts).unwrap_or_default());
        format!("sha256:{}", hex::encode(digest.finalize()))
    }

    /// The versions of the spec, and of the ConfigMaps and Secrets.
    pub(super) fn in_cluster(&self, overlay: &Overlay) -> Vec<u8> {
        let objects = self.objects.iter();
        let local = objects.filter(|((kind, _), _)| kind == "ConfigMap" || kind == "Secret");
        let clusters = Vec::from_iter(self.clusters.values());
        let parts = (overlay.metadata.generation, Vec::from_iter(local), clusters);
        serde_json::to_vec(&parts).unwrap_or_default()
    }

    /// Only those who may read an object know its UID, which makes it the salt for digests of secret values.
    pub fn salt(&self) -> String {
        self.objects.values().map(|(uid, _)| uid.as_str()).collect()
    }

    fn count(&self, data: Option<&Data>, slot: Option<Slot>) -> Result<(), ReconcileError> {
        let bytes = data.into_iter().flatten().map(|(_, it)| it.len()).sum();
        let counted = self.memory.add(bytes);
        counted.map_err(|cause| unavailable(slot, cause))
    }

    /// For `status.observedInputs`.
    pub fn versions(&self) -> BTreeMap<String, String> {
        let objects = self.objects.iter();
        objects
            .map(|((kind, name), (_, version))| (format!("{kind}/{name}"), version.to_string()))
            .collect()
    }

    /// For `status.sources`. A remote base's URL may hold a secret value.
    pub fn sources(&self, secrets: &Secrets) -> Vec<SourceStatus> {
        let status = |(url, fetched): (&String, &Result<Fetched, String>)| {
            let fetched = fetched.as_ref().ok();
            SourceStatus {
                name: SourceStatus::REMOTE_BASE.into(),
                source: secrets.mask(&mask_url(url)),
                revision: fetched.map(|it| it.revision.clone()).unwrap_or_default(),
                subject: fetched.and_then(|it| it.subject.clone()),
                reference: fetched
                    .and_then(|it| it.reference.as_ref())
                    .map(|it| secrets.mask(it)),
                ..SourceStatus::default()
            }
        };
        self.sources
            .iter()
            .cloned()
            .chain(self.remote_bases.iter().map(status))
            .map(|it| SourceStatus {
                subject: it.subject.map(|it| clip(&secrets.mask(&it), MAX_SUBJECT)),
                ..it
            })
            .collect()
    }
}

/// The ConfigMaps, Secrets and Flux sources that the spec names.
pub fn named(overlay: &Overlay) -> BTreeSet<ObjectKey> {
    let namespace = overlay.owner().namespace;
    let data = data_named(overlay).into_iter();
    let data = data.map(|(kind, name, _)| ObjectKey::new("", &kind.to_string(), &namespace, name));
    let flux = overlay.spec.slots().filter_map(|(_, it)| it.flux.as_ref());
    data.chain(flux.map(|it| it.key(&namespace))).collect()
}

/// Each with the slot that can't do without it.
fn data_named(overlay: &Overlay) -> Vec<(DataKind, &str, Option<Slot>)> {
    let (spec, mut named) = (&overlay.spec, Vec::new());
    for variables in spec.substitute.iter().flat_map(|it| &it.from) {
        named.extend(
            variables
                .config_map
                .iter()
                .map(|it| (DataKind::ConfigMap, &*it.name, None)),
        );
        named.extend(
            variables
                .secret
                .iter()
                .map(|it| (DataKind::Secret, &*it.name, None)),
        );
    }
    named.extend(
        spec.decryption
            .iter()
            .map(|it| (DataKind::Secret, &*it.secret_ref.name, None)),
    );
    for (slot, source) in spec.slots() {
        named.extend(local(source).map(|(kind, it)| (kind, &*it.name, Some(slot))));
        let for_fetching = source.objects_named().into_iter();
        named.extend(for_fetching.map(|it| (it.kind, it.name, (!it.optional).then_some(slot))));
    }
    named
}

fn local(source: &Source) -> Option<(DataKind, &KeyRef)> {
    let config_map = source
        .config_map
        .as_ref()
        .map(|it| (DataKind::ConfigMap, it));
    config_map.or(source.secret.as_ref().map(|it| (DataKind::Secret, it)))
}

/// As `status.sources` has it.
pub fn name_of(slot: Slot) -> String {
    slot.to_string().replacen("spec.", "", 1)
}

fn unavailable(slot: Option<Slot>, cause: impl std::fmt::Display) -> ReconcileError {
    let place = slot.map(|slot| format!("{slot}: ")).unwrap_or_default();
    ReconcileError::unavailable(format!("{place}{cause}"))
}

/// Reads what is in the cluster. After an error, `inputs` still tells what was asked for.
pub async fn read(
    inputs: &mut Inputs,
    overlay: &Overlay,
    shared_namespaces: &[String],
    reader: &Reader,
) -> Result<(), ReconcileError> {
    let namespace = &overlay.owner().namespace;
    for (kind, name, slot) in data_named(overlay) {
        let key = (kind.to_string(), name.to_owned());
        let is_read = inputs.objects.contains_key(&key);
        if !is_read {
            let found = reader.data(kind, namespace, name).await;
            let cannot = |error: ApiError| {
                format!("cannot read {kind} {namespace}/{name}: {}", error.message())
            };
            let found = found.map_err(|error| unavailable(slot, cannot(error)))?;
            inputs.count(found.as_ref().map(|it| &it.1), slot)?;
            let identity = found
                .as_ref()
                .map(|(it, _)| (it.uid.clone().unwrap_or_default(), version_of(it)));
            inputs.objects.insert(key, identity.unwrap_or_default());
            inputs
                .data
                .extend(found.map(|(_, data)| ((kind, name.to_owned()), data)));
        }
        if slot.is_some() && !inputs.data.contains_key(&(kind, name.to_owned())) {
            return Err(unavailable(
                slot,
                format!("{kind} {namespace}/{name} does not exist"),
            ));
        }
    }
    for (slot, wanted) in Vec::from_iter(overlay.spec.set.iter().flat_map(|it| it.selectors())) {
        let found = super::clusters(reader, namespace, wanted).await;
        let cannot = |error: ApiError| format!("cannot list Secrets: {}", error.message());
        let found = found.map_err(|error| unavailable(Some(slot), cannot(error)))?;
        inputs.clusters.insert(wanted.clone(), found);
    }
    for (slot, source) in Vec::from_iter(overlay.spec.slots()) {
        if let Some(flux) = &source.flux {
            let object = read_flux(inputs, flux, namespace, shared_namespaces, reader).await;
            inputs.flux.insert(
                slot,
                object.map_err(|cause| unavailable(Some(slot), cause))?,
            );
        }
    }
    Ok(())
}

async fn read_flux(
    inputs: &mut Inputs,
    flux: &FluxSource,
    home: &str,
    shared_namespaces: &[String],
    reader: &Reader,
) -> Result<Value, String> {
    let (kind, name, namespace) = (flux.kind.as_str(), &flux.name, flux.key(home).namespace);
    let found = flux_object(flux, home, shared_namespaces, reader).await?;
    let identity = found.as_ref().map(|it| {
        (
            it.uid().to_owned(),
            it.resource_version().parse().unwrap_or_default(),
        )
    });
    inputs.objects.insert(
        (kind.into(), flux.full_name()),
        identity.unwrap_or_default(),
    );
    Ok(found
        .ok_or_else(|| format!("{kind} {namespace}/{name} does not exist"))?
        .value)
}

/// Fetches what is outside the cluster, and gives each slot its files.
pub async fn fetch(
    inputs: &mut Inputs,
    overlay: &Overlay,
    fetcher: &Fetcher,
    freshness: Freshness,
) -> Result<(), ReconcileError> {
    let (slots, namespace) = (
        Vec::from_iter(overlay.spec.slots()),
        overlay.owner().namespace,
    );
    let fetches = slots
        .iter()
        .map(|(slot, source)| fetch_one(inputs, *slot, source, fetcher, freshness));
    let fetched = join_all(fetches).await;
    for ((slot, source), fetched) in slots.into_iter().zip(fetched) {
        let Some((shown, fetched)) = fetched? else {
            continue;
        };
        let in_cluster = source.flux.as_ref().map(|it| it.key(&namespace));
        let in_cluster = in_cluster.map(|it| format!("{}/{}/{}", it.namespace, it.kind, it.name));
        inputs.sources.push(SourceStatus {
            name: name_of(slot),
            source: shown,
            revision: fetched.revision,
            subject: fetched.subject,
            reference: fetched.reference.or(in_cluster),
            ..SourceStatus::default()
        });
        inputs.slots.insert(slot, fetched.location);
    }
    Ok(())
}

/// The source as the status names it, and its files; `None` for text in the spec.
async fn fetch_one(
    inputs: &Inputs,
    slot: Slot,
    source: &Source,
    fetcher: &Fetcher,
    freshness: Freshness,
) -> Result<Option<(String, Fetched)>, ReconcileError> {
    let data = |kind, name: &str| inputs.data.get(&(kind, name.to_owned()));
    let (shown, fetched) = if let Some((kind, KeyRef { name, key })) = local(source) {
        inputs.count(data(kind, name), Some(slot))?;
        let files = kind.files(
            name,
            data(kind, name).unwrap_or(&Data::new()),
            key.as_deref(),
        );
        let location = files.map_err(|error| unavailable(Some(slot), error))?;
        let version = inputs
            .objects
            .get(&(kind.to_string(), name.clone()))
            .map_or(0, |it| it.1);
        (
            format!("{kind}/{name}"),
            Ok(Fetched {
                revision: version.to_string(),
                reference: None,
                subject: None,
                location,
            }),
        )
    } else if let Some((flux, object)) = source.flux.as_ref().zip(inputs.flux.get(&slot)) {
        (flux.shown(), fetcher.flux(flux, object).await)
    } else if let Some(url) = source.url() {
        (mask_url(url), fetcher.source(source, data, freshness).await)
    } else {
        return Ok(None);
    };
    Ok(Some((
        shown,
        fetched.map_err(|error| match error.is_unverified() {
            true => ReconcileError::new(Reason::VerificationFailed, format!("{slot}: {error}")),
            false => ReconcileError {
                at: error
                    .revision()
                    .map(|it| (name_of(slot), it.to_owned()).into()),
                ..unavailable(Some(slot), error)
            },
        })?,
    )))
}

pub async fn fetch_remote_bases(
    inputs: &mut Inputs,
    urls: &[String],
    fetcher: &Fetcher,
    freshness: Freshness,
) {
    let fetched = join_all(urls.iter().map(|url| fetcher.remote(url, freshness))).await;
    let fetched = fetched
        .into_iter()
        .map(|it| it.map_err(|error| error.to_string()));
    inputs
        .remote_bases
        .extend(urls.iter().cloned().zip(fetched));
}
