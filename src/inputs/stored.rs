//! A render as it is kept in Secrets: gzipped JSON, in parts.
//!
//! Anyone who may read it gets the objects with their origins, and with secret values masked. The
//! objects that hold such values are there a second time, encrypted with the controller's key.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use lamina_engine::doc::{Entry, Node, ObjectId, Origin, Secrets, SourceMap, compare};
use lamina_engine::render::DataKind;
use lamina_plan::{ObjectKey, Owner, short_digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::encoding::{compress, decrypt, digest, expand, expanded_size, open, parse, seal};
use super::upstream::{Earlier, Patches};
use super::{Desired, Key};
use crate::api::StoredRender;
use crate::cluster::{ApiError, Reader};

/// The key of each Secret's one value.
pub const DATA_KEY: &str = "render";
/// A Secret holds 1 MiB.
pub const PART_BYTES: usize = 1_000_000;
const MAX_PARTS: usize = 16;
/// The least that a value weighs.
const VALUE_BYTES: usize = 24;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it takes more than {MAX_PARTS} MB, compressed")]
    TooLarge,
    #[error("its Secret {0} is gone")]
    Missing(String),
    #[error("its Secrets do not match the digest in the status")]
    Altered,
    #[error("its secret values cannot be encrypted or decrypted with the controller's key")]
    Key,
    #[error("{}", .0.message())]
    Api(ApiError),
    #[error("it waits for memory")]
    NoRoom,
}

