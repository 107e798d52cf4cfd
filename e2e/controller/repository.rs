//! What takes a whole repository: one commit that changes two Overlays, and a Helm chart.

use serde_json::{Value, json};

use super::{config_map, message, wait_value};
use crate::sources::servers::{Repo, Server, git_server};
use crate::support::Test;

/// Nothing is polled, so a test decides which Overlay sees a commit first.
fn spec(server: &Server, path: &str) -> Value {
    json!({"interval": "1h", "bases": [{"git": {"url": format!("{}/shop", server.url), "path": path}}]})
}

#[test]
fn a_dependant_that_sees_a_commit_first_lets_its_dependency_go_first() {
    let t = Test::new("same-commit");
    let (repo, server) = (Repo::new(&t, "shop"), git_server(&t));
    let commit = |database: &str, value| {
        repo.commit(&[
            ("database/a.yaml", database),
            ("app/b.yaml", &config_map("b", value)),
        ])
    };
    commit(&config_map("a", "1"), "1");
    let mut app = spec(&server, "app");
    // With a login of its own, it shares no fetch with its dependency.
    app["bases"][0]["git"]["url"] = json!(format!("{}/shop", server.url).replace("//", "//me:pw@"));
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

    t.patch("overlay/database", "{spec: {suspend: true}}");
    commit(&config_map("a", "4"), "4");
    t.request_reconcile("app");
    t.wait_for("overlay/app", |it| {
        message(it, "Ready").ends_with("is suspended")
    });
}

/// The Overlays `old`, which has the object `moved`, and `new`, both at the first commit.
fn two_on_one_repository(t: &Test, new: impl Fn(&Server) -> Value) -> (Repo, Server, Value) {
    let (repo, server) = (Repo::new(t, "shop"), git_server(t));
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
        ("old/moved.yaml", "# gone"),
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
fn an_unread_commit_passes_an_object_on_from_a_new_owner_that_is_deleted() {
    let t = Test::new("moved-on");
    let (repo, server, uid) = two_on_one_repository(&t, |server| spec(server, "new"));
    repo.commit(&[
        ("old/moved.yaml", "# gone"),
        ("between/moved.yaml", &config_map("moved", "1")),
    ]);
    let mut between = spec(&server, "between");
    between["mode"] = "Approve".into();
    t.overlay("between", between);
    t.wait_reason("between", "Ready", "AwaitingApproval");
    t.wait_for("overlay/new", |it| {
        it["status"]["sources"][0]["revision"]
            == t.get("overlay/between")["status"]["sources"][0]["revision"]
    });

    repo.commit(&[("new/moved.yaml", &config_map("moved", "1"))]);
    t.delete("overlay/between");
    assert_moved(&t, &uid);
}

#[test]
fn one_commit_moves_an_object_between_remote_bases_even_to_an_overlay_born_suspended() {
    for suspend in [false, true] {
        let t = Test::new("moved-remote");
        let (repo, server) = (Repo::new(&t, "shop"), git_server(&t));
        repo.commit(&[
            ("old/kustomization.yaml", "resources: [a.yaml, moved.yaml]"),
            ("old/a.yaml", &config_map("a", "1")),
            ("old/moved.yaml", &config_map("moved", "1")),
            ("new/kustomization.yaml", "resources: [moved.yaml]"),
            ("new/moved.yaml", &config_map("b", "1")),
        ]);
        for (name, reference, suspend) in
            [("old", "main", false), ("new", "refs/heads/main", suspend)]
        {
            let text = format!("resources: ['{}/shop//{name}?ref={reference}']", server.url);
            t.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"kustomization.yaml": text}}));
            let bases = json!([{"configMap": {"name": name}}]);
            t.overlay(
                name,
                json!({"interval": "1h", "suspend": suspend, "bases": bases}),
            );
        }
        t.wait_ready("old");
        t.wait_for("overlay/new", |it| it["status"]["sources"].is_array());
        let uid = t.get("configmap/moved")["metadata"]["uid"].clone();
        commit_the_move(&repo);
        t.recheck("old");
        t.patch("overlay/new", "{spec: {suspend: false}}");
        assert_moved(&t, &uid);
    }
}

#[test]
fn an_overlay_that_fell_behind_during_a_move_is_asked_to_poll_too() {
    let t = Test::new("fell-behind");
    let (repo, server, _) = two_on_one_repository(&t, |server| spec(server, "new"));
    t.patch("overlay/new", "{spec: {mode: Approve}}");
    t.wait_ready("new");
    repo.commit(&[("idle/c.yaml", &config_map("c", "1"))]);
    commit_the_move(&repo);
    t.request_reconcile("old");
    t.wait_reason("new", "Ready", "AwaitingApproval");
    t.overlay("idle", spec(&server, "idle"));
    t.wait_ready("idle");

    repo.commit(&[("new/moved.yaml", "# gone")]);
    t.request_reconcile("new");
    t.wait_gone("configmap/moved");
}

#[test]
fn a_suspended_overlay_that_holds_up_a_deletion_polls_until_it_is_mended() {
    let t = Test::new("suspended-unread");
    let (repo, _server, _) = two_on_one_repository(&t, |server| spec(server, "new"));
    t.patch("overlay/new", "{spec: {suspend: true, interval: 1s}}");
    t.wait_reason("new", "Suspended", "Suspended");
    repo.commit(&[("old/moved.yaml", "# gone"), ("new/b.yaml", "[")]);
    t.request_reconcile("old");
    t.wait_for("overlay/old", |it| {
        message(it, "Ready").contains("has been read")
    });
    repo.commit(&[("new/b.yaml", &config_map("b", "2"))]);
    t.wait_gone("configmap/moved");
    assert_eq!(t.get("configmap/b")["data"]["value"], "1");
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
    let (repo, server) = (Repo::new(&t, "shop"), git_server(&t));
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
    let (repo, server) = (Repo::new(&allowed, "shop"), git_server(&allowed));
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
