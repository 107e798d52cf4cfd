//! `diff` against the cluster.

use std::fs::File;

use super::*;

fn overlay_file(t: &Test, spec: Value) {
    let overlay = json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "shop"}, "spec": spec});
    t.write("shop.yaml", &overlay.to_string());
}

fn shortened(t: &Test, output: &Output) -> Vec<String> {
    headings(output)
        .iter()
        .map(|line| line.replace(&format!("/{}/", t.ns), "/"))
        .collect()
}

#[test]
fn an_edited_overlay_shows_deletions_first_flags_restarts_and_changes_nothing() {
    let t = Test::new("diff");
    let protected = config_map("protected", "a").replace(
        "metadata:\n",
        "metadata:\n  annotations: {lamina.dev/prune: disabled}\n",
    );
    t.overlay(
        "shop",
        inline(&[WEB, &config_map("zombie", "a"), &protected]),
    );
    t.wait_ready("shop");
    assert_eq!(ending(0, t.lamina(["diff", "overlay/shop"])).stdout, "");

    overlay_file(&t, inline(&[&WEB.replace("web:1", "web:2"), SERVICE]));
    let diff = ending(1, t.lamina(["diff", "shop.yaml"]));
    let expected = [
        "delete ConfigMap/zombie",
        "release ConfigMap/protected (it stays in the cluster, with no owner)",
        "create Service/web",
        "update Deployment/web (restarts pods)",
    ];
    assert_eq!(shortened(&t, &diff), expected);
    let update = diff.stdout.split("update Deployment").nth(1).unwrap();
    let changed = Vec::from_iter(update.lines().filter(|line| line.starts_with(['+', '-'])));
    assert_eq!(
        changed,
        ["-       - image: web:1", "+       - image: web:2"]
    );
    assert_lacks(
        &diff,
        &[
            "generation",
            "managedFields",
            "clusterIP",
            "lamina.dev/name",
        ],
    );

    let piped = run(t
        .command("lamina")
        .args(["diff", "-", "-o", "json"])
        .stdin(File::open(t.dir.join("shop.yaml")).unwrap()));
    assert_eq!(data(&ending(1, piped))["changes"][0]["action"], "Delete");
    assert_eq!(t.get("deployment/web")["metadata"]["generation"], 1);
    assert!(t.try_get("service/web").is_none());
    t.get("configmap/zombie");
}

#[test]
fn a_plain_tree_is_compared_whoever_applied_it() {
    let t = Test::builder("plain").no_controller().start();
    t.write("tree/web.yaml", &format!("{WEB}---\n{SERVICE}"));
    t.kubectl(["apply", "-f", "tree/web.yaml"]).ok();
    t.write("tree/settings.yaml", &config_map("settings", "a"));
    t.apply_as("kustomize-controller", config_map("settings", "a"));
    let managers = || t.get("configmap/settings")["metadata"]["managedFields"].clone();
    let before = managers();
    assert_eq!(ending(0, t.lamina(["diff", "tree"])).stdout, "");

    t.write("tree/settings.yaml", &config_map("settings", "b"));
    t.write(
        "tree/sealed.yaml",
        &(secret("sealed", "ENC[AES256_GCM,data:AA==]")
            + "sops: {mac: 'ENC[AA==]', version: 3.9.0}\n"),
    );
    let diff = ending(1, t.lamina(["diff", "tree"]));
    assert_eq!(shortened(&t, &diff), ["update ConfigMap/settings"]);
    assert_has(
        &diff.stderr,
        &["Secret/sealed is encrypted and was not compared"],
    );
    assert_eq!(managers(), before);

    t.write("tree/web.yaml", &format!("{WEB}  replicas: -1\n"));
    let refused = ending(1, t.lamina(["diff", "tree"]));
    assert_has(
        &refused.stdout,
        &["error[ApplyFailed]", "at: tree/web.yaml:17"],
    );
}

