//! Objects that pass from one Overlay to another.

use serde_json::{Value, json};

use super::{approve, assert_mentions, config_map, inline, message, store};
use crate::support::Test;

fn both(own: &str) -> String {
    config_map(own, "x") + &config_map("moved", "x")
}

/// The Overlay `old` holds the object, whose UID is returned.
fn install(t: &Test) -> Value {
    t.overlay("old", inline(both("stays"), json!({})));
    t.wait_ready("old");
    t.get("configmap/moved")["metadata"]["uid"].clone()
}

fn give_up(t: &Test) {
    t.overlay("old", inline(config_map("stays", "x"), json!({})));
}

fn assert_arrives(t: &Test, uid: &Value) {
    t.overlay("new", inline(both("own"), json!({})));
    assert!(t.wait_ready("new")["status"]["claims"].is_null());
    let moved = &t.get("configmap/moved")["metadata"];
    assert_eq!(moved["uid"], *uid);
    assert_eq!(moved["labels"]["lamina.dev/name"], "new");
}

/// The Overlay `new` wants the object, but waits for an approval that does not come.
fn begin_a_move(t: &Test) {
    t.overlay("new", inline(both("own"), json!({"mode": "Approve"})));
    t.wait_reason("new", "Ready", "OwnedElsewhere");
}

fn labels(t: &Test) -> Value {
    t.get("configmap/moved")["metadata"]["labels"].clone()
}

#[test]
fn an_object_that_the_new_owner_drops_before_taking_it_is_pruned_by_the_old() {
    for is_deleted in [false, true] {
        let t = Test::builder("move-dropped").own_controller().start();
        install(&t);
        begin_a_move(&t);
        give_up(&t);
        let old = t.wait_ready("old");
        assert_mentions(
            &message(&old, "Ready"),
            &[
                "applied 1 object",
                "/moved until the Overlay",
                "/new takes over",
            ],
        );
        t.wait_reason("new", "Ready", "AwaitingApproval");
        assert_eq!(labels(&t)["lamina.dev/name"], "old");
        assert_eq!(labels(&t)["lamina.dev/leaving"], "true");

        t.controller().start();
        match is_deleted {
            true => t.delete("overlay/new"),
            false => drop(t.overlay("new", inline(config_map("own", "x"), json!({})))),
        }
        t.wait_gone("configmap/moved");
        let old = t.wait_for("overlay/old", |it| it["status"]["objectCount"] == 1);
        assert!(!message(&old, "Ready").contains("keeping"));
    }
}

#[test]
fn a_neighbour_that_never_rests_only_delays_a_deletion() {
    let t = Test::new("move-busy");
    install(&t);
    let edits = std::cell::Cell::new(0);
    let edit = || {
        let text = config_map("own", &format!("v{}", edits.replace(edits.get() + 1)));
        t.overlay("busy", inline(text, json!({})));
        t.wait_ready("busy");
    };
    edit();
    give_up(&t);
    t.wait_until("the object to go", || {
        edit();
        t.try_get("configmap/moved").is_none().then_some(())
    });
}

#[test]
fn the_old_owner_can_take_an_offer_back() {
    for drift in ["Correct", "Report"] {
        let t = Test::new("move-undone");
        let uid = install(&t);
        begin_a_move(&t);
        t.overlay(
            "old",
            inline(config_map("stays", "x"), json!({"drift": drift})),
        );
        t.wait_reason("new", "Ready", "AwaitingApproval");
        t.overlay("old", inline(both("stays"), json!({"drift": drift})));
        let old = t.wait_ready("old");
        assert_eq!(
            labels(&t),
            json!({"lamina.dev/name": "old", "lamina.dev/namespace": t.ns})
        );
        assert_eq!(t.get("configmap/moved")["metadata"]["uid"], uid);
        assert_mentions(&message(&old, "Ready"), &["applied 2 objects"]);
    }
}

#[test]
fn a_deleted_overlay_waits_for_its_heir_but_not_for_ever() {
    let t = Test::new("move-finalizer");
    install(&t);
    begin_a_move(&t);
    t.delete("overlay/old");
    t.wait_gone("configmap/stays");
    let old = t.wait_reason("old", "Ready", "Progressing");
    assert_mentions(&message(&old, "Ready"), &["/moved", "/new", "spec.timeout"]);
    t.delete("overlay/new");
    t.wait_gone("overlay/old");
    assert!(t.try_get("configmap/moved").is_none());

    let t = Test::new("move-timeout");
    let uid = install(&t);
    t.patch("overlay/old", json!({"spec": {"timeout": "1s"}}));
    begin_a_move(&t);
    t.delete("overlay/old");
    t.wait_gone("overlay/old");
    let event = t.wait_event("old", "Orphaned");
    assert_mentions(event["message"].as_str().unwrap(), &["1 object", "/moved"]);
    assert_eq!(labels(&t), Value::Null);
    assert_arrives(&t, &uid);
}

