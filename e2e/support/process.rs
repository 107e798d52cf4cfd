//! Programs, ports and directories, none of which outlive the test process.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Runtime;

use super::wait_until;

/// Two shells that act when their input closes, as it does however this process ends. One leads
/// the process group of all servers and kills it; the other removes their files.
struct Janitors {
    group_leader: Child,
    _sweeper: Option<Child>,
    directory: PathBuf,
}

static JANITORS: LazyLock<Janitors> = LazyLock::new(|| {
    let directory = tempfile::Builder::new()
        .prefix("lamina-e2e-")
        .tempdir()
        .unwrap()
        .keep();
    let on_exit = |script: &str| {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _; {script}"), "sh"])
            .arg(&directory);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.process_group(0).spawn().unwrap()
    };
    let keep = std::env::var_os("LAMINA_E2E_KEEP").is_some();
    if keep {
        eprintln!("logs are kept in {}", directory.display());
    }
    Janitors {
        group_leader: on_exit("kill -s KILL 0"),
        _sweeper: (!keep).then(|| on_exit(r#"sleep 1; rm -rf "$1""#)),
        directory,
    }
});

/// A new, empty directory.
pub(super) fn scratch(name: &str) -> PathBuf {
    let prefix = format!("{name}-");
    tempfile::Builder::new()
        .prefix(&prefix)
        .tempdir_in(&JANITORS.directory)
        .unwrap()
        .keep()
}

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A command for `lamina`, or for a program that the tests need.
#[track_caller]
pub fn tool(name: &str) -> Command {
    if name == "lamina" {
        let other = std::env::var_os("LAMINA_E2E_BINARY");
        return Command::new(other.unwrap_or(env!("CARGO_BIN_EXE_lamina").into()));
    }
    let assets = std::env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = (assets.into_iter())
        .chain(std::env::split_paths(&path))
        .chain([project_file(".tools/bin"), "/usr/sbin".into()])
        .map(|directory| directory.join(name))
        .find(|program| program.is_file());
    match found {
        Some(program) => Command::new(program),
        None => panic!("this test needs `{name}`, which is not on PATH; `make tools` installs it"),
    }
}

/// A loopback port that nothing uses. It lies below the kernel's range for outgoing connections,
/// so it stays free while a server restarts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..20_000).into());
    std::iter::repeat_with(|| 12_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16)
        .take(20_000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("no loopback port is free")
}

/// For the servers that tests run in this process.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        #[expect(deprecated, reason = "ring is the provider that the binary uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Runtime::new().unwrap()
    });
    &RUNTIME
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

/// The status and body, or `None` if nothing answers. Plain HTTP only.
pub fn http_get(url: &str) -> Option<(u16, String)> {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        builder.timeout(Duration::from_secs(30)).build().unwrap()
    });
    block_on(async {
        let response = CLIENT.get(url).send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    })
}

#[derive(Debug)]
pub struct Output {
    pub command: String,
    /// -1 if a signal ended the program.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = self;
        assert!(
            code == 0,
            "{command} exited with {code}:\n{stdout}\n{stderr}"
        );
        stdout
    }
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    let output = command
        .process_group(JANITORS.group_leader.id() as i32)
        .output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    Output {
        command: format!("{command:?}"),
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// A program in the background, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command`, appending its output to `log`.
    #[track_caller]
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        let child = command
            .process_group(JANITORS.group_leader.id() as i32)
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self {
            child,
            log: log.to_owned(),
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        // The id of a process that was waited for may be another's by now.
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    /// Waits until `ready`, and fails with the program's log if it exits first.
    #[track_caller]
    pub fn wait_until_serving(&mut self, mut ready: impl FnMut() -> bool) {
        wait_until(
            &format!("the server that logs to {}", self.log.display()),
            || {
                if let Some(status) = self.exit_status() {
                    panic!(
                        "{}: {status}\n{}",
                        self.log.display(),
                        tail(self.log().lines(), 30)
                    );
                }
                ready().then_some(())
            },
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub(super) fn tail<'a>(lines: impl Iterator<Item = &'a str>, count: usize) -> String {
    let lines: Vec<_> = lines.collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
