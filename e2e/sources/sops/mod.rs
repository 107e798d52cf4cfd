//! Files that the real `sops` made.

mod fixture;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::servers::{Repo, git_server};
use super::{assert_unpublished, reference, secret};
use crate::support::{Test, run, yaml};
use fixture::Sops;

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: plain-password\n";
const ONLY_DATA: &str = "--encrypted-regex=^(data|stringData)$";

/// Every type of value, and comments in every place.
const AWKWARD: &str = r#"# first
apiVersion: example.com/v1
kind: Settings
metadata:
  name: all # beside
spec:
  # above
  text: ["yes", "007", "a: b", " padded ", "quote \" and \\", "é \u0085 \u2028", "", "[x]", "a, b"]
  lines: |
    one
    two
  numbers: [1, -7, 1.5, 1.0e+30]
  flags: [true, false, null]
  list:
    # before
    - a
    # between
    - - nested
    - key: value
  empty: {}
  open_unencrypted: {number: 2.5, flag: true, text: seen}
  zz_unencrypted: |+
    kept

---
apiVersion: v1
kind: ConfigMap
metadata:
  name: second
data:
  key: value
"#;

#[test]
fn decrypted_manifests_render_as_their_plaintext_does() {
    let sops = Sops::offline("sops-formats");
    let as_json = yaml(AWKWARD)[0].to_string().replace('\u{85}', "\\u0085");
    for (name, plain, options) in [
        ("a.yaml", AWKWARD, &[][..]),
        (
            "a.yaml",
            AWKWARD,
            &["--encrypted-regex=^(text|list)$", "--mac-only-encrypted"],
        ),
        ("a.yaml", AWKWARD, &["--indent=2"]),
        ("a.yml", SECRET, &[ONLY_DATA]),
        ("a.json", &as_json, &[]),
    ] {
        let (encrypted, expected) = (
            sops.encrypt(name, plain, options),
            sops.render(json!({name: plain}), &sops.key).ok(),
        );
        let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(
            sops.render(json!({name: encrypted}), &sops.key).ok(),
            expected,
            "{encrypted}"
        );
        assert_eq!(
            sops.render(
                json!({name: from_windows(&encrypted)}),
                &from_windows(&sops.key)
            )
            .ok(),
            expected
        );
    }
    let other = SECRET.replace("db", "cache");
    let joined = [
        sops.encrypt("a.yaml", SECRET, &[]),
        super::config_map("a", "1"),
        sops.encrypt("b.yaml", &other, &[]),
    ];
    assert_eq!(
        sops.render(json!({"a.yaml": joined.join("---\n")}), &sops.key)
            .ok()
            .matches("plain-password")
            .count(),
        2
    );
}

#[test]
fn generator_inputs_are_decrypted_in_every_format() {
    let sops = Sops::offline("sops-generators");
    let (binary, ini) = (
        b"\x00\xff not text\n",
        "top = 1\n\n[db]\npassword = `a#b`\n",
    );
    let files = json!({
        "kustomization.yaml": "secretGenerator:\n- {name: all, envs: [a.env], files: [key.bin, app.ini, app.yaml, app.json]}",
        "a.env": sops.encrypt("a.env", "# comment\nUSER=me\nEMPTY=\nURL=a=b\nOPEN_unencrypted=x\n", &[]),
        "key.bin": sops.encrypt("key.bin", binary, &[]),
        "app.ini": sops.encrypt("app.ini", ini, &[]),
        "app.yaml": sops.encrypt("app.yaml", "token: abc\nport: 80\n", &[]),
        "app.json": sops.encrypt("app.json", r#"{"data": "abc"}"#, &[]),
    });
    let rendered = &yaml(&sops.render(files, &sops.key).ok())[0];
    let value = |key: &str| {
        BASE64_STANDARD
            .decode(rendered["data"][key].as_str().unwrap().replace('\n', ""))
            .unwrap()
    };
    assert_eq!(rendered["data"].as_object().unwrap().len(), 8, "{rendered}");
    assert_eq!(
        [value("USER"), value("URL"), value("key.bin")],
        [&b"me"[..], b"a=b", binary]
    );
    assert_eq!(
        String::from_utf8(value("app.ini")).unwrap().trim_end(),
        ini.trim_end()
    );
    assert_eq!(value("app.yaml"), b"token: abc\nport: 80\n");
    assert_eq!(
        serde_json::from_slice::<Value>(&value("app.json")).unwrap(),
        json!({"data": "abc"})
    );
}

#[test]
fn ciphertext_is_never_rendered() {
    let (sops, stranger) = (
        Sops::offline("sops-refusals"),
        Sops::offline("sops-stranger"),
    );
    let encrypted = sops.encrypt("a.yaml", format!("{SECRET}  user: me\n"), &[ONLY_DATA]);
    let without = |word: &str| {
        encrypted
            .split_inclusive('\n')
            .filter(|line| !line.contains(word))
            .collect::<String>()
    };
    let bare = encrypted.split("sops:\n").next().unwrap();
    for (file, key, cause) in [
        (encrypted.clone(), &*stranger.key, &*sops.recipient),
        (
            encrypted.clone(),
            &sops.recipient,
            "age.agekey is not an age key",
        ),
        (
            encrypted.replace("name: db", "name: other"),
            &sops.key,
            "MAC does not match",
        ),
        (without("user: "), &sops.key, "MAC does not match"),
        (
            encrypted.replace("    version:", "    mac_only_encrypted: true\n    version:"),
            &sops.key,
            "MAC does not match",
        ),
        (
            encrypted.replace("user: ", "login: "),
            &sops.key,
            "a.yaml:7",
        ),
        (
            encrypted.replace("    age:", "    pgp:"),
            &sops.key,
            "encrypted with PGP, and only age keys are supported",
        ),
        (bare.to_owned(), &sops.key, "the SOPS metadata is missing"),
    ] {
        let refusal = sops.render(json!({"a.yaml": file}), key);
        assert_eq!(
            (refusal.code, &*refusal.stdout),
            (1, ""),
            "{cause}: {}",
            refusal.stderr
        );
        assert!(
            refusal.stderr.contains("DecryptionFailed") && refusal.stderr.contains(cause),
            "{}",
            refusal.stderr
        );
        assert!(
            !refusal.stderr.contains("plain-password")
                && !refusal.stderr.contains("AGE-SECRET-KEY-1")
        );
    }
    let overlay = json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "shop"},
        "spec": {"bases": [{"inline": encrypted}], "decryption": {"secretRef": {"name": "elsewhere"}}}});
    sops.t.write("own-key.yaml", &overlay.to_string());
    let render = |key: &str| {
        run(sops
            .t
            .command("lamina")
            .args(["render", "own-key.yaml"])
            .env("SOPS_AGE_KEY", key))
    };
    assert_eq!(render(&stranger.key).code, 1);
    assert!(render(&sops.key).ok().contains("plain-password"));
}