#[test]
fn a_move_survives_a_change_that_cannot_be_read_at_all() {
    let unreadable = [
        ("InvalidYaml", inline(both("own") + "a: [", json!({}))),
        (
            "SourceUnavailable",
            json!({"bases": [{"configMap": {"name": "absent"}}]}),
        ),
    ];
    for (reason, spec) in unreadable {
        let t = Test::builder("move-unread").own_controller().start();
        let uid = install(&t);
        give_up(&t);
        t.overlay("new", spec);
        t.wait_reason("new", "Ready", reason);
        let old = t.wait_ready("old");
        assert_mentions(
            &message(&old, "Ready"),
            &[
                "/moved until the change of the Overlay",
                "/new has been read",
            ],
        );
        t.controller().start();
        t.recheck("old");
        assert_arrives(&t, &uid);
    }
}

#[test]
fn what_was_kept_in_case_of_a_move_goes_once_the_change_is_read() {
    let t = Test::new("move-none");
    install(&t);
    give_up(&t);
    t.overlay("new", json!({"bases": [{"configMap": {"name": "late"}}]}));
    assert_eq!(t.wait_ready("old")["status"]["objectCount"], 2);
    store(&t, "late", &config_map("own", "x"));
    t.wait_gone("configmap/moved");
}

#[test]
fn an_overlay_that_was_broken_before_or_is_a_strangers_holds_up_nothing() {
    let (t, other) = (Test::new("move-broken"), Test::new("move-stranger"));
    install(&t);
    t.overlay("new", inline("a: [", json!({})));
    t.wait_reason("new", "Ready", "InvalidYaml");
    other.admin_account("deployer");
    std::thread::sleep(std::time::Duration::from_secs(2));
    give_up(&t);
    other.overlay(
        "new",
        inline("a: [", json!({"serviceAccountName": "deployer"})),
    );
    t.wait_ready("old");
    assert!(t.try_get("configmap/moved").is_none());
}

#[test]
fn an_object_can_move_to_a_suspended_overlay() {
    let t = Test::new("move-suspended");
    let uid = install(&t);
    store(&t, "source", &config_map("own", "x"));
    t.overlay(
        "new",
        json!({"suspend": true, "bases": [{"configMap": {"name": "source"}}]}),
    );
    t.wait_for("overlay/new", |it| it["status"]["claims"].is_array());
    store(&t, "source", &both("own"));
    give_up(&t);
    t.wait_ready("old");
    assert!(t.try_get("configmap/own").is_none());
    assert_arrives(&t, &uid);
}

#[test]
fn a_move_survives_a_mistake_in_the_same_change() {
    let mut unparsed = inline(both("own"), json!({}));
    unparsed["bases"]
        .as_array_mut()
        .unwrap()
        .push(json!({"inline": "a: ["}));
    let unserved = "---\n{apiVersion: absent.example.com/v1, kind: Absent, metadata: {name: a}}";
    let mistakes = [
        (
            "TargetNotFound",
            inline(
                both("own"),
                json!({"patches": [{"patch": config_map("typo", "x")}]}),
            ),
        ),
        ("InvalidYaml", unparsed),
        ("ApplyFailed", inline(both("own") + unserved, json!({}))),
    ];
    for (reason, spec) in mistakes {
        let t = Test::new("move-mistake");
        let uid = install(&t);
        t.overlay("new", spec);
        give_up(&t);
        t.wait_reason("new", "Ready", reason);
        t.wait_ready("old");
        assert_arrives(&t, &uid);
    }
}

#[test]
fn a_claim_outlasts_suspension_failure_and_a_restart() {
    let setbacks = [
        (
            "Suspended",
            "Suspended",
            inline(both("own"), json!({"suspend": true})),
        ),
        (
            "Ready",
            "InvalidYaml",
            inline(both("own") + "a: [", json!({})),
        ),
    ];
    for (kind, reason, spec) in setbacks {
        let t = Test::builder("move-restart").own_controller().start();
        let uid = install(&t);
        t.overlay("new", inline(both("own"), json!({})));
        t.wait_reason("new", "Ready", "OwnedElsewhere");
        t.overlay("new", spec);
        t.wait_reason("new", kind, reason);
        t.controller().start();
        give_up(&t);
        t.wait_ready("old");
        assert_arrives(&t, &uid);
    }
}

