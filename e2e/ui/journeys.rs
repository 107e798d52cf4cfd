//! The main ways through the page, in one browser, since starting one is most of the cost.

use serde_json::json;

use super::browser::Browser;
use super::serve;
use crate::sources::servers::{Repo, git_server};
use crate::support::{Test, run};

const PASSWORD: &str = "correct-horse-battery";
const MARKUP: &str = "<img src=x onerror=alert(1)>";
const TREE: &str = "resources: [base.yaml]\npatches: [{path: patch.yaml}]\n";

fn base() -> String {
    format!(
        "apiVersion: v1
kind: ConfigMap
metadata: {{name: settings}}
data:
  size: small
  note: {MARKUP}
---
apiVersion: v1
kind: Secret
metadata: {{name: login}}
stringData: {{password: {PASSWORD}}}
"
    )
}

fn patch(name: &str, size: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  size: {size}\n")
}

#[test]
fn a_browser_goes_from_the_fleet_to_the_line_behind_a_field() {
    let t = Test::new("ui");
    let (repo, server) = (Repo::new(&t, "shop"), git_server(&t));
    let url = format!("{}/shop", server.url);
    let commit = repo.commit(&[
        ("kustomization.yaml", TREE),
        ("base.yaml", &base()),
        ("patch.yaml", &patch("settings", "large")),
    ]);
    t.overlay(
        "shop",
        json!({"bases": [{"git": {"url": url}}], "interval": "1h"}),
    );
    t.wait_ready("shop");
    let (ui, home) = serve(
        &t,
        t.command("lamina").args(["ui", "--no-open", "-n", &t.ns]),
    );
    let browser = Browser::start(&t);

    browser.open(&home);
    browser.shows(".fleet", &["shop", "Ready"]);
    fleet_and_conflict(&t, &browser);

    // The branch moves on, and blame still tells of the commit that was applied.
    repo.commit(&[("patch.yaml", &patch("settings", "huge"))]);
    browser.open(&home);
    browser.follow("shop");
    browser.shows(".graph", &["shop", "Ready", "tills", "Broken"]);
    browser.follow("Objects");
    browser.shows("table", &["settings", "Healthy", "login"]);
    browser.follow("settings");
    browser.shows(".code", &[MARKUP]);
    assert_eq!(
        browser.eval("document.querySelectorAll('main img').length"),
        0
    );
    browser.follow("size: large");
    let values = ["base.yaml:5", "small", "patch.yaml:5", "large"];
    browser.shows("aside", &values);
    browser.reload();
    browser.shows("aside", &values);
    let link = browser.eval("document.querySelector('aside a').href");
    assert_eq!(link, format!("{url}/blob/{commit}/base.yaml#L5"));
    browser.follow("Objects");
    browser.follow("login");
    browser.follow("password");
    assert!(
        !browser
            .shows("main", &["password: ", "is secret"])
            .contains(PASSWORD)
    );

    plan_and_history(&t, &browser);
    upstream_and_rollout(&t, &browser, &home, &server.url);
    set(&t, &browser, &home);
    drop(ui);
    browser.shows("body", &["Disconnected"]);
    checkout(&t, &browser);
}

fn fleet_and_conflict(t: &Test, browser: &Browser) {
    let base = patch("tills", "small");
    let spec = json!({"bases": [{"inline": base}], "patches": [{"patch": patch("tils", "large")}]});
    t.overlay("tills", spec);
    browser.shows(".fleet", &["tills", "Broken", "shop", "Ready"]);
    t.patch(
        "overlay/tills",
        json!({"metadata": {"labels": {"team": "pay"}}, "spec": {"dependsOn": [{"name": "shop"}]}}),
    );
    browser.keys("//input[@name='label']", "team=pay");
    browser.shows(".totals", &["1\nAll", "1\nBroken"]);
    browser.keys("//input[@name='q']", "shop");
    browser.shows("main", &["Nothing matches"]);
    browser.keys("//input[@name='q']", &"\u{e003}".repeat(4));
    browser.follow("tills");
    browser.follow("Show the lines");
    browser.shows(".marked", &["name: tills", "name: tils"]);
    browser.shows(".hint", &["did you mean"]);
}

