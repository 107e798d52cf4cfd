//! Repositories, served by `git http-backend`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use super::{Reply, Request, Server};
use crate::support::{Test, run, tool};

/// A repository with a work tree, which [`git_backend`] serves as `/NAME`.
pub struct Repo {
    pub dir: PathBuf,
}

impl Repo {
    pub fn new(t: &Test, name: &str) -> Self {
        Self::init(t, name, &[])
    }

    pub fn init(t: &Test, name: &str, options: &[&str]) -> Self {
        let repo = Self {
            dir: t.dir.join("repos").join(name),
        };
        std::fs::create_dir_all(&repo.dir).unwrap();
        repo.git(&[&["init", "--initial-branch=main"], options].concat());
        repo
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = tool("git");
        git.current_dir(&self.dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        run(git.args(arguments)).ok().trim().to_owned()
    }

    /// Writes and commits `files`, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (path, text) in files {
            std::fs::create_dir_all(self.dir.join(path).parent().unwrap()).unwrap();
            std::fs::write(self.dir.join(path), text).unwrap();
            self.git(&["add", path]);
        }
        self.git(&["commit", "--allow-empty", "--message=change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn add_submodule(&self, path: &str, url: &str, commit: &str) {
        for (key, value) in [("path", path), ("url", url)] {
            self.git(&[
                "config",
                "--file=.gitmodules",
                &format!("submodule.{path}.{key}"),
                value,
            ]);
        }
        self.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{commit},{path}"),
        ]);
        self.git(&["add", ".gitmodules"]);
        self.commit(&[]);
    }
}

/// Serves the test's repositories under a path of its own. Controllers know a repository by its host
/// and path, so with the same path another test's pruning would make this one's Overlays poll.
pub fn git_server(t: &Test) -> Server {
    let (backend, prefix) = (git_backend(t), format!("/{}", t.ns));
    let length = prefix.len();
    let mut server = Server::start(move |request| {
        let mut request = request.clone();
        request.path.drain(..length);
        backend(&request)
    });
    server.url += &prefix;
    server
}

/// A handler that serves all of the test's repositories.
pub fn git_backend(t: &Test) -> impl Fn(&Request) -> Reply + Clone + Send + Sync + use<> {
    let root = t.dir.join("repos");
    move |request| {
        let mut backend = tool("git")
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &root)
            .envs([
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("REMOTE_USER", "test"),
                ("REQUEST_METHOD", &request.method),
                ("PATH_INFO", &request.path),
                ("QUERY_STRING", &request.query),
                ("CONTENT_TYPE", request.header("content-type")),
                ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
                ("GIT_PROTOCOL", request.header("git-protocol")),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // It need not read a request that it refuses.
        let _ = backend.stdin.take().unwrap().write_all(&request.body);
        let output = backend.wait_with_output().unwrap().stdout;
        let end = memchr::memmem::find(&output, b"\r\n\r\n").unwrap();
        let mut reply = Reply::ok(&output[end + 4..]);
        for (name, value) in str::from_utf8(&output[..end])
            .unwrap()
            .lines()
            .filter_map(|line| line.split_once(": "))
        {
            match name {
                "Status" => reply.status = value[..3].parse().unwrap(),
                _ => reply = reply.with(name, value),
            }
        }
        reply
    }
}
