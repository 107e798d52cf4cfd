use std::fs::File;

use super::*;
use crate::sources::servers::{Repo, git_server};

/// Gives the digest of the plan.
fn propose(t: &Test, mode: &str, reason: &str, manifests: &[&str]) -> String {
    let mut spec = inline(manifests);
    spec["mode"] = mode.into();
    t.overlay("shop", spec);
    let shop = t.wait_reason("shop", "Ready", reason);
    shop["status"]["plan"]["digest"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn answering(t: &Test, answer: &str) -> Output {
    let answer = File::open(t.write("answer", answer)).unwrap();
    run(t
        .command("lamina")
        .args(["approve", "shop", "--wait"])
        .stdin(answer))
}

#[test]
fn approve_shows_the_plan_and_goes_on_only_after_a_yes() {
    let t = Test::new("approve");
    let digest = propose(
        &t,
        "Approve",
        "AwaitingApproval",
        &[&config_map("old", "a"), &config_map("kept", "a")],
    );
    assert_has(
        &t.lamina(["status"]).stdout,
        &[&digest, "lamina approve shop"],
    );

    assert_has(
        &ending(1, answering(&t, "n\n")).stdout,
        &[&digest, "create ConfigMap"],
    );
    assert_lacks(&answering(&t, "n\n"), &["annotation"]);
    assert_lacks(&t.lamina(["status"]), &["annotation"]);
    assert_has(&ending(2, answering(&t, "")).stderr, &["--yes"]);
    assert!(t.get("overlay/shop")["metadata"]["annotations"].is_null());
    answering(&t, "Yes\r\n").ok();
    t.get("configmap/old");
    assert_has(
        &ending(2, t.lamina(["approve", "shop", "--yes"])).stderr,
        &["no plan to approve"],
    );

    let next = propose(
        &t,
        "Approve",
        "AwaitingApproval",
        &[&config_map("kept", "b")],
    );
    let stale = ending(
        1,
        t.lamina(["approve", "shop", "--digest", &digest, "--yes"]),
    );
    let plan = format!(
        "    delete ConfigMap/{0}/old\n    update ConfigMap/{0}/kept\n      data.value\n",
        t.ns
    );
    assert_has(&stale.stdout, &[&plan]);
    assert_has(&stale.stderr, &["nothing was approved"]);
    t.get("configmap/old");

    let done = ending(
        0,
        t.lamina(["approve", "shop", "--digest", &next, "--wait", "-o", "json"]),
    );
    assert_has(&done.stderr, &[&plan]);
    assert_eq!(data(&done)[0]["ready"], true);
    assert!(t.try_get("configmap/old").is_none());
}

#[test]
fn a_blocked_prune_can_be_approved_but_a_preview_cannot() {
    let t = Test::new("blocked");
    propose(&t, "Preview", "Previewed", &[&config_map("old", "a")]);
    assert_has(
        &ending(2, t.lamina(["approve", "shop", "--yes"])).stderr,
        &["Preview mode"],
    );

    for manifest in [config_map("old", "a"), config_map("new", "a")] {
        let mut spec = inline(&[&manifest]);
        spec["pruneLimit"] = 0.into();
        t.overlay("shop", spec);
        t.lamina(["reconcile", "shop", "--wait"]);
    }
    t.wait_reason("shop", "Ready", "PruneBlocked");
    assert_has(
        &t.lamina(["approve", "shop", "--yes", "--wait"]).ok(),
        &["delete ConfigMap"],
    );
    assert!(t.try_get("configmap/old").is_none());
}

#[test]
fn waiting_says_when_the_approved_plan_was_overtaken() {
    let t = Test::new("overtaken");
    let (repo, server) = (Repo::new(&t, "shop"), git_server(&t));
    let push = |value| repo.commit(&[("a.yaml", &config_map("a", value))]);
    let approve = || t.lamina(["approve", "shop", "--yes", "--wait"]);
    push("first");
    let bases = json!([{"git": {"url": format!("{}/shop", server.url)}}]);
    t.overlay(
        "shop",
        json!({"bases": bases, "mode": "Approve", "interval": "1h"}),
    );
    t.wait_reason("shop", "Ready", "AwaitingApproval");
    approve().ok();

    // A revert leaves the Overlay ready, and another change leaves it with another plan.
    for (meanwhile, now) in [("first", "now: "), ("third", "now: 1 change to approve")] {
        push("second");
        let planned = ending(1, t.lamina(["reconcile", "shop", "--wait"]));
        assert_has(&planned.stdout, &["AwaitingApproval"]);
        push(meanwhile);
        let said = ending(1, approve()).stdout;
        assert_has(
            &said,
            &["(PlanChanged)", "what you approved was not applied", now],
        );
        assert_eq!(t.get("configmap/a")["data"]["value"], "first");
    }
    approve().ok();
    assert_eq!(t.get("configmap/a")["data"]["value"], "third");
}