impl Error {
    /// Nothing is known to be wrong with the stored render itself.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Api(_) | Self::NoRoom)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Stored {
    /// The Overlay's.
    uid: String,
    /// Each `file:line` that an origin points to.
    places: Vec<String>,
    objects: Vec<StoredObject>,
    /// The ids of those that are never applied, and so not pruned either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spared: Vec<String>,
    /// The objects that hold secret values, whole: compressed, encrypted and in base64.
    sealed: Option<String>,
    /// What the patches replaced, as JSON text; or that sealed, if secret values went into it.
    patches: Option<String>,
    sealed_patches: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredObject {
    /// As in the inventory.
    id: String,
    /// As JSON text, which bounds the memory of the whole, and the nesting.
    json: String,
    /// For each value, parents first and keys in order, its index in `places`.
    origins: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<String>,
    /// Of the whole object, if this is its masked form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
}

/// The objects of stored renders, each with the paths that were ignored when it was applied.
#[derive(Default)]
pub struct Restored {
    pub objects: BTreeMap<ObjectKey, (Node, Vec<String>)>,
    pub spared: BTreeSet<ObjectKey>,
    pub sources: SourceMap,
    pub secrets: Secrets,
    /// Empty unless there are secret values.
    pub salt: String,
}

/// The name of one of a render's Secrets.
pub fn secret_name(owner: &Owner, stored: &StoredRender, part: usize) -> String {
    format!(
        "lamina.{}.{}.{part}",
        owner.name_part(),
        short_digest(&stored.digest)
    )
}

pub fn has_secrets(desired: &Desired) -> bool {
    !desired.secrets.is_empty()
}

/// The entry for the status, and the bytes to store. A render with secret values needs the key.
pub fn pack(
    desired: &Desired,
    patches: Option<&Patches>,
    uid: &str,
    key: Option<&Key>,
) -> Result<(StoredRender, Vec<u8>), Error> {
    let (mut stored, mut sealed) = (
        Stored {
            uid: uid.into(),
            spared: desired.spared.iter().map(|it| it.inventory_id()).collect(),
            ..Stored::default()
        },
        Vec::new(),
    );
    let (mut by_origin, mut by_place) = (HashMap::new(), HashMap::new());
    let mut place = |origin: Origin| {
        *by_origin.entry(origin).or_insert_with(|| {
            *by_place
                .entry(desired.sources.describe(origin))
                .or_insert_with_key(|place| {
                    stored.places.push(desired.secrets.mask(place));
                    stored.places.len() as u32 - 1
                })
        })
    };
    for (id, object) in desired.objects.iter().chain(&desired.hooks) {
        let mut entry = |json: &Value| {
            let mut origins = Vec::new();
            list_origins(json, Some(&object.node), Origin::NONE, &mut |it| {
                origins.push(place(it))
            });
            StoredObject {
                id: id.inventory_id(),
                json: json.to_string(),
                origins,
                ignore: object.ignore.clone(),
                fingerprint: None,
            }
        };
        let whole = object.node.to_json();
        let mut masked = whole.clone();
        if has_secrets(desired) {
            compare::mask(
                id.is_secret(),
                &mut whole.clone(),
                &mut masked,
                &desired.secrets,
            );
        }
        sealed.extend((masked != whole).then(|| entry(&whole)));
        let key = key.filter(|_| masked != whole);
        stored.objects.push(StoredObject {
            fingerprint: key.map(|key| key.fingerprint(&whole.to_string(), uid)),
            ..entry(&masked)
        });
    }
    if has_secrets(desired) {
        stored.sealed = Some(seal(&sealed, key, uid)?);
    }
    match patches {
        Some(it) if it.is_secret => stored.sealed_patches = Some(seal(&it.json, key, uid)?),
        _ => stored.patches = patches.map(|it| it.json.clone()),
    }
    let bytes = compress(&stored);
    let parts = Some(bytes.len().div_ceil(PART_BYTES))
        .filter(|it| *it <= MAX_PARTS)
        .ok_or(Error::TooLarge)?;
    Ok((
        StoredRender {
            revision: desired.revision.clone(),
            digest: digest(&bytes),
            parts: parts as u16,
            patches: patches.map(|it| it.digest.clone()),
        },
        bytes,
    ))
}

/// Reads a render's Secrets, and checks them against the status.
pub async fn load(owner: &Owner, stored: &StoredRender, reader: &Reader) -> Result<Stored, Error> {
    load_if(owner, stored, reader, |_| true).await
}

/// The same, if `has_room` for so many bytes of JSON.
pub async fn load_if(
    owner: &Owner,
    stored: &StoredRender,
    reader: &Reader,
    has_room: impl Fn(usize) -> bool,
) -> Result<Stored, Error> {
    let mut bytes = Vec::new();
    for part in 0..MAX_PARTS.min(stored.parts.into()) {
        if !has_room(part * PART_BYTES) {
            return Err(Error::NoRoom);
        }
        let name = secret_name(owner, stored, part);
        let found = reader
            .data(DataKind::Secret, &owner.namespace, &name)
            .await?;
        let (_, mut data) = found.ok_or(Error::Missing(name))?;
        bytes.append(data.get_mut(DATA_KEY).ok_or(Error::Altered)?);
    }
    let size = expanded_size(&bytes).filter(|_| digest(&bytes) == stored.digest);
    match has_room(size.ok_or(Error::Altered)?) {
        true => expand(&bytes).ok_or(Error::Altered),
        false => Err(Error::NoRoom),
    }
}

impl Stored {
    /// The bytes of JSON that it counts as once it is open. What is sealed was compressed twice,
    /// and many short values take more memory than their text.
    pub fn weight(&self, key: Option<&Key>) -> usize {
        let sealed = self.sealed.iter().chain(&self.sealed_patches);
        let sealed = sealed.filter_map(|it| expanded_size(&decrypt(it, key, &self.uid)?));
        let objects = self.objects.iter();
        let objects = objects.map(|it| it.json.len().max(it.origins.len() * VALUE_BYTES));
        sealed.chain(objects).sum::<usize>() + self.patches.as_ref().map_or(0, String::len)
    }

    pub fn is_sealed(&self) -> bool {
        self.sealed.is_some() || self.sealed_patches.is_some()
    }

    pub fn patches(self, key: Option<&Key>) -> Result<Earlier, Error> {
        let json = match &self.sealed_patches {
            Some(text) => open(text, key, &self.uid)?,
            None => self.patches.ok_or(Error::Altered)?,
        };
        Ok(Earlier {
            record: parse(&json).ok_or(Error::Altered)?,
            is_secret: self.sealed_patches.is_some(),
        })
    }

    /// The objects that `other` lacks or has in another form, with their secret values masked.
    pub fn without(&self, other: &Self) -> Vec<(ObjectId, Value)> {
        let same = other.objects.iter().map(|it| (&it.json, &it.fingerprint));
        let same = HashSet::<_>::from_iter(same);
        let shown = |object: &StoredObject| {
            let (key, json) = (
                ObjectKey::from_inventory_id(&object.id)?,
                parse::<Value>(&object.json)?,
            );
            let id = ObjectId {
                api_version: json["apiVersion"].as_str()?.into(),
                kind: key.kind,
                namespace: key.namespace,
                name: key.name,
            };
            Some((id, json))
        };
        let all = self.objects.iter();
        all.filter(|it| !same.contains(&(&it.json, &it.fingerprint)))
            .filter_map(shown)
            .collect()
    }

