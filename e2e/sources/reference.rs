//! The examples in docs/sources.md, with servers on loopback in place of example.com.

use serde_json::{Value, json};

use super::git::private;
use super::http::with_loopback;
use super::oci::docker_config;
use super::servers::{Certificates, Registry, Reply, Repo, Server, Shelf, git_backend};
use super::ssh::{key_pair, start_sshd};
use super::{config_map, secret, wait_value};
use crate::support::{Test, blocks_under, free_port, run, yaml};

/// The spec under a heading, with each of these URLs replaced.
pub fn example(heading: &str, urls: &[(&str, &str)]) -> Value {
    let [mut text] = <[_; 1]>::try_from(blocks_under("docs/sources.md", heading, "yaml")).unwrap();
    for (shown, real) in urls {
        text = text.replace(shown, real);
    }
    assert!(!text.contains("example.com"), "{text}");
    yaml(&text).remove(0)
}

#[test]
fn the_git_example_follows_a_branch_over_https_and_a_range_over_ssh() {
    let t = Test::new("reference-git");
    Repo::new(&t, "shop.git").commit(&[("deploy/prod/a.yaml", &config_map("shop", "main"))]);
    let certificates = Certificates::new(&t);
    let server = Server::start_tls(&certificates, private(git_backend(&t)));
    secret(
        &t,
        "git",
        json!({"username": "me", "password": "team-password", "ca.crt": certificates.authority}),
    );

    let platform = Repo::new(&t, "platform.git");
    for version in ["1.3.0", "2.0.0"] {
        platform.commit(&[("a.yaml", &config_map("platform", version))]);
        platform.git(&["tag", version]);
    }
    let ([_, host], [key, public]) = (key_pair(&t, "host", ""), key_pair(&t, "deploy", ""));
    let (port, user) = (free_port(), run(t.command("id").arg("-un")).ok());
    let _sshd = start_sshd(&t, port, &public);
    secret(
        &t,
        "ssh",
        json!({"identity": key, "known_hosts": format!("[localhost]:{port} {host}")}),
    );
    let over_ssh = format!(
        "ssh://{}@localhost:{port}{}",
        user.trim(),
        platform.dir.display()
    );

    let urls = [
        ("https://example.com", &*server.url),
        ("git@example.com:team/platform.git", &over_ssh),
    ];
    t.overlay("shop", example("Git", &urls));
    wait_value(&t, "shop", "main");
    wait_value(&t, "platform", "1.3.0");
}

#[test]
fn the_oci_example_follows_a_range() {
    let t = Test::new("reference-oci");
    let (registry, certificates) = (Registry::start(&t), Certificates::new(&t));
    for version in ["1.3.0", "2.0.0"] {
        t.write("prod/a.yaml", &config_map("shop", version));
        registry.oras_push(&t, version, &["prod"]);
    }
    let front = Server::start_tls(&certificates, registry.forwarder());
    let host = format!("localhost:{}", front.port);
    secret(
        &t,
        "registry",
        json!({".dockerconfigjson": docker_config(&host, "pw"), "ca.crt": certificates.authority}),
    );
    t.overlay("shop", example("OCI", &[("example.com/team", &host)]));
    wait_value(&t, "shop", "1.3.0");
}

#[test]
fn the_http_example_reads_a_manifest_and_a_pinned_archive() {
    let (t, shelf) = (with_loopback("reference-http"), Shelf::start());
    shelf.put("/install.yaml", Reply::ok(config_map("plain", "1")));
    shelf.put(
        "/shop-1.2.0.tar.gz",
        Reply::ok(include_bytes!("fixtures/shop-1.2.0.tar.gz")),
    );
    t.overlay(
        "shop",
        example("HTTP", &[("https://example.com", &shelf.server.url)]),
    );
    wait_value(&t, "plain", "1");
    wait_value(&t, "archived", "1.2.0");
}

#[test]
fn the_variables_example_needs_no_optional_secret() {
    let t = Test::new("reference-variables");
    t.apply(format!("{}  REGION: us\n", config_map("cluster", "blue")));
    let mut spec = example("Variables", &[]);
    spec["bases"] = json!([{"inline": config_map("shop", "${REGION} ${value} ${TOKEN:=none}")}]);
    t.overlay("shop", spec);
    wait_value(&t, "shop", "eu blue none");
    secret(&t, "tokens", json!({"TOKEN": "given"}));
    wait_value(&t, "shop", "eu blue given");
}
