//! What the controller reports about an Overlay.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Overlay, is_false};

/// The types of an Overlay's conditions.
pub mod condition {
    pub const MERGED: &str = "Merged";
    pub const APPLIED: &str = "Applied";
    pub const HEALTHY: &str = "Healthy";
    pub const READY: &str = "Ready";
    pub const RECONCILING: &str = "Reconciling";
    pub const STALLED: &str = "Stalled";
    pub const SUSPENDED: &str = "Suspended";
}

/// What the controller last found and did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// kstatus takes a resource with no status for ready; this default says that it is not seen yet.
#[schemars(extend("default" = {"observedGeneration": -1}))]
// It has one writer, and tracking who owns each field would cost the API server on every write.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct OverlayStatus {
    /// The generation of the spec that this status describes; -1 before the first look.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Merged, Applied, Healthy and Ready; and Reconciling, Stalled and Suspended while they are true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The first 50 conflicts of the merge and rejections by the API server, errors first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<ConflictEntry>,
    /// How many conflicts there are in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conflict_count: Option<i64>,
    /// How many objects the inventory holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_count: Option<i64>,
    /// The revision of each source that was last read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// The digest of the last render that was applied in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied_revision: Option<String>,
    /// The applied revision for display: that of the first remote source, or else the digest, shortened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub short_revision: Option<String>,
    /// The value of the annotation lamina.dev/requested-at that was last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_requested_at: Option<String>,
    /// The objects that this Overlay applied or is about to apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Inventory>,
    /// Objects that this Overlay wants and has not applied yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// Since when it may want more than it claims: a source or file cannot be read, or it has yet to create an Overlay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread_since: Option<Time>,
    /// While deletions wait: when it asked the Overlays on the same sources to poll them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll_requested_at: Option<MicroTime>,
    /// The latest pollRequestedAt of another Overlay that the claims take into account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_poll_request: Option<MicroTime>,
    /// The changes that are previewed or wait for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// The last ten revisions with their outcome, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
}

/// One reason why a patch did not merge or an object was not applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConflictEntry {
    /// What kind of conflict it is, such as AmbiguousMatch.
    pub reason: String,
    /// Error, which stops the Overlay, or Warning.
    pub severity: String,
    /// The object's apiVersion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The object, as Kind/namespace/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// The field, such as spec.ports[port=7000].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The file and line at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// The file and line of the base that it collides with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// The revision of one source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    /// Where the spec names it, such as bases[0]; or remoteBase, if a kustomization names it.
    pub name: String,
    /// Its address without credentials, or its kind and name.
    pub source: String,
    /// The commit, digest or resourceVersion that was read.
    pub revision: String,
}

/// The objects of an Overlay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    /// One entry for each object, sorted by id.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub entries: Vec<InventoryEntry>,
}

/// One object of an Overlay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    /// NAMESPACE_NAME_GROUP_KIND, as in Flux.
    pub id: String,
    /// The API version, without the group.
    pub v: String,
    /// True if the object existed before this Overlay took it over.
    #[serde(default, skip_serializing_if = "is_false")]
    pub adopted: bool,
    /// True if another program made the object. It is not pruned while that has fields in it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub shared: bool,
    /// Unless drift is Correct: a digest of the object as it was last applied; empty during a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// When the object left the render, if it is being kept for another Overlay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_at: Option<Time>,
}

/// Changes that have not been made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Put this in the annotation lamina.dev/approve to approve exactly these changes.
    pub digest: String,
    /// How many objects would change in all.
    pub change_count: i64,
    /// The first 200 changes, deletions first.
    #[serde(default)]
    pub changes: Vec<PlannedChange>,
}

/// What would happen to one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedChange {
    /// Delete, Release, Recreate, Adopt, Create or Update.
    pub action: PlannedAction,
    /// The object, as Kind/namespace/name.
    pub object: String,
    /// The first 20 fields that would change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// What else to know, such as that the API server could not validate the object yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum PlannedAction {
    Delete,
    Release,
    Recreate,
    Adopt,
    Create,
    Update,
}

/// One revision and what became of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEntry {
    /// The digest of the render, or of the inputs if they did not merge.
    pub revision: String,
    /// When the revision was first seen.
    pub time: Time,
    /// Succeeded, or the reason why it is not Ready.
    pub outcome: String,
    /// The revisions of its remote sources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

impl SourceStatus {
    /// Whether it lies outside the cluster's ConfigMaps and Secrets.
    pub fn is_remote(&self) -> bool {
        !self.source.starts_with("ConfigMap/") && !self.source.starts_with("Secret/")
    }
}

impl OverlayStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|found| found.type_ == kind)
    }

    pub fn entries(&self) -> &[InventoryEntry] {
        self.inventory.as_ref().map_or(&[], |all| &all.entries)
    }
}

impl Overlay {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.as_ref()?.condition(kind)
    }

    /// Ready, and for the spec as it is now.
    pub fn is_ready(&self) -> bool {
        self.condition(condition::READY).is_some_and(|ready| {
            ready.status == "True" && ready.observed_generation == self.metadata.generation
        })
    }
}
