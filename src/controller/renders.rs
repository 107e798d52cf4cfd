//! Keeps applied renders in Secrets beside their Overlay, as the controller itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use lamina_engine::render::DataKind;
use lamina_plan::{ObjectKey, Owner, short_digest};
use serde_json::json;
use tokio::sync::OnceCell;

use super::store::{self, MANAGER};
use crate::api::{Overlay, StoredRender};
use crate::cluster::{ApiError, Cluster, Reader, Target, Writer};
use crate::inputs::stored::{self, Error, Restored};
use crate::inputs::upstream::{Earlier, Patches};
use crate::inputs::{Desired, Key};

/// In the controller's own namespace.
const KEY_SECRET: &str = "lamina-render-key";
pub const OVERLAY_LABEL: &str = "lamina.dev/render-of";
const DIGEST_LABEL: &str = "lamina.dev/render";

type Packed = Result<(StoredRender, Vec<u8>), Error>;

pub struct Renders {
    reader: Reader,
    writer: Writer,
    namespace: String,
    key: OnceCell<Key>,
}

fn secret(namespace: &str, name: &str) -> Target {
    Target::known("v1", "secrets", namespace, name)
}

impl Renders {
    pub fn new(cluster: &Cluster, namespace: String) -> Self {
        let (reader, writer) = cluster.own();
        Self {
            reader,
            writer,
            namespace,
            key: OnceCell::new(),
        }
    }

    pub async fn store(
        &self,
        overlay: &Overlay,
        desired: &Desired,
        patches: Option<&Patches>,
        compute: impl FnOnce(&dyn Fn() -> Packed) -> Packed,
    ) -> Result<StoredRender, Error> {
        let is_secret = stored::has_secrets(desired) || patches.is_some_and(|it| it.is_secret);
        let key = self.key_if(is_secret).await?;
        let (owner, uid) = (
            overlay.owner(),
            overlay.metadata.uid.as_deref().unwrap_or_default(),
        );
        let (entry, bytes) = compute(&|| stored::pack(desired, patches, uid, key))?;
        for (index, part) in bytes.chunks(stored::PART_BYTES).enumerate() {
            let name = stored::secret_name(&owner, &entry, index);
            let labels = json!({OVERLAY_LABEL: owner.name_label(), DIGEST_LABEL: short_digest(&entry.digest)});
            let object = json!({
                "metadata": {"name": name, "labels": labels, "ownerReferences": [store::reference(overlay)]},
                "type": "lamina.dev/render",
                "data": {stored::DATA_KEY: BASE64_STANDARD.encode(part)},
            });
            let target = secret(&owner.namespace, &name);
            match self.writer.create(&target, MANAGER, &object).await {
                Err(error) if error.is_already_exists() => {
                    self.writer.replace(&target, MANAGER, &object).await?
                }
                created => created?,
            }
        }
        Ok(entry)
    }

    /// What the patches of a stored render replaced.
    pub async fn patches(
        &self,
        has_room: impl Fn(usize) -> bool,
        owner: &Owner,
        entry: &StoredRender,
    ) -> Result<Earlier, Error> {
        let (found, key) = self.load(has_room, owner, entry).await?;
        found.patches(key)
    }

    /// Adds the objects of a stored render that `is_wanted` picks.
    pub async fn restore(
        &self,
        has_room: impl Fn(usize) -> bool,
        owner: &Owner,
        entry: &StoredRender,
        is_wanted: impl Fn(&ObjectKey) -> bool,
        into: &mut Restored,
    ) -> Result<(), Error> {
        let (found, key) = self.load(has_room, owner, entry).await?;
        found.restore(key, is_wanted, into)
    }

    /// Goes on while `has_room` for so many bytes of JSON.
    async fn load(
        &self,
        has_room: impl Fn(usize) -> bool,
        owner: &Owner,
        entry: &StoredRender,
    ) -> Result<(stored::Stored, Option<&Key>), Error> {
        let found = stored::load_if(owner, entry, &self.reader, &has_room).await?;
        let key = self.key_if(found.is_sealed()).await?;
        match has_room(found.weight(key)) {
            true => Ok((found, key)),
            false => Err(Error::NoRoom),
        }
    }

    /// Whether the garbage collector has taken the ownerReference off one of these, as it does for
    /// `--cascade=orphan`; `None` if none is left to tell.
    pub async fn are_orphaned(
        &self,
        owner: &Owner,
        stored: &[StoredRender],
    ) -> Result<Option<bool>, ApiError> {
        if stored.is_empty() {
            return Ok(None);
        }
        let digests = Vec::from_iter(stored.iter().map(|it| short_digest(&it.digest))).join(",");
        let labels = format!(
            "{OVERLAY_LABEL}={},{DIGEST_LABEL} in ({digests})",
            owner.name_label()
        );
        let secrets = crate::cluster::Resource {
            version: "v1".into(),
            plural: "secrets".into(),
            namespaced: true,
        };
        let has_none = |it: kube::api::ObjectMeta| {
            Some(it.owner_references.is_none_or(|owners| owners.is_empty()))
        };
        Ok(self
            .reader
            .list(
                ("", &secrets),
                &owner.namespace,
                ("labelSelector", &labels),
                has_none,
            )
            .await?
            .into_iter()
            .max())
    }

    /// Deletes all of the Overlay's renders but these, and so also any that a crash left unlisted.
    pub async fn keep_only(&self, owner: &Owner, kept: &[StoredRender]) {
        let mut labels = format!("{OVERLAY_LABEL}={}", owner.name_label());
        labels.extend(
            kept.iter()
                .map(|it| format!(",{DIGEST_LABEL}!={}", short_digest(&it.digest))),
        );
        if let Err(error) = self
            .writer
            .delete_all(&secret(&owner.namespace, ""), &labels)
            .await
        {
            tracing::warn!(error = error.message(), "cannot delete old renders");
        }
    }

    /// The key is made when the first render with secret values is stored, by whichever shard.
    async fn key_if(&self, is_needed: bool) -> Result<Option<&Key>, Error> {
        let read_or_create = async {
            for _ in 0..2 {
                if let Some((_, data)) = self
                    .reader
                    .data(DataKind::Secret, &self.namespace, KEY_SECRET)
                    .await?
                {
                    return data
                        .get("key")
                        .and_then(|it| it.as_slice().try_into().ok())
                        .map(Key)
                        .ok_or(Error::Key);
                }
                let key = BASE64_STANDARD.encode(Key::generate().ok_or(Error::Key)?.0);
                let object = json!({"metadata": {"name": KEY_SECRET}, "immutable": true, "data": {"key": key}});
                let created = self
                    .writer
                    .create(&secret(&self.namespace, KEY_SECRET), MANAGER, &object)
                    .await;
                created.or_else(|error| {
                    if error.is_already_exists() {
                        Ok(())
                    } else {
                        Err(error)
                    }
                })?;
            }
            Err(Error::Key)
        };
        match is_needed {
            true => self.key.get_or_try_init(|| read_or_create).await.map(Some),
            false => Ok(None),
        }
    }
}
