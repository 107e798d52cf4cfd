//! Which kinds the server serves, read a group version at a time so that one dead API fails alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use lamina_plan::{ObjectKey, ObjectRef};
use smol_str::SmolStr;

use super::transport::{Transport, escape};
use super::{ObjectError, lock};

/// Where the objects of a kind are found.
#[derive(Clone, Debug)]
pub struct Resource {
    pub version: SmolStr,
    pub plural: SmolStr,
    pub namespaced: bool,
}

/// Where one object is found.
#[derive(Clone, Debug)]
pub struct Target {
    pub(super) collection: String,
    pub(super) name: SmolStr,
}

impl Resource {
    /// That of a namespace, or with an empty one, of all.
    pub(super) fn collection(&self, group: &str, namespace: &str) -> String {
        let (api, plural) = (api_path(group, &self.version), escape(&self.plural));
        match namespace {
            "" => format!("{api}/{plural}"),
            _ => format!("{api}/namespaces/{}/{plural}", escape(namespace)),
        }
    }

    pub fn target(&self, id: &ObjectKey) -> Target {
        Target {
            collection: self.collection(&id.group, &id.namespace),
            name: id.name.clone(),
        }
    }
}

impl Target {
    /// A namespaced object of a kind that needs no discovery.
    pub fn known(api_version: &str, plural: &str, namespace: &str, name: &str) -> Self {
        let (group, version) = lamina_engine::doc::split_api_version(api_version);
        let resource = Resource {
            version: version.into(),
            plural: plural.into(),
            namespaced: true,
        };
        resource.target(&ObjectKey::new(group, "", namespace, name))
    }

    /// An Overlay or a set.
    pub fn of_overlay(id: &ObjectKey) -> Self {
        Self::known("lamina.dev/v1alpha1", &id.plural(), &id.namespace, &id.name)
    }

    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.collection, escape(&self.name))
    }
}

/// The kinds of one group version, and when they were asked for.
struct Listing {
    kinds: HashMap<SmolStr, Resource>,
    asked: Instant,
}

/// Locked while it is read from the server, so that many Overlays make one request.
type Slot = Arc<tokio::sync::Mutex<Option<Listing>>>;

pub(super) struct Discovery {
    transport: Transport,
    slots: Mutex<HashMap<(SmolStr, SmolStr), Slot>>,
}

impl Discovery {
    pub fn new(transport: Transport) -> Self {
        Self {
            transport,
            slots: Mutex::default(),
        }
    }

    /// `None` is always the server's word of just now; an API that doesn't answer is an error.
    pub async fn find(
        &self,
        group: &str,
        version: &str,
        kind: &str,
    ) -> Result<Option<Resource>, ObjectError> {
        let wanted = Instant::now();
        let key = (group.into(), version.into());
        let slot = lock(&self.slots).entry(key.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(known) = slot
            .as_ref()
            .filter(|known| known.kinds.contains_key(kind) || known.asked > wanted)
        {
            return Ok(known.kinds.get(kind).cloned());
        }
        let listing = slot.insert(self.list(group, version).await?);
        if listing.kinds.is_empty() {
            // Misspelt groups must not pile up.
            lock(&self.slots).remove(&key);
        }
        Ok(listing.kinds.get(kind).cloned())
    }

    /// The kind in the best version that serves it.
    pub async fn find_any_version(
        &self,
        group: &str,
        kind: &str,
    ) -> Result<Option<Resource>, ObjectError> {
        if group.is_empty() {
            return self.find(group, "v1", kind).await;
        }
        let versions = match self
            .transport
            .get(&format!("/apis/{}", escape(group)))
            .await
        {
            Err(error) if error.is_unserved() => return Ok(None),
            reply => reply.and_then(|reply| reply.json::<APIGroup>())?.versions,
        };
        let mut outcome = Ok(None);
        for listed in versions {
            match self.find(group, &listed.version, kind).await {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Where an object of an inventory is now, also if its version is served no longer.
    pub async fn locate(&self, object: &ObjectRef) -> Result<Option<Resource>, ObjectError> {
        match self
            .find(&object.id.group, &object.version, &object.id.kind)
            .await?
        {
            None => {
                self.find_any_version(&object.id.group, &object.id.kind)
                    .await
            }
            found => Ok(found),
        }
    }

    /// Each kind in its preferred version, by group and kind. An API that is down is left out.
    pub async fn all(&self) -> Result<Vec<(SmolStr, SmolStr, Resource)>, ObjectError> {
        let groups = self
            .transport
            .get("/apis")
            .await?
            .json::<APIGroupList>()?
            .groups;
        let versions = groups.iter().flat_map(|it| {
            it.versions
                .iter()
                .map(|version| (&*it.name, &*version.version))
        });
        let mut all = Vec::<(SmolStr, SmolStr, Resource)>::new();
        for (group, version) in Vec::from_iter([("", "v1")].into_iter().chain(versions)) {
            for (kind, resource) in self
                .list(group, version)
                .await
                .into_iter()
                .flat_map(|it| it.kinds)
            {
                if !all.iter().any(|known| known.0 == group && known.1 == kind) {
                    all.push((group.into(), kind, resource));
                }
            }
        }
        Ok(all)
    }

    pub fn forget(&self, group: &str) {
        lock(&self.slots).retain(|(known, _), _| known != group);
    }

    async fn list(&self, group: &str, version: &str) -> Result<Listing, ObjectError> {
        let asked = Instant::now();
        let path = api_path(group, version);
        let resources = match self
            .transport
            .get(&path)
            .await
            .and_then(|reply| reply.json::<APIResourceList>())
        {
            Ok(list) => list.resources,
            Err(error) if error.is_unserved() => Vec::new(),
            Err(error) => {
                return Err(ObjectError::passing(format!(
                    "cannot discover {path}: {}",
                    error.message()
                )));
            }
        };
        let resources = resources
            .into_iter()
            .filter(|resource| !resource.name.contains('/'));
        let kinds = resources.map(|resource| {
            let found = Resource {
                version: version.into(),
                plural: resource.name.into(),
                namespaced: resource.namespaced,
            };
            (resource.kind.into(), found)
        });
        Ok(Listing {
            kinds: kinds.collect(),
            asked,
        })
    }
}

pub fn api_path(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        group => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}
