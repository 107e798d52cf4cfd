//! An admission webhook on loopback, whose answers a test decides.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Certificates, Reply, Server, Test};

/// Serves `review`, which turns an AdmissionReview's request into its response. Returns the
/// `clientConfig` that reaches it.
pub fn serve(t: &Test, review: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Value {
    let certificates = Certificates::new(t);
    let server = Server::start_tls(&certificates, move |request| {
        let request = &serde_json::from_slice::<Value>(&request.body).unwrap()["request"];
        let mut response = review(request);
        response["uid"] = request["uid"].clone();
        let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        Reply::ok(body.to_string()).with("Content-Type", "application/json")
    });
    json!({"url": server.url, "caBundle": BASE64_STANDARD.encode(certificates.authority)})
}

/// Sends the ConfigMaps of the test's namespace through a webhook, and waits until `is_in_force`
/// holds for the status and answer of a dry run that creates the ConfigMap `probe`.
pub fn register(
    t: &Test,
    kind: &str,
    client_config: Value,
    is_in_force: impl Fn(u16, &Value) -> bool,
) {
    t.apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": format!("{kind}WebhookConfiguration"),
        "metadata": {"name": "$NS"},
        "webhooks": [{
            "name": "hook.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": client_config,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}],
        }],
    }));
    let path = format!("/api/v1/namespaces/{}/configmaps?dryRun=All", t.ns);
    t.wait_until("the webhook to be in force", || {
        let (status, answer) =
            t.cluster()
                .request("POST", &path, &json!({"metadata": {"name": "probe"}}));
        is_in_force(status, &answer).then_some(())
    });
}