fn plan_and_history(t: &Test, browser: &Browser) {
    t.patch("overlay/shop", json!({"spec": {"mode": "Approve"}}));
    t.recheck("shop");
    t.wait_reason("shop", "Ready", "AwaitingApproval");
    browser.follow("Plan");
    browser.shows(".removed, .added", &["size: large", "size: huge"]);
    let approve = browser.shows(".command code", &["lamina approve shop"]);
    run(t.command("lamina").args(approve.split(' ').skip(1))).ok();
    t.wait_for("configmap/settings", |it| it["data"]["size"] == "huge");
    // The tabs move up when that of the plan goes.
    browser.shows("main", &["No plan is waiting"]);

    browser.follow("History");
    browser.shows(".removed, .added", &["size: large", "size: huge"]);
    let rollback = browser.shows(".command code", &["lamina rollback shop"]);
    browser.follow("Events");
    browser.shows("table", &["Applied"]);
    t.patch("overlay/shop", json!({"spec": {"mode": "Apply"}}));
    run(t.command("lamina").args(rollback.split(' ').skip(1))).ok();
    browser.follow("Overview");
    browser.shows("main", &["Pinned", "lamina unpin shop"]);
}

fn upstream_and_rollout(t: &Test, browser: &Browser, home: &str, server: &str) {
    let account = |name: &str, rest: &str| {
        format!("apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: {name}}}\n{rest}\n")
    };
    let pulling = |names: &[&str]| {
        let names = names.iter().map(|it| format!("\n  - name: {it}"));
        account(
            "web",
            &format!("imagePullSecrets:{}", String::from_iter(names)),
        )
    };
    let repo = Repo::new(t, "web");
    let (old, copy) = (
        pulling(&["hub", "retired"]),
        pulling(&["hub", "retired", "own"]),
    );
    let first = repo.commit(&[
        ("kustomization.yaml", TREE),
        ("base.yaml", &old),
        ("patch.yaml", &copy),
    ]);
    t.overlay(
        "web",
        json!({"bases": [{"git": {"url": format!("{server}/web")}}]}),
    );
    t.wait_ready("web");
    repo.commit(&[("base.yaml", &pulling(&["hub", "quay"]))]);
    t.recheck("web");
    browser.open(home);
    browser.shows(".fleet", &["web", "2 warnings"]);
    browser.follow("web");
    browser.keys(
        "//section[contains(., 'BaseChanged')]//a[@class='lines']",
        "\u{e007}",
    );
    browser.shows(
        "figure:has(.code)",
        &["Old base", "retired", "New base", "quay", "Patch", "hub"],
    );
    let link = browser.eval("document.querySelector('figure:has(.code) a').href");
    assert!(link.as_str().unwrap().contains(&first), "{link}");

    let job = |name: &str, mark: &str| {
        let pod = "{spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}";
        let metadata = format!("{{name: {name}, annotations: {{lamina.dev/{mark}}}}}");
        format!(
            "{{apiVersion: batch/v1, kind: Job, metadata: {metadata}, spec: {{template: {pod}}}}}\n"
        )
    };
    let manifests = [
        account("first", ""),
        job("fill", "wave: '1'"),
        job("smoke", "hook: post-apply"),
    ];
    t.overlay(
        "waves",
        json!({"bases": [{"inline": manifests.join("---\n")}]}),
    );
    browser.open(home);
    browser.follow("waves");
    browser.shows(
        ".steps",
        &[
            "0",
            "Done",
            "1",
            "Running",
            "apply hooks",
            "Waiting",
            "smoke",
            "pending",
        ],
    );
}

