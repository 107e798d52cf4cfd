//! An object on its way through the layers, with what later steps need to know of its past.

use super::id::Id;
use super::trace::Trace;
use crate::doc::{Conflict, Delta, Dropped, Node, Origin, Session, Text};
use crate::files::Location;
use crate::upstream::Noted;

/// The field that asked for a change, and where it is.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    pub step: &'static str,
    pub origin: Origin,
}

impl Cause {
    pub fn new(step: &'static str, origin: Origin) -> Self {
        Self { step, origin }
    }
}

/// Boxed, since each is large and moves to another list with each layer.
pub type Objects = Vec<Box<Resource>>;

#[derive(Clone, Debug, Default)]
pub struct Resource {
    /// Null once a patch has deleted the object.
    pub node: Node,
    pub id: Id,
    /// The identities that it had before each step that may rename it, oldest first.
    pub earlier: Vec<Id>,
    /// Innermost first. They tell apart the copies of one base.
    pub prefixes: Vec<Text>,
    pub suffixes: Vec<Text>,
    /// The generator that wants a hash after the name.
    pub hashed_by: Option<Origin>,
    /// Helm has placed it, so a kustomization's `namespace` leaves it alone.
    pub from_helm: bool,
    /// Its last change was a strategic patch.
    pub is_merged: bool,
    /// The `vars` that read from it.
    pub vars: Vec<Text>,
    /// The texts of the two annotations that `buildMetadata` can ask for.
    pub provenance: Text,
    pub transformations: String,
    /// What was written against its schema. That matters only if it reaches the output.
    pub misfits: Vec<Conflict>,
    /// The innermost kustomization that it belongs to, as [`super::Shared`] numbers them.
    pub layer: usize,
    /// The places of the labels that one step added to several of its fields at once.
    pub tied_labels: Vec<Origin>,
    /// The file that it was read from, if `buildMetadata` may name that.
    pub file: Option<Box<Location>>,
    /// If the render is traced.
    pub trace: Option<Box<Trace>>,
    /// The object at the last [`Self::catch_up`].
    pub shadow: Node,
    /// What JSON patches have indexed, if the render is recorded.
    pub noted: Option<Box<Noted>>,
}

impl Resource {
    pub fn new(node: Node, cause: Cause, traced: bool) -> Box<Self> {
        let mut resource = Box::new(Self {
            id: Id::of(&node),
            node,
            ..Self::default()
        });
        if traced {
            resource.trace = Some(Box::default());
            resource.catch_up(Some(cause));
        }
        resource
    }

    pub fn is_deleted(&self) -> bool {
        self.node.is_null()
    }

    pub fn first_id(&self) -> &Id {
        self.earlier.first().unwrap_or(&self.id)
    }

    /// Every identity that it has had, the present one first.
    pub fn ids(&self) -> impl Iterator<Item = &Id> + Clone {
        std::iter::once(&self.id).chain(&self.earlier)
    }

    /// Keeps the present identity, so that references to it follow a rename.
    pub fn remember_id(&mut self) {
        if self.earlier.last().is_none_or(|last| *last != self.id) {
            self.earlier.reserve_exact(1);
            self.earlier.push(self.id.clone());
        }
    }

    /// kustomize keeps an object's history in annotations, so these objects have that map there even
    /// if their files have none, and trees have come to rely on it.
    pub fn has_history(&self) -> bool {
        !self.earlier.is_empty() || self.hashed_by.is_some() || self.from_helm
    }

    /// Makes sure that there is a map of annotations. If it stays empty, it goes at the end.
    pub fn open_annotations(&mut self, at: Origin) {
        self.node.ensure_map(&["metadata", "annotations"], at);
    }

    /// Where its name was set, which stands for the object in reports.
    pub fn place(&self) -> Origin {
        self.node
            .at(&["metadata", "name"])
            .unwrap_or(&self.node)
            .origin
    }

    /// Every change goes through here, which keeps the id and the trace true.
    pub fn edit<T>(&mut self, cause: Cause, change: impl FnOnce(&mut Node) -> T) -> T {
        let result = change(&mut self.node);
        self.note_edit(cause);
        result
    }

    /// What [`Self::edit`] does once the node has changed.
    pub fn note_edit(&mut self, cause: Cause) {
        if !self.is_deleted() {
            self.id.follow(&self.node);
        }
        self.note_edit_within(cause);
    }

    /// As [`Self::note_edit`], for a change that cannot have reached the id.
    pub fn note_edit_within(&mut self, cause: Cause) {
        self.is_merged = false;
        if self.trace.is_some() {
            self.catch_up(Some(cause));
        }
    }

    /// Lets `explain` say what became of it.
    pub fn note_dropped(&self, how: &'static str, at: Origin, session: &mut Session) {
        let ids = self.ids().filter(|_| self.trace.is_some()).map(Id::object);
        session
            .dropped
            .extend(ids.map(|id| Dropped { id, how, at }));
    }

    /// Brings the shadow up to date, and with it the trace.
    pub fn catch_up(&mut self, cause: Option<Cause>) {
        let (delta, differs) = Delta::catch_up(&mut self.shadow, &self.node);
        if let Some(trace) = &mut self.trace {
            trace.add(delta, cause.filter(|_| differs));
        }
    }
}

/// Sets `metadata.KEY`.
pub fn set_metadata(object: &mut Node, key: &str, value: Node) {
    if let Some(metadata) = object.ensure_map(&["metadata"], value.origin) {
        metadata.insert(key, value);
    }
}