#[test]
fn a_broken_overlay_saves_nothing_that_it_could_not_take() {
    let (t, other) = (Test::new("move-confined"), Test::new("move-outsider"));
    install(&t);
    let fields = json!({"targetNamespace": t.ns, "patches": [{"patch": config_map("typo", "x")}]});
    other.overlay("new", inline(both("own"), fields));
    other.wait_reason("new", "Ready", "TargetNotFound");
    give_up(&t);
    t.wait_ready("old");
    assert!(t.try_get("configmap/moved").is_none());
}

#[test]
fn an_overlay_that_loses_an_object_says_so() {
    for drift in ["Correct", "Ignore"] {
        let t = Test::new("taken");
        t.overlay("old", inline(both("stays"), json!({"drift": drift})));
        t.wait_ready("old");
        let fields = json!({"adoptFrom": [format!("lamina/{}/old", t.ns)]});
        t.overlay("new", inline(config_map("moved", "y"), fields));
        t.wait_ready("new");
        let loser = t.wait_reason("old", "Ready", "OwnedElsewhere");
        assert_mentions(&message(&loser, "Ready"), &["/moved", "/new"]);
        t.wait_for("overlay/old", |it| {
            message(it, "Healthy").contains("/moved: belongs to another Overlay")
        });
        assert_eq!(t.get("configmap/moved")["data"]["value"], "y");
    }
}

#[test]
fn an_object_can_move_to_the_old_owners_new_dependency() {
    let t = Test::new("move-dependency");
    let uid = install(&t);
    t.overlay(
        "old",
        inline(
            config_map("stays", "y"),
            json!({"dependsOn": [{"name": "new"}]}),
        ),
    );
    t.wait_reason("old", "Ready", "DependencyNotReady");
    assert_arrives(&t, &uid);
    assert_eq!(t.wait_ready("old")["status"]["objectCount"], 1);
}

#[test]
fn a_swap_under_approval_hands_over_first_and_that_approves_nothing_else() {
    let t = Test::new("move-swap");
    let spec = |name, mode| inline(config_map(name, mode), json!({"mode": mode}));
    for name in ["a", "b"] {
        t.overlay(name, spec(name, "Apply"));
        t.wait_ready(name);
    }
    let uid = t.get("configmap/a")["metadata"]["uid"].clone();
    t.overlay("a", spec("b", "Approve"));
    t.overlay("b", spec("a", "Approve"));
    let plan_of = |name: &str, actions: &[&str]| {
        t.wait_for(&format!("overlay/{name}"), |it| {
            let changes = it["status"]["plan"]["changes"]
                .as_array()
                .into_iter()
                .flatten();
            changes.map(|change| &change["action"]).eq(actions)
        })
    };
    approve(&t, "a", &plan_of("a", &["Release"]));
    let whole = plan_of("b", &["Release", "Adopt"]);
    assert_eq!(t.get("configmap/a")["data"]["value"], "Apply");
    approve(&t, "b", &whole);
    t.wait_ready("b");
    let rest = plan_of("a", &["Adopt"]);
    assert_eq!(t.get("configmap/b")["data"]["value"], "Apply");
    approve(&t, "a", &rest);
    t.wait_ready("a");
    assert_eq!(t.get("configmap/a")["metadata"]["uid"], uid);
}

#[test]
fn an_owner_that_no_longer_exists_is_said_to_be_gone() {
    let t = Test::new("owner-gone");
    install(&t);
    t.overlay("new", inline(both("own"), json!({})));
    let blocked = t.wait_reason("new", "Ready", "OwnedElsewhere");
    assert_mentions(
        &message(&blocked, "Ready"),
        &["once that Overlay has dropped it"],
    );
    t.patch(
        "overlay/old",
        json!({"metadata": {"finalizers": null}, "spec": {"suspend": true}}),
    );
    t.delete("overlay/old");
    t.wait_for("overlay/new", |it| {
        message(it, "Ready").contains("no longer exists; set `adoptFrom")
    });
}

#[test]
fn a_move_waits_for_an_overlay_that_a_parent_has_yet_to_create() {
    let t = Test::new("move-child");
    let uid = install(&t);
    t.admin_account("deployer");
    let child = json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "new"}, "spec": inline(both("own"), json!({}))});
    give_up(&t);
    t.overlay(
        "root",
        inline(
            child.to_string(),
            json!({"mode": "Approve", "serviceAccountName": "deployer"}),
        ),
    );
    assert_eq!(t.wait_ready("old")["status"]["objectCount"], 2);
    approve(
        &t,
        "root",
        &t.wait_reason("root", "Ready", "AwaitingApproval"),
    );
    t.wait_ready("new");
    assert_eq!(t.get("configmap/moved")["metadata"]["uid"], uid);
}
