//! Artifacts in a real registry.

use serde_json::{Value, json};

use super::servers::{Certificates, Registry, Reply, Server, sha256, tarball};
use super::{
    assert_unpublished, config_map, follow, poll, secret, wait_revision, wait_unavailable,
    wait_value,
};
use crate::support::Test;

fn base(host: &str, reference: Value) -> Value {
    json!({"oci": {"url": format!("oci://{host}/shop"), "ref": reference, "insecure": true}})
}

pub fn docker_config(host: &str, password: &str) -> String {
    json!({"auths": {host: {"username": "me", "password": password}}}).to_string()
}

#[test]
fn flux_artifacts_are_followed_by_tag_range_or_digest() {
    let t = Test::new("oci-flux");
    let registry = Registry::start(&t);
    let push =
        |tag, value| registry.flux_push(&t, tag, &[("deploy/a.yaml", &config_map("a", value))]);
    let (old, new) = (push("1.9.0", "old"), push("1.10.0", "new"));
    let latest = push("latest", "latest");
    for (reference, value, revision) in [
        (json!({"tag": "1.9.0"}), "old", format!("1.9.0@{old}")),
        (json!({"semver": "1.x"}), "new", format!("1.10.0@{new}")),
        (json!({"digest": old}), "old", old.clone()),
        (json!(null), "latest", format!("latest@{latest}")),
    ] {
        poll(&t, "shop", base(&registry.host, reference));
        wait_revision(&t, "shop", &revision);
        wait_value(&t, "a", value);
    }
    push("latest", "moved");
    wait_value(&t, "a", "moved");

    follow(&t, "shop", base(&registry.host, json!({"tag": "absent"})));
    wait_unavailable(
        &t,
        "shop",
        "tag absent does not exist; the tags are: 1.10.0, 1.9.0, latest",
    );
    follow(&t, "shop", base(&registry.host, json!({"tag": "v1.9.0"})));
    wait_unavailable(&t, "shop", "did you mean 1.9.0?");
    follow(
        &t,
        "shop",
        base(&format!("{}/team", registry.host), json!(null)),
    );
    wait_unavailable(&t, "shop", "the repository does not exist");
    follow(&t, "shop", base(&registry.host, json!({"semver": "3.x"})));
    wait_unavailable(
        &t,
        "shop",
        "no tag is in the range 3.x; the tags are: 1.10.0, ",
    );
    follow(
        &t,
        "shop",
        json!({"oci": {"url": format!("oci://{}/shop", registry.host)}}),
    );
    wait_unavailable(&t, "shop", "set insecure: true");
}

#[test]
fn oras_files_and_directories_are_read_and_verified() {
    let t = Test::new("oci-oras");
    let registry = Registry::start(&t);
    t.write("a.yaml", &config_map("a", "1"));
    t.write("more/deep/b.yaml", &config_map("b", "1"));
    registry.oras_push(&t, "v1", &["a.yaml", "more"]);
    follow(&t, "shop", base(&registry.host, json!({"tag": "v1"})));
    wait_value(&t, "a", "1");
    wait_value(&t, "b", "1");

    t.write("a.yaml", &config_map("a", "2"));
    registry.oras_push(&t, "v2", &["a.yaml"]);
    std::fs::write(
        registry.blob_file(&sha256(config_map("a", "2"))),
        config_map("a", "3"),
    )
    .unwrap();
    follow(&t, "shop", base(&registry.host, json!({"tag": "v2"})));
    wait_unavailable(&t, "shop", "digest mismatch");
    assert_eq!(t.get("configmap/a")["data"]["value"], "1");
    assert!(t.try_get("configmap/b").is_some());
}

#[test]
fn a_manifest_that_a_later_layer_deletes_is_not_applied() {
    let t = Test::new("oci-whiteout");
    let registry = Registry::start(&t);
    for (layer, file, text) in [
        ("lower.tgz", "deploy/a.yaml", config_map("a", "1")),
        ("upper.tgz", "deploy/.wh.a.yaml", String::new()),
    ] {
        std::fs::write(t.write(layer, ""), tarball(&t, &[(file, &text)])).unwrap();
    }
    registry.oras_push(&t, "v1", &["lower.tgz", "upper.tgz"]);
    follow(&t, "shop", base(&registry.host, json!({"tag": "v1"})));
    wait_unavailable(&t, "shop", "deletes files of an earlier one");
    assert!(t.try_get("configmap/a").is_none());
}

