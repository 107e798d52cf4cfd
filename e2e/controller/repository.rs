//! What takes a whole repository: one commit that changes two Overlays, and a Helm chart.

use serde_json::{Value, json};

use super::{config_map, message, wait_value};
use crate::sources::servers::{Repo, Server, git_backend};
use crate::support::Test;

/// Nothing is polled, so a test decides which Overlay sees a commit first.
fn spec(server: &Server, path: &str) -> Value {
    json!({"interval": "1h", "bases": [{"git": {"url": format!("{}/shop", server.url), "path": path}}]})
}

#[test]
fn a_dependant_that_sees_a_commit_first_lets_its_dependency_go_first() {
    let t = Test::new("same-commit");
    let (repo, server) = (Repo::new(&t, "shop"), Server::start(git_backend(&t)));
    let commit = |database: &str, value| {
        repo.commit(&[
            ("database/a.yaml", database),
            ("app/b.yaml", &config_map("b", value)),
        ])
    };
    commit(&config_map("a", "1"), "1");
    let mut app = spec(&server, "app");
    app["dependsOn"] = json!([{"name": "database"}]);
    t.overlay("database", spec(&server, "database"));
    t.overlay("app", app);
    t.wait_ready("app");

    commit("[", "2");
    t.request_reconcile("app");
    t.wait_for("overlay/app", |it| {
        message(it, "Ready").contains("InvalidYaml")
    });
    assert_eq!(t.get("configmap/b")["data"]["value"], "1");
    commit(&config_map("a", "3"), "3");
    t.request_reconcile("database");
    wait_value(&t, "b", "3");
}

/// The Overlays `old`, which has the object `moved`, and `new`, both at the first commit.
fn two_on_one_repository(t: &Test, new: impl Fn(&Server) -> Value) -> (Repo, Server, Value) {
    let (repo, server) = (Repo::new(t, "shop"), Server::start(git_backend(t)));
    repo.commit(&[
        ("old/a.yaml", &config_map("a", "1")),
        ("old/moved.yaml", &config_map("moved", "1")),
        ("new/b.yaml", &config_map("b", "1")),
    ]);
    t.overlay("old", spec(&server, "old"));
    t.overlay("new", new(&server));
    t.wait_ready("old");
    t.wait_ready("new");
    let uid = t.get("configmap/moved")["metadata"]["uid"].clone();
    (repo, server, uid)
}

fn commit_the_move(repo: &Repo) {
    repo.commit(&[
        ("old/moved.yaml", ""),
        ("new/moved.yaml", &config_map("moved", "1")),
    ]);
}

#[track_caller]
fn assert_moved(t: &Test, uid: &Value) {
    let object = t.wait_for("configmap/moved", |it| {
        it["metadata"]["labels"]["lamina.dev/name"] == "new"
    });
    assert_eq!(object["metadata"]["uid"], *uid);
}

#[test]
fn one_commit_moves_an_object_whoever_sees_it_first_and_however_the_branch_is_spelt() {
    for first in ["old", "new"] {
        let t = Test::new("moved-in-git");
        let (repo, _server, uid) = two_on_one_repository(&t, |server| {
            let mut spec = spec(server, "new");
            spec["bases"][0]["git"]["ref"] = json!({"branch": "main"});
            spec
        });
        commit_the_move(&repo);
        t.request_reconcile(first);
        assert_moved(&t, &uid);
    }
}

#[test]
fn a_deleted_overlay_lets_the_others_poll_and_waits_no_longer() {
    let t = Test::new("deleted-in-git");
    let (repo, _server, uid) = two_on_one_repository(&t, |server| spec(server, "new"));
    commit_the_move(&repo);
    t.delete("overlay/old");
    t.wait_gone("overlay/old");
    assert!(t.try_get("configmap/a").is_none());
    assert_moved(&t, &uid);
}

#[test]
fn overlays_that_all_prune_for_one_commit_do_not_wait_for_each_other() {
    let t = Test::builder("pruned-in-git").own_controller().start();
    let (repo, server) = (Repo::new(&t, "shop"), Server::start(git_backend(&t)));
    let names = ["a", "b", "c"];
    let commit = |version: &str| {
        let files = names.map(|it| {
            (
                format!("{it}/all.yaml"),
                config_map(it, version)
                    + &config_map(&format!("{it}-spare"), "x").repeat((version == "1").into()),
            )
        });
        repo.commit(&files.each_ref().map(|(path, text)| (&**path, &**text)));
    };
    commit("1");
    for name in names {
        t.overlay(name, spec(&server, name));
        t.wait_ready(name);
    }
    commit("2");
    t.request_reconcile("a");
    for name in names {
        t.wait_gone(&format!("configmap/{name}-spare"));
        t.wait_until("the Event", || {
            let mut notes = t
                .events(name)
                .into_iter()
                .map(|it| it["message"].to_string());
            notes.find(|note| note.contains("1 configured, 1 deleted"))
        });
        // A wait that ran out would have ended a pass.
        let errors = [("overlay", name), ("result", "error")];
        assert_eq!(t.metric("lamina_reconciles_total", &errors), None);
    }
}

#[test]
fn a_helm_chart_is_rendered_only_where_the_operator_allows_it() {
    let allowed = Test::builder("helm").args(["--enable-helm"]).start();
    let (repo, server) = (
        Repo::new(&allowed, "shop"),
        Server::start(git_backend(&allowed)),
    );
    repo.commit(&[
        (
            "kustomization.yaml",
            "helmCharts: [{name: app, releaseName: shop}]",
        ),
        (
            "charts/app/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        ),
        ("charts/app/values.yaml", "{}"),
        (
            "charts/app/templates/a.yaml",
            &config_map("a", "{{ .Release.Name }}"),
        ),
    ]);
    allowed.overlay("shop", spec(&server, "."));
    wait_value(&allowed, "a", "shop");
    let refused = Test::new("no-helm");
    refused.overlay("shop", spec(&server, "."));
    let overlay = refused.wait_reason("shop", "Ready", "InvalidKustomization");
    super::assert_mentions(&message(&overlay, "Ready"), &["--enable-helm"]);
}
