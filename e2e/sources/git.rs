//! Git over HTTP and HTTPS.

use serde_json::json;

use super::servers::{Reply, Repo, Request, Server, git_backend, git_server};
use super::{config_map, follow, poll, wait_revision, wait_value};
use crate::support::Test;

#[test]
fn a_push_reaches_the_cluster_and_its_revision_is_reported() {
    let t = Test::new("git-push");
    let (repo, server) = (Repo::new(&t, "shop"), git_server(&t));
    repo.commit(&[
        ("deploy/a.yaml", &config_map("a", "1")),
        ("deploy/b.yaml", &config_map("b", "1")),
    ]);
    poll(
        &t,
        "shop",
        json!({"git": {"url": format!("{}/shop", server.url), "ref": {"branch": "main"}, "path": "./deploy"}}),
    );
    wait_value(&t, "b", "1");

    repo.git(&["rm", "deploy/b.yaml"]);
    let revision = format!(
        "main@sha1:{}",
        repo.commit(&[("deploy/a.yaml", &config_map("a", "2"))])
    );
    wait_value(&t, "a", "2");
    t.wait_gone("configmap/b");
    wait_revision(&t, "shop", &revision);
    t.wait_until("an Event with the revision", || {
        json!(t.events("shop"))
            .to_string()
            .contains(&revision)
            .then_some(())
    });
}

/// Version 0 lists refs differently, and gives out no commit but the tip of one.
#[test]
fn each_kind_of_ref_picks_its_commit_in_both_protocol_versions() {
    let t = Test::new("git-refs");
    let repo = Repo::new(&t, "shop");
    let commit = |value| repo.commit(&[("a.yaml", &config_map("a", value))]);
    let (buried, old) = (commit("buried"), commit("old"));
    repo.git(&["tag", "v1.9.0"]);
    let annotated = commit("annotated");
    repo.git(&["tag", "--annotate", "--message=release", "v1.10.0"]);
    repo.git(&["update-ref", "refs/pull/7/head", &old]);
    let tip = commit("tip");
    repo.git(&["tag", "v2.0.0"]);
    let backend = git_backend(&t);
    let version_0 = Server::start(move |request| {
        let mut request = request.clone();
        request.headers.remove("git-protocol");
        backend(&request)
    });
    for server in [git_server(&t), version_0] {
        for (reference, value, revision) in [
            (json!(null), "tip", format!("HEAD@sha1:{tip}")),
            (
                json!({"tag": "v1.9.0"}),
                "old",
                format!("v1.9.0@sha1:{old}"),
            ),
            (
                json!({"semver": "1.x"}),
                "annotated",
                format!("v1.10.0@sha1:{annotated}"),
            ),
            (
                json!({"commit": buried}),
                "buried",
                format!("sha1:{buried}"),
            ),
            (
                json!({"name": "refs/pull/7/head"}),
                "old",
                format!("refs/pull/7/head@sha1:{old}"),
            ),
        ] {
            follow(
                &t,
                "shop",
                json!({"git": {"url": format!("{}/shop", server.url), "ref": reference}}),
            );
            wait_revision(&t, "shop", &revision);
            wait_value(&t, "a", value);
        }
    }
}

#[test]
fn a_sha256_repository_is_read_whatever_its_attributes_say() {
    let t = Test::new("git-sha256");
    let (repo, server) = (
        Repo::init(&t, "shop", &["--object-format=sha256"]),
        git_server(&t),
    );
    let commit = repo.commit(&[
        (".gitattributes", "*.yaml export-ignore\n"),
        ("é b.yaml", &config_map("a", "1")),
    ]);
    follow(
        &t,
        "shop",
        json!({"git": {"url": format!("{}/shop", server.url)}}),
    );
    wait_value(&t, "a", "1");
    wait_revision(&t, "shop", &format!("HEAD@sha256:{commit}"));
}

#[test]
fn a_conflict_names_the_path_within_the_repository() {
    let t = Test::new("git-conflict");
    let server = git_server(&t);
    Repo::new(&t, "shop").commit(&[
        ("deploy/base/a.yaml", &config_map("a", "1")),
        ("deploy/prod/typo.yaml", &config_map("b", "2")),
    ]);
    let source = |path| json!({"git": {"url": format!("{}/shop", server.url), "path": path}});
    t.overlay(
        "shop",
        json!({"bases": [source("deploy/base")], "patches": [source("deploy/prod/typo.yaml")]}),
    );
    let overlay = t.wait_reason("shop", "Merged", "TargetNotFound");
    let place = overlay["status"]["conflicts"][0]["patch"].as_str().unwrap();
    assert!(place.starts_with("deploy/prod/typo.yaml:"), "{place}");
}

pub fn private(handler: impl Fn(&Request) -> Reply) -> impl Fn(&Request) -> Reply {
    move |request| {
        if request.is_from("me", "team-password") {
            handler(request)
        } else {
            Reply::unauthorized()
        }
    }
}
