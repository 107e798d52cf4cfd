//! A stored object, and who manages which of its fields. Every list counts as one field.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::clock;

pub const NAMESPACE: &str = "sim";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

pub const CONFIG_MAP: Kind = kind("v1", "ConfigMap", "configmaps");
pub const SECRET: Kind = kind("v1", "Secret", "secrets");
pub const JOB: Kind = kind("batch/v1", "Job", "jobs");
pub const OVERLAY: Kind = kind("lamina.dev/v1alpha1", "Overlay", "overlays");
pub const SET: Kind = kind("lamina.dev/v1alpha1", "OverlaySet", "overlaysets");
pub const KINDS: [Kind; 5] = [CONFIG_MAP, SECRET, JOB, OVERLAY, SET];

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind {
        api_version,
        name,
        plural,
    }
}

type Path = Vec<String>;
type Fields = BTreeMap<Path, Value>;

#[derive(Clone, Default, PartialEq)]
struct Managed {
    time: Option<String>,
    paths: BTreeSet<Path>,
}

#[derive(Clone, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    /// 0 until it is stored.
    pub version: usize,
    pub generation: i64,
    pub deleted_at: Option<String>,
    pub status: Value,
    /// All that can have a manager.
    pub content: Value,
    /// By name, and whether it applies.
    managers: BTreeMap<(String, bool), Managed>,
}

