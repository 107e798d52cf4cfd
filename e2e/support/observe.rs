//! What the controller shows of its work: Events, metrics, logs and requests.

use serde_json::Value;

use super::Test;

/// A request by a controller, from the API server's audit log.
#[derive(Debug)]
pub struct Request {
    /// `get`, `list`, `create`, `update`, `patch` or `delete`. A `watch` shows once it has ended.
    pub verb: String,
    /// With its query.
    pub uri: String,
    /// The service account that the controller acted as.
    pub impersonated: Option<String>,
}

impl Request {
    /// Whether it could change something: neither a read nor a dry run.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }
}

impl Test {
    /// An Overlay's Events, oldest first, with the fields `type`, `reason` and `message`.
    #[track_caller]
    pub fn events(&self, overlay: &str) -> Vec<Value> {
        let mut events = self.list("events.");
        events.retain(|event| {
            event["involvedObject"]["kind"] == "Overlay"
                && event["involvedObject"]["name"] == overlay
        });
        events.sort_by_key(|event| event["eventTime"].to_string());
        events
    }

    /// Waits for an Event with that reason, and returns the newest.
    #[track_caller]
    pub fn wait_event(&self, overlay: &str, reason: &str) -> Value {
        self.wait_until(&format!("an Event {reason} on {overlay}"), || {
            self.events(overlay)
                .into_iter()
                .rfind(|event| event["reason"] == reason)
        })
    }

    /// Each version that an Overlay has had since this copy of it, up to the present one.
    #[track_caller]
    pub fn versions_since(&self, overlay: &Value) -> Vec<Value> {
        let field = |object: &Value, key| object["metadata"][key].as_str().unwrap().to_owned();
        let (name, since) = (field(overlay, "name"), field(overlay, "resourceVersion"));
        let present = field(&self.get(&format!("overlay/{name}")), "resourceVersion");
        let watch = format!(
            "/apis/lamina.dev/v1alpha1/namespaces/{}/overlays?watch=1&timeoutSeconds=1\
             &fieldSelector=metadata.name={name}&resourceVersion={since}",
            self.ns
        );
        self.wait_until(&format!("the versions of {name}"), || {
            let events = self.kubectl(["get", "--raw", &watch]).ok();
            let object = |line| serde_json::from_str::<Value>(line).unwrap()["object"].take();
            let versions = Vec::from_iter(events.lines().map(object));
            let is_present = |it| field(it, "resourceVersion") == present;
            versions.iter().any(is_present).then_some(versions)
        })
    }

    /// The sum of this namespace's series of a metric that have these labels, if there are any.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let wanted: Vec<_> = [("overlay_namespace", self.ns.as_str())]
            .iter()
            .chain(labels)
            .map(|(name, value)| format!(",{name}=\"{value}\""))
            .collect();
        let value_if_wanted = |line: &str| {
            let (series, value) = line
                .strip_prefix(name)?
                .strip_prefix('{')?
                .rsplit_once("} ")?;
            let series = format!(",{series}");
            wanted
                .iter()
                .all(|label| series.contains(label))
                .then(|| value.parse::<f64>().unwrap())
        };
        self.controller()
            .metrics()
            .lines()
            .filter_map(value_if_wanted)
            .reduce(|a, b| a + b)
    }

    /// The controller's whole log. That of the shared one covers other tests too.
    #[track_caller]
    pub fn logs(&self) -> String {
        self.controller().logs()
    }

    /// The controller's requests so far whose URI names this test's namespace, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let log = self.cluster().audit_log();
        (log.lines().filter(|line| line.contains(&self.ns)))
            .filter_map(|line| {
                // The last line may be half written.
                let entry: Value = serde_json::from_str(line).ok()?;
                Some(Request {
                    verb: text(&entry["verb"])?,
                    uri: text(&entry["requestURI"]).filter(|uri| uri.contains(&self.ns))?,
                    impersonated: text(&entry["impersonatedUser"]["username"]),
                })
            })
            .collect()
    }
}
