//! The one fetcher that all Overlays share.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lamina_engine::files::{Location, Scratch};
use lamina_engine::render::{Data, DataKind};
use tokio::time::Instant;

use super::cache::{Age, AnyContent, Cache};
use super::credentials::{Credentials, SecretData};
use super::error::{Error, Problem};
use super::memory::{Held, Memory};
use super::options::Options;
use super::room::Room;
use super::{flux, git, helm, http, oci, remote};
use crate::api::{FluxSource, Source};
use crate::net::{Client, Reach};

/// The memory for what branches and tags last stood for: about 8,000 of each kind.
const HEADS_SIZE: u64 = 8 << 20;

/// The most that a byte of JSON takes as a `Value`: `{"":0}` is a whole node of a B-tree.
pub(super) const JSON_WEIGHT: u64 = 96;

/// A server's answer, whose memory is counted while this lives.
#[derive(Default)]
pub(super) struct Body {
    pub bytes: Vec<u8>,
    pub held: Held,
}

#[derive(Clone, Debug)]
pub struct Fetched {
    /// As Flux writes it: `main@sha1:…`, `1.2.0@sha256:…` or `sha256:…`.
    pub revision: String,
    /// The moving name that was followed, such as `HOST/PATH#refs/heads/main`. It is the same however
    /// the source spells it, and holds no credentials. Nothing is followed for a pinned commit or
    /// digest, a remote file, or Flux.
    pub reference: Option<String>,
    /// The first line of a Git commit's message.
    pub subject: Option<String>,
    pub location: Location,
}

/// How recently the server must have been asked.
#[derive(Clone, Copy, Debug)]
pub enum Freshness {
    /// After this call began.
    Now,
    /// Often enough for a caller who polls at this interval.
    Within(Duration),
}

#[derive(Clone)]
pub struct Fetcher(Arc<Shared>);

pub(super) struct Shared {
    pub options: Options,
    /// Whether fetches are the user's own, with their Git configuration and no address policy.
    pub for_user: bool,
    pub web: Client,
    pub contents: Cache<AnyContent>,
    pub git_heads: Cache<git::Head>,
    pub oci_heads: Cache<oci::Head>,
    /// Tokens, and the verdicts on signatures.
    pub answers: Cache<String>,
    pub git_latest: git::Latest,
    pub git_turns: git::Turns,
    pub room: Room,
    pub memory: Arc<Memory>,
    last_push: Mutex<Instant>,
}

impl Shared {
    /// Runs `check` on `subject`, unless that has passed with these keys before.
    pub async fn verify(
        &self,
        subject: &[&str],
        keys: &SecretData,
        check: impl Future<Output = Result<(), Problem>>,
    ) -> Result<(), Problem> {
        let key = Credentials::from(keys).key(&[&["verified"], subject].concat());
        let load = |_| async { check.await.map(|()| String::new()) };
        self.answers.get(key, Age::Any, load).await.map(drop)
    }

    /// Reads a body of at most `limit` bytes, of which each will take `weight` in memory.
    pub async fn body(
        &self,
        response: reqwest::Response,
        limit: u64,
        weight: u64,
    ) -> Result<Body, Problem> {
        let held = self.memory.hold();
        let count = |size| held.grow_to(size * weight);
        let bytes = self.web.read_checked(response, limit, count).await?;
        Ok(Body { bytes, held })
    }

    pub fn reach(&self, for_tenant: Reach) -> Reach {
        if self.for_user {
            Reach::Anywhere
        } else {
            for_tenant
        }
    }
}

impl Fetcher {
    /// Fetches for tenants, under the address policy and with no credentials but theirs.
    pub fn new(options: Options) -> Self {
        Scratch::sweep();
        Self::build(options, false)
    }

    /// Fetches for the user who runs the command.
    pub fn for_user() -> Self {
        Self::build(Options::for_user(), true)
    }

    fn build(options: Options, for_user: bool) -> Self {
        Self(Arc::new(Shared {
            for_user,
            web: Client::new(options.policy()),
            contents: Cache::new(options.source_cache_size, |content| content.0.size()),
            git_heads: Cache::new(HEADS_SIZE, |_| 0),
            oci_heads: Cache::new(HEADS_SIZE, oci::Head::size),
            answers: Cache::new(HEADS_SIZE, |text| text.len() as u64),
            git_latest: git::Latest::default(),
            // The rest is for Helm, and for what arrives between two looks at a download.
            room: Room::new(options.scratch_size / 2),
            memory: Memory::new(options.source_memory()),
            git_turns: git::Turns::default(),
            last_push: Mutex::new(Instant::now()),
            options,
        }))
    }

