//! A key, and the real `sops` to encrypt with it.

use serde_json::{Value, json};

use crate::support::{Output, Test, run};

pub struct Sops {
    pub t: Test,
    pub key: String,
    pub recipient: String,
}

impl Sops {
    pub fn new(t: Test) -> Self {
        let key = run(&mut t.command("age-keygen")).ok();
        let recipient = run(t
            .command("age-keygen")
            .arg("-y")
            .arg(t.write("key.txt", &key)))
        .ok()
        .trim()
        .to_owned();
        Self { t, key, recipient }
    }

    pub fn offline(name: &str) -> Self {
        Self::new(Test::builder(name).no_controller().start())
    }

    pub fn encrypt(&self, name: &str, plain: impl AsRef<[u8]>, options: &[&str]) -> String {
        std::fs::write(self.t.dir.join(name), plain).unwrap();
        run(self
            .t
            .command("sops")
            .args(["--encrypt", "--age", &self.recipient])
            .args(options)
            .arg(name))
        .ok()
    }

    /// Renders an Overlay whose base is a ConfigMap of `files`.
    pub fn render(&self, files: Value, key: &str) -> Output {
        let documents = [
            json!({"apiVersion": "lamina.dev/v1alpha1", "kind": "Overlay", "metadata": {"name": "shop"},
                "spec": {"bases": [{"configMap": {"name": "files"}}], "decryption": {"secretRef": {"name": "keys"}}}}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": files}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"age.agekey": key}}),
        ];
        self.t.write(
            "overlay.yaml",
            &documents
                .map(|document| format!("---\n{document}\n"))
                .concat(),
        );
        self.t.lamina(["render", "overlay.yaml"])
    }
}
