//! A Helm chart as a base.

use lamina_engine::render::DataKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{LocalRef, NamedObject, is_false};

/// A chart in a Helm repository or an OCI registry, as `helm template` renders it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmSource {
    /// The repository, without the chart's name: https://, http:// or oci://.
    #[schemars(length(max = 2048), pattern(r"^(https?|oci)://.+"))]
    pub url: String,
    /// The chart's name.
    #[schemars(length(max = 253), pattern(r"^[a-zA-Z0-9][-._a-zA-Z0-9]*$"))]
    pub chart: String,
    /// A version, or a range such as 1.x. Without it, the highest that is no pre-release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub version: Option<String>,
    #[serde(flatten)]
    pub release: Release,
    /// A Secret with the credentials, as for an http or an oci source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<LocalRef>,
    /// If true, an OCI registry is reached over plain HTTP.
    #[serde(default, skip_serializing_if = "is_false")]
    pub insecure: bool,
}

/// What a chart is rendered with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The release's name. Without it, the chart's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub release_name: Option<String>,
    /// Values, which win over those of valuesFrom.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "super::set::FreeForm::json_schema")]
    pub values: Map<String, Value>,
    /// ConfigMaps and Secrets with values. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_from: Vec<ValuesRef>,
    /// Files with values, by their path from the chart. A later one wins, and valuesFrom over all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
}

/// Values in the Overlay's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesRef {
    /// ConfigMap or Secret.
    pub kind: ValuesKind,
    /// The object's name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key to read. Without it, values.yaml.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[-._a-zA-Z0-9]+$"))]
    pub values_key: Option<String>,
    /// Makes the key's text the one value at this path, such as auth.password. It wins over values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 250))]
    pub target_path: Option<String>,
    /// If true, the object or its key may be absent.
    #[serde(default, skip_serializing_if = "is_false")]
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ValuesKind {
    ConfigMap,
    Secret,
}

impl ValuesRef {
    pub(super) fn object(&self) -> NamedObject<'_> {
        NamedObject {
            kind: match self.kind {
                ValuesKind::ConfigMap => DataKind::ConfigMap,
                ValuesKind::Secret => DataKind::Secret,
            },
            name: &self.name,
            optional: self.optional,
        }
    }
}