    /// Fetches any source that has a `url()`. `data` looks up its `objects_named()`.
    pub fn source<'a>(
        &'a self,
        source: &'a Source,
        data: impl Fn(DataKind, &str) -> Option<&'a Data>,
        freshness: Freshness,
    ) -> impl Future<Output = Result<Fetched, Error>> + Send + 'a {
        let login = source.secret_ref();
        let login = login.and_then(|it| data(DataKind::Secret, &it.name));
        let (shared, age) = (&self.0, self.age(freshness));
        let keys = source
            .trusted_keys()
            .map(|it| (it, data(DataKind::Secret, &it.name)));
        self.in_time(source.url().unwrap_or_default(), move || async move {
            let keys = match keys {
                Some((secret, None)) => return Err(Problem::NoKeys(secret.name.clone())),
                keys => keys.and_then(|it| it.1),
            };
            if let Some(git) = &source.git {
                git::fetch_source(shared, git, login, keys, age).await
            } else if let Some(oci) = &source.oci {
                Box::pin(oci::fetch(
                    shared,
                    oci,
                    oci::Holds::Manifests,
                    login,
                    keys,
                    age,
                ))
                .await
            } else if let Some(helm) = &source.helm {
                Box::pin(helm::fetch(shared, helm, login, age)).await
            } else if let Some(http) = &source.http {
                Box::pin(http::fetch_source(shared, http, login, age)).await
            } else {
                Err(Problem::Invalid("it names no remote source".into()))
            }
        })
    }

    /// Fetches the artifact in the status of `object`, the live Flux source.
    pub async fn flux(
        &self,
        source: &FluxSource,
        object: &serde_json::Value,
    ) -> Result<Fetched, Error> {
        let name = format!("{}/{}", source.kind.as_str(), source.name);
        self.in_time(&name, || flux::fetch(&self.0, source, object))
            .await
    }

    /// Fetches a URL that a kustomization names: a remote base, or a file.
    pub async fn remote(&self, url: &str, freshness: Freshness) -> Result<Fetched, Error> {
        let age = self.age(freshness);
        self.in_time(url, || remote::fetch(&self.0, url, age)).await
    }

    /// Makes the next fetch of any source ask its server, as after a push.
    pub fn expire(&self) {
        *self
            .0
            .last_push
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    /// Counts further content towards the memory for sources.
    pub fn hold(&self) -> Held {
        self.0.memory.hold()
    }

    /// The bytes downloaded since the start.
    pub fn received(&self) -> u64 {
        self.0.web.received.load(Ordering::Relaxed)
    }

    fn age(&self, freshness: Freshness) -> Age {
        let last_push = *self
            .0
            .last_push
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        Age::Since(match freshness {
            Freshness::Now => Instant::now(),
            // Half, or a poll that comes a moment early would be answered by the one before it.
            Freshness::Within(interval) => Instant::now()
                .checked_sub(interval / 2)
                .map_or(last_push, |oldest| oldest.max(last_push)),
        })
    }

    /// Boxes the fetch, whose state is large, so that callers' futures stay small.
    fn in_time<'a, F: Future<Output = Result<Fetched, Problem>> + Send + 'a>(
        &self,
        subject: &'a str,
        fetch: impl Fn() -> F + Send + Sync + 'a,
    ) -> futures::future::BoxFuture<'a, Result<Fetched, Error>> {
        let shared = self.0.clone();
        Box::pin(async move {
            let (limit, began) = (shared.options.source_timeout, Instant::now());
            let mut result = tokio::time::timeout(limit, fetch())
                .await
                .unwrap_or(Err(Problem::Timeout(limit)));
            if result.as_ref().is_err_and(Problem::is_no_memory) {
                let again = shared.memory.retry(shared.options.max_source_size, &fetch);
                let left = limit.saturating_sub(began.elapsed());
                result = tokio::time::timeout(left, Box::pin(again))
                    .await
                    .unwrap_or(result);
            }
            result.map_err(|problem| Error::new(subject, problem))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn one_branch_has_one_reference_however_it_is_named() {
        let dir = tempfile::tempdir().unwrap();
        for arguments in [
            "init -b trunk",
            "-c user.name=a -c user.email=a@example.com commit --allow-empty -m a",
        ] {
            let mut git = std::process::Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&dir);
            assert!(
                git.args(arguments.split(' '))
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
        }
        let (fetcher, url) = (
            Fetcher::for_user(),
            format!("file://{}", dir.path().display()),
        );
        let fetch = async |reference| {
            let source =
                serde_json::from_value(json!({"git": {"url": url, "ref": reference}})).unwrap();
            fetcher
                .source(&source, |_, _| None, Freshness::Now)
                .await
                .unwrap()
        };
        let base = fetcher
            .remote(&format!("{url}//?ref=trunk"), Freshness::Now)
            .await
            .unwrap();
        assert!(
            base.reference
                .as_ref()
                .unwrap()
                .ends_with("#refs/heads/trunk")
        );
        for reference in [
            json!(null),
            json!({"branch": "trunk"}),
            json!({"name": "refs/heads/trunk"}),
        ] {
            assert_eq!(fetch(reference).await.reference, base.reference);
        }
        assert_eq!(
            fetch(json!({"commit": base.revision.rsplit(':').next()}))
                .await
                .reference,
            None
        );
    }
}