#[test]
fn a_checkout_stands_in_for_the_base_of_a_live_overlay_and_secrets_stay_masked() {
    let t = Test::new("checkout");
    t.apply(secret("keys", "marker-one"));
    let (url, copy) = (
        config_map("url", "db://${PASSWORD}"),
        secret("copy", "marker-two"),
    );
    let mut spec = inline(&[WEB, &url, &copy, &config_map("zombie", "${PASSWORD}")]);
    spec["images"] = json!([{"name": "web", "newTag": "2"}]);
    spec["substitute"] = json!({"from": [{"secret": {"name": "keys"}}]});
    t.overlay("shop", spec);
    t.wait_ready("shop");
    t.write(
        "tree/all.yaml",
        &[
            WEB,
            &config_map("url", "none"),
            &secret("copy", "marker-three"),
        ]
        .join("---\n"),
    );

    t.write("tree/.env", "TOKEN=marker-four");

    let in_place = ending(1, t.lamina(["diff", "tree", "--overlay", "shop"]));
    assert_eq!(
        shortened(&t, &in_place),
        [
            "delete ConfigMap/zombie",
            "update ConfigMap/url",
            "update Secret/copy"
        ]
    );
    let alone = ending(1, t.lamina(["diff", "tree", "-o", "json"]));
    assert_has(
        &alone.stdout,
        &[
            "add --overlay shop",
            "*** (before)",
            "containers[name=web].image",
        ],
    );

    // Now nothing can tell which of the live values came from the Secret.
    t.delete("secret/keys");
    let blind = ending(1, t.lamina(["diff", "tree"]));
    assert_has(&blind.stdout, &["~ data.value\n"]);
    assert_has(&blind.stderr, &["values are left out"]);
    for output in [in_place, alone, blind] {
        assert_lacks(&output, &["marker", "bWFya2Vy"]);
    }
}

#[test]
fn an_overlays_own_policy_decides_what_differs() {
    let t = Test::new("policy");
    let mut spec = inline(&[&config_map("settings", "a"), &config_map("zombie", "a")]);
    t.overlay("shop", spec);
    t.wait_ready("shop");
    t.apply_as("helm", config_map("theirs", "a"));

    spec = inline(&[&config_map("settings", "b"), &config_map("theirs", "a")]);
    spec["ignore"] = json!([{"target": {"name": "settings"}, "paths": ["/data/value"]}]);
    spec["prune"] = false.into();
    overlay_file(&t, spec.clone());
    let diff = data(&ending(1, t.lamina(["diff", "shop.yaml", "-o", "json"])));
    assert_eq!(diff["rejections"][0]["reason"], "OwnedElsewhere");

    spec["adoptFrom"] = json!(["helm"]);
    overlay_file(&t, spec);
    let diff = ending(1, t.lamina(["diff", "shop.yaml"]));
    let expected = [
        "release ConfigMap/zombie (it stays in the cluster, with no owner)",
        "adopt ConfigMap/theirs",
    ];
    assert_eq!(shortened(&t, &diff), expected);
}

#[test]
fn what_is_generated_from_an_encrypted_file_is_not_sent() {
    let t = Test::new("generated-ciphertext");
    t.write(
        "tree/app.env",
        "PIN=ENC[AES256_GCM,data:YQ==,iv:Yg==,tag:Yw==,type:str]\n",
    );
    let generators = "secretGenerator: [{name: a, envs: [app.env]}]\nconfigMapGenerator: [{name: b, files: [app.env]}]";
    t.write("tree/kustomization.yaml", generators);
    let output = ending(0, t.lamina(["diff", "tree"]));
    assert_eq!(output.stderr.matches("was not compared").count(), 2);
}

#[test]
fn each_overlay_of_a_file_is_compared_by_its_own_spec_and_inventory() {
    let t = Test::new("several");
    for name in ["a", "b"] {
        t.overlay(
            name,
            inline(&[
                &config_map(name, "old"),
                &config_map(&format!("{name}-gone"), "old"),
            ]),
        );
        t.wait_ready(name);
    }
    let edited = [("a", true), ("b", false), ("c", true)].map(|(name, prune)| {
        let mut spec = inline(&[&config_map(name, "new")]);
        spec["prune"] = prune.into();
        json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": name}, "spec": spec}).to_string()
    });
    t.write(
        "all.yaml",
        &edited.join("\n---\n").replace(":false", ": no"),
    );
    let expected = [
        "delete ConfigMap/a-gone",
        "release ConfigMap/b-gone (it stays in the cluster, with no owner)",
        "create ConfigMap/c",
        "update ConfigMap/a",
        "update ConfigMap/b",
    ];
    assert_eq!(
        shortened(&t, &ending(1, t.lamina(["diff", "all.yaml"]))),
        expected
    );
    assert_has(
        &ending(2, t.lamina(["diff", "a"])).stderr,
        &["write overlay/a"],
    );
}
