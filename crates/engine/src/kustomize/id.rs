//! An object's identity, and the parts of it that selectors and field specs compare.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::fields::Fields;
use super::tables;
use crate::doc::{Node, ObjectId, Text, split_api_version};

/// What stands for the namespace of a kind that has none. No real namespace has this name.
pub const NO_NAMESPACE: &str = "_cluster_";

/// Group, version and kind. Where one selects others, an empty part fits anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gvk {
    pub group: Text,
    pub version: Text,
    pub kind: Text,
}

impl Gvk {
    pub const fn fixed(group: &'static str, version: &'static str, kind: &'static str) -> Self {
        Self {
            group: Text::new_static(group),
            version: Text::new_static(version),
            kind: Text::new_static(kind),
        }
    }

    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = split_api_version(api_version);
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
        }
    }

    pub fn read(fields: &Fields) -> Self {
        let [group, version, kind] = ["group", "version", "kind"].map(|key| fields.text(key).text);
        Self {
            group,
            version,
            kind,
        }
    }

    pub fn selects(&self, other: &Self) -> bool {
        let fits = |wanted: &Text, given: &Text| wanted.is_empty() || wanted == given;
        fits(&self.kind, &other.kind)
            && fits(&self.group, &other.group)
            && fits(&self.version, &other.version)
    }

    pub fn api_version(&self) -> Text {
        match self.group.as_str() {
            "" => self.version.clone(),
            group => [group, "/", &self.version].concat().into(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Id {
    pub gvk: Gvk,
    pub name: Text,
    /// As written, so it may be empty.
    pub namespace: Text,
    pub cluster_scoped: bool,
}

impl Id {
    pub fn of(object: &Node) -> Self {
        let id = ObjectId::of(object);
        let gvk = Gvk::new(&id.api_version, &id.kind);
        let cluster_scoped = tables::is_cluster_scoped(&gvk);
        Self {
            gvk,
            name: id.name,
            namespace: id.namespace,
            cluster_scoped,
        }
    }

    /// Becomes the id of `object`. Most edits leave it alone, and nearly all leave its kind.
    pub fn follow(&mut self, object: &Node) {
        let api_version = object.get("apiVersion").and_then(Node::as_str);
        let is_same_kind = object.get("kind").and_then(Node::as_str) == Some(&self.gvk.kind)
            && api_version.map(split_api_version) == Some((&self.gvk.group, &self.gvk.version));
        let Some(metadata) = object.get("metadata").filter(|_| is_same_kind) else {
            return *self = Self::of(object);
        };
        let text = |node: Option<&Node>| node.and_then(Node::to_text).unwrap_or_default();
        self.name = text(metadata.get("name"));
        self.namespace = text(metadata.get("namespace"));
    }

    /// The namespace for comparing: none given is `default`.
    pub fn scope(&self) -> &str {
        match self.namespace.as_str() {
            _ if self.cluster_scoped => NO_NAMESPACE,
            "" => "default",
            namespace => namespace,
        }
    }

    /// Equal for two ids of one object.
    pub fn key(&self) -> (&str, &str, &Gvk) {
        (&self.name, self.scope(), &self.gvk)
    }

    /// What a selector's patterns are held against, in their order.
    pub fn parts(&self) -> [&str; 5] {
        let Gvk {
            group,
            version,
            kind,
        } = &self.gvk;
        [group, version, kind, self.scope(), &self.name]
    }

    pub fn object(&self) -> ObjectId {
        ObjectId {
            api_version: self.gvk.api_version(),
            kind: self.gvk.kind.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}

/// The namespace that kustomize files an object under, unless it is cluster-scoped.
pub fn namespace_of(object: &Node) -> Option<String> {
    let id = Id::of(object);
    (!id.cluster_scoped).then(|| id.scope().to_owned())
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Id {}

impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts()
            .iter()
            .for_each(|it| state.write(it.as_bytes()));
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.object().fmt(out)
    }
}