fn set(t: &Test, browser: &Browser, home: &str) {
    t.apply(
        "apiVersion: lamina.dev/v1alpha1
kind: OverlaySet
metadata: {name: shop}
spec:
  inputs: [{list: [{env: prod}, {env: dev}]}]
  steps: [{matchLabels: {env: dev}}]
  template:
    metadata: {name: 'agent-{{ env }}', labels: {env: '{{ env }}'}}
    spec: {bases: [{inline: '{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ env }}}}'}]}",
    );
    browser.open(&format!("{home}?q=overlayset"));
    browser.shows(".fleet", &["shop set", "Ready"]);
    browser.follow("shop");
    browser.shows(
        ".steps",
        &[
            "Step 1",
            "1 of 1 ready",
            "agent-dev",
            "The rest",
            "agent-prod",
        ],
    );
    let mode =
        |mode: &str| json!({"spec": {"template": {"spec": {"mode": mode, "nameSuffix": "-b"}}}});
    t.patch("overlayset/shop", mode("Approve"));
    browser.shows(
        ".steps",
        &[
            "Step 1",
            "Running",
            "0 of 1 ready",
            "The rest",
            "Waiting",
            "1 of 1 ready",
        ],
    );
    t.patch("overlayset/shop", mode("Apply"));
    t.wait_until("the last step", || t.try_get("configmap/prod-b"));
    browser.follow("agent-prod");
    browser.follow("overlayset/shop");
    t.patch(
        "overlayset/shop",
        json!({"spec": {"pruneLimit": 0, "inputs": [{"list": [{"env": "dev"}]}]}}),
    );
    browser.follow("Review the plan");
    browser.shows(".diff", &["Delete", "agent-prod"]);
    let approve = browser.shows(".command code", &["lamina approve overlayset/shop"]);
    run(t.command("lamina").args(approve.split(' ').skip(1))).ok();
    t.wait_gone("overlay/agent-prod");
    // The set has the name of an Overlay, whose commands must still be exact.
    browser.open(&format!("{home}?state=Pinned"));
    browser.follow("shop");
    browser.shows("main", &["lamina unpin overlay/shop"]);
}

fn checkout(t: &Test, browser: &Browser) {
    t.write("tree/kustomization.yaml", TREE);
    t.write("tree/base.yaml", &base());
    t.write("tree/patch.yaml", &patch("settings", "large"));
    let mut command = t.command("lamina");
    let (_ui, home) = serve(
        t,
        command
            .env("KUBECONFIG", "absent")
            .args(["ui", "--no-open", "tree"]),
    );
    browser.open(&home);
    browser.follow("login");
    browser.follow("password");
    assert!(!browser.shows("aside", &["base.yaml:11"]).contains(PASSWORD));
    assert!(!browser.shows("main", &["password: "]).contains(PASSWORD));
    browser.open(&home);
    browser.follow("settings");
    browser.follow("size: large");
    t.write("tree/patch.yaml", &patch("settings", "huge"));
    browser.shows("aside", &["small", "huge"]);
    t.write("tree/patch.yaml", &patch("setings", "huge"));
    browser.shows("main", &["Broken", "TargetNotFound"]);

    // An Overlay's own repository is read from the checkout, saves included.
    let (repo, url) = (Repo::new(t, "own"), "https://git.example.invalid/own");
    repo.git(&["remote", "add", "origin", url]);
    let overlay = json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "own"},
        "spec": {"bases": [{"git": {"url": url, "path": "app"}}]}});
    repo.commit(&[
        ("own.yaml", &overlay.to_string()),
        ("app/a.yaml", &patch("pushed", "a")),
    ]);
    let top = repo.git(&["rev-parse", "--show-toplevel"]);
    let (_ui, home) = serve(t, t.command("lamina").args(["ui", "--no-open", top.trim()]));
    browser.open(&home);
    browser.shows("table", &["pushed"]);
    std::fs::write(format!("{}/app/a.yaml", top.trim()), patch("saved", "a")).unwrap();
    browser.shows("table", &["saved"]);
}
