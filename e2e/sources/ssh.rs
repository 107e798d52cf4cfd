//! Git over SSH, against a real sshd.

use std::fs::read_to_string;
use std::net::TcpStream;

use serde_json::json;

use super::servers::Repo;
use super::{assert_unpublished, config_map, follow, secret, wait_unavailable, wait_value};
use crate::support::{Process, Test, free_port, run};

/// The private and the public key.
pub fn key_pair(t: &Test, name: &str, passphrase: &str) -> [String; 2] {
    run(t.command("ssh-keygen").args([
        "-q", "-t", "ed25519", "-a", "1", "-C", "", "-N", passphrase, "-f", name,
    ]))
    .ok();
    [name.to_owned(), format!("{name}.pub")].map(|file| read_to_string(t.dir.join(file)).unwrap())
}

/// Serves Git, and nothing else, to the holders of `public_keys`.
pub fn start_sshd(t: &Test, port: u16, public_keys: &str) -> Process {
    // sshd wants this directory when it runs as root, and only root can make it.
    let _ = std::fs::create_dir_all("/run/sshd");
    let (dir, authorized) = (t.dir.display(), t.write("authorized_keys", public_keys));
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {dir}/host\nPidFile none\nAuthorizedKeysFile {}\nStrictModes no\n\
         AuthenticationMethods publickey\nDisableForwarding yes\nForceCommand git-shell -c \"$SSH_ORIGINAL_COMMAND\"\n",
        authorized.display()
    );
    let config = t.write("sshd_config", &config);
    let mut sshd = Process::spawn(
        t.command("sshd").args(["-D", "-e", "-f"]).arg(config),
        &t.dir.join("sshd.log"),
    );
    sshd.wait_until_serving(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    sshd
}

#[test]
fn ssh_needs_the_right_key_and_the_pinned_host() {
    let t = Test::new("git-ssh");
    let repo = Repo::new(&t, "shop");
    repo.commit(&[("a.yaml", &config_map("a", "1"))]);
    let ([_, host], [key, public], [stranger, strangers_public]) = (
        key_pair(&t, "host", ""),
        key_pair(&t, "deploy", ""),
        key_pair(&t, "stranger", ""),
    );
    let [locked, locked_public] = key_pair(&t, "locked", "key-passphrase");
    let port = free_port();
    let _sshd = start_sshd(&t, port, &(public + &locked_public));
    let known = |host_key: &str| format!("[localhost]:{port} {host_key}");
    let url = format!(
        "ssh://{}@localhost:{port}{}",
        run(t.command("id").arg("-un")).ok().trim(),
        repo.dir.display()
    );

    secret(&t, "ssh", json!({"identity": key}));
    follow(
        &t,
        "shop",
        json!({"git": {"url": url, "ref": {"branch": "main"}, "secretRef": {"name": "ssh"}}}),
    );
    wait_unavailable(&t, "shop", "known_hosts is missing");
    secret(
        &t,
        "ssh",
        json!({"identity": key, "known_hosts": known(&strangers_public)}),
    );
    wait_unavailable(&t, "shop", "host key is not in known_hosts");
    secret(
        &t,
        "ssh",
        json!({"identity": stranger, "known_hosts": known(&host)}),
    );
    wait_unavailable(&t, "shop", "Permission denied");
    secret(
        &t,
        "ssh",
        json!({"identity": key.trim_end().replace('\n', "\r\n"), "known_hosts": known(&host)}),
    );
    wait_value(&t, "a", "1");

    repo.commit(&[("a.yaml", &config_map("a", "2"))]);
    secret(
        &t,
        "ssh",
        json!({"identity": locked, "password": "key-passphrase", "known_hosts": known(&host)}),
    );
    wait_value(&t, "a", "2");
    assert_unpublished(&t, "shop", "key-passphrase");
}