impl Object {
    pub fn new(kind: Kind, name: &str, uid: usize) -> Self {
        Self {
            kind,
            name: name.into(),
            uid: format!("uid-{uid}"),
            version: 0,
            generation: 0,
            deleted_at: None,
            status: match kind {
                OVERLAY | SET => json!({"observedGeneration": -1}),
                _ => Value::Null,
            },
            content: json!({}),
            managers: BTreeMap::new(),
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.content["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.content["metadata"]["annotations"][key].as_str()
    }

    /// Its keys and values, but for those that only this manager holds.
    pub fn data_without(&self, manager: &str) -> Value {
        let mut fields = flatten(&self.content);
        let held = |path: &Path| {
            let mut holders = self.managers.iter().filter(|it| it.1.paths.contains(path));
            holders.next().is_some_and(|it| it.0.0 == manager) && holders.next().is_none()
        };
        fields.retain(|path, _| !held(path));
        nest(fields)["data"].take()
    }

    pub fn has_finalizers(&self) -> bool {
        !self.content["metadata"]["finalizers"][0].is_null()
    }

    /// Server-side apply. The error has a cause for each conflict.
    pub fn apply(&mut self, manager: &str, body: &Value, force: bool) -> Result<(), Vec<Value>> {
        let (ours, wanted) = ((manager.to_owned(), true), flatten(body));
        let (mut fields, mut causes) = (flatten(&self.content), Vec::new());
        let mut others = self.managers.clone();
        let mut entry = others.remove(&ours).unwrap_or_default();
        for ((name, applies), theirs) in &mut others {
            theirs.paths.retain(|path| {
                let stays = wanted.get(path).is_none_or(|it| Some(it) == fields.get(path));
                if !stays {
                    let how = if *applies { "" } else { " using v1" };
                    let message = format!("conflict with {name:?}{how}");
                    let field = format!(".{}", path.join("."));
                    causes.push(json!({"reason": "FieldManagerConflict", "message": message, "field": field}));
                }
                stays
            });
        }
        if !force && !causes.is_empty() {
            return Err(causes);
        }
        let is_shared = |path: &Path| others.values().any(|it| it.paths.contains(path));
        fields.retain(|path, _| !entry.paths.contains(path) || is_shared(path));
        let paths = BTreeSet::from_iter(wanted.keys().cloned());
        fields.extend(wanted);
        let content = nest(fields);
        if content != self.content || paths != entry.paths {
            entry = Managed {
                time: Some(now()),
                paths,
            };
        }
        others.insert(ours, entry);
        others.retain(|_, it| !it.paths.is_empty());
        (self.content, self.managers) = (content, others);
        Ok(())
    }

    /// Any other write, of which `whole` is the result.
    pub fn update(&mut self, manager: &str, whole: &Value) {
        if let Some(entries) = whole["metadata"]["managedFields"].as_array() {
            self.managers = entries.iter().map(read_entry).collect();
        }
        let (old, new) = (flatten(&self.content), flatten(whole));
        for entry in self.managers.values_mut() {
            entry
                .paths
                .retain(|it| new.contains_key(it) && old.get(it) == new.get(it));
        }
        for (path, _) in new.iter().filter(|it| old.get(it.0) != Some(it.1)) {
            let ours = self.managers.entry((manager.into(), false)).or_default();
            ours.time = Some(now());
            ours.paths.insert(path.clone());
        }
        self.managers.retain(|_, it| !it.paths.is_empty());
        self.content = nest(new);
    }

    pub fn to_json(&self, is_metadata_only: bool) -> Value {
        let mut metadata = self.content["metadata"].clone();
        metadata["name"] = self.name.as_str().into();
        metadata["namespace"] = NAMESPACE.into();
        metadata["uid"] = self.uid.as_str().into();
        metadata["resourceVersion"] = self.version.to_string().into();
        if self.generation > 0 {
            metadata["generation"] = self.generation.into();
        }
        if let Some(time) = &self.deleted_at {
            metadata["deletionTimestamp"] = time.as_str().into();
        }
        let entry = |((name, applies), it): (&(String, bool), &Managed)| {
            let marked = |path: &Path| Vec::from_iter(path.iter().map(|it| format!("f:{it}")));
            let operation = if *applies { "Apply" } else { "Update" };
            let mut entry = json!({"manager": name, "operation": operation, "time": it.time,
                "apiVersion": self.kind.api_version, "fieldsType": "FieldsV1"});
            entry["fieldsV1"] = nest(it.paths.iter().map(|it| (marked(it), json!({}))));
            entry
        };
        metadata["managedFields"] = self.managers.iter().map(entry).collect();
        let (mut whole, api_version, kind) = match is_metadata_only {
            true => (json!({}), "meta.k8s.io/v1", "PartialObjectMetadata"),
            false => (self.content.clone(), self.kind.api_version, self.kind.name),
        };
        if !is_metadata_only && !self.status.is_null() {
            whole["status"] = self.status.clone();
        }
        whole["apiVersion"] = api_version.into();
        whole["kind"] = kind.into();
        whole["metadata"] = metadata;
        whole
    }
}

/// In whole seconds, as the server's times are.
pub fn now() -> String {
    format!("{:.0}", clock::timestamp())
}

fn read_entry(entry: &Value) -> ((String, bool), Managed) {
    let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
    let mut found = Fields::new();
    collect(&entry["fieldsV1"], &mut Vec::new(), &mut found);
    let unmarked = |path: Path| {
        path.iter()
            .map(|it| Some(it.strip_prefix("f:")?.to_owned()))
            .collect::<Option<Path>>()
    };
    let paths = found.into_keys().filter_map(unmarked).collect();
    let time = entry["time"].as_str().map(Into::into);
    (
        (text("manager"), text("operation") == "Apply"),
        Managed { time, paths },
    )
}

fn flatten(whole: &Value) -> Fields {
    let mut fields = Fields::new();
    for key in ["data", "immutable", "spec", "type"] {
        collect(&whole[key], &mut vec![key.into()], &mut fields);
    }
    for key in ["annotations", "finalizers", "labels", "ownerReferences"] {
        let path = &mut vec!["metadata".into(), key.into()];
        collect(&whole["metadata"][key], path, &mut fields);
    }
    let is_empty = |it: &Value| {
        it.as_object().is_some_and(Map::is_empty) || it.as_array().is_some_and(Vec::is_empty)
    };
    fields.retain(|_, it| !is_empty(it));
    fields
}

fn collect(value: &Value, path: &mut Path, into: &mut Fields) {
    match value {
        Value::Null => {}
        Value::Object(map) if !map.is_empty() => {
            for (key, below) in map {
                path.push(key.clone());
                collect(below, path, into);
                path.pop();
            }
        }
        _ => drop(into.insert(path.clone(), value.clone())),
    }
}

fn nest(fields: impl IntoIterator<Item = (Path, Value)>) -> Value {
    let mut whole = json!({});
    for (path, value) in fields {
        *path.iter().fold(&mut whole, |above, key| &mut above[key]) = value;
    }
    whole
}
