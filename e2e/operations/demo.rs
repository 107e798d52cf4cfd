//! `make demo` and `make demo-up`.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{project_file, run, tool};

const CONTROL_PLANE: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
];

/// A script of the project, with the tools of the tests on its PATH.
pub fn script(name: &str, tools: &[&str]) -> Command {
    with_tools(Command::new(project_file("scripts").join(name)), tools)
}

/// A `make` command as the docs give it, on the binary under test.
pub fn make(command: &str) -> Command {
    let mut make = with_tools(tool("make"), &CONTROL_PLANE);
    make.current_dir(project_file(""))
        .args(command.strip_prefix("make ").unwrap().split_whitespace())
        .env("BINARY", tool("lamina").get_program())
        .env_remove("MAKEFLAGS");
    make
}

fn with_tools(mut command: Command, tools: &[&str]) -> Command {
    let directory = |name: &&str| {
        Path::new(tool(name).get_program())
            .parent()
            .unwrap()
            .to_owned()
    };
    let path = std::env::var_os("PATH").unwrap();
    let path = tools
        .iter()
        .map(directory)
        .chain(std::env::split_paths(&path));
    command.env("PATH", std::env::join_paths(path).unwrap());
    command
}

fn processes_naming(directory: &Path) -> usize {
    let processes = run(tool("ps").args(["-e", "-ww", "-o", "args="])).ok();
    processes
        .lines()
        .filter(|line| line.contains(directory.to_str().unwrap()))
        .count()
}

#[test]
fn the_demo_shows_a_merge_and_a_conflict_and_leaves_nothing_behind() {
    let (home, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let own_cluster = TcpListener::bind("127.0.0.1:0").unwrap();
    own_cluster.set_nonblocking(true).unwrap();
    let server = format!("http://{}", own_cluster.local_addr().unwrap());
    let kubeconfig = json!({
        "current-context": "own",
        "contexts": [{"name": "own", "context": {"cluster": "own"}}],
        "clusters": [{"name": "own", "cluster": {"server": server}}],
    });
    fs::write(home.path().join("config"), kubeconfig.to_string()).unwrap();

    let mut command = make("make demo");
    command
        .env("HOME", home.path())
        .env("KUBECONFIG", home.path().join("config"));
    let shown = run(command.env("TMPDIR", temporary.path())).ok();

    let ports = "  dns-tcp  53/TCP -> 53\n  dns-udp  53/UDP -> 5353\n";
    assert_eq!(shown.matches(ports).count(), 2, "{shown}");
    for part in [
        "configMap/dns-patches/ports.yaml:6",
        "\n  hint ",
        "reason=\"AmbiguousMatch\"",
    ] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }
    assert!(
        own_cluster.accept().is_err(),
        "the user's own cluster was called"
    );
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    assert_eq!(processes_naming(temporary.path()), 0);
}

#[test]
fn the_demo_can_leave_its_cluster_up() {
    let temporary = tempfile::tempdir().unwrap();
    let state = temporary.path().join("demo");
    let demo = |target| run(make(target).arg(format!("DEMO_DIR={}", state.display())));
    let shown = demo("make demo-up").ok();
    let kubeconfig = shown
        .lines()
        .find_map(|line| line.strip_prefix("export KUBECONFIG="))
        .unwrap();
    assert!(demo("make demo-up").stderr.contains("make demo-down"));

    let kubectl = |arguments: &str| {
        let mut command = tool("kubectl");
        command
            .current_dir(project_file(""))
            .env("KUBECACHEDIR", state.join("cache"));
        run(command
            .env("KUBECONFIG", kubeconfig)
            .args(arguments.split(' ')))
        .ok()
    };
    kubectl("apply -f examples/dns/overlay.yaml");
    kubectl("wait overlay/dns --for=condition=Ready --timeout=90s");

    assert_eq!(processes_naming(&state), 4);
    demo("make demo-down").ok();
    assert_eq!(processes_naming(&state), 0);
}
