//! A merge applies, or says where and why it can't and applies nothing.

use serde_json::{Value, json};

use super::{SERVICE, assert_mentions, config_map, inline, message, reasons};
use crate::support::{Test, condition};

fn patched(port: &str, fields: Value) -> Value {
    let patch = format!(
        "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec:\n  ports:\n    - {port}\n"
    );
    let mut spec = inline(SERVICE, fields);
    spec["patches"] = json!([{"patch": patch}]);
    spec
}

#[test]
fn a_conflict_shows_everywhere_applies_nothing_and_clears_when_fixed() {
    let t = Test::new("conflict");
    t.overlay(
        "shop",
        patched("{port: 7000, protocol: UDP, targetPort: 7001}", json!({})),
    );
    let ready = t.wait_ready("shop");
    let live = t.get("service/web");
    assert_eq!(live["spec"]["ports"][0]["targetPort"], 7000);
    assert_eq!(live["spec"]["ports"][1]["targetPort"], 7001);
    assert_eq!(live["metadata"]["labels"]["lamina.dev/name"], "shop");
    assert_eq!(
        ready["status"]["inventory"]["entries"],
        json!([{"id": format!("{}_web__Service", t.ns), "v": "v1"}])
    );
    for kind in ["Merged", "Applied", "Healthy", "Ready"] {
        let found = condition(&ready, kind);
        assert_eq!(
            (&found["status"], &found["reason"]),
            (&json!("True"), &json!("Succeeded")),
            "{kind}"
        );
        assert_eq!(found["observedGeneration"], 1);
    }
    assert_eq!(ready["status"]["conditions"].as_array().unwrap().len(), 4);

    t.overlay(
        "shop",
        patched("{$match: {port: 7000}, targetPort: 9}", json!({})),
    );
    let broken = t.wait_reason("shop", "Ready", "AmbiguousMatch");
    assert_eq!(condition(&broken, "Merged")["status"], "False");
    assert_eq!(condition(&broken, "Stalled")["status"], "True");
    let conflict = &broken["status"]["conflicts"][0];
    assert_eq!(conflict["object"], format!("Service/{}/web", t.ns));
    assert_eq!(conflict["patch"], "spec.patches[0]:6");
    assert_mentions(conflict["base"].as_str().unwrap(), &["spec.bases[0]:"]);
    assert!(conflict["hint"].is_string(), "{conflict}");
    assert_eq!(broken["status"]["conflictCount"], 1);
    assert_eq!(t.wait_event("shop", "AmbiguousMatch")["type"], "Warning");
    let labels = [("reason", "AmbiguousMatch"), ("severity", "Error")];
    assert_eq!(t.metric("lamina_merge_conflicts", &labels), Some(1.0));
    assert_eq!(t.metric("lamina_overlay_ready", &[]), Some(0.0));
    assert_eq!(t.get("service/web"), live);
    let table = t.kubectl(["get", "ov"]).ok();
    assert_mentions(
        &table,
        &[
            "READY",
            "CONFLICTS",
            "OBJECTS",
            "REVISION",
            "AGE",
            "MESSAGE",
            "False",
            "spec.patches[0]:6",
        ],
    );

    // A permanent error waits for a change, and one that is seen again is not new.
    let conflicted = || t.metric("lamina_reconciles_total", &[("result", "conflict")]);
    let before = conflicted();
    t.holds_for(1, "no retry", || conflicted() == before);
    t.recheck("shop");
    assert_eq!(t.metric("lamina_merge_conflicts_total", &labels), Some(1.0));

    t.overlay(
        "shop",
        patched("{port: 7000, protocol: UDP, targetPort: 7001}", json!({})),
    );
    let fixed = t.wait_ready("shop");
    assert!(fixed["status"]["conflicts"].is_null() && condition(&fixed, "Stalled").is_null());
    assert_eq!(t.metric("lamina_merge_conflicts", &[]), None);
    assert_eq!(t.metric("lamina_overlay_ready", &[]), Some(1.0));
    t.wait_event("shop", "Succeeded");
    assert_eq!(
        reasons(&t, "shop"),
        ["Applied", "AmbiguousMatch", "Succeeded"]
    );
    let history = fixed["status"]["history"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|it| &it["outcome"])),
        ["Succeeded", "AmbiguousMatch", "Succeeded"]
    );

    t.delete("overlay/shop");
    t.wait_gone("overlay/shop");
    t.wait_until("the series to go", || {
        (!t.controller().metrics().contains(&format!("\"{}\"", t.ns))).then_some(())
    });
}

#[test]
fn a_warning_is_reported_and_stops_only_a_strict_overlay() {
    let t = Test::new("strict");
    let spec = |value, strict| {
        let patches = json!([{"target": {"name": "misspelt"}, "patch": "[{op: add, path: /data/more, value: x}]"}]);
        inline(
            config_map("settings", value),
            json!({"patches": patches, "strict": strict}),
        )
    };
    t.overlay("shop", spec("1", false));
    let conflict = &t.wait_ready("shop")["status"]["conflicts"][0];
    assert_eq!(
        (&conflict["reason"], &conflict["severity"]),
        (&json!("NoMatch"), &json!("Warning"))
    );
    t.overlay("shop", spec("2", true));
    t.wait_reason("shop", "Merged", "NoMatch");
    assert_eq!(t.get("configmap/settings")["data"]["value"], "1");
}

#[test]
fn many_conflicts_are_capped_and_counted() {
    let t = Test::new("capped");
    let patches = Vec::from_iter(
        (0..70).map(|index| json!({"patch": config_map(&format!("absent-{index}"), "x")})),
    );
    t.overlay("shop", inline(SERVICE, json!({"patches": patches})));
    let overlay = t.wait_reason("shop", "Ready", "TargetNotFound");
    assert_eq!(overlay["status"]["conflicts"].as_array().unwrap().len(), 50);
    assert_eq!(overlay["status"]["conflictCount"], 70);
    assert_mentions(&message(&overlay, "Ready"), &["69 more"]);
}

#[test]
fn a_render_past_the_inventory_cap_is_refused_before_applying() {
    let t = Test::new("cap");
    let objects = String::from_iter((0..5001).map(|index| config_map(&format!("c{index}"), "x")));
    t.overlay("huge", inline(objects, json!({})));
    let overlay = t.wait_reason("huge", "Ready", "LimitExceeded");
    assert_mentions(&message(&overlay, "Ready"), &["5001", "5000"]);
    assert!(t.try_get("configmap/c0").is_none());
}
