//! What identifies a Kubernetes object.

use std::fmt;

use super::{Node, Origin, Text};

/// Parts that the object doesn't give are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    pub api_version: Text,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
}

impl ObjectId {
    pub fn of(object: &Node) -> Self {
        let text = |node: Option<&Node>| node.and_then(Node::to_text).unwrap_or_default();
        let metadata = object.get("metadata");
        Self {
            api_version: text(object.get("apiVersion")),
            kind: text(object.get("kind")),
            namespace: text(metadata.and_then(|it| it.get("namespace"))),
            name: text(metadata.and_then(|it| it.get("name"))),
        }
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    pub fn is_secret(&self) -> bool {
        self.kind == "Secret" && self.group().is_empty()
    }
}

/// `Service/prod/web`, or `Service/web` with no namespace.
impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(out, "{}/{}", self.kind, self.name)
        } else {
            write!(out, "{}/{}/{}", self.kind, self.namespace, self.name)
        }
    }
}

/// The group, which is empty for the core API, and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    super::cut(api_version, b'/').unwrap_or(("", api_version))
}

/// Where an object is marked as input for other steps, and no part of the output.
pub fn local_mark(object: &Node) -> Option<Origin> {
    let mark = object.at(&[
        "metadata",
        "annotations",
        "config.kubernetes.io/local-config",
    ])?;
    (mark.scalar_text().as_deref() != Some("false")).then_some(mark.origin)
}

/// Whether `word` is what the API calls several of this kind, such as `ingresses`.
pub fn is_plural_of(word: &str, kind: &str) -> bool {
    let kind = kind.to_lowercase();
    let ending = word.strip_prefix(kind.trim_end_matches('y'));
    matches!(ending, Some("s" | "es" | "ys" | "ies")) || word == kind && kind.ends_with('s')
}
