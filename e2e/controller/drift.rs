//! Edits and deletions by others, and suspension.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{assert_mentions, config_map, inline, message, wait_value};
use crate::support::{Test, condition};

#[test]
fn an_edit_or_a_deletion_is_put_right_and_announced() {
    let t = Test::new("drift");
    t.overlay(
        "shop",
        inline(config_map("a", "1"), json!({"interval": "1h"})),
    );
    let revision = t.wait_ready("shop")["status"]["lastAppliedRevision"].clone();
    t.patch_as("kubectl-edit", "configmap/a", "{data: {value: edited}}");
    wait_value(&t, "a", "1");
    let event = t.wait_event("shop", "DriftCorrected");
    assert_mentions(
        event["message"].as_str().unwrap(),
        &["ConfigMap/", "data.value", "by kubectl-edit"],
    );
    t.delete("configmap/a");
    wait_value(&t, "a", "1");
    t.wait_until("an Event for the deletion", || {
        t.events("shop")
            .into_iter()
            .find(|it| it["message"].as_str().unwrap().contains("was deleted"))
    });
    t.patch(
        "configmap/a",
        "{metadata: {labels: {lamina.dev/name: null}}}",
    );
    t.wait_for("configmap/a", |it| {
        it["metadata"]["labels"]["lamina.dev/name"] == "shop"
    });
    t.wait_until("three corrections", || {
        t.metric("lamina_drift_corrections_total", &[])
            .filter(|it| *it == 3.0)
    });
    assert_eq!(
        t.wait_ready("shop")["status"]["lastAppliedRevision"],
        revision
    );
}

#[test]
fn report_only_says_so_and_ignore_says_nothing() {
    let t = Test::new("drift-report");
    t.overlay(
        "report",
        inline(config_map("a", "1"), json!({"drift": "Report"})),
    );
    t.overlay(
        "ignore",
        inline(config_map("b", "1"), json!({"drift": "Ignore"})),
    );
    t.wait_ready("report");
    t.wait_ready("ignore");
    t.patch_as("kubectl-edit", "configmap/b", "{data: {value: edited}}");
    t.patch_as("kubectl-edit", "configmap/a", "{data: {value: edited}}");
    let drifted = t.wait_reason("report", "Applied", "Drifted");
    assert_mentions(&message(&drifted, "Ready"), &["data.value", "kubectl-edit"]);
    t.wait_event("report", "Drifted");
    let ignored = t.recheck("ignore");
    assert_eq!(condition(&ignored, "Ready")["status"], "True");
    for object in ["configmap/a", "configmap/b"] {
        assert_eq!(t.get(object)["data"]["value"], "edited");
    }
    t.patch_as("kubectl-edit", "configmap/a", "{data: {value: '1'}}");
    t.wait_ready("report");
    t.patch("overlay/ignore", "{spec: {drift: Correct}}");
    wait_value(&t, "b", "1");
}

#[test]
fn a_tolerated_edit_outlasts_a_failed_render_and_a_restart() {
    let t = Test::builder("drift-restart").own_controller().start();
    let cases = [
        ("report", "Report", "Drifted"),
        ("ignore", "Ignore", "Succeeded"),
    ];
    let publish = |name: &str, drift: &str, mistake: &str| {
        t.overlay(
            name,
            inline(config_map(name, "1") + mistake, json!({"drift": drift})),
        );
    };
    for (name, drift, _) in cases {
        publish(name, drift, "");
        t.wait_ready(name);
        t.patch_as(
            "kubectl-edit",
            &format!("configmap/{name}"),
            "{data: {value: edited}}",
        );
        publish(name, drift, "a: [");
        t.wait_reason(name, "Ready", "InvalidYaml");
    }
    t.controller().start();
    for (name, drift, reason) in cases {
        publish(name, drift, "");
        t.wait_reason(name, "Ready", reason);
        assert_eq!(
            t.get(&format!("configmap/{name}"))["data"]["value"],
            "edited"
        );
    }
}

#[test]
fn a_suspended_overlay_neither_applies_nor_corrects() {
    let t = Test::new("suspend");
    t.overlay("shop", inline(config_map("a", "1"), json!({})));
    t.wait_ready("shop");
    t.overlay(
        "shop",
        inline(
            config_map("a", "1") + &config_map("b", "1"),
            json!({"suspend": true}),
        ),
    );
    t.wait_reason("shop", "Suspended", "Suspended");
    assert_eq!(t.metric("lamina_overlay_suspended", &[]), Some(1.0));
    t.patch("configmap/a", "{data: {value: edited}}");
    t.holds_for(1, "nothing is written", || {
        t.get("configmap/a")["data"]["value"] == "edited" && t.try_get("configmap/b").is_none()
    });
    t.patch("overlay/shop", "{spec: {suspend: false}}");
    assert!(condition(&t.wait_ready("shop"), "Suspended").is_null());
    assert_eq!(t.get("configmap/a")["data"]["value"], "1");
    assert!(t.try_get("configmap/b").is_some());
}

#[test]
fn a_timed_suspension_ends_by_itself() {
    let t = Test::new("suspend-until");
    t.overlay("shop", inline(config_map("a", "1"), json!({})));
    t.wait_ready("shop");
    let suspend_for = |seconds| {
        let until = SystemTime::now() + Duration::from_secs(seconds);
        let annotations = json!({"lamina.dev/suspend-until": humantime::format_rfc3339(until).to_string(), "lamina.dev/suspend-reason": "incident 7"});
        t.patch(
            "overlay/shop",
            json!({"metadata": {"annotations": annotations}}),
        );
        until
    };
    suspend_for(3600);
    assert_mentions(
        &message(&t.wait_reason("shop", "Suspended", "Suspended"), "Ready"),
        &["suspended until 2", "incident 7"],
    );
    t.patch("configmap/a", "{data: {value: edited}}");
    let until = suspend_for(2);
    wait_value(&t, "a", "1");
    assert!(SystemTime::now() >= until);
    t.wait_for("overlay/shop", |it| condition(it, "Suspended").is_null());
}

#[test]
fn a_tolerated_edit_survives_a_change_to_another_object_while_the_controller_is_down() {
    for (drift, reason) in [("Report", "Drifted"), ("Ignore", "Succeeded")] {
        let t = Test::builder("drift-restart").own_controller().start();
        let spec = |value| {
            let text = config_map("edited", "1") + &config_map("deleted", "1");
            inline(
                text + &config_map("changed", value),
                json!({"drift": drift}),
            )
        };
        t.overlay("shop", spec("1"));
        t.wait_ready("shop");
        t.controller().kill();
        for object in ["configmap/edited", "configmap/changed"] {
            t.patch_as("kubectl-edit", object, "{data: {value: edited}}");
        }
        t.delete("configmap/deleted");
        t.overlay("shop", spec("2"));
        t.controller().start();
        t.wait_reason("shop", "Ready", reason);
        assert_eq!(t.get("configmap/changed")["data"]["value"], "2");
        assert_eq!(t.get("configmap/edited")["data"]["value"], "edited");
        assert!(t.try_get("configmap/deleted").is_none());
    }
}
