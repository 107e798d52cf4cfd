//! Small objects, and shorthands for Overlays that hold them.

use serde_json::{Value, json};

use crate::support::{Test, condition};

pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn service(ports: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": ports}})
}

/// The Deployment `web`, with no replicas so that it costs the control plane little.
pub fn deployment() -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {
                "metadata": {"labels": {"app": "web"}},
                "spec": {"containers": [{"name": "app", "image": "app:1"}]},
            },
        },
    })
}

pub const CONTAINER: &str = "/spec/template/spec/containers/0";
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// The object with `value` at a JSON pointer, or without that field if `value` is null.
pub fn with(object: &Value, pointer: &str, value: Value) -> Value {
    let mut object = object.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = object.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match value {
        Value::Null => parent.remove(key),
        value => parent.insert(key.into(), value),
    };
    object
}

/// The kind Widget, in a group of the test's own, whose `spec` has these properties.
pub fn widget_crd(properties: Value) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.$NS.example.com"},
        "spec": {
            "group": "$NS.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [widget_version("v1", properties)],
        },
    })
}

pub fn widget_version(name: &str, properties: Value) -> Value {
    let spec = json!({"type": "object", "properties": properties});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({"name": name, "served": true, "storage": name == "v1", "schema": schema})
}

pub fn widget(spec: Value) -> Value {
    json!({"apiVersion": "$NS.example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec})
}

/// How to name [`widget`] to `Test::get`.
pub const WIDGET: &str = "widget.$NS.example.com/w";

/// Options for an Overlay that acts as the account which [`privileged`] makes.
pub fn as_admin() -> Value {
    json!({"serviceAccountName": "admin"})
}

pub fn privileged(name: &str) -> Test {
    let t = Test::new(name);
    t.admin_account("admin");
    t
}

impl Test {
    /// Makes the Overlay `name` hold these objects, with the other fields of its spec in `options`.
    #[track_caller]
    pub(super) fn want_in(&self, name: &str, objects: &[&Value], mut options: Value) {
        let documents: Vec<_> = objects.iter().map(|object| object.to_string()).collect();
        options["bases"] = json!([{"inline": documents.join("\n---\n")}]);
        self.overlay(name, options);
    }

    /// Makes the Overlay `shop` hold these objects, and waits until it is ready.
    #[track_caller]
    pub(super) fn roll_out(&self, objects: &[&Value], options: Value) -> Value {
        self.want_in("shop", objects, options);
        self.wait_ready("shop")
    }

    /// Makes the Overlay `shop` hold these objects, and waits until applying fails for `reason`.
    #[track_caller]
    pub(super) fn expect_refusal(&self, objects: &[&Value], options: Value, reason: &str) -> Value {
        self.want_in("shop", objects, options);
        self.wait_reason("shop", "Applied", reason)
    }

    #[track_caller]
    pub(super) fn kubectl_apply(&self, objects: &[&Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.write("objects.json", &list.to_string());
        self.kubectl(["apply", "--validate=false", "-f", "objects.json"])
            .ok();
    }

    #[track_caller]
    pub(super) fn field(&self, object: &str, pointer: &str) -> Value {
        self.get(object)
            .pointer(pointer)
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    pub(super) fn version(&self, object: &str) -> Value {
        self.field(object, "/metadata/resourceVersion")
    }

    #[track_caller]
    pub(super) fn uid(&self, object: &str) -> Value {
        self.field(object, "/metadata/uid")
    }

    /// The managers of the object itself, not of its subresources.
    #[track_caller]
    pub(super) fn managers(&self, object: &str) -> Vec<String> {
        let entries = self.field(object, "/metadata/managedFields");
        let entries = entries
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["subresource"].is_null());
        entries
            .map(|entry| entry["manager"].as_str().unwrap().to_owned())
            .collect()
    }
}

/// The entry of `status.conflicts` about this field.
#[track_caller]
pub fn conflict_at<'a>(overlay: &'a Value, path: &str) -> &'a Value {
    let mut conflicts = overlay["status"]["conflicts"]
        .as_array()
        .into_iter()
        .flatten();
    conflicts
        .find(|conflict| conflict["path"] == path)
        .unwrap_or_else(|| panic!("nothing about {path} in {:#}", overlay["status"]))
}

/// Checks that the `Applied` condition, or a conflict, says each of these.
#[track_caller]
pub fn assert_says(overlay: &Value, phrases: &[&str]) {
    let said = format!(
        "{} {}",
        condition(overlay, "Applied")["message"],
        overlay["status"]["conflicts"]
    );
    for phrase in phrases {
        assert!(said.contains(phrase), "no {phrase:?} in {said}");
    }
}

pub fn inventory(overlay: &Value) -> Vec<&str> {
    let entries = overlay["status"]["inventory"]["entries"]
        .as_array()
        .into_iter()
        .flatten();
    entries.map(|entry| entry["id"].as_str().unwrap()).collect()
}
