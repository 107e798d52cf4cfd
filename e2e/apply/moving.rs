//! An object that moves from one Overlay to another is never deleted on the way.

use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use super::fixtures::*;
use super::webhook_server::{register, serve};
use crate::support::{Test, condition};

/// The Overlay `old` holds the ConfigMap `moved`, whose UID is returned.
fn set_up(t: &Test) -> Value {
    t.want_in(
        "old",
        &[
            &stays("old"),
            &config_map("moved", json!({"a": "1", "dropped": "2"})),
        ],
        json!({}),
    );
    t.want_in("new", &[&stays("new")], json!({}));
    t.wait_ready("old");
    t.wait_ready("new");
    t.uid("configmap/moved")
}

fn stays(name: &str) -> Value {
    config_map(name, json!({}))
}

fn let_go(t: &Test) {
    t.want_in("old", &[&stays("old")], json!({}));
}

fn take(t: &Test) {
    t.want_in(
        "new",
        &[&stays("new"), &config_map("moved", json!({"a": "1"}))],
        json!({}),
    );
}

#[track_caller]
fn assert_moved(t: &Test, uid: &Value) {
    t.wait_ready("new");
    let live = t.get("configmap/moved");
    assert_eq!(live["metadata"]["uid"], *uid);
    assert_eq!(live["metadata"]["labels"]["lamina.dev/name"], "new");
    assert_eq!(live["data"], json!({"a": "1"}));
}

#[test]
fn when_the_new_owner_comes_first() {
    let t = Test::new("move-new-first");
    let uid = set_up(&t);
    take(&t);
    t.wait_reason("new", "Applied", "OwnedElsewhere");
    let_go(&t);
    assert_moved(&t, &uid);
    t.wait_for("overlay/old", |it| inventory(it).len() == 1);
}

#[test]
fn when_the_old_owner_is_deleted_after_the_new_one_came() {
    let t = Test::new("move-deleted");
    let uid = set_up(&t);
    take(&t);
    t.wait_reason("new", "Applied", "OwnedElsewhere");
    t.delete("overlay/old");
    t.wait_gone("configmap/old");
    assert_moved(&t, &uid);
}

#[test]
fn when_both_change_together_and_the_old_owner_is_written_first() {
    let t = Test::new("move-together");
    let uid = set_up(&t);
    let_go(&t);
    take(&t);
    assert_moved(&t, &uid);
}

#[test]
fn when_both_changed_while_the_controller_was_down() {
    let t = Test::builder("move-restart").own_controller().start();
    let uid = set_up(&t);
    t.controller().kill();
    let_go(&t);
    take(&t);
    t.controller().start();
    assert_moved(&t, &uid);
}

#[test]
fn an_object_that_goes_during_the_pass_is_never_said_to_be_kept() {
    let t = Test::new("move-overtaken");
    set_up(&t);
    let wanted = [&stays("new"), &config_map("moved", json!({}))];
    t.want_in("new", &wanted, json!({"mode": "Approve"}));
    t.wait_reason("new", "Applied", "OwnedElsewhere");

    // Applying comes between the look at what left the render and its removal.
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let hook = serve(&t, move |request| {
        if request["name"] == "old" && request["dryRun"] == false {
            arrive.send(()).ok();
            released.lock().unwrap().recv().ok();
        }
        json!({"allowed": request["name"] != "probe"})
    });
    register(&t, "Validating", hook, |status, _| status == 400);
    let before = t.get("overlay/old");
    t.want_in("old", &[&config_map("old", json!({"a": "1"}))], json!({}));
    t.wait_until("the apply", || arrived.try_recv().ok());
    t.delete("configmap/moved");
    drop(release);

    assert_eq!(inventory(&t.wait_ready("old")).len(), 1);
    for version in t.versions_since(&before) {
        let message = condition(&version, "Ready")["message"].to_string();
        assert!(!message.contains("keeping"), "{message}");
    }
}
