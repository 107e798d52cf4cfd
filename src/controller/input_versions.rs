//! The resourceVersions of Overlays' inputs, as the API server has them. A watch may lag or be broken.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use kube::api::ObjectMeta;
use lamina_plan::ObjectKey;

use crate::clock;
use crate::cluster::{ObjectError, Reader, lock, version_of};

/// Up to so many inputs of one kind and namespace are asked for by name. Beyond, one list costs less.
const BY_NAME: usize = 4;
const KEPT_FOR: Duration = Duration::from_secs(60);

/// Each with when it was asked for. One commit can have every Overlay ask for those of all others.
#[derive(Default)]
pub struct InputVersions(Mutex<HashMap<ObjectKey, (SystemTime, u64)>>);

impl InputVersions {
    /// 0 for what does not exist. What can't be read is left out.
    pub async fn get(
        &self,
        inputs: BTreeSet<&ObjectKey>,
        is_fresh: impl Fn(SystemTime) -> bool,
        reader: &Reader,
    ) -> BTreeMap<ObjectKey, u64> {
        let (inputs, mut all, now) = (Vec::from_iter(inputs), BTreeMap::new(), clock::now());
        lock(&self.0).retain(|_, it| now < it.0 + KEPT_FOR);
        for alike in inputs.chunk_by(|left, right| {
            (&left.kind, &left.namespace) == (&right.kind, &right.namespace)
        }) {
            let mut unknown = Vec::new();
            for &id in alike {
                let known = lock(&self.0).get(id).copied();
                match known.filter(|it| is_fresh(it.0)) {
                    Some((_, version)) => _ = all.insert(id.clone(), version),
                    None => unknown.push(id),
                }
            }
            let size = if unknown.len() <= BY_NAME {
                1
            } else {
                unknown.len()
            };
            for batch in unknown.chunks(size) {
                let asked_at = clock::now();
                let Ok(found) = list(batch, reader).await else {
                    continue;
                };
                for &id in batch {
                    let version = found.get(id.name.as_str()).copied().unwrap_or(0);
                    lock(&self.0).insert(id.clone(), (asked_at, version));
                    all.insert(id.clone(), version);
                }
            }
        }
        all
    }
}

async fn list(batch: &[&ObjectKey], reader: &Reader) -> Result<BTreeMap<String, u64>, ObjectError> {
    let [first, rest @ ..] = batch else {
        return Ok(BTreeMap::new());
    };
    let version = if first.group.is_empty() { "v1" } else { "" };
    let Some(resource) = reader.resource(&first.group, version, &first.kind).await? else {
        return Ok(BTreeMap::new());
    };
    let name = if rest.is_empty() {
        format!("metadata.name={}", first.name)
    } else {
        String::new()
    };
    let keep = |it: ObjectMeta| Some((it.name.clone()?, version_of(&it)));
    Ok(reader
        .list(
            (&first.group, &resource),
            &first.namespace,
            ("fieldSelector", &name),
            keep,
        )
        .await?
        .into_iter()
        .collect())
}
