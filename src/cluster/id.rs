//! The names of objects, and of the Overlay that owns them.

use std::fmt;

use sha2::{Digest, Sha256};
use smol_str::SmolStr;

/// The label that holds the name of the Overlay that owns an object.
pub const NAME_LABEL: &str = "lamina.dev/name";
/// The label that holds the namespace of the Overlay that owns an object.
pub const NAMESPACE_LABEL: &str = "lamina.dev/namespace";
/// The label of an object that left its owner's render, and that any other Overlay may take.
pub const LEAVING_LABEL: &str = "lamina.dev/leaving";
/// What every Overlay's field manager starts with.
pub(super) const MANAGER_PREFIX: &str = "lamina/";

const MAX_LABEL_VALUE: usize = 63;
const MAX_MANAGER: usize = 128;

/// What makes an object the same object. The version is no part of it: every served version of a
/// kind shows the same objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectKey {
    /// Empty for the core group.
    pub group: SmolStr,
    pub kind: SmolStr,
    /// Empty for a cluster-scoped object.
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl ObjectKey {
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether an Overlay in `home` may write it without a service account.
    pub fn is_open_to_confined(&self, home: &str) -> bool {
        self.namespace == home && !self.is_rbac()
    }

    pub(super) fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub(super) fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub(super) fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub(super) fn is_rbac(&self) -> bool {
        self.group == "rbac.authorization.k8s.io"
    }
}

/// `Kind/namespace/name`, or `Kind/name` for a cluster-scoped object.
impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

/// An object, and the version in which it is written: one entry of an inventory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectRef {
    pub id: ObjectKey,
    pub version: SmolStr,
}

impl ObjectRef {
    pub fn api_version(&self) -> String {
        match self.id.group.as_str() {
            "" => self.version.to_string(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// `NAMESPACE_NAME_GROUP_KIND`.
    pub fn inventory_id(&self) -> String {
        let id = &self.id;
        format!("{}_{}_{}_{}", id.namespace, id.name, id.group, id.kind)
    }

    /// The inverse of [`Self::inventory_id`]. Of the four parts only a name can hold `_`.
    pub fn from_inventory(id: &str, version: &str) -> Option<Self> {
        let (namespace, rest) = id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        let id = ObjectKey {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        (!name.is_empty() && !kind.is_empty()).then(|| Self {
            id,
            version: version.into(),
        })
    }
}

/// The Overlay in whose name objects are applied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub namespace: String,
    pub name: String,
}

impl Owner {
    /// The inverse of [`Self::manager`], unless that may have shortened the name.
    pub fn with_manager(manager: &str) -> Option<Self> {
        let (namespace, name) = overlay_behind(manager).filter(|_| manager.len() < MAX_MANAGER)?;
        Some(Self {
            namespace: namespace.into(),
            name: name.into(),
        })
    }

    /// The field manager, `lamina/NAMESPACE/NAME`.
    pub fn manager(&self) -> String {
        let manager = format!("{MANAGER_PREFIX}{}/{}", self.namespace, self.name);
        shorten(&manager, MAX_MANAGER)
    }

    /// The value of [`NAME_LABEL`] on this Overlay's objects.
    pub fn name_label(&self) -> String {
        shorten(&self.name, MAX_LABEL_VALUE)
    }
}

/// The namespace and name in `lamina/NAMESPACE/NAME`.
pub fn overlay_behind(manager: &str) -> Option<(&str, &str)> {
    manager.strip_prefix(MANAGER_PREFIX)?.split_once('/')
}

/// `text` if it fits; otherwise its start, made unique by a hash of the whole.
fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let hash = hex::encode(&Sha256::digest(text)[..8]);
    let start = &text[..text.floor_char_boundary(limit - hash.len() - 1)];
    format!("{start}-{hash}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inventory_id_survives_underscores_and_colons_in_the_name() {
        let id = "_system:my_role_rbac.authorization.k8s.io_ClusterRole";
        let parsed = ObjectRef::from_inventory(id, "v1").unwrap();
        assert_eq!(parsed.id.to_string(), "ClusterRole/system:my_role");
        assert_eq!(parsed.api_version(), "rbac.authorization.k8s.io/v1");
        assert_eq!(parsed.inventory_id(), id);
        assert_eq!(ObjectRef::from_inventory("prod_web", "v1"), None);
    }

    #[test]
    fn long_names_fit_and_stay_distinct() {
        let owner = |last| Owner {
            namespace: "prod".into(),
            name: format!("{}{last}", "a".repeat(250)),
        };
        assert_eq!(owner('x').name_label().len(), 63);
        assert_eq!(owner('x').manager().len(), 128);
        assert_ne!(owner('x').name_label(), owner('y').name_label());
        assert_ne!(owner('x').manager(), owner('y').manager());
    }

    #[test]
    fn a_manager_names_its_overlay_unless_it_was_shortened() {
        for (length, is_named) in [(4, true), (100, true), (250, false)] {
            let owner = Owner {
                namespace: "prod".into(),
                name: "a".repeat(length),
            };
            let found = Owner::with_manager(&owner.manager());
            assert_eq!(found, is_named.then_some(owner));
        }
        assert_eq!(Owner::with_manager("helm"), None);
    }
}
