//! What polling costs, and who shares a fetch.

use serde_json::json;

use super::git::private;
use super::servers::{Repo, Request, Server, git_backend, git_server};
use super::{config_map, follow, poll, secret, wait_unavailable, wait_value};
use crate::support::Test;

fn downloads(requests: &[Request]) -> usize {
    requests
        .iter()
        .filter(|request| String::from_utf8_lossy(&request.body).contains("want "))
        .count()
}

#[test]
fn a_poll_of_an_unchanged_repository_is_one_request_and_no_render() {
    let t = Test::builder("git-poll").own_controller().start();
    Repo::new(&t, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let server = git_server(&t);
    poll(
        &t,
        "shop",
        json!({"git": {"url": format!("{}/shop", server.url), "ref": {"branch": "main"}}}),
    );
    t.wait_ready("shop");
    let renders = || {
        t.controller()
            .metrics()
            .lines()
            .find(|line| line.contains("_count{phase=\"render\"}"))
            .unwrap()
            .to_owned()
    };
    let polls = |count| {
        t.wait_until("polls", || {
            (server.request_count() >= count).then(|| server.take_requests())
        })
    };
    server.take_requests();
    polls(1);
    let before = renders();
    for request in polls(3) {
        let body = String::from_utf8(request.body).unwrap();
        assert!(
            body.contains("command=ls-refs") && body.contains("ref-prefix refs/heads/main"),
            "{body}"
        );
    }
    assert_eq!(renders(), before);
}

#[test]
fn a_hundred_overlays_share_one_download() {
    let t = Test::builder("git-hundred").own_controller().start();
    Repo::new(&t, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let server = git_server(&t);
    let base = json!({"git": {"url": format!("{}/shop", server.url)}});
    for number in 0..100 {
        t.overlay(
            &format!("shop-{number}"),
            json!({"bases": [base], "nameSuffix": format!("-{number}"), "interval": "1h"}),
        );
    }
    t.wait_until("all to be applied", || {
        (t.list("configmap")
            .iter()
            .filter(|it| it["data"]["value"] == "1")
            .count()
            == 100)
            .then_some(())
    });
    assert_eq!(downloads(&server.take_requests()), 1);
}

#[test]
fn the_cache_serves_no_one_whose_credentials_did_not_fetch_it() {
    let (owner, t) = (Test::new("cache-owner"), Test::new("cache-other"));
    let commit = Repo::new(&owner, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let server = Server::start(private(git_backend(&owner)));
    secret(
        &owner,
        "git",
        json!({"username": "me", "password": "team-password"}),
    );
    secret(&t, "git", json!({"username": "me", "password": "another"}));
    for reference in [json!({"branch": "main"}), json!({"commit": commit})] {
        let base = |secret| json!({"git": {"url": format!("{}/shop", server.url), "ref": reference, "secretRef": secret}});
        follow(&owner, "shop", base(json!({"name": "git"})));
        owner.wait_ready("shop");
        follow(&t, "shop", base(json!({"name": "git"})));
        wait_unavailable(&t, "shop", "refused the credentials");
        follow(&t, "shop", base(json!(null)));
        wait_unavailable(&t, "shop", "asks for credentials");
    }
    assert!(t.try_get("configmap/a").is_none());
}

#[test]
fn a_full_cache_drops_what_was_used_longest_ago() {
    let t = Test::builder("cache-bound")
        .args(["--source-cache-size=100Ki"])
        .start();
    for name in ["one", "two"] {
        Repo::new(&t, name).commit(&[
            ("a.yaml", &config_map("a", name)),
            ("padding", &"0".repeat(60 << 10)),
        ]);
    }
    let server = git_server(&t);
    for name in ["one", "two", "one"] {
        follow(
            &t,
            "shop",
            json!({"git": {"url": format!("{}/{name}", server.url)}}),
        );
        wait_value(&t, "a", name);
    }
    assert_eq!(downloads(&server.take_requests()), 3);
}