#[test]
fn a_private_registry_takes_a_docker_config() {
    let t = Test::new("oci-private");
    let registry = Registry::start_private(&t);
    registry.flux_push(&t, "latest", &[("a.yaml", &config_map("a", "1"))]);
    let mut source = base(&registry.host, json!(null));
    follow(&t, "shop", source.clone());
    wait_unavailable(&t, "shop", "asks for credentials");
    secret(
        &t,
        "registry",
        json!({".dockerconfigjson": docker_config(&registry.host, "wrong")}),
    );
    source["oci"]["secretRef"] = json!({"name": "registry"});
    follow(&t, "shop", source);
    wait_unavailable(&t, "shop", "refused the credentials");
    secret(
        &t,
        "registry",
        json!({".dockerconfigjson": docker_config(&registry.host, Registry::PASSWORD)}),
    );
    wait_value(&t, "a", "1");
    assert_unpublished(&t, "shop", Registry::PASSWORD);
}

/// What hosted registries put in front of Distribution: tokens, pages of tags, blobs elsewhere.
#[test]
fn tokens_tag_pages_and_blob_redirects_work_over_tls() {
    let t = Test::new("oci-hosted");
    let (registry, certificates) = (Registry::start(&t), Certificates::new(&t));
    t.write("a.yaml", &config_map("a", "1"));
    registry.oras_push(&t, "1.0.0,1.1.0,1.2.0", &["a.yaml"]);
    let (forward, storage) = (
        registry.forwarder(),
        Server::start_tls(&certificates, registry.forwarder()),
    );
    let storage_url = storage.url.clone();
    let front = Server::start_tls(&certificates, move |request| {
        let page = |tag: &str| Reply::ok(json!({"name": "shop", "tags": [tag]}).to_string());
        let next = |last: &str| format!("</v2/shop/tags/list?last={last}&n=1>; rel=\"next\"");
        match (&*request.path, &*request.query) {
            ("/token", "scope=repository%3Ashop%3Apull&service=test")
                if request.is_from("me", "pw") =>
            {
                Reply::ok(r#"{"token": "granted"}"#)
            }
            _ if request.header("authorization") != "Bearer granted" => {
                let challenge = format!(
                    r#"Bearer realm="https://{}/token",service="test""#,
                    request.header("host")
                );
                Reply::status(401).with("WWW-Authenticate", &challenge)
            }
            ("/v2/shop/tags/list", "") => page("1.0.0").with("Link", &next("1.0.0")),
            (_, "last=1.0.0&n=1") => page("1.1.0").with("Link", &next("1.1.0")),
            (_, "last=1.1.0&n=1") => page("1.2.0"),
            (path, _) if path.contains("/blobs/") => {
                Reply::redirect(&format!("{storage_url}{path}"))
            }
            _ => forward(request),
        }
    });
    let host = format!("localhost:{}", front.port);
    secret(
        &t,
        "registry",
        json!({".dockerconfigjson": docker_config(&host, "pw"), "ca.crt": certificates.authority}),
    );
    let source = |reference| json!({"oci": {"url": format!("oci://{host}/shop"), "ref": reference, "secretRef": {"name": "registry"}}});
    follow(&t, "shop", source(json!({"semver": "1.x"})));
    let revision = &t.wait_ready("shop")["status"]["sources"][0]["revision"];
    assert!(
        revision.as_str().unwrap().starts_with("1.2.0@sha256:"),
        "{revision}"
    );
    let authorizations: Vec<_> = storage
        .take_requests()
        .iter()
        .map(|request| request.header("authorization").to_owned())
        .collect();
    assert_eq!(authorizations, [""]);

    poll(&t, "shop", source(json!({"tag": "1.0.0"})));
    t.wait_ready("shop");
    front.take_requests();
    t.wait_until("two polls", || (front.request_count() >= 2).then_some(()));
    assert!(
        front
            .take_requests()
            .iter()
            .all(|request| request.method == "HEAD" && !request.header("authorization").is_empty())
    );
}