#[test]
fn the_controller_applies_plaintext_and_publishes_none() {
    let sops = Sops::new(Test::new("sops-controller"));
    let t = &sops.t;
    let (repo, server) = (Repo::new(t, "shop"), git_server(t));
    repo.commit(&[("db.yaml", &sops.encrypt("db.yaml", SECRET, &[ONLY_DATA]))]);
    let mut spec =
        json!({"bases": [{"git": {"url": format!("{}/shop", server.url)}}], "interval": "1s"});
    t.overlay("shop", spec.clone());
    t.wait_reason("shop", "Merged", "DecryptionFailed");
    assert!(t.try_get("secret/db").is_none());

    secret(t, "keys", json!({"age.agekey": sops.key}));
    spec["decryption"] = json!({"secretRef": {"name": "keys"}});
    t.overlay("shop", spec);
    t.wait_ready("shop");
    assert_eq!(
        t.get("secret/db")["data"]["password"],
        BASE64_STANDARD.encode("plain-password")
    );

    // The API server quotes the value that it rejects.
    let service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  ports:\n  - port: 80\n  type: plain-mistake\n";
    repo.commit(&[(
        "web.yaml",
        &sops.encrypt("web.yaml", service, &["--encrypted-regex=^type$"]),
    )]);
    let overlay = t.wait_reason("shop", "Ready", "ApplyFailed");
    assert!(
        overlay["status"].to_string().contains("web.yaml:8"),
        "{overlay:#}"
    );
    for plaintext in ["plain-password", "plain-mistake"] {
        assert_unpublished(t, "shop", plaintext);
    }
}

#[test]
fn a_check_without_the_key_merges_the_rest_and_says_so() {
    let sops = Sops::offline("sops-check");
    let (t, encrypted) = (&sops.t, sops.encrypt("db.yaml", SECRET, &[ONLY_DATA]));
    let check = |target: &str, key: &str| {
        let patch =
            format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {target}}}, type: Opaque}}");
        let overlay = json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "shop"},
            "spec": {"bases": [{"inline": encrypted}], "patches": [{"patch": patch}], "decryption": {"secretRef": {"name": "keys"}}}});
        t.write("shop.yaml", &overlay.to_string());
        let mut check = t.command("lamina");
        check
            .env("SOPS_AGE_KEY", key)
            .env("XDG_CONFIG_HOME", &t.dir);
        let output = run(check.args(["check", "--strict", "shop.yaml"]));
        (output.code, output.stderr.contains("without the age key"))
    };
    let stranger = run(&mut t.command("age-keygen")).ok();
    assert_eq!(check("db", ""), (0, true));
    assert_eq!(check("db", &stranger), (0, true));
    assert_eq!(check("db", &sops.key), (0, false));
    assert_eq!(check("bd", ""), (1, true));
}

#[test]
fn the_references_example_decrypts() {
    let sops = Sops::new(Test::new("sops-reference"));
    secret(&sops.t, "sops-age", json!({"age.agekey": sops.key}));
    let mut spec = reference::example("SOPS", &[]);
    spec["bases"] = json!([{"inline": sops.encrypt("db.yaml", SECRET, &[ONLY_DATA])}]);
    sops.t.overlay("shop", spec);
    sops.t.wait_ready("shop");
    let password = &sops.t.get("secret/db")["data"]["password"];
    assert_eq!(*password, BASE64_STANDARD.encode("plain-password"));
}
