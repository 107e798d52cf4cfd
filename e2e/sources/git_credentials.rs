//! Which Git servers are shown which credentials.

use serde_json::json;

use super::git::private;
use super::servers::{Certificates, Reply, Repo, Server, git_backend};
use super::{assert_unpublished, config_map, follow, secret, wait_unavailable, wait_value};
use crate::support::Test;

#[test]
fn https_takes_a_private_ca_and_a_password_or_token() {
    let t = Test::new("git-https");
    Repo::new(&t, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let (certificates, backend) = (Certificates::new(&t), git_backend(&t));
    let server = Server::start_tls(&certificates, move |request| {
        let known = request.is_from("me", "right-password")
            || request.header("authorization") == "Bearer right-token";
        if known {
            backend(request)
        } else {
            Reply::unauthorized()
        }
    });
    let (url, ca) = (format!("{}/shop", server.url), &certificates.authority);
    secret(
        &t,
        "git",
        json!({"username": "me", "password": "right-password"}),
    );
    follow(
        &t,
        "shop",
        json!({"git": {"url": url, "secretRef": {"name": "git"}}}),
    );
    wait_unavailable(&t, "shop", "certificate");
    secret(
        &t,
        "git",
        json!({"username": "me", "password": "wrong-password", "ca.crt": ca}),
    );
    wait_unavailable(&t, "shop", "refused the credentials (401");
    secret(
        &t,
        "git",
        json!({"username": "me", "password": "right-password\n", "ca.crt": ca}),
    );
    t.wait_ready("shop");

    secret(
        &t,
        "token",
        json!({"bearerToken": "right-token", "caFile": ca}),
    );
    follow(
        &t,
        "shop",
        json!({"git": {"url": url, "secretRef": {"name": "token"}}}),
    );
    t.wait_ready("shop");
    for credential in ["right-password", "wrong-password", "right-token"] {
        assert_unpublished(&t, "shop", credential);
    }
}

#[test]
fn a_client_certificate_is_shown_to_a_server_that_wants_one() {
    let t = Test::new("git-mtls");
    Repo::new(&t, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let certificates = Certificates::mutual(&t);
    let server = Server::start_tls(&certificates, git_backend(&t));
    secret(&t, "git", json!({"ca.crt": certificates.authority}));
    follow(
        &t,
        "shop",
        json!({"git": {"url": format!("{}/shop", server.url), "secretRef": {"name": "git"}}}),
    );
    wait_unavailable(&t, "shop", "cannot reach the server");
    secret(
        &t,
        "git",
        json!({"ca.crt": certificates.authority, "tls.crt": certificates.certificate, "tls.key": certificates.key}),
    );
    wait_value(&t, "a", "1");
}

#[test]
fn a_login_in_the_url_works_and_is_masked() {
    let t = Test::new("git-url-login");
    Repo::new(&t, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let server = Server::start(private(git_backend(&t)));
    let base = |password: &str| json!({"git": {"url": format!("http://me:{password}@127.0.0.1:{}/shop", server.port)}});
    follow(&t, "shop", base("stale-in-url"));
    wait_unavailable(&t, "shop", "http://***@127.0.0.1");
    assert_unpublished(&t, "shop", "stale-in-url");
    follow(&t, "shop", base("team-password"));
    t.wait_ready("shop");
    assert_unpublished(&t, "shop", "team-password");
}

#[test]
fn submodules_are_fetched_and_credentials_stay_on_their_server() {
    let t = Test::new("git-submodules");
    let (home, other) = (
        Server::start(private(git_backend(&t))),
        Server::start(git_backend(&t)),
    );
    let nested = Repo::new(&t, "nested").commit(&[("n.yaml", &config_map("nested", "1"))]);
    let library = Repo::new(&t, "library");
    library.commit(&[("l.yaml", &config_map("library", "pinned"))]);
    library.add_submodule("nested", &format!("{}/nested", other.url), &nested);
    let shop = Repo::new(&t, "shop");
    shop.commit(&[("a.yaml", &config_map("a", "1"))]);
    shop.add_submodule(
        "vendor/library",
        "../library",
        &library.git(&["rev-parse", "HEAD"]),
    );
    library.commit(&[("l.yaml", &config_map("library", "later"))]);

    secret(
        &t,
        "git",
        json!({"username": "me", "password": "team-password"}),
    );
    let mut base =
        json!({"git": {"url": format!("{}/shop", home.url), "secretRef": {"name": "git"}}});
    follow(&t, "shop", base.clone());
    wait_value(&t, "library", "pinned");
    wait_value(&t, "nested", "1");
    assert!(
        other
            .take_requests()
            .iter()
            .all(|request| request.header("authorization").is_empty())
    );

    shop.add_submodule(
        "local",
        &format!("file://{}", library.dir.display()),
        &nested,
    );
    t.request_reconcile("shop");
    wait_unavailable(&t, "shop", "submodule local");
    base["git"]["submodules"] = json!(false);
    follow(&t, "shop", base);
    t.wait_gone("configmap/library");
}

#[test]
fn a_moved_repository_is_followed_without_its_credentials() {
    let t = Test::new("git-moved");
    Repo::new(&t, "shop").commit(&[("a.yaml", &config_map("a", "1"))]);
    let new = Server::start(git_backend(&t));
    let to = new.url.clone();
    let old = Server::start(private(move |request| {
        Reply::redirect(&format!("{to}{}", request.target()))
    }));
    secret(
        &t,
        "git",
        json!({"username": "me", "password": "team-password"}),
    );
    follow(
        &t,
        "shop",
        json!({"git": {"url": format!("{}/shop", old.url), "secretRef": {"name": "git"}}}),
    );
    wait_value(&t, "a", "1");
    assert!(
        new.take_requests()
            .iter()
            .all(|request| request.header("authorization").is_empty())
    );
}
