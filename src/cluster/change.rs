//! What applying does to an object, as data.

use serde_json::Value;

use super::ObjectRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Configure,
    /// The object was there before the Overlay wanted it.
    Adopt,
    /// Delete and create, because an immutable field changed.
    Recreate,
}

/// One object that differs from the cluster. Secret values are masked.
#[derive(Clone, Debug)]
pub struct Change {
    pub object: ObjectRef,
    pub action: Action,
    /// The fields that change, such as `spec.ports[name=http].port`. With [`super::Purpose::Apply`]
    /// they are known only for drift.
    pub fields: Vec<String>,
    /// The render of this object is as it was last applied: it is the cluster that moved. With
    /// [`Action::Create`], somebody deleted the object.
    pub drift: bool,
    /// With [`Action::Adopt`]: another program made the object, and keeps its fields in it.
    pub shared: bool,
    /// For drift, the field managers who made the edits, if they left a trace.
    pub changed_by: Vec<String>,
    /// False if no dry run was possible yet, as for an object whose Namespace or CRD is part of
    /// the same render. Applying validates it once they exist.
    pub validated: bool,
    /// With [`super::Purpose::Diff`]: the live object, if any, without status and bookkeeping.
    pub before: Option<Value>,
    /// With [`super::Purpose::Diff`]: the dry run's answer, cleaned in the same way.
    pub after: Option<Value>,
    /// The resourceVersion that the dry run saw. A write that leaves it has changed nothing.
    pub(super) planned_from: Option<String>,
}

impl Change {
    pub(super) fn new(object: &ObjectRef, action: Action) -> Self {
        Self {
            object: object.clone(),
            action,
            fields: Vec::new(),
            drift: false,
            shared: false,
            changed_by: Vec::new(),
            validated: true,
            before: None,
            after: None,
            planned_from: None,
        }
    }
}
