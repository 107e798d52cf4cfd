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
/// Beside [`LEAVING_LABEL`]: who made the object, which the next owner could not tell otherwise.
pub const MAKER_LABEL: &str = "lamina.dev/made-by";
/// What every Overlay's field manager starts with.
pub const MANAGER_PREFIX: &str = "lamina/";

/// What the name of a set starts with, as an [`Owner`]. No Overlay can have such a name.
pub const SET_OWNER: &str = "OverlaySet_";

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
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// `NAMESPACE_NAME_GROUP_KIND`.
    pub fn inventory_id(&self) -> String {
        format!(
            "{}_{}_{}_{}",
            self.namespace, self.name, self.group, self.kind
        )
    }

    /// The inverse of [`Self::inventory_id`]. Of the four parts only a name can hold `_`.
    pub fn from_inventory_id(id: &str) -> Option<Self> {
        let (namespace, rest) = id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        (!name.is_empty() && !kind.is_empty()).then(|| Self::new(group, kind, namespace, name))
    }

    pub fn at(&self, version: &str) -> ObjectRef {
        ObjectRef {
            id: self.clone(),
            version: version.into(),
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether an Overlay in `home` may write it without a service account.
    pub fn is_open_to_confined(&self, home: &str) -> bool {
        self.namespace == home && !self.is_rbac()
    }

    /// Whether deleting the object would take data, or other people's objects, along.
    pub fn holds_data(&self) -> bool {
        self.is_namespace()
            || self.is_crd()
            || self.is("", "PersistentVolume")
            || self.is("", "PersistentVolumeClaim")
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Or a set, which is a parent of Overlays.
    pub fn is_overlay(&self) -> bool {
        self.is("lamina.dev", "Overlay") || self.is("lamina.dev", "OverlaySet")
    }

    /// The resource of an Overlay or a set.
    pub fn plural(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub fn is_rbac(&self) -> bool {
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
}

/// The Overlay or set in whose name objects are applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner {
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Owner {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The Overlay or set as an object.
    pub fn key(&self) -> ObjectKey {
        let (kind, name) = match self.name.strip_prefix(SET_OWNER) {
            Some(name) => ("OverlaySet", name),
            None => ("Overlay", self.name.as_str()),
        };
        ObjectKey::new("lamina.dev", kind, &self.namespace, name)
    }

    /// `Overlay NAMESPACE/NAME`, or the same for a set.
    pub fn with_kind(&self) -> String {
        let key = self.key();
        format!("{} {}/{}", key.kind, key.namespace, key.name)
    }

    /// To start the name of an Event or Secret with.
    pub fn name_part(&self) -> String {
        self.name_label().replace(['.', '_'], "-").to_lowercase()
    }

    /// The inverse of [`Self::manager`], unless that may have shortened the name.
    pub fn with_manager(manager: &str) -> Option<Self> {
        let (namespace, name) = overlay_behind(manager).filter(|_| manager.len() < MAX_MANAGER)?;
        Some(Self::new(namespace, name))
    }

    /// The field manager, `lamina/NAMESPACE/NAME`.
    pub fn manager(&self) -> String {
        shorten(&format!("{MANAGER_PREFIX}{self}"), MAX_MANAGER)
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
        let parsed = ObjectKey::from_inventory_id(id).unwrap().at("v1");
        assert_eq!(parsed.id.to_string(), "ClusterRole/system:my_role");
        assert_eq!(parsed.api_version(), "rbac.authorization.k8s.io/v1");
        assert_eq!(parsed.id.inventory_id(), id);
        assert_eq!(ObjectKey::from_inventory_id("prod_web"), None);
    }

    #[test]
    fn long_names_fit_and_stay_distinct() {
        let owner = |last| Owner::new("prod", &format!("{}{last}", "a".repeat(250)));
        assert_eq!(owner('x').name_label().len(), 63);
        assert_eq!(owner('x').manager().len(), 128);
        assert_ne!(owner('x').name_label(), owner('y').name_label());
        assert_ne!(owner('x').manager(), owner('y').manager());
    }

    #[test]
    fn a_manager_names_its_overlay_unless_it_was_shortened() {
        for (length, is_named) in [(4, true), (100, true), (250, false)] {
            let owner = Owner::new("prod", &"a".repeat(length));
            let found = Owner::with_manager(&owner.manager());
            assert_eq!(found, is_named.then_some(owner));
        }
        assert_eq!(Owner::with_manager("helm"), None);
    }
}