    /// One object with its secret values masked, and the places that its origins point to.
    pub fn masked(&self, id: &ObjectKey) -> Option<(Node, SourceMap)> {
        let (id, mut sources) = (id.inventory_id(), SourceMap::default());
        let object = self.objects.iter().find(|it| it.id == id)?;
        let places = object
            .origins
            .iter()
            .map(|at| self.places.get(*at as usize));
        let mut origins = places.map(|it| it.map(|it| sources.label(it)).unwrap_or_default());
        let node = with_origins(&parse(&object.json)?, &mut origins);
        Some((node, sources))
    }

    /// Adds the objects that `is_wanted` picks, with their secret values.
    pub fn restore(
        self,
        key: Option<&Key>,
        is_wanted: impl Fn(&ObjectKey) -> bool,
        into: &mut Restored,
    ) -> Result<(), Error> {
        let sealed: Vec<StoredObject> = match &self.sealed {
            Some(text) => open(text, key, &self.uid)?,
            None => Vec::new(),
        };
        let spared = self
            .spared
            .iter()
            .map(|it| ObjectKey::from_inventory_id(it));
        into.spared.extend(spared.flatten());
        if let Some(key) = key {
            into.salt = key.fingerprint("", &self.uid);
        }
        let places = Vec::from_iter(self.places.iter().map(|it| into.sources.label(it)));
        let public = self.objects.into_iter().map(|it| (it, false));
        for (object, is_whole) in public.chain(sealed.into_iter().map(|it| (it, true))) {
            let Some(id) = ObjectKey::from_inventory_id(&object.id).filter(&is_wanted) else {
                continue;
            };
            let mut origins = object
                .origins
                .iter()
                .map(|at| places.get(*at as usize).copied().unwrap_or_default());
            let node = with_origins(&parse(&object.json).ok_or(Error::Altered)?, &mut origins);
            if id.is_secret() && is_whole {
                into.secrets.add_secret_data(&node);
            }
            if let Some((masked, _)) = into.objects.get(&id) {
                let shown = texts(masked);
                texts(&node)
                    .difference(&shown)
                    .for_each(|it| into.secrets.add(it));
            }
            into.objects.insert(id, (node, object.ignore));
        }
        Ok(())
    }
}

/// Each key and scalar. Those that an object has and its masked form lacks are its secret values.
fn texts(object: &Node) -> HashSet<String> {
    let mut texts = HashSet::new();
    object.walk(&mut |node| {
        texts.extend(node.scalar_text().map(Into::into));
        texts.extend(node.fields().map(|(key, _)| key.to_owned()));
    });
    texts
}

/// `json` is `node` or its masked form, where a masked key takes the origin of its parent.
fn list_origins(json: &Value, node: Option<&Node>, parent: Origin, note: &mut impl FnMut(Origin)) {
    let origin = node.map_or(parent, |it| it.origin);
    note(origin);
    let fields = HashMap::<_, _>::from_iter(node.into_iter().flat_map(Node::fields));
    for (key, field) in json.as_object().into_iter().flatten() {
        list_origins(field, fields.get(key.as_str()).copied(), origin, note);
    }
    for (index, item) in json.as_array().into_iter().flatten().enumerate() {
        list_origins(
            item,
            node.and_then(|it| it.items().get(index)),
            origin,
            note,
        );
    }
}

fn with_origins(json: &Value, origins: &mut impl Iterator<Item = Origin>) -> Node {
    let origin = origins.next().unwrap_or_default();
    match json {
        Value::Array(items) => Node::seq(
            items.iter().map(|it| with_origins(it, origins)).collect(),
            origin,
        ),
        Value::Object(fields) => Node::map(
            fields
                .iter()
                .map(|(key, it)| Entry::new(key, with_origins(it, origins)))
                .collect(),
            origin,
        ),
        scalar => Node::from_json(scalar, origin),
    }
}
